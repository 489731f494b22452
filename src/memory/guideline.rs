//! Adds a dated guideline to AGENTS.md and CLAUDE.md. It only ever inserts: every byte that was in
//! the file stays, line ends included.

use std::collections::BTreeSet;
use std::mem::take;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};
use jiff::Timestamp;
use jiff::civil::Date;
use jiff::tz::TimeZone;
use pulldown_cmark::{Event, Parser, Tag, TagEnd};

use super::project_files::{confined, take_turn};
use crate::base::keywords::Keywords;
use crate::base::{Site, files, text};
use crate::call::Call;
use crate::host::journal::{Existing, Replacement, Writer, diff};
use crate::host::sandbox;

const FILES: [&str; 2] = ["AGENTS.md", "CLAUDE.md"];
const HEADING: &str = "Project guidelines";
const MAX_GUIDELINE_BYTES: usize = 2000;
const MAX_FILE_BYTES: u64 = 1 << 20;
/// Two wordings that differ only in these say the same. Order and negations do count.
const FILLER: [&str; 10] = ["a", "an", "the", "always", "must", "should", "be", "is", "are", "please"];

const NEGATIONS: [&str; 9] =
    ["never", "no", "not", "don't", "don’t", "don'ts", "avoid", "forbidden", "banned"];

/// What saving a guideline does to one file.
pub struct Change {
    pub name: String,
    /// Empty if the file has the guideline already.
    pub diff: String,
    /// What the model should know besides.
    pub notes: Vec<String>,
    replacement: Option<Replacement>,
}

pub fn save(site: &Site, content: &str, call: &Call) -> Result<Vec<Change>> {
    let _turn = take_turn(site, &call.cancel)?;
    let writer = Writer::new(site, call);
    let mut changes = plan(site, content, call)?;
    for Change { name, notes, replacement, .. } in &mut changes {
        if let Some(replacement) = replacement {
            notes.extend(writer.write(replacement).with_context(|| format!("cannot write {name}"))?);
        }
    }
    Ok(changes)
}

/// Fails if either file cannot take the guideline, so that the two never drift apart.
pub fn plan(site: &Site, content: &str, call: &Call) -> Result<Vec<Change>> {
    ensure!(content.len() <= MAX_GUIDELINE_BYTES, "shorten the guideline to {MAX_GUIDELINE_BYTES} bytes");
    let line = text::plain(&text::one_line(content, MAX_GUIDELINE_BYTES));
    let line = line.strip_prefix("- ").unwrap_or(&line);
    ensure!(line.contains(char::is_alphanumeric), "the guideline is blank; state the rule");
    let bullet = format!("- {}: {line}", Timestamp::now().to_zoned_datetime(TimeZone::system()).date());
    let allowed =
        |path: &PathBuf| sandbox::check_write(&confined(site, path)?, call.permit.confinement, site);
    // A set, since one is often a link to the other.
    let paths = targets(site).iter().map(allowed).collect::<Result<BTreeSet<_>>>()?;
    paths.into_iter().map(|path| Change::new(site.show(&path), path, &bullet)).collect()
}

impl Change {
    fn new(name: String, path: PathBuf, bullet: &str) -> Result<Self> {
        let bytes = if path.exists() { files::read_bytes(&path, MAX_FILE_BYTES)? } else { Vec::new() };
        let before = String::from_utf8(bytes).ok().filter(|text| !text.contains('\0'));
        let before = before.with_context(|| {
            format!("{name} is not UTF-8, or holds a NUL byte; save it again as plain UTF-8")
        })?;
        let markdown = before.trim_start_matches('\u{feff}');
        let (old, new) = (statements(markdown), statements(bullet).concat());
        let wanted = wording(&new);
        if old.iter().any(|old| wording(old) == wanted || old.split(". ").any(|part| wording(part) == wanted))
        {
            return Ok(Self { name, diff: String::new(), notes: Vec::new(), replacement: None });
        }
        let keywords = Keywords::of(&wanted.join(" "));
        let similar = old.into_iter().find(|old| keywords.repeats(&Keywords::of(old)));
        let after = format!("{}{}", &before[..before.len() - markdown.len()], inserted(markdown, bullet));
        let warn = |similar: String| {
            let similar = text::one_line(&similar, 300);
            format!("It also says \"{similar}\". Edit that out if the new guideline supersedes it.")
        };
        let old = Existing::at(&path)?;
        let writable = old.iter().try_for_each(|old| old.check_writable(&path));
        writable.with_context(|| format!("cannot write {name}"))?;
        let diff = diff::between(&name, old.as_ref().map(|_| before.as_bytes()), Some(after.as_bytes()));
        let replacement = Some(Replacement { path, old, bytes: after.into() });
        Ok(Self { name, diff, notes: Vec::from_iter(similar.map(warn)), replacement })
    }
}

/// The guidance files of the outermost folder of the project that has any. Letter case does not
/// count, or a new AGENTS.md would take the place of the user's agents.md in the prompt.
fn targets(site: &Site) -> BTreeSet<PathBuf> {
    let existing = |dir: &Path| {
        let entries = dir.read_dir().into_iter().flatten().flatten();
        let named =
            entries.filter(|entry| FILES.iter().any(|name| entry.file_name().eq_ignore_ascii_case(name)));
        // A blank AGENTS.md that gained a line would push CLAUDE.md out of the prompt.
        let (blank, written): (BTreeSet<_>, _) =
            named.map(|entry| entry.path()).partition(|path| files::is_blank(path));
        if written.is_empty() { blank } else { written }
    };
    let found = site.project_dirs().into_iter().map(existing).find(|paths| !paths.is_empty());
    found.unwrap_or_else(|| [site.project_root().join(FILES[0])].into())
}

