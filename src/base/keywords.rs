//! Matching words the way that people expect: in any letter case, inflection or Unicode form.

use std::borrow::Cow;
use std::collections::BTreeSet;
use std::sync::LazyLock;

use unicode_normalization::{IsNormalized, UnicodeNormalization, is_nfc_quick};

const COMMON_WORDS: &str = "a about after all also always an and any are as at be because been before but by \
    can did do does for from had has have how i if in into is it its last must no not of on only or our should \
    so than that the their them then there these they this time to us was we were what when where which who \
    why will with would you your";
/// A text repeats another that has this share of its keywords.
const REPEAT_PERCENT: usize = 65;
/// An ending is not taken from a word that would be left shorter than this, so `bus` and `red` stay.
const MIN_STEM_BYTES: usize = 3;

/// The stems of the words that say what a text is about.
pub struct Keywords(BTreeSet<String>);

impl Keywords {
    pub fn of(text: &str) -> Self {
        let mut keywords = Self(BTreeSet::new());
        for word in words(&composed(text)) {
            keywords.add(word);
        }
        keywords
    }

    /// The keywords by which a text can be found. Beside its words, these are the parts of its names:
    /// `oauth` and `token` in `OAuth2Token`.
    pub fn to_find(text: &str) -> Self {
        let mut keywords = Self::of(text);
        for word in words(&composed(text)) {
            let characters: Vec<char> = word.chars().collect();
            let stays_in_part = |previous: &char, next: &char| {
                previous.is_ascii_digit() == next.is_ascii_digit()
                    && !(previous.is_lowercase() && next.is_uppercase())
            };
            for part in characters.chunk_by(stays_in_part) {
                keywords.add(&String::from_iter(part));
            }
        }
        keywords
    }

    pub fn iter(&self) -> impl Iterator<Item = &str> {
        self.0.iter().map(String::as_str)
    }

    pub fn extend(&mut self, more: Self) {
        self.0.extend(more.0);
    }

    pub fn contains(&self, keyword: &str) -> bool {
        self.0.contains(keyword)
    }

    /// Whether `other` has most of these keywords.
    pub fn repeats(&self, other: &Self) -> bool {
        !self.0.is_empty() && self.shared_with(other) * 100 >= self.0.len() * REPEAT_PERCENT
    }

    pub fn shared_with(&self, other: &Self) -> usize {
        self.0.intersection(&other.0).count()
    }

    fn add(&mut self, word: &str) {
        let word = word.to_lowercase();
        if is_common(&word) {
            return;
        }
        let characters: Vec<char> = word.chars().collect();
        for run in characters.chunk_by(|a, b| is_east_asian(*a) == is_east_asian(*b)) {
            if is_east_asian(run[0]) && run.len() > 2 {
                // There are no spaces to split at, so each pair of characters counts as a word.
                self.0.extend(run.windows(2).map(String::from_iter));
            } else {
                self.0.insert(stem(&String::from_iter(run)).into());
            }
        }
    }
}

/// `text` in Unicode's composed form. `é` can be written as one character or as two, and macOS tends
/// to use two in file names, so every search puts both its sides in this form first.
pub fn composed(text: &str) -> Cow<'_, str> {
    if text.is_ascii() || is_nfc_quick(text.chars()) == IsNormalized::Yes {
        return Cow::Borrowed(text);
    }
    Cow::Owned(text.nfc().collect())
}

/// Whether a lower-case word is too common to tell texts apart.
pub fn is_common(word: &str) -> bool {
    static WORDS: LazyLock<BTreeSet<&str>> = LazyLock::new(|| COMMON_WORDS.split(' ').collect());
    WORDS.contains(word)
}

fn words(text: &str) -> impl Iterator<Item = &str> {
    text.split(|character: char| !character.is_alphanumeric()).filter(|word| !word.is_empty())
}

fn is_east_asian(character: char) -> bool {
    character >= '\u{2e80}'
}

/// `cache`, `caches`, `cached` and `caching` have one stem, as do `pin` and `pinned`.
fn stem(word: &str) -> &str {
    let word = without_ending(word, &["ing", "ed", "s"]);
    let word = without_ending(word, &["ie", "e", "i", "y"]);
    match word.as_bytes() {
        [_, .., before_last, last] if before_last == last && last.is_ascii_alphabetic() => {
            &word[..word.len() - 1]
        }
        _ => word,
    }
}

fn without_ending<'a>(word: &'a str, endings: &[&str]) -> &'a str {
    let mut stems = endings.iter().filter_map(|ending| word.strip_suffix(ending));
    stems.find(|stem| stem.len() >= MIN_STEM_BYTES).unwrap_or(word)
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::base::fuzz;

    #[test]
    fn forms_of_a_word_are_one_keyword() {
        for forms in ["cache Caches cached caching", "pin pins pinned", "retry retries retried", "the test's"]
        {
            assert!(Keywords::of(forms).0.iter().filter(|word| word.len() > 1).count() == 1, "{forms}");
        }
        assert!(Keywords::of("証明書").repeats(&Keywords::of("TLS証明書を更新する")));
    }

    #[test]
    fn a_repeat_has_65_percent_of_its_keywords_in_the_other_text() {
        let words =
            |range: std::ops::Range<u32>| Keywords::of(&range.map(|n| format!("w{n} ")).collect::<String>());
        assert!(words(0..20).repeats(&words(7..100)));
        assert!(!words(0..20).repeats(&words(8..100)));
        assert!(!words(0..100).repeats(&words(0..20)));
        assert!(!words(0..0).repeats(&words(0..20)));
    }

    #[test]
    fn any_text_is_found_by_its_own_keywords() {
        fuzz::check(&["ing", "ed", "ss", "OAuth2", "İ", "e\u{301}", "証明", "_", "the"], |text| {
            let own = Keywords::of(text);
            assert_eq!(own.shared_with(&Keywords::to_find(text)), own.0.len());
        });
    }
}
