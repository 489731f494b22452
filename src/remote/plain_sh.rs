//! A remote on which no myco runs. Its tools run here, in a worker of their own, and reach its files
//! and processes through its `sh`. Its undo records and long outputs are kept on this machine.

use std::io::ErrorKind;
use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

use anyhow::{Result, ensure};
use crossbeam_channel::Receiver;
use percent_encoding::{AsciiSet, CONTROLS, percent_decode, utf8_percent_encode};

use super::connection::session_on;
use super::failure::Problem;
use super::platform::Platform;
use super::route::Route;
use crate::base::child::Child;
use crate::base::plain_sh::PlainSh;
use crate::base::{Cancel, Environment, Secrets, Site, VERSION, posix};
use crate::call::Call;
use crate::host::protocol::{
    Action, Configured, DENIED_PATHS, DISREGARD, FOLDERS, Hello, PROTOCOL, REDO, Task,
};
use crate::host::{HostWorker, guidance, journal, retention};
use crate::rpc::Reply;
use crate::tool::{BASH, EDITOR};

/// Takes the place of the shell that set the link up. `cat` keeps the lines of many writers whole,
/// whatever kind of file the output is. In a session of its own, the shell outlives a signal to its
/// transport, sees its input end, and kills what it has started.
pub const START: &str = "if command -v setsid >/dev/null; then setsid sh; else sh; fi | cat; exit";

/// Prints, each followed by a NUL: the variables and the `.env` files.
const SURVEY: &str = r#"env; printf '\0'
for name in .env .env.local; do [ -f $name ] && head -c 1048576 $name | tr -d '\0'; echo; done 2>/dev/null; printf '\0'"#;

/// A journal is pruned when it is written to, which that of a container that is gone never is again.
const UNUSED_RECORDS_AGE: Duration = Duration::from_secs(30 * 24 * 3600);

/// The tools and operations that touch a host only through its [`Site`]. Any other would act on this
/// machine's files in the belief that they were the host's, so nothing is served unless it is listed.
const PORTABLE: &[&str] = &[
    "apply_patch",
    BASH,
    EDITOR,
    "glob",
    "grep",
    "job",
    "manual",
    "bash/lift_time_limits",
    "copy/abandon",
    "copy/close_source",
    "copy/commit",
    "copy/compare",
    "copy/hash_files",
    "copy/hash_target",
    "copy/list_folder",
    "copy/open_source",
    "copy/open_target",
    "copy/place",
    "copy/read_files",
    "job/await_news",
    "job/list",
    "job/news_so_far",
    "job/retell",
    "journal/diff",
    "journal/redo",
    "journal/status",
    "journal/turns",
    "journal/undo",
    "paths/inspect",
    "paths/list",
    "read_file",
    "wave/apply",
    "wave/check",
    "wave/rollback",
];

pub struct ShHost {
    pub sh: Arc<PlainSh>,
    /// Why no myco runs there, and what the user can do about it.
    pub reason: String,
    worker: HostWorker,
}

impl ShHost {
    /// Also gives what a real host would have said of itself.
    pub fn open(
        child: Child,
        route: &Route,
        platform: Platform,
        reason: String,
        limit: Option<Duration>,
        cancel: &Cancel,
    ) -> Result<(Self, Hello, Configured)> {
        let sh = PlainSh::start(child, route.settings.cwd.as_deref(), limit, cancel);
        cancel.check()?;
        let sh = Arc::new(sh.map_err(|error| {
            let problem = match error.kind() {
                ErrorKind::InvalidInput => Problem::bad_settings(&route.name),
                _ => Problem::new(
                    "its shell cannot serve myco",
                    format!("That takes cat, dd, tr, and base64 or od. No myco runs there, as {reason}"),
                ),
            };
            problem.of_host(&route.name, &error.to_string())
        })?);
        let survey = sh.output_of(&format!("cd {} || exit\n{SURVEY}", posix::quote(&sh.cwd)))?;
        let survey = String::from_utf8_lossy(&survey);
        let mut parts = survey.split('\0');
        let mut next_part = || parts.next().unwrap_or_default();
        retention::remove_unused(retention::list(&state_root(&route.origin.site)), UNUSED_RECORDS_AGE);
        let mut site = far_site(&sh, route, next_part(), next_part());
        for dir in &route.settings.writable {
            site.writable.push(sh.real_path(&site.resolve(dir))?);
        }
        let guidance = guidance::of_remote_project(&site);

        let worker = HostWorker::of_remote(&site, Default::default());
        let hello = Hello {
            protocol: PROTOCOL,
            version: VERSION.into(),
            os: platform.os,
            arch: platform.arch,
            cwd: sh.cwd.clone(),
            capabilities: vec![DENIED_PATHS.into(), FOLDERS.into(), DISREGARD.into(), REDO.into()],
            ..worker.introduce()
        };
        let configured = Configured {
            cwd: sh.cwd.clone(),
            home: Some(sh.home.clone()),
            guidance,
            lacks_bash: sh.bash.is_none(),
        };
        Ok((Self { sh, reason, worker }, hello, configured))
    }

    /// `call` has the name by which its session goes on this host.
    pub fn start(&self, task: Task, call: Call) -> Result<Receiver<Result<Reply>>> {
        ensure!(
            matches!(task.action, Action::ReadChunk | Action::WriteChunk)
                || PORTABLE.contains(&task.name.as_str()),
            "`{}` needs myco on that host, which is reached through plain sh, as {}",
            task.name,
            self.reason
        );
        let (finish, outcome) = crossbeam_channel::bounded(1);
        self.worker.start(task, call, move |result| drop(finish.send(result)))?;
        Ok(outcome)
    }

    pub fn close(&self, grace: Duration) {
        self.worker.wind_down();
        self.sh.close("it was shut down", grace);
    }
}

/// Removes the undo records that this machine keeps for a session's writes over plain `sh`.
pub fn forget_session(site: &Site, id: &str) {
    for dir in retention::list(&state_root(site)) {
        let Some(host) =
            dir.file_name().and_then(|name| percent_decode(name.as_encoded_bytes()).decode_utf8().ok())
        else {
            continue;
        };
        journal::forget(&Site { other_state_dir: Some(dir.clone()), ..site.clone() }, &session_on(&host, id));
    }
}

fn state_root(site: &Site) -> PathBuf {
    site.state_dir().join("plain-sh")
}

/// `variables` and `dotenv` are the far machine's, and tell which of its values are secrets.
fn far_site(sh: &Arc<PlainSh>, route: &Route, variables: &str, dotenv: &str) -> Site {
    let mut env = Environment::default();
    for (name, value) in variables.lines().filter_map(|line| line.split_once('=')) {
        env.set(name, value);
    }
    let secrets = Secrets::new(env, Vec::new()).with_dotenv_text(dotenv);
    if route.settings.unmasked {
        secrets.mask_keys_only();
    }
    let here = &route.origin.site;
    const ESCAPED: &AsciiSet = &CONTROLS.add(b'/').add(b'%');
    let folder = utf8_percent_encode(&route.name, ESCAPED).to_string();
    Site {
        cwd: sh.cwd.clone(),
        home: sh.home.clone(),
        env: Environment::default(),
        secrets,
        writable: Vec::new(),
        settings_files: Vec::new(),
        other_state_dir: Some(state_root(here).join(folder)),
        far: Some(sh.clone()),
        ..here.clone()
    }
}
