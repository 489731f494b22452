//! The fields of a streamed reply that myco does not act on, but that the server wants back.

use serde_json::{Map, Value};

use crate::model::draft::{self, is_void};
use crate::model::wire::Fault;

/// The field that holds the parts of a reply's content that are not text, such as Mistral's thinking.
pub const CONTENT_PARTS: &str = "content";

/// The fields of a list item that arrive in pieces. Any other field arrives whole, and perhaps several times.
const GROWING_FIELDS: &[&str] = &["text", "summary", "thinking"];

#[derive(Default)]
pub struct Opaque(Map<String, Value>);

impl Opaque {
    /// Adds one delta's piece of the field `name`.
    pub fn add(&mut self, name: &str, more: Value) -> Result<(), Fault> {
        match (self.0.get_mut(name), more) {
            (Some(Value::String(text)), Value::String(more)) => *text += &more,
            (Some(Value::Array(items)), Value::Array(more)) => add_items(items, more)?,
            (Some(Value::Object(fields)), Value::Object(more)) => fields.extend(more),
            (_, more) => {
                draft::check_room(self.0.len())?;
                let whole = match more {
                    Value::Array(more) => {
                        let mut items = Vec::new();
                        add_items(&mut items, more)?;
                        items.into()
                    }
                    other => other,
                };
                self.0.insert(name.into(), whole);
            }
        }
        Ok(())
    }

    /// The fields to store, if there are any.
    pub fn finish(mut self) -> Option<Value> {
        // OpenRouter sends its reasoning twice, and wants only the signed form back.
        if self.0.contains_key("reasoning_details") {
            self.0.shift_remove("reasoning");
        }
        (!self.0.is_empty()).then(|| self.0.into())
    }
}

fn add_items(items: &mut Vec<Value>, more: Vec<Value>) -> Result<(), Fault> {
    for item in more {
        match (items.last_mut(), item) {
            (Some(Value::Object(last)), Value::Object(fragment)) if continues(last, &fragment) => {
                join(last, fragment)?;
            }
            (_, item) => {
                draft::check_room(items.len())?;
                items.push(item);
            }
        }
    }
    Ok(())
}

/// Encrypted items come whole, in `data`. An item with text is over once its signature has come.
fn continues(last: &Map<String, Value>, fragment: &Map<String, Value>) -> bool {
    let has = |item: &Map<String, Value>, field: &str| item.get(field).is_some_and(|value| !is_void(value));
    let is_same_item = ["type", "index"].iter().all(|field| last.get(*field) == fragment.get(*field));
    let begins_another = has(last, "signature")
        && last.get("signature") != fragment.get("signature")
        && GROWING_FIELDS.iter().any(|field| has(fragment, field));
    is_same_item && !fragment.contains_key("data") && !begins_another
}

fn join(item: &mut Map<String, Value>, fragment: Map<String, Value>) -> Result<(), Fault> {
    let brings_signature = fragment.get("signature").is_some_and(|signature| !is_void(signature));
    for (field, value) in fragment {
        let grows = GROWING_FIELDS.contains(&field.as_str());
        match (item.get_mut(&field), value) {
            (Some(_), value) if is_void(&value) => {}
            // LiteLLM can repeat the whole text together with its signature.
            (Some(known), value) if brings_signature && *known == value => {}
            (Some(Value::String(text)), Value::String(more)) if grows => *text += &more,
            (Some(Value::Array(items)), Value::Array(more)) if grows => add_items(items, more)?,
            (_, value) => {
                item.insert(field, value);
            }
        }
    }
    Ok(())
}
