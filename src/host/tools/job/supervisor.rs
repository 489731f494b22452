//! The process behind a job: myco again, detached, as `myco --mode job DIR`. It writes the log and the
//! exit code from outside the command's confinement, and needs no program but the shell.

use std::io::{self, PipeReader};
use std::os::unix::process::CommandExt;
use std::path::Path;
use std::process::{Command, Stdio};
use std::time::{Duration, Instant};

use anyhow::{Context, Result};
use rustix::event::{PollFd, PollFlags};
use rustix::process::Signal;

use super::log::Log;
use super::store::{Job, Record, VERSION};
use crate::base::Site;
use crate::base::child::{self, Child, poll_until};
use crate::call::Call;
use crate::host::sandbox;
use crate::host::tools::{pipe, shell};

const CHECK_EVERY: Duration = Duration::from_millis(100);
/// Between TERM and KILL: time to save a checkpoint.
const GRACE: Duration = Duration::from_secs(5);
/// What a shell reports for a command that it could not start.
const CANNOT_START: i32 = 126;

/// Runs the job in `dir` to its end. Standard input is the job's lock, which our exit releases.
pub fn supervise(dir: &Path) -> Result<()> {
    let job = Job::load(dir.into())?.with_context(|| format!("there is no job in {}", dir.display()))?;
    let mut log = Log::new(dir);
    let (exit_code, killed) = run(&job, &mut log).unwrap_or_else(|error| {
        log.append(format!("myco: {error:#}\n").as_bytes());
        (CANNOT_START, false)
    });
    job.record_end(exit_code, killed)
}

pub(super) fn launch(site: &Site, id: &str, script: &str, cwd: &Path, call: &Call) -> Result<()> {
    // What the supervisor would fail on is better said now.
    sandbox::restriction(&mut shell::command(script, cwd)?, call.permit.confinement, site)?;
    let record = Record {
        version: VERSION,
        command: script.into(),
        cwd: cwd.into(),
        confinement: call.permit.confinement,
        workspace: site.cwd.clone(),
        session: call.turn.session.clone(),
        agent: call.agent.clone(),
        started: jiff::Timestamp::now(),
    };
    let (job, lock) = Job::create(site, id, record)?;
    // This name works even after an update has replaced the file.
    let myself = if cfg!(target_os = "linux") { "/proc/self/exe".into() } else { std::env::current_exe()? };
    let mut supervisor = Command::new(myself);
    supervisor.arg0("myco").args(["--mode", "job"]).arg(&job.dir).current_dir("/");
    supervisor.stdin(lock).stdout(Stdio::null()).stderr(Stdio::null());
    child::spawn_detached(&mut supervisor).context("cannot start the job's supervisor")
}

/// The exit code, and whether the job was asked to stop.
fn run(job: &Job, log: &mut Log) -> Result<(i32, bool)> {
    let (child, output) = start(&job.record)?;
    let (mut output, mut buffer) = (Some(output), vec![0; pipe::CHUNK_BYTES]);
    let (mut kill_at, mut next_check) = (None, Instant::now());
    loop {
        let mut watched: Vec<_> = output.iter().map(|output| PollFd::new(output, PollFlags::IN)).collect();
        poll_until(&mut watched, next_check)?;
        let bytes = output.as_ref().and_then(|output| pipe::read(output, &mut buffer));
        match bytes {
            Some(bytes) => log.append(bytes),
            None => output = None,
        }
        if Instant::now() < next_check {
            continue;
        }
        next_check = Instant::now() + CHECK_EVERY;
        let is_overdue = kill_at.is_some_and(|time| Instant::now() >= time);
        // What the shell left in the background is part of the job while it holds the log.
        let status = child.status().filter(|_| output.is_none() || is_overdue);
        if is_overdue || (status.is_some() && kill_at.is_some()) {
            child.signal(Signal::KILL);
        }
        if let Some(status) = status {
            child.set_free();
            return Ok((shell::exit_code(status), kill_at.is_some()));
        }
        if kill_at.is_none() && job.is_asked_to_stop() {
            child.signal(Signal::TERM);
            kill_at = Some(Instant::now() + GRACE);
        }
    }
}

fn start(record: &Record) -> Result<(Child, PipeReader)> {
    let site = Site { cwd: record.workspace.clone(), ..Site::current()? };
    let (reader, writer) = io::pipe()?;
    rustix::io::ioctl_fionbio(&reader, true)?;
    let mut command = shell::command(&record.command, &record.cwd)?;
    command.stdin(Stdio::null()).stdout(writer.try_clone()?).stderr(writer);
    Ok((sandbox::spawn(&mut command, record.confinement, &site)?, reader))
}
