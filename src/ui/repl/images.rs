//! Images that are pasted or dropped into the prompt. Each becomes a mention of a file on this machine.

use std::path::{Path, PathBuf};

use anyhow::Result;
use tempfile::TempDir;

use crate::base::{Site, files, short_id};
use crate::call::LOCAL;
use crate::tool::Image;
use crate::ui::terminal::clipboard;

const EXTENSIONS: [&str; 5] = ["png", "jpg", "jpeg", "gif", "webp"];

#[derive(Default)]
pub struct Images {
    /// Holds the clipboard's images until myco ends.
    folder: Option<TempDir>,
}

impl Images {
    /// Saves the clipboard's image, and returns the mention of it.
    pub fn take_from_clipboard(&mut self, site: &Site) -> Result<String> {
        let folder = match &mut self.folder {
            Some(folder) => folder,
            none => none.insert(TempDir::with_prefix("myco-")?),
        };
        // The inner folder is private, whatever the umask made of the outer one.
        let private = folder.path().join("pasted");
        files::create_private_dir(&private)?;
        let file = private.join(format!("{}.png", short_id()));
        clipboard::save_image(&file, site)?;
        // An image that no provider would take is refused now, and not once the message is written.
        let bytes = files::read_bytes(&file, Image::MAX_BYTES as u64)?;
        anyhow::ensure!(Image::recognise(&bytes)?.is_some(), "What the clipboard holds is no image.");
        Ok(mention(&file))
    }
}

/// The mention of the image that `pasted` names, in any of the forms in which terminals paste a dropped file.
pub fn dropped_image(pasted: &str) -> Option<String> {
    let bare = pasted.trim().trim_matches(['\'', '"']);
    let extension = bare.rsplit_once('.')?.1.to_lowercase();
    if !EXTENSIONS.contains(&extension.as_str()) || bare.contains(['"', '`', '\n']) {
        return None;
    }
    let path = match bare.strip_prefix("file://") {
        Some(encoded) => PathBuf::from(&*percent_encoding::percent_decode_str(encoded).decode_utf8().ok()?),
        None => PathBuf::from(bare.replace('\\', "")),
    };
    (path.is_absolute() && path.is_file()).then(|| mention(&path))
}

fn mention(file: &Path) -> String {
    format!("@\"{LOCAL}:{}\"", file.display())
}
