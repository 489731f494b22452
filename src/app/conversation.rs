//! One open session with its main agent and its crew.

use std::sync::{Arc, Mutex};

use anyhow::{Context, Result, bail, ensure};

use super::{Options, Resume, workplace};
use crate::agent::{Agent, AskUser, Budget, Gauge, Ledger, Profile, is_taken_back};
use crate::agent::{Toolbox, prompt};
use crate::base::{Cancel, Usage, text};
use crate::call::{Access, AgentRef};
use crate::config::Effort;
use crate::crew::{Commons, Crew, Role, RoleModel, Todos};
use crate::event::Form;
use crate::extension::Toolset;
use crate::model::message::Message;
use crate::model::{Model, REPLAY};
use crate::session::{Entry, Kind, Meta, Session, SessionMetaTool, Store};
use crate::tool::{Tool, foreign};

const PICKER_LENGTH: usize = 30;
const RESUMED: &str = "This session was resumed. Its shell sessions and background tasks are gone; jobs may still \
                       be running, and files may have changed.";

pub struct Conversation {
    pub session: Arc<Session>,
    /// Held by whoever runs a turn.
    pub agent: Mutex<Agent>,
    pub crew: Arc<Crew>,
    pub todos: Arc<Todos>,
    pub ledger: Arc<Ledger>,
    pub gauge: Gauge,
    /// For the agent, along with the next message.
    pub notes: Mutex<Vec<String>>,
    /// The main agent's, for use while a turn holds the agent.
    pub toolbox: Arc<Toolbox>,
    /// Copies of the agent's effort and of its last finished answer, for the same use.
    pub effort: Mutex<Option<Effort>>,
    pub last_answer: Mutex<String>,
}

/// What carries over from one session of a run to the next.
pub struct Setup<'a> {
    pub commons: &'a Arc<Commons>,
    pub primary: &'a Role,
    pub budget: &'a Arc<Budget>,
    pub model: Arc<dyn Model>,
    pub effort: Option<Effort>,
    /// The ceiling that replaces the session's own, if any does.
    pub access: Option<Access>,
    /// Likewise its place of work.
    pub host: Option<String>,
}

impl Conversation {
    /// The one that the command line asks for.
    pub fn first(
        commons: &Arc<Commons>,
        options: &Options,
        primary: &Role,
        budget: &Arc<Budget>,
    ) -> Result<Self> {
        let store = Store::new(&commons.config.site);
        let id = match &options.resume {
            None => None,
            Some(Resume::Newest) => {
                let listing = store.list();
                // One of them may be the newest.
                listing
                    .problems
                    .iter()
                    .for_each(|problem| commons.events.warn(format!("Passed over: {problem}")));
                Some(store.last_used_in(&commons.config.site.cwd, &listing)?)
            }
            Some(Resume::Id(prefix)) => Some(store.find(prefix)?),
            Some(Resume::Pick) => {
                let picked = pick(commons, &Cancel::new())?;
                Some(picked.context(
                    "no session was picked. Name one with --resume ID; `myco sessions` lists them",
                )?)
            }
        };
        let earlier = id.as_ref().map(|id| store.meta(id)).transpose()?;
        let model = first_model(commons, options, primary, earlier.as_ref())?;
        budget.admit(model.info())?;
        let chosen = options.effort.or(earlier.and_then(|meta| meta.effort));
        let effort = chosen.or(primary.effort).or(commons.config.settings.effort);
        let session = match (&id, &options.session_id) {
            (copied, Some(new_id)) if copied.is_none() || options.fork => {
                new_session_named(commons, new_id, copied.as_deref(), options.no_session)?
            }
            _ => open_session(commons, id.as_deref(), options.fork, options.no_session)?,
        };
        if chosen != session.meta().effort {
            session.update(|meta| meta.effort = chosen);
        }
        Self::open(
            session,
            Setup {
                commons,
                primary,
                budget,
                model,
                effort,
                access: options.access,
                host: options.host.clone(),
            },
        )
    }

