//! The step from a user's shell to root's, and the password that it may need.
//!
//! sudo is first told to ask nothing. If it then wants a password, the link ends and the user is asked, so that
//! no link waits for a person. The password stays in this process's memory, and goes only to sudo's input.

use std::fmt;
use std::sync::{Arc, Mutex};

use crate::base::{lock, posix};
use crate::remote::failure::Problem;
use crate::rpc::LastWords;

/// The line by which sudo asks for the password.
pub const PASSWORD_CUE: &str = "myco-password";
/// How sudo and sudo-rs refuse to go on without a password.
const WANTS_PASSWORD: [&str; 2] = ["password is required", "authentication is required"];

#[derive(Debug, Clone, Default)]
pub struct Sudo {
    /// The working directory of the user's own host. It is entered first, while `~` is still their home.
    pub cwd: Option<String>,
    /// The myco that the user's own host runs, if that is in none of the usual places.
    pub myco_path: Option<String>,
    /// Shared by every route that takes this step.
    pub password: Password,
}

#[derive(Clone, Default)]
pub struct Password(Arc<Mutex<Knowledge>>);

#[derive(Default)]
enum Knowledge {
    #[default]
    MayNeedNone,
    Wanted,
    Given(String),
    Wrong,
}

impl Sudo {
    /// The exit status of [`Sudo::script`] when it cannot enter the working directory.
    pub const NO_DIRECTORY: i32 = 3;

    /// The script by which the user's shell becomes `command`, as root.
    pub fn script(&self, command: &[&str], has_password: bool) -> String {
        let command: Vec<String> = command.iter().map(posix::quote).collect();
        let command = command.join(" ");
        // With `-H`, root's records and caches stay out of the user's home. With `-k`, the password leaves
        // no ticket behind that another command of the user's could use. sudo prompts on its stderr.
        let arguments = match has_password {
            false => format!("-H -n -- {command}"),
            true => format!(
                "-H -S -k -p '\n{PASSWORD_CUE}\n' -- sh -c 'exec \"$@\" 2>/dev/null' sh {command} 2>&1"
            ),
        };
        let myco = match &self.myco_path {
            Some(path) => posix::quote_path(path),
            None => "myco".into(),
        };
        format!(
            r#"if ! command -v sudo >/dev/null; then (exit 127)
            elif ! CDPATH= cd -- {} 2>&1; then (exit {})
            else
                printf '\nmyco-users-home %s\nmyco-users-myco %s\n' "$HOME" "$(command -v {myco})"
                exec env LANGUAGE=en sudo {arguments}
            fi"#,
            posix::quote_path(self.cwd.as_deref().unwrap_or(".")),
            Self::NO_DIRECTORY,
        )
    }

    /// sudo ended before root's shell answered. Its exit status is always 1, so only its words tell why.
    pub(super) fn explain(&self, last: &LastWords) -> Problem {
        if wants_password(&last.stderr) {
            *lock(&self.password.0) = Knowledge::Wanted;
            return Password::lack();
        }
        Problem::new(
            "sudo did not start a shell as root",
            "`sudo sh -c true` must work there, also without a terminal",
        )
    }
}

impl Password {
    pub fn lack() -> Problem {
        Problem::new(
            "sudo needs a password",
            "myco asks for it in a terminal, when the main agent calls a tool there. A script needs NOPASSWD in sudoers",
        )
    }

    pub fn get(&self) -> Option<String> {
        match &*lock(&self.0) {
            Knowledge::Given(password) => Some(password.clone()),
            _ => None,
        }
    }

    pub fn set(&self, password: &str) {
        *lock(&self.0) = Knowledge::Given(password.into());
    }

    /// sudo has asked again. It is never sent a second time, since each try may count towards locking the account.
    pub fn reject(&self) -> Problem {
        *lock(&self.0) = Knowledge::Wrong;
        Problem::new("sudo did not accept the password", "The next call there asks for it again")
    }

    /// Whether the last attempt failed for want of the right one.
    pub fn is_lacking(&self) -> bool {
        matches!(*lock(&self.0), Knowledge::Wanted | Knowledge::Wrong)
    }

    pub fn was_wrong(&self) -> bool {
        matches!(*lock(&self.0), Knowledge::Wrong)
    }
}

/// Whether sudo has said that it cannot go on without a password.
pub fn wants_password(words: &str) -> bool {
    WANTS_PASSWORD.iter().any(|refusal| words.contains(refusal))
}

impl fmt::Debug for Password {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.debug_struct("Password").finish_non_exhaustive()
    }
}
