//! Quotes, comments and brackets inside one value.

/// What a quoted value says; `None` if more than a comment follows its closing quote.
pub fn unquote(text: &str) -> Option<String> {
    let mut rest = text.chars();
    let quote = rest.next().filter(|c| matches!(c, '"' | '\''))?;
    let mut said = String::new();
    loop {
        match rest.next()? {
            '\\' if quote == '"' => said.push(unescape(&mut rest)?),
            '\'' if quote == '\'' && rest.as_str().starts_with('\'') => said.extend(rest.next()),
            c if c == quote => break,
            c => said.push(c),
        }
    }
    let after = rest.as_str().trim_start();
    (after.is_empty() || after.starts_with('#')).then_some(said)
}

/// Drops a comment. In `Fix #12` and `C# only` there is none.
pub fn uncomment(line: &str) -> &str {
    if line.starts_with("# ") { "" } else { line.split(" # ").next().unwrap_or(line).trim_end() }
}

pub fn split_outside_brackets(text: &str, is_separator: impl Fn(char) -> bool) -> Vec<&str> {
    let mut depth = 0_usize;
    let parts_here = |c| {
        match c {
            '(' | '{' => depth += 1,
            ')' | '}' => depth = depth.saturating_sub(1),
            _ => {}
        }
        depth == 0 && is_separator(c)
    };
    text.split(parts_here).collect()
}

/// The character that an escape stands for. An unknown one leaves its backslash, as in `C:\dir`.
fn unescape(rest: &mut std::str::Chars) -> Option<char> {
    let text = rest.as_str();
    let code = |digits: usize| char::from_u32(u32::from_str_radix(text.get(1..=digits)?, 16).ok()?);
    let (meaning, length) = match text.chars().next()? {
        'n' | 't' | 'r' | ' ' => (Some(' '), 1),
        c @ ('"' | '\\' | '/') => (Some(c), 1),
        'x' => (code(2), 3),
        'u' => (code(4), 5),
        'U' => (code(8), 9),
        _ => (None, 0),
    };
    if meaning.is_some() {
        *rest = text[length..].chars();
    }
    Some(meaning.unwrap_or('\\'))
}
