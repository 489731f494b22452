//! The `bash` tool: single commands, and named sessions that keep their state.

mod exec;
mod far_exec;
mod far_session;
mod leftovers;
mod session;
mod terminal;

use std::collections::BTreeMap;
use std::num::NonZero;
use std::sync::{Arc, Mutex};
use std::time::Duration;

use anyhow::{Context, Result, bail, ensure};
use serde::Deserialize;
use serde_json::Value;

use super::shell;
use crate::base::{Site, lock, short_id, text};
use crate::call::{AgentRef, Call, Effect, Plan, Shows, Subject, Title};
use crate::tool::{self, BASH, Field, Tool, ToolOutput, ToolSpec};
use far_session::FarSession;
use session::{Patience, Session};

const EXEC_TIMEOUT_MS: u64 = 120_000;
const SESSION_TIMEOUT_MS: u64 = 30_000;
const MAX_TIMEOUT_MS: u64 = 3_600_000;
const IDLE_MS: u64 = 500;
const MAX_SESSIONS: usize = 16;
const MAX_SESSION_ID_BYTES: usize = 64;

const DESCRIPTION: &str = "Run shell commands. `exec` (default) runs `command` in a fresh shell, so cd and \
variables do not carry over; it returns stdout and stderr together, and the exit code unless 0. Nothing can \
prompt. Long output keeps its head and tail, and names a file with the rest.
For state or interaction (a REPL, a debugger, a dev server), `start` a terminal session with a `session_id` \
of your choice and a `command` (default: a shell). Then `write` lines of `stdin` (\\u0003 is Ctrl-C), `read` \
and `close`. These return the new output once it has been quiet for `idle_ms`.
All but daemons end when myco does.";

pub struct Bash {
    site: Arc<Site>,
    sessions: Mutex<BTreeMap<SessionKey, Arc<dyn OpenSession>>>,
}

#[derive(Clone, PartialEq, Eq, PartialOrd, Ord)]
struct SessionKey {
    agent: Arc<str>,
    /// The name that the agent chose.
    id: String,
}

/// A program that lives from call to call.
trait OpenSession: Send + Sync {
    fn is_running(&self) -> bool;

    fn describe(&self) -> String;

    /// Types `typed`, then gathers output. The result has an exit code if the program has ended.
    fn exchange(&self, typed: &str, patience: Patience, call: &Call) -> Result<ToolOutput>;

    /// Ends the program and all that it started, and gives the output that was still unread.
    fn close(&self) -> String;
}

#[derive(Deserialize)]
struct Input {
    #[serde(default)]
    action: Action,
    command: Option<String>,
    cwd: Option<String>,
    session_id: Option<String>,
    stdin: Option<String>,
    timeout_ms: Option<u64>,
    idle_ms: Option<u64>,
    unconfined: Option<String>,
    /// Whoever sends the call to its hosts acts on this, so a host never gets it.
    batch: Option<usize>,
}

#[derive(Clone, Copy, Default, Deserialize)]
#[serde(rename_all = "snake_case")]
enum Action {
    #[default]
    Exec,
    Start,
    Write,
    Read,
    Close,
    List,
}

impl Tool for Bash {
    fn spec(&self) -> ToolSpec {
        ToolSpec::new(BASH, DESCRIPTION)
            // First, since small models fill in fields in order and guess at an action.
            .optional("command", Field::string())
            .optional("action", Field::one_of(&["exec", "start", "write", "read", "close", "list"]))
            .optional("cwd", Field::string())
            .optional("session_id", Field::string())
            .optional("stdin", Field::string())
            .optional("timeout_ms", Field::integer().about("exec is killed after this; default 120000"))
            .optional("idle_ms", Field::integer().about("default 500"))
            .optional("batch", Field::integer().about("hosts at a time; stops after a failure"))
            .optional(
                "unconfined",
                Field::string().about("if access blocked it: why the user should allow it"),
            )
    }

    fn plan(&self, input: &Value) -> Result<Plan> {
        let input: Input = tool::parse(input)?;
        input.check_fields_are_used()?;
        let asks_to_leave_confinement = input.unconfined.clone().filter(|reason| !reason.trim().is_empty());
        let (effect, verb) = match input.action {
            Action::Exec => return Ok(Plan { asks_to_leave_confinement, ..input.plan_exec() }),
            Action::Start => (Effect::Run, "shell start"),
            Action::Write => (Effect::Run, "shell write"),
            // Both use up a session's output, so their order matters.
            Action::Read => (Effect::Record, "shell read"),
            Action::Close => (Effect::Record, "shell close"),
            Action::List => (Effect::Read, "shell list"),
        };
        let detail = Title::join(&[&input.session_id, &input.command, &input.stdin], ": ");
        let plan = Plan::new(effect, verb, detail).about(input.subject()).showing(Shows::Tail);
        Ok(Plan { asks_to_leave_confinement, ..plan })
    }