    pub fn open(session: Session, setup: Setup) -> Result<Self> {
        let Setup { commons, primary, budget, model, effort, access, host } = setup;
        // Restoring the history asks where its calls went.
        workplace::apply(commons, &session, host.as_deref())?;
        let (config, events, session) = (&commons.config, &commons.events, Arc::new(session));
        let ledger = Arc::new(Ledger::new(session.clone(), budget.clone()));
        let crew = Arc::new(Crew::new(commons.clone(), session.clone(), ledger.clone(), model.clone()));
        let todos = Arc::new(Todos::new(config.settings.todo_enforcer.clone(), events.clone()));
        let mut own: Vec<Arc<dyn Tool>> = vec![todos.clone(), Arc::new(SessionMetaTool(session.clone()))];
        if commons.switchboard.gate().is_attended() {
            own.push(Arc::new(AskUser(events.clone())));
        }
        let tools: Vec<_> = commons.tools.iter().cloned().chain(own).chain(crew.tools()).collect();
        if let Some(offered) = &commons.offered {
            check_offered(offered, &tools)?;
        }
        let toolbox = primary.toolbox(tools, commons);
        let profile = Profile {
            model,
            effort,
            instructions: prompt::primary(&config.site, &primary.prompt),
            modes: Vec::new(),
            tools: toolbox.clone(),
        };
        let mut agent =
            Agent::new(None, profile, session.clone(), ledger.clone(), config.clone(), events.clone());
        let restore = |entry: &Entry| {
            crew.restore(entry);
            if is_taken_back(entry) {
                todos.halt();
            }
        };
        agent.restore(restore).with_context(|| format!("cannot resume {}", session.id()))?;
        apply_ceiling(commons, &session, access);
        let notes = Mutex::new(Vec::from_iter((!agent.messages().is_empty()).then(|| RESUMED.to_owned())));
        Ok(Self {
            session,
            gauge: agent.gauge(),
            effort: Mutex::new(effort),
            last_answer: Mutex::new(last_answer(agent.messages())),
            agent: Mutex::new(agent),
            crew,
            todos,
            ledger,
            notes,
            toolbox,
        })
    }

    /// Ends its tasks and saves it.
    pub fn close(&self) {
        self.crew.tasks.close();
        self.session.sync();
    }

    /// Closes it while myco goes on, so that its shells must be closed too.
    pub fn leave(&self) {
        self.close();
        let who = AgentRef { id: self.session.id().into(), role: None };
        for tool in self.toolbox.iter() {
            tool.release(&who);
        }
    }
}

/// A session keeps the ceiling that it was given until `chosen` names another. Otherwise a read-only
/// look at production would turn writable by being continued.
fn apply_ceiling(commons: &Commons, session: &Session, chosen: Option<Access>) {
    let meta = session.meta();
    let ceiling = chosen.or(meta.access).unwrap_or_default();
    let mut level = meta.chosen_access.unwrap_or(ceiling);
    if chosen.is_some() && chosen != meta.access {
        level = ceiling;
        session.update(|meta| {
            meta.access = chosen;
            meta.chosen_access = None;
        });
    }
    if level != ceiling {
        commons.events.info(format!("This session keeps its {level} access; /access names another."));
    } else if chosen.is_none() && ceiling != Access::Full {
        commons.events.info(format!("This session keeps its {ceiling} access; --access names another."));
    }
    commons.switchboard.gate().set_ceiling(level);
}

pub fn last_answer(messages: &[Message]) -> String {
    let mut answers = messages.iter().rev().filter_map(|message| match message {
        Message::Assistant(reply) => Some(reply.text()),
        _ => None,
    });
    answers.find(|text| !text.trim().is_empty()).unwrap_or_default()
}

/// A session with the id `id`, which is empty or else a copy of the session `copied`.
fn new_session_named(commons: &Commons, id: &str, copied: Option<&str>, unsaved: bool) -> Result<Session> {
    let site = &commons.config.site;
    let store = Store::new(site);
    ensure!(store.meta(id).is_err(), "there is a session {id} already; go on with it with --resume");
    let target = if unsaved { None } else { Some(store.clone()) };
    let events = commons.events.clone();
    let Some(copied) = copied else {
        return Ok(Session::new(target, Meta { id: id.into(), ..Meta::new(&site.cwd, None) }, events));
    };
    let meta = Meta { id: id.into(), cwd: site.cwd.display().to_string(), ..store.meta(copied)?.forked() };
    Session::copy(&store, copied, meta, target, events)
}

