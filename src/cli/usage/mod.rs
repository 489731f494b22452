//! `usage.txt`, read as data. `--help`, the usage errors, the manual page and the shells' completions all
//! come from it.
//!
//! A line that is not indented opens a section. Each entry has a term, and a description in the column
//! [`ABOUT_COLUMN`] of the same line or the next. Choices are joined by bars, as in `auto|always|never`.

mod completions;
mod man;

pub use self::completions::script as completions;
pub use self::man::page as man_page;
use crate::base::Usage;
use crate::host::tools::manual;

const TEXT: &str = include_str!("../usage.txt");
const ABOUT_COLUMN: usize = 32;
const ARTICLES_IN_A_ROW: usize = 7;

struct Section {
    title: &'static str,
    entries: Vec<Entry>,
}

struct Entry {
    /// Such as `-m, --model ID` or `hosts check [NAMES]`.
    term: &'static str,
    about: &'static str,
}

/// What `--help` prints.
pub fn help() -> String {
    let names: Vec<_> = manual::names().collect();
    let rows: Vec<_> = names.chunks(ARTICLES_IN_A_ROW).map(|row| row.join(", ")).collect();
    format!("{TEXT}\nArticles:\n  {}\n", rows.join(",\n  "))
}

/// The error for words that fit no form of the subcommand `name`.
pub fn misuse_of(name: &str) -> Usage {
    let forms = subcommands().into_iter().filter(|entry| entry.term.split(' ').next() == Some(name));
    let lines: Vec<_> = forms.map(|entry| format!("myco {}", entry.term)).collect();
    Usage(format!("usage: {}", lines.join("\n             ")))
}

/// What myco is, in a phrase.
fn summary() -> &'static str {
    TEXT.lines().next().unwrap_or_default().trim_start_matches("myco: ")
}

fn sections() -> Vec<Section> {
    let mut sections: Vec<Section> = Vec::new();
    for line in TEXT.lines().skip(1).filter(|line| !line.is_empty()) {
        if !line.starts_with(' ') {
            sections.push(Section { title: line.trim_end_matches(':'), entries: Vec::new() });
            continue;
        }
        let Some(Section { entries, .. }) = sections.last_mut() else { continue };
        match line.split_at_checked(ABOUT_COLUMN) {
            Some((term, about)) if term.trim().is_empty() => {
                if let Some(entry) = entries.last_mut() {
                    entry.about = about;
                }
            }
            Some((term, about)) if term.ends_with("  ") => entries.push(Entry { term: term.trim(), about }),
            _ => entries.push(Entry { term: line.trim(), about: "" }),
        }
    }
    sections
}

fn subcommands() -> Vec<Entry> {
    let section = sections().into_iter().find(|section| section.title == "Subcommands");
    section.map(|section| section.entries).unwrap_or_default()
}

fn options() -> Vec<Entry> {
    let entries = sections().into_iter().flat_map(|section| section.entries);
    entries.filter(|entry| entry.term.starts_with('-')).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Other agents' spellings of options that are listed under myco's own.
    const SPELLINGS: [&str; 4] =
        ["--allowed-tools", "--disallowed-tools", "--fork-session", "--no-session-persistence"];

    fn listed_options() -> Vec<&'static str> {
        let words = options().into_iter().flat_map(|entry| entry.term.split([' ', ',']));
        words.filter(|word| word.starts_with("--")).collect()
    }

    #[test]
    fn the_listed_options_are_those_that_the_parser_takes() {
        let patterns = include_str!("../args.rs").split("Long(\"").skip(1);
        let names = patterns.flat_map(|rest| rest.split(')').next().unwrap().split(['"', ' ', '|']));
        let mut parsed: Vec<_> =
            names.filter(|name| !name.is_empty()).map(|name| format!("--{name}")).collect();
        let mut listed = [&listed_options()[..], &SPELLINGS].concat();
        parsed.sort();
        listed.sort();
        assert_eq!(parsed, listed);
    }

    #[test]
    fn the_manual_names_every_option_and_subcommand() {
        let page = manual::article("usage").unwrap();
        for option in listed_options().into_iter().chain(SPELLINGS) {
            let is_named = [' ', '`'].iter().any(|end| page.contains(&format!("`{option}{end}")));
            assert!(is_named, "docs/usage.md lacks {option}");
        }
        for Entry { term, .. } in subcommands() {
            let name = term.split(' ').next().unwrap();
            assert!(page.contains(&format!("`myco {name}")), "docs/usage.md lacks {name}");
        }
    }

    #[test]
    fn every_option_and_subcommand_has_a_description() {
        for entry in options().into_iter().chain(subcommands()) {
            assert!(!entry.about.is_empty(), "`{}` has none in column {ABOUT_COLUMN}", entry.term);
        }
    }
}
