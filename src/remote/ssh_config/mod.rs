//! The aliases in `~/.ssh/config`, read as OpenSSH reads it. Their settings are left to ssh.

mod include;
mod scope;
mod syntax;
#[cfg(test)]
mod tests;

use std::collections::{HashMap, HashSet};
use std::fs;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use self::include::Includes;
use self::scope::{HostLine, MAX_PATTERN_BYTES, Scope};
use self::syntax::{is_destination, is_pattern, split_keyword, split_words};
use crate::base::{Site, files, text};

const MAX_FILE_BYTES: u64 = 4 << 20;
/// A file counts each time that it is included.
const MAX_TOTAL_BYTES: u64 = 16 << 20;
/// OpenSSH's own limit.
const MAX_DEPTH: usize = 16;
/// Files read and folders listed, together.
const MAX_VISITS: usize = 2000;
const MAX_ALIASES: usize = 10_000;
const MAX_SYNONYMS: usize = 64;
const MAX_PROBLEMS: usize = 20;

#[derive(Debug, Default)]
pub struct SshConfig {
    /// In the order of their first mention.
    pub aliases: Vec<String>,
    /// What could not be read, a line each.
    pub problems: Vec<String>,
    /// The file that ssh must be told to read. By itself it looks in the home that the password
    /// database gives, and so would read another config than myco where `HOME` differs.
    pub file_to_name: Option<PathBuf>,
    /// The scope of each `Host` line that has a pattern.
    pattern_scopes: Vec<Scope>,
    /// For each name, the names of the `Host` lines on which it shares a `HostName` with others.
    synonyms: HashMap<String, Vec<Arc<[String]>>>,
}

struct Reader<'a> {
    includes: Includes<'a>,
    config: SshConfig,
    known_aliases: HashSet<String>,
    /// The chain of files that include each other, by which a cycle is noticed.
    open_files: Vec<PathBuf>,
    visits: usize,
    bytes: u64,
}

impl SshConfig {
    pub fn read(site: &Site) -> Self {
        let file = site.home.join(".ssh/config");
        let mut reader = Reader {
            includes: Includes::new(site),
            config: Self::default(),
            known_aliases: HashSet::new(),
            open_files: Vec::new(),
            visits: 0,
            bytes: 0,
        };
        reader.read_file(&file, &Scope::default(), &mut Vec::new());
        if reader.is_exhausted() {
            reader.note_problem(format!(
                "~/.ssh/config includes over {MAX_VISITS} files or {}; the rest were skipped",
                text::size(MAX_TOTAL_BYTES)
            ));
        }
        if reader.known_aliases.len() >= MAX_ALIASES {
            reader.note_problem(format!("only the first {MAX_ALIASES} aliases of ~/.ssh/config are hosts"));
        }
        let mut config = reader.config;
        if file.is_file() && !include::is_account_home(&site.home) {
            config.file_to_name = Some(file);
        }
        config
    }

    /// The other names of the machine that `alias` stands for.
    pub fn synonyms(&self, alias: &str) -> Vec<&str> {
        let names = self.synonyms.get(alias).into_iter().flatten().flat_map(|line| line.iter());
        names.map(String::as_str).filter(|name| *name != alias).collect()
    }

    /// Whether a pattern such as `Host node*` gives ssh settings for `name`.
    pub fn has_pattern_for(&self, name: &str) -> bool {
        is_destination(name) && self.pattern_scopes.iter().any(|scope| scope.applies_to(name))
    }
}

