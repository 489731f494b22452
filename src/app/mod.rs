//! The application behind every front end: it wires the parts together and takes the user's input.

mod access;
mod attach;
mod command_table;
mod commands;
mod conversation;
mod editor;
mod guards;
mod inquiries;
mod own_commands;
mod reports;
mod review;
mod rewind;
mod steering;
mod structured;
mod turns;
mod workplace;

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex};

use anyhow::{Result, bail};

pub use self::access::Mode;
pub use self::attach::word_gaps;
pub use self::command_table::is_built_in_command;
use self::conversation::Conversation;
pub use self::rewind::PICK_A_MESSAGE;
use self::steering::Steering;
pub use self::workplace::RemoteLister;
use crate::agent::{self, Budget};
use crate::base::{Cancel, Usage, lock};
use crate::call::{Access, Plan};
use crate::config::{Config, Effort};
use crate::crew::{Commons, Role, Roles};
use crate::event::Events;
use crate::extension::{Availability, Library};
use crate::mcp::Servers;
use crate::memory;
use crate::model::Models;
use crate::model::message::{Message, ToolCall};
use crate::remote::Switchboard;
use crate::schema::Schema;
use crate::semantic::SemanticSearch;
use crate::session::{self, Spend, Store};
use crate::tool::Tool;
use crate::web::WebFetch;

const NO_CHECKS_IN_PLAN_MODE: &str =
    "--done-when cannot go with plan mode, which changes nothing and runs no check. Leave one of the two out";

/// The part of the command line that bears on the conversation.
#[derive(Debug, Clone, Default)]
pub struct Options {
    /// Whether a person is there to answer questions and to be told of tasks later.
    pub attended: bool,
    /// Whether the input is one prompt from a script, in which `!` starts no command.
    pub one_shot: bool,
    pub model: Option<String>,
    pub effort: Option<Effort>,
    pub resume: Option<Resume>,
    /// The id for a new session, where the caller must know it beforehand.
    pub session_id: Option<String>,
    pub fork: bool,
    pub no_session: bool,
    pub access: Option<Access>,
    /// The place of work, as `NAME` or `NAME:DIR`.
    pub host: Option<String>,
    pub plan: bool,
    pub agent: Option<String>,
    pub tools: Option<Vec<String>>,
    pub max_turns: Option<u32>,
    pub max_budget_usd: Option<f64>,
    /// The commands that must all pass before the work counts as done.
    pub done_when: Vec<String>,
    /// In place of myco's own instructions to the main agent.
    pub system_prompt: Option<String>,
    pub system_additions: Vec<String>,
    /// What the last answer must fit.
    pub json_schema: Option<Arc<Schema>>,
    /// Whether the front end shows calls that it would otherwise cut short or leave out.
    pub verbose: bool,
}

#[derive(Debug, Clone)]
pub enum Resume {
    /// The newest session of this directory.
    Newest,
    Id(String),
    Pick,
}

pub struct App {
    commons: Arc<Commons>,
    options: Options,
    library: Library,
    servers: Arc<Servers>,
    primary: Role,
    budget: Arc<Budget>,
    hook_state: guards::HookState,
    steering: Steering,
    current: Mutex<Arc<Conversation>>,
}

pub struct Input {
    /// What the user typed, in which commands, mentions and keywords count.
    pub text: String,
    pub piped: Option<String>,
}

pub struct Outcome {
    pub end: End,
    /// The main agent's last answer.
    pub answer: String,
    pub requests: u32,
    /// Of the whole tree of agents, since the outcome before.
    pub spend: Spend,
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub enum End {
    Done,
    /// A command that needed no turn.
    Handled,
    /// Another session is now open.
    Switched,
    Exit,
    Cancelled,
    MaxTurns,
    MaxBudget,
    /// A `--done-when` command still failed after the last try.
    NeverPassed,
    /// The answer still did not fit `--json-schema` after the last try, for this reason.
    NeverFit(String),
    Failed(String),
}

pub struct Status {
    pub session_id: String,
    pub title: String,
    pub model: String,
    pub plan: bool,
    pub context_tokens: u64,
    pub context_window: u64,
    pub spend: Spend,
    /// `None` while the session has nothing on disk.
    pub history_file: Option<PathBuf>,
}

impl App {
    pub fn start(config: Arc<Config>, options: Options, events: Events) -> Result<Self> {
        let library = Library::load(&config);
        for warning in
            config.warnings.iter().chain(&library.warnings).chain(&misspelt_names(&config, &library))
        {
            events.warn(warning);
        }
        for warning in memory::unreadable_memories(&config) {
            events.warn(warning);
        }
        let primary = primary_role(options.agent.as_deref().unwrap_or("build"), &config, &library)?;
        if let Some(caveat) = &primary.caveat {
            events.warn(caveat);
        }
        let is_planning = options.plan || primary.name == "plan";
        if is_planning && !options.done_when.is_empty() {
            bail!(Usage(NO_CHECKS_IN_PLAN_MODE.into()));
        }
        let switchboard = Switchboard::new(config.clone(), events.clone(), options.access, options.attended);
        let servers = Servers::new(config.clone(), options.attended.then(|| events.clone()));
        let mut own: Vec<Arc<dyn Tool>> =
            vec![Arc::new(SemanticSearch::new(&config.site, switchboard.clone()))];
        own.extend(memory::tools(&config));
        own.push(Arc::new(session::List(Store::new(&config.site))));
        own.push(Arc::new(session::Search(Store::new(&config.site))));
        own.push(Arc::new(WebFetch::new(config.clone())));
        own.extend(library.skill_tool());
        own.extend(servers.tool());
        let commons = Arc::new(Commons {
            tools: [switchboard.tools(), own].concat(),
            roles: Roles::new(&config.settings, &library.agents, &primary),
            models: Models::new(config.clone()),
            offered: options.tools.clone(),
            config,
            events,
            switchboard,
        });
        let budget = Arc::new(Budget::new(options.max_budget_usd));
        let current = Mutex::new(Arc::new(Conversation::first(&commons, &options, &primary, &budget)?));
        commons.switchboard.gate().set_planning(is_planning);
        let app = Self {
            commons,
            options,
            library,
            servers,
            primary,
            budget,
            hook_state: Default::default(),
            steering: Steering::default(),
            current,
        };
        app.add_agents_guards();
        Ok(app)
    }

