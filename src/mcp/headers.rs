//! What the modern era repeats in HTTP headers, so that a gateway can route without reading the body.

use anyhow::{Result, bail, ensure};
use base64::Engine;
use serde_json::Value;

use super::transport::{Era, MODERN_VERSION, Request};

const ANNOTATION: &str = "x-mcp-header";

/// An argument that its schema wants copied into a header.
#[derive(Debug)]
pub struct MirroredArgument {
    header: String,
    /// A JSON pointer into the arguments.
    pointer: String,
}

/// The headers for `request`, of which there are none in the legacy era.
pub fn of_modern(request: &Request) -> Vec<(String, String)> {
    if request.era != Era::Modern {
        return Vec::new();
    }
    let mut headers = vec![("MCP-Protocol-Version", MODERN_VERSION), ("Mcp-Method", request.method)];
    // Tools and prompts have names, and resources have URIs.
    if let Some(name) = request.params["name"].as_str().or(request.params["uri"].as_str()) {
        headers.push(("Mcp-Name", name));
    }
    headers.extend(request.mirrored.iter().map(|(name, value)| (name.as_str(), value.as_str())));
    headers.into_iter().map(|(name, value)| (name.into(), encode(value))).collect()
}

impl MirroredArgument {
    /// An error means that the tool must be left out.
    pub fn all_in(schema: &Value) -> Result<Vec<Self>> {
        let mut mirrors = Vec::new();
        collect(schema, "", &mut mirrors)?;
        ensure!(
            mirrors.len() == count_annotations(schema),
            "{ANNOTATION} stands on something that is not a property"
        );
        Ok(mirrors)
    }

    /// `None` where the argument is absent or null.
    pub fn header_for(&self, arguments: &Value) -> Option<(String, String)> {
        let value = match arguments.pointer(&self.pointer)? {
            Value::Null => return None,
            Value::String(text) => text.clone(),
            other => other.to_string(),
        };
        Some((self.header.clone(), value))
    }
}

fn collect(schema: &Value, pointer: &str, mirrors: &mut Vec<MirroredArgument>) -> Result<()> {
    for (name, property) in schema["properties"].as_object().into_iter().flatten() {
        let pointer = format!("{pointer}/{}", name.replace('~', "~0").replace('/', "~1"));
        collect(property, &pointer, mirrors)?;
        let Some(annotation) = property.get(ANNOTATION) else { continue };
        let Some(suffix) = annotation.as_str().filter(|suffix| is_token(suffix)) else {
            bail!("the {ANNOTATION} of `{name}` is not a header name");
        };
        let header = format!("Mcp-Param-{suffix}");
        let is_simple = !matches!(property["type"].as_str(), Some("number" | "object" | "array" | "null"));
        ensure!(is_simple, "`{name}` has {ANNOTATION} but is not a string, an integer or a boolean");
        ensure!(
            !mirrors.iter().any(|other| other.header.eq_ignore_ascii_case(&header)),
            "two arguments want {header}"
        );
        mirrors.push(MirroredArgument { header, pointer });
    }
    Ok(())
}

fn count_annotations(schema: &Value) -> usize {
    match schema {
        Value::Array(items) => items.iter().map(count_annotations).sum(),
        Value::Object(fields) => {
            usize::from(schema[ANNOTATION].is_string())
                + fields.values().map(count_annotations).sum::<usize>()
        }
        _ => 0,
    }
}

fn is_token(text: &str) -> bool {
    !text.is_empty() && text.chars().all(|c| c.is_ascii_alphanumeric() || "!#$%&'*+-.^_`|~".contains(c))
}

/// A value that a header cannot carry as it is goes in base64.
fn encode(value: &str) -> String {
    let looks_encoded = value.starts_with("=?base64?") && value.ends_with("?=");
    if value.bytes().all(|byte| matches!(byte, b' '..=b'~')) && value.trim() == value && !looks_encoded {
        return value.into();
    }
    format!("=?base64?{}?=", base64::engine::general_purpose::STANDARD.encode(value))
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;
    use crate::base::fuzz;

    #[test]
    fn a_value_that_a_header_cannot_carry_is_encoded() {
        assert_eq!(encode("us west-1"), "us west-1");
        assert_eq!(encode("a\r\nb"), "=?base64?YQ0KYg==?=");
        for value in ["é", " a", "=?base64?YQ==?="] {
            assert!(encode(value).starts_with("=?base64?") && encode(value) != value, "{value}");
        }
    }

    #[test]
    fn an_annotation_that_breaks_the_rules_is_an_error() {
        let field = |kind, header| json!({"type": kind, ANNOTATION: header});
        for properties in [
            json!({"a": field("string", "Two words")}),
            json!({"a": field("number", "A")}),
            json!({"a": field("null", "A")}),
            json!({"a": field("string", "A"), "b": field("string", "a")}),
            json!({"a": {"type": "array", "items": field("string", "A")}}),
        ] {
            assert!(MirroredArgument::all_in(&json!({"properties": properties})).is_err(), "{properties}");
        }
    }

    #[test]
    fn any_value_becomes_one_that_a_header_can_carry() {
        fuzz::check(&["=?base64?", "?=", "\t", "\x7f"], |value| {
            let encoded = encode(value);
            assert!(encoded.bytes().all(|byte| matches!(byte, b' '..=b'~')) && encoded.trim() == encoded);
        });
    }
}
