//! Which names the settings under a `Host` line apply to.

use std::collections::HashSet;
use std::sync::Arc;

use super::syntax::{is_pattern, matches};

/// Each name is tried against each pattern of its line, so those must be few. Plain names may be many.
pub const MAX_PATTERN_BYTES: usize = 4096;

/// The `Host` lines that a setting stands under, outermost first. There are several where a file was
/// included under a `Host` line.
#[derive(Debug, Clone, Default)]
pub struct Scope(Vec<Arc<HostLine>>);

/// The default applies to no name.
#[derive(Debug, Default)]
pub struct HostLine {
    included: Names,
    /// From the words that start with `!`.
    excluded: Names,
}

#[derive(Debug, Default)]
struct Names {
    exact: HashSet<String>,
    patterns: Vec<String>,
}

impl Scope {
    pub fn within(&self, line: HostLine) -> Self {
        let mut lines = self.0.clone();
        lines.push(Arc::new(line));
        Self(lines)
    }

    pub fn applies_to(&self, name: &str) -> bool {
        self.0.iter().all(|line| line.included.contain(name) && !line.excluded.contain(name))
    }
}

impl HostLine {
    /// `None` if its patterns are over [`MAX_PATTERN_BYTES`].
    pub fn of(words: &[String]) -> Option<Self> {
        let pattern_bytes: usize = words.iter().filter(|word| is_pattern(word)).map(String::len).sum();
        if pattern_bytes > MAX_PATTERN_BYTES {
            return None;
        }
        let mut line = Self::default();
        for word in words {
            match word.strip_prefix('!') {
                Some(excluded) => line.excluded.add(excluded),
                None => line.included.add(word),
            }
        }
        Some(line)
    }
}

impl Names {
    fn add(&mut self, word: &str) {
        if is_pattern(word) {
            self.patterns.push(word.into());
        } else {
            self.exact.insert(word.into());
        }
    }

    fn contain(&self, name: &str) -> bool {
        self.exact.contains(name) || self.patterns.iter().any(|pattern| matches(pattern, name))
    }
}
