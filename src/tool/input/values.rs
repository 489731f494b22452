//! The values of a call's fields, where they have come as another type than the schema's. Servers for open
//! models often send numbers and lists as text, and parse the text of a JSON file into an object.

use std::path::Path;

use anyhow::Result;
use serde_json::{Map, Value};

use super::{fields, is_same_word};

/// A value that cannot be converted is left as it is, for the tool to refuse by name.
pub fn convert_fields(schema: &Value, fields: &mut Map<String, Value>) -> Result<()> {
    let path = fields.get("path").and_then(Value::as_str).unwrap_or_default();
    let extension = Path::new(path).extension().unwrap_or_default().to_ascii_lowercase();
    let is_json_file = extension == "json" || extension == "jsonc";
    for (name, value) in fields.iter_mut() {
        let is_file_content = name == "file_text" || name == "content";
        // In any other file, a list could as well be meant as its lines.
        let is_parsed_file = is_file_content && (value.is_object() || (value.is_array() && is_json_file));
        let field = &schema["properties"][name];
        if is_parsed_file && field["type"] == "string" {
            *value = format!("{value:#}\n").into();
        } else if !(name == "command" && value.is_number()) {
            // A number can be an id or a text to search for, but as a command it is a slip.
            convert(field, value)?;
        }
    }
    Ok(())
}

fn convert(schema: &Value, value: &mut Value) -> Result<()> {
    let converted = match schema["type"].as_str() {
        Some("integer") => integer(value),
        Some("boolean") => boolean(value),
        Some("string") => string(schema, value),
        Some("array") => list(schema, value),
        Some("object") => parsed(value).filter(Value::is_object),
        _ => None,
    };
    if let Some(converted) = converted {
        *value = converted;
    }
    match value {
        Value::Array(items) if schema["type"] == "array" => {
            for item in items {
                convert(&schema["items"], item)?;
            }
        }
        Value::Object(inner) if schema["properties"].is_object() => {
            fields::rename(schema, inner)?;
            convert_fields(schema, inner)?;
        }
        _ => {}
    }
    Ok(())
}

/// `"5000"` and `5000.0` too.
pub fn as_integer(value: &Value) -> Option<i64> {
    let number = match value {
        Value::String(text) => text.trim().parse().ok()?,
        other => other.as_f64()?,
    };
    // Beyond this, not every whole number is a float.
    const MAX_EXACT: f64 = (1u64 << 53) as f64;
    if number.fract() == 0.0 && number.abs() <= MAX_EXACT { Some(number as i64) } else { None }
}

/// `"true"` and `"False"` too.
pub fn as_boolean(value: &Value) -> Option<bool> {
    match value {
        Value::String(text) => text.trim().to_lowercase().parse().ok(),
        other => other.as_bool(),
    }
}

fn integer(value: &Value) -> Option<Value> {
    as_integer(value).map(Value::from)
}

fn boolean(value: &Value) -> Option<Value> {
    as_boolean(value).map(Value::from)
}

fn string(schema: &Value, value: &Value) -> Option<Value> {
    match value {
        // One of the schema's words in another spelling, such as `in-progress`.
        Value::String(text) => {
            let words = schema["enum"].as_array()?;
            words.iter().find(|word| word.as_str().is_some_and(|word| is_same_word(word, text))).cloned()
        }
        // A fraction is not converted, since 1.10 would come out as 1.1.
        Value::Number(number) if !number.is_f64() => Some(number.to_string().into()),
        _ => None,
    }
}

fn list(schema: &Value, value: &Value) -> Option<Value> {
    let item_type = schema["items"]["type"].as_str();
    let parsed = parsed(value);
    match (value, parsed) {
        (_, Some(items @ Value::Array(_))) => Some(items),
        // A lone item stands for a list of one.
        (Value::Object(_), _) if item_type == Some("object") => Some(vec![value.clone()].into()),
        (Value::String(text), _) if item_type == Some("string") && !text.is_empty() => {
            Some(vec![value.clone()].into())
        }
        (Value::String(text), _) if item_type == Some("integer") => {
            let numbers: Option<Vec<i64>> =
                text.split(',').map(|number| number.trim().parse().ok()).collect();
            numbers.map(Value::from)
        }
        _ => None,
    }
}

/// The JSON that a string holds.
pub fn parsed(value: &Value) -> Option<Value> {
    serde_json::from_str(value.as_str()?).ok()
}
