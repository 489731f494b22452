//! Markdown as styled, wrapped lines.

use std::mem::take;
use std::ops::Range;

use anstyle::Style;
use pulldown_cmark::{CodeBlockKind, Event, Options, Parser, Tag, TagEnd};

use super::highlight::Highlighter;
use super::style::{CODE, DIM, GOOD, PLAIN};
use super::table::Table;
use super::{Line, Page, diff};
use crate::base::text;

/// A source line this long is taken to be prose that its author wrapped.
const WRAPPED_PROSE: usize = 80;
/// Deeper lists and quotes are not indented further.
const DEEPEST: usize = 12;
/// A longer line of code is not highlighted.
const HIGHLIGHTED_BYTES: usize = 1000;
/// Links and emphasis can nest without end, so each looks at no more than this much of itself or its neighbours.
const LINK_BYTES: usize = 2000;
const NEIGHBOUR_BYTES: usize = 16;

#[derive(Default)]
pub struct Rendered {
    pub lines: Vec<Line>,
    /// Where the last top-level block begins.
    pub last_block: BlockStart,
}

#[derive(Clone, Copy, Default)]
pub struct BlockStart {
    /// In the source.
    pub byte: usize,
    /// In the rendered lines.
    pub line: usize,
}

/// Keeps the author's line breaks, as models expect of a chat.
pub fn render(source: &str, page: Page) -> Rendered {
    Renderer::new(source, page, false).run()
}

/// Joins lines of wrapped prose, as the manual's are, before wrapping them to the page.
pub fn reflow(source: &str, page: Page) -> Vec<Line> {
    Renderer::new(source, page, true).run().lines
}

struct Renderer<'a> {
    source: &'a str,
    page: Page,
    reflow: bool,
    done: Rendered,
    /// The inline text not yet wrapped.
    line: Line,
    /// One for each open tag.
    styles: Vec<Style>,
    margins: Vec<Margin>,
    /// The target of each open link, where its text does not show it.
    links: Vec<Option<String>>,
    code: Option<CodeBlock>,
    table: Option<Table>,
    /// Where in the source the last table cell ended.
    cell_end: usize,
}

/// What a list item or a quote puts before each of its lines.
struct Margin {
    /// Taken by the first line.
    first: Option<Line>,
    rest: Line,
}

struct CodeBlock {
    /// What follows the opening fence, which names the language.
    info: String,
    text: String,
}

impl<'a> Renderer<'a> {
    fn new(source: &'a str, page: Page, reflow: bool) -> Self {
        Self {
            source,
            page,
            reflow,
            done: Rendered::default(),
            line: Line::default(),
            styles: Vec::new(),
            margins: Vec::new(),
            links: Vec::new(),
            code: None,
            table: None,
            cell_end: 0,
        }
    }

    fn run(mut self) -> Rendered {
        let options = Options::ENABLE_TABLES | Options::ENABLE_STRIKETHROUGH | Options::ENABLE_TASKLISTS;
        // The end of the last top-level block.
        let mut covered = 0;
        for (event, range) in Parser::new_ext(self.source, options).into_offset_iter() {
            if self.styles.is_empty() {
                self.definitions(covered..range.start);
                self.separate();
                self.done.last_block =
                    BlockStart { byte: self.line_start(range.start), line: self.done.lines.len() };
                covered = range.end;
            }
            self.event(event, range);
        }
        self.definitions(covered..self.source.len());
        self.done
    }

    /// The parser swallows link definitions, which would lose an answer's sources.
    fn definitions(&mut self, between: Range<usize>) {
        let text = self.source.get(between).unwrap_or_default().trim();
        if !text.is_empty() {
            self.separate();
            for line in text.lines() {
                self.emit(Line::new(DIM, line));
            }
        }
    }

