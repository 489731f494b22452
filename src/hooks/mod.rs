//! The user's own commands, run at set moments with Claude Code's events, input and answers.
//!
//! They run on this machine, unconfined, whatever host a call is for. docs/hooks.md is their manual.

mod answer;
mod definition;
pub mod known_as;
mod process;

use std::collections::HashMap;
use std::path::Path;
use std::sync::{Arc, Mutex};
use std::time::Duration;

use anyhow::Result;
use serde_json::{Value, json};

pub use self::answer::Answers;
use self::definition::Hook;
pub use self::definition::HookEvent;
use crate::access::Case;
use crate::base::{Cancel, Cancelled, files, lock, short_id, text, threads};
use crate::call::{AgentRef, Call, LOCAL};
use crate::config::{Config, WrittenHooks};
use crate::event::Events;
use crate::session::Store;

/// A longer text from a hook is kept in a file, and the model gets its ends.
const MAX_TEXT_BYTES: usize = 10_000;
const IDLE_TIME: Duration = Duration::from_secs(60);
const ENV_FILE_TIME: Duration = Duration::from_secs(10);

pub struct Hooks {
    config: Arc<Config>,
    events: Events,
    list: Mutex<Vec<Arc<Hook>>>,
    /// For each agent whose turn a hook has ended, the reason.
    stops: Mutex<HashMap<Arc<str>, String>>,
}

/// A moment at which hooks may run.
pub struct Occasion<'a> {
    pub event: HookEvent,
    /// What matchers are compared with.
    pub names: &'a [&'a str],
    /// The fields of the input that are particular to the event.
    pub fields: Value,
    /// Says whose turn it is, and lets the user interrupt.
    pub call: &'a Call,
    /// For the events of a tool's call.
    pub case: Option<&'a Case<'a>>,
}

impl Hooks {
    pub fn new(config: Arc<Config>, events: Events) -> Self {
        let hooks = Self { config, events, list: Mutex::default(), stops: Mutex::default() };
        hooks.add(&hooks.config.guards.hooks);
        hooks
    }

    /// Each hook that will not run is named in a warning.
    pub fn add(&self, written: &[WrittenHooks]) {
        if self.config.settings.disable_hooks {
            return;
        }
        let mut warnings = Vec::new();
        for hooks in written {
            lock(&self.list).extend(Hook::read_all(hooks, &mut warnings).into_iter().map(Arc::new));
        }
        warnings.dedup();
        for warning in warnings {
            self.events.warn(warning);
        }
    }

    pub fn is_empty(&self) -> bool {
        lock(&self.list).is_empty()
    }

    /// Whether it is worth making the input for `event`.
    pub fn has(&self, event: HookEvent) -> bool {
        lock(&self.list).iter().any(|hook| hook.event == event)
    }

    /// The hooks in force, as a Markdown list. It is empty if there are none.
    pub fn report(&self) -> String {
        lock(&self.list).iter().map(|hook| format!("- {}\n", hook.describe())).collect()
    }

    /// Runs the hooks of an event that is about no call of a tool.
    pub fn tell(
        &self,
        event: HookEvent,
        name: Option<&str>,
        fields: Value,
        call: &Call,
    ) -> Result<Answers, Cancelled> {
        self.run(&Occasion { event, names: name.as_slice(), fields, call, case: None })
    }

    /// Runs the hooks that match `occasion`, side by side, and gathers their answers.
    pub fn run(&self, occasion: &Occasion) -> Result<Answers, Cancelled> {
        self.run_with(occasion, &[])
    }

    /// Runs the `SessionStart` hooks. Returns what they have to tell the model.
    pub fn start_session(&self, source: &str, call: &Call) -> Result<Vec<String>, Cancelled> {
        if !self.has(HookEvent::SessionStart) {
            return Ok(Vec::new());
        }
        let env_file = tempfile::NamedTempFile::new().ok();
        let variable =
            |file: &tempfile::NamedTempFile| ("CLAUDE_ENV_FILE".into(), file.path().display().to_string());
        let env = Vec::from_iter(env_file.as_ref().map(variable));
        let fields = json!({"source": source});
        let occasion =
            Occasion { event: HookEvent::SessionStart, names: &[source], fields, call, case: None };
        let answers = self.run_with(&occasion, &env)?;
        if let Some(file) = env_file.filter(|file| !files::is_blank(file.path()))
            && let Err(error) = self.export_variables(file.path(), &call.cancel)
        {
            self.events.warn(format!("the variables of a SessionStart hook do not apply: {error:#}"));
        }
        self.show_objections(&answers, HookEvent::SessionStart);
        Ok(answers.context)
    }

