//! The parser's reading of one word: its quotes, escapes and expansions.

use super::parser::{Malformed, Parsed, Parser, Redirection, SimpleCommand, Until};

/// Each unquoted `=`, `]` and `}` takes a look at the whole word before it, so a word may have only so many.
const MAX_CLOSING_MARKS: usize = 200;

#[derive(Clone, Default)]
pub struct Word {
    /// Without its quotes and escapes. Expansions stand as they were written.
    pub text: String,
    /// `text` is certain only from this offset on. Before it is an expansion or a pattern.
    pub certain_from: usize,
    pub has_quotes: bool,
    pub is_assignment: bool,
}

impl Word {
    pub fn literal(text: &str) -> Self {
        Self { text: text.into(), ..Self::default() }
    }

    pub fn is_certain(&self) -> bool {
        self.certain_from == 0
    }

    /// The name of the program that this word runs, without its folder, if that can be known.
    pub fn program(&self) -> Option<&str> {
        let start = self.text.rfind('/').map_or(0, |slash| slash + 1);
        (start >= self.certain_from).then(|| &self.text[start..])
    }

    /// The text, if bash would take it for a keyword of that spelling.
    pub(super) fn keyword(&self) -> Option<&str> {
        (!self.has_quotes).then_some(&self.text)
    }

    fn push_uncertain(&mut self, written: &str) {
        self.text.push_str(written);
        self.certain_from = self.text.len();
    }
}

pub(super) fn ends_word(character: char) -> bool {
    matches!(character, ' ' | '\t' | '\n' | ';' | '&' | '|' | '(' | ')' | '<' | '>')
}

