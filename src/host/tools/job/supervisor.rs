//! The process behind a job: myco again, detached, as `myco --mode job DIR`. It writes the log and the
//! exit code from outside the command's confinement, and needs no program but the shell.

use std::fs::File;
use std::io::{self, PipeReader};
use std::os::fd::AsFd;
use std::os::unix::process::CommandExt;
use std::path::Path;
use std::process::Stdio;
use std::time::{Duration, Instant};

use anyhow::{Context, Result};
use rustix::event::{PollFd, PollFlags};
use rustix::process::Signal;

use super::Order;
use super::log::Log;
use super::store::{Job, Record, VERSION};
use super::until::LineFinder;
use crate::base::child::{self, Group, Streams, poll_until};
use crate::base::{Site, this_machine};
use crate::call::Call;
use crate::host::sandbox;
use crate::host::tools::{pipe, shell, survivors};

const CHECK_EVERY: Duration = Duration::from_millis(100);
/// The time between TERM and KILL, in which a program can save a checkpoint.
const GRACE: Duration = Duration::from_secs(5);
const SIGN_OF_LIFE_EVERY: Duration = Duration::from_secs(5);
/// Looking for survivors reads every process of the machine, and they may run for days.
const CHECK_SURVIVORS_EVERY: Duration = Duration::from_secs(2);
/// What a shell reports for a command that it could not start.
const CANNOT_START: i32 = 126;

/// How a job's command ended.
struct Ending {
    exit_code: i32,
    was_asked_to_stop: bool,
}

/// Where the command's output goes.
struct Output<'a> {
    job: &'a Job,
    log: Log,
    /// `None` once the job's `until` has matched, or if it has none.
    finder: Option<LineFinder>,
}

/// Runs the job in `dir` to its end. Standard input is the job's lock, which our exit releases.
pub fn supervise(dir: &Path) -> Result<()> {
    let job = Job::load(dir.into())?.with_context(|| format!("there is no job in {}", dir.display()))?;
    let finder = job.record.until.as_deref().map(LineFinder::new).transpose()?;
    let mut log = Output { job: &job, log: Log::new(dir), finder };
    let ending = run(&job, &mut log);
    log.look_for_line(LineFinder::finish);
    match ending {
        Ok(ending) => job.record_end(ending.exit_code, ending.was_asked_to_stop),
        Err(error) => {
            log.append(format!("myco: {error:#}\n").as_bytes());
            job.record_end(CANNOT_START, false)
        }
    }
}

impl Output<'_> {
    fn append(&mut self, bytes: &[u8]) {
        self.log.append(bytes);
        self.look_for_line(|finder| finder.feed(bytes));
    }

    fn look_for_line(&mut self, look: impl FnOnce(&mut LineFinder) -> Option<String>) {
        // If it cannot be written down, as on a full disk, the next match is tried.
        if let Some(line) = self.finder.as_mut().and_then(look)
            && self.job.note_matched_line(&line).is_ok()
        {
            self.finder = None;
        }
    }
}

/// Records a new job and starts its supervisor.
pub(super) fn launch(site: &Site, order: &Order, call: &Call) -> Result<()> {
    let Order { id, command: script, cwd, until } = *order;
    // A bad command, or confinement that this host cannot give, fails here, where the model is told at once.
    shell::command(site, script, cwd)?;
    sandbox::check(call.permit.confinement, site)?;
    let record = Record {
        version: VERSION,
        command: script.into(),
        cwd: cwd.into(),
        confinement: call.permit.confinement,
        workspace: site.cwd.clone(),
        writable: site.writable.clone(),
        settings_files: site.settings_files.clone(),
        session: call.turn.session.clone(),
        agent: call.agent.clone(),
        started: jiff::Timestamp::now(),
        until: until.map(Into::into),
        machine: Some(this_machine()),
        lacks_lock: false,
    };
    let (job, lock) = Job::create(site, id, record)?;
    // /proc/self/exe works even after an update has replaced the binary.
    let myself = if cfg!(target_os = "linux") { "/proc/self/exe".into() } else { std::env::current_exe()? };
    let mut supervisor = site.command(myself);
    site.secrets.hand_to(&mut supervisor);
    supervisor.arg0("myco").args(["--mode", "job"]).arg(&job.dir).current_dir("/");
    supervisor.stdin(lock).stdout(Stdio::null()).stderr(Stdio::null());
    let started = child::spawn_detached(&mut supervisor).context("cannot start the job's supervisor");
    // Where there are no locks, it would else pass for running a while.
    started.inspect_err(|_| drop(job.record_end(CANNOT_START, false)))
}

