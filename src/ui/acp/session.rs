//! One of the editor's sessions: an app with its own folder, config and trust, and its turns.

use std::sync::{Arc, Mutex};

use anyhow::Result;
use serde_json::{Value, json};

use super::editor::Editor;
use super::view::View;
use super::wire::{self, Command, ConfigOption, Cost, McpServer, OpenSession, Opened, StopReason, Update};
use super::{failure, files, options, prompt};
use crate::app::{App, End, Options, Resume};
use crate::base::{Cancel, Site, lock};
use crate::config::{Config, Flags, McpSettings};
use crate::event::{Choice, Consent, Form};
use crate::model::Models;
use crate::rpc::Fault;
use crate::ui::ending::Ending;

/// These leave the session or need a terminal. The editor has its own ways to do what they do.
const NOT_IN_AN_EDITOR: [&str; 5] = ["new", "resume", "session", "exit", "copy"];

/// What every session of the process starts from.
pub struct Launch {
    pub site: Site,
    pub flags: Flags,
    pub options: Options,
    /// Cancelled when myco is to end.
    pub stop: Cancel,
}

pub struct EditorSession {
    id: String,
    launch: Arc<Launch>,
    request: OpenSession,
    view: Arc<View>,
    /// It is started afresh if the user comes to trust the project.
    app: Mutex<Option<Arc<App>>>,
    /// An editor can show a question only during a turn, so this one waits for the first.
    trust_question: Mutex<Option<String>>,
    /// The token of the turn that is running.
    turn: Mutex<Option<Cancel>>,
    /// Held by the running turn, so that closing can wait for its end.
    working: Mutex<()>,
}

/// A prompt that has been accepted. The session is free again once this is dropped.
pub struct Turn {
    session: Arc<EditorSession>,
    cancel: Cancel,
}

impl EditorSession {
    pub fn open(launch: Arc<Launch>, editor: Arc<Editor>, request: OpenSession) -> Result<Self, Fault> {
        let id = request.session_id.clone().unwrap_or_else(|| uuid::Uuid::new_v4().to_string());
        let site = Site::new(&request.cwd, &launch.site.home);
        let session = Self {
            view: Arc::new(View::new(editor, id.clone(), site)),
            id,
            launch,
            request,
            app: Mutex::default(),
            trust_question: Mutex::default(),
            turn: Mutex::default(),
            working: Mutex::default(),
        };
        session.start(None, session.launch.options.clone())?;
        Ok(session)
    }

    pub fn id(&self) -> &str {
        &self.id
    }

    pub fn describe(&self) -> Result<Opened, Fault> {
        let app = self.app()?;
        Ok(Opened { session_id: None, modes: options::modes(&app), config_options: options::all(&app) })
    }

    pub fn announce_commands(&self) {
        let Ok(app) = self.app() else { return };
        let offered =
            app.commands().into_iter().filter(|(name, _)| !NOT_IN_AN_EDITOR.contains(&name.as_str()));
        let available_commands = offered.map(|(name, description)| Command { name, description }).collect();
        self.view.send(Update::Commands { available_commands });
    }

    pub fn replay(&self) {
        if let Ok(app) = self.app() {
            self.view.replay(&app);
            self.announce_state(&app);
        }
    }

    pub fn begin_turn(self: Arc<Self>) -> Result<Turn, Fault> {
        let cancel = self.launch.stop.child();
        {
            let mut turn = lock(&self.turn);
            if turn.is_some() {
                return Err(Fault::new(
                    Fault::INVALID_REQUEST,
                    "this session is still at work; cancel its turn first",
                ));
            }
            *turn = Some(cancel.clone());
        }
        Ok(Turn { session: self, cancel })
    }

    pub fn cancel(&self) {
        if let Some(turn) = lock(&self.turn).clone() {
            turn.cancel();
        }
    }

    /// Returns every option as it now stands.
    pub fn set_option(&self, option: &str, value: &str) -> Result<Vec<ConfigOption>, Fault> {
        let app = self.app()?;
        let is_working = lock(&self.turn).is_some();
        options::set(&app, option, value, is_working)
            .map_err(|error| Fault::new(Fault::INVALID_PARAMS, format!("{error:#}")))?;
        self.announce_state(&app);
        Ok(options::all(&app))
    }

    pub fn close(&self) {
        self.cancel();
        let _turn_has_ended = lock(&self.working);
        if let Some(app) = lock(&self.app).take() {
            app.close();
        }
    }

    /// `trust` is the user's answer to the question about the project's settings, once they have given it.
    fn start(&self, trust: Option<bool>, options: Options) -> Result<(), Fault> {
        let mut ask_trust = |question: &str| {
            if trust.is_none() {
                *lock(&self.trust_question) = Some(question.into());
            }
            trust
        };
        let mut site = Site::new(&self.request.cwd, &self.launch.site.home);
        site.open_files = files::open_files(&self.view);
        let mut config = Config::resolve(site, &self.launch.flags, &mut ask_trust).map_err(failure)?;
        for server in &self.request.mcp_servers {
            config.settings.mcp.insert(server.name.clone(), settings_of(server));
        }
        if let Some(doubt) = &config.model_doubt {
            return Err(Fault::new(wire::INTERNAL_ERROR, doubt));
        }
        let config = Arc::new(config);
        let mut options = Options { attended: true, one_shot: false, fork: false, ..options };
        match &self.request.session_id {
            Some(id) => options.resume = Some(Resume::Id(id.clone())),
            None => {
                options.resume = None;
                options.session_id = Some(self.id.clone());
            }
        }
        let app = App::start(config.clone(), options, self.view.events()).map_err(|error| {
            let code =
                if Models::new(config).needs_login() { wire::SIGN_IN_NEEDED } else { wire::INTERNAL_ERROR };
            Fault::new(code, format!("{error:#}"))
        })?;
        *lock(&self.app) = Some(Arc::new(app));
        Ok(())
    }

