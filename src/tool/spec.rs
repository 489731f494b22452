//! A tool's name, description and input schema, as the model sees them.

use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct ToolSpec {
    pub name: String,
    pub description: String,
    pub schema: Value,
}

/// The JSON Schema of one input field.
pub struct Field(Value);

impl ToolSpec {
    pub fn new(name: &str, description: &str) -> Self {
        let schema = json!({"type": "object", "properties": {}});
        Self { name: name.into(), description: description.trim().into(), schema }
    }

    pub fn field_names(&self) -> Vec<String> {
        self.schema["properties"].as_object().into_iter().flat_map(|fields| fields.keys().cloned()).collect()
    }

    #[must_use]
    pub fn optional(mut self, name: &str, field: Field) -> Self {
        self.schema["properties"][name] = field.0;
        self
    }

    #[must_use]
    pub fn required(mut self, name: &str, field: Field) -> Self {
        match self.schema["required"].as_array_mut() {
            Some(names) => names.push(name.into()),
            None => self.schema["required"] = json!([name]),
        }
        self.optional(name, field)
    }
}

impl Field {
    pub fn string() -> Self {
        Self(json!({"type": "string"}))
    }

    pub fn integer() -> Self {
        Self(json!({"type": "integer"}))
    }

    pub fn boolean() -> Self {
        Self(json!({"type": "boolean"}))
    }

    /// An object with any fields.
    pub fn object() -> Self {
        Self(json!({"type": "object"}))
    }

    pub fn one_of(values: &[&str]) -> Self {
        Self(json!({"type": "string", "enum": values}))
    }

    pub fn list(item: Self) -> Self {
        Self(json!({"type": "array", "items": item.0}))
    }

    /// An object with just these fields, all required.
    pub fn record<const N: usize>(fields: [(&str, Self); N]) -> Self {
        let add = |spec: ToolSpec, (name, field)| spec.required(name, field);
        Self(fields.into_iter().fold(ToolSpec::new("", ""), add).schema)
    }

    /// Adds a field that may be left out to a [`Field::record`].
    #[must_use]
    pub fn with_optional(mut self, name: &str, field: Self) -> Self {
        self.0["properties"][name] = field.0;
        self
    }

    /// Every request pays for this text: add it only where the name does not say enough.
    #[must_use]
    pub fn about(mut self, description: &str) -> Self {
        self.0["description"] = description.into();
        self
    }
}
