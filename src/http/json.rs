//! JSON as servers written in JavaScript send it.

use serde::de::DeserializeOwned;

/// Parses `text`. Half a surrogate pair, left where a server cut a string, becomes U+FFFD rather
/// than costing the whole message.
pub fn from_json<T: DeserializeOwned>(text: &str) -> serde_json::Result<T> {
    serde_json::from_str(text).or_else(|_| serde_json::from_str(&without_lone_surrogates(text)))
}

fn without_lone_surrogates(text: &str) -> String {
    const ESCAPE: usize = r"\ud83e".len();
    let unit = |text: &str| u16::from_str_radix(text.strip_prefix(r"\u")?.get(..4)?, 16).ok();
    let (mut mended, mut rest) = (String::new(), text);
    while let Some(start) = rest.find('\\') {
        mended += &rest[..start];
        rest = &rest[start..];
        let (length, lone) = match (unit(rest), rest.get(ESCAPE..).and_then(unit)) {
            (Some(0xd800..=0xdbff), Some(0xdc00..=0xdfff)) => (2 * ESCAPE, false),
            (Some(0xd800..=0xdfff), _) => (ESCAPE, true),
            _ => (rest.ceil_char_boundary(2), false),
        };
        mended += if lone { "\u{fffd}" } else { &rest[..length] };
        rest = &rest[length..];
    }
    mended + rest
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_lone_surrogates_are_replaced() {
        let text: String = from_json(r#""\ud83e \ud83e\udd80 \udd80 \\ud83e é\ud83e""#).unwrap();
        assert_eq!(text, "\u{fffd} 🦀 \u{fffd} \\ud83e é\u{fffd}");
        assert!(from_json::<String>("\"\\é\\").is_err());
    }
}
