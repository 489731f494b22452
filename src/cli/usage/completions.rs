//! Completion scripts. Each shell has a template that holds its logic, and the usage text fills in the words.

use std::collections::BTreeMap;

use anyhow::{Result, bail};

use super::{Entry, misuse_of, options, subcommands};
use crate::host::tools::manual;

/// What may follow an option.
enum Value {
    Nothing,
    /// Anything, so there is nothing to offer.
    Text,
    File,
    Folder,
    OneOf(Vec<&'static str>),
}

struct Flag {
    /// Such as `-m` and `--model`.
    names: Vec<&'static str>,
    about: &'static str,
    value: Value,
}

/// A word of a subcommand, with its description.
type Word = (&'static str, &'static str);

struct Grammar {
    flags: Vec<Flag>,
    /// The words that may come next, by those before them: `check` is under `myco hosts`.
    next_words: BTreeMap<String, Vec<Word>>,
}

pub fn script(shell: &str) -> Result<String> {
    let grammar = Grammar::read();
    Ok(match shell.to_lowercase().as_str() {
        "bash" => grammar.for_bash(),
        "zsh" => grammar.for_zsh(),
        "fish" => grammar.for_fish(),
        _ => bail!(misuse_of("completions")),
    })
}

impl Grammar {
    fn read() -> Self {
        let mut grammar =
            Self { flags: options().iter().map(Flag::read).collect(), next_words: BTreeMap::new() };
        for entry in subcommands() {
            grammar.add_subcommand(&entry);
        }
        grammar
    }

    fn add_subcommand(&mut self, entry: &Entry) {
        let mut places = vec!["myco".to_owned()];
        for part in entry.term.split(' ') {
            let words = choices_in(part);
            let is_option = part.trim_start_matches('[').starts_with('-');
            for place in &places {
                for word in &words {
                    self.add_word(place, (word, entry.about));
                }
            }
            if words.is_empty() || is_option {
                continue;
            }
            let mut later = if part.starts_with('[') { places.clone() } else { Vec::new() };
            for place in &places {
                later.extend(words.iter().map(|word| format!("{place} {word}")));
            }
            places = later;
        }
    }

    /// A word that several entries share keeps the description of the first.
    fn add_word(&mut self, place: &str, word: Word) {
        let words = self.next_words.entry(place.into()).or_default();
        if !words.iter().any(|(known, _)| *known == word.0) {
            words.push(word);
        }
    }

    fn names_that_take_values(&self) -> Vec<&'static str> {
        let flags = self.flags.iter().filter(|flag| !matches!(flag.value, Value::Nothing));
        flags.flat_map(|flag| flag.names.clone()).collect()
    }

    fn for_bash(&self) -> String {
        let mut values = String::new();
        for flag in &self.flags {
            let arguments = match &flag.value {
                Value::Nothing => continue,
                Value::Text => "-W ''".to_owned(),
                Value::File => "-f".to_owned(),
                Value::Folder => "-d".to_owned(),
                Value::OneOf(choices) => format!("-W {}", quoted(&choices.join(" "))),
            };
            values += &format!("        {}) _myco_offer {arguments}; return ;;\n", flag.names.join("|"));
        }
        let mut words = String::new();
        for (place, next) in &self.next_words {
            let next: Vec<_> = next.iter().map(|(word, _)| *word).collect();
            words += &format!("        {}) words={} ;;\n", quoted(place), quoted(&next.join(" ")));
        }
        let names: Vec<_> = self.flags.iter().flat_map(|flag| flag.names.clone()).collect();
        include_str!("myco.bash")
            .replace("@VALUES@\n", &values)
            .replace("@WORDS@\n", &words)
            .replace("@TAKE_VALUES@", &self.names_that_take_values().join("|"))
            .replace("@OPTIONS@", &names.join(" "))
    }

    fn for_zsh(&self) -> String {
        let mut specs = String::new();
        for Flag { names, about, value } in &self.flags {
            let about = about.replace('[', "\\[").replace(']', "\\]").replace(':', "\\:");
            let value = match value {
                Value::Nothing => String::new(),
                Value::Text => ":value: ".into(),
                Value::File => ":file:_files".into(),
                Value::Folder => ":folder:_files -/".into(),
                Value::OneOf(choices) => format!(":value:({})", choices.join(" ")),
            };
            for name in names {
                specs += &format!("        {} \\\n", quoted(&format!("*{name}[{about}]{value}")));
            }
        }
        let mut words = String::new();
        for (place, next) in &self.next_words {
            let next: Vec<_> = next.iter().map(|(word, about)| quoted(&format!("{word}:{about}"))).collect();
            words += &format!("        {}) next=({}) ;;\n", quoted(place), next.join(" "));
        }
        include_str!("myco.zsh").replace("@OPTIONS@\n", &specs).replace("@WORDS@\n", &words)
    }

    fn for_fish(&self) -> String {
        let mut lines = String::new();
        for Flag { names, about, value } in &self.flags {
            lines += "complete -c myco";
            for name in names {
                lines += &match name.strip_prefix("--") {
                    Some(long) => format!(" -l {long}"),
                    None => format!(" -s {}", name.trim_start_matches('-')),
                };
            }
            let value = match value {
                Value::Nothing => String::new(),
                Value::Text => " -x".into(),
                Value::File => " -r -F".into(),
                Value::Folder => " -x -a '(__fish_complete_directories)'".into(),
                Value::OneOf(choices) => format!(" -x -a {}", quoted(&choices.join(" "))),
            };
            lines += &format!("{value} -d {}\n", quoted(about));
        }
        for (place, next) in &self.next_words {
            for (word, about) in next {
                let offer = word.strip_prefix("--").map_or(format!("-a {word}"), |long| format!("-l {long}"));
                lines +=
                    &format!("complete -c myco -f -n '__myco_after {place}' {offer} -d {}\n", quoted(about));
            }
        }
        include_str!("myco.fish")
            .replace("@TAKE_VALUES@", &self.names_that_take_values().join(" "))
            .replace("@RULES@\n", &lines)
    }
}

impl Flag {
    fn read(entry: &Entry) -> Self {
        let parts = entry.term.split([' ', ',']).filter(|part| !part.is_empty());
        let (names, placeholders): (Vec<_>, Vec<_>) = parts.partition(|part| part.starts_with('-'));
        let choices = entry.about.split(' ').find(|word| word.contains('|'));
        let value = match (placeholders.first().copied(), choices) {
            (None, _) => Value::Nothing,
            (_, Some(choices)) => Value::OneOf(choices_in(choices)),
            (Some("PATH" | "FILE" | "FILE|JSON"), _) => Value::File,
            (Some("DIR"), _) => Value::Folder,
            (Some("[ARTICLE]"), _) => Value::OneOf(manual::names().collect()),
            _ => Value::Text,
        };
        Self { names, about: entry.about, value }
    }
}

/// The words of `[a|b]` that are typed as they stand. A placeholder is in capitals.
fn choices_in(part: &'static str) -> Vec<&'static str> {
    let is_literal =
        |word: &&str| word.trim_start_matches('-').starts_with(|first: char| first.is_lowercase());
    part.trim_matches(['[', ']']).split('|').filter(is_literal).collect()
}

/// One word, in the form that all three shells read alike.
fn quoted(text: &str) -> String {
    format!("'{}'", text.replace('\'', "'\\''"))
}
