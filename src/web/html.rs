//! HTML as text in the manner of Markdown: headings, lists, tables, code and links, and no markup besides.
//!
//! It works on tokens and builds no tree, so the cost is linear however badly a page is nested.

use std::ops::Range;

use html5gum::{DefaultEmitter, StartTag, Token, Tokenizer};

use super::address::Address;

/// Elements with nothing in them for a reader.
const HIDDEN: [&str; 6] = ["script", "style", "template", "svg", "iframe", "noscript"];
/// Elements that stand apart by an empty line.
const PARAGRAPHS: [&str; 7] = ["p", "table", "blockquote", "figure", "hr", "dl", "title"];
/// Elements that begin and end a line.
const BLOCKS: [&str; 17] = [
    "div",
    "section",
    "article",
    "header",
    "footer",
    "nav",
    "aside",
    "form",
    "details",
    "summary",
    "dt",
    "dd",
    "tr",
    "br",
    "option",
    "caption",
    "figcaption",
];

const MAX_INDENT: usize = 8;
/// Of the marks that wait for their text. A page can open elements without end.
const MAX_PENDING_BYTES: usize = 64;
/// A page can repeat a long base address in every link, so its text has a limit of its own.
const MAX_TEXT_BYTES: usize = 20 << 20;

struct Writer<'a> {
    text: String,
    page: &'a Address,
    /// From `<base>`, which changes where links start from.
    base: Option<Address>,
    /// The hidden element that is open, and how deep it is nested in itself.
    hidden: Option<(String, usize)>,
    /// For each open list, the next number, or `None` if it has bullets.
    lists: Vec<Option<usize>>,
    /// The open link's target.
    link: Option<String>,
    /// Marks that open something, such as `[` or `## `. They are written only if text follows.
    pending: String,
    needs_space: bool,
    is_preformatted: bool,
    /// Where the text of `<main>` is.
    main: Option<Range<usize>>,
}

pub fn to_text(html: &str, page: &Address) -> String {
    let mut writer = Writer {
        text: String::new(),
        page,
        base: None,
        hidden: None,
        lists: Vec::new(),
        link: None,
        pending: String::new(),
        needs_space: false,
        is_preformatted: false,
        main: None,
    };
    let mut emitter = DefaultEmitter::default();
    // Without this, a `<` in a script would be taken for a tag.
    emitter.naively_switch_states(true);
    for token in Tokenizer::new_with_emitter(html, emitter).flatten() {
        match token {
            Token::StartTag(tag) => writer.start(&tag),
            Token::EndTag(tag) => writer.end(&String::from_utf8_lossy(&tag.name)),
            Token::String(text) if writer.hidden.is_none() => {
                writer.write(&String::from_utf8_lossy(&text.value))
            }
            _ => {}
        }
        if writer.text.len() > MAX_TEXT_BYTES {
            writer.text += "\n[the rest of the page is left out]";
            break;
        }
    }
    writer.finish()
}

fn attribute(tag: &StartTag<()>, name: &str) -> Option<String> {
    let value = tag.attributes.get(name.as_bytes())?;
    Some(String::from_utf8_lossy(&value.value).into_owned())
}

/// 2 for `h2`.
fn heading_level(name: &str) -> Option<usize> {
    name.strip_prefix('h')?.parse().ok().filter(|level| (1..=6).contains(level))
}

