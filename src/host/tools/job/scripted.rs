//! Jobs that no supervisor of myco's can watch: those in Slurm's queue, and those on a host that is
//! reached through plain `sh`. A small script runs the command and writes down its exit code, so
//! that neither myco nor Slurm's accounting has to be there when it ends.
//!
//! Each has a folder in `~/.myco/scripted-jobs/`, which is only ever touched through `sh`. So the
//! same code serves both kinds of host.

mod facts;

use std::io::{self, Read};
use std::path::PathBuf;
use std::process::Stdio;
use std::sync::Arc;
use std::time::{Duration, Instant};

use anyhow::{Context, Result, bail, ensure};
use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use self::facts::{Facts, State};
use super::owner::{self, Owner};
use super::{Order, Summary, sbatch, store};
use crate::base::child::Child;
use crate::base::plain_sh::Finished;
use crate::base::posix::{self, quote};
use crate::base::{Site, short_id, text};
use crate::call::{AgentRef, Call};
use crate::host::tools::shell;

const VERSION: u32 = 1;
const FUNCTIONS: &str = include_str!("scripted.sh");
const TAIL_BYTES: usize = 8000;
/// How much of a log is fetched at a time, to look for a line.
const READ_BYTES: usize = 1 << 20;
const MAX_OUTPUT_BYTES: u64 = 64 << 20;

/// Each look costs a round trip, or a question to Slurm's controller, which everybody shares.
const FIRST_PAUSE: Duration = Duration::from_millis(200);
pub const LONGEST_PAUSE: Duration = Duration::from_secs(5);

/// A job as it was when last looked at.
pub struct ScriptedJob {
    pub id: String,
    pub record: Record,
    pub started: Timestamp,
    pub was_told: bool,
    pub line_told_since: Option<Duration>,
    /// It is no job of Slurm's, which every node can see, and was started on another that shares this home.
    pub is_on_another_machine: bool,
    folder: String,
    site: Arc<Site>,
    slurm_id: Option<String>,
    state: State,
    /// By the host's clock.
    seen_at: i64,
    /// The end of its log, and one byte more if there is more. Only [`ScriptedJob::open`] reads it.
    tail: Option<Vec<u8>>,
    next_look: Instant,
    pause: Duration,
}

#[derive(Serialize, Deserialize)]
pub struct Record {
    version: u32,
    pub command: String,
    pub session: Arc<str>,
    pub agent: AgentRef,
    #[serde(default)]
    pub until: Option<String>,
}

/// Starts the job: through the queue if there are `sbatch` options.
pub(super) fn launch(site: &Arc<Site>, order: &Order, sbatch: Option<&[String]>, call: &Call) -> Result<()> {
    let Order { id, command, cwd, until } = *order;
    store::check_id(id)?;
    let not_started = || format!("job {id} was not started");
    let dir = claim_folder(site, id, Owner::of_session(&call.turn.session)).with_context(not_started)?;
    let record = Record {
        version: VERSION,
        command: command.into(),
        session: call.turn.session.clone(),
        agent: call.agent.clone(),
        until: until.map(Into::into),
    };
    // The wrapper outlives a TERM, so that it can tell how the command took it. Each task of an
    // array has an exit file of its own, which a second attempt replaces.
    let wrapper = format!(
        "#!/bin/sh\ntrap : TERM\nended={}/exit-${{SLURM_ARRAY_TASK_ID:-0}}\nrm -f \"$ended\"\n({})\necho $? $(date +%s) >\"$ended\"\n",
        quote(&dir),
        shell::script(site, command, cwd)?
    );
    let start = match sbatch {
        Some(options) => sbatch::submission(id, command, options, cwd, &dir)?,
        None => detachment(site)?,
    };
    // The record comes last, since a job counts from the moment that it has one.
    let script = format!(
        r#"dir={dir}
        trap 'rm -rf "$dir"' EXIT
        {print_wrapper} >"$dir/run" && {print_record} >"$dir/draft" && true >"$dir/log" || exit
        {start}
        trap - EXIT
        echo "$(date +%s) $place" >"$dir/place" && mv "$dir/draft" "$dir/job.json""#,
        dir = quote(&dir),
        print_wrapper = posix::print_command(wrapper.as_bytes()),
        print_record = posix::print_command(&serde_json::to_vec(&record)?),
    );
    output_of(site, &script).with_context(not_started)?;
    Ok(())
}

