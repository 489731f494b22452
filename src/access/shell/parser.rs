//! A recursive-descent parser for bash's commands. `words.rs` is its other half.
//!
//! It finds every simple command of a script, however deeply it is nested. It does not check that each
//! `if` has its `fi`: a shell session is sent a script a piece at a time, and each piece must be judged.

use super::words::Word;

/// Deeper nesting is not followed, so that no script can exhaust the stack.
const MAX_DEPTH: usize = 40;

/// These only arrange the commands around them.
const ARRANGING_KEYWORDS: [&str; 12] =
    ["if", "then", "elif", "else", "fi", "while", "until", "do", "done", "{", "}", "!"];
/// Longest first, since one may begin another.
const REDIRECTIONS: [&str; 12] = ["<<<", "<<-", "&>>", "<<", "<>", "<&", ">&", ">>", ">|", "&>", "<", ">"];

#[derive(Default)]
pub struct Script {
    pub commands: Vec<SimpleCommand>,
    /// The bodies of here-documents and here-strings.
    pub texts: Vec<String>,
    /// Whether it does more than run its commands with their words: it defines a function, substitutes a
    /// command's output, or evaluates something. No allow rule covers such a script.
    pub is_intricate: bool,
    /// Whether part of it was not understood. The commands before that place are still listed.
    pub is_malformed: bool,
}

#[derive(Default)]
pub struct SimpleCommand {
    /// The `NAME=value` words in front of the program.
    pub assignments: Vec<Word>,
    pub words: Vec<Word>,
    pub redirections: Vec<Redirection>,
    /// Whether its input is another command's output.
    pub is_piped_into: bool,
}

pub enum Redirection {
    Read(Word),
    Write(Word),
    /// The input is this one of [`Script::texts`].
    Text(usize),
}

pub(super) struct Malformed;

pub(super) type Parsed<T = ()> = Result<T, Malformed>;

pub(super) struct Parser<'a> {
    pub rest: &'a str,
    pub script: &'a mut Script,
    depth: usize,
    /// The here-documents whose bodies begin at the next line.
    pending: Vec<HereDocument>,
    follows_pipe: bool,
}

struct HereDocument {
    delimiter: Word,
    strips_tabs: bool,
    index: usize,
}

/// What ends a list of commands.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Until {
    End,
    Parenthesis,
    /// `;;` or the like, or `esac`.
    EndOfCaseItem,
}

/// What [`Parser::command`] came upon.
#[derive(PartialEq)]
enum Found {
    Command,
    Esac,
}

pub fn parse(source: &str) -> Script {
    let mut script = Script::default();
    let outcome = Parser::new(source, &mut script, 0).list(Until::End);
    script.is_malformed = outcome.is_err();
    script
}

impl<'a> Parser<'a> {
    fn new(rest: &'a str, script: &'a mut Script, depth: usize) -> Self {
        Self { rest, script, depth, pending: Vec::new(), follows_pipe: false }
    }

    /// Reads `source`, which is text from within this script, with a parser of its own.
    pub fn within(&mut self, source: &str, read: impl FnOnce(&mut Parser) -> Parsed) -> Parsed {
        Parser::new(source, self.script, self.depth).deeper(read)
    }

    pub fn deeper<T>(&mut self, read: impl FnOnce(&mut Self) -> Parsed<T>) -> Parsed<T> {
        if self.depth == MAX_DEPTH {
            return Err(Malformed);
        }
        self.depth += 1;
        let outcome = read(self);
        self.depth -= 1;
        outcome
    }

    /// The commands of `$( )` or `<( )`, after the opening parenthesis.
    pub fn substitution(&mut self) -> Parsed {
        let outer_pending = std::mem::take(&mut self.pending);
        self.deeper(|parser| parser.list(Until::Parenthesis))?;
        self.pending.splice(..0, outer_pending);
        Ok(())
    }

    /// Reads commands up to and including what ends them. Returns whether that was `esac`.
    pub fn list(&mut self, until: Until) -> Parsed<bool> {
        loop {
            self.skip_blank_lines()?;
            if self.rest.is_empty() {
                return if until == Until::End { Ok(false) } else { Err(Malformed) };
            }
            if self.take(")") {
                return if until == Until::Parenthesis { Ok(false) } else { Err(Malformed) };
            }
            if self.take_any(&[";;&", ";;", ";&"]).is_some() {
                return if until == Until::EndOfCaseItem { Ok(false) } else { Err(Malformed) };
            }
            if !self.rest.starts_with("&>")
                && let Some(operator) = self.take_any(&["&&", "||", "|&", "|", "&", ";"])
            {
                self.follows_pipe = matches!(operator, "|" | "|&");
            } else if self.command()? == Found::Esac {
                return if until == Until::EndOfCaseItem { Ok(true) } else { Err(Malformed) };
            }
        }
    }

