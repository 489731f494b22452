//! Variables in MCP settings: `${NAME}`, `${NAME:-default}`, and OpenCode's `{env:NAME}` and `{file:path}`.

use std::path::Path;

use serde_json::Value;

use super::layer::{self, Layer};
use super::{Environment, environment};
use crate::base::{Site, files};

const MAX_VALUE_BYTES: usize = 64 << 10;

/// What cannot be filled in stays as written, with a warning.
pub fn expand(layer: &mut Layer, env: &Environment, site: &Site) {
    let dir = layer.file.parent().unwrap_or(&site.cwd);
    let mut problems = Vec::new();
    for entry in layer.entries.iter_mut().filter(|entry| entry.path[0] == "mcp") {
        let mut causes = Vec::new();
        let values = match &mut entry.value {
            Value::Array(items) => items.as_mut_slice(),
            other => std::slice::from_mut(other),
        };
        for value in values {
            if let Value::String(text) = value {
                *text = fill(text, |reference| look_up(reference, env, site, dir), &mut causes);
            }
        }
        problems.extend(causes.iter().map(|cause| entry.problem(format!("{cause}; left as written"))));
    }
    layer.warnings.extend(layer::warnings(&site.show(&layer.file), &problems));
}

type Found = Option<Result<String, String>>;

fn fill(text: &str, look_up: impl Fn(&str) -> Found, causes: &mut Vec<String>) -> String {
    let mut filled = String::new();
    for piece in text.split_inclusive('}') {
        let brace = piece.rfind('{').filter(|_| piece.ends_with('}') && filled.len() < MAX_VALUE_BYTES);
        let start = brace.map(|brace| brace - usize::from(piece[..brace].ends_with('$')));
        match start.and_then(|start| Some((start, look_up(&piece[start..piece.len() - 1])?))) {
            Some((start, Ok(value))) => filled.extend([&piece[..start], &value]),
            unfilled => {
                causes.extend(unfilled.and_then(|(_, found)| found.err()));
                filled.push_str(piece);
            }
        }
    }
    filled
}

/// `None` for braces that are no reference, as in JSON or a shell's `${1%.*}`.
fn look_up(reference: &str, env: &Environment, site: &Site, dir: &Path) -> Found {
    if let Some(path) = reference.strip_prefix("{file:") {
        let file = if path.starts_with('~') { site.resolve(path) } else { dir.join(path) };
        let bytes = files::read_bytes(&file, MAX_VALUE_BYTES as u64).map_err(|error| format!("{error:#}"));
        return Some(bytes.map(|bytes| String::from_utf8_lossy(&bytes).trim().into()));
    }
    let inner = ["${env:", "{env:", "${"].iter().find_map(|opening| reference.strip_prefix(opening))?;
    let (name, default) = inner.split_once(":-").map_or((inner, None), |(name, rest)| (name, Some(rest)));
    let value = env.get(name).or(default).map(Into::into);
    environment::is_name(name).then(|| value.ok_or_else(|| format!("the variable {name} is not set")))
}
