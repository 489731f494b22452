//! A text file as the editor and waves see it: its encoding and line endings, which a write keeps,
//! and the signs that new content is an abbreviation of the old.

/// A file of this size counts as substantial.
const SUBSTANTIAL_BYTES: usize = 512;

pub struct Document {
    mark: Mark,
    /// Without the byte order mark. UTF-16 is turned into UTF-8; all else is the file's own bytes.
    pub body: Vec<u8>,
}

#[derive(Clone, Copy)]
enum Mark {
    None,
    Utf8,
    Utf16Little,
    Utf16Big,
}

impl Document {
    pub fn decode(bytes: &[u8]) -> Self {
        let utf16 = |rest: &[u8], unit: fn([u8; 2]) -> u16| match rest.as_chunks() {
            (pairs, []) => {
                char::decode_utf16(pairs.iter().copied().map(unit)).collect::<Result<String, _>>().ok()
            }
            _ => None,
        };
        let decoded = match bytes {
            [0xef, 0xbb, 0xbf, rest @ ..] => Some((Mark::Utf8, rest.to_vec())),
            [0xff, 0xfe, rest @ ..] => {
                utf16(rest, u16::from_le_bytes).map(|text| (Mark::Utf16Little, text.into()))
            }
            [0xfe, 0xff, rest @ ..] => {
                utf16(rest, u16::from_be_bytes).map(|text| (Mark::Utf16Big, text.into()))
            }
            _ => None,
        };
        let (mark, body) = decoded.unwrap_or_else(|| (Mark::None, bytes.to_vec()));
        Self { mark, body }
    }

    /// The file's bytes with `body` in place of its own.
    pub fn encode(&self, body: &[u8]) -> Vec<u8> {
        let utf16 = |bytes: fn(u16) -> [u8; 2]| {
            [0xfeff].into_iter().chain(String::from_utf8_lossy(body).encode_utf16()).flat_map(bytes).collect()
        };
        match self.mark {
            Mark::None => body.to_vec(),
            Mark::Utf8 => ["\u{feff}".as_bytes(), body].concat(),
            Mark::Utf16Little => utf16(u16::to_le_bytes),
            Mark::Utf16Big => utf16(u16::to_be_bytes),
        }
    }

    /// The file's bytes with `text` as its whole content, in CRLF if most of its lines were.
    pub fn rewritten(&self, text: &str) -> Vec<u8> {
        let text = if matches!(self.mark, Mark::None) { text } else { text.trim_start_matches('\u{feff}') };
        let crlf = memchr::memmem::find_iter(&self.body, "\r\n").count();
        if crlf * 2 > memchr::memchr_iter(b'\n', &self.body).count() && !text.contains('\r') {
            return self.encode(text.replace('\n', "\r\n").as_bytes());
        }
        self.encode(text.as_bytes())
    }

    /// Whether it is in an encoding such as Latin-1, into which UTF-8 must not be mixed.
    pub fn is_legacy(&self) -> bool {
        let count =
            |measure: fn(std::str::Utf8Chunk) -> usize| self.body.utf8_chunks().map(measure).sum::<usize>();
        count(|chunk| chunk.invalid().len())
            > count(|chunk| chunk.valid().chars().filter(|c| !c.is_ascii()).count())
    }
}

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
    let starts_with_subject = SUBJECTS.iter().any(|subject| words.starts_with(&format!("{subject} ")));
    is_prose
        && ((has_ellipsis && HINTS.iter().any(|hint| words.contains(hint)))
            || (starts_with_subject
                && VERDICTS.iter().any(|verdict| words.ends_with(&format!(" {verdict}"))))
            || words.ends_with("omitted for brevity"))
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
