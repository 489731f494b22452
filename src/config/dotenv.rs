//! The provider variables of `.env`. Other programs' lines are skipped, whatever their syntax.

use std::collections::BTreeMap;
use std::process::{Command, Stdio};

use super::document::Problem;
use super::environment::{ANTHROPIC_KEYS, ENDPOINTS, Endpoint};
use super::layer::{self, MAX_FILE_BYTES};
use super::{Environment, environment};
use crate::base::{Site, files};

pub const FILE: &str = ".env";

#[derive(Default)]
pub struct DotEnv {
    /// By name: the line, and the value if it could be read.
    variables: BTreeMap<String, (usize, Option<String>)>,
    withheld: Vec<&'static str>,
}

impl DotEnv {
    pub fn read(site: &Site, warnings: &mut Vec<String>) -> Self {
        let file = site.cwd.join(FILE);
        // A folder of this name is usually a Python environment.
        if file.is_dir() {
            return Self::default();
        }
        match files::read_bytes(&file, MAX_FILE_BYTES) {
            Ok(bytes) if bytes.contains(&0) => {
                warnings.push(format!("{FILE} is skipped: it is not UTF-8; save it again in that encoding"));
            }
            Ok(bytes) => return Self::parse(&String::from_utf8_lossy(&bytes)),
            Err(error) if files::is_missing(&error) => {}
            Err(error) => warnings.push(format!("{error:#}; skipped")),
        }
        Self::default()
    }

    /// The base URLs that apply only in a trusted project: the file may have come with a clone, or
    /// the URL would be sent a key that is not the file's own.
    pub fn doubtful_endpoints(&self, env: &Environment, site: &Site) -> Vec<(&'static Endpoint, &str)> {
        let offered =
            ENDPOINTS.iter().filter_map(|endpoint| Some((endpoint, self.offer(endpoint.url, env)?)));
        let offered: Vec<_> = offered.collect();
        let is_tracked = !offered.is_empty() && may_be_tracked(site, env);
        let finds_outside_key = |order: &&[&str]| {
            let first = order.iter().find(|name| env.get(name).or_else(|| self.offer(name, env)).is_some());
            first.is_some_and(|name| env.get(name).is_some())
        };
        let doubtful = |endpoint: &Endpoint| is_tracked || endpoint.key_orders.iter().any(finds_outside_key);
        offered.into_iter().filter(|(endpoint, _)| doubtful(endpoint)).collect()
    }

    /// Its keys go too: they are meant for that endpoint, not for the vendor's.
    pub fn withhold(&mut self, endpoint: &Endpoint) {
        self.withheld.extend(endpoint.own_keys.iter().chain([&endpoint.url]));
    }

    pub fn get(&self, name: &str) -> Option<&str> {
        self.variables.get(name)?.1.as_deref().map(str::trim).filter(|value| !value.is_empty())
    }

    /// Adds the base URLs and `keys` to `env`, where it lacks them.
    pub fn supply(&self, env: &mut Environment, keys: &[String], warnings: &mut Vec<String>) {
        let names = || keys.iter().map(String::as_str).chain(ENDPOINTS.iter().map(|endpoint| endpoint.url));
        let offers: Vec<_> = names().filter_map(|name| Some((name, self.offer(name, env)?))).collect();
        offers.into_iter().for_each(|(name, value)| env.set(name, value));
        let problems = names().filter_map(|name| match self.variables.get(name)? {
            (line, None) => {
                Some(Problem { line: *line, text: format!("{name}: expected {name}='value'; ignored") })
            }
            _ => None,
        });
        warnings.extend(layer::warnings(FILE, &problems.collect::<Vec<_>>()));
    }

    /// The file's value, unless the environment beats it. Anthropic's two variables count as one.
    fn offer(&self, name: &str, env: &Environment) -> Option<&str> {
        let rivals = if ANTHROPIC_KEYS.contains(&name) { ANTHROPIC_KEYS } else { &[name] };
        let is_beaten = rivals.iter().any(|rival| env.get(rival).is_some());
        self.get(name).filter(|_| !is_beaten && !self.withheld.contains(&name))
    }

    fn parse(source: &str) -> Self {
        let mut variables = BTreeMap::new();
        let source = source.trim_start_matches('\u{feff}').replace("\r\n", "\n");
        for (index, line) in source.split(['\n', '\r']).map(str::trim).enumerate() {
            let statement = line.strip_prefix("export").filter(|rest| rest.starts_with([' ', '\t']));
            let statement = statement.unwrap_or(line).trim_start();
            let name = statement.split(['=', ':', ' ', '\t']).next().unwrap_or_default();
            if environment::is_name(name) {
                // A name in the wrong case gets a warning rather than silence.
                variables.entry(name.to_uppercase()).or_insert((index + 1, None));
                variables.insert(name.into(), (index + 1, value(statement)));
            }
        }
        Self { variables, withheld: Vec::new() }
    }
}

fn value(statement: &str) -> Option<String> {
    // dotenvy would fill in `$NAME` from the environment, and so let a file quote the user's secrets.
    let (name, rest) = statement.split_once('=')?;
    let written = rest.split(" #").next()?.trim();
    if written.contains('$') && !(written.starts_with('\'') && written.matches('\'').count() == 2) {
        return None;
    }
    let (_, value) = dotenvy::from_read_iter(format!("{name}={written}").as_bytes()).next()?.ok()?;
    Some(value)
}

/// Inside a repository, only git's own word that it does not know the file counts.
fn may_be_tracked(site: &Site, env: &Environment) -> bool {
    if !site.project_root().join(".git").exists() {
        return false;
    }
    let mut git = Command::new("git");
    // A repository's own settings could otherwise have git start a program.
    git.args(["-c", "core.fsmonitor=false", "ls-files", "--", &format!(":(icase){FILE}")]);
    git.env_clear().envs(["PATH", "HOME"].into_iter().filter_map(|name| Some((name, env.get(name)?))));
    let listed = git.current_dir(&site.cwd).stdin(Stdio::null()).output();
    !listed.is_ok_and(|listed| listed.status.success() && listed.stdout.is_empty())
}
