//! The structure of a guidance file: which rules it lays down, and where a new one belongs.

use std::ops::Range;
use std::path::Path;

use jiff::civil::Date;
use pulldown_cmark::{Event, HeadingLevel, Parser, Tag};

use super::wording::{Wording, without_emphasis};
use crate::base::text;

const SECTION_TITLE: &str = "Project guidelines";

pub struct Outline<'a> {
    markdown: &'a str,
    /// Each paragraph and list item at the top level.
    pub statements: Vec<Statement>,
    section: Option<Section>,
}

pub struct Statement {
    /// Its source, without a list marker or a date.
    pub text: String,
    /// A heading or a paragraph above it that may change its meaning, such as "Never do these". Each
    /// item of a list has a copy, so it is only the start.
    qualifier: Option<String>,
}

/// The start of the section that holds the guidelines.
#[derive(Clone, Copy)]
struct Section {
    /// Where the heading ends, or the list that comes straight after it.
    end: usize,
    has_list: bool,
}

impl<'a> Outline<'a> {
    pub fn of(markdown: &'a str) -> Self {
        let mut outline = Self { markdown, statements: Vec::new(), section: None };
        // The headings above the current block that are not neutral, outermost first.
        let mut headings: Vec<(HeadingLevel, String)> = Vec::new();
        let mut lead_in: Option<String> = None;
        let mut follows_section_title = false;
        for Block { tag, range, items } in top_level_blocks(markdown) {
            let source = &markdown[range.clone()];
            let qualifier = lead_in.as_ref().or(headings.last().map(|(_, title)| title)).cloned();
            let is_first_in_section = std::mem::take(&mut follows_section_title);
            match tag {
                Tag::Heading { level, .. } => {
                    let title =
                        source.trim_matches(|mark: char| mark.is_whitespace() || "#=-".contains(mark));
                    lead_in = None;
                    headings.retain(|(outer, _)| *outer < level);
                    if title.eq_ignore_ascii_case(SECTION_TITLE) {
                        // myco's own section means the same wherever it stands.
                        headings.clear();
                        if outline.section.is_none() {
                            outline.section = Some(Section { end: range.end, has_list: false });
                            follows_section_title = true;
                        }
                    } else if !Wording::of(title).is_neutral() {
                        headings.push((level, as_qualifier(title)));
                    }
                }
                Tag::Paragraph => {
                    outline.statements.push(Statement { text: source.trim().into(), qualifier });
                    lead_in =
                        if Wording::of(source).is_neutral() { None } else { Some(as_qualifier(source)) };
                }
                Tag::List(_) => {
                    for item in items {
                        let text = item_text(&markdown[item]).into();
                        outline.statements.push(Statement { text, qualifier: qualifier.clone() });
                    }
                    if is_first_in_section {
                        outline.section = Some(Section { end: range.end, has_list: true });
                    }
                }
                _ => {}
            }
        }
        outline
    }

    /// Whether the file states this very rule, in a place where it can mean nothing else.
    pub fn lays_down(&self, rule: &Wording) -> bool {
        self.statements.iter().any(|old| old.qualifier.is_none() && Wording::of(&old.text) == *rule)
    }

    /// The file with `item` in the list straight under the guidelines' heading, both of which are added
    /// if need be. Further down, the item could join a list that words like "Never:" introduce.
    pub fn with_item(&self, item: &str) -> String {
        let markdown = self.markdown;
        let block_end = self.section.map_or(markdown.len(), |section| section.end);
        let text_end = markdown[..block_end].trim_end().len();
        let next_line =
            markdown[text_end..].find('\n').map_or(markdown.len(), |newline| text_end + newline + 1);
        let (head, tail) = markdown.split_at(next_line);

        let mut added = String::new();
        if !head.is_empty() && !head.ends_with('\n') {
            added.push('\n');
        }
        match self.section {
            Some(Section { has_list: true, .. }) => {}
            Some(_) => added.push('\n'),
            None if text_end == 0 => added += &format!("## {SECTION_TITLE}\n\n"),
            None => added += &format!("\n## {SECTION_TITLE}\n\n"),
        }
        added += &format!("{item}\n");
        // Without a blank line, a paragraph that follows would become part of the item.
        if tail.lines().next().is_some_and(|line| !line.trim().is_empty() && !line.starts_with('#')) {
            added.push('\n');
        }
        if markdown.contains("\r\n") {
            added = added.replace('\n', "\r\n");
        }
        format!("{head}{added}{tail}")
    }
}

impl Statement {
    /// How to quote it to someone who does not have the file before them.
    pub fn in_context(&self) -> String {
        without_emphasis(&match &self.qualifier {
            Some(qualifier) => format!("{qualifier}: {}", self.text),
            None => self.text.clone(),
        })
    }
}

