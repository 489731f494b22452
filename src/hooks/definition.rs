//! A hook as it is written in the settings, in Claude Code's shape.

use std::time::Duration;

use regex::Regex;
use serde::Deserialize;
use serde_json::Value;

use crate::access::{Rule, Span};
use crate::base::text;
use crate::config::{PluginPlace, Verdict, WrittenHooks, WrittenRule};

const MAX_TIMEOUT_SECS: f64 = 24.0 * 3600.0;

#[derive(Debug, Clone, Copy, PartialEq, Eq, Deserialize)]
pub enum HookEvent {
    PreToolUse,
    PermissionRequest,
    PostToolUse,
    PostToolUseFailure,
    UserPromptSubmit,
    Stop,
    SubagentStart,
    SubagentStop,
    SessionStart,
    SessionEnd,
    PreCompact,
    Notification,
}

pub struct Hook {
    pub event: HookEvent,
    matcher: Matcher,
    pub command: String,
    /// With these, `command` is a program and no shell is involved.
    pub args: Option<Vec<String>>,
    pub timeout: Duration,
    /// The hook runs only for calls that this rule is about.
    pub condition: Option<Rule>,
    /// It is not waited for, and so decides nothing.
    pub is_async: bool,
    /// A crash or a time-out counts as exit status 2.
    pub blocks_on_failure: bool,
    pub agent: Option<String>,
    pub plugin: Option<PluginPlace>,
    pub source: String,
}

#[derive(Clone)]
enum Matcher {
    Everything,
    Names(Vec<String>),
    Expression(Regex),
}

#[derive(Deserialize)]
struct Group {
    matcher: Option<String>,
    hooks: Vec<Value>,
}

#[derive(Deserialize)]
struct Handler {
    #[serde(rename = "type")]
    kind: Option<String>,
    command: Option<String>,
    args: Option<Vec<String>>,
    timeout: Option<f64>,
    #[serde(rename = "if")]
    condition: Option<String>,
    #[serde(rename = "async", default)]
    is_async: bool,
    #[serde(rename = "onFailure")]
    on_failure: Option<String>,
}

impl HookEvent {
    pub fn name(self) -> String {
        format!("{self:?}")
    }

    fn is_about_a_call(self) -> bool {
        matches!(
            self,
            Self::PreToolUse | Self::PermissionRequest | Self::PostToolUse | Self::PostToolUseFailure
        )
    }

    fn default_timeout_secs(self) -> f64 {
        match self {
            Self::UserPromptSubmit => 30.0,
            Self::SessionEnd => 1.5,
            _ => 600.0,
        }
    }
}

impl Hook {
    /// The hooks of `written` that can run. Each of the others gets a warning.
    pub fn read_all(written: &WrittenHooks, warnings: &mut Vec<String>) -> Vec<Self> {
        let mut skip = |why: String| {
            let warning = format!("{}: a {} hook will not run: {why}", written.source, written.event);
            warnings.push(text::one_line(&text::plain(&warning), 400));
        };
        let groups = match written.groups.as_array() {
            Some(groups) if groups.is_empty() => return Vec::new(),
            Some(groups) => groups,
            None => {
                skip("expected a list".into());
                return Vec::new();
            }
        };
        let Ok(event) = HookEvent::deserialize(Value::from(written.event.as_str())) else {
            skip("myco has no such event (myco --help hooks lists them)".into());
            return Vec::new();
        };
        let mut hooks = Vec::new();
        for group in groups {
            let group = Group::deserialize(group).map_err(|error| error.to_string());
            match group.and_then(|group| Ok((Matcher::parse(group.matcher.as_deref())?, group.hooks))) {
                Ok((matcher, handlers)) => {
                    for handler in &handlers {
                        match Self::read(event, matcher.clone(), handler, written) {
                            Ok(hook) => hooks.push(hook),
                            Err(why) => skip(why),
                        }
                    }
                }
                Err(why) => skip(why),
            }
        }
        hooks
    }

    fn read(
        event: HookEvent,
        matcher: Matcher,
        handler: &Value,
        written: &WrittenHooks,
    ) -> Result<Self, String> {
        let handler = Handler::deserialize(handler).map_err(|error| error.to_string())?;
        if let Some(kind) = handler.kind.filter(|kind| kind != "command") {
            return Err(format!("its type is `{kind}`, and myco runs only `command` hooks"));
        }
        let command =
            handler.command.filter(|command| !command.trim().is_empty()).ok_or("it has no `command`")?;
        let condition = match handler.condition {
            Some(_) if !event.is_about_a_call() => {
                return Err("`if` goes only with the events of a call".into());
            }
            Some(rule) => {
                let parsed = Rule::parse(WrittenRule::new(Verdict::Deny, &rule, ""), Span::Always);
                Some(parsed.map_err(|why| format!("in `if`, {why}"))?)
            }
            None => None,
        };
        let longest = if event == HookEvent::SessionEnd { 60.0 } else { MAX_TIMEOUT_SECS };
        let seconds =
            handler.timeout.filter(|seconds| *seconds > 0.0).unwrap_or(event.default_timeout_secs());
        let is_stop = matches!(event, HookEvent::Stop | HookEvent::SubagentStop);
        Ok(Self {
            event,
            matcher,
            command,
            args: handler.args,
            timeout: Duration::from_secs_f64(seconds.min(longest)),
            condition,
            is_async: handler.is_async,
            blocks_on_failure: handler.on_failure.as_deref() == Some("block") && !is_stop,
            agent: written.agent.clone(),
            plugin: written.plugin.clone(),
            source: written.source.clone(),
        })
    }

    /// `names` are what the occasion goes by, such as a tool's names. One without any matches every hook.
    pub fn matches(&self, names: &[&str]) -> bool {
        match &self.matcher {
            _ if names.is_empty() => true,
            Matcher::Everything => true,
            Matcher::Names(wanted) => {
                wanted.iter().any(|wanted| names.iter().any(|name| name.eq_ignore_ascii_case(wanted)))
            }
            Matcher::Expression(expression) => names.iter().any(|name| expression.is_match(name)),
        }
    }

    /// ``the Stop hook `make lint` in .claude/settings.json``
    pub fn describe(&self) -> String {
        format!("the {} hook `{}` in {}", self.event.name(), text::one_line(&self.command, 80), self.source)
    }
}

impl Matcher {
    fn parse(written: Option<&str>) -> Result<Self, String> {
        let written = written.unwrap_or_default().trim();
        if matches!(written, "" | "*") {
            return Ok(Self::Everything);
        }
        if written.chars().all(|character| character.is_ascii_alphanumeric() || " _-,|".contains(character)) {
            return Ok(Self::Names(written.split(['|', ',']).map(|name| name.trim().into()).collect()));
        }
        Regex::new(written).map(Self::Expression).map_err(|error| {
            let cause = error.to_string().lines().last().unwrap_or_default().replace("error: ", "");
            format!("its matcher `{written}` cannot be read: {cause}")
        })
    }
}