    /// Starts the `Notification` hooks, and does not wait for them.
    pub fn notify(&self, kind: &str, message: &str, call: &Call) {
        let fields = json!({"message": message, "notification_type": kind});
        let _ = self.tell(HookEvent::Notification, Some(kind), fields, call);
    }

    /// Notifies the hooks in a minute, unless `call` has been cancelled by then.
    pub fn notify_when_idle(self: &Arc<Self>, call: Call) {
        if self.has(HookEvent::Notification) {
            let hooks = self.clone();
            let started = threads::start("idle", move || {
                if call.cancel.sleep(IDLE_TIME).is_ok() {
                    hooks.notify("idle_prompt", "myco is waiting for your input", &call);
                }
            });
            if let Err(error) = started {
                self.events.warn(format!("The Notification hooks will not run: {error}"));
            }
        }
    }

    /// For an event at which an objection stops nothing.
    pub fn show_objections(&self, answers: &Answers, event: HookEvent) {
        for objection in &answers.objections {
            self.events.warn(format!("A {} hook says: {objection}", event.name()));
        }
    }

    /// Why a hook has ended the turn of `agent`, if one has since the last look.
    pub fn take_stop(&self, agent: &AgentRef) -> Option<String> {
        let reason = lock(&self.stops).remove(&agent.id)?;
        Some(format!("a hook ended the turn: {reason}"))
    }

    fn run_with(&self, occasion: &Occasion, env: &[(String, String)]) -> Result<Answers, Cancelled> {
        let mut answers = Answers::default();
        let (background, awaited): (Vec<_>, Vec<_>) = self.matching(occasion).into_iter().partition(|hook| {
            // Nothing may stand between the user and a question.
            hook.is_async || hook.event == HookEvent::Notification
        });
        if background.is_empty() && awaited.is_empty() {
            return Ok(answers);
        }
        let input = self.input(occasion).to_string();
        for hook in background {
            self.start_in_background(hook, input.clone(), env);
        }
        let cancel = &occasion.call.cancel;
        let site = &self.config.site;
        let run = |hook: &Hook| process::run(process::command(hook, site, env), &input, hook.timeout, cancel);
        let outcomes = threads::at_once(&awaited, threads::ONE_EACH, |hook| run(hook));
        cancel.check()?;
        for (hook, outcome) in awaited.iter().zip(outcomes) {
            if let Err(error) = outcome.and_then(|finished| answers.add(hook.event, finished)) {
                let failure = self.cleaned(&format!("{} failed: {error:#}", hook.describe()));
                if hook.blocks_on_failure {
                    answers.objections.push(failure);
                } else {
                    self.events.warn(failure);
                }
            }
        }
        self.pass_on(&mut answers, &occasion.call.agent);
        Ok(answers)
    }

    fn matching(&self, occasion: &Occasion) -> Vec<Arc<Hook>> {
        let role = occasion.call.agent.role.as_deref();
        let mut hooks: Vec<Arc<Hook>> = Vec::new();
        for hook in lock(&self.list).iter().filter(|hook| hook.event == occasion.event) {
            let is_its_agent = hook.agent.as_ref().is_none_or(|agent| role == Some(agent));
            let meets_condition =
                || hook.condition.iter().zip(occasion.case).all(|(rule, case)| rule.may_concern(case));
            let is_same = |other: &Arc<Hook>| {
                (&other.command, &other.args, &other.plugin) == (&hook.command, &hook.args, &hook.plugin)
            };
            if is_its_agent && hook.matches(occasion.names) && meets_condition() && !hooks.iter().any(is_same)
            {
                hooks.push(hook.clone());
            }
        }
        hooks
    }