/// `rule` as a dated list item. Its lines stay lines, indented so that they belong to the item.
pub fn list_item(date: Date, rule: &str) -> String {
    let mut item = format!("- {date}:");
    // A code block or a list has to begin on a line of its own.
    let starts_with_block =
        rule.contains('\n') && ["```", "~~~", "- "].iter().any(|mark| rule.starts_with(mark));
    for (number, line) in rule.lines().enumerate() {
        if number == 0 && !starts_with_block {
            item += &format!(" {line}");
        } else if line.trim().is_empty() {
            item.push('\n');
        } else {
            item += &format!("\n  {line}");
        }
    }
    item
}

/// Whether `markdown` takes in `sibling`, a file in the same folder, by writing `@NAME` outside code.
pub fn imports(markdown: &str, sibling: &Path) -> bool {
    let name = sibling.file_name().unwrap_or_default().to_string_lossy();
    let is_import = |word: &str| {
        let path = word.trim_end_matches(['.', ',', ';', ':']).strip_prefix('@');
        path.is_some_and(|path| path.trim_start_matches("./") == name)
    };
    let outline = Outline::of(text::without_bom(markdown));
    outline.statements.iter().any(|statement| statement.text.split_whitespace().any(is_import))
}

struct Block<'a> {
    tag: Tag<'a>,
    range: Range<usize>,
    /// Where its items are, if it is a list.
    items: Vec<Range<usize>>,
}

fn top_level_blocks(markdown: &str) -> Vec<Block<'_>> {
    let mut blocks: Vec<Block> = Vec::new();
    let mut depth = 0;
    for (event, range) in Parser::new(markdown).into_offset_iter() {
        match event {
            Event::Start(tag) => {
                if depth == 0 {
                    blocks.push(Block { tag, range, items: Vec::new() });
                } else if depth == 1
                    && tag == Tag::Item
                    && let Some(list) = blocks.last_mut()
                {
                    list.items.push(range);
                }
                depth += 1;
            }
            Event::End(_) => depth -= 1,
            _ => {}
        }
    }
    blocks
}

fn as_qualifier(source: &str) -> String {
    text::one_line(source.trim_end().trim_end_matches(':'), 80)
}

fn item_text(source: &str) -> &str {
    let after_marker =
        source.trim().split_once(char::is_whitespace).map_or("", |(_, rest)| rest.trim_start());
    match after_marker.split_once(':') {
        Some((date, rest)) if date.parse::<Date>().is_ok() => rest.trim_start(),
        _ => after_marker,
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::base::fuzz;

    #[test]
    fn a_guideline_joins_its_section_or_starts_one() {
        for (before, after) in [
            ("", "## Project guidelines\n\n- new\n"),
            ("# A\n\ntext", "# A\n\ntext\n\n## Project guidelines\n\n- new\n"),
            ("- item\r\n", "- item\r\n\r\n## Project guidelines\r\n\r\n- new\r\n"),
            ("## Project guidelines\n\n- old", "## Project guidelines\n\n- old\n- new\n"),
            ("# Project Guidelines #\n## B\n", "# Project Guidelines #\n\n- new\n## B\n"),
            ("## Project guidelines\n- old  \n\n## B\n", "## Project guidelines\n- old  \n- new\n\n## B\n"),
            (
                "```\n# Project guidelines\n```\n",
                "```\n# Project guidelines\n```\n\n## Project guidelines\n\n- new\n",
            ),
        ] {
            assert_eq!(Outline::of(before).with_item("- new"), after);
        }
    }

    #[test]
    fn inserting_keeps_every_byte_of_any_file() {
        let pieces =
            ["\n", "\r\n", " ", "## Project guidelines", "# B", "- 日本", "```", "> ", "===", "\u{3000}"];
        let mut random = fastrand::Rng::with_seed(8);
        for _ in 0..2000 {
            let before: String =
                (0..random.usize(..12)).map(|_| pieces[random.usize(..pieces.len())]).collect();
            let after = Outline::of(&before).with_item("- new");
            let kept_head = before.bytes().zip(after.bytes()).take_while(|(a, b)| a == b).count();
            assert!(after.as_bytes().ends_with(&before.as_bytes()[kept_head..]), "{before:?}");
            assert_eq!(after.lines().filter(|line| *line == "- new").count(), 1, "{before:?}");
        }
    }

    #[test]
    fn no_file_has_an_outline_that_outgrows_it() {
        fuzz::check(
            &["Never ", ":\n\n", "\n- b", "\n# C", "\n  ", "2026-01-02: ", "*", "`", "> ", "==="],
            |text| {
                let statements = Outline::of(text).statements;
                assert!(statements.iter().map(|statement| statement.text.len()).sum::<usize>() <= text.len());
                assert!(
                    statements.iter().flat_map(|statement| &statement.qualifier).all(|it| it.len() <= 320)
                );
            },
        );
    }
}
