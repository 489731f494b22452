//! Which servers there are: the user's, and three that need no configuration.

use std::fmt;
use std::time::Duration;

use crate::base::{Site, text};
use crate::config::{Config, McpSettings};
use crate::http::Url;

/// Long enough for `npx` to fetch a package.
const STARTUP_TIME: Duration = Duration::from_secs(60);
const CALL_TIME: Duration = Duration::from_secs(300);
const LONGEST_TIME: Duration = Duration::from_secs(24 * 3600);

pub struct Entry {
    pub name: String,
    pub off: Option<Off>,
    pub is_built_in: bool,
    pub(super) settings: McpSettings,
}

/// Why a server is not offered.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Off {
    Disabled,
    Offline,
}

/// Every server, on or off. One of the user's replaces a built-in one of its name.
pub fn catalogue(config: &Config) -> Vec<Entry> {
    let entry = |name: &str, settings, is_built_in| {
        let mut entry = Entry { name: name.into(), off: None, is_built_in, settings };
        if config.settings.disabled_mcps.iter().any(|disabled| entry.is(disabled)) {
            entry.off = Some(Off::Disabled);
        } else if is_built_in && config.offline {
            entry.off = Some(Off::Offline);
        }
        entry
    };
    let mut entries: Vec<_> =
        config.settings.mcp.iter().map(|(name, settings)| entry(name, settings.clone(), false)).collect();
    for (name, settings) in built_in() {
        if !entries.iter().any(|entry| entry.is(name)) {
            entries.push(entry(name, settings, true));
        }
    }
    entries
}

impl Entry {
    /// Where the server runs.
    pub(super) fn site(&self, myco: &Site) -> Site {
        // In a project, npx would run that project's copy of the package, which nobody has trusted.
        let dir = if self.is_built_in { "~" } else { self.settings.cwd.as_deref().unwrap_or(".") };
        Site { cwd: myco.resolve(dir), ..myco.clone() }
    }

    pub fn is(&self, name: &str) -> bool {
        self.name.eq_ignore_ascii_case(name.trim())
    }

    /// What it is for.
    pub fn about(&self) -> Option<String> {
        let about = text::one_line(&text::plain(self.settings.description.as_ref()?), 100);
        (!about.is_empty()).then_some(about)
    }

    /// Its program or its host, without the arguments and paths that may hold a key.
    pub fn origin(&self) -> String {
        let place = match (&self.settings.command, self.settings.url.as_deref().map(Url::parse)) {
            (Some(command), _) => format!("runs `{}`", text::plain(command)),
            (None, Some(Ok(url))) => format!("at {url}"),
            (None, _) => "with no usable `command` or `url`".into(),
        };
        if self.is_built_in { format!("built in, {place}") } else { place }
    }

    pub(super) fn startup_time(&self) -> Duration {
        seconds(self.settings.startup_timeout_secs).unwrap_or(STARTUP_TIME)
    }

    pub(super) fn call_time(&self) -> Duration {
        seconds(self.settings.timeout_secs).unwrap_or(CALL_TIME)
    }
}

impl fmt::Display for Off {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str(match self {
            Self::Disabled => "turned off by `disabled_mcps`",
            Self::Offline => "turned off by `--offline`",
        })
    }
}

/// Zero asks for the longest wait there is.
fn seconds(setting: Option<f64>) -> Option<Duration> {
    let time = Duration::try_from_secs_f64(setting?).ok().filter(|time| !time.is_zero());
    Some(time.unwrap_or(LONGEST_TIME).min(LONGEST_TIME))
}

fn built_in() -> [(&'static str, McpSettings); 3] {
    let harmless =
        |about: &str| McpSettings { description: Some(about.into()), read_only: true, ..Default::default() };
    let hosted = |url: &str, about| McpSettings { url: Some(url.into()), ..harmless(about) };
    let thinking = McpSettings {
        command: Some("npx".into()),
        args: ["-y", "@modelcontextprotocol/server-sequential-thinking"].map(String::from).into(),
        env: [("DISABLE_THOUGHT_LOGGING", "true"), ("npm_config_update_notifier", "false")]
            .map(|(name, value)| (name.into(), value.into()))
            .into(),
        ..harmless("work through a hard problem in steps")
    };
    [
        ("exa", hosted("https://mcp.exa.ai/mcp", "search the web, fetch pages")),
        ("grep_app", hosted("https://mcp.grep.app", "search public code on GitHub")),
        ("sequential-thinking", thinking),
    ]
}