    fn run(&self, input: &Value, call: &Call) -> Result<ToolOutput> {
        let input: Input = tool::parse(input)?;
        match input.action {
            Action::Exec => self.exec(&input, call),
            Action::Start => self.start(&input, call),
            Action::Write => {
                let (key, session) = self.find(&input, call)?;
                let typed = input.typed().context("`write` needs `stdin`")?;
                self.exchange(&key, &*session, typed, &input, call)
            }
            Action::Read => {
                let (key, session) = self.find(&input, call)?;
                self.exchange(&key, &*session, "", &input, call)
            }
            Action::Close => {
                let (key, session) = self.find(&input, call)?;
                lock(&self.sessions).remove(&key);
                Ok(session.close().into())
            }
            Action::List => Ok(self.list(&call.agent).unwrap_or("No sessions are open.".into()).into()),
        }
    }

    fn preview(&self, input: &Value, _call: &Call) -> Result<String> {
        let input: Input = tool::parse(input)?;
        if let Action::Write = input.action {
            let id = input.session_id.as_deref().unwrap_or_default();
            return Ok(format!("# typed into session {id:?}\n{}", input.typed().unwrap_or_default()));
        }
        let script = input.command.as_deref().unwrap_or("# a new shell");
        let mut preview = shell::preview(script, input.cwd.as_deref());
        if let Some(stdin) = input.stdin() {
            preview += &format!("\n# with this input:\n{stdin}");
        }
        Ok(preview)
    }

    fn carry_over(&self, call: &Call) -> Option<String> {
        self.list(&call.agent).map(|list| format!("Open bash sessions:\n{list}"))
    }

    fn release(&self, agent: &AgentRef) {
        // They are closed outside the lock, since that waits for their programs.
        let ended: Vec<_> = lock(&self.sessions).extract_if(.., |key, _| key.agent == agent.id).collect();
        for (_, session) in ended {
            session.close();
        }
    }
}

impl Bash {
    pub fn new(site: Arc<Site>) -> Self {
        Self { site, sessions: Mutex::default() }
    }

    fn exec(&self, input: &Input, call: &Call) -> Result<ToolOutput> {
        // A model that names an open session expects that session's directory and variables.
        ensure!(
            self.find(input, call).is_err(),
            "nothing ran: `exec` would use a new shell, not that session. Use action `write`, or leave \
             `session_id` out"
        );
        let script = input.command.as_deref().context("`exec` needs a `command`")?;
        let dir = shell::directory(&self.site, input.cwd.as_deref())?;
        let stdin = input.stdin().unwrap_or_default();
        let timeout = input.timeout(EXEC_TIMEOUT_MS);
        match self.site.plain_sh() {
            Some(sh) => {
                far_exec::run(sh, &shell::script(&self.site, script, &dir)?, stdin, timeout, &self.site, call)
            }
            None => exec::run(shell::command(&self.site, script, &dir)?, stdin, timeout, &self.site, call),
        }
    }

    fn start(&self, input: &Input, call: &Call) -> Result<ToolOutput> {
        let id = input.session_id.clone().unwrap_or_else(short_id);
        ensure!(id.len() <= MAX_SESSION_ID_BYTES, "a session_id has at most {MAX_SESSION_ID_BYTES} bytes");
        let open = self.sessions_of(&call.agent);
        ensure!(
            !open.get(&id).is_some_and(|session| session.is_running()),
            "session {id:?} is already open; write to it, close it, or choose another session_id"
        );
        ensure!(open.len() < MAX_SESSIONS, "{MAX_SESSIONS} sessions are open; close one first");

        let dir = shell::directory(&self.site, input.cwd.as_deref())?;
        let script = input.command.as_deref();
        let session: Arc<dyn OpenSession> = match self.site.plain_sh() {
            Some(sh) => Arc::new(FarSession::start(script, &dir, sh, &self.site, call)?),
            None => Arc::new(Session::start(script, &dir, &self.site, call)?),
        };
        let key = SessionKey { agent: call.agent.id.clone(), id };
        // An ended session of the same name is dropped at the end of this call, and not under the lock.
        let _replaced = lock(&self.sessions).insert(key.clone(), session.clone());
        let mut output = self.exchange(&key, &*session, input.stdin().unwrap_or_default(), input, call)?;
        output.text = format!("Started session {:?}.\n{}", key.id, output.text);
        Ok(output)
    }