    fn event(&mut self, event: Event, range: Range<usize>) {
        let style = self.style();
        match event {
            Event::Start(Tag::Emphasis | Tag::Strong) | Event::End(TagEnd::Emphasis | TagEnd::Strong)
                if self.is_part_of_a_name(&range) =>
            {
                let is_strong = matches!(event, Event::Start(Tag::Strong) | Event::End(TagEnd::Strong));
                let marks = if is_strong { 2 } else { 1 };
                self.line.push(style, &self.source[range.start..][..marks]);
            }
            Event::Start(Tag::Strikethrough) | Event::End(TagEnd::Strikethrough) if !self.page.color => {
                self.line.push(style, if self.source[range].starts_with("~~") { "~~" } else { "~" });
            }
            Event::Start(tag) => {
                let style = self.open(tag, range);
                self.styles.push(style);
            }
            Event::End(tag) => {
                self.styles.pop();
                self.close(tag, range.end);
            }
            Event::InlineHtml(tag) if self.table.is_some() && tag.starts_with("<br") => {
                self.line.push(style, " ");
            }
            Event::Text(text) | Event::Html(text) | Event::InlineHtml(text) => match &mut self.code {
                Some(code) => code.text.push_str(&text),
                None => self.line.push(style, &text),
            },
            Event::Code(code) if self.page.color => {
                self.line.push(style.fg_color(CODE.get_fg_color()), &code)
            }
            Event::Code(code) => self.line.push(style, &format!("`{code}`")),
            Event::SoftBreak
                if self.reflow && range.start - self.line_start(range.start) >= WRAPPED_PROSE =>
            {
                self.line.push(style, " ");
            }
            Event::SoftBreak | Event::HardBreak => self.flush(),
            Event::Rule => {
                self.flush();
                self.emit(Line::new(DIM, &"─".repeat(self.room().min(40))));
            }
            Event::TaskListMarker(true) => self.line.push(GOOD, "[x] "),
            Event::TaskListMarker(false) => self.line.push(DIM, "[ ] "),
            _ => {}
        }
    }

    /// Whether what the parser takes for emphasis is `__init__.py`, or lies between `test_*.py` and `src/*`.
    fn is_part_of_a_name(&self, span: &Range<usize>) -> bool {
        let joins = |mark: char| mark.is_ascii_alphanumeric() || mark == '/';
        let before = text::tail(&self.source[..span.start], NEIGHBOUR_BYTES);
        let after = text::head(&self.source[span.end..], NEIGHBOUR_BYTES);
        self.source[span.start..].starts_with("__")
            || before.trim_end_matches(['_', '*']).ends_with(joins)
            || after.trim_start_matches(['_', '*', '.']).starts_with(joins)
    }

    /// Returns the style of the text inside `tag`.
    fn open(&mut self, tag: Tag, range: Range<usize>) -> Style {
        let style = self.style();
        match tag {
            Tag::Emphasis => style.italic(),
            Tag::Strong => style.bold(),
            Tag::Strikethrough => style.strikethrough(),
            Tag::Link { dest_url, .. } | Tag::Image { dest_url, .. } => {
                let link = text::head(&self.source[range], LINK_BYTES);
                let is_evident = link.starts_with('<') || link.matches(&*dest_url).count() > 1;
                self.links.push((!is_evident).then(|| dest_url.to_string()));
                style.underline()
            }
            Tag::TableHead | Tag::TableRow => {
                if let Some(table) = &mut self.table {
                    table.rows.push(Vec::new());
                }
                if tag == Tag::TableHead { style.bold() } else { style }
            }
            Tag::TableCell => style,
            _ => self.open_block(tag, range.start),
        }
    }

    fn open_block(&mut self, tag: Tag, start: usize) -> Style {
        self.flush();
        let opens_item = self.margins.last().is_some_and(|margin| margin.first.is_some());
        if !opens_item && self.follows_blank_line(start) {
            self.separate();
        }
        match tag {
            Tag::Heading { level, .. } => {
                if !self.page.color {
                    self.line.push(PLAIN, &format!("{} ", "#".repeat(level as usize)));
                }
                return if level as usize == 1 { PLAIN.bold().underline() } else { PLAIN.bold() };
            }
            Tag::BlockQuote(_) => {
                let bar = Line::new(DIM, "│ ");
                self.margins.push(Margin { first: Some(bar.clone()), rest: bar });
            }
            Tag::Item => {
                // The number stays as it was written, since the user may answer with "do 5".
                let item =
                    self.source[start..].trim_start_matches(|mark: char| mark.is_whitespace() || mark == '>');
                let number = item.split(|mark: char| !mark.is_ascii_digit()).next().unwrap_or_default();
                let marker = if number.is_empty() { "• ".into() } else { format!("{number}. ") };
                let marker = Line::new(DIM, &marker);
                self.margins.push(Margin { rest: Line::spaces(marker.width()), first: Some(marker) });
            }
            Tag::CodeBlock(kind) => {
                let info = match kind {
                    CodeBlockKind::Fenced(info) => info.to_string(),
                    CodeBlockKind::Indented => String::new(),
                };
                self.code = Some(CodeBlock { info, text: String::new() });
            }
            Tag::HtmlBlock => self.code = Some(CodeBlock { info: String::new(), text: String::new() }),
            Tag::Table(alignments) => self.table = Some(Table { alignments, rows: Vec::new() }),
            _ => {}
        }
        self.style()
    }

