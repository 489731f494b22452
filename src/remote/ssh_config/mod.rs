//! The aliases in `~/.ssh/config`, read as OpenSSH reads it. Their settings are left to ssh.

#[cfg(test)]
mod tests;

use std::collections::HashSet;
use std::fs;
use std::path::{Component, Path, PathBuf};

use globset::GlobBuilder;

use super::LOCAL;
use crate::base::files;

const MAX_FILE_BYTES: u64 = 4 << 20;
/// OpenSSH's own limit.
const MAX_DEPTH: usize = 16;
/// Files read and folders listed, together.
const MAX_VISITS: usize = 2000;
const MAX_ALIASES: usize = 10_000;
const MAX_SYNONYMS: usize = 64;
const MAX_ALIAS_BYTES: usize = 255;

#[derive(Debug, Default)]
pub struct SshConfig {
    /// In the order of their first mention.
    pub aliases: Vec<String>,
    /// What could not be read, a line each.
    pub problems: Vec<String>,
    remote_commands: Vec<(Scope, String)>,
    /// The names of each `Host` line that has several for one `HostName`.
    synonyms: Vec<Vec<String>>,
}

/// The patterns of each `Host` line that a setting stands under, outermost first.
type Scope = Vec<Vec<String>>;

struct Reader<'a> {
    home: &'a Path,
    config: SshConfig,
    known: HashSet<String>,
    open_files: Vec<PathBuf>,
    visits: usize,
}

impl SshConfig {
    pub fn read(home: &Path) -> Self {
        let config = Self::default();
        let mut reader = Reader { home, config, known: HashSet::new(), open_files: Vec::new(), visits: 0 };
        reader.read_file(&home.join(".ssh/config"), &Scope::new());
        if reader.visits > MAX_VISITS {
            reader.problem(format!("~/.ssh/config includes over {MAX_VISITS} files; the rest were skipped"));
        }
        if reader.known.len() >= MAX_ALIASES {
            reader.problem(format!("only the first {MAX_ALIASES} aliases of ~/.ssh/config are hosts"));
        }
        reader.config
    }

    /// The other names of the machine that `alias` stands for.
    pub fn synonyms(&self, alias: &str) -> Vec<&str> {
        let lines = self.synonyms.iter().filter(|names| names.iter().any(|name| name == alias));
        lines.flatten().map(String::as_str).filter(|name| *name != alias && is_destination(name)).collect()
    }

    /// The `RemoteCommand` that a plain `ssh alias` would run.
    pub fn remote_command(&self, alias: &str) -> Option<&str> {
        let (_, command) = self.remote_commands.iter().find(|(scope, _)| applies(scope, alias))?;
        Some(command.as_str()).filter(|command| !command.eq_ignore_ascii_case("none"))
    }
}

impl Reader<'_> {
    fn read_file(&mut self, path: &Path, outer: &Scope) {
        let real = fs::canonicalize(path).unwrap_or_else(|_| path.into());
        if !self.may_visit() || self.open_files.len() > MAX_DEPTH || self.open_files.contains(&real) {
            return;
        }
        let bytes = match files::read_bytes(path, MAX_FILE_BYTES) {
            Ok(bytes) => bytes,
            Err(error) if files::is_missing(&error) || path.is_dir() => return,
            Err(error) => return self.problem(format!("{error:#}")),
        };
        if bytes.contains(&0) {
            return self.problem(format!("{} is not plain text; save it as UTF-8", path.display()));
        }
        if bytes.trim_ascii().contains(&b'\r') && !bytes.contains(&b'\n') {
            return self.problem(format!("{} ends its lines with CR alone; save it with LF", path.display()));
        }
        self.open_files.push(real);
        // To ssh a config is bytes, so a comment may be in any encoding.
        let content = String::from_utf8_lossy(&bytes);
        let mut scope = outer.clone();
        let mut under_match = false;
        for (index, line) in content.trim_start_matches('\u{feff}').lines().enumerate() {
            let (keyword, rest) = split_keyword(line);
            match (keyword.to_ascii_lowercase().as_str(), || words(rest)) {
                // Only ssh can tell whether it matches, so the names it includes are kept.
                ("match", _) => (scope, under_match) = (outer.clone(), true),
                // With a token such as `%h`, each name leads somewhere else.
                ("hostname", _) if !under_match && !rest.contains('%') => {
                    let names = scope.last().filter(|names| (2..=MAX_SYNONYMS).contains(&names.len()));
                    self.config.synonyms.extend(names.cloned());
                }
                ("remotecommand", _) if !under_match => {
                    self.config.remote_commands.push((scope.clone(), rest.into()));
                }
                (keyword @ ("host" | "include"), words) => match words() {
                    None => self.problem(format!("{}:{}: a quote is not closed", path.display(), index + 1)),
                    Some(patterns) if keyword == "host" => {
                        (scope, under_match) = ([outer.as_slice(), &[patterns]].concat(), false);
                        self.add_aliases(&scope);
                    }
                    Some(patterns) => patterns.iter().for_each(|pattern| self.include(pattern, &scope)),
                },
                _ => {}
            }
        }
        self.open_files.pop();
    }

    fn add_aliases(&mut self, scope: &Scope) {
        for name in scope.last().into_iter().flatten().take(MAX_ALIASES) {
            if self.known.len() < MAX_ALIASES
                && is_destination(name)
                && applies(scope, name)
                && self.known.insert(name.clone())
            {
                self.config.aliases.push(name.clone());
            }
        }
    }

    fn include(&mut self, pattern: &str, scope: &Scope) {
        let under_home = ["~/", "%d/", "${HOME}/"].iter().find_map(|prefix| pattern.strip_prefix(prefix));
        let (start, pattern) =
            under_home.map_or((self.home.join(".ssh"), pattern), |rest| (self.home.into(), rest));
        let mut paths = vec![start];
        for component in Path::new(pattern).components() {
            paths = paths.iter().flat_map(|dir| self.expand(dir, component)).collect();
        }
        paths.iter().for_each(|path| self.read_file(path, scope));
    }

    /// As glob(3): sorted, and a leading dot is matched only by a dot.
    fn expand(&mut self, dir: &Path, component: Component) -> Vec<PathBuf> {
        let pattern = component.as_os_str().to_string_lossy();
        let glob = pattern.contains(['*', '?', '[']).then(|| GlobBuilder::new(&pattern).build());
        let Some(Ok(glob)) = glob else { return vec![dir.join(component)] };
        let (true, Ok(glob)) = (self.may_visit(), globset::GlobSet::new([glob])) else { return Vec::new() };
        let names = fs::read_dir(dir).into_iter().flatten().flatten().map(|entry| entry.file_name());
        let visible =
            names.filter(|name| pattern.starts_with('.') || !name.as_encoded_bytes().starts_with(b"."));
        let mut paths: Vec<_> =
            visible.filter(|name| glob.is_match(name)).map(|name| dir.join(name)).collect();
        paths.sort();
        paths
    }

    fn may_visit(&mut self) -> bool {
        self.visits += 1;
        self.visits <= MAX_VISITS
    }

    fn problem(&mut self, problem: String) {
        const MAX_PROBLEMS: usize = 20;
        if self.config.problems.len() < MAX_PROBLEMS && !self.config.problems.contains(&problem) {
            self.config.problems.push(problem);
        }
    }
}

