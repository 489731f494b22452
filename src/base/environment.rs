//! Environment variables as a value. The process's own are read once, and every child's are built from
//! a copy, so that sessions with different settings can share one process.

use std::collections::{BTreeMap, BTreeSet};
use std::ffi::{CString, OsStr, OsString};
use std::os::unix::ffi::OsStrExt;
use std::process::Command;
use std::sync::{Arc, Mutex, OnceLock};

use super::lock;
use super::secrets::{self, Secrets};

static AT_START: OnceLock<Environment> = OnceLock::new();

/// Variables whose names end so usually hold a provider's key.
const KEY_SUFFIXES: [&str; 2] = ["_API_KEY", "_AUTH_TOKEN"];

#[derive(Clone, Default)]
pub struct Environment {
    variables: Arc<BTreeMap<OsString, OsString>>,
    /// What has been added for later children. Clones share it.
    exported: Arc<Mutex<BTreeMap<String, String>>>,
}

impl Environment {
    /// The variables that myco was started with.
    pub fn at_start() -> Self {
        let at_start = AT_START.get_or_init(|| std::env::vars_os().collect());
        Self { variables: at_start.variables.clone(), exported: Arc::default() }
    }

    /// Takes the copy that [`Environment::at_start`] gives, then hides the secrets in the original.
    ///
    /// The kernel shows a process's first environment to the user's other processes (`/proc/PID/environ`,
    /// `ps e`), and so to every command that myco runs. Secret values are overwritten there. Keys also
    /// leave the process's environment, so that no child can inherit one by an oversight.
    ///
    /// # Safety
    ///
    /// No other thread may exist yet.
    pub unsafe fn take_from_process() {
        for (name, value) in Self::at_start().iter() {
            let is_key =
                name == Secrets::HANDOVER || KEY_SUFFIXES.iter().any(|suffix| name.ends_with(suffix));
            if name.contains('=') || !(is_key || secrets::is_secret_name(name)) {
                continue;
            }
            let Ok(c_name) = CString::new(name) else { continue };
            // SAFETY: the caller vouches that nothing else uses the environment. getenv gives null or the
            // kernel's writable C string, which is overwritten within its length once it is out of use.
            unsafe {
                let original = libc::getenv(c_name.as_ptr());
                std::env::remove_var(name);
                if !original.is_null() {
                    original.write_bytes(b'x', libc::strlen(original));
                }
                if !is_key {
                    std::env::set_var(name, value);
                }
            }
        }
    }

    /// A value that is empty or not UTF-8 counts as unset.
    pub fn get(&self, name: &str) -> Option<&str> {
        self.variables.get(OsStr::new(name))?.to_str().filter(|value| !value.is_empty())
    }

    /// The variables that are UTF-8.
    pub fn iter(&self) -> impl Iterator<Item = (&str, &str)> {
        self.variables.iter().filter_map(|(name, value)| Some((name.to_str()?, value.to_str()?)))
    }

    pub fn set(&mut self, name: impl Into<OsString>, value: impl Into<OsString>) {
        Arc::make_mut(&mut self.variables).insert(name.into(), value.into());
    }

    pub fn remove(&mut self, name: &str) {
        if self.variables.contains_key(OsStr::new(name)) {
            Arc::make_mut(&mut self.variables).remove(OsStr::new(name));
        }
    }

    /// Sets a variable for the later children of this environment and of all its clones.
    pub fn export(&self, name: &str, value: &str) {
        lock(&self.exported).insert(name.into(), value.into());
    }

    /// Makes these the variables of `command`. Those that the caller has set or removed stay as they are.
    pub fn give_to(&self, command: &mut Command) {
        let decided: BTreeSet<OsString> = command.get_envs().map(|(name, _)| name.to_owned()).collect();
        for name in Self::at_start().variables.keys() {
            if !self.variables.contains_key(name) && !decided.contains(name) {
                command.env_remove(name);
            }
        }
        for (name, value) in self.variables.iter() {
            // A child cannot be given a name or value that holds a NUL.
            let has_nul = name.as_bytes().contains(&0) || value.as_bytes().contains(&0);
            if !decided.contains(name) && !has_nul {
                command.env(name, value);
            }
        }
        command.envs(lock(&self.exported).iter().filter(|(name, _)| !decided.contains(OsStr::new(name))));
    }
}

impl<S: Into<OsString>> FromIterator<(S, S)> for Environment {
    fn from_iter<I: IntoIterator<Item = (S, S)>>(pairs: I) -> Self {
        let variables = pairs.into_iter().map(|(name, value)| (name.into(), value.into())).collect();
        Self { variables: Arc::new(variables), exported: Arc::default() }
    }
}

/// Shows the names alone, since a value may be a secret.
impl std::fmt::Debug for Environment {
    fn fmt(&self, f: &mut std::fmt::Formatter) -> std::fmt::Result {
        f.debug_set().entries(self.variables.keys()).finish()
    }
}
