//! The provider variables of `.env`. Other programs' lines are skipped, whatever their syntax.

use std::collections::BTreeMap;
use std::path::Path;
use std::process::{Command, Stdio};

use super::document::Problem;
use super::environment::{ANTHROPIC_KEYS, ENDPOINTS, Endpoint};
use super::layer::{self, MAX_FILE_BYTES};
use super::{Environment, environment};
use crate::base::{Site, files, text};

pub const FILE: &str = ".env";

#[derive(Default)]
pub struct DotEnv {
    variables: BTreeMap<String, Variable>,
    /// The names of the variables that needed trust and did not get it.
    withheld: Vec<String>,
}

struct Variable {
    line: usize,
    /// `None` if the line could not be read.
    value: Option<String>,
}

/// A variable that applies only in a trusted project.
pub struct Doubtful {
    pub name: String,
    pub value: String,
    pub is_key: bool,
}

impl DotEnv {
    pub fn read(site: &Site, warnings: &mut Vec<String>) -> Self {
        let file = site.cwd.join(FILE);
        // A folder of this name is usually a Python environment.
        if file.is_dir() {
            return Self::default();
        }
        match files::read_bytes(&file, MAX_FILE_BYTES) {
            Ok(bytes) => match text::decode(&bytes) {
                source if source.contains('\0') => {
                    warnings
                        .push(format!("{FILE} is skipped: it is not UTF-8; save it again in that encoding"));
                }
                source => return Self::parse(&source),
            },
            Err(error) if files::is_missing(&error) => {}
            Err(error) => warnings.push(format!("{error:#}; skipped")),
        }
        Self::default()
    }

    /// What needs trust. A file that git tracks may have come with a clone, so all of it does: its key
    /// would choose the vendor and the account that get the code. Otherwise a base URL does, unless the
    /// key that it would be sent is the file's own. `key_names` are the variables that hold keys.
    pub fn doubtful(&self, key_names: &[String], site: &Site) -> Vec<Doubtful> {
        let offer = |name: &str, is_key| {
            Some(Doubtful { name: name.into(), value: self.offer(name, &site.env)?.into(), is_key })
        };
        let urls = ENDPOINTS.iter().filter_map(|endpoint| offer(endpoint.url, false));
        let all: Vec<_> = urls.chain(key_names.iter().filter_map(|name| offer(name, true))).collect();
        if all.is_empty() || may_be_tracked(&site.cwd.join(FILE), site) {
            return all;
        }
        let borrowing = ENDPOINTS.iter().filter(|endpoint| !self.supplies_key_of(endpoint, &site.env));
        borrowing.filter_map(|endpoint| offer(endpoint.url, false)).collect()
    }

    /// A base URL takes its keys with it: they are meant for that endpoint, not for the vendor's.
    pub fn withhold(&mut self, name: &str) {
        self.withheld.push(name.into());
        if let Some(endpoint) = ENDPOINTS.iter().find(|endpoint| endpoint.url == name) {
            self.withheld.extend(endpoint.own_keys.iter().map(|key| key.to_string()));
        }
    }

    pub fn get(&self, name: &str) -> Option<&str> {
        self.variables.get(name)?.value.as_deref().map(str::trim).filter(|value| !value.is_empty())
    }

    /// `env` with the file's base URLs and keys added, where it lacks them.
    pub fn added_to(
        &self,
        env: &Environment,
        key_names: &[String],
        warnings: &mut Vec<String>,
    ) -> Environment {
        let mut extended = env.clone();
        let mut problems = Vec::new();
        for name in key_names.iter().map(String::as_str).chain(ENDPOINTS.iter().map(|endpoint| endpoint.url))
        {
            if let Some(value) = self.offer(name, env) {
                extended.set(name, value);
            }
            if let Some(Variable { line, value: None }) = self.variables.get(name) {
                problems
                    .push(Problem { line: *line, text: format!("{name}: expected {name}='value'; ignored") });
            }
        }
        warnings.extend(layer::warnings(FILE, &problems));
        extended
    }