/// Copies the command's output to the log until the command has ended.
fn run(job: &Job, log: &mut Output) -> Result<Ending> {
    let mut site = Site::new(&job.record.workspace, Site::current()?.home);
    // The job's folder is `STATE/jobs/ID`, wherever the host that started it keeps its state.
    site.other_state_dir = job.dir.ancestors().nth(2).map(Into::into);
    let (child, output) = start(&job.record, &site)?;
    let mut masking = site.secrets.stream();
    let mut output = Some(output);
    let mut buffer = vec![0; pipe::CHUNK_BYTES];
    // Set once TERM has been sent.
    let mut kill_at: Option<Instant> = None;
    let mut has_outlived_kill = false;
    let mut next_check = Instant::now();
    let mut next_sign_of_life = Instant::now();
    loop {
        let mut watched: Vec<_> = output.iter().map(|output| PollFd::new(output, PollFlags::IN)).collect();
        poll_until(&mut watched, next_check)?;
        if let Some(reader) = &output {
            match pipe::read(reader, &mut buffer) {
                // The output has gone quiet, so a prompt or a progress line is not held back any longer.
                Some([]) => log.append(&masking.flush()),
                Some(bytes) => log.append(&masking.feed(bytes)),
                None => {
                    log.append(&masking.flush());
                    output = None;
                }
            }
        }
        if Instant::now() < next_check {
            continue;
        }
        next_check = Instant::now() + CHECK_EVERY;
        if Instant::now() >= next_sign_of_life {
            job.give_sign_of_life();
            next_sign_of_life = Instant::now() + SIGN_OF_LIFE_EVERY;
        }

        let was_asked_to_stop = kill_at.is_some();
        let is_overdue = kill_at.is_some_and(|time| Instant::now() >= time);
        // Whatever the shell left in the background is part of the job for as long as it holds the log.
        let status = if output.is_none() || is_overdue { child.status() } else { None };
        if is_overdue || (status.is_some() && was_asked_to_stop) {
            child.signal(Signal::KILL);
        }
        if was_asked_to_stop && (is_overdue || status.is_some()) {
            // The job runs on for as long as they do, and their end is then not myco's doing.
            if let Some(words) = survivors::describe(&survivors::of(&child)) {
                // Until then they may yet end, of a TERM that sudo has passed on.
                if is_overdue {
                    has_outlived_kill = true;
                    let _ = job.note_survivors(&words);
                    next_check = Instant::now() + CHECK_SURVIVORS_EVERY;
                }
                continue;
            }
        }
        if let Some(status) = status {
            let was_asked_to_stop = was_asked_to_stop && !has_outlived_kill;
            log.append(&masking.flush());
            child.set_free();
            return Ok(Ending { exit_code: shell::exit_code(status), was_asked_to_stop });
        }
        if !was_asked_to_stop && job.is_asked_to_stop() {
            child.signal(Signal::TERM);
            kill_at = Some(Instant::now() + GRACE);
        }
    }
}

/// Starts the command, and returns it with the pipe that carries its output and its errors.
fn start(record: &Record, site: &Site) -> Result<(Group, PipeReader)> {
    let (reader, writer) = io::pipe()?;
    rustix::io::ioctl_fionbio(&reader, true)?;
    let command = shell::command(site, &record.command, &record.cwd)?;
    let no_input = File::open("/dev/null")?;
    let streams = Streams::Separate([no_input.as_fd(), writer.as_fd(), writer.as_fd()]);
    let site = Site {
        writable: record.writable.clone(),
        settings_files: record.settings_files.clone(),
        ..site.clone()
    };
    Ok((sandbox::launch(command, streams, record.confinement, &site)?, reader))
}
