//! Finds where a command's text wants its arguments, and puts them there.
//!
//! `$1` is also a price, a field in awk and a parameter in SQL, so each one is judged by what surrounds
//! it. A doubtful one stays as written: the arguments then follow the prompt, and nothing is lost.

use std::collections::BTreeSet;
use std::ops::Range;

use crate::base::text;

/// How far back on its line the meaning of a dollar is looked for.
const CONTEXT_BYTES: usize = 200;

/// In these languages a dollar and a digit have a meaning of their own.
const LANGUAGES_WITH_DOLLARS: [&str; 7] = ["awk", "perl", "swift", "nginx", "apache", "apacheconf", "tcl"];
/// These take a program in quotes, which has its own `$1`.
const INTERPRETERS: [&str; 8] = ["awk", "gawk", "mawk", "perl", "ruby", "sh -c", "bash -c", "zsh -c"];
/// After these, `$1` is a group of a regular expression.
const REPLACERS: [&str; 6] =
    [".replace(", ".replaceall(", "replace_all(", "_replace(", "sub(", "rewriterule "];
const SQL_WORDS: [&str; 7] = ["SELECT ", "WHERE ", "VALUES", "SET ", "AND ", "OR ", "LIMIT"];
/// After these, `$0` is the name of a script.
const USES_OF_SCRIPT_NAME: [&str; 3] = ["usage:", "dirname ", "basename "];
const WORDS_BEFORE_A_PRICE: [&str; 8] = ["cost", "costs", "costing", "pay", "pays", "spend", "worth", "fee"];
const WORDS_AFTER_A_PRICE: [&str; 6] = ["million", "billion", "thousand", "trillion", "usd", "dollars"];
/// What a price is for, after a slash, "per" or "a".
const UNITS: [&str; 12] =
    ["mo", "month", "yr", "year", "hr", "hour", "day", "week", "seat", "gb", "mtok", "million"];

/// What the front matter says of the arguments.
#[derive(Default)]
pub struct Declared {
    /// From `arguments`: `$NAME` is the word at that position.
    pub names: Vec<String>,
    /// How many arguments `argument-hint` shows.
    pub hinted: usize,
}

struct Placeholder {
    range: Range<usize>,
    kind: Kind,
}

#[derive(Clone, Copy, PartialEq)]
enum Kind {
    /// `$ARGUMENTS`
    All,
    /// `$ARGUMENTS[N]` or `$NAME`, counted from zero.
    Word(usize),
    /// `$N`, which counts from zero in a file that has `$0`, and otherwise from one.
    Numbered(usize),
    /// The backslash that keeps a placeholder as text.
    Escape,
}

/// What earlier lines mean for the current one.
#[derive(Default)]
struct Surroundings {
    is_in_code_block: bool,
    /// The code block is a script, or in a language with dollars of its own.
    block_owns_dollars: bool,
    /// The indentation of the shell function that is being defined.
    function_indent: Option<usize>,
    /// The quote that will end the program of awk or the like.
    program_quote: Option<char>,
}

/// `template` with `arguments` in their places. None is lost: the last place takes any surplus, and
/// arguments that have no place follow the text.
pub fn fill(template: &str, arguments: &str, declared: &Declared) -> String {
    let arguments = arguments.trim();
    let words = split_words(arguments);
    let placeholders = find(template, declared);
    let first_number = if has(&placeholders, Kind::Numbered(0)) { 0 } else { 1 };
    let position_of = |kind| match kind {
        Kind::Word(position) => Some(position),
        Kind::Numbered(number) => Some(number - first_number),
        Kind::All | Kind::Escape => None,
    };
    let positions: BTreeSet<usize> =
        placeholders.iter().filter_map(|found| position_of(found.kind)).collect();
    let takes_all = has(&placeholders, Kind::All);

    let mut prompt = String::new();
    let mut copied = 0;
    for Placeholder { range, kind } in placeholders {
        prompt += &template[copied..range.start];
        copied = range.end;
        match (kind, position_of(kind)) {
            (Kind::All, _) => prompt += arguments,
            // With no arguments at all, a `$1` is more likely the file's own than a gap to be closed.
            (Kind::Numbered(_), _) if words.is_empty() => prompt += &template[range],
            (_, Some(position)) if !takes_all && positions.last() == Some(&position) => {
                prompt += &words.get(position..).unwrap_or_default().join(" ");
            }
            (_, Some(position)) => prompt += words.get(position).unwrap_or(&""),
            (_, None) => {}
        }
    }
    prompt += &template[copied..];

    let last_needed = positions.last().map_or(words.len(), |last| words.len().min(*last));
    let is_any_word_left = (0..last_needed).any(|position| !positions.contains(&position));
    if is_any_word_left && !takes_all {
        prompt = format!("{prompt}\n\n{arguments}");
    }
    prompt
}