/// A saved session or a new one. With `unsaved`, nothing more is written to the store.
pub fn open_session(commons: &Commons, id: Option<&str>, fork: bool, unsaved: bool) -> Result<Session> {
    let (site, events) = (&commons.config.site, commons.events.clone());
    let store = Store::new(site);
    let target = (!unsaved).then(|| store.clone());
    let session = match id {
        None => return Ok(Session::new(target, Meta::new(&site.cwd, None), events)),
        Some(id) if fork || unsaved => Session::fork(&store, id, target, events)?,
        Some(id) => Session::open(&store, id, events)?,
    };
    let meta = session.meta();
    if !meta.is_in(&site.cwd) {
        commons.events.warn(format!("This session was last in {}, and goes on in this directory.", meta.cwd));
        session.update(|meta| meta.cwd = site.cwd.display().to_string());
    }
    Ok(session)
}

/// Lets the user choose a session, this directory's first.
pub fn pick(commons: &Commons, cancel: &Cancel) -> Result<Option<String>> {
    let site = &commons.config.site;
    let mut sessions = Store::new(site).list().sessions;
    sessions.retain(|meta| meta.kind == Kind::Main);
    ensure!(!sessions.is_empty(), "no session has been saved yet");
    sessions.sort_by_key(|meta| !meta.is_in(&site.cwd));
    sessions.truncate(PICKER_LENGTH);
    let line = |meta: &Meta| {
        let place = if meta.is_in(&site.cwd) {
            String::new()
        } else {
            format!("  ({})", site.show(meta.cwd.as_ref()))
        };
        format!("{}  {}  {}{place}", meta.short_id(), meta.when(), text::one_line(&meta.title, 60))
    };
    let choice = commons.events.choose(
        "Resume a session".into(),
        Form::Pick(sessions.iter().map(line).collect()),
        cancel,
    )?;
    Ok(choice.and_then(|index| Some(sessions.get(index)?.id.clone())))
}

/// The model that a saved session last had. No other is shown the conversation unasked.
pub fn earlier_model(commons: &Commons, meta: &Meta) -> Result<Option<Arc<dyn Model>>> {
    let id = Some(&meta.model).filter(|id| !id.is_empty() && !id.starts_with(REPLAY));
    let advice = || format!("this session used {}; to go on with another model, name it with -m", meta.model);
    id.map(|id| commons.models.open(id).with_context(advice)).transpose()
}

/// The flag's; else the one that the session had; else the primary agent's, the config's or the default.
fn first_model(
    commons: &Commons,
    options: &Options,
    primary: &Role,
    earlier: Option<&Meta>,
) -> Result<Arc<dyn Model>> {
    let models = &commons.models;
    let main = |chosen| -> Result<_> {
        let (model, notice) = models.main(chosen)?;
        notice.into_iter().for_each(|notice| commons.events.info(notice));
        Ok(model)
    };
    if options.model.is_some() {
        return main(options.model.as_deref());
    }
    if let Some(model) = earlier.map_or(Ok(None), |meta| earlier_model(commons, meta))? {
        return Ok(model);
    }
    match &primary.model {
        RoleModel::Main => main(None),
        RoleModel::Preferred(id) => {
            let fallback = main(None)?;
            let model = models.for_role(id, &fallback);
            if Arc::ptr_eq(&model, &fallback) && model.info().id != *id {
                commons.events.info(format!(
                    "{} asks for {id}, and gets {} instead.",
                    primary.name,
                    model.info().id
                ));
            }
            Ok(model)
        }
        RoleModel::Chosen(id) => models.open(id),
    }
}

fn check_offered(offered: &[String], tools: &[Arc<dyn Tool>]) -> Result<()> {
    let names: Vec<_> = tools.iter().map(|tool| tool.spec().name).collect();
    let unknown_names = Toolset::of_names(offered).unknown_names;
    let is_off = |name: &String| foreign::OWN_NAMES.contains(&name.as_str()) && !names.contains(name);
    if let Some(unknown) = offered.iter().find(|name| unknown_names.contains(name) || is_off(name)) {
        bail!(Usage(format!(
            "--tools: there is no tool `{unknown}`, or it is off. Choose from: {}",
            names.join(", ")
        )));
    }
    Ok(())
}
