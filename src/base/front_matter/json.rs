//! A value with all that is nested in it as JSON, for fields whose shape another part of myco knows.

use serde_json::Value as Json;

use super::{Fields, Value, indent, join_scalar, scalar};

/// Deeper than any field that myco reads. What lies below stays text.
const MAX_DEPTH: usize = 8;

impl Value<'_> {
    pub fn to_json(&self) -> Json {
        self.to_json_at(0)
    }

    fn to_json_at(&self, depth: usize) -> Json {
        if self.is_block() {
            let lines: Vec<&str> = self.below.iter().map(|line| line.trim()).collect();
            let joint = if self.inline.starts_with('|') { "\n" } else { " " };
            return lines.join(joint).trim().into();
        }
        let first_line = self.lines().next().unwrap_or_default();
        if depth < MAX_DEPTH {
            if first_line.starts_with("- ") && scalar::uncomment(self.inline).is_empty() {
                return dashed_items(&self.below).iter().map(|item| item_to_json(item, depth + 1)).collect();
            }
            let fields = self.fields();
            if !fields.is_empty() {
                return fields_to_json(&fields, depth + 1);
            }
        }
        let text = join_scalar(self.lines().collect());
        if first_line.starts_with('[') {
            return serde_json::from_str(&text).unwrap_or_else(|_| self.list_of_phrases().into());
        }
        if first_line.starts_with(['"', '\'']) {
            return text.into();
        }
        match serde_json::from_str(&text) {
            Ok(plain @ (Json::Bool(_) | Json::Number(_))) => plain,
            _ => text.into(),
        }
    }
}

fn fields_to_json(fields: &Fields, depth: usize) -> Json {
    fields.iter().map(|(key, value)| (key, value.to_json_at(depth))).collect()
}

/// The lines of each item of a list, with a space in place of the dash that opens it.
fn dashed_items(lines: &[&str]) -> Vec<Vec<String>> {
    let mut items: Vec<Vec<String>> = Vec::new();
    let mut margin = usize::MAX;
    for line in lines {
        if line.trim_start().starts_with("- ") && indent(line) <= margin {
            margin = indent(line);
            items.push(vec![line.replacen('-', " ", 1)]);
        } else if let Some(item) = items.last_mut() {
            item.push((*line).to_owned());
        }
    }
    items
}

fn item_to_json(lines: &[String], depth: usize) -> Json {
    Value { inline: "", below: lines.iter().map(String::as_str).collect() }.to_json_at(depth)
}