impl Parser<'_> {
    pub fn at_word(&self) -> bool {
        self.rest.starts_with(|first| !ends_word(first)) || self.at_process_substitution()
    }

    pub fn word(&mut self) -> Parsed<Word> {
        if !self.at_word() {
            return Err(Malformed);
        }
        let mut word = Word::default();
        let mut closing_marks = 0;
        while self.at_word() {
            let start = self.rest;
            closing_marks += usize::from(start.starts_with(['=', ']', '}']));
            if closing_marks > MAX_CLOSING_MARKS {
                return Err(Malformed);
            }
            if self.take_any(&["<(", ">("]).is_some() {
                self.script.is_intricate = true;
                self.substitution()?;
                word.push_uncertain(self.read_since(start));
                continue;
            }
            match self.next_character().ok_or(Malformed)? {
                '\\' => match self.next_character() {
                    Some('\n') => {}
                    escaped => {
                        word.has_quotes = true;
                        word.text.push(escaped.unwrap_or('\\'));
                    }
                },
                '\'' => self.single_quoted(&mut word)?,
                '"' => self.double_quoted(&mut word)?,
                '$' => self.after_dollar(&mut word, false)?,
                '`' => self.backquoted(&mut word)?,
                '=' if !word.is_assignment && !word.has_quotes && is_assignable(&word.text) => {
                    word.is_assignment = true;
                    word.text.push('=');
                    if self.take("(") {
                        self.deeper(Self::array)?;
                    }
                }
                '*' => word.push_uncertain("*"),
                '?' => word.push_uncertain("?"),
                ']' if word.text.len() > 1 && word.text.contains('[') => word.push_uncertain("]"),
                '}' if is_brace_list(&word.text) => word.push_uncertain("}"),
                other => word.text.push(other),
            }
        }
        Ok(word)
    }

    /// Whether `((` comes next and is closed by `))`. Otherwise it opens two subshells.
    pub fn at_arithmetic(&self) -> bool {
        let Some(inner) = self.rest.strip_prefix("((") else { return false };
        let mut open = 1;
        for (index, byte) in inner.bytes().enumerate() {
            match byte {
                b'(' => open += 1,
                b')' if open == 1 => return inner[index + 1..].starts_with(')'),
                b')' => open -= 1,
                _ => {}
            }
        }
        false
    }

    /// Reads `(( … ))`.
    pub fn arithmetic(&mut self) -> Parsed {
        self.script.is_intricate = true;
        let mut open = 0;
        loop {
            match self.next_character().ok_or(Malformed)? {
                '(' => open += 1,
                ')' if open == 1 => return Ok(()),
                ')' => open -= 1,
                other => self.expansion_after(other)?,
            }
        }
    }

    /// Reads all that is left as the body of a here-document, in which only expansions count.
    pub fn expansions_in_text(&mut self) -> Parsed {
        while let Some(character) = self.next_character() {
            self.expansion_after(character)?;
        }
        Ok(())
    }

    /// Reads the escape or expansion that `character` begins, if any, for the commands in it.
    fn expansion_after(&mut self, character: char) -> Parsed {
        match character {
            '\\' => _ = self.next_character(),
            '$' => self.after_dollar(&mut Word::default(), true)?,
            '`' => self.backquoted(&mut Word::default())?,
            _ => {}
        }
        Ok(())
    }

    fn at_process_substitution(&self) -> bool {
        self.rest.starts_with("<(") || self.rest.starts_with(">(")
    }

    /// The text between `start`, which was once the rest, and the rest as it is now.
    fn read_since<'s>(&self, start: &'s str) -> &'s str {
        &start[..start.len() - self.rest.len()]
    }

    fn single_quoted(&mut self, word: &mut Word) -> Parsed {
        let (quoted, rest) = self.rest.split_once('\'').ok_or(Malformed)?;
        word.has_quotes = true;
        word.text.push_str(quoted);
        self.rest = rest;
        Ok(())
    }

    fn double_quoted(&mut self, word: &mut Word) -> Parsed {
        word.has_quotes = true;
        loop {
            match self.next_character().ok_or(Malformed)? {
                '"' => return Ok(()),
                '\\' => match self.next_character().ok_or(Malformed)? {
                    '\n' => {}
                    escaped @ ('$' | '`' | '"' | '\\') => word.text.push(escaped),
                    other => word.text.extend(['\\', other]),
                },
                '$' => self.after_dollar(word, true)?,
                '`' => self.backquoted(word)?,
                other => word.text.push(other),
            }
        }
    }

    /// Reads the rest of `$'…'`. An escape that gives a character by its number makes the word uncertain.
    fn ansi_quoted(&mut self, word: &mut Word) -> Parsed {
        word.has_quotes = true;
        loop {
            match self.next_character().ok_or(Malformed)? {
                '\'' => return Ok(()),
                '\\' => match self.next_character().ok_or(Malformed)? {
                    'n' => word.text.push('\n'),
                    't' => word.text.push('\t'),
                    escaped @ ('\\' | '\'' | '"') => word.text.push(escaped),
                    other => word.push_uncertain(&format!("\\{other}")),
                },
                other => word.text.push(other),
            }
        }
    }

    fn after_dollar(&mut self, word: &mut Word, is_quoted: bool) -> Parsed {
        while self.take("\\\n") {}
        let start = self.rest;
        if !is_quoted && self.take("'") {
            return self.ansi_quoted(word);
        } else if !is_quoted && self.take("\"") {
            return self.double_quoted(word);
        } else if self.at_arithmetic() {
            self.deeper(Self::arithmetic)?;
        } else if self.take("(") {
            let known = self.script.commands.len();
            self.substitution()?;
            // `"$(cat <<'END' …)"` is how a commit message is usually passed, and is only text.
            let is_text =
                is_quoted && matches!(&self.script.commands[known..], [only] if only_prints_text(only));
            self.script.is_intricate |= !is_text;
        } else if self.take("{") {
            self.deeper(|parser| parser.braced_parameter(is_quoted))?;
        } else if self.take("[") {
            // The old form of arithmetic. The commands in it are found as the word goes on.
            self.script.is_intricate = true;
        } else if self.rest.starts_with(is_name_character) {
            self.rest = self.rest.trim_start_matches(is_name_character);
        } else if self.take_any(&["@", "*", "#", "?", "-", "$", "!"]).is_none() {
            word.text.push('$');
            return Ok(());
        }
        word.push_uncertain(&format!("${}", self.read_since(start)));
        Ok(())
    }

    /// Reads the rest of `${…}`. Any form but `${NAME}` may assign or evaluate something.
    fn braced_parameter(&mut self, is_quoted: bool) -> Parsed {
        // Since bash 5.3, `${ command; }` runs a command.
        if self.rest.starts_with([' ', '\t', '\n', '|']) {
            return Err(Malformed);
        }
        self.rest = self.rest.trim_start_matches(is_name_character);
        self.script.is_intricate |= !self.rest.starts_with('}');
        let unused = &mut Word::default();
        loop {
            if !is_quoted && self.take_any(&["<(", ">("]).is_some() {
                self.substitution()?;
            }
            match self.next_character().ok_or(Malformed)? {
                '}' => return Ok(()),
                '\'' if !is_quoted => self.single_quoted(unused)?,
                '"' => self.double_quoted(unused)?,
                '$' => self.after_dollar(unused, is_quoted)?,
                other => self.expansion_after(other)?,
            }
        }
    }

    fn backquoted(&mut self, word: &mut Word) -> Parsed {
        let mut inner = String::new();
        loop {
            match self.next_character().ok_or(Malformed)? {
                '`' => break,
                '\\' => match self.next_character().ok_or(Malformed)? {
                    escaped @ ('$' | '`' | '\\') => inner.push(escaped),
                    other => inner.extend(['\\', other]),
                },
                other => inner.push(other),
            }
        }
        self.script.is_intricate = true;
        word.push_uncertain(&format!("`{inner}`"));
        self.within(&inner, |parser| parser.list(Until::End).map(drop))
    }

    /// Reads the rest of `NAME=( … )`.
    fn array(&mut self) -> Parsed {
        self.script.is_intricate = true;
        loop {
            self.skip_blank_lines()?;
            if self.take(")") {
                return Ok(());
            }
            self.word()?;
        }
    }
}

fn is_name_character(character: char) -> bool {
    character.is_ascii_alphanumeric() || character == '_'
}

/// Whether `text` is `NAME`, `NAME+` or `NAME[index]`.
fn is_assignable(text: &str) -> bool {
    let after_name = text.trim_start_matches(is_name_character).trim_end_matches('+');
    let has_name = text.starts_with(|first: char| first.is_ascii_alphabetic() || first == '_');
    has_name && (after_name.is_empty() || after_name.starts_with('[') && after_name.ends_with(']'))
}

/// Whether a `}` after `text` closes `{a,b}` or `{1..3}`.
fn is_brace_list(text: &str) -> bool {
    text.split_once('{').is_some_and(|(_, inner)| inner.contains(',') || inner.contains(".."))
}

fn only_prints_text(command: &SimpleCommand) -> bool {
    matches!(&command.words[..], [only] if only.text == "cat")
        && matches!(command.redirections[..], [Redirection::Text(_)])
        && command.assignments.is_empty()
}
