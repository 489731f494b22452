//! Turns the result of `tools/call` into text and images for the model.

use anyhow::{Context, Result};
use base64::Engine;
use serde::Deserialize;
use serde_json::Value;

use super::transport::Failure;
use crate::base::text;
use crate::tool::{Image, MAX_RESULT_BYTES, ToolOutput};

const MAX_IMAGES: usize = 8;
/// A longer structured result is taken to repeat the images, in base64.
const MAX_BYTES_BESIDE_IMAGES: usize = 4000;

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct CallResult {
    content: Option<Vec<Value>>,
    structured_content: Option<Value>,
    is_error: Option<bool>,
    result_type: Option<String>,
}

#[derive(Deserialize)]
#[serde(tag = "type", rename_all = "snake_case")]
enum Block {
    Text { text: String },
    Image { data: String },
    Audio,
    ResourceLink { uri: String, name: Option<String> },
    Resource { resource: Resource },
}

#[derive(Deserialize)]
struct Resource {
    #[serde(default)]
    uri: String,
    text: Option<String>,
    blob: Option<String>,
}

pub fn output_of(result: Value) -> Result<ToolOutput, Failure> {
    let result = CallResult::deserialize(result)
        .map_err(|error| Failure::Refused(format!("its result is not MCP: {error}")))?;
    if result.result_type.as_deref() == Some("input_required") {
        return Err(Failure::Refused(
            "it wants to ask a question before it goes on, which myco cannot pass on".into(),
        ));
    }
    let mut images = Vec::new();
    let mut parts: Vec<_> = result.content.iter().flatten().map(|block| render(block, &mut images)).collect();
    if let Some(structured) = result.structured_content
        && (images.is_empty() || structured.to_string().len() <= MAX_BYTES_BESIDE_IMAGES)
        && (parts.is_empty() || !is_said_in(&structured, &parts.join("\n")))
    {
        parts.push(structured.to_string());
    }
    let text = if parts.is_empty() { "The tool returned nothing.".into() } else { parts.join("\n") };
    Ok(ToolOutput { text, images, is_error: result.is_error == Some(true), ..ToolOutput::default() })
}

fn render(block: &Value, images: &mut Vec<Image>) -> String {
    let mut attach = |label: &str, base64: &str| match image(base64) {
        Ok(_) if images.len() == MAX_IMAGES => {
            format!("[{label} left out: a result holds {MAX_IMAGES} at most]")
        }
        Ok(image) => {
            images.push(image);
            format!("[{label} attached]")
        }
        Err(error) => format!("[{label} left out: {error}]"),
    };
    match Block::deserialize(block) {
        Ok(Block::Text { text }) => text,
        Ok(Block::Image { data }) => attach("image", &data),
        Ok(Block::Audio) => "[audio left out]".into(),
        Ok(Block::ResourceLink { uri, name }) => format!("[{}]({uri})", name.as_deref().unwrap_or("link")),
        Ok(Block::Resource { resource: Resource { uri, text: Some(text), .. } }) => {
            format!("[{uri}]\n{text}")
        }
        Ok(Block::Resource { resource }) => attach(&resource.uri, &resource.blob.unwrap_or_default()),
        Err(_) => text::clip(&block.to_string(), 1000).into_owned(),
    }
}

/// By its bytes, since a provider refuses the whole request over a wrong media type.
fn image(base64: &str) -> Result<Image> {
    let base64: String = base64.split_whitespace().collect();
    let bytes = base64::engine::general_purpose::STANDARD_NO_PAD.decode(base64.trim_end_matches('='));
    Image::recognise(&bytes.ok().context("it is not base64")?)?.context("it is not a PNG, JPEG, GIF or WebP")
}

/// Most servers repeat their structured result as text, but some only sum it up there.
fn is_said_in(structured: &Value, text: &str) -> bool {
    const LEAVES_COMPARED: usize = 1000;
    if text.len() > MAX_RESULT_BYTES
        || serde_json::from_str::<Value>(text).is_ok_and(|same| same == *structured)
    {
        return true;
    }
    let mut pending = vec![structured];
    let mut leaves = std::iter::from_fn(|| {
        loop {
            match pending.pop()? {
                Value::Array(items) => pending.extend(items),
                Value::Object(fields) => pending.extend(fields.values()),
                Value::String(leaf) => return Some(leaf.clone()),
                leaf => return Some(leaf.to_string()),
            }
        }
    })
    .take(LEAVES_COMPARED);
    leaves.all(|leaf| text.contains(&leaf))
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn a_structured_result_is_shown_unless_the_text_repeats_it() {
        for (text, structured, expected) in [
            (None, json!([1]), "[1]"),
            (Some("{ \"a\": \"x\\ny\" }"), json!({"a": "x\ny"}), "{ \"a\": \"x\\ny\" }"),
            (Some("x\ny"), json!({"result": "x\ny"}), "x\ny"),
            (Some("Found one"), json!({"id": 7}), "Found one\n{\"id\":7}"),
        ] {
            let content: Vec<_> = text.iter().map(|text| json!({"type": "text", "text": text})).collect();
            let output = output_of(json!({"content": content, "structuredContent": structured})).unwrap();
            assert_eq!(output.text, expected);
        }
    }

    #[test]
    fn a_structured_result_stands_beside_an_image_unless_it_is_as_long_as_one() {
        let content = json!([{"type": "image", "data": "R0lGODlhAQABAAAAACwAAAAAAQABAAACAkQBADs="}]);
        let text = |caption: &str| {
            output_of(json!({"content": content, "structuredContent": [caption]})).unwrap().text
        };
        assert_eq!(text("loss"), "[image attached]\n[\"loss\"]");
        assert_eq!(text(&"A".repeat(5000)), "[image attached]");
    }

    #[test]
    fn a_block_that_cannot_be_shown_is_named_and_costs_no_other() {
        let content = json!([
            {"type": "image", "data": "bm90IGFuIGltYWdl", "mimeType": "image/png"},
            {"type": "audio", "data": "AAAA"},
            {"type": "hologram"},
            {"type": "resource", "resource": {"uri": "file:///a", "text": "kept"}},
        ]);
        let output = output_of(json!({"content": content})).unwrap();
        let expected = "[image left out: it is not a PNG, JPEG, GIF or WebP]\n[audio left out]\n\
                        {\"type\":\"hologram\"}\n[file:///a]\nkept";
        assert_eq!((output.text.as_str(), output.images.len()), (expected, 0));
    }
}
