//! Slash commands written in Markdown: a prompt with places for its arguments.

use anyhow::{Result, ensure};

use super::folders::Found;
use super::front_matter::Document;
use super::skill::Skill;
use super::{tidy_description, tidy_name};
use crate::base::text;

const SUMMARY_CHARS: usize = 100;

/// Other tools run these before the model sees the prompt. Here they pass the same checks as any command.
const SHELL_NOTE: &str = "Each !`command` above stands for that command's output: run it first.";

pub struct MarkdownCommand {
    /// Without the slash.
    pub name: String,
    pub description: String,
    template: String,
}

enum Piece<'a> {
    Text(&'a str),
    /// `$ARGUMENTS`
    All,
    /// `$1` and `$ARGUMENTS[0]` are word 0.
    Word(usize),
}

impl MarkdownCommand {
    pub(super) fn read(found: &Found, document: &Document) -> Result<Self> {
        ensure!(!document.body.is_empty(), "it is empty; write the prompt below the front matter");
        let summary = text::one_line(&document.summary(), SUMMARY_CHARS);
        let hint = document.fields.text("argument-hint").map(|hint| format!(" ({hint})")).unwrap_or_default();
        let description = tidy_description(&(summary + &hint));
        Ok(Self { name: tidy_name(&found.name), description, template: document.body.into() })
    }

    /// The prompt. No argument is lost: the last place takes any surplus, and with no place they follow.
    pub fn expand(&self, arguments: &str) -> String {
        let arguments = arguments.trim();
        let (pieces, words) = (pieces(&self.template), words(arguments));
        let takes_all = pieces.iter().any(|piece| matches!(piece, Piece::All));
        let last_place = pieces.iter().filter_map(Piece::word).max();
        let mut prompt = String::new();
        for piece in pieces {
            match piece {
                Piece::Text(text) => prompt += text,
                Piece::All => prompt += arguments,
                Piece::Word(index) if !takes_all && Some(index) == last_place => {
                    prompt += &words.get(index..).unwrap_or_default().join(" ");
                }
                Piece::Word(index) => prompt += words.get(index).unwrap_or(&""),
            }
        }
        if !takes_all && last_place.is_none() && !arguments.is_empty() {
            prompt = format!("{prompt}\n\n{arguments}");
        }
        prompt + &shell_note(&self.template)
    }
}

/// What is to follow `text`, if that quotes commands to be run.
pub(super) fn shell_note(text: &str) -> String {
    let has_commands = text.split_whitespace().any(|word| word.starts_with("!`"));
    if has_commands { format!("\n\n{SHELL_NOTE}") } else { String::new() }
}

impl From<&Skill> for MarkdownCommand {
    fn from(skill: &Skill) -> Self {
        Self {
            name: skill.name.clone(),
            description: text::one_line(&skill.description, SUMMARY_CHARS),
            template: format!("Load the `{}` skill and follow it.", skill.name),
        }
    }
}

impl Piece<'_> {
    fn word(&self) -> Option<usize> {
        if let Self::Word(index) = self { Some(*index) } else { None }
    }
}

fn pieces(template: &str) -> Vec<Piece<'_>> {
    let mut parts = template.split('$');
    let first = parts.next().map(Piece::Text);
    let others = parts.flat_map(|part| {
        let (piece, rest) = place(part).unwrap_or((Piece::Text("$"), part));
        [piece, Piece::Text(rest)]
    });
    first.into_iter().chain(others).collect()
}

/// The place that a dollar before `text` opens, and what follows it. `$10` and `$1.50` are money.
fn place(text: &str) -> Option<(Piece<'_>, &str)> {
    match text.as_bytes() {
        [_, b'0'..=b'9', ..] | [_, b'.', b'0'..=b'9', ..] => None,
        [digit @ b'1'..=b'9', ..] => Some((Piece::Word(usize::from(digit - b'1')), &text[1..])),
        _ => {
            let rest = text.strip_prefix("ARGUMENTS")?;
            Some(match rest.as_bytes() {
                [b'[', digit @ b'0'..=b'9', b']', ..] => (Piece::Word(usize::from(digit - b'0')), &rest[3..]),
                _ => (Piece::All, rest),
            })
        }
    }
}

/// Not a shell's words: `#12`, `don't` and `C:\dir` stay as typed, and only whole quotations group.
fn words(mut text: &str) -> Vec<&str> {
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
            ("Diff: !`git diff`", "", &format!("Diff: !`git diff`\n\n{SHELL_NOTE}")),
        ] {
            let command =
                MarkdownCommand { name: "x".into(), description: String::new(), template: template.into() };
            assert_eq!(command.expand(arguments), expected);
        }
    }
}
