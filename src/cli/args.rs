//! The command line as it was written. Nothing here looks at the world, but to read a file that a flag names.

use std::ffi::OsString;
use std::path::PathBuf;
use std::sync::Arc;

use anyhow::{Context, Result, bail, ensure};
use lexopt::prelude::*;

use super::jobs;
use super::permissions::{self, PermissionMode};
use super::{flag_values, foreign_flags};
use crate::app::{Options, Resume};
use crate::call::Access;
use crate::config::{ColorChoice, Effort, Flags, Verdict};
use crate::ui::Format;

const SUBCOMMANDS: [&str; 7] = ["hosts", "sessions", "install", "mcp", "skills", "update", "doctor"];

#[derive(Default)]
pub struct Args {
    pub action: Action,
    pub directory: Option<PathBuf>,
    pub flags: Flags,
    pub options: Options,
    pub prompt: Option<String>,
    pub format: Option<Format>,
    pub wait_for_stdin: bool,
    permission_mode: Option<PermissionMode>,
    /// These are read last, since a path starts from `-C` wherever that stands.
    json_schema: Option<String>,
    system_prompt_file: Option<PathBuf>,
    system_addition_files: Vec<PathBuf>,
}

#[derive(Default)]
pub enum Action {
    #[default]
    Converse,
    Host,
    Editor,
    Help(Option<String>),
    ManPage,
    Version,
    Subcommand(String, Vec<String>),
}

impl Args {
    /// Fills `self` as far as it gets, so that even an error is reported in the format asked for.
    pub fn read(&mut self, arguments: Vec<OsString>) -> Result<()> {
        let mut parser = lexopt::Parser::from_args(arguments);
        let mut words = Vec::new();
        let mut first_error = None;
        loop {
            match self.read_one(&mut parser, &mut words) {
                Ok(true) => {}
                Ok(false) => break,
                Err(error) => first_error = first_error.or(Some(error)),
            }
        }
        // These take over only what fits their grammar, so that `myco login is broken` is a prompt.
        if let Action::Converse = self.action
            && !self.options.one_shot
            && let [name, rest @ ..] = words.as_slice()
            && matches!(name.as_str(), "login" | "logout" | "completions")
            && rest.len() <= 1
        {
            self.action = Action::Subcommand(name.clone(), rest.to_vec());
            words.clear();
        }
        self.prompt = (!words.is_empty()).then(|| words.join(" "));
        if let Some(error) = first_error {
            return Err(error);
        }
        if let Some(mode) = self.permission_mode {
            mode.apply(&mut self.options, &mut self.flags)?;
        }
        self.flags.names_access = self.options.access.is_some() || self.options.plan;
        self.read_files()?;
        self.check()
    }

    fn read_files(&mut self) -> Result<()> {
        let directory = self.directory.clone().unwrap_or_default();
        let options = &mut self.options;
        if let Some(value) = &self.json_schema {
            options.json_schema = Some(Arc::new(flag_values::schema(value, &directory)?));
        }
        if let Some(file) = &self.system_prompt_file {
            ensure!(
                options.system_prompt.is_none(),
                "give --system-prompt or --system-prompt-file, not both"
            );
            options.system_prompt =
                Some(flag_values::file_text("--system-prompt-file", &directory.join(file))?);
        }
        for file in &self.system_addition_files {
            let text = flag_values::file_text("--append-system-prompt-file", &directory.join(file))?;
            options.system_additions.push(text);
        }
        Ok(())
    }