/// The text of each paragraph and list item, without markup or a leading date. One that stands under
/// words like "Never do these" means its opposite, so it begins with them.
fn statements(markdown: &str) -> Vec<String> {
    let (mut statements, mut open) = (Vec::new(), String::new());
    let (mut of_section, mut of_list) = (None, None);
    let as_ban = |lead: &str| {
        let negates = wording(lead).iter().any(|word| NEGATIONS.contains(&word.as_str()));
        negates.then(|| format!("{}: ", lead.trim_end_matches(':')))
    };
    for event in Parser::new(markdown) {
        match event {
            Event::Text(text) | Event::Code(text) | Event::InlineHtml(text) => open.push_str(&text),
            Event::SoftBreak | Event::HardBreak => open.push(' '),
            Event::End(TagEnd::CodeBlock) => open.clear(),
            Event::End(TagEnd::Heading(_)) => (of_section, of_list) = (as_ban(&take(&mut open)), None),
            Event::End(TagEnd::List(_)) => of_list = None,
            Event::Start(Tag::List(_) | Tag::CodeBlock(_) | Tag::Heading { .. })
            | Event::End(TagEnd::Paragraph | TagEnd::Item)
                if !open.is_empty() =>
            {
                let undated = open.split_once(": ").filter(|(date, _)| date.parse::<Date>().is_ok());
                statements.push(match undated {
                    Some((_, rest)) => rest.to_owned(),
                    None => of_list.clone().or(of_section.clone()).unwrap_or_default() + &open,
                });
                if open.ends_with(':') {
                    of_list = Some(as_ban(&open).unwrap_or_default());
                }
                open.clear();
            }
            _ => {}
        }
    }
    statements
}

fn wording(statement: &str) -> Vec<String> {
    let words = statement.split_whitespace().map(|word| word.trim_end_matches(['.', ',', ';', ':', '!']));
    // A capital `A` inside a sentence is a name, as in "use A, not B".
    let is_filler = |position, word: &str| {
        FILLER.iter().any(|filler| word.eq_ignore_ascii_case(filler)) && (word != "A" || position == 0)
    };
    let kept = words.enumerate().filter(|(position, word)| !is_filler(*position, word));
    kept.map(|(_, word)| word.to_lowercase()).collect()
}

/// `markdown` with `bullet` at the end of the guidelines' section, which is added if need be.
fn inserted(markdown: &str, bullet: &str) -> String {
    let newline = if markdown.contains("\r\n") { "\r\n" } else { "\n" };
    let line_start = |offset: usize| markdown[..offset].rfind('\n').map_or(0, |end| end + 1);
    let is_heading = |event: &Event| matches!(event, Event::Start(Tag::Heading { .. }));
    let mut headings = Parser::new(markdown).into_offset_iter().filter(|(event, _)| is_heading(event));
    let has_section = headings.any(|(_, range)| {
        let title = markdown[range].trim_matches(|mark: char| mark.is_whitespace() || "#=-".contains(mark));
        title.eq_ignore_ascii_case(HEADING)
    });
    let section_end = headings.next().map_or(markdown.len(), |(_, next)| line_start(next.start));
    let text_end = markdown[..section_end].trim_end().len();
    let at = markdown[text_end..section_end].find('\n').map_or(section_end, |end| text_end + end + 1);
    let (head, tail) = markdown.split_at(at);

    let mut lines = Vec::new();
    lines.extend((!head.is_empty() && !head.ends_with('\n')).then_some(""));
    let continues_list = has_section && markdown[line_start(text_end)..].starts_with("- ");
    lines.extend((text_end > 0 && !continues_list).then_some(""));
    let heading = format!("## {HEADING}");
    if !has_section {
        lines.extend([heading.as_str(), ""]);
    }
    lines.extend([bullet, ""]);
    format!("{head}{}{tail}", lines.join(newline))
}

#[cfg(test)]
mod tests {
    use super::*;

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
            assert_eq!(inserted(before, "- new"), after);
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
            let after = inserted(&before, "- new");
            let kept_head = before.bytes().zip(after.bytes()).take_while(|(a, b)| a == b).count();
            assert!(after.as_bytes().ends_with(&before.as_bytes()[kept_head..]), "{before:?}");
            assert_eq!(after.lines().filter(|line| *line == "- new").count(), 1, "{before:?}");
        }
    }

    #[test]
    fn wording_ignores_filler_but_not_order_or_negation() {
        assert_eq!(
            wording("Migrations must always be reversible."),
            wording("migrations should be  reversible")
        );
        assert_ne!(wording("Use A, not B"), wording("Use B, not A"));
        assert_ne!(wording("Use plan A"), wording("Use plan"));
        assert_ne!(wording("Use tabs"), wording("Never use tabs"));
        assert_ne!(wording("Write C"), wording("Write C++"));
    }
}
