//! The aliases in `~/.ssh/config`, read as OpenSSH reads it. Their settings are left to ssh.

mod include;
mod syntax;
#[cfg(test)]
mod tests;

use std::collections::HashSet;
use std::fs;
use std::path::{Path, PathBuf};

use self::include::Includes;
use self::syntax::{is_destination, is_pattern, matches, split_keyword, split_words};
use crate::base::{Site, files, text};

const MAX_FILE_BYTES: u64 = 4 << 20;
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
    /// The names of each `Host` line that has several for one `HostName`.
    synonyms: Vec<Vec<String>>,
}

/// The words of each `Host` line that a setting stands under, outermost first. There are several
/// where a file was included under a `Host` line.
#[derive(Debug, Clone, Default)]
struct Scope(Vec<Vec<String>>);

struct Reader<'a> {
    includes: Includes<'a>,
    config: SshConfig,
    known_aliases: HashSet<String>,
    /// The chain of files that include each other, by which a cycle is noticed.
    open_files: Vec<PathBuf>,
    visits: usize,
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
        };
        reader.read_file(&file, &Scope::default());
        if reader.visits > MAX_VISITS {
            reader.note_problem(format!(
                "~/.ssh/config includes over {MAX_VISITS} files; the rest were skipped"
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
        let lines = self.synonyms.iter().filter(|names| names.iter().any(|name| name == alias));
        lines.flatten().map(String::as_str).filter(|name| *name != alias && is_destination(name)).collect()
    }

    /// Whether a pattern such as `Host node*` gives ssh settings for `name`.
    pub fn has_pattern_for(&self, name: &str) -> bool {
        is_destination(name) && self.pattern_scopes.iter().any(|scope| scope.applies_to(name))
    }
}

impl Scope {
    fn within(&self, words: Vec<String>) -> Self {
        let mut lines = self.0.clone();
        lines.push(words);
        Self(lines)
    }

    /// The words of the innermost `Host` line.
    fn words(&self) -> &[String] {
        self.0.last().map_or(&[], Vec::as_slice)
    }

    /// On every line some word must match the name, and none that starts with `!`.
    fn applies_to(&self, name: &str) -> bool {
        self.0.iter().all(|words| {
            let mut exclusions = words.iter().filter_map(|word| word.strip_prefix('!'));
            !exclusions.any(|pattern| matches(pattern, name)) && words.iter().any(|word| matches(word, name))
        })
    }
}

impl Reader<'_> {
    fn read_file(&mut self, path: &Path, outer: &Scope) {
        self.visits += 1;
        let real = fs::canonicalize(path).unwrap_or_else(|_| path.into());
        if self.visits > MAX_VISITS || self.open_files.len() > MAX_DEPTH || self.open_files.contains(&real) {
            return;
        }
        let Some(content) = self.content_of(path) else { return };
        self.open_files.push(real);

        let mut scope = outer.clone();
        let mut is_under_match = false;
        for (index, line) in content.lines().enumerate() {
            let (keyword, arguments) = split_keyword(line);
            match keyword.to_ascii_lowercase().as_str() {
                "host" => {
                    if let Some(words) = self.words_of(arguments, path, index + 1) {
                        scope = outer.within(words);
                        is_under_match = false;
                        self.add_host_line(&scope);
                    }
                }
                // Only ssh can tell whether it matches, so the names that it includes are kept.
                "match" => {
                    scope = outer.clone();
                    is_under_match = true;
                }
                "include" => {
                    for pattern in self.words_of(arguments, path, index + 1).unwrap_or_default() {
                        self.include(&pattern, &scope);
                    }
                }
                // With a token such as `%h`, each name would lead somewhere else.
                "hostname" if !is_under_match && !arguments.contains('%') => self.add_synonyms(&scope),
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

    fn add_host_line(&mut self, scope: &Scope) {
        for name in scope.words().iter().take(MAX_ALIASES) {
            if self.known_aliases.len() < MAX_ALIASES
                && is_destination(name)
                && scope.applies_to(name)
                && self.known_aliases.insert(name.clone())
            {
                self.config.aliases.push(name.clone());
            }
        }
        if scope.words().iter().any(|word| is_pattern(word)) && self.config.pattern_scopes.len() < MAX_ALIASES
        {
            self.config.pattern_scopes.push(scope.clone());
        }
    }

    fn add_synonyms(&mut self, scope: &Scope) {
        if (2..=MAX_SYNONYMS).contains(&scope.words().len()) {
            self.config.synonyms.push(scope.words().to_vec());
        }
    }

    fn include(&mut self, pattern: &str, scope: &Scope) {
        let mut may_list_folder = || {
            self.visits += 1;
            self.visits <= MAX_VISITS
        };
        match self.includes.files(pattern, &mut may_list_folder) {
            Ok(paths) => {
                for path in paths {
                    self.read_file(&path, scope);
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