    fn close(&mut self, tag: TagEnd, end: usize) {
        match tag {
            TagEnd::Paragraph | TagEnd::Heading(_) => self.flush(),
            TagEnd::Item | TagEnd::BlockQuote(_) => {
                self.flush();
                // An empty item still shows its marker.
                if self.margins.len() <= DEEPEST
                    && self.margins.last().is_some_and(|margin| margin.first.is_some())
                {
                    self.emit(Line::default());
                }
                self.margins.pop();
            }
            TagEnd::Link | TagEnd::Image => {
                if let Some(target) = self.links.pop().flatten() {
                    self.line.push(DIM, &format!(" ({target})"));
                }
            }
            // Code is left for the terminal to wrap, so that it can be copied as it was written.
            TagEnd::CodeBlock | TagEnd::HtmlBlock => {
                let Some(code) = self.code.take() else { return };
                for line in code.highlight() {
                    self.emit(Line::spaces(2).then(line));
                }
            }
            TagEnd::TableCell => {
                if let Some(row) = self.table.as_mut().and_then(|table| table.rows.last_mut()) {
                    row.push(take(&mut self.line));
                }
                self.cell_end = end;
            }
            // The parser drops the cells that a row has too many, as after a bar within code.
            TagEnd::TableRow => {
                let surplus = self.source.get(self.cell_end..end).unwrap_or_default();
                let surplus = surplus.trim_end().trim_end_matches('|').trim();
                let last = self.table.as_mut().and_then(|table| table.rows.last_mut()?.last_mut());
                if let Some(cell) = last.filter(|_| !surplus.is_empty()) {
                    cell.push(PLAIN, &format!(" {surplus}"));
                }
            }
            TagEnd::Table => {
                let Some(table) = self.table.take() else { return };
                for line in table.lay_out(self.room()) {
                    self.emit(line);
                }
            }
            _ => {}
        }
    }

    /// Wraps and emits the inline text so far.
    fn flush(&mut self) {
        let line = take(&mut self.line);
        if !line.is_blank() {
            for row in line.wrap(self.room()) {
                self.emit(row);
            }
        }
    }

    /// Emits a blank line, unless one is there or nothing is.
    fn separate(&mut self) {
        if self.done.lines.last().is_some_and(|line| !line.is_blank()) {
            self.emit(Line::default());
        }
    }

    fn emit(&mut self, row: Line) {
        let mut line = Line::default();
        for margin in self.margins.iter_mut().take(DEEPEST) {
            line = line.then(margin.first.take().unwrap_or_else(|| margin.rest.clone()));
        }
        if let Some(innermost) = self.margins.last_mut() {
            innermost.first = None;
        }
        self.done.lines.push(line.then(row));
    }

    fn room(&self) -> usize {
        self.page.inset(self.margins.iter().take(DEEPEST).map(|margin| margin.rest.width()).sum()).width
    }

    fn style(&self) -> Style {
        self.styles.last().copied().unwrap_or(PLAIN)
    }

    fn follows_blank_line(&self, offset: usize) -> bool {
        let line_before = self.source[..self.line_start(offset)].lines().next_back();
        line_before.is_some_and(|line| line.trim_matches([' ', '>']).is_empty())
    }

    fn line_start(&self, offset: usize) -> usize {
        self.source[..offset].rfind('\n').map_or(0, |newline| newline + 1)
    }
}

impl CodeBlock {
    fn highlight(&self) -> Vec<Line> {
        if matches!(self.info.as_str(), "diff" | "patch") {
            return diff::verbatim(&self.text);
        }
        let mut highlighter = Highlighter::for_fence(&self.info);
        let base = if highlighter.knows_language() { PLAIN } else { CODE };
        let highlight = |line: &str| {
            if line.len() > HIGHLIGHTED_BYTES { Line::new(base, line) } else { highlighter.line(line, base) }
        };
        self.text.lines().map(highlight).collect()
    }
}