    /// Reads one argument, with its value. `words` gathers the prompt. Returns false at the end.
    fn read_one(&mut self, parser: &mut lexopt::Parser, words: &mut Vec<String>) -> Result<bool> {
        // A subcommand must see where its own options end, and the parser would swallow the mark.
        if let Action::Subcommand(_, rest) = &mut self.action
            && let Some(raw) = parser.try_raw_args().filter(|raw| raw.peek().is_some_and(|word| word == "--"))
        {
            for word in raw {
                rest.push(word.string()?);
            }
            return Ok(false);
        }
        if let Some(sentence) = parser.try_raw_args().and_then(|mut rest| rest.next_if(is_dashed_sentence)) {
            words.push(sentence.string()?);
            return Ok(true);
        }
        let Some(argument) = parser.next()? else { return Ok(false) };
        let options = &mut self.options;
        match argument {
            Short('p') | Long("print") => options.one_shot = true,
            Short('m') | Long("model") => {
                options.model = Some(parser.value()?.string()?);
                self.flags.model.clone_from(&options.model);
            }
            Long("fallback-model") => {
                let list = parser.value()?.string()?;
                let ids = list.split(',').map(str::trim).filter(|id| !id.is_empty());
                self.flags.fallback_models.get_or_insert_default().extend(ids.map(String::from));
            }
            Long("effort") => {
                options.effort = Some(choose("effort", parser, Effort::ALL.map(|it| (it.name(), it)))?)
            }
            Long("agent") => options.agent = Some(parser.value()?.string()?),
            Long("tools") => {
                let list = parser.value()?.string()?;
                let names = list.split([',', ' ']).filter(|name| !name.is_empty());
                options.tools.get_or_insert_default().extend(names.map(String::from));
            }
            Short('c') | Long("continue") => options.resume = Some(Resume::Newest),
            Short('r') | Long("resume") => {
                let is_id = |word: &str| !word.contains(char::is_whitespace);
                options.resume = Some(optional_value(parser, is_id)?.map_or(Resume::Pick, Resume::Id));
            }
            Long("session-id") => {
                options.session_id = Some(flag_values::session_id(&parser.value()?.string()?)?)
            }
            Long("fork" | "fork-session") => options.fork = true,
            Long("no-session" | "no-session-persistence") => options.no_session = true,
            Long("access") => {
                options.access = Some(choose("access", parser, Access::ALL.map(|it| (it.name(), it)))?)
            }
            Long("permission-mode") => {
                self.permission_mode = Some(choose("permission-mode", parser, PermissionMode::NAMES)?);
            }
            Long("dangerously-skip-permissions") => self.permission_mode = Some(PermissionMode::Bypass),
            Long("allowedTools" | "allowed-tools") => {
                self.flags.rules.extend(permissions::read_rules("--allowedTools", Verdict::Allow, parser)?);
            }
            Long("disallowedTools" | "disallowed-tools") => {
                self.flags.rules.extend(permissions::read_rules("--disallowedTools", Verdict::Deny, parser)?);
            }
            Long("settings") => self.flags.settings.push(parser.value()?.string()?),
            Long("mcp-config") => self.flags.mcp_config.extend(json_sources(parser)?),
            Long("strict-mcp-config") => self.flags.strict_mcp_config = true,
            Long("bare") => self.flags.bare = true,
            Long("verbose") => options.verbose = true,
            Long("system-prompt") => options.system_prompt = Some(parser.value()?.string()?),
            Long("system-prompt-file") => self.system_prompt_file = Some(parser.value()?.into()),
            Long("append-system-prompt") => options.system_additions.push(parser.value()?.string()?),
            Long("append-system-prompt-file") => self.system_addition_files.push(parser.value()?.into()),
            Long("json-schema") => self.json_schema = Some(parser.value()?.string()?),
            // A subcommand has a `--host` of its own.
            Long("host") if !matches!(self.action, Action::Subcommand(..)) => {
                options.host = Some(parser.value()?.string()?);
            }
            Long("plan") => options.plan = true,
            Long("max-turns") => {
                let count = parser.value()?.parse().ok().filter(|count| *count > 0);
                options.max_turns = Some(count.context("--max-turns takes a whole number above 0")?);
            }
            Long("max-budget-usd") => {
                let dollars = parser
                    .value()?
                    .parse()
                    .ok()
                    .filter(|dollars: &f64| dollars.is_finite() && *dollars >= 0.0);
                options.max_budget_usd =
                    Some(dollars.context("--max-budget-usd takes dollars, such as 2.50")?);
            }
            Long("done-when") => {
                let command = parser.value()?.string()?;
                ensure!(!command.trim().is_empty(), "--done-when takes a command, such as \"make test\"");
                options.done_when.push(command);
            }
            Long("trust-project") => self.flags.trust_project = true,
            Long("no-network") => self.flags.no_network = true,
            Long("add-dir") => self.flags.add_dirs.push(parser.value()?.string()?),
            Long("offline") => self.flags.offline = true,
            Long("config") => self.flags.config = Some(parser.value()?.into()),
            Long("color") => {
                let choices = [
                    ("auto", ColorChoice::Auto),
                    ("always", ColorChoice::Always),
                    ("never", ColorChoice::Never),
                ];
                self.flags.color = choose("color", parser, choices)?;
            }
            Long("output-format") => {
                let formats =
                    [("text", Format::Text), ("json", Format::Json), ("stream-json", Format::StreamJson)];
                self.format = Some(choose("output-format", parser, formats)?);
            }
            Long("stdin") => self.wait_for_stdin = true,
            Short('C') => self.directory = Some(parser.value()?.into()),
            Long("mode") => {
                self.action = choose(
                    "mode",
                    parser,
                    [("interactive", Action::Converse), ("host", Action::Host), ("acp", Action::Editor)],
                )?
            }
            Short('h') | Long("help") => {
                let article = optional_value(parser, |_| true)?;
                self.action = Action::Help(article);
            }
            Long("man") => self.action = Action::ManPage,
            Short('V') | Long("version") => self.action = Action::Version,
            Value(word) => {
                let word = word.string()?;
                let is_first = words.is_empty() && !options.one_shot;
                match &mut self.action {
                    Action::Subcommand(_, rest) => rest.push(word),
                    Action::Converse if is_first && SUBCOMMANDS.contains(&word.as_str()) => {
                        self.action = Action::Subcommand(word, Vec::new());
                    }
                    Action::Converse
                        if is_first && word == "jobs" && jobs::fits(parser.raw_args()?.as_slice()) =>
                    {
                        self.action = Action::Subcommand(word, Vec::new());
                    }
                    _ => words.push(word),
                }
            }
            // A subcommand judges its own options.
            other => match (&mut self.action, other) {
                (Action::Subcommand(_, rest), Short(letter)) => rest.push(format!("-{letter}")),
                (Action::Subcommand(_, rest), Long(name)) => {
                    rest.push(format!("--{name}"));
                    rest.extend(parser.optional_value().map(|value| value.string()).transpose()?);
                }
                (_, other) => return Err(refuse(other)),
            },
        }
        Ok(true)
    }

