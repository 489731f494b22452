//! What a line of shell would run, as far as its text can tell.

mod parser;
mod programs;
mod words;
mod wrappers;

use self::parser::{Redirection, Script, SimpleCommand};
pub use self::programs::Reading;
use self::words::Word;
use self::wrappers::Inner;

/// So many wrappers and scripts within scripts are followed.
const MAX_NESTING: usize = 12;
/// So much is read of a line, counting each part as often as wrappers and scripts lead to it. Without this,
/// a short line of nested `sh -c "$(…)"` would take years.
const MAX_READ_BYTES: usize = 2 << 20;
/// So many of a line's `cd` commands are followed.
const MAX_DIRECTORIES: usize = 8;

/// Variables that choose a language, colour or mode, and cannot make a program run another.
const HARMLESS_VARIABLES: [&str; 16] = [
    "CGO_ENABLED",
    "CI",
    "DEBUG",
    "FORCE_COLOR",
    "GOARCH",
    "GOOS",
    "LANG",
    "LC_ALL",
    "NODE_ENV",
    "NO_COLOR",
    "PYTHONDONTWRITEBYTECODE",
    "PYTHONUNBUFFERED",
    "RUST_BACKTRACE",
    "RUST_LOG",
    "TERM",
    "TZ",
];
const DEVICES: [&str; 3] = ["/dev/null", "/dev/stdout", "/dev/stderr"];

/// A line in two readings. Deny rules get the wide one, which has whatever may run. Allow rules get the
/// narrow one, which exists only for a plain line.
#[derive(Default)]
pub struct Line {
    /// Every command, also within wrappers, substitutions and `sh -c`, with its words one space apart. One
    /// that names its program by a path is there without the folder too.
    pub commands: Vec<String>,
    /// The files that its redirections and well-known programs read.
    pub reads: Vec<String>,
    pub writes: Vec<String>,
    /// The machines that it reaches with ssh and the like.
    pub machines: Vec<String>,
    /// Whether it runs a program or script that only becomes known as it runs.
    pub runs_unknown: bool,
    pub is_malformed: bool,
    /// Its commands, if it does nothing but run them.
    pub parts: Option<Vec<Part>>,
    /// Where its `cd` commands lead, from the directory that it starts in.
    directories: Vec<String>,
    read_bytes: usize,
}

/// One command of a plain line.
pub struct Part {
    /// As written, and without its harmless variables and wrappers. Redirections alone have none.
    pub spellings: Vec<String>,
    /// The words without those, unless another variable is set.
    pub words: Vec<String>,
    /// Whether only a rule without wildcards may allow it.
    pub is_open_ended: bool,
    pub reading: Reading,
    /// The files that its output goes to.
    pub outputs: Vec<String>,
}

impl Line {
    /// `input` is what the line is given on its standard input.
    pub fn read(source: &str, input: Option<&str>) -> Self {
        let mut line = Self::default();
        let script = parser::parse(source);
        line.add_script(&script, input, 0);
        if !script.is_intricate && !script.is_malformed {
            let has_moved =
                script.commands.iter().any(|command| is_move(wrappers::unwrapped(&command.words)));
            line.parts = script.commands.iter().map(|command| Part::of(command, has_moved)).collect();
        }
        line
    }

    fn add_script(&mut self, script: &Script, input: Option<&str>, nesting: usize) {
        self.is_malformed |= script.is_malformed;
        for command in &script.commands {
            let mut input = if command.is_piped_into { Input::Unknown } else { Input::of(input) };
            for redirection in &command.redirections {
                match redirection {
                    Redirection::Read(file) if file.text.starts_with("<(") => input = Input::Unknown,
                    Redirection::Read(file) => self.add_read(&file.text),
                    Redirection::Write(file) => self.add_write(&file.text),
                    Redirection::Text(index) => input = Input::Text(&script.texts[*index]),
                }
            }
            if !command.assignments.is_empty() {
                self.commands.push(spell(&[&command.assignments[..], &command.words].concat()));
            }
            self.add_command(&command.words, input, nesting);
        }
    }

    fn add_command(&mut self, words: &[Word], input: Input, nesting: usize) {
        let [first, arguments @ ..] = words else { return };
        if !self.may_read(words.iter().map(|word| word.text.len() + 1).sum()) {
            return;
        }
        self.commands.push(spell(words));
        let Some(program) = first.program().filter(|_| nesting < MAX_NESTING) else {
            self.runs_unknown = true;
            return;
        };
        if program != first.text {
            self.commands.push(spell(&[&[Word::literal(program)], arguments].concat()));
        }
        for file in programs::files_read(program, arguments) {
            self.add_read(file);
        }
        for file in programs::files_written(program, arguments) {
            self.add_write(file);
        }
        self.machines.extend(programs::machines(program, arguments).into_iter().map(String::from));
        if is_move(words) && self.directories.len() < MAX_DIRECTORIES {
            let target = arguments.last().map_or("~", |word| &word.text);
            let place = self.places_of(target).pop();
            self.directories.extend(place);
        }
        for inner in wrappers::inner(program, arguments) {
            match (inner, input) {
                (Inner::Command(words), _) => self.add_command(words, input, nesting + 1),
                (Inner::Script(word), _) => {
                    self.runs_unknown |= !word.is_certain();
                    self.add_inner_script(&word.text, nesting);
                }
                (Inner::ScriptOnInput, Input::Text(text)) => self.add_inner_script(text, nesting),
                (Inner::ScriptOnInput, Input::Unknown) => self.runs_unknown = true,
                (Inner::ScriptOnInput, Input::Nothing) => {}
            }
        }
    }

    fn add_read(&mut self, file: &str) {
        let places = self.places_of(file);
        self.reads.extend(places);
    }

