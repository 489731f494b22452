//! Words in what the user typed that switch on a way of working.

use crate::base::prose;
use crate::model::message::{Note, NoteKind};

const GIVES_WAY: &str = "A keyword in the user's message added this. Their own words come first: where they \
mean something else by it, or ask for more or less, do as they say.";

/// "Don't review", or with a filler, "without a review".
const REFUSALS: [&str; 6] = ["not", "don't", "don’t", "never", "without", "skip"];
const FILLERS: [&str; 5] = ["a", "the", "any", "use", "code"];
/// "The review comments" names a thing, and asks for no review.
const ARTICLES: [&str; 8] = ["the", "these", "those", "their", "my", "all", "code", "pr"];
const THINGS_NAMED_AFTER_IT: [&str; 6] =
    ["comments", "comment", "feedback", "findings", "notes", "suggestions"];

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Mode {
    pub name: &'static str,
    /// The crew role without which the mode makes no sense.
    pub role: &'static str,
    text: &'static str,
    phrases: &'static [&'static str],
}

impl Mode {
    pub const WAVE: Self = Self {
        name: "parallel waves",
        role: "forge",
        text: include_str!("text/wave.md"),
        phrases: &["parallel mode", "fan out"],
    };

    const ALL: [Self; 6] = [
        Self {
            name: "ultrawork",
            role: "scout",
            text: include_str!("text/ultrawork.md"),
            phrases: &["ultrawork", "ulw"],
        },
        Self {
            name: "autoplan",
            role: "sage",
            text: include_str!("text/autoplan.md"),
            phrases: &["autoplan"],
        },
        Self {
            name: "deep research",
            role: "scout",
            text: include_str!("text/deep-research.md"),
            phrases: &["deep research"],
        },
        Self {
            name: "explore codebase",
            role: "scout",
            text: include_str!("text/explore-codebase.md"),
            phrases: &["explore codebase"],
        },
        Self::REVIEW,
        Self::WAVE,
    ];

    pub const REVIEW: Self = Self {
        name: "review",
        role: "sage",
        text: include_str!("text/review.md"),
        phrases: &["review", "self-review", "code-review"],
    };

    /// What is appended to the message that switched it on. A keyword may be there by chance, and only the
    /// model can judge that, so the note gives way to the user's sentence.
    pub fn note(&self) -> Note {
        Note::new(NoteKind::Mode(self.name.into()), format!("{}\n{GIVES_WAY}", self.text.trim()))
    }

    /// The modes that `typed` asks for.
    pub fn all_in(typed: &str) -> Vec<Self> {
        let words = words(typed);
        Self::ALL
            .into_iter()
            .filter(|mode| mode.phrases.iter().any(|phrase| is_asked_for(phrase, &words)))
            .collect()
    }
}

/// Whether `phrase` is among `words`, other than in the ways that plainly do not ask for its mode.
fn is_asked_for(phrase: &str, words: &[String]) -> bool {
    let phrase: Vec<&str> = phrase.split(' ').collect();
    for (start, found) in words.windows(phrase.len()).enumerate() {
        let before = &words[start.saturating_sub(2)..start];
        let is_refused = match before {
            [.., last] if REFUSALS.contains(&last.as_str()) => true,
            [refusal, filler] => REFUSALS.contains(&refusal.as_str()) && FILLERS.contains(&filler.as_str()),
            _ => false,
        };
        let after = words.get(start + phrase.len());
        let is_only_named = before.last().is_some_and(|word| ARTICLES.contains(&word.as_str()))
            && after.is_some_and(|word| THINGS_NAMED_AFTER_IT.contains(&word.as_str()));
        if found == phrase && !is_refused && !is_only_named {
            return true;
        }
    }
    false
}

/// The words outside code, in lower case. Paths, options and mentions keep their marks, and so match no keyword.
fn words(text: &str) -> Vec<String> {
    const OPENING: [char; 7] = ['(', '[', '"', '\'', '*', '“', '‘'];
    const CLOSING: [char; 11] = [')', ']', '"', '\'', '*', '”', '’', '.', ':', '!', '?'];
    // A backtick stands in for each piece of code, so that the words around it do not join into a phrase.
    let prose = prose(text).join(" ` ").to_lowercase();
    let mut words = Vec::new();
    for word in prose.split(|mark: char| mark.is_whitespace() || ",;—…".contains(mark)) {
        let bare = word.trim_start_matches(OPENING).trim_end_matches(CLOSING);
        if !bare.is_empty() {
            words.push(bare.to_owned());
        }
    }
    words
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn keywords_are_whole_words_of_prose() {
        for (typed, expected) in [
            ("ULW: fix it", vec!["ultrawork"]),
            ("a Code Review, then (deep\n research).", vec!["deep research", "review"]),
            ("it's ` odd; self-review!", vec!["review"]),
            ("preview the bulwark, reviewed", vec![]),
            ("address the review comments, without a code-review; don't fan out", vec![]),
            ("no, review comments and names too", vec!["review"]),
            ("open src/review.rs, @review and --review or ulw_flag", vec![]),
            ("`ulw` ``a ` review`` deep `x` research\n```\nautoplan\n", vec![]),
        ] {
            let names: Vec<_> = Mode::all_in(typed).iter().map(|mode| mode.name).collect();
            assert_eq!(names, expected, "{typed}");
        }
    }
}
