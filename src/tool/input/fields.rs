//! The names of a call's fields: other agents' names for ours, and the refusal of those that stay unknown.

use anyhow::{Result, bail, ensure};
use serde_json::{Map, Value};

use super::is_same_word;
use crate::base::text;

type Fields = Map<String, Value>;

/// A field of myco's, and other names that can only mean it. They apply to every tool that has the field
/// and lacks one of that other name. `host` has none, because a wrong guess would run on the wrong machine.
const OTHER_NAMES: [(&str, &[&str]); 24] = [
    ("cwd", &["workdir", "working_directory", "working_dir"]),
    ("path", &["file_path", "filename", "target_file", "absolute_path", "dir_path", "directory"]),
    ("command", &["cmd"]),
    ("file_text", &["content", "contents"]),
    ("old_str", &["old_string", "old_text"]),
    ("new_str", &["new_string", "new_text"]),
    ("pattern", &["regex", "query", "glob_pattern"]),
    ("glob", &["include"]),
    ("ignore_case", &["-i", "case_insensitive"]),
    ("context", &["-C", "context_lines"]),
    ("before", &["-B", "before_context"]),
    ("after", &["-A", "after_context"]),
    ("files_only", &["-l", "files_with_matches"]),
    ("max_results", &["head_limit", "limit"]),
    ("limit", &["max_results"]),
    ("input", &["patch", "patch_text"]),
    ("offset", &["start_index"]),
    ("agent", &["subagent_type", "agent_type"]),
    ("todos", &["plan"]),
    ("content", &["step"]),
    ("name", &["skill"]),
    ("choices", &["options"]),
    ("multiple", &["multi_select"]),
    ("wait", &["block"]),
];

/// Names that probably mean a field of myco's. They are refused, and the refusal names that field.
const LIKELY_NAMES: [(&str, &[&str]); 5] = [
    ("host", &["hostname", "hosts", "machine", "remote", "server", "target", "node"]),
    ("cwd", &["dir", "directory", "path"]),
    ("path", &["file", "dir"]),
    ("command", &["script"]),
    ("new_str", &["replacement", "text"]),
];

/// Remarks that models add out of habit. They say nothing of what is to be done, or where.
const HARMLESS: [&str; 8] =
    ["description", "explanation", "justification", "reason", "comment", "thought", "summary", "activeForm"];

/// The same for the items of a list, such as todos.
const HARMLESS_IN_ITEMS: [&str; 2] = ["id", "priority"];

/// Gives each field that has another name the one in `schema`.
pub fn rename(schema: &Value, fields: &mut Fields) -> Result<()> {
    let Some(known) = schema["properties"].as_object() else { return Ok(()) };
    let unknown: Vec<String> = fields.keys().filter(|name| !known.contains_key(*name)).cloned().collect();
    for written in unknown {
        let own =
            known.keys().find(|own| is_same_word(own, &written) || is_listed(&OTHER_NAMES, own, &written));
        if let Some(own) = own
            && let Some(value) = fields.shift_remove(&written)
        {
            set(fields, own, value, &written)?;
        }
    }
    Ok(())
}

/// Sets `name` to a value that was given as `written`, unless the call gives it a different value too.
pub fn set(fields: &mut Fields, name: &str, value: Value, written: &str) -> Result<()> {
    let is_absent = |value: &Value| value.is_null() || value == "";
    match fields.get(name) {
        Some(given) if !is_absent(given) => ensure!(
            *given == value || is_absent(&value),
            "nothing was done: `{written}` and `{name}` disagree. Give only `{name}`"
        ),
        _ => {
            fields.insert(name.into(), value);
        }
    }
    Ok(())
}

/// Refuses a field that `schema` lacks, at any depth, and removes the harmless ones. If it were dropped,
/// the call would do something other than what was meant, such as run in another folder.
pub fn refuse_unknown(schema: &Value, fields: &mut Fields, is_item: bool) -> Result<()> {
    // An object whose schema lists no properties, as an MCP call's arguments, may hold anything.
    let Some(known) = schema["properties"].as_object() else { return Ok(()) };
    for (name, value) in fields.iter_mut() {
        let is_harmless =
            HARMLESS.contains(&name.as_str()) || (is_item && HARMLESS_IN_ITEMS.contains(&name.as_str()));
        match (known.get(name), value) {
            (Some(field), Value::Object(inner)) => refuse_unknown(field, inner, is_item)?,
            (Some(field), Value::Array(items)) => {
                for item in items.iter_mut().filter_map(Value::as_object_mut) {
                    refuse_unknown(&field["items"], item, true)?;
                }
            }
            (Some(_), _) | (None, Value::Null) => {}
            (None, _) if is_harmless => {}
            (None, _) => bail!("nothing was done: {}", unknown_field(name, known)),
        }
    }
    fields.retain(|name, _| known.contains_key(name));
    Ok(())
}

fn unknown_field(name: &str, known: &Fields) -> String {
    let problem = format!("this tool has no field `{}`", text::one_line(name, 60));
    if known.is_empty() {
        return format!("{problem}. Call it without any");
    }
    let names: Vec<&str> = known.keys().map(String::as_str).collect();
    match names.iter().find(|own| is_listed(&LIKELY_NAMES, own, name)) {
        Some(meant) => format!("{problem}; use `{meant}`. Its fields are: {}", names.join(", ")),
        None => format!("{problem}. Its fields are: {}", names.join(", ")),
    }
}

fn is_listed(table: &[(&str, &[&str])], own: &str, written: &str) -> bool {
    // Letter case matters in an option: -c is not -C.
    let is_match =
        |other: &&str| if other.starts_with('-') { *other == written } else { is_same_word(other, written) };
    table.iter().any(|(field, others)| *field == own && others.iter().any(is_match))
}
