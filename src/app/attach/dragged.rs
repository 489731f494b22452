//! Images that the user dragged into the terminal, which types their paths as a shell would need them.

use std::path::Path;

use crate::base::prose;

const EXTENSIONS: [&str; 5] = ["png", "jpg", "jpeg", "gif", "webp"];

/// The absolute paths in `text`, outside code, that are named like images. They may not exist.
pub fn image_paths(text: &str) -> Vec<String> {
    let mut paths = Vec::new();
    for stretch in prose(text) {
        let mut starts_word = true;
        for (offset, character) in stretch.char_indices() {
            if starts_word && let Some(path) = absolute_path(&stretch[offset..]) {
                let path = path.trim_end_matches(['.', ',', ';', ':', '!', '?']);
                let extension = Path::new(path).extension().unwrap_or_default();
                if EXTENSIONS.iter().any(|known| extension.eq_ignore_ascii_case(known)) {
                    paths.push(path.to_owned());
                }
            }
            starts_word = character.is_ascii_whitespace();
        }
    }
    paths
}

/// The absolute path with which `text` begins, in quotes or with backslashes.
fn absolute_path(text: &str) -> Option<String> {
    for quote in ['\'', '"'] {
        if let Some(rest) = text.strip_prefix(quote).filter(|rest| rest.starts_with('/')) {
            return rest.split_once(quote).map(|(path, _)| path.to_owned());
        }
    }
    if text.starts_with('/') { Some(first_word(text)) } else { None }
}

/// The word with which `text` begins, less the backslash before each space or mark in it. Only an ASCII
/// space ends it: macOS puts a narrow one in the name of each screenshot, and terminals do not escape that.
pub fn first_word(text: &str) -> String {
    let mut word = String::new();
    let mut characters = text.chars().peekable();
    while let Some(character) = characters.next_if(|next| !next.is_ascii_whitespace()) {
        let escaped =
            characters.next_if(|next| character == '\\' && (*next == ' ' || next.is_ascii_punctuation()));
        word.push(escaped.unwrap_or(character));
    }
    word
}