/// How a text's placeholders are to be read, for a model that gets it unfilled. `None` if it has none.
pub fn explain(text: &str, declared: &Declared) -> Option<String> {
    let placeholders = find(text, declared);
    let mut sentences = Vec::new();
    if has(&placeholders, Kind::All) {
        sentences.push("$ARGUMENTS stands for what the user asked it of.".to_owned());
    }
    if has(&placeholders, Kind::Numbered(0)) {
        sentences.push("$0 is the user's first argument, $1 the second.".into());
    } else if has(&placeholders, Kind::Numbered(1)) {
        sentences.push("$1 is the user's first argument.".into());
    }
    if !declared.names.is_empty() {
        sentences.push(format!("The user's arguments are, in order: ${}.", declared.names.join(", $")));
    }
    (!sentences.is_empty()).then(|| sentences.join(" "))
}

fn has(placeholders: &[Placeholder], kind: Kind) -> bool {
    placeholders.iter().any(|placeholder| placeholder.kind == kind)
}

fn find(template: &str, declared: &Declared) -> Vec<Placeholder> {
    let mut found = Vec::new();
    let mut surroundings = Surroundings::default();
    let mut line_start = 0;
    for line in template.split_inclusive('\n') {
        surroundings.begin_line(line);
        for (at, character) in line.char_indices() {
            let (before, after) = (&line[..at], &line[at + character.len_utf8()..]);
            match character {
                '\'' | '"' => surroundings.pass_quote(character, before),
                '$' => found.extend(judge(before, after, line_start + at, &surroundings, declared)),
                _ => {}
            }
        }
        surroundings.end_line(line);
        line_start += line.len();
    }
    drop_numbers_out_of_sequence(&mut found, declared);
    found
}

/// Judges the dollar at offset `at`, which has `before` and `after` it on its line.
fn judge(
    before: &str,
    after: &str,
    at: usize,
    surroundings: &Surroundings,
    declared: &Declared,
) -> Option<Placeholder> {
    let context = text::tail(before, CONTEXT_BYTES);
    let (kind, length) = read_placeholder(after, declared)?;
    let is_numbered = matches!(kind, Kind::Numbered(_));
    // Code keeps its backslash too, since the shell needs it in `awk "{print \$1}"`.
    if is_numbered && (surroundings.owns_dollars() || is_part_of_code(context, kind)) {
        return None;
    }
    if before.ends_with('\\') && !before.ends_with("\\\\") {
        return Some(Placeholder { range: at - 1..at, kind: Kind::Escape });
    }
    if is_numbered && is_price(context, &after[length..], kind) {
        return None;
    }
    Some(Placeholder { range: at..at + 1 + length, kind })
}

/// The placeholder that a dollar before `text` could open, and how much of `text` it takes.
fn read_placeholder(text: &str, declared: &Declared) -> Option<(Kind, usize)> {
    let bytes = text.as_bytes();
    if let Some(digit) = bytes.first().filter(|byte| byte.is_ascii_digit()) {
        return Some((Kind::Numbered(usize::from(digit - b'0')), 1));
    }
    let length = bytes.iter().take_while(|byte| byte.is_ascii_alphanumeric() || **byte == b'_').count();
    match (&text[..length], &bytes[length..]) {
        ("ARGUMENTS", [b'[', digit @ b'0'..=b'9', b']', ..]) => {
            Some((Kind::Word(usize::from(digit - b'0')), length + "[0]".len()))
        }
        ("ARGUMENTS", _) => Some((Kind::All, length)),
        (name, _) => {
            let position = declared.names.iter().position(|declared| declared == name)?;
            Some((Kind::Word(position), length))
        }
    }
}

