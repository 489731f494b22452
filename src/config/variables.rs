//! Variables in settings: `${NAME}`, `${NAME:-default}`, and OpenCode's `{env:NAME}` and `{file:path}`.

use std::path::Path;

use serde_json::Value;

use super::layer::Layer;
use super::{Environment, environment};
use crate::base::{Site, files, text};

const MAX_VALUE_BYTES: usize = 64 << 10;

/// Where variables get their values.
pub struct Variables<'a> {
    pub env: &'a Environment,
    pub site: &'a Site,
    /// What `{file:path}` is relative to: the folder of the file that holds the setting.
    pub dir: &'a Path,
}

/// Fills in the variables of the MCP settings in `layer`. A setting with one that has no value is marked.
pub fn fill_layer(layer: &mut Layer, env: &Environment, site: &Site) {
    let variables = Variables { env, site, dir: layer.file.parent().unwrap_or(&site.cwd) };
    for setting in layer.settings.iter_mut().filter(|setting| setting.path[0] == "mcp") {
        let mut causes = Vec::new();
        variables.fill_value(&mut setting.value, &mut causes);
        if !causes.is_empty() {
            let problem = setting.problem(causes.join("; "));
            setting.unfilled = Some(format!("{}:{}: {}", site.show(&layer.file), problem.line, problem.text));
        }
    }
}

impl Variables<'_> {
    /// `text` with its variables filled in, or why that cannot be done.
    pub fn fill(&self, text: &str) -> Result<String, String> {
        let mut filled = String::new();
        for piece in text.split_inclusive('}') {
            let (before, reference) = split_reference(piece);
            filled.push_str(before);
            match self.look_up(reference)? {
                Some(value) => filled.push_str(&value),
                None => filled.push_str(reference),
            }
            if filled.len() > MAX_VALUE_BYTES.max(text.len()) {
                return Err(format!("filled in, it is over {}", text::size(MAX_VALUE_BYTES as u64)));
            }
        }
        Ok(filled)
    }

    fn fill_value(&self, value: &mut Value, causes: &mut Vec<String>) {
        match value {
            Value::String(text) => match self.fill(text) {
                Ok(filled) => *text = filled,
                Err(cause) => causes.push(cause),
            },
            Value::Array(items) => {
                for item in items {
                    self.fill_value(item, causes);
                }
            }
            _ => {}
        }
    }

    /// `None` for braces that are no reference, as in JSON or a shell's `${1%.*}`.
    fn look_up(&self, reference: &str) -> Result<Option<String>, String> {
        let Some(reference) = reference.strip_suffix('}') else { return Ok(None) };
        if let Some(path) = reference.strip_prefix("{file:") {
            let file = if path.starts_with('~') { self.site.resolve(path) } else { self.dir.join(path) };
            let bytes =
                files::read_bytes(&file, MAX_VALUE_BYTES as u64).map_err(|error| format!("{error:#}"))?;
            return Ok(Some(text::decode(&bytes).trim().into()));
        }
        let openings = ["${env:", "{env:", "${"];
        let Some(inner) = openings.iter().find_map(|opening| reference.strip_prefix(opening)) else {
            return Ok(None);
        };
        let (name, default) = match inner.split_once(":-") {
            Some((name, default)) => (name, Some(default)),
            None => (inner, None),
        };
        if !environment::is_name(name) {
            return Ok(None);
        }
        // These are how Claude Code and VS Code name the project.
        if matches!(name, "CLAUDE_PROJECT_DIR" | "workspaceFolder") {
            return Ok(Some(self.site.project_root().to_string_lossy().into()));
        }
        match self.env.get(name).or(default) {
            Some(value) => Ok(Some(value.into())),
            None => Err(format!("the variable {name} is not set")),
        }
    }
}

/// Splits `piece` before its last `{` or `${`.
fn split_reference(piece: &str) -> (&str, &str) {
    let Some(brace) = piece.rfind('{') else { return (piece, "") };
    piece.split_at(if piece[..brace].ends_with('$') { brace - 1 } else { brace })
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::base::fuzz;

    #[test]
    fn any_text_before_a_variable_leaves_it_filled_in() {
        let site = Site::new(Path::new("/nowhere"), Path::new("/nowhere"));
        let mut env = Environment::default();
        env.set("A", "filled");
        let variables = Variables { env: &env, site: &site, dir: &site.cwd };
        fuzz::check(&["${", "{", "}", "$", "env:", "A", ":-", "{file:"], |text| {
            if let Ok(filled) = variables.fill(&format!("{text}${{A}}")) {
                assert!(filled.ends_with("filled"));
            }
        });
    }
}
