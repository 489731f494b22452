//! How two texts differ.
//!
//! Every comparison goes through [`steps`]. The library's `TextDiff` would be shorter to call, but it
//! compiles the algorithm six times over, which costs the small host 400 kB.

use std::time::{Duration, Instant};

use similar::udiff::UnifiedHunkHeader;
use similar::{Algorithm, DiffOp, DiffTag};

/// Past this, the steps are still right but no longer the fewest.
const MAX_TIME: Duration = Duration::from_secs(1);
const CONTEXT_LINES: usize = 3;
/// The share of their characters that two words must have in common to be taken for one another.
const MIN_LIKENESS: f32 = 0.75;

/// The steps that turn `old` into `new`, with those that keep a stretch as it is.
pub fn steps(old: &[&str], new: &[&str]) -> Vec<DiffOp> {
    similar::capture_diff_slices_deadline(Algorithm::Myers, old, new, Some(Instant::now() + MAX_TIME))
}

/// [`steps`] by character.
pub fn character_steps(old: &str, new: &str) -> Vec<DiffOp> {
    let old: Vec<&str> = old.split_inclusive(|_| true).collect();
    let new: Vec<&str> = new.split_inclusive(|_| true).collect();
    steps(&old, &new)
}

/// The name that `word` is most likely a slip of. Of equally near names, the first in the alphabet.
pub fn closest<'a>(word: &str, names: &[&'a str]) -> Option<&'a str> {
    let length = word.chars().count();
    let likeness =
        |name: &str| similar::diff_ratio(&character_steps(word, name), length, name.chars().count());
    // Looking for each character is far quicker than a comparison, and rules out most of a large folder.
    let shared = |name: &str| name.chars().filter(|character| word.contains(*character)).count();
    let may_be_near =
        |name: &&&str| 2.0 * shared(name) as f32 >= MIN_LIKENESS * (length + name.chars().count()) as f32;
    let near = names
        .iter()
        .filter(may_be_near)
        .map(|name| (likeness(name), *name))
        .filter(|(share, _)| *share >= MIN_LIKENESS);
    near.max_by(|one, other| one.0.total_cmp(&other.0).then(other.1.cmp(one.1))).map(|(_, name)| name)
}

/// The hunks of a unified diff.
pub fn unified(old: &str, new: &str) -> String {
    let old: Vec<&str> = old.split_inclusive('\n').collect();
    let new: Vec<&str> = new.split_inclusive('\n').collect();
    let mut diff = String::new();
    for hunk in similar::group_diff_ops(steps(&old, &new), CONTEXT_LINES) {
        diff += &format!("{}\n", UnifiedHunkHeader::new(&hunk));
        for step in hunk {
            if step.tag() == DiffTag::Equal {
                add_lines(&mut diff, ' ', &old[step.old_range()]);
            } else {
                add_lines(&mut diff, '-', &old[step.old_range()]);
                add_lines(&mut diff, '+', &new[step.new_range()]);
            }
        }
    }
    diff
}

fn add_lines(diff: &mut String, sign: char, lines: &[&str]) {
    for line in lines {
        diff.push(sign);
        diff.push_str(line);
        if !line.ends_with('\n') {
            diff.push_str("\n\\ No newline at end of file\n");
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_diff_has_context_and_names_a_missing_last_newline() {
        let expected = "@@ -2,4 +2,4 @@\n b\n c\n d\n-e\n+é\n\\ No newline at end of file\n";
        assert_eq!(unified("a\nb\nc\nd\ne\n", "a\nb\nc\nd\né"), expected);
        assert_eq!(unified("", "a\n"), "@@ -0,0 +1 @@\n+a\n");
        assert_eq!(unified("a\n", "a\n"), "");
    }

    #[test]
    fn the_closest_name_must_be_close() {
        assert_eq!(closest("scuot", &["sage", "scout"]), Some("scout"));
        assert_eq!(closest("forge", &["sage", "scout"]), None);
    }
}