    fn add_write(&mut self, file: &str) {
        let places = self.places_of(file);
        self.writes.extend(places);
    }

    fn add_inner_script(&mut self, source: &str, nesting: usize) {
        if self.may_read(source.len()) {
            self.add_script(&parser::parse(source), None, nesting + 1);
        }
    }

    /// Counts `bytes` towards the limit. What lies past it is not known.
    fn may_read(&mut self, bytes: usize) -> bool {
        self.read_bytes += bytes;
        let is_within_limit = self.read_bytes <= MAX_READ_BYTES;
        self.runs_unknown |= !is_within_limit;
        is_within_limit
    }

    /// Where `file` may be. Whether a `cd` before it has happened is not known, so each is assumed in turn.
    fn places_of(&mut self, file: &str) -> Vec<String> {
        let in_home = file.strip_prefix("$HOME/").or_else(|| file.strip_prefix("${HOME}/"));
        if let Some(rest) = in_home {
            return vec![format!("~/{rest}")];
        }
        let file = file.strip_prefix("$PWD/").unwrap_or(file);
        let mut places = vec![file.to_owned()];
        let directory_bytes = self.directories.iter().map(String::len).sum();
        if !file.starts_with(['/', '~']) && self.may_read(directory_bytes) {
            places.extend(self.directories.iter().map(|dir| format!("{dir}/{file}")));
        }
        places
    }
}

/// What a command gets on its standard input.
#[derive(Clone, Copy)]
enum Input<'a> {
    Nothing,
    Text(&'a str),
    Unknown,
}

impl<'a> Input<'a> {
    fn of(text: Option<&'a str>) -> Self {
        text.map_or(Self::Nothing, Self::Text)
    }
}

impl Part {
    /// `None` if it cannot be known what program it runs or what file it writes. `has_moved` says that the
    /// line changes its directory somewhere.
    fn of(command: &SimpleCommand, has_moved: bool) -> Option<Self> {
        let mut outputs = Vec::new();
        for redirection in &command.redirections {
            match redirection {
                Redirection::Write(file) if DEVICES.contains(&file.text.as_str()) => {}
                Redirection::Write(file) if !file.is_certain() || has_moved => return None,
                Redirection::Write(file) => outputs.push(file.text.clone()),
                // bash opens a connection for `/dev/tcp/HOST/PORT`.
                Redirection::Read(file) if !file.is_certain() || is_socket(&file.text) => {
                    return None;
                }
                Redirection::Read(_) | Redirection::Text(_) => {}
            }
        }
        let unwrapped = wrappers::unwrapped(&command.words);
        // A name with a space would be spelt like a program and its argument.
        let is_clear = |program: &Word| program.is_certain() && !program.text.contains(char::is_whitespace);
        if !command.words.first().is_none_or(is_clear) || !unwrapped.first().is_none_or(is_clear) {
            return None;
        }
        let sets_only_harmless = command.assignments.iter().all(|assignment| {
            assignment.text.split_once('=').is_some_and(|(name, _)| HARMLESS_VARIABLES.contains(&name))
        });
        let bare = if sets_only_harmless { unwrapped } else { &[] };
        let mut spellings = vec![spell(&[&command.assignments[..], &command.words].concat()), spell(bare)];
        spellings.retain(|spelling| !spelling.is_empty());
        Some(Self {
            reading: if spellings.is_empty() { Reading::Surely } else { programs::reading(bare) },
            spellings,
            words: bare.iter().map(|word| word.text.clone()).collect(),
            is_open_ended: wrappers::is_open_ended(unwrapped),
            outputs,
        })
    }
}

/// `source` spelt as [`Line::commands`] are, if it is one plain command.
pub fn respell(source: &str) -> Option<String> {
    let script = parser::parse(source);
    match &script.commands[..] {
        [only] if !script.is_malformed && only.redirections.is_empty() && !source.contains('#') => {
            Some(spell(&[&only.assignments[..], &only.words].concat()))
        }
        _ => None,
    }
}

fn spell(words: &[Word]) -> String {
    words.iter().map(|word| word.text.as_str()).collect::<Vec<_>>().join(" ")
}

fn is_move(words: &[Word]) -> bool {
    words.first().is_some_and(|program| matches!(program.text.as_str(), "cd" | "pushd" | "popd"))
}

fn is_socket(file: &str) -> bool {
    file.starts_with("/dev/tcp/") || file.starts_with("/dev/udp/")
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::base::fuzz;

    #[test]
    fn nothing_after_a_command_hides_it() {
        let pieces = [
            "sh -c ",
            "eval ",
            "env ",
            "find -exec ",
            "cd b;",
            "cat c",
            "\"$(",
            ")\"",
            "$((",
            "(",
            ")",
            "${",
            "{",
            "}",
            "[",
            "]",
            "=",
            "'",
            "`",
            "\\",
            ";",
            "|",
            "<<E\n",
            "\nE\n",
            ">",
            "case x in ",
            "[[ ",
            "#",
        ];
        fuzz::check(&pieces, |rest| {
            assert_eq!(Line::read(&format!("rm x\n{rest}"), None).commands[0], "rm x")
        });
    }

    #[test]
    fn a_line_that_is_too_costly_to_follow_runs_something_unknown() {
        let nested = format!("{}true{}", "sh -c \"$(".repeat(38), ")\"".repeat(38));
        assert!(Line::read(&nested, None).runs_unknown);
        let comment = "#".repeat(100_000);
        assert!(!Line::read("sh; sh", Some(&comment)).runs_unknown);
        assert!(Line::read(&"sh; ".repeat(30), Some(&comment)).runs_unknown);
    }
}