    /// Types into a session and gathers its output. A session whose program has ended is forgotten.
    fn exchange(
        &self,
        key: &SessionKey,
        session: &dyn OpenSession,
        typed: &str,
        input: &Input,
        call: &Call,
    ) -> Result<ToolOutput> {
        let idle_ms = input.idle_ms.unwrap_or(IDLE_MS).min(MAX_TIMEOUT_MS);
        let limit = input.timeout(SESSION_TIMEOUT_MS.max(idle_ms));
        let output =
            session.exchange(typed, Patience { idle: Duration::from_millis(idle_ms), limit }, call)?;
        if output.exit_code.is_some() {
            lock(&self.sessions).remove(key);
        }
        Ok(output)
    }

    fn find(&self, input: &Input, call: &Call) -> Result<(SessionKey, Arc<dyn OpenSession>)> {
        let Some(id) = &input.session_id else {
            bail!("this action needs a `session_id`; to run a command, leave `action` out");
        };
        let key = SessionKey { agent: call.agent.id.clone(), id: id.clone() };
        let session = lock(&self.sessions).get(&key).cloned();
        let Some(session) = session else {
            let open = self.list(&call.agent).map(|list| format!(" Open:\n{list}")).unwrap_or_default();
            bail!(
                "you have no session {:?} on this host; `start` one.{open}",
                text::head(id, MAX_SESSION_ID_BYTES)
            );
        };
        Ok((key, session))
    }

    /// A line for each of the agent's sessions, or `None` if it has none.
    fn list(&self, agent: &AgentRef) -> Option<String> {
        let mut lines = Vec::new();
        for (id, session) in self.sessions_of(agent) {
            lines.push(format!("- {id}: {}", session.describe()));
        }
        if lines.is_empty() { None } else { Some(lines.join("\n")) }
    }

    fn sessions_of(&self, agent: &AgentRef) -> BTreeMap<String, Arc<dyn OpenSession>> {
        let sessions = lock(&self.sessions);
        let own = sessions.iter().filter(|(key, _)| key.agent == agent.id);
        own.map(|(key, session)| (key.id.clone(), session.clone())).collect()
    }
}

impl Input {
    /// Refuses what the action would pass over, since the model would believe it done.
    fn check_fields_are_used(&self) -> Result<()> {
        ensure!(
            matches!(self.action, Action::Exec) || self.batch().is_none(),
            "nothing was done: `batch` is for an `exec` on several hosts"
        );
        match self.action {
            Action::Exec | Action::Start => {}
            Action::Write => {
                ensure!(
                    self.cwd.is_none(),
                    "nothing was typed: a session keeps its own directory. Type `cd` into it"
                );
                ensure!(
                    self.command.is_none()
                        || self.stdin().is_none_or(|stdin| Some(stdin) == self.command.as_deref()),
                    "nothing was typed: `write` takes its text in `stdin` alone. Leave `command` out"
                );
            }
            Action::Read | Action::Close | Action::List => ensure!(
                self.command.is_none() && self.stdin().is_none(),
                "nothing was done: this action takes no `command` or `stdin`. To type into a session, use `write`"
            ),
        }
        Ok(())
    }

    /// Models send 0 for "not given".
    fn batch(&self) -> Option<NonZero<usize>> {
        self.batch.and_then(NonZero::new)
    }

    fn stdin(&self) -> Option<&str> {
        self.stdin.as_deref().filter(|stdin| !stdin.is_empty())
    }

    fn plan_exec(&self) -> Plan {
        let mut detail = self.command.clone().unwrap_or_default();
        if let Some(cwd) = &self.cwd {
            detail = format!("cd {cwd}; {detail}");
        }
        // With `sh` or `python` as the command, the input is what really runs.
        if let Some(stdin) = self.stdin() {
            detail += &format!(" <<input\n{stdin}");
        }
        let verb = self.batch().map_or("$".into(), |size| format!("{size} at a time $"));
        Plan {
            fans_out: true,
            batch: self.batch(),
            ..Plan::new(Effect::Run, &verb, detail).about(self.subject()).showing(Shows::Tail)
        }
    }

    fn subject(&self) -> Subject {
        match self.action {
            Action::Exec | Action::Start => Subject::Command {
                line: self.command.clone().unwrap_or_default(),
                cwd: self.cwd.clone(),
                stdin: self.stdin.clone(),
            },
            Action::Write => {
                Subject::Command { line: self.typed().unwrap_or_default().into(), cwd: None, stdin: None }
            }
            Action::Read | Action::Close | Action::List => Subject::None,
        }
    }

    /// Models send 0 for "not given".
    fn timeout(&self, default_ms: u64) -> Duration {
        let given = self.timeout_ms.filter(|ms| *ms > 0);
        Duration::from_millis(given.unwrap_or(default_ms).min(MAX_TIMEOUT_MS))
    }

    /// What `write` sends. Models often put it in `command`.
    fn typed(&self) -> Option<&str> {
        self.stdin().or(self.command.as_deref())
    }
}