/// Whether the text before a `$N` on its line shows it to be a part of some code.
fn is_part_of_code(before: &str, kind: Kind) -> bool {
    let lowercase = before.to_lowercase();
    let is_group = REPLACERS.iter().any(|call| lowercase.contains(call)) && before.contains(')');
    let is_script_name =
        kind == Kind::Numbered(0) && USES_OF_SCRIPT_NAME.iter().any(|it| lowercase.contains(it));
    // A value that is pasted into SQL stands in quotes or after a word. A parameter follows an operator.
    let operand = before.trim_end();
    let is_sql_parameter = SQL_WORDS.iter().any(|word| before.contains(word))
        && (operand.ends_with(['=', '(', ',', '<', '>']) || operand.ends_with("LIKE"));
    is_group || is_script_name || is_sql_parameter || before.ends_with('$')
}

/// Whether `$N`, with `before` and `after` it on its line, is money.
fn is_price(before: &str, after: &str, kind: Kind) -> bool {
    let first_word = |text: &str| {
        let word: String = text.chars().take_while(|letter| letter.is_alphanumeric()).take(20).collect();
        word.to_lowercase()
    };
    let continues_as_number =
        matches!(after.as_bytes(), [b'0'..=b'9', ..] | [b'.' | b',' | b'-', b'0'..=b'9', ..]);
    let is_range = matches!(after.as_bytes(), [b'-', b'$', b'0'..=b'9', b'0'..=b'9', ..]);
    let has_magnitude = matches!(first_word(after).as_str(), "k" | "m" | "mm" | "b" | "bn");
    let unit = ["/", " per ", " a ", " an "].into_iter().find_map(|joint| after.strip_prefix(joint));
    let has_unit = unit.is_some_and(|unit| UNITS.contains(&first_word(unit).as_str()));
    let next_word = after.strip_prefix(' ').map(first_word).unwrap_or_default();

    let before = before.to_lowercase();
    let words_before: Vec<&str> = before.split(|mark: char| !mark.is_alphanumeric()).collect();
    let previous_word = words_before.iter().rfind(|word| !word.is_empty());
    let is_free = kind == Kind::Numbered(0) && words_before.contains(&"free");

    continues_as_number
        || is_range
        || has_magnitude
        || has_unit
        || is_free
        || before.ends_with(" ~")
        || WORDS_AFTER_A_PRICE.contains(&next_word.as_str())
        || previous_word.is_some_and(|word| WORDS_BEFORE_A_PRICE.contains(word))
}

/// A `$5` in a file that has no `$4` is a price, unless the hint shows that many arguments.
fn drop_numbers_out_of_sequence(found: &mut Vec<Placeholder>, declared: &Declared) {
    let mut highest = declared.hinted.max(2);
    while has(found, Kind::Numbered(highest)) && has(found, Kind::Numbered(highest + 1)) {
        highest += 1;
    }
    found.retain(|placeholder| !matches!(placeholder.kind, Kind::Numbered(number) if number > highest));
}

impl Surroundings {
    fn owns_dollars(&self) -> bool {
        self.block_owns_dollars || self.function_indent.is_some() || self.program_quote.is_some()
    }

    fn begin_line(&mut self, line: &str) {
        let trimmed = line.trim();
        if let Some(language) = trimmed.strip_prefix("```").or(trimmed.strip_prefix("~~~")) {
            let opens = !self.is_in_code_block;
            let language = language.trim_matches(['`', ' ']).to_lowercase();
            *self = Self {
                is_in_code_block: opens,
                block_owns_dollars: opens && LANGUAGES_WITH_DOLLARS.contains(&language.as_str()),
                ..Self::default()
            };
        } else if self.is_in_code_block && trimmed.starts_with("#!/") {
            self.block_owns_dollars = true;
        } else if self.is_in_code_block && self.function_indent.is_none() && opens_shell_function(trimmed) {
            self.function_indent = Some(indent(line));
        }
    }

