//! Secrets that can be told by their looks: tokens with a known prefix, `SECRET=value`, and the password
//! in a URL. Each function is given the place where the scanner found a clue.

use std::ops::Range;

use super::variables::is_secret_name;

/// So much of a token decides whether it is one.
const JUDGED_BYTES: usize = 200;
const MAX_NAME_BYTES: usize = 100;
const MAX_VALUE_BYTES: usize = 4096;

/// How a kind of token begins, and the fewest characters that follow.
pub const TOKENS: [(&str, usize); 27] = [
    // GitHub and GitLab
    ("ghp_", 30),
    ("gho_", 30),
    ("ghu_", 30),
    ("ghs_", 30),
    ("ghr_", 30),
    ("github_pat_", 30),
    ("glpat-", 20),
    // OpenAI, Anthropic and many like them; xAI, Groq and Hugging Face
    ("sk-", 20),
    ("xai-", 20),
    ("gsk_", 30),
    ("hf_", 30),
    // Stripe
    ("sk_live_", 16),
    ("sk_test_", 16),
    ("rk_live_", 16),
    ("whsec_", 24),
    // Slack
    ("xoxb-", 20),
    ("xoxp-", 20),
    ("xapp-", 20),
    // AWS and Google
    ("AKIA", 16),
    ("ASIA", 16),
    ("AIza", 30),
    ("ya29.", 30),
    // npm, PyPI, Vault and age
    ("npm_", 30),
    ("pypi-", 50),
    ("hvs.", 24),
    ("AGE-SECRET-KEY-", 50),
    // A JSON web token
    (JWT, 30),
];
const JWT: &str = "eyJ";

/// Parts of the names that [`assigned_value`] knows.
pub const NAME_CLUES: [&str; 8] = ["KEY", "PASS", "PWD", "SECRET", "TOKEN", "aws_se", "_authToken", "_PAT="];
pub const URL_CLUE: &str = "://";

/// The token whose prefix stands at `prefix`, if the rest fits.
pub fn token(text: &[u8], prefix: Range<usize>, least: usize) -> Option<Range<usize>> {
    let before = &text[..prefix.start];
    if before.last().is_some_and(u8::is_ascii_alphanumeric) && !before.ends_with(b"\\n") {
        return None;
    }
    let is_jwt = &text[prefix.clone()] == JWT.as_bytes();
    let is_part = |byte: u8| byte.is_ascii_alphanumeric() || b"-_".contains(&byte) || is_jwt && byte == b'.';
    let after = &text[prefix.end..];
    let judged = leading(after, JUDGED_BYTES, is_part);
    if judged.len() < least || !looks_generated(judged) {
        return None;
    }
    let mut rest = leading(after, MAX_VALUE_BYTES, is_part);
    if is_jwt {
        // Any JSON in Base64 begins as a web token does, but has no three parts.
        rest = rest.strip_suffix(b".").unwrap_or(rest);
        if rest.split(|byte| *byte == b'.').count() < 3 {
            return None;
        }
    }
    Some(prefix.start..prefix.end + rest.len())
}

/// The value of `NAME=value`, where `clue` is within a secret name. This finds the secrets of files and
/// machines that myco has not read. The value must mix letters and digits, so that code is left alone.
pub fn assigned_value(text: &[u8], clue: usize) -> Option<Range<usize>> {
    let is_part = |byte: u8| byte.is_ascii_alphanumeric() || byte == b'_';
    let name_end = clue + leading(&text[clue..], MAX_NAME_BYTES, is_part).len();
    let lead = text[..clue].iter().rev().take(MAX_NAME_BYTES).take_while(|byte| is_part(**byte)).count();
    let name = &text[clue - lead..name_end];
    let mut start = match &text[name_end..] {
        [b'=', ..] => name_end + 1,
        // AWS's file of credentials has spaces, which elsewhere are the sign of code.
        [b' ', b'=', b' ', ..] if name.starts_with(b"aws_") => name_end + 3,
        _ => return None,
    };
    if !is_secret_name(str::from_utf8(name).ok()?) {
        return None;
    }
    let is_quoted = matches!(text.get(start), Some(b'"' | b'\''));
    start += usize::from(is_quoted);
    let ends: &[u8] = if is_quoted { b"\"'`\\" } else { b"\"'`\\;,)" };
    let value = leading(&text[start..], MAX_VALUE_BYTES, |byte| byte > b' ' && !ends.contains(&byte));
    let is_path = value.first().is_some_and(|first| b"/~.".contains(first));
    let is_secret = value.len() >= 8 && has_letters_and_digits(value) && !is_path && !is_placeholder(value);
    is_secret.then_some(start..start + value.len())
}

/// The password in `user:password@host`, which begins at `start`, unless it is only an example.
pub fn url_password(text: &[u8], start: usize) -> Option<Range<usize>> {
    let range = any_url_password(text, start)?;
    let password = &text[range.clone()];
    let is_long = password.len() >= 16;
    (is_long || password.len() >= 6 && has_letters_and_digits(password)).then_some(range)
}

/// The password of a value such as `postgres://app:password@db/shop`.
pub fn password_in_url(value: &str) -> Option<&str> {
    let start = value.find(URL_CLUE)? + URL_CLUE.len();
    value.get(any_url_password(value.as_bytes(), start)?)
}

pub fn has_letters_and_digits(text: &[u8]) -> bool {
    text.iter().any(u8::is_ascii_digit) && text.iter().any(u8::is_ascii_alphabetic)
}

fn any_url_password(text: &[u8], start: usize) -> Option<Range<usize>> {
    let authority = leading(&text[start..], JUDGED_BYTES, |byte| byte > b' ' && !b"/\"'".contains(&byte));
    let at = memchr::memrchr(b'@', authority)?;
    let colon = memchr::memchr(b':', &authority[..at])?;
    (!is_placeholder(&authority[colon + 1..at])).then_some(start + colon + 1..start + at)
}

/// Whether `value` is code or a template, as `$TOKEN_2`, `env["KEY_2"]` and `<your-key-1>` are.
fn is_placeholder(value: &[u8]) -> bool {
    value.starts_with(b"$") || value.iter().any(|byte| b"([{<".contains(byte))
}

/// Tells a token from a name such as `sk-learn-pipeline-example-2`, whose parts are short words.
fn looks_generated(rest: &[u8]) -> bool {
    rest.split(|byte| !byte.is_ascii_alphanumeric()).any(|part| {
        let has_capitals = part.iter().filter(|byte| byte.is_ascii_uppercase()).count() > part.len() / 3;
        part.len() >= 24 || part.len() >= 10 && (has_letters_and_digits(part) || has_capitals)
    })
}

/// The start of `text` in which every byte `fits`, at most `limit` long.
fn leading(text: &[u8], limit: usize, fits: impl Fn(u8) -> bool) -> &[u8] {
    &text[..text.iter().take(limit).take_while(|byte| fits(**byte)).count()]
}