#[cfg(test)]
mod tests {
    use super::super::paint;
    use super::*;
    use crate::base::{fuzz, seeds};

    fn check(source: &str, width: usize, expected: &str) {
        assert_eq!(paint(&render(source, Page { width, color: false }).lines, false), expected);
    }

    #[test]
    fn lists_hang_and_nest() {
        check("1. one two three\n   - in\n2. **four**", 12, "1. one two\n   three\n   • in\n2. four\n");
        check("- a\n\n- b\n\n  c", 20, "• a\n\n• b\n\n  c\n");
    }

    #[test]
    fn without_colour_headings_and_code_keep_their_marks() {
        check("## Plan\nrun `ls`\n```sh\nls  -l\n```\n> so", 20, "## Plan\n\nrun `ls`\n\n  ls  -l\n\n│ so\n");
    }

    #[test]
    fn nothing_that_was_said_is_changed_or_dropped() {
        check("2. a\n5. b\n   - c\n\n> 9) d", 20, "2. a\n5. b\n   • c\n\n│ 9. d\n");
        check("Use ~~pip~~ uv, ~5~", 20, "Use ~~pip~~ uv, ~5~\n");
        check(
            "| | |\n|-|-|\n| `ps | wc` | counts |\n| a |\n| b | c | ",
            40,
            "`ps  wc` | counts\na\nb    c\n",
        );
    }

    #[test]
    fn marks_within_file_names_are_no_emphasis() {
        for names in ["pkg/__init__.py:3", "tests/test_*.py and src/*_test.go", "**kwargs in src/**/*.rs"] {
            check(names, 60, &format!("{names}\n"));
        }
        check("**src/**, _**both**_ and *this*.", 60, "src/, both and this.\n");
    }

    #[test]
    fn links_show_where_they_lead_once() {
        check("[a](http://x) <http://y> [b.md](b.md)", 60, "a (http://x) http://y b.md\n");
        check("text\n\n[1]: http://z", 60, "text\n\n[1]: http://z\n");
    }

    #[test]
    fn tables_align_wrap_and_become_records_when_too_wide() {
        check("|a|n|\n|-|-:|\n|日本|1|\n|x|22|", 20, "a      n\n────  ──\n日本   1\nx     22\n");
        check(
            "|k|v|\n|-|-|\n|a|one two three four|",
            14,
            "k  v\n─  ───────────\na  one two\n   three four\n",
        );
        check("|k|v|\n|-|-|\n|0123456789|abcdefghij|", 16, "k: 0123456789\nv: abcdefghij\n");
    }

    #[test]
    fn literal_text_is_shown_as_it_is() {
        let pieces =
            ["*", "_", "`", "~", "\\", "|", "[a](b)", "![", "<a:b>", "<br>", "&amp;", " x", "é", "."];
        for seed in seeds(2000) {
            let mut rng = fastrand::Rng::with_seed(seed);
            let middle: String = (0..rng.usize(..8)).filter_map(|_| rng.choice(pieces)).collect();
            let line = format!("a{middle}");
            check(&text::literal(&line), 200, &format!("{line}\n"));
            check(&format!("| |\n|-|\n| {} |", text::literal_cell(&line, 200)), 200, &format!("{line}\n"));
        }
    }

    #[test]
    fn an_entity_cannot_smuggle_an_escape() {
        let painted = paint(&render("a&#27;[2Jb&#7;", Page { width: 20, color: true }).lines, true);
        assert!(!painted.contains(['\x1b', '\x07']), "{painted:?}");
    }

    #[test]
    fn no_soup_of_marks_loses_what_follows_it() {
        let pieces = [
            "> ",
            "- ",
            "1. ",
            "\n\n",
            "    ",
            "*",
            "**",
            "_",
            "~~",
            "`",
            "```\n",
            "[",
            "![",
            "](u)",
            "[u]",
            "[u]: v\n",
            "<",
            "<b>",
            "&#27;",
            "|",
            "|a|b|\n|-|-|\n",
            "|c\n",
            "# ",
            "\\",
            "---\n",
        ];
        fuzz::check(&pieces, |text| {
            let shown = paint(
                &reflow(&format!("{}\n\nEND", text::plain(text)), Page { width: 30, color: false }),
                false,
            );
            assert!(shown.contains("END") && !shown.contains('\x1b'));
        });
    }
}