    /// Whether the first key that is found for `endpoint` is the file's, whichever model goes there.
    fn supplies_key_of(&self, endpoint: &Endpoint, env: &Environment) -> bool {
        endpoint.key_orders.iter().all(|order| {
            let first = order.iter().find(|name| env.get(name).is_some() || self.offer(name, env).is_some());
            first.is_some_and(|name| env.get(name).is_none())
        })
    }

    /// The file's value, unless the environment beats it. Anthropic's two variables count as one.
    fn offer(&self, name: &str, env: &Environment) -> Option<&str> {
        let rivals = if ANTHROPIC_KEYS.contains(&name) { ANTHROPIC_KEYS } else { &[name] };
        let is_beaten = rivals.iter().any(|rival| env.get(rival).is_some());
        if is_beaten || self.withheld.iter().any(|withheld| withheld == name) {
            return None;
        }
        self.get(name)
    }

    fn parse(source: &str) -> Self {
        let mut variables = BTreeMap::new();
        let source = source.replace("\r\n", "\n");
        for (index, written) in source.split(['\n', '\r']).map(str::trim).enumerate() {
            let line = index + 1;
            let exported = written.strip_prefix("export").filter(|rest| rest.starts_with([' ', '\t']));
            let statement = exported.unwrap_or(written).trim_start();
            let name = statement.split(['=', ':', ' ', '\t']).next().unwrap_or_default();
            if environment::is_name(name) {
                // A name in the wrong case counts as an unreadable line for the right one, and so gets a warning.
                variables.entry(name.to_uppercase()).or_insert(Variable { line, value: None });
                variables.insert(name.into(), Variable { line, value: value_of(statement) });
            }
        }
        Self { variables, withheld: Vec::new() }
    }
}

fn value_of(statement: &str) -> Option<String> {
    let (name, rest) = statement.split_once('=')?;
    let written = rest.split(" #").next()?.trim();
    // dotenvy would fill in `$NAME` from the environment, and so let a file quote the user's secrets.
    let is_literal = written.starts_with('\'') && written.matches('\'').count() == 2;
    if written.contains('$') && !is_literal {
        return None;
    }
    let (_, value) = dotenvy::from_read_iter(format!("{name}={written}").as_bytes()).next()?.ok()?;
    Some(value)
}

/// Inside a repository, a file counts as tracked unless git itself says that it does not know it.
pub fn may_be_tracked(file: &Path, site: &Site) -> bool {
    let root = site.project_root();
    if !root.join(".git").exists() {
        return false;
    }
    // A clone can bring a file under this name by way of a link or a submodule, which git lists otherwise.
    let is_link = |path: &Path| {
        path.starts_with(root) && path != root && (path.is_symlink() || path.join(".git").exists())
    };
    let (Some(dir), Some(name)) = (file.parent(), file.file_name()) else { return true };
    if dir.ancestors().any(is_link) {
        return true;
    }
    let mut git = Command::new("git");
    // A repository's own settings could otherwise have git start a program.
    git.args(["-c", "core.fsmonitor=false", "ls-files", "--", &format!(":(icase){}", name.display())]);
    git.env_clear().envs(site.env.iter().filter(|(name, _)| matches!(*name, "PATH" | "HOME")));
    let listed = git.current_dir(dir).stdin(Stdio::null()).output();
    !listed.is_ok_and(|listed| listed.status.success() && listed.stdout.is_empty())
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::base::fuzz;

    #[test]
    fn no_lines_of_another_program_cost_the_key_below_them() {
        fuzz::check(&["export ", "KEY", "=", "'", "\"", "\\", "$HOME", "${", " #", ":"], |lines| {
            assert_eq!(DotEnv::parse(&format!("{lines}\nKEY=ours")).get("KEY"), Some("ours"));
        });
    }
}