    /// Puts the question of trust if it is still open, and starts afresh with the answer.
    fn settle_trust(&self, cancel: &Cancel) -> Result<(), Fault> {
        let Some(detail) = lock(&self.trust_question).clone() else { return Ok(()) };
        let choices = vec![
            Choice::new('y', "Trust this project", Consent::Lasting),
            Choice::new('n', "No", Consent::No),
        ];
        let form = Form::Approval { detail, is_diff: false, choices };
        let Ok(Some(choice)) =
            self.view.events().choose("Trust this project's settings?".into(), form, cancel)
        else {
            return Ok(());
        };
        *lock(&self.trust_question) = None;
        let earlier = self.app()?;
        let mode = earlier.mode();
        let mut options = self.launch.options.clone();
        options.model = Some(earlier.status().model);
        options.effort = earlier.effort();
        earlier.close();
        // The old app must let go of the session's log before the new one opens it.
        drop(earlier);
        *lock(&self.app) = None;
        self.view.forget_held_notices();
        self.start(Some(choice == 0), options)?;
        self.app()?.set_mode(mode).map_err(failure)
    }

    /// Tells the editor what a turn or a command may have changed.
    fn announce_state(&self, app: &App) {
        let status = app.status();
        let cost = status.spend.dollars.map(|amount| Cost { amount, currency: "USD" });
        self.view.send(Update::Usage { used: status.context_tokens, size: status.context_window, cost });
        if !status.title.is_empty() {
            self.view.send(Update::Title { title: status.title });
        }
        self.view.send(Update::Mode { current_mode_id: options::mode_id(app.mode()) });
        self.view.send(Update::Options { config_options: options::all(app) });
    }

    fn app(&self) -> Result<Arc<App>, Fault> {
        lock(&self.app)
            .clone()
            .ok_or_else(|| Fault::new(wire::NOT_FOUND, "this session is closed; load it again"))
    }
}

impl Turn {
    pub fn run(self, prompt: wire::Prompt) -> Result<Value, Fault> {
        let session = &self.session;
        let _working = lock(&session.working);
        session.view.begin_turn(self.cancel.clone());
        let end = self.converse(prompt);
        session.view.end_turn();
        if let Ok(app) = session.app() {
            session.announce_state(&app);
        }
        let reason = match end {
            // The editor expects this answer to a cancelled turn, whatever else went wrong.
            _ if self.cancel.is_cancelled() => StopReason::Cancelled,
            Ok(End::MaxTurns) => StopReason::MaxTurnRequests,
            Ok(end) => match Ending::of(&end).complaint {
                Some(complaint) => return Err(Fault::new(wire::INTERNAL_ERROR, complaint)),
                None => StopReason::EndTurn,
            },
            Err(fault) => return Err(fault),
        };
        Ok(json!({"stopReason": reason}))
    }

    fn converse(&self, prompt: wire::Prompt) -> Result<End, Fault> {
        let session = &self.session;
        session.settle_trust(&self.cancel)?;
        session.view.show_held_notices();
        // An editor that was slow to register the session has missed the first announcement.
        session.announce_commands();
        let app = session.app()?;
        let message = prompt::read(prompt.prompt, &app.config().site)
            .map_err(|error| Fault::new(Fault::INVALID_PARAMS, format!("{error:#}")))?;
        if let Some(name) =
            app.command_in(&message.text).filter(|name| NOT_IN_AN_EDITOR.contains(&name.as_str()))
        {
            return Ok(End::Failed(format!(
                "/{name} is for the terminal. Use the editor's own controls instead"
            )));
        }
        let mut end = app.submit_message(message, &self.cancel).end;
        // myco cannot begin a turn in an editor, so this one lasts until the background tasks have been heard.
        while end == End::Done {
            let has_tasks = app.running_tasks() > 0;
            match app.wake(&self.cancel) {
                Some(outcome) => end = outcome.end,
                None if has_tasks && session.view.wait_for_news(&self.cancel).is_ok() => {}
                None => break,
            }
        }
        Ok(end)
    }
}

impl Drop for Turn {
    fn drop(&mut self) {
        *lock(&self.session.turn) = None;
    }
}

/// The user configured the server in their editor, so it needs no trust.
fn settings_of(server: &McpServer) -> McpSettings {
    let pairs = |values: &[wire::NamedValue]| {
        values.iter().map(|pair| (pair.name.clone(), pair.value.clone())).collect()
    };
    McpSettings {
        command: server.command.clone(),
        args: server.args.clone(),
        env: pairs(&server.env),
        url: server.url.clone(),
        headers: pairs(&server.headers),
        ..McpSettings::default()
    }
}