    fn command(&mut self) -> Parsed<Found> {
        if self.at_arithmetic() {
            self.arithmetic()?;
        } else if self.take("(") {
            self.deeper(|parser| parser.list(Until::Parenthesis))?;
        } else if self.redirection_operator().is_some() {
            self.simple_command(None)?;
        } else {
            let word = self.word()?;
            match word.keyword() {
                Some("esac") => return Ok(Found::Esac),
                Some(keyword) if ARRANGING_KEYWORDS.contains(&keyword) => {}
                Some("time") => self.skip_options(),
                Some("for" | "select") => self.loop_header()?,
                Some("case") => self.deeper(Self::case)?,
                Some("[[") => self.condition()?,
                Some("function") => self.function_header()?,
                Some("coproc") => self.coprocess_header(),
                _ => self.simple_command(Some(word))?,
            }
        }
        Ok(Found::Command)
    }

    fn simple_command(&mut self, first: Option<Word>) -> Parsed {
        let is_piped_into = std::mem::take(&mut self.follows_pipe);
        let mut command = SimpleCommand { is_piped_into, ..SimpleCommand::default() };
        command.extend(first);
        let outcome = self.rest_of_simple_command(&mut command);
        // What was read before an error is kept, so that a deny rule still sees it.
        self.script.commands.push(command);
        outcome
    }

    fn rest_of_simple_command(&mut self, command: &mut SimpleCommand) -> Parsed {
        loop {
            self.skip_blanks();
            if let Some((length, operator)) = self.redirection_operator() {
                self.rest = &self.rest[length..];
                command.redirections.extend(self.redirection(operator)?);
            } else if self.take("(") {
                // Only a function's definition, `name()`, has a parenthesis after a word.
                self.skip_blanks();
                if command.words.len() != 1 || !self.take(")") {
                    return Err(Malformed);
                }
                command.words.clear();
                self.script.is_intricate = true;
                return Ok(());
            } else if self.at_word() {
                command.extend(Some(self.word()?));
            } else {
                return Ok(());
            }
        }
    }

    /// The redirection that comes next, and its length together with the number of its descriptor.
    fn redirection_operator(&self) -> Option<(usize, &'static str)> {
        let is_name = |mark: char| mark.is_ascii_alphanumeric() || mark == '_';
        let after_descriptor = match self.rest.strip_prefix('{') {
            Some(named) => named.trim_start_matches(is_name).strip_prefix('}')?,
            None => self.rest.trim_start_matches(|mark: char| mark.is_ascii_digit()),
        };
        let descriptor = self.rest.len() - after_descriptor.len();
        let operator = REDIRECTIONS.into_iter().find(|operator| after_descriptor.starts_with(operator))?;
        let is_process_substitution = operator.len() == 1 && after_descriptor[1..].starts_with('(');
        if is_process_substitution || descriptor > 0 && operator.starts_with('&') {
            return None;
        }
        Some((descriptor + operator.len(), operator))
    }

    /// Reads what follows `operator`. Joining or closing descriptors touches no file, and gives `None`.
    fn redirection(&mut self, operator: &str) -> Parsed<Option<Redirection>> {
        self.skip_blanks();
        let word = self.word()?;
        let index = self.script.texts.len();
        let is_descriptor = word.text.bytes().all(|byte| byte.is_ascii_digit() || byte == b'-');
        Ok(match operator {
            "<<<" => {
                self.script.texts.push(word.text);
                Some(Redirection::Text(index))
            }
            "<<" | "<<-" => {
                self.script.texts.push(String::new());
                self.pending.push(HereDocument { delimiter: word, strips_tabs: operator == "<<-", index });
                Some(Redirection::Text(index))
            }
            "<&" | ">&" if is_descriptor => None,
            "<" | "<&" => Some(Redirection::Read(word)),
            _ => Some(Redirection::Write(word)),
        })
    }

    fn here_document_body(&mut self, document: &HereDocument) -> Parsed {
        let mut body = String::new();
        while !self.rest.is_empty() {
            let start = if document.strips_tabs { self.rest.trim_start_matches('\t') } else { self.rest };
            let (line, after) = start.split_once('\n').unwrap_or((start, ""));
            let delimiter = document.delimiter.text.as_str();
            if line == delimiter {
                self.rest = after;
                break;
            }
            // Within `$( )`, bash also ends the text at a delimiter that the closing parenthesis follows.
            if self.depth > 0 && line.strip_prefix(delimiter).is_some_and(|rest| rest.contains(')')) {
                self.rest = &start[delimiter.len()..];
                self.script.is_intricate = true;
                break;
            }
            body.extend([line, "\n"]);
            self.rest = after;
        }
        if !document.delimiter.has_quotes {
            self.script.is_intricate = true;
            self.within(&body, |parser| parser.expansions_in_text())?;
        }
        self.script.texts[document.index] = body;
        Ok(())
    }

