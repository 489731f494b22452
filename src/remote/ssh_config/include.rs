//! The files that an `Include` names. myco must find just those that the user's ssh finds: given an
//! alias that it has no entry for, ssh would look the name up in DNS and reach some other machine.

use std::cell::OnceCell;
use std::ffi::{CStr, CString, OsStr};
use std::fs;
use std::os::unix::ffi::OsStrExt;
use std::path::{Component, Path, PathBuf};
use std::process::Stdio;

use globset::{GlobBuilder, GlobSet};

use crate::base::Site;

/// The first OpenSSH that expands variables and tokens in an `Include`.
const EXPANDING_VERSION: (u32, u32) = (9, 9);

pub struct Includes<'a> {
    site: &'a Site,
    /// ssh is asked for its version only if an `Include` depends on it.
    ssh_expands: OnceCell<bool>,
}

/// An entry of the password database.
struct Account {
    name: String,
    home: PathBuf,
}

impl<'a> Includes<'a> {
    pub fn new(site: &'a Site) -> Self {
        Self { site, ssh_expands: OnceCell::new() }
    }

    /// The error says why `pattern` cannot be followed.
    pub fn files(
        &self,
        pattern: &str,
        may_list_folder: &mut dyn FnMut() -> bool,
    ) -> Result<Vec<PathBuf>, String> {
        let pattern = self.expand(pattern)?;
        let (start, rest) = match pattern.strip_prefix('~') {
            Some(rest) => {
                let (user, rest) = rest.split_once('/').unwrap_or((rest, ""));
                (self.home_of(user)?, rest)
            }
            // An absolute path replaces this start when it is joined.
            None => (self.site.home.join(".ssh"), pattern.as_str()),
        };
        let mut paths = vec![start];
        for component in Path::new(rest).components() {
            paths = paths.iter().flat_map(|folder| entries(folder, component, may_list_folder)).collect();
        }
        Ok(paths)
    }

    fn home_of(&self, user: &str) -> Result<PathBuf, String> {
        if user.is_empty() {
            return Ok(self.site.home.clone());
        }
        Account::find(Some(user))
            .map(|account| account.home)
            .ok_or_else(|| format!("there is no user {user}"))
    }

    /// Fills in `${NAME}`, and the tokens that are the same for every host.
    fn expand(&self, pattern: &str) -> Result<String, String> {
        if !pattern.contains('%') && !pattern.contains("${") {
            return Ok(pattern.into());
        }
        if !self.ssh_expands.get_or_init(|| self.ssh_version() >= Some(EXPANDING_VERSION)) {
            return Err("ssh expands variables and tokens there only from OpenSSH 9.9 on".into());
        }
        let own_account = || Account::find(None).ok_or("this user is not in the password database");
        let mut expanded = String::new();
        let mut rest = pattern;
        while let Some(character) = rest.chars().next() {
            if let Some((name, after)) = rest.strip_prefix("${").and_then(|inner| inner.split_once('}')) {
                expanded += self.site.env.get(name).ok_or_else(|| format!("{name} is not set"))?;
                rest = after;
            } else if let Some(after) = rest.strip_prefix('%') {
                match after.chars().next() {
                    Some('%') => expanded.push('%'),
                    Some('d') => expanded += &own_account()?.home.to_string_lossy(),
                    Some('u') => expanded += &own_account()?.name,
                    _ => return Err("of its tokens, myco follows only %d and %u".into()),
                }
                rest = &after[1..];
            } else {
                expanded.push(character);
                rest = &rest[character.len_utf8()..];
            }
        }
        Ok(expanded)
    }

    /// From a line such as `OpenSSH_9.2p1 Debian-2`.
    fn ssh_version(&self) -> Option<(u32, u32)> {
        let output = self.site.command("ssh").arg("-V").stdin(Stdio::null()).output().ok()?;
        let line = String::from_utf8_lossy(&output.stderr);
        let mut numbers = line.strip_prefix("OpenSSH_")?.split(|character: char| !character.is_ascii_digit());
        Some((numbers.next()?.parse().ok()?, numbers.next()?.parse().ok()?))
    }
}

/// Whether `home` is the one that the password database gives for this user.
pub fn is_account_home(home: &Path) -> bool {
    Account::find(None).is_some_and(|account| {
        account.home == home || fs::canonicalize(&account.home).ok() == fs::canonicalize(home).ok()
    })
}

/// What one component of a pattern names in `folder`. As in glob(3), the names are sorted, and a
/// leading dot is matched only by a dot.
fn entries(folder: &Path, component: Component, may_list_folder: &mut dyn FnMut() -> bool) -> Vec<PathBuf> {
    let pattern = component.as_os_str().to_string_lossy();
    let glob = match GlobBuilder::new(&pattern).build() {
        Ok(glob) if pattern.contains(['*', '?', '[']) => glob,
        _ => return vec![folder.join(component)],
    };
    if !may_list_folder() {
        return Vec::new();
    }
    let (Ok(glob), Ok(listing)) = (GlobSet::new([glob]), fs::read_dir(folder)) else {
        return Vec::new();
    };
    let mut paths = Vec::new();
    for entry in listing.flatten() {
        let name = entry.file_name();
        let is_hidden = name.as_bytes().starts_with(b".") && !pattern.starts_with('.');
        if !is_hidden && glob.is_match(&name) {
            paths.push(folder.join(name));
        }
    }
    paths.sort();
    paths
}

impl Account {
    /// By name, or else that of this process's user.
    fn find(name: Option<&str>) -> Option<Self> {
        let name = name.map(CString::new).transpose().ok()?;
        let mut strings = vec![0 as libc::c_char; 16 << 10];
        let mut entry = std::mem::MaybeUninit::<libc::passwd>::uninit();
        let mut found = std::ptr::null_mut();
        // SAFETY: every pointer is to a live buffer of the stated size. `found` stays null unless
        // the call has filled `entry`, whose strings then end with NUL inside `strings`.
        unsafe {
            let (entry, buffer, size) = (entry.as_mut_ptr(), strings.as_mut_ptr(), strings.len());
            match &name {
                Some(name) => libc::getpwnam_r(name.as_ptr(), entry, buffer, size, &mut found),
                None => libc::getpwuid_r(libc::getuid(), entry, buffer, size, &mut found),
            };
            let found = found.as_ref()?;
            Some(Self {
                name: CStr::from_ptr(found.pw_name).to_string_lossy().into(),
                home: OsStr::from_bytes(CStr::from_ptr(found.pw_dir).to_bytes()).into(),
            })
        }
    }
}
