//! Words in what the user typed that switch on a way of working.

use crate::base::prose;
use crate::model::message::{Note, NoteKind};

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

    /// What is appended to the message that switched it on.
    pub fn note(&self) -> Note {
        Note::new(NoteKind::Mode(self.name.into()), self.text.trim())
    }

    pub fn all_in(typed: &str) -> Vec<Self> {
        let words = words(typed);
        let is_typed = |phrase: &&str| words.contains(&format!(" {phrase} "));
        Self::ALL.into_iter().filter(|mode| mode.phrases.iter().any(is_typed)).collect()
    }
}

/// Lower-case words with a space on each side. Paths, options and mentions keep their marks, and so match nothing.
fn words(text: &str) -> String {
    let prose = prose(text).join(" ` ").to_lowercase();
    let words = prose.split(|mark: char| mark.is_whitespace() || ",;—…".contains(mark));
    let bare = words.map(|word| word.trim_start_matches(['(', '[', '"', '\'', '*', '“', '‘']));
    let bare =
        bare.map(|word| word.trim_end_matches([')', ']', '"', '\'', '*', '”', '’', '.', ':', '!', '?']));
    bare.filter(|word| !word.is_empty()).fold(" ".into(), |line, word| line + word + " ")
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
            ("open src/review.rs, @review and --review or ulw_flag", vec![]),
            ("`ulw` ``a ` review`` deep `x` research\n```\nautoplan\n", vec![]),
        ] {
            let names: Vec<_> = Mode::all_in(typed).iter().map(|mode| mode.name).collect();
            assert_eq!(names, expected, "{typed}");
        }
    }
}
