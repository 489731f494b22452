//! Reading and writing a file the way the user's editor has it, where myco runs inside one.

use std::path::Path;

use super::document::Document;
use crate::base::{Cancel, OpenFiles, Site, text};

/// The file with the editor's unsaved changes, in the encoding and line ends of its `saved` bytes.
pub fn with_unsaved_changes(site: &Site, path: &Path, saved: Vec<u8>, cancel: &Cancel) -> Vec<u8> {
    let Some(editor) = editor_of(site) else { return saved };
    let document = Document::decode(&saved);
    let Some(saved_text) = text_of(&document) else { return saved };
    let Some(open_text) = (editor.read)(path, cancel) else { return saved };
    // Editors hand out their text with the line ends of their choice, which is no change.
    let open_text = text::without_bom(&open_text).replace("\r\n", "\n");
    if open_text == saved_text.replace("\r\n", "\n") { saved } else { document.rewritten(&open_text) }
}

/// Offers `bytes` to the editor as the file's new content. Says whether the editor took them.
pub fn write_through_editor(site: &Site, path: &Path, bytes: &[u8], cancel: &Cancel) -> bool {
    let Some(editor) = editor_of(site) else { return false };
    text_of(&Document::decode(bytes)).is_some_and(|text| (editor.write)(path, text, cancel))
}

/// The editor has only this machine's files.
fn editor_of(site: &Site) -> Option<&OpenFiles> {
    site.open_files.as_deref().filter(|_| site.plain_sh().is_none())
}

/// The protocol carries only Unicode text, which would spoil anything else.
fn text_of(document: &Document) -> Option<&str> {
    str::from_utf8(&document.body).ok().filter(|text| !text.contains('\0'))
}
