//! A call's input as the model wrote it: put into myco's terms, checked against the tool's schema, and
//! read into its type. A field is honoured or the call is refused; none is dropped in silence.

mod fields;
mod habits;
mod shell_patch;
mod values;

use anyhow::{Result, anyhow, bail};
use serde::de::DeserializeOwned;
use serde::de::value::MapDeserializer;
use serde_json::Value;

pub use self::habits::tool_named;
use super::ToolSpec;

/// Fields in which an empty string is a value, and does not mean "not given".
const FREE_TEXT: [&str; 7] =
    ["file_text", "old_str", "new_str", "insert_text", "stdin", "scratchpad", "query"];

/// A call whose tool and fields have myco's names, and whose values have the schema's types.
pub struct Understood {
    pub tool: String,
    pub input: Value,
}

/// Models are trained on other agents' tools, and a refusal costs a round. So whatever can mean only one
/// thing is taken to mean that. `tools` are those that the caller has.
pub fn understand(name: &str, input: &Value, tools: &[ToolSpec]) -> Result<Understood> {
    let find = |name: &str| tools.iter().find(|spec| spec.name == name);
    let mut call = habits::Draft::new(name, input, tools)?;
    // Some fields call for another tool, as a patch in a shell command does. That tool's fields are
    // then read in their turn.
    let mut read_as = None;
    while read_as.as_ref() != Some(&call.tool) {
        read_as = Some(call.tool.clone());
        let Some(spec) = find(&call.tool) else {
            bail!("you have no tool `{}`, which this call needs", call.tool)
        };
        fields::rename(&spec.schema, &mut call.fields)?;
        values::convert_fields(&spec.schema, &mut call.fields)?;
        call.follow_habits(spec, tools)?;
        if call.tool == spec.name {
            fields::refuse_unknown(&spec.schema, &mut call.fields, false)?;
        }
    }
    Ok(Understood { tool: call.tool, input: call.fields.into() })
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

/// Whether `value` asks for nothing. Some models fill in every field that they do not need with one of these.
pub fn is_blank(value: &Value) -> bool {
    match value {
        Value::Null => true,
        Value::Bool(flag) => !flag,
        Value::Number(number) => number.as_f64() == Some(0.0),
        Value::String(text) => text.is_empty(),
        Value::Array(items) => items.is_empty(),
        Value::Object(fields) => fields.is_empty(),
    }
}

/// Whether two names are the same but for letter case, dashes and underscores.
fn is_same_word(one: &str, other: &str) -> bool {
    let letters = |word: &str| word.replace(['_', '-', ' '], "").to_lowercase();
    letters(one) == letters(other)
}
