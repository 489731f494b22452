//! Turns what a server answers with into text and images for the model.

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
const MAX_VALUES_COMPARED: usize = 1000;

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct ToolResult {
    content: Option<Vec<Value>>,
    structured_content: Option<Value>,
    is_error: Option<bool>,
}

#[derive(Deserialize)]
struct ResourceResult {
    contents: Vec<Resource>,
}

#[derive(Deserialize)]
struct PromptResult {
    messages: Vec<PromptMessage>,
}

#[derive(Deserialize)]
struct PromptMessage {
    role: String,
    content: Value,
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

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Resource {
    uri: String,
    mime_type: Option<String>,
    text: Option<String>,
    blob: Option<String>,
}

/// Collects the images of one result, and gives the text that stands for each part of it.
#[derive(Default)]
struct Renderer {
    images: Vec<Image>,
}

pub fn of_tool_result(result: Value) -> Result<ToolOutput, Failure> {
    let result = ToolResult::deserialize(result).map_err(|error| Failure::malformed("tools/call", error))?;
    let mut renderer = Renderer::default();
    let mut parts: Vec<_> = result.content.iter().flatten().map(|block| renderer.block(block)).collect();
    if let Some(structured) = result.structured_content {
        let json = structured.to_string();
        let repeats_images = !renderer.images.is_empty() && json.len() > MAX_BYTES_BESIDE_IMAGES;
        let repeats_text = !parts.is_empty() && is_said_in(&structured, &parts.join("\n"));
        if !repeats_images && !repeats_text {
            parts.push(json);
        }
    }
    let text = if parts.is_empty() { "The tool returned nothing.".into() } else { parts.join("\n") };
    Ok(ToolOutput { is_error: result.is_error == Some(true), ..renderer.finish(text) })
}

pub fn of_resource(result: Value) -> Result<ToolOutput, Failure> {
    let result =
        ResourceResult::deserialize(result).map_err(|error| Failure::malformed("resources/read", error))?;
    let mut renderer = Renderer::default();
    let parts: Vec<_> = result.contents.into_iter().map(|resource| renderer.resource(resource)).collect();
    Ok(renderer.finish(if parts.is_empty() { "The resource is empty.".into() } else { parts.join("\n") }))
}

/// A prompt becomes one message of the user's, in which any words for the assistant are marked as such.
pub fn of_prompt(result: Value) -> Result<ToolOutput, Failure> {
    let result =
        PromptResult::deserialize(result).map_err(|error| Failure::malformed("prompts/get", error))?;
    let is_dialogue = result.messages.iter().any(|message| message.role != "user");
    let mut renderer = Renderer::default();
    let mut parts = Vec::new();
    for PromptMessage { role, content } in &result.messages {
        let text = renderer.block(content);
        parts.push(if is_dialogue { format!("[{role}]\n{text}") } else { text });
    }
    Ok(renderer.finish(parts.join("\n\n")))
}

impl Renderer {
    fn block(&mut self, block: &Value) -> String {
        match Block::deserialize(block) {
            Ok(Block::Text { text }) => text,
            Ok(Block::Image { data }) => self.attach("image", &data),
            Ok(Block::Audio) => "[audio left out]".into(),
            Ok(Block::ResourceLink { uri, name }) => {
                format!("[{}]({uri})", name.as_deref().unwrap_or("link"))
            }
            Ok(Block::Resource { resource }) => self.resource(resource),
            Err(_) => text::clip(&block.to_string(), 1000).into_owned(),
        }
    }

    fn resource(&mut self, resource: Resource) -> String {
        let Resource { uri, mime_type, text, blob } = resource;
        let blob = blob.unwrap_or_default();
        if let Some(text) = text {
            return format!("[{uri}]\n{text}");
        }
        let is_text = mime_type.is_some_and(|kind| kind.starts_with("text/") || kind.ends_with("json"));
        if is_text && let Ok(bytes) = decode(&blob) {
            return format!("[{uri}]\n{}", text::decode(&bytes));
        }
        self.attach(&uri, &blob)
    }

    fn attach(&mut self, label: &str, base64: &str) -> String {
        match image(base64) {
            Ok(_) if self.images.len() == MAX_IMAGES => {
                format!("[{label} left out: a result holds {MAX_IMAGES} at most]")
            }
            Ok(image) => {
                self.images.push(image);
                format!("[{label} attached]")
            }
            Err(error) => format!("[{label} left out: {error}]"),
        }
    }

    fn finish(self, text: String) -> ToolOutput {
        ToolOutput { text, images: self.images, ..ToolOutput::default() }
    }
}

/// The kind of image is taken from its bytes, since a provider refuses a whole request over a wrong one.
fn image(base64: &str) -> Result<Image> {
    Image::recognise(&decode(base64)?)?.context("it is not a PNG, JPEG, GIF or WebP")
}

fn decode(base64: &str) -> Result<Vec<u8>> {
    let base64: String = base64.split_whitespace().collect();
    let bytes = base64::engine::general_purpose::STANDARD_NO_PAD.decode(base64.trim_end_matches('='));
    bytes.ok().context("it is not base64")
}

/// Most servers repeat their structured result as text, but some only sum it up there.
fn is_said_in(structured: &Value, text: &str) -> bool {
    let has_no_room_for_more = text.len() > MAX_RESULT_BYTES;
    if has_no_room_for_more || serde_json::from_str::<Value>(text).is_ok_and(|same| same == *structured) {
        return true;
    }
    let mut pending = vec![structured];
    for _ in 0..MAX_VALUES_COMPARED {
        match pending.pop() {
            None => break,
            Some(Value::Array(items)) => pending.extend(items),
            Some(Value::Object(fields)) => pending.extend(fields.values()),
            Some(Value::String(value)) if text.contains(value) => {}
            Some(Value::String(_)) => return false,
            Some(value) if text.contains(&value.to_string()) => {}
            Some(_) => return false,
        }
    }
    true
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
            let output =
                of_tool_result(json!({"content": content, "structuredContent": structured})).unwrap();
            assert_eq!(output.text, expected);
        }
    }

    #[test]
    fn a_structured_result_stands_beside_an_image_unless_it_is_as_long_as_one() {
        let content = json!([{"type": "image", "data": "R0lGODlhAQABAAAAACwAAAAAAQABAAACAkQBADs="}]);
        let text = |caption: &str| {
            of_tool_result(json!({"content": content, "structuredContent": [caption]})).unwrap().text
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
        let output = of_tool_result(json!({"content": content})).unwrap();
        let expected = "[image left out: it is not a PNG, JPEG, GIF or WebP]\n[audio left out]\n\
                        {\"type\":\"hologram\"}\n[file:///a]\nkept";
        assert_eq!((output.text.as_str(), output.images.len()), (expected, 0));
    }
}