    fn check(&self) -> Result<()> {
        let options = &self.options;
        ensure!(self.format.is_none() || options.one_shot, "--output-format goes with -p");
        ensure!(options.json_schema.is_none() || options.one_shot, "--json-schema goes with -p");
        ensure!(
            options.session_id.is_none() || options.resume.is_none() || options.fork,
            "--session-id names a new session, so with --continue or --resume it needs --fork"
        );
        ensure!(
            options.session_id.is_none() || !matches!(self.action, Action::Editor),
            "an editor's sessions cannot share a --session-id"
        );
        ensure!(!options.fork || options.resume.is_some(), "--fork goes with --continue or --resume");
        if let Some(word) = self.prompt.as_deref().filter(|_| !options.one_shot)
            && let Some(meant) = SUBCOMMANDS.iter().find(|name| is_slip_of(word, name))
        {
            bail!("there is no subcommand `{word}`; did you mean `myco {meant}`?");
        }
        let picks = matches!(options.resume, Some(Resume::Pick));
        ensure!(!(picks && options.one_shot), "with -p, --resume needs an id; `myco sessions` lists them");
        Ok(())
    }
}

/// The error for an option that myco does not have.
fn refuse(argument: lexopt::Arg) -> anyhow::Error {
    let advice = match &argument {
        Short(letter) => foreign_flags::advice(&format!("-{letter}")),
        Long(name) => foreign_flags::advice(&format!("--{name}")),
        Value(_) => None,
    };
    advice.map_or_else(|| argument.unexpected().into(), anyhow::Error::msg)
}

/// An option's value, and each further argument that is JSON or a JSON file's name. So a prompt may follow.
fn json_sources(parser: &mut lexopt::Parser) -> Result<Vec<String>> {
    let is_source = |word: &str| {
        word.starts_with('{') || (word.ends_with(".json") && !word.contains(char::is_whitespace))
    };
    let mut sources = vec![parser.value()?.string()?];
    while let Some(source) = optional_value(parser, is_source)? {
        sources.push(source);
    }
    Ok(sources)
}

/// Whether `word` is `name` with one letter left out, as in `host` or `doctr`.
fn is_slip_of(word: &str, name: &str) -> bool {
    (0..name.len()).any(|at| word.strip_prefix(&name[..at]) == Some(&name[at + 1..]))
}

/// A prompt such as "- fix this" is no option.
fn is_dashed_sentence(word: &std::ffi::OsStr) -> bool {
    let start = word.to_str().and_then(|word| word.split_once(char::is_whitespace)).map(|(start, _)| start);
    start.is_some_and(|start| start.starts_with('-') && !start.contains('='))
}

fn optional_value(parser: &mut lexopt::Parser, fits: impl Fn(&str) -> bool) -> Result<Option<String>> {
    let value = match parser.optional_value() {
        None => parser
            .raw_args()?
            .next_if(|word| word.to_str().is_some_and(|word| !word.starts_with('-') && fits(word))),
        joined => joined,
    };
    Ok(value.map(|value| value.string()).transpose()?)
}

fn choose<T, const N: usize>(
    option: &str,
    parser: &mut lexopt::Parser,
    choices: [(&str, T); N],
) -> Result<T> {
    let given = parser.value()?.string()?;
    let names = choices.each_ref().map(|(name, _)| *name).join(", ");
    let chosen = choices.into_iter().find(|(name, _)| name.eq_ignore_ascii_case(&given));
    chosen.map(|(_, value)| value).with_context(|| format!("--{option} takes one of {names}, not `{given}`"))
}