/// Makes the folder for a new job. The owner's ended job with the same id is renamed, so that its log is
/// not lost. Making a folder succeeds for only one of the hosts that try at the same moment.
fn claim_folder(site: &Arc<Site>, id: &str, owner: Owner) -> Result<PathBuf> {
    let root = root(site);
    let earlier =
        ScriptedJob::find(site, id, owner)?.filter(|job| Owner::of_session(&job.record.session) == owner);
    let renamed = root.join(format!("{}.{}", text::head(id, 55), short_id()));
    let rename = earlier.map(|job| format!("mv {} {} || exit", quote(job.dir()), quote(renamed)));
    let script = format!(
        r#"root={root} plain={plain} tagged={tagged}
        umask 077; mkdir -p "$root" || exit
        {rename}
        for old in "$root"/*/end.json; do
            [ -n "$(find "$old" -mtime +30 2>/dev/null)" ] && rm -rf "${{old%/*}}"
        done
        mkdir "$root/$plain" 2>/dev/null && exit
        rm -rf "$root/$tagged" && mkdir "$root/$tagged" && echo tagged"#,
        root = quote(&root),
        plain = quote(id),
        tagged = quote(owner.tagged(id)),
        rename = rename.unwrap_or_default(),
    );
    let is_tagged = output_of(site, &script)?.ends_with(b"tagged\n");
    Ok(root.join(if is_tagged { owner.tagged(id) } else { id.into() }))
}

/// Starts the wrapper outside the link's processes, and sets `$place`.
fn detachment(site: &Site) -> Result<String> {
    ensure!(
        site.plain_sh().is_some_and(|sh| sh.has_process_groups()),
        "this host has neither setsid nor bash, so a job could not be killed again. Use a shell session"
    );
    Ok(r#"detach='sh "$0/run" </dev/null >>"$0/log" 2>&1 & echo $!'
        if command -v setsid >/dev/null; then
            ids=$(setsid sh -c "$detach \$\$" "$dir")
        else
            ids=$(sh -c "set -m; $detach \$!" "$dir")
        fi || exit
        place="process $ids $(uname -n)""#
        .into())
}

impl ScriptedJob {
    /// With `only_untold`, jobs whose end has been told are skipped, unless they are named in it.
    pub fn all(site: &Arc<Site>, only_untold: Option<&[String]>) -> Result<Vec<Self>> {
        // Most hosts have never had one, and need not start a shell to find that out.
        if site.plain_sh().is_none() && !root(site).exists() {
            return Ok(Vec::new());
        }
        let skip = match only_untold {
            Some(named) => {
                let patterns: String =
                    named.iter().map(|id| format!("{0} | {0}@*) ;; ", quote(id))).collect();
                format!(r#"case ${{dir##*/}} in {patterns}*) [ -e "$dir/told" ] && continue ;; esac"#)
            }
            None => String::new(),
        };
        let script = format!("for dir in {}/*; do\n{skip}\nlook \"$dir\"\ndone", quote(root(site)));
        Ok(Self::look(site, &script)?.0)
    }

    /// The job that has the owner's tag, or else the one that has the id alone.
    pub fn find(site: &Arc<Site>, id: &str, owner: Owner) -> Result<Option<Self>> {
        Self::open(site, &[&owner.tagged(id), id])
    }

    /// The job in the first of `folders` that has one.
    fn open(site: &Arc<Site>, folders: &[&str]) -> Result<Option<Self>> {
        let dirs: Vec<PathBuf> = folders.iter().map(|folder| root(site).join(folder)).collect();
        if site.plain_sh().is_none() && !dirs.iter().any(|dir| dir.exists()) {
            return Ok(None);
        }
        let script = format!(
            r#"for dir in {}; do [ -f "$dir/job.json" ] && break; done
            look "$dir"; printf '\0'; tail -c {} "$dir/log" 2>/dev/null; true"#,
            dirs.iter().map(quote).collect::<Vec<_>>().join(" "),
            TAIL_BYTES + 1
        );
        let (mut jobs, tail) = Self::look(site, &script)?;
        Ok(jobs.pop().map(|job| Self { tail: Some(tail), ..job }))
    }

    /// Looks again if it is time to, which it is less and less often. Says whether it has.
    pub fn refresh(&mut self) -> Result<bool> {
        if Instant::now() < self.next_look {
            return Ok(false);
        }
        let pause = (self.pause * 3 / 2).min(LONGEST_PAUSE);
        let now = Self::open(&self.site, &[&self.folder])?.context("the job's folder has been removed")?;
        *self = Self { pause, next_look: Instant::now() + pause, ..now };
        Ok(true)
    }

    /// A part of the log from `offset` on.
    pub fn log_from(&self, offset: u64) -> Result<Vec<u8>> {
        let log = quote(self.log_path());
        output_of(&self.site, &format!("tail -c +{} {log} 2>/dev/null | head -c {READ_BYTES}", offset + 1))
    }

    pub fn set_line_told(&self, is_told: bool) -> Result<()> {
        let change = if is_told { "date +%s >" } else { "rm -f " };
        output_of(&self.site, &format!("{change}{}/line-told", quote(self.dir())))?;
        Ok(())
    }

    pub fn is_running(&self) -> bool {
        matches!(self.state, State::Unfinished(_))
    }

    pub fn ask_to_stop(&self) -> Result<()> {
        if self.is_running() {
            let script = format!("{}stop {}", posix::without_comments(FUNCTIONS), quote(self.dir()));
            output_of(&self.site, &script).context("the job was not killed")?;
        }
        Ok(())
    }

    pub fn mark_told(&self) -> Result<()> {
        output_of(&self.site, &format!("true >{}/told", quote(self.dir())))?;
        Ok(())
    }

    pub fn summary(&self) -> Summary {
        let (state, until, exit_code) = match &self.state {
            State::Unfinished(state) => (state, Some(self.seen_at), None),
            State::Ended(end) => (&end.state, end.ended, end.exit_code),
        };
        let elapsed = match until {
            Some(until) => text::duration(Duration::from_secs(until.abs_diff(self.started.as_second()))),
            None => "unknown".into(),
        };
        let state = match &self.slurm_id {
            Some(id) => format!("{state} (Slurm job {id})"),
            None => state.clone(),
        };
        Summary {
            id: self.id.clone(),
            state,
            running: self.is_running(),
            command: self.record.command.clone(),
            elapsed,
            session: Some(self.record.session.clone()),
            exit_code,
        }
    }

    pub fn log_path(&self) -> PathBuf {
        self.dir().join("log")
    }

    /// The newest output, and whether there was more before it.
    pub fn tail(&self) -> (Vec<u8>, bool) {
        let read_now = || Self::open(&self.site, &[&self.folder]).ok()??.tail;
        let mut bytes = self.tail.clone().or_else(read_now).unwrap_or_default();
        let excess = bytes.len().saturating_sub(TAIL_BYTES);
        (bytes.split_off(excess), excess > 0)
    }

    fn dir(&self) -> PathBuf {
        root(&self.site).join(&self.folder)
    }

    /// The jobs that `script` calls `look` on, and what it prints after a NUL.
    fn look(site: &Arc<Site>, script: &str) -> Result<(Vec<Self>, Vec<u8>)> {
        let script = format!("{}date +%s\n{script}", posix::without_comments(FUNCTIONS));
        let output = output_of(site, &script).context("cannot look at the jobs")?;
        let mut parts = output.splitn(2, |byte| *byte == 0);
        let lines = String::from_utf8_lossy(parts.next().unwrap_or_default());
        let mut lines = lines.lines();
        let now = lines.next().and_then(|now| now.parse().ok()).unwrap_or_default();

        let mut sets: Vec<Facts> = Vec::new();
        for line in lines {
            let (name, value) = line.split_once(' ').unwrap_or((line, ""));
            if name == "job" {
                sets.push(Facts::default());
            }
            if let Some(Facts(facts)) = sets.last_mut() {
                facts.push((name, value));
            }
        }
        let jobs = sets.iter().filter_map(|facts| Self::of(facts, site, now)).collect();
        Ok((jobs, parts.next().unwrap_or_default().to_vec()))
    }

    /// `None` if its record cannot be read.
    fn of(facts: &Facts, site: &Arc<Site>, now: i64) -> Option<Self> {
        let record: Record = serde_json::from_str(facts.get("record")?).ok()?;
        let saved_end = facts.get("end").and_then(|json| serde_json::from_str(json).ok());
        let line_told_at = facts.get("line-told").and_then(|time| time.parse().ok());
        let is_saved = saved_end.is_some();
        let job = Self {
            id: owner::id_in(facts.get("job")?).into(),
            folder: facts.get("job")?.into(),
            line_told_since: line_told_at.map(|time| Duration::from_secs(now.abs_diff(time))),
            is_on_another_machine: facts.get("elsewhere").is_some(),
            record: (record.version <= VERSION).then_some(record)?,
            started: Timestamp::from_second(facts.get("started")?.parse().ok()?).ok()?,
            was_told: facts.get("told").is_some(),
            site: site.clone(),
            slurm_id: facts.get("slurm").map(String::from),
            state: saved_end.map_or_else(|| facts.state(), State::Ended),
            seen_at: now,
            tail: None,
            next_look: Instant::now() + FIRST_PAUSE,
            pause: FIRST_PAUSE,
        };
        if let State::Ended(end) = &job.state
            && !is_saved
        {
            // If this is not saved, the end is worked out again at the next look.
            let print = posix::print_command(&serde_json::to_vec(end).ok()?);
            let _ = output_of(site, &format!("{print} >{}/end.json", quote(job.dir())));
        }
        Some(job)
    }
}

