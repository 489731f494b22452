//! The words that say what a text is about, for recall and for spotting repeats.

use std::collections::BTreeSet;

const COMMON_WORDS: &str = "a about after all also always an and any are as at be because been before but by \
    can did do does for from had has have how i if in into is it its last must no not of on only or our should \
    so than that the their them then there these they this time to us was we were what when where which who \
    why will with would you your";

pub struct Keywords(BTreeSet<String>);

impl Keywords {
    pub fn of(text: &str) -> Self {
        let lowered = text.to_lowercase();
        let words = lowered.split(|character: char| !character.is_alphanumeric());
        Self(words.filter(|word| !word.is_empty() && !is_common(word)).flat_map(forms).collect())
    }

    pub fn iter(&self) -> impl Iterator<Item = &str> {
        self.0.iter().map(String::as_str)
    }

    pub fn contains(&self, keyword: &str) -> bool {
        self.0.contains(keyword)
    }

    /// Whether `other` has at least 65% of these keywords.
    pub fn repeats(&self, other: &Self) -> bool {
        !self.0.is_empty() && self.shared_with(other) * 100 >= self.0.len() * 65
    }

    pub fn shared_with(&self, other: &Self) -> usize {
        self.0.intersection(&other.0).count()
    }
}

/// Whether a lower-case word is too common to tell texts apart.
pub fn is_common(word: &str) -> bool {
    static WORDS: std::sync::LazyLock<BTreeSet<&str>> =
        std::sync::LazyLock::new(|| COMMON_WORDS.split(' ').collect());
    WORDS.contains(word)
}

/// East Asian text has no spaces to split at, so each pair of its characters is a keyword.
fn forms(word: &str) -> Vec<String> {
    let unspaced = |character: &char| *character >= '\u{2e80}';
    let characters: Vec<char> = word.chars().collect();
    let runs = characters.chunk_by(|a, b| unspaced(a) == unspaced(b));
    let forms =
        runs.flat_map(|run| run.windows(if unspaced(&run[0]) { run.len().min(2) } else { run.len() }));
    forms.map(|form| stem(&String::from_iter(form))).collect()
}

/// `cache`, `caches`, `cached` and `caching` are one keyword, as are `pin` and `pinned`.
fn stem(word: &str) -> String {
    let without = |word: &'_ str, endings: &[&str]| {
        let stem = endings.iter().find_map(|ending| word.strip_suffix(ending).filter(|stem| stem.len() >= 3));
        stem.unwrap_or(word).len()
    };
    let word = &word[..without(word, &["ing", "ed", "s"])];
    let word = &word[..without(word, &["ie", "e", "i", "y"])];
    match word.as_bytes() {
        [_, .., a, b] if a == b && b.is_ascii_alphabetic() => word[..word.len() - 1].into(),
        _ => word.into(),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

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
}
