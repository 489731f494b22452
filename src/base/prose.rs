//! Tells the prose of a Markdown text from its code, in which a mention or a keyword means nothing.

/// The stretches of `text` outside code spans and fences.
pub fn prose(text: &str) -> Vec<&str> {
    let mut stretches = Vec::new();
    let mut stretch_start = 0;
    let mut searched = 0;
    while let Some(opening) = next_backticks(text, searched) {
        searched = opening.end;
        let mut later =
            std::iter::successors(next_backticks(text, searched), |run| next_backticks(text, run.end));
        let code_end = match later.find(|run| run.len() == opening.len()) {
            Some(closing) => closing.end,
            // A fence that is left open runs to the end, while a lone backtick is just a character.
            None if opening.len() >= 3 => text.len(),
            None => continue,
        };
        stretches.push(&text[stretch_start..opening.start]);
        stretch_start = code_end;
        searched = code_end;
    }
    stretches.push(&text[stretch_start..]);
    stretches
}

/// The first run of backticks at or after `from`.
fn next_backticks(text: &str, from: usize) -> Option<std::ops::Range<usize>> {
    let start = from + text[from..].find('`')?;
    Some(start..start + text[start..].bytes().take_while(|byte| *byte == b'`').count())
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::base::fuzz;

    #[test]
    fn any_text_is_prose_until_its_first_backtick() {
        fuzz::check(&["`", "``", "```", "`a`"], |text| {
            let stretches = prose(text);
            assert!(text.starts_with(stretches[0]));
            assert!(stretches[0].len() >= text.find('`').unwrap_or(text.len()));
        });
    }
}