    fn pass_quote(&mut self, quote: char, before: &str) {
        if self.program_quote == Some(quote) && !before.ends_with('\\') {
            self.program_quote = None;
        } else if self.program_quote.is_none() && ends_in_interpreter(before) {
            self.program_quote = Some(quote);
        }
    }

    fn end_line(&mut self, line: &str) {
        let closes_function = self.function_indent == Some(indent(line)) && line.trim_end().ends_with('}');
        if closes_function {
            self.function_indent = None;
        }
        // In prose a quote may be an apostrophe, and never close.
        if !self.is_in_code_block {
            self.program_quote = None;
        }
    }
}

/// Whether `line` begins `name() {` or `function name {`.
fn opens_shell_function(line: &str) -> bool {
    let Some((head, _body)) = line.split_once('{') else { return false };
    let head = head.trim_end();
    let name = head.strip_prefix("function ").unwrap_or(head).trim_end_matches("()").trim_end();
    let is_name = name.chars().all(|character| character.is_alphanumeric() || "_-:".contains(character));
    is_name && !name.is_empty() && name.len() < head.len()
}

/// Whether a quote that follows `before` would open an interpreter's program, as after `awk -F: `.
fn ends_in_interpreter(before: &str) -> bool {
    let before = text::tail(before, CONTEXT_BYTES);
    let mut words: Vec<&str> =
        before.split(|mark: char| mark.is_whitespace() || "`(|".contains(mark)).collect();
    // A quote inside a word, as in `-F','`, opens no program.
    if words.pop() != Some("") {
        return false;
    }
    while let Some(word) = words.pop() {
        let previous = words.last().copied().unwrap_or_default();
        if INTERPRETERS.contains(&word) || INTERPRETERS.contains(&format!("{previous} {word}").as_str()) {
            return true;
        }
        let is_option = word.starts_with('-') || matches!(previous, "-v" | "-F");
        if !is_option {
            return false;
        }
    }
    false
}

fn indent(line: &str) -> usize {
    line.len() - line.trim_start().len()
}

/// These are not a shell's words: `#12`, `don't` and `C:\dir` stay as typed, and only whole quotations
/// group.
pub fn split_words(mut text: &str) -> Vec<&str> {
    let mut words = Vec::new();
    while !text.is_empty() {
        let quoted = ['"', '\''].into_iter().find_map(|quote| text.strip_prefix(quote)?.split_once(quote));
        let (word, rest) = quoted.or_else(|| text.split_once(char::is_whitespace)).unwrap_or((text, ""));
        words.push(word);
        text = rest.trim_start();
    }
    words
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::base::fuzz;

    #[test]
    fn arguments_take_their_places_and_none_is_lost() {
        for (template, arguments, expected) in [
            ("Fix $ARGUMENTS.", " #12  now ", "Fix #12  now."),
            ("$2 then $1", "a 'b c'", "b c then a"),
            ("$1: $2", "#12 don't break it", "#12: don't break it"),
            ("$1 of $ARGUMENTS", "a b", "a of a b"),
            ("$ARGUMENTS[1] $ARGUMENTS[0]", "a b", "b a"),
            ("[$1][$2][$3]", "é", "[é][][]"),
            ("$1 $2", "$2 $ARGUMENTS", "$2 $ARGUMENTS"),
            ("$10, $1.50, $HOME, $é, $", "", "$10, $1.50, $HOME, $é, $"),
            ("Review.", "src/a.rs", "Review.\n\nsrc/a.rs"),
            ("Only $2.", "a b", "Only b.\n\na b"),
        ] {
            assert_eq!(fill(template, arguments, &Declared::default()), expected);
        }
    }

    #[test]
    fn no_template_loses_an_argument() {
        let pieces =
            ["$", "$0", "$1", "$2", "$ARGUMENTS", "[1]", "\\", "```", "awk '", "\"", "f() {", "}", "cost "];
        fuzz::check(&pieces, |template| {
            let prompt = fill(template, "ONE TWO", &Declared::default());
            assert!(prompt.contains("ONE") && prompt.contains("TWO"));
        });
    }
}
