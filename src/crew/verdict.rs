//! Reads the verdict out of a verifier's answer, however the model dressed it in Markdown.

use crate::tool::Verdict;

pub fn name(verdict: Verdict) -> &'static str {
    match verdict {
        Verdict::Pass => "PASS",
        Verdict::Fail => "FAIL",
        Verdict::Blocked => "BLOCKED",
    }
}

/// `text` under a first line that states `verdict`.
pub fn lead(verdict: Verdict, text: &str) -> String {
    format!("VERDICT: {}\n{text}", name(verdict))
}

/// The worst verdict that `answer` states, and the answer without those statements.
pub fn split(answer: &str) -> (Option<Verdict>, String) {
    let mut worst = None;
    let mut kept = String::new();
    let mut rest = answer;
    while !rest.is_empty() {
        if let Some((verdict, after)) = statement_at_start(rest) {
            worst = worst.max(Some(verdict));
            rest = after;
        }
        let line_length = rest.find('\n').map_or(rest.len(), |newline| newline + 1);
        kept += &rest[..line_length];
        rest = &rest[line_length..];
    }
    (worst, kept.trim().into())
}

/// The verdict that the first line of `text` states, and what follows it. A list marker or an emoji may
/// come first, and under a heading the verdict may stand on a later line.
fn statement_at_start(text: &str) -> Option<(Verdict, &str)> {
    let is_markup = |mark: char| mark.is_whitespace() || "*#_`>:".contains(mark);
    let (label, rest) =
        first_word(text.trim_start_matches(|mark: char| !mark.is_alphabetic() && mark != '\n'));
    if label != "verdict" {
        return None;
    }
    let (word, rest) = first_word(rest.trim_start_matches(is_markup));
    let verdict = match word.as_str() {
        "pass" | "passed" => Verdict::Pass,
        "fail" | "failed" | "fails" | "failing" | "failure" => Verdict::Fail,
        "blocked" => Verdict::Blocked,
        _ => return None,
    };
    Some((verdict, rest.trim_start_matches(|mark| mark != '\n' && is_markup(mark))))
}

/// The first word in lower case, and what follows it.
fn first_word(text: &str) -> (String, &str) {
    let length = text.find(|mark: char| !mark.is_alphabetic()).unwrap_or(text.len());
    (text[..length].to_lowercase(), &text[length..])
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::base::fuzz;

    #[test]
    fn a_verdict_is_found_under_its_markdown() {
        assert_eq!(split("Ran it.\n**Verdict:** FAILED\nx"), (Some(Verdict::Fail), "Ran it.\n\nx".into()));
        assert_eq!(split("## VERDICT: PASS all 3"), (Some(Verdict::Pass), "all 3".into()));
        assert_eq!(split("## Verdict\n\n**PASS**").0, Some(Verdict::Pass));
        assert_eq!(split("VERDICT: PASS for build\nVERDICT: FAIL for tests").0, Some(Verdict::Fail));
        for marker in ["- ", "2. ", "❌ ", "| "] {
            assert_eq!(split(&format!("VERDICT: PASS\n{marker}VERDICT: FAILS")).0, Some(Verdict::Fail));
        }
        for answer in ["It should pass", "Verdict: passing is not possible", "Verdict: failures none"] {
            assert_eq!(split(answer).0, None, "{answer}");
        }
    }

    #[test]
    fn nothing_before_a_fail_turns_it_into_a_pass() {
        fuzz::check(&["VERDICT", "Verdict\n", ": ", "PASS", "**", "#", "- ", "İ"], |text| {
            assert_eq!(split(&format!("{text}\nVERDICT: FAIL")).0, Some(Verdict::Fail));
        });
    }
}
