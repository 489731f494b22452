//! Tells a true repeat of a rule from a rule that only resembles it.

use crate::base::keywords::composed;

/// Two wordings that differ only in these say the same. Order and negations do count.
const FILLER: [&str; 10] = ["a", "an", "the", "always", "must", "should", "be", "is", "are", "please"];

/// A heading made of these alone, such as "Coding conventions", leaves the rules below it meaning what
/// they say. Any other word might not, as in "Obsolete rules" or "Only on Windows".
const NEUTRAL_WORDS: &str = "agent agents agents.md and best claude claude.md code coding convention \
    conventions development do follow for general guidance guide guideline guidelines important instructions \
    notes our practices project repository rule rules standards style team these this";

/// The words of a rule, without filler, emphasis or closing punctuation. Links keep their targets.
#[derive(Debug, PartialEq, Eq)]
pub struct Wording(Vec<String>);

impl Wording {
    pub fn of(markdown: &str) -> Self {
        let mut words = Vec::new();
        for (position, word) in without_emphasis(&composed(markdown)).split_whitespace().enumerate() {
            let word = without_closing_mark(word);
            // A capital `A` inside a sentence is a name, as in "use A, not B".
            let is_name = word == "A" && position > 0;
            if !is_name && FILLER.iter().any(|filler| word.eq_ignore_ascii_case(filler)) {
                continue;
            }
            // In an option, a path or an address, letter case can be the whole difference.
            let is_plain_word = word.chars().all(char::is_alphabetic);
            words.push(if is_plain_word { word.to_lowercase() } else { word.into() });
        }
        Self(words)
    }

    /// Whether, as a heading or the line before a list, it changes nothing about what follows.
    pub fn is_neutral(&self) -> bool {
        self.0.iter().all(|word| NEUTRAL_WORDS.split(' ').any(|neutral| neutral.eq_ignore_ascii_case(word)))
    }
}

pub fn without_emphasis(markdown: &str) -> String {
    // A glob such as `src/**/*.rs` has stars that are no emphasis.
    let plain = |word: &str| if word.contains('/') { word.to_owned() } else { word.replace("**", "") };
    markdown.replace('`', "").split_inclusive(char::is_whitespace).map(plain).collect()
}

/// The dots of `..` and `./...` are not punctuation.
fn without_closing_mark(word: &str) -> &str {
    match word.strip_suffix(['.', ',', ';', ':', '!']) {
        Some(rest) if rest.ends_with(|last: char| last.is_alphanumeric() || last == ')') => rest,
        _ => word,
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn wording_ignores_filler_but_not_order_or_negation() {
        assert_eq!(
            Wording::of("Migrations must always be reversible."),
            Wording::of("migrations should be  reversible")
        );
        assert_ne!(Wording::of("Use A, not B"), Wording::of("Use B, not A"));
        assert_ne!(Wording::of("Use plan A"), Wording::of("Use plan"));
        assert_ne!(Wording::of("Use tabs"), Wording::of("Never use tabs"));
        assert_ne!(Wording::of("Write C"), Wording::of("Write C++"));
    }
}