/// Whitespace and one `=` stand between a keyword and its arguments.
fn split_keyword(line: &str) -> (&str, &str) {
    let line = line.trim_ascii();
    let (keyword, rest) = line.split_at(line.find([' ', '\t', '=']).unwrap_or(line.len()));
    let rest = rest.trim_ascii_start();
    (keyword, rest.strip_prefix('=').unwrap_or(rest).trim_ascii_start())
}

/// `None` if a quote is left open.
fn words(arguments: &str) -> Option<Vec<String>> {
    let (mut words, mut word, mut quote) = (Vec::new(), None::<String>, None);
    let mut characters = arguments.chars().peekable();
    while let Some(character) = characters.next() {
        match (character, quote) {
            ('#', None) if word.is_none() => break,
            (' ' | '\t', None) => words.extend(word.take()),
            ('"' | '\'', None) => (quote, word) = (Some(character), Some(word.unwrap_or_default())),
            (_, Some(open)) if character == open => quote = None,
            ('\\', _) => {
                let escapes = |next: &char| matches!((next, quote), ('"' | '\'' | '\\', _) | (' ', None));
                word.get_or_insert_default().push(characters.next_if(escapes).unwrap_or('\\'));
            }
            _ => word.get_or_insert_default().push(character),
        }
    }
    words.extend(word);
    quote.is_none().then_some(words)
}

/// A name that is no pattern, that ssh accepts, and that it will not take for an option or a user.
fn is_destination(name: &str) -> bool {
    let is_barred = |character: char| {
        character.is_whitespace()
            || character.is_control()
            || "*?!'\"`\\$;&<>|(){},@\u{fffd}".contains(character)
    };
    (1..=MAX_ALIAS_BYTES).contains(&name.len())
        && name != LOCAL
        && !name.starts_with('-')
        && !name.contains(is_barred)
}

fn applies(scope: &Scope, name: &str) -> bool {
    scope.iter().all(|patterns| {
        let vetoed =
            patterns.iter().filter_map(|pattern| pattern.strip_prefix('!')).any(|veto| matches(veto, name));
        !vetoed && patterns.iter().any(|pattern| matches(pattern, name))
    })
}

/// ssh's wildcards, `*` and `?`. Unlike in a glob, brackets and braces are literal.
fn matches(pattern: &str, name: &str) -> bool {
    let (pattern, name) = (pattern.as_bytes(), name.as_bytes());
    let (mut at_pattern, mut at_name, mut last_star) = (0, 0, None);
    while at_name < name.len() {
        match (pattern.get(at_pattern), last_star) {
            (Some(b'*'), _) => (at_pattern, last_star) = (at_pattern + 1, Some((at_pattern + 1, at_name))),
            (Some(&byte), _) if byte == b'?' || byte == name[at_name] => {
                (at_pattern, at_name) = (at_pattern + 1, at_name + 1);
            }
            (_, Some((after_star, tried))) => {
                (at_pattern, at_name, last_star) = (after_star, tried + 1, Some((after_star, tried + 1)));
            }
            (_, None) => return false,
        }
    }
    pattern[at_pattern..].iter().all(|byte| *byte == b'*')
}
