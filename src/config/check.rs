//! Whether one setting, taken alone, fits [`Settings`].

use serde_json::{Value, json};

use super::document::Setting;
use super::{Settings, environment, guards};
use crate::call::LOCAL;

/// Keeps every duration within what a clock can add.
const MAX_NUMBER: f64 = 1e9;
/// A host's `init` travels in a variable, and Linux limits the size of each.
const MAX_INIT_BYTES: usize = 16 << 10;
/// The keys for which zero has no meaning.
const ABOVE_ZERO: [&str; 8] = [
    "context_window",
    "heartbeat_secs",
    "max_concurrent",
    "max_output_tokens",
    "startup_timeout_secs",
    "stream_idle_secs",
    "timeout_minutes",
    "timeout_secs",
];

pub struct Flaw {
    /// How many names of the setting's path lead to the flaw. An unknown table is one flaw, whatever is in it.
    pub depth: usize,
    pub cause: String,
}

pub fn check(setting: &Setting) -> Result<(), Flaw> {
    if let Some(outcome) = guards::check(setting) {
        return outcome;
    }
    check_type(&setting.path, setting.value.clone())?;
    match objection(setting) {
        Some(cause) => Err(Flaw { depth: setting.path.len(), cause: cause.into() }),
        None => Ok(()),
    }
}

pub fn is_glob(pattern: &str) -> bool {
    globset::Glob::new(pattern).is_ok()
}

fn is_group_name(name: &str) -> bool {
    let is_plain = name.chars().all(|letter| letter.is_alphanumeric() || "-_.".contains(letter));
    is_plain && !name.is_empty() && name != LOCAL
}

/// Reads a config that holds `value` at `path` and nothing else.
fn check_type(path: &[String], value: Value) -> Result<(), Flaw> {
    let alone = path.iter().rev().fold(value, |inner, name| json!({name: inner}));
    let mut unknown_at = None;
    let parsed = serde_ignored::deserialize::<_, _, Settings>(alone, |path| unknown_at = Some(depth(&path)));
    if let Err(error) = parsed {
        return Err(Flaw { depth: path.len(), cause: in_plain_words(&error.to_string()) });
    }
    match unknown_at {
        Some(depth) => {
            let cause = "unknown key (see myco --help config)".into();
            Err(Flaw { depth: depth.min(path.len()), cause })
        }
        None => Ok(()),
    }
}

/// What is wrong with a value that has the right type.
fn objection(setting: &Setting) -> Option<&'static str> {
    match (&setting.names()[..], &setting.value) {
        (["hosts", host, ..], _) if !is_glob(host) => Some("not a host name or a glob"),
        (["groups", name], _) if !is_group_name(name) => {
            Some("a group's name has only letters, digits, `-`, `_` and `.`, and is not `local`")
        }
        (["hosts", _, "init"], Value::String(lines))
            if lines.len() > MAX_INIT_BYTES || lines.contains('\0') =>
        {
            Some("expected at most 16 KiB of shell with no NUL; keep longer lines in a file there")
        }
        // serde would read a list as a table's values in order.
        (_, Value::Array(_)) if check_type(&setting.path, json!({})).is_ok() => {
            Some("expected a table, not a list")
        }
        (["env", name], _) if !environment::is_name(name) => Some("not the name of a variable"),
        ([.., "api_key_env"], Value::String(name)) if !environment::is_name(name) => {
            Some("expected the name of a variable, not the key itself")
        }
        ([.., name], Value::Number(number)) => match number.as_f64().unwrap_or(f64::MAX) {
            ..=0.0 if ABOVE_ZERO.contains(name) => Some("expected a number above 0"),
            0.0..=MAX_NUMBER => None,
            _ => Some("expected a number from 0 to 1000000000"),
        },
        _ => None,
    }
}

/// How many keys lead to `path`.
fn depth(path: &serde_ignored::Path) -> usize {
    use serde_ignored::Path::{Map, NewtypeStruct, NewtypeVariant, Root, Seq, Some};
    match path {
        Root => 0,
        Map { parent, .. } => depth(parent) + 1,
        Seq { parent, .. } | Some { parent } | NewtypeStruct { parent } | NewtypeVariant { parent } => {
            depth(parent)
        }
    }
}

/// serde's complaint, without the names of Rust's types.
fn in_plain_words(error: &str) -> String {
    let Some((found, expected)) = error.rsplit_once(", expected ") else { return error.into() };
    let expected = match expected {
        "f64" => "a number",
        "u64" | "usize" => "a whole number, 0 or more",
        "a boolean" => "true or false",
        "a sequence" => "a list in [ ]",
        "string or map" => "a string",
        table if table == "a map" || table.starts_with("struct ") => "a table",
        other => other,
    };
    // A value of the wrong type may be a secret, and is not repeated.
    match found.strip_prefix("unknown variant ") {
        Some(word) => format!("expected {expected}, not {word}"),
        None => format!("expected {expected}"),
    }
}
