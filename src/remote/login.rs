//! The environment of a login, which a command that ssh runs would otherwise lack. `login.sh` reads it.

use std::path::PathBuf;
use std::time::Duration;

use super::route::Route;
use crate::base::{posix, text};

const FUNCTIONS: &str = include_str!("login.sh");
/// How long login files may take where attaching has no time limit.
const LONGEST_WAIT: Duration = Duration::from_secs(120);

/// What was learnt on the way to a host about the account that myco logged in to.
#[derive(Default)]
pub struct Login {
    /// Why commands lack the login environment, and what the user can do about it.
    pub problem: Option<String>,
    /// On a host that is another one as root: the home of the user who ran sudo.
    pub users_home: Option<PathBuf>,
    /// Likewise, the myco that this user has installed.
    pub users_myco: Option<String>,
}

impl Login {
    /// Takes in a line from the far shell. Returns false if the line is about something else.
    pub fn read_line(&mut self, line: &str, route: &Route) -> bool {
        const WAY_OUT: &str = "or set `login_env = false` for this host";
        match line.split_once(' ').unwrap_or((line, "")) {
            ("myco-login-late", _) => {
                self.problem = Some(format!(
                    "the login files took over {}. Mend them, raise attach_timeout_secs, {WAY_OUT}",
                    text::duration(time_limit(route))
                ));
            }
            ("myco-login-ended", _) => {
                self.problem = Some(format!(
                    "the login shell ended before it ran a command. Mend it until `$SHELL -l -c env` works there, \
                     {WAY_OUT}"
                ));
            }
            ("myco-users-home", path) => self.users_home = path.starts_with('/').then(|| path.into()),
            ("myco-users-myco", path) => self.users_myco = path.starts_with('/').then(|| path.into()),
            _ => return false,
        }
        true
    }
}

/// The lines that give the far shell the login environment.
pub fn script(route: &Route) -> String {
    format!("{}myco_log_in {}\n", posix::without_comments(FUNCTIONS), time_limit(route).as_secs())
}

/// In whole seconds, since not every `sleep` takes less.
pub fn time_limit(route: &Route) -> Duration {
    let limit = route.timeout.unwrap_or(LONGEST_WAIT).min(LONGEST_WAIT);
    Duration::from_secs(limit.as_secs_f64().ceil() as u64)
}
