//! The values of flags that name a file, or that must have a certain form.

use std::path::Path;

use anyhow::{Context, Result};

use crate::base::{files, text};
use crate::schema::Schema;

const MAX_FILE_BYTES: u64 = 1 << 20;

/// The text of the file that `flag` names.
pub fn file_text(flag: &str, path: &Path) -> Result<String> {
    let text = files::read_text(path, MAX_FILE_BYTES).with_context(|| flag.to_owned())?;
    text.with_context(|| format!("{flag}: there is no file {}", path.display()))
}

/// `value` is JSON, or the path of a file that holds it.
pub fn schema(value: &str, directory: &Path) -> Result<Schema> {
    let json = if value.trim_start().starts_with('{') {
        value.to_owned()
    } else {
        file_text("--json-schema", &directory.join(value))?
    };
    let root = text::from_json(&json).context("--json-schema is not JSON")?;
    Schema::new(root).context("--json-schema")
}

/// An id becomes a file's name, so only a UUID will do.
pub fn session_id(value: &str) -> Result<String> {
    let id =
        uuid::Uuid::try_parse(value).ok().context("--session-id takes a UUID, as `uuidgen` prints one")?;
    Ok(id.to_string())
}