    /// What follows `for` or `select`, up to the `;` or `do`.
    fn loop_header(&mut self) -> Parsed {
        self.skip_blanks();
        if self.at_arithmetic() {
            return self.arithmetic();
        }
        // A loop over a variable such as PATH changes what its commands mean.
        let variable = self.word()?.text;
        self.script.is_intricate |= variable.contains(|mark: char| mark.is_ascii_uppercase() || mark == '_');
        self.skip_blank_lines()?;
        if self.take_keyword("in") {
            self.skip_blanks();
            while self.at_word() {
                self.word()?;
                self.skip_blanks();
            }
        }
        Ok(())
    }

    /// What follows `case`, up to and including `esac`.
    fn case(&mut self) -> Parsed {
        self.skip_blanks();
        self.word()?;
        self.skip_blank_lines()?;
        if !self.take_keyword("in") {
            return Err(Malformed);
        }
        loop {
            self.skip_blank_lines()?;
            if self.take_keyword("esac") {
                return Ok(());
            }
            self.take("(");
            loop {
                self.skip_blanks();
                self.word()?;
                self.skip_blanks();
                if !self.take("|") {
                    break;
                }
            }
            if !self.take(")") {
                return Err(Malformed);
            }
            if self.list(Until::EndOfCaseItem)? {
                return Ok(());
            }
        }
    }

    /// What follows `[[`, up to and including `]]`. Its operators are none of the shell's.
    fn condition(&mut self) -> Parsed {
        self.script.is_intricate = true;
        loop {
            self.skip_blank_lines()?;
            if self.at_word() {
                if self.word()?.keyword() == Some("]]") {
                    return Ok(());
                }
            } else if self.next_character().is_none() {
                return Err(Malformed);
            }
        }
    }

    /// The name after `function`. Its body is then read like any other commands.
    fn function_header(&mut self) -> Parsed {
        self.script.is_intricate = true;
        self.skip_blanks();
        self.word().map(drop)
    }

    /// `coproc` has a name only in front of a compound command.
    fn coprocess_header(&mut self) {
        self.script.is_intricate = true;
        self.skip_blanks();
        let after_name = self.rest.trim_start_matches(|mark: char| mark.is_alphanumeric() || mark == '_');
        if after_name.trim_start().starts_with(['{', '(']) {
            self.rest = after_name;
        }
    }

    /// The options of the keyword `time`.
    fn skip_options(&mut self) {
        self.skip_blanks();
        while self.take_keyword("-p") || self.take_keyword("--") {
            self.skip_blanks();
        }
    }

    /// Skips spaces, escaped line ends and a comment, but no line end.
    pub fn skip_blanks(&mut self) {
        while self.take_any(&[" ", "\t", "\\\n"]).is_some() {}
        if self.rest.starts_with('#') {
            self.rest = &self.rest[self.rest.find('\n').unwrap_or(self.rest.len())..];
        }
    }

    pub fn skip_blank_lines(&mut self) -> Parsed {
        self.skip_blanks();
        while self.take("\n") {
            for document in std::mem::take(&mut self.pending) {
                self.here_document_body(&document)?;
            }
            self.skip_blanks();
        }
        Ok(())
    }

    pub fn take(&mut self, text: &str) -> bool {
        match self.rest.strip_prefix(text) {
            Some(rest) => {
                self.rest = rest;
                true
            }
            None => false,
        }
    }

    pub fn take_any(&mut self, texts: &[&'static str]) -> Option<&'static str> {
        texts.iter().copied().find(|text| self.take(text))
    }

    pub fn next_character(&mut self) -> Option<char> {
        let character = self.rest.chars().next()?;
        self.rest = &self.rest[character.len_utf8()..];
        Some(character)
    }

    fn take_keyword(&mut self, keyword: &str) -> bool {
        let stands_alone = |after: &str| after.chars().next().is_none_or(super::words::ends_word);
        self.rest.strip_prefix(keyword).is_some_and(stands_alone) && self.take(keyword)
    }
}

impl SimpleCommand {
    fn extend(&mut self, word: Option<Word>) {
        match word {
            Some(word) if word.is_assignment && self.words.is_empty() => self.assignments.push(word),
            other => self.words.extend(other),
        }
    }
}