    fn input(&self, occasion: &Occasion) -> Value {
        let Call { agent, turn, permit, .. } = occasion.call;
        let permit = occasion.case.and_then(|case| case.visit.permit.as_ref().ok()).unwrap_or(permit);
        let mode = match (permit.confinement.is_read_only(), permit.asks) {
            (true, _) => "plan",
            (false, true) => "default",
            (false, false) => "bypassPermissions",
        };
        let store = Store::new(&self.config.site);
        let mut input = json!({
            "session_id": turn.session,
            "transcript_path": store.log_path(&turn.session).to_string_lossy(),
            "cwd": self.config.site.cwd.to_string_lossy(),
            "hook_event_name": occasion.event.name(),
            "permission_mode": mode,
            "host": occasion.case.map_or(LOCAL, |case| &case.visit.host),
        });
        if let Some(role) = &agent.role {
            input["agent_id"] = json!(agent.id);
            input["agent_type"] = json!(role);
            input["agent_transcript_path"] = json!(store.log_path(&agent.id).to_string_lossy());
        }
        for (field, value) in occasion.fields.as_object().into_iter().flatten() {
            input[field] = value.clone();
        }
        input
    }

    fn start_in_background(&self, hook: Arc<Hook>, input: String, env: &[(String, String)]) {
        let command = process::command(&hook, &self.config.site, env);
        let events = self.events.clone();
        let secrets = self.config.secrets.clone();
        let name = hook.describe();
        let started = threads::start("hook", move || {
            let outcome = process::run(command, &input, hook.timeout, &Cancel::new());
            if let Err(error) = outcome.and_then(|finished| Answers::default().add(hook.event, finished)) {
                let mut failure = text::plain(&format!("{} failed: {error:#}", hook.describe()));
                secrets.mask(&mut failure);
                events.warn(failure);
            }
        });
        if let Err(error) = started {
            self.events.warn(self.cleaned(&format!("{name} did not run: {error}")));
        }
    }

    /// Makes the texts fit to be read, shows the user theirs, and notes a wish to end the turn.
    fn pass_on(&self, answers: &mut Answers, agent: &AgentRef) {
        let Answers { objections, doubts, context, messages, stop_reason, .. } = answers;
        for text in [objections, doubts, context, messages].into_iter().flatten().chain(stop_reason) {
            *text = self.cleaned(text);
        }
        for message in &answers.messages {
            self.events.info(message);
        }
        if let Some(reason) = &answers.stop_reason {
            lock(&self.stops).insert(agent.id.clone(), reason.clone());
        }
    }

    /// `said` without secrets and escapes. If it is long, the whole of it goes to a file.
    fn cleaned(&self, said: &str) -> String {
        let mut said = text::plain(said);
        self.config.secrets.mask(&mut said);
        if said.len() <= MAX_TEXT_BYTES {
            return said;
        }
        let file = self.config.site.state_dir().join(format!("output/{}.log", short_id()));
        let ends = text::clip(&said, MAX_TEXT_BYTES);
        match files::write_private(&file, said.as_bytes()) {
            Ok(()) => format!("{ends}\n[the whole text is in {}]", file.display()),
            Err(_) => ends.into_owned(),
        }
    }

    /// Gives later commands the variables that the `export` lines of `file` set.
    fn export_variables(&self, file: &Path, cancel: &Cancel) -> Result<()> {
        let site = &self.config.site;
        let mut shell = site.command(files::find_on_path("bash").unwrap_or_else(|| "/bin/sh".into()));
        // Listing them before and after leaves out those that the shell sets for itself.
        let script = r#"env -0; printf 'MYCO_AFTER\0'; . "$0" >&2; env -0"#;
        shell.args(["-c", script]).arg(file).current_dir(&site.cwd);
        let listed = process::run(shell, "", ENV_FILE_TIME, cancel)?;
        let (before, after) = listed.stdout.split_once("MYCO_AFTER\0").unwrap_or_default();
        anyhow::ensure!(listed.exit_code == 0 && !after.is_empty(), "{}", self.cleaned(&listed.stderr));
        let before: Vec<&str> = before.split('\0').collect();
        for variable in after.split('\0').filter(|variable| !before.contains(variable)) {
            if let Some((name, value)) = variable.split_once('=') {
                site.env.export(name, value);
            }
        }
        Ok(())
    }
}