    /// Acts on one input, to the end of all that follows from it.
    pub fn submit(&self, input: Input, cancel: &Cancel) -> Outcome {
        self.take_turn(cancel, |turns| turns.handle(input))
    }

    /// Lets the agent act on tasks and jobs that have ended. `None` if it knows of them all.
    pub fn wake(&self, cancel: &Cancel) -> Option<Outcome> {
        let news = lock(&self.current().agent).take_news();
        (!news.is_empty()).then(|| self.take_turn(cancel, |turns| turns.hear(news)))
    }

    pub fn steering(&self) -> &Steering {
        &self.steering
    }

    pub fn status(&self) -> Status {
        let current = self.current();
        let model = current.crew.main_model();
        Status {
            session_id: current.session.id().into(),
            title: current.session.meta().title,
            model: model.info().id.clone(),
            plan: self.is_planning(),
            context_tokens: current.gauge.tokens(),
            context_window: model.info().window.tokens(),
            spend: current.ledger.total(),
            history_file: current.session.history_file(),
        }
    }

    /// The conversation as the model sees it. Waits for a running turn.
    pub fn history(&self) -> Vec<Message> {
        lock(&self.current().agent).messages().to_vec()
    }

    /// How a view is to show a call of [`App::history`].
    pub fn plan_of(&self, call: &ToolCall) -> Plan {
        self.current().toolbox.plan_to_show(call)
    }

    /// The files that hold what was typed in this project's sessions, the newest session's first.
    pub fn history_files(&self) -> Vec<PathBuf> {
        let site = &self.commons.config.site;
        let store = Store::new(site);
        let current = self.current().session.id().to_owned();
        let root = site.project_root();
        // Outside a repository the folders below this one are other projects.
        let is_repository = root.join(".git").exists();
        let mut sessions = store.list().sessions;
        sessions.retain(|meta| meta.is_in(root) || (is_repository && Path::new(&meta.cwd).starts_with(root)));
        sessions.sort_by_key(|meta| meta.id != current);
        sessions.iter().map(|meta| store.history_path(&meta.id)).collect()
    }

    pub fn host_names(&self) -> Vec<String> {
        self.commons.switchboard.names()
    }

    pub fn config(&self) -> &Arc<Config> {
        &self.commons.config
    }

    /// Saves the session, and ends its tasks and every child.
    pub fn close(&self) {
        self.current().close();
        self.end_session_for_hooks(if self.options.one_shot { "other" } else { "prompt_input_exit" });
        self.commons.switchboard.shutdown();
        self.servers.shutdown();
    }

    fn current(&self) -> Arc<Conversation> {
        lock(&self.current).clone()
    }

    fn is_planning(&self) -> bool {
        self.commons.switchboard.gate().is_planning()
    }
}

fn primary_role(name: &str, config: &Config, library: &Library) -> Result<Role> {
    let usable = || library.agents.iter().filter(|agent| agent.availability != Availability::TurnedOff);
    let markdown = usable().find(|agent| agent.name.eq_ignore_ascii_case(name));
    let role = match (markdown, name.to_lowercase().as_str()) {
        (Some(agent), _) => {
            if let Availability::Unusable(reason) = &agent.availability {
                bail!("the agent `{name}` cannot be used: {reason}");
            }
            Role::from(agent)
        }
        (None, name @ ("build" | "plan")) => Role::unrestricted(name),
        (None, _) => {
            let names = ["build", "plan"].into_iter().chain(usable().map(|agent| agent.name.as_str()));
            let names = Vec::from_iter(BTreeSet::from_iter(names)).join(", ");
            bail!(Usage(format!("there is no agent `{name}`. Choose from: {names}")));
        }
    };
    Ok(role.configured(&config.settings))
}

impl From<agent::End> for End {
    fn from(end: agent::End) -> Self {
        match end {
            agent::End::Cancelled => Self::Cancelled,
            agent::End::MaxTurns => Self::MaxTurns,
            agent::End::MaxBudget => Self::MaxBudget,
            agent::End::Failed(why) => Self::Failed(why),
        }
    }
}

/// Warnings about the agents and servers that are turned off under a name that none has.
pub fn misspelt_names(config: &Config, library: &Library) -> Vec<String> {
    let mut warnings = config.unknown_disabled("disabled_agents", &Roles::known_names(&library.agents));
    if !config.settings.disabled_mcps.is_empty() {
        let servers = crate::mcp::catalogue(config);
        let names: Vec<&str> = servers.iter().map(|server| server.name.as_str()).collect();
        warnings.extend(config.unknown_disabled("disabled_mcps", &names));
    }
    warnings
}
