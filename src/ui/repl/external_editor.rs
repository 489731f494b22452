//! Ctrl-G: writing the message in `$VISUAL` or `$EDITOR`.

use std::io::Write;

use anyhow::{Context, Result, ensure};

use crate::base::{Site, files};

const MAX_EDITED_BYTES: u64 = 10 << 20;

/// `text` as the user's editor left it.
pub fn edit(text: &str, site: &Site) -> Result<String> {
    let editor = site.env.get("VISUAL").or(site.env.get("EDITOR")).unwrap_or("vi");
    let mut file = tempfile::Builder::new().prefix("myco-").suffix(".md").tempfile()?;
    file.write_all(text.as_bytes()).context("cannot write the message to a temporary file")?;
    // The variable holds a shell command, as git takes it, so `code --wait` works.
    let script = format!("{editor} \"$1\"");
    let status = site.command("/bin/sh").args(["-c", &script, "sh"]).arg(file.path()).status()?;
    ensure!(
        status.success(),
        "`{editor}` failed ({status}), so the message is unchanged. Set EDITOR to choose another"
    );
    let edited = files::read_text(file.path(), MAX_EDITED_BYTES)?.unwrap_or_default();
    Ok(edited.trim_end().into())
}
