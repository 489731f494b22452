//! A text file as the editor and waves see it: its encoding and line endings, which a write keeps,
//! and the signs that new content is an abbreviation of the old.

use encoding_rs::{Encoding, UTF_8, UTF_16BE};

use crate::base::text;

/// Below this size, losing half of a file is an ordinary edit.
const SUBSTANTIAL_BYTES: usize = 512;

pub struct Document {
    /// What the file's byte order mark says, if it has one.
    marked_encoding: Option<&'static Encoding>,
    /// Without the byte order mark. UTF-16 is turned into UTF-8; all else is the file's own bytes.
    pub body: Vec<u8>,
}

impl Document {
    /// Nothing is lost: [`Document::encode`] turns `body` back into the same bytes.
    pub fn decode(bytes: &[u8]) -> Self {
        if let Some((encoding, mark_length)) = Encoding::for_bom(bytes) {
            let marked_encoding = Some(encoding);
            if encoding == UTF_8 {
                return Self { marked_encoding, body: bytes[mark_length..].to_vec() };
            }
            // Invalid UTF-16 could not be written back as it was, so it is treated as plain bytes.
            if let Some(text) = text::decode_strictly(bytes) {
                return Self { marked_encoding, body: text.into_owned().into_bytes() };
            }
        }
        Self { marked_encoding: None, body: bytes.to_vec() }
    }

    /// The file's bytes with `body` in place of its own.
    pub fn encode(&self, body: &[u8]) -> Vec<u8> {
        let Some(encoding) = self.marked_encoding else { return body.to_vec() };
        let marked = ["\u{feff}".as_bytes(), body].concat();
        if encoding == UTF_8 {
            return marked;
        }
        // encoding_rs reads UTF-16 but does not write it.
        let to_bytes = if encoding == UTF_16BE { u16::to_be_bytes } else { u16::to_le_bytes };
        String::from_utf8_lossy(&marked).encode_utf16().flat_map(to_bytes).collect()
    }

    /// The file's bytes with `text` as its whole content, in CRLF if most of its lines were.
    pub fn rewritten(&self, text: &str) -> Vec<u8> {
        let text = if self.marked_encoding.is_some() { text::without_bom(text) } else { text };
        let lines = memchr::memchr_iter(b'\n', &self.body).count();
        let crlf_lines = memchr::memmem::find_iter(&self.body, "\r\n").count();
        if crlf_lines * 2 > lines && !text.contains('\r') {
            return self.encode(text.replace('\n', "\r\n").as_bytes());
        }
        self.encode(text.as_bytes())
    }

    /// Whether it is in an encoding such as Latin-1, into which UTF-8 must not be mixed.
    pub fn is_legacy(&self) -> bool {
        // A UTF-8 file with a stray byte still has more good characters beyond ASCII than bad bytes.
        let mut invalid_bytes = 0;
        let mut valid_beyond_ascii = 0;
        for chunk in self.body.utf8_chunks() {
            invalid_bytes += chunk.invalid().len();
            valid_beyond_ascii += chunk.valid().chars().filter(|character| !character.is_ascii()).count();
        }
        invalid_bytes > valid_beyond_ascii
    }
}

/// Whether `new` has less than half the size of a substantial `old`.
pub fn is_large_shrink(old: &str, new: &str) -> bool {
    old.len() >= SUBSTANTIAL_BYTES && new.len() * 2 < old.len()
}

/// The number of the first line of `new` such as `// ... rest unchanged` that `old` does not have.
pub fn new_placeholder(old: &str, new: &str) -> Option<usize> {
    let known: std::collections::HashSet<_> = old.lines().map(str::trim).collect();
    new.lines()
        .map(str::trim)
        .position(|line| is_placeholder(line) && !known.contains(line))
        .map(|index| index + 1)
}

fn is_placeholder(line: &str) -> bool {
    /// How a comment begins, in the usual languages.
    const OPENERS: [&str; 12] = ["//", "/*", "{/*", "#", "<!--", "--", ";", "%", "(", "[", "...", "…"];
    /// These mean an omission only beside an ellipsis.
    const HINTS: [&str; 9] = [
        "rest of",
        "unchanged",
        "existing",
        "remaining",
        "omitted",
        "same as",
        "as before",
        "previous code",
        "truncated",
    ];
    /// A comment that starts with one of these and ends with a verdict needs no ellipsis.
    const SUBJECTS: [&str; 5] = ["rest", "the rest", "existing code", "remaining code", "everything else"];
    const VERDICTS: [&str; 6] = ["unchanged", "the same", "as before", "omitted", "here", "as is"];
    if line.len() > 100 || !OPENERS.iter().any(|opener| line.starts_with(opener)) {
        return false;
    }
    let line = line.to_lowercase().replace('…', "...");
    let words = line.trim_matches(|c: char| !c.is_alphanumeric());
    // `...existing,` is a spread, not a remark.
    let has_ellipsis = line.contains("... ") || line.ends_with("...");
    let is_prose = words.chars().all(|c| c.is_alphanumeric() || " ,.-_'()".contains(c));
    if !is_prose {
        return false;
    }
    let has_hint = HINTS.iter().any(|hint| words.contains(hint));
    let starts_with_subject = SUBJECTS.iter().any(|subject| words.starts_with(&format!("{subject} ")));
    let ends_with_verdict = VERDICTS.iter().any(|verdict| words.ends_with(&format!(" {verdict}")));
    (has_ellipsis && has_hint)
        || (starts_with_subject && ends_with_verdict)
        || words.ends_with("omitted for brevity")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn placeholders_are_told_from_ordinary_code() {
        let placeholders = [
            "// ... rest unchanged",
            "  # ... existing code ...",
            "/* … rest of the file … */",
            "<!-- rest of the page unchanged -->",
            "// Rest of the code remains the same",
            "... (remaining tests omitted)",
            "# handlers omitted for brevity",
        ];
        let ordinary = [
            "...existing,",
            "...",
            "[first, ...remaining] = list;",
            "// The rest of the buffer is zeroed.",
            "// Leaves the input unchanged",
            "print('... rest unchanged')",
            "# Loading...",
        ];
        for line in placeholders {
            assert_eq!(new_placeholder("", &format!("a\n{line}\n")), Some(2), "{line}");
            assert_eq!(new_placeholder(line, line), None, "{line}");
        }
        for line in ordinary {
            assert_eq!(new_placeholder("", line), None, "{line}");
        }
    }
}
