//! Characters that a model cannot tell from plain ones, such as the narrow space in the name of a macOS
//! screenshot. It writes the plain one, and then cannot see why its path or its search has missed.

use std::path::{Path, PathBuf};

use similar::DiffTag;

use crate::base::{Site, compare};

/// How many names of a folder are compared with a missing one.
const MAX_SIBLINGS: usize = 5000;

/// The ASCII space, dash or quote that `character` looks like, or else `character` itself.
pub fn plain(character: char) -> char {
    match character {
        '\u{a0}' | '\u{2000}'..='\u{200a}' | '\u{202f}' | '\u{205f}' | '\u{3000}' => ' ',
        '\u{2010}'..='\u{2015}' | '\u{2212}' => '-',
        '\u{2018}'..='\u{201b}' => '\'',
        '\u{201c}'..='\u{201f}' => '"',
        other => other,
    }
}

pub fn plain_text(text: &str) -> String {
    text.chars().map(plain).collect()
}

/// Names the first difference between `real` and `written` that involves a character beyond ASCII, as in
/// `U+00A0 (a no-break space) where yours has ' '`. `written` may be only a part of `real`.
pub fn difference(real: &str, written: &str) -> Option<String> {
    let real_characters: Vec<char> = real.chars().collect();
    let written_characters: Vec<char> = written.chars().collect();
    for operation in compare::character_steps(real, written) {
        let (tag, in_real, in_written) = operation.as_tag_tuple();
        let is_outside_written =
            in_written.is_empty() && [0, written_characters.len()].contains(&in_written.start);
        // More than a letter and its accent is an ordinary difference, which the model can see for itself.
        if tag == DiffTag::Equal || is_outside_written || in_real.len().max(in_written.len()) > 2 {
            continue;
        }
        let theirs = &real_characters[in_real];
        let ours = &written_characters[in_written];
        if !theirs.iter().chain(ours).all(char::is_ascii) {
            return Some(format!("{} where yours has {}", spell(theirs), spell(ours)));
        }
    }
    None
}

/// The path that exists, if `missing` differs from just one only by look-alike characters.
/// It looks on this machine.
pub fn real_spelling(missing: &Path) -> Option<PathBuf> {
    let mut real = PathBuf::new();
    for part in missing {
        if real.join(part).symlink_metadata().is_ok() {
            real.push(part);
            continue;
        }
        let wanted = plain_text(part.to_str()?);
        let mut names = names_in(&real);
        names.retain(|name| plain_text(name) == wanted);
        let [only] = names.as_slice() else { return None };
        real.push(only);
    }
    if real == missing { None } else { Some(real) }
}

/// A sentence to follow "there is no such file", with the name that was probably meant. It is empty
/// if no name comes close.
pub fn suggestion(site: &Site, missing: &Path) -> String {
    // This reads folders of this machine.
    if site.plain_sh().is_some() {
        return String::new();
    }
    // The first part of the path that does not exist is the misspelt one.
    let Some(misspelt) = missing.ancestors().take_while(|path| path.symlink_metadata().is_err()).last()
    else {
        return String::new();
    };
    let wanted = misspelt.file_name().unwrap_or_default().to_string_lossy();
    let names = names_in(misspelt.parent().unwrap_or(misspelt));
    let names: Vec<&str> = names.iter().map(String::as_str).collect();

    let simplified = |name: &str| plain_text(name).to_lowercase();
    let same_but_for_look = names.iter().copied().find(|name| simplified(name) == simplified(&wanted));
    let Some(close) = same_but_for_look.or_else(|| compare::closest(&wanted, &names)) else {
        return String::new();
    };
    let mut sentence = if misspelt == missing {
        format!(". Its folder has {close}")
    } else {
        format!(". There is no folder {wanted} on the way to it, but there is {close}")
    };
    if let Some(difference) = difference(close, &wanted) {
        sentence += &format!(", with {difference}");
    }
    sentence
}

fn names_in(folder: &Path) -> Vec<String> {
    let Ok(entries) = folder.read_dir() else { return Vec::new() };
    entries.flatten().take(MAX_SIBLINGS).filter_map(|entry| entry.file_name().into_string().ok()).collect()
}

fn spell(characters: &[char]) -> String {
    if characters.is_empty() {
        return "nothing".into();
    }
    let names: Vec<String> = characters.iter().map(|character| name(*character)).collect();
    names.join(" and ")
}

/// As in `U+00A0 (a no-break space)`.
pub fn name(character: char) -> String {
    if character.is_ascii() {
        return format!("{character:?}");
    }
    let meaning = match character {
        '\u{a0}' => "a no-break space".into(),
        '\u{202f}' => "a narrow no-break space".into(),
        '\u{ad}' | '\u{200b}'..='\u{200f}' | '\u{2060}' | '\u{feff}' => "invisible".into(),
        '\u{300}'..='\u{36f}' => "a combining accent".into(),
        _ if character.is_whitespace() => "an unusual space".into(),
        _ => character.to_string(),
    };
    format!("U+{:04X} ({meaning})", u32::from(character))
}