fn root(site: &Site) -> PathBuf {
    let state = site.plain_sh().map_or_else(|| site.state_dir(), |sh| sh.state.clone());
    state.join("scripted-jobs")
}

/// Runs `script` on the site's machine, in the user's own locale, which a job inherits.
fn output_of(site: &Site, script: &str) -> Result<Vec<u8>> {
    let Finished { code, output } = match site.plain_sh() {
        Some(sh) => sh.spawn(script)?.finish()?,
        None => run_here(site, script)?,
    };
    if code != 0 {
        bail!("{}", text::tail(text::plain(&String::from_utf8_lossy(&output)).trim(), 2000));
    }
    Ok(output)
}

fn run_here(site: &Site, script: &str) -> io::Result<Finished> {
    let (reader, writer) = io::pipe()?;
    let mut command = site.command("/bin/sh");
    command.args(["-c", script]).stdin(Stdio::null()).stdout(writer.try_clone()?).stderr(writer);
    let child = Child::spawn(&mut command)?;
    // The command holds the pipe's other end, which would keep the output from ever ending.
    drop(command);
    let mut output = Vec::new();
    reader.take(MAX_OUTPUT_BYTES).read_to_end(&mut output)?;
    let status = child.wait(Duration::from_secs(10));
    Ok(Finished { code: status.map_or(-1, shell::exit_code), output })
}