impl Reader<'_> {
    /// `outer_names` are those of the `Host` line above its `Include`, unless their `HostName` has come.
    fn read_file(&mut self, path: &Path, outer: &Scope, outer_names: &mut Vec<String>) {
        self.visits += 1;
        if self.is_exhausted() || self.open_files.len() > MAX_DEPTH {
            return;
        }
        let real = fs::canonicalize(path).unwrap_or_else(|_| path.into());
        if self.open_files.contains(&real) {
            return;
        }
        let Some(content) = self.content_of(path) else { return };
        self.bytes += content.len() as u64;
        self.open_files.push(real);

        let mut scope = outer.clone();
        // `None` above this file's first `Host` or `Match` line.
        let mut own_names: Option<Vec<String>> = None;
        for (index, line) in content.lines().enumerate() {
            let (keyword, arguments) = split_keyword(line);
            match keyword.to_ascii_lowercase().as_str() {
                "host" => {
                    if let Some(words) = self.words_of(arguments, path, index + 1) {
                        scope = self.add_host_line(&words, outer, path, index + 1);
                        own_names = Some(words);
                    }
                }
                // Only ssh can tell whether it matches, so the names that it includes are kept.
                "match" => {
                    scope = outer.clone();
                    own_names = Some(Vec::new());
                }
                "include" => {
                    for pattern in self.words_of(arguments, path, index + 1).unwrap_or_default() {
                        self.include(&pattern, &scope, own_names.as_mut().unwrap_or(outer_names));
                    }
                }
                // With a token such as `%h`, each name would lead somewhere else.
                "hostname" if !arguments.contains('%') => {
                    let names = std::mem::take(own_names.as_mut().unwrap_or(outer_names));
                    self.add_synonyms(names, path, index + 1);
                }
                _ => {}
            }
        }
        self.open_files.pop();
    }

    /// `None` if there is no such file, or if it cannot be used.
    fn content_of(&mut self, path: &Path) -> Option<String> {
        let bytes = match files::read_bytes(path, MAX_FILE_BYTES) {
            Ok(bytes) => bytes,
            Err(error) if files::is_missing(&error) || path.is_dir() => return None,
            Err(error) => {
                self.note_problem(format!("{error:#}"));
                return None;
            }
        };
        let name = path.display();
        if bytes.contains(&0) {
            self.note_problem(format!("{name} is not plain text; save it as UTF-8"));
            return None;
        }
        if bytes.trim_ascii().contains(&b'\r') && !bytes.contains(&b'\n') {
            self.note_problem(format!("{name} ends its lines with CR alone; save it with LF"));
            return None;
        }
        // To ssh a config is bytes, so a comment may be in any encoding.
        let content = String::from_utf8_lossy(&bytes);
        let unmarked = text::without_bom(&content);
        if unmarked.len() < content.len() {
            // Its aliases still count, so that using one gives the cause rather than "no such host".
            self.note_problem(format!(
                "{name} starts with a byte order mark, which ssh refuses; save it without"
            ));
        }
        Some(unmarked.into())
    }

    fn words_of(&mut self, arguments: &str, path: &Path, line: usize) -> Option<Vec<String>> {
        let words = split_words(arguments);
        if words.is_none() {
            self.note_problem(format!("{}:{line}: a quote is not closed", path.display()));
        }
        words
    }

    /// Returns the scope that the line opens.
    fn add_host_line(&mut self, words: &[String], outer: &Scope, path: &Path, line: usize) -> Scope {
        let Some(host_line) = HostLine::of(words) else {
            self.note_problem(format!(
                "{}:{line}: its patterns are over {MAX_PATTERN_BYTES} bytes, so it gives no hosts; split the line",
                path.display()
            ));
            return outer.within(HostLine::default());
        };
        let scope = outer.within(host_line);
        for name in words {
            if self.known_aliases.len() < MAX_ALIASES
                && is_destination(name)
                && scope.applies_to(name)
                && self.known_aliases.insert(name.clone())
            {
                self.config.aliases.push(name.clone());
            }
        }
        if words.iter().any(|word| is_pattern(word)) && self.config.pattern_scopes.len() < MAX_ALIASES {
            self.config.pattern_scopes.push(scope.clone());
        }
        scope
    }

    fn add_synonyms(&mut self, mut names: Vec<String>, path: &Path, line: usize) {
        names.retain(|name| is_destination(name));
        if names.len() > MAX_SYNONYMS {
            self.note_problem(format!(
                "{}:{line}: over {MAX_SYNONYMS} names share this HostName, so [hosts] settings for one of them \
                 do not bind the others",
                path.display()
            ));
        } else if names.len() > 1 {
            let names: Arc<[String]> = names.into();
            for name in names.iter() {
                self.config.synonyms.entry(name.clone()).or_default().push(names.clone());
            }
        }
    }

    fn is_exhausted(&self) -> bool {
        self.visits > MAX_VISITS || self.bytes > MAX_TOTAL_BYTES
    }

    fn include(&mut self, pattern: &str, scope: &Scope, names: &mut Vec<String>) {
        let mut may_list_folder = || {
            self.visits += 1;
            self.visits <= MAX_VISITS
        };
        match self.includes.files(pattern, &mut may_list_folder) {
            Ok(paths) => {
                for path in paths {
                    self.read_file(&path, scope, names);
                }
            }
            Err(why) => self.note_problem(format!("Include {pattern} gives no hosts: {why}")),
        }
    }

    fn note_problem(&mut self, problem: String) {
        if self.config.problems.len() < MAX_PROBLEMS && !self.config.problems.contains(&problem) {
            self.config.problems.push(problem);
        }
    }
}