impl Writer<'_> {
    fn start(&mut self, tag: &StartTag<()>) {
        let name = &*String::from_utf8_lossy(&tag.name);
        if let Some((hidden, depth)) = &mut self.hidden {
            if hidden == name && !tag.self_closing {
                *depth += 1;
            }
            return;
        }
        match name {
            _ if HIDDEN.contains(&name) && !tag.self_closing => self.hidden = Some((name.into(), 1)),
            "base" => self.base = attribute(tag, "href").and_then(|href| self.page.join(&href)),
            "br" if self.is_preformatted => self.text.push('\n'),
            // Highlighters fill code with links and boxes, which would break it up.
            _ if self.is_preformatted => {}
            "pre" => {
                self.break_lines(2);
                self.text += "```\n";
                self.is_preformatted = true;
            }
            "main" => {
                self.break_lines(2);
                self.main.get_or_insert(self.text.len()..usize::MAX);
            }
            "ul" | "ol" => {
                self.break_lines(if self.lists.is_empty() { 2 } else { 1 });
                self.lists.push(if name == "ol" { Some(1) } else { None });
            }
            "li" => self.start_item(),
            "td" | "th" => {
                self.needs_space = true;
                self.write("| ");
            }
            "code" if self.pending.len() < MAX_PENDING_BYTES => self.pending.push('`'),
            "a" => self.start_link(attribute(tag, "href")),
            "img" => {
                if let Some(description) = attribute(tag, "alt").filter(|text| !text.trim().is_empty()) {
                    self.write(&format!(" (image: {description}) "));
                }
            }
            _ => {
                self.break_around(name);
                if let Some(level) = heading_level(name).filter(|_| self.pending.len() < MAX_PENDING_BYTES) {
                    self.pending.insert_str(0, &format!("{} ", "#".repeat(level)));
                }
            }
        }
    }

    fn end(&mut self, name: &str) {
        if let Some((hidden, depth)) = &mut self.hidden {
            if hidden == name {
                *depth -= 1;
            }
            if *depth == 0 {
                self.hidden = None;
            }
            return;
        }
        match name {
            "pre" if self.is_preformatted => {
                self.is_preformatted = false;
                self.break_lines(1);
                self.text += "```";
                self.break_lines(2);
            }
            "div" if self.is_preformatted => self.break_lines(1),
            _ if self.is_preformatted => {}
            "main" => {
                self.break_lines(2);
                if let Some(main) = &mut self.main {
                    main.end = self.text.len();
                }
            }
            "ul" | "ol" => {
                self.lists.pop();
                self.break_lines(if self.lists.is_empty() { 2 } else { 1 });
            }
            "code" => self.close('`', "`"),
            "a" => self.end_link(),
            _ => {
                // The marks of an item or a heading that had no text.
                if name == "li" || heading_level(name).is_some() {
                    self.pending.retain(|mark| mark == '[');
                }
                self.break_around(name);
            }
        }
    }

    fn start_item(&mut self) {
        self.break_lines(1);
        let indent = "  ".repeat(self.lists.len().saturating_sub(1).min(MAX_INDENT));
        self.pending.retain(|mark| mark == '[');
        let mark = match self.lists.last_mut() {
            Some(Some(next)) => {
                *next += 1;
                format!("{indent}{}. ", *next - 1)
            }
            _ => format!("{indent}- "),
        };
        self.pending.insert_str(0, &mark);
    }

    fn start_link(&mut self, href: Option<String>) {
        self.end_link();
        // A link within the page leads to nothing that the reader lacks.
        let Some(href) = href.filter(|href| !href.starts_with('#')) else { return };
        if let Some(target) = self.base.as_ref().unwrap_or(self.page).join(&href)
            && (target.is_web() || href.starts_with("mailto:"))
        {
            self.link = Some(target.to_string());
            self.pending.push('[');
        }
    }

    fn end_link(&mut self) {
        if let Some(target) = self.link.take() {
            self.close('[', &format!("]({target})"));
        }
    }

    /// Writes `closing`, unless no text has followed its `opening`, which is then dropped.
    fn close(&mut self, opening: char, closing: &str) {
        if let Some(position) = self.pending.rfind(opening) {
            self.pending.remove(position);
            return;
        }
        let line_ends = self.text.split_off(self.text.trim_end_matches('\n').len());
        self.text += closing;
        self.text += &line_ends;
        // The newlines have moved, and `<main>` may have begun or ended among them.
        if let Some(main) = &mut self.main {
            let moved_from = self.text.len() - line_ends.len() - closing.len();
            for offset in [&mut main.start, &mut main.end] {
                if *offset > moved_from {
                    *offset = offset.saturating_add(closing.len());
                }
            }
        }
    }

    fn write(&mut self, text: &str) {
        if self.is_preformatted {
            // A newline just after `<pre>` is not part of its text.
            let is_at_start = self.text.ends_with("```\n");
            self.text += if is_at_start { text.trim_start_matches('\n') } else { text };
            return;
        }
        for character in text.chars() {
            if character.is_whitespace() {
                self.needs_space = true;
                continue;
            }
            if self.needs_space && !self.text.is_empty() && !self.text.ends_with('\n') {
                self.text.push(' ');
            }
            self.needs_space = false;
            self.text += &self.pending;
            self.pending.clear();
            self.text.push(character);
        }
    }

    fn break_around(&mut self, name: &str) {
        if PARAGRAPHS.contains(&name) || heading_level(name).is_some() {
            self.break_lines(2);
        } else if BLOCKS.contains(&name) {
            self.break_lines(1);
        }
    }

    /// Makes the text end in at least `count` newlines.
    fn break_lines(&mut self, count: usize) {
        if self.text.is_empty() {
            return;
        }
        let present = self.text.bytes().rev().take(count).take_while(|byte| *byte == b'\n').count();
        self.text += &"\n".repeat(count - present);
    }

    /// A page's menus can fill many parts, so its main content goes first.
    fn finish(self) -> String {
        let Some(main) = self.main else { return self.text.trim().into() };
        let (before, rest) = self.text.split_at(main.start);
        let (content, after) = rest.split_at(rest.len().min(main.end - main.start));
        let surroundings = format!("{before}{after}");
        if surroundings.trim().is_empty() {
            return content.trim().into();
        }
        format!("{}\n\n[around the main content:]\n{}", content.trim(), surroundings.trim())
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::base::fuzz;

    #[test]
    fn no_soup_of_tags_loses_the_text_before_it() {
        let page = Address::parse("example.org/a/").unwrap();
        let pieces = [
            "<main>",
            "</main>",
            "<a href=b>",
            "</a>",
            "<code>",
            "</code>",
            "<pre>",
            "</pre>",
            "<li>",
            "<ol>",
            "<h1>",
            "</h1>",
            "<br>",
            "<svg>",
            "<base href=",
            ">",
            "<!--",
            "&",
        ];
        fuzz::check(&pieces, |soup| assert!(to_text(&format!("START{soup}"), &page).contains("START")));
    }
}
