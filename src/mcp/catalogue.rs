//! Which servers there are: the user's, and three that need no configuration.

use std::collections::BTreeMap;
use std::fmt;
use std::time::Duration;

use crate::base::{Site, text};
use crate::config::{Config, McpSettings};
use crate::http::Url;

/// Long enough for `npx` to fetch a package.
const STARTUP_TIME: Duration = Duration::from_secs(60);
const CALL_TIME: Duration = Duration::from_secs(300);
pub const LONGEST_TIME: Duration = Duration::from_secs(24 * 3600);

/// With a version, or `npx` would run whatever was published last. The tests run this one, which
/// `.ci/test-deps` installs.
const THINKING_PACKAGE: &str = "@modelcontextprotocol/server-sequential-thinking@2026.8.31";

#[derive(Clone)]
pub struct ServerEntry {
    pub name: String,
    pub why_off: Option<WhyOff>,
    pub is_built_in: bool,
    pub settings: McpSettings,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum WhyOff {
    Disabled,
    Offline,
}

/// Every server, on or off. One of the user's replaces a built-in one of its name.
pub fn catalogue(config: &Config) -> Vec<ServerEntry> {
    let mut entries = Vec::new();
    for (name, settings) in &config.settings.mcp {
        entries.push(ServerEntry::new(name, settings.clone(), false, config));
    }
    if config.only_named_servers {
        return entries;
    }
    for (name, settings) in built_in() {
        if !entries.iter().any(|entry| entry.is_named(name)) {
            entries.push(ServerEntry::new(name, settings, true, config));
        }
    }
    entries
}

impl ServerEntry {
    fn new(name: &str, settings: McpSettings, is_built_in: bool, config: &Config) -> Self {
        let mut entry = Self { name: name.into(), why_off: None, is_built_in, settings };
        if config.settings.disabled_mcps.iter().any(|disabled| entry.is_named(disabled)) {
            entry.why_off = Some(WhyOff::Disabled);
        } else if is_built_in && config.offline {
            entry.why_off = Some(WhyOff::Offline);
        }
        entry
    }

    pub fn is_named(&self, name: &str) -> bool {
        self.name.eq_ignore_ascii_case(name.trim())
    }

    /// What it is for.
    pub fn about(&self) -> Option<String> {
        let about = text::one_line(&text::plain(self.settings.description.as_ref()?), 100);
        (!about.is_empty()).then_some(about)
    }

    /// Its program or its host, without the arguments and paths that may hold a key.
    pub fn location(&self) -> String {
        let place = match (&self.settings.command, self.settings.url.as_deref().map(Url::parse)) {
            (Some(command), _) => format!("runs `{}`", text::plain(command)),
            (None, Some(Ok(url))) => format!("at {url}"),
            (None, _) => "with no usable `command` or `url`".into(),
        };
        if self.is_built_in { format!("built in, {place}") } else { place }
    }

    /// Its URL, if it is reached over HTTP and the user has given it no `Authorization` header.
    pub fn sign_in_url(&self) -> Option<&str> {
        let has_key = self.settings.headers.keys().any(|name| name.eq_ignore_ascii_case("authorization"));
        if has_key || self.settings.command.is_some() {
            return None;
        }
        self.settings.url.as_deref()
    }

    /// Where the server runs.
    pub(super) fn site(&self, myco: &Site) -> Site {
        // In a project, npx would run that project's copy of the package, which nobody has trusted.
        let dir = if self.is_built_in { "~" } else { self.settings.cwd.as_deref().unwrap_or(".") };
        myco.at(myco.resolve(dir))
    }

    pub(super) fn offers_tool(&self, tool: &str) -> bool {
        let is_in = |names: &Vec<String>| names.iter().any(|name| name == tool);
        self.settings.enabled_tools.as_ref().is_none_or(is_in) && !is_in(&self.settings.disabled_tools)
    }

    pub(super) fn startup_time(&self) -> Duration {
        self.settings.startup_timeout_secs.map_or(STARTUP_TIME, time_limit)
    }

    pub(super) fn call_time(&self) -> Duration {
        self.settings.timeout_secs.map_or(CALL_TIME, time_limit)
    }
}

impl fmt::Display for WhyOff {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str(match self {
            Self::Disabled => "turned off by `disabled_mcps`",
            Self::Offline => "turned off by `--offline`",
        })
    }
}

fn time_limit(seconds: f64) -> Duration {
    Duration::try_from_secs_f64(seconds).map_or(LONGEST_TIME, |time| time.min(LONGEST_TIME))
}

fn built_in() -> [(&'static str, McpSettings); 3] {
    let read_only =
        |about: &str| McpSettings { description: Some(about.into()), read_only: true, ..Default::default() };
    let hosted = |url: &str, about| McpSettings { url: Some(url.into()), ..read_only(about) };
    let thinking = McpSettings {
        command: Some("npx".into()),
        args: vec!["-y".into(), THINKING_PACKAGE.into()],
        env: BTreeMap::from([
            ("DISABLE_THOUGHT_LOGGING".into(), "true".into()),
            ("npm_config_update_notifier".into(), "false".into()),
        ]),
        ..read_only("work through a hard problem in steps")
    };
    [
        ("exa", hosted("https://mcp.exa.ai/mcp", "search the web, fetch pages")),
        ("grep_app", hosted("https://mcp.grep.app", "search public code on GitHub")),
        ("sequential-thinking", thinking),
    ]
}
