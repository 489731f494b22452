//! A call's input as the model wrote it: checked against the tool's schema, then read into its type.

use anyhow::{Result, anyhow, bail};
use serde::de::DeserializeOwned;
use serde::de::value::MapDeserializer;
use serde_json::{Map, Value};

use crate::base::text;

/// Fields in which an empty string is a value, and does not mean "not given".
const FREE_TEXT: [&str; 7] =
    ["file_text", "old_str", "new_str", "insert_text", "stdin", "scratchpad", "query"];

/// Remarks that models add out of habit. They say nothing of what is to be done, or where.
const HARMLESS: [&str; 8] =
    ["description", "explanation", "justification", "reason", "comment", "thought", "summary", "activeForm"];

/// The same for the items of a list, such as todos.
const HARMLESS_IN_ITEMS: [&str; 2] = ["id", "priority"];

/// A field of myco's, and what models are known to call it.
const OTHER_NAMES: [(&str, &[&str]); 5] = [
    ("host", &["hostname", "hosts", "machine", "remote", "server", "target", "node"]),
    ("cwd", &["workdir", "dir", "directory", "working_directory", "working_dir", "path"]),
    ("path", &["file_path", "filepath", "file", "filename", "dir", "directory"]),
    ("command", &["cmd", "script"]),
    ("new_str", &["new_string", "new_text", "replacement", "content"]),
];

/// Refuses a field that `schema` lacks, at any depth. If it were dropped, the call would do something
/// other than what was meant, such as run in another folder or on another machine.
pub fn check_fields(schema: &Value, input: &Value) -> Result<()> {
    check_value(schema, input, false)
}

/// Reads a call's input. Null means absent, as does an empty string anywhere but in free text.
pub fn parse<T: DeserializeOwned>(input: &Value) -> Result<T> {
    let Some(fields) = input.as_object() else {
        bail!("the input must be a JSON object with the fields of the tool's schema");
    };
    let given = fields.iter().filter(|(name, value)| {
        !value.is_null() && (value.as_str() != Some("") || FREE_TEXT.contains(&name.as_str()))
    });
    let fields = MapDeserializer::new(given.map(|(name, value)| (name.as_str(), value)));
    serde_path_to_error::deserialize(fields)
        .map_err(|error| anyhow!("bad input: {error}. Check the tool's schema and call it again"))
}

fn check_value(schema: &Value, value: &Value, is_item: bool) -> Result<()> {
    if let Value::Array(items) = value {
        return items.iter().try_for_each(|item| check_value(&schema["items"], item, true));
    }
    // An object whose schema lists no properties, as an MCP call's arguments, may hold anything.
    let (Some(fields), Some(known)) = (value.as_object(), schema["properties"].as_object()) else {
        return Ok(());
    };
    for (name, value) in fields {
        let is_harmless =
            HARMLESS.contains(&name.as_str()) || (is_item && HARMLESS_IN_ITEMS.contains(&name.as_str()));
        match known.get(name) {
            Some(field) => check_value(field, value, is_item)?,
            None if value.is_null() || is_harmless => {}
            None => bail!("nothing was done: {}", unknown_field(name, known)),
        }
    }
    Ok(())
}

fn unknown_field(name: &str, known: &Map<String, Value>) -> String {
    let problem = format!("this tool has no field `{}`", text::one_line(name, 60));
    if known.is_empty() {
        return format!("{problem}. Call it without any");
    }
    let names: Vec<&str> = known.keys().map(String::as_str).collect();
    match meant_field(name, &names) {
        Some(meant) => format!("{problem}; use `{meant}`. Its fields are: {}", names.join(", ")),
        None => format!("{problem}. Its fields are: {}", names.join(", ")),
    }
}

/// The field that `name` most likely stands for: a known other name, or the same word spelt differently.
fn meant_field<'a>(name: &str, fields: &[&'a str]) -> Option<&'a str> {
    let letters = |word: &str| word.replace(['_', '-'], "").to_lowercase();
    let written = letters(name);
    fields.iter().copied().find(|field| {
        let others = OTHER_NAMES.iter().find(|(own, _)| own == field).map_or(&[][..], |(_, others)| others);
        letters(field) == written || others.iter().any(|other| letters(other) == written)
    })
}
