//! Other agents' tools, and those of their fields that need more than a new name to become ours.
//! None of this is in the schemas, where every request would pay for it.

use std::path::Path;

use anyhow::{Context, Result, bail, ensure};
use serde_json::{Map, Value, json};

use super::values::{as_boolean, as_integer, parsed};
use super::{fields, is_blank, is_same_word, shell_patch};
use crate::base::text;
use crate::tool::{BASH, EDITOR, PATCH, ToolSpec};

/// Other agents' names, the tool of ours that does the same, and the editor's command for it.
const OTHER_TOOLS: [(&[&str], &str, Option<&str>); 10] = [
    (&["shell", "shell_command", "exec_command", "run_shell_command"], BASH, None),
    (&["read", "read_file", "view_image", "ls", "list_dir"], EDITOR, Some("view")),
    (&["write", "write_file"], EDITOR, Some("create")),
    (&["edit", "multi_edit"], EDITOR, Some("str_replace")),
    (&["str_replace_editor", "text_editor"], EDITOR, None),
    (&["patch"], PATCH, None),
    (&["update_plan"], "todo_write", None),
    (&["task", "agent"], "subagent", None),
    (&["ask_user_question"], "ask_user", None),
    (&["fetch"], "web_fetch", None),
];

/// A call on its way into myco's terms.
pub struct Draft {
    pub tool: String,
    pub fields: Map<String, Value>,
}

impl Draft {
    pub fn new(name: &str, input: &Value, tools: &[ToolSpec]) -> Result<Self> {
        let Some((tool, command)) = tool_named(name, tools) else {
            if let Some(call) = Self::of_mcp_tool(name, input, tools) {
                return Ok(call);
            }
            let names: Vec<_> = tools.iter().map(|spec| spec.name.as_str()).collect();
            bail!("you have no tool `{}`. Yours are: {}", text::one_line(name, 100), names.join(", "));
        };
        let input = match input {
            // A model that learnt this tool as free text sends the patch with no JSON around it.
            Value::String(patch) if tool == PATCH && patch.trim_start().starts_with("***") => {
                json!({"input": patch})
            }
            // Some servers encode the object twice.
            other => parsed(other).unwrap_or_else(|| other.clone()),
        };
        let Value::Object(fields) = input else {
            bail!("the input was not a valid JSON object, so nothing ran. Send it again");
        };
        let mut call = Self { tool: tool.into(), fields };
        if let Some(command) = command {
            fields::set(&mut call.fields, "command", command.into(), name)?;
        }
        Ok(call)
    }

    /// Claude Code names each tool of an MCP server `mcp__SERVER__TOOL`.
    fn of_mcp_tool(name: &str, input: &Value, tools: &[ToolSpec]) -> Option<Self> {
        let (server, tool) = name.strip_prefix("mcp__")?.split_once("__")?;
        let spec = tools.iter().find(|spec| spec.name == "mcp")?;
        let mut fields = Map::new();
        fields.insert("server".into(), server.into());
        fields.insert("tool".into(), tool.into());
        fields.insert("arguments".into(), input.clone());
        Some(Self { tool: spec.name.clone(), fields })
    }

    /// Rewrites what other agents' versions of the tool take. This may turn it into a call of another tool.
    pub fn follow_habits(&mut self, spec: &ToolSpec, tools: &[ToolSpec]) -> Result<()> {
        if spec.schema["properties"]["timeout_ms"].is_object() {
            self.timeout()?;
        }
        match spec.name.as_str() {
            BASH => self.bash(tools.iter().any(|spec| spec.name == PATCH)),
            EDITOR => self.editor(),
            "grep" => self.grep(),
            "subagent" | "background_task" => self.subagent(),
            "ask_user" => self.question(),
            "web_fetch" => {
                // Claude Code has a second model answer `prompt` from the page. Here the caller gets the page.
                self.take("prompt");
                self.drop_if("format", |format| format == "markdown" || format == "text");
                Ok(())
            }
            _ => Ok(()),
        }
    }

    fn timeout(&mut self) -> Result<()> {
        for name in ["timeout", "timeout_seconds", "timeout_secs"] {
            let Some(count) = self.take_integer(name)? else { continue };
            // Claude Code's `timeout` is in milliseconds and others' in seconds. Nobody means less than a second.
            let is_in_seconds = name != "timeout" || count < 1000;
            let milliseconds = if is_in_seconds { count.saturating_mul(1000) } else { count };
            self.set("timeout_ms", milliseconds, name)?;
        }
        Ok(())
    }

    fn bash(&mut self, has_patch_tool: bool) -> Result<()> {
        if let Some(Value::Array(words)) = self.fields.get("command") {
            let script = script_of(words).context("nothing was done: `command` is one string")?;
            self.fields.insert("command".into(), script.into());
        }
        if self.take_boolean("run_in_background")? == Some(true) {
            self.drop_if("action", |action| action == "exec");
            self.set("action", "start", "run_in_background")?;
        }
        // Codex's, on how soon and how much of the output comes back. The command is the same without them.
        self.take("yield_time_ms");
        self.take("max_output_tokens");
        self.drop_if("sandbox_permissions", |value| value == "use_default");
        for name in ["tty", "login", "dangerouslyDisableSandbox", "with_escalated_permissions"] {
            self.drop_if(name, is_blank);
        }
        if has_patch_tool { self.patch_in_shell() } else { Ok(()) }
    }

    fn patch_in_shell(&mut self) -> Result<()> {
        let is_exec = self.text("action").is_none_or(|action| action == "exec");
        let Some(script) = self.text("command").filter(|_| is_exec) else { return Ok(()) };
        let Some(found) = shell_patch::find(script)? else { return Ok(()) };
        let cwd = match (self.text("cwd"), found.dir) {
            (Some(cwd), Some(dir)) if !dir.starts_with('~') => {
                Some(Path::new(cwd).join(dir).display().to_string())
            }
            (cwd, dir) => dir.or(cwd).map(String::from),
        };
        let patch = found.patch.to_owned();
        self.fields.retain(|_, value| !is_blank(value));
        for name in ["command", "action", "timeout_ms", "idle_ms"] {
            self.take(name);
        }
        self.fields.insert("input".into(), patch.into());
        self.fields.insert("cwd".into(), cwd.into());
        self.tool = PATCH.into();
        Ok(())
    }

    fn editor(&mut self) -> Result<()> {
        if self.text("command").is_none() {
            let has = |name: &str| self.fields.get(name).is_some_and(|value| !is_blank(value));
            // The editor refuses text in any field that the chosen command does not use.
            let command = if has("old_str") || has("edits") {
                "str_replace"
            } else if has("insert_text") {
                "insert"
            } else if has("file_text") {
                "create"
            } else {
                "view"
            };
            self.fields.insert("command".into(), command.into());
        }
        if self.text("command") != Some("view") {
            return Ok(());
        }
        let offset = self.take_integer("offset")?;
        let limit = self.take_integer("limit")?.filter(|count| *count > 0);
        if offset.is_some() || limit.is_some() {
            ensure!(
                offset.is_none_or(|line| line >= 0),
                "lines count from the top. For the last ones, use tail"
            );
            let first = offset.unwrap_or(1).max(1);
            self.set("view_range", [first, limit.map_or(-1, |count| first + count - 1)], "offset")?;
        }
        let first = self.take_integer("start_line")?;
        let last = self.take_integer("end_line")?;
        if first.is_some() || last.is_some() {
            self.set("view_range", [first.unwrap_or(1), last.unwrap_or(-1)], "start_line")?;
        }
        Ok(())
    }

    fn grep(&mut self) -> Result<()> {
        // Lines are always numbered.
        self.take("-n");
        self.drop_if("offset", is_blank);
        if let Some(is_sensitive) = self.take_boolean("case_sensitive")? {
            self.set("ignore_case", !is_sensitive, "case_sensitive")?;
        }
        match self.take("output_mode") {
            Some(mode) if mode == "files_with_matches" => self.set("files_only", true, "output_mode")?,
            Some(mode) if mode != "content" => {
                bail!(
                    "nothing was done: there is no `output_mode` {mode}. Use `files_only`, or grep -c in bash"
                )
            }
            _ => {}
        }
        if let Some(kind) = self.take("type") {
            let mut types = ignore::types::TypesBuilder::new();
            let definitions = types.add_defaults().definitions();
            let definition = definitions.iter().find(|definition| kind == definition.name());
            let definition =
                definition.with_context(|| format!("there is no file `type` {kind}; use `glob`"))?;
            self.set("glob", format!("{{{}}}", definition.globs().join(",")), "type")?;
        }
        Ok(())
    }

    fn subagent(&mut self) -> Result<()> {
        if self.take_boolean("run_in_background")? == Some(true) {
            self.tool = "background_task".into();
        }
        Ok(())
    }

    /// Claude Code sends a list of questions, whose options are objects.
    fn question(&mut self) -> Result<()> {
        if let Some(questions) = self.take("questions") {
            let Some([Value::Object(only)]) = questions.as_array().map(Vec::as_slice) else {
                bail!("nothing was asked: give one `question`, with its `choices`, in each call");
            };
            for (name, value) in only {
                match name.as_str() {
                    "options" => self.set("choices", value.clone(), name)?,
                    "multiSelect" => self.set("multiple", value.clone(), name)?,
                    _ => self.set(name, value.clone(), name)?,
                }
            }
        }
        // A word or two of title for the question.
        self.take("header");
        for choice in self.fields.get_mut("choices").and_then(Value::as_array_mut).into_iter().flatten() {
            match (choice["label"].as_str(), choice["description"].as_str()) {
                (Some(label), None | Some("")) => *choice = label.into(),
                (Some(label), Some(description)) => *choice = format!("{label}: {description}").into(),
                (None, _) => {}
            }
        }
        Ok(())
    }

    fn text(&self, name: &str) -> Option<&str> {
        self.fields.get(name)?.as_str().filter(|text| !text.is_empty())
    }

    fn set(&mut self, name: &str, value: impl Into<Value>, written: &str) -> Result<()> {
        fields::set(&mut self.fields, name, value.into(), written)
    }

    /// Removes a field, and gives its value unless that is null or empty.
    fn take(&mut self, name: &str) -> Option<Value> {
        self.fields.shift_remove(name).filter(|value| !value.is_null() && value != "")
    }

    fn take_integer(&mut self, name: &str) -> Result<Option<i64>> {
        let Some(value) = self.take(name) else { return Ok(None) };
        as_integer(&value).map(Some).with_context(|| format!("nothing was done: `{name}` is a whole number"))
    }

    fn take_boolean(&mut self, name: &str) -> Result<Option<bool>> {
        let Some(value) = self.take(name) else { return Ok(None) };
        as_boolean(&value).map(Some).with_context(|| format!("nothing was done: `{name}` is true or false"))
    }

    /// Removes a field that asks for what happens anyway. With any other value it stays, and is refused.
    fn drop_if(&mut self, name: &str, is_the_default: impl Fn(&Value) -> bool) {
        if self.fields.get(name).is_some_and(is_the_default) {
            self.fields.shift_remove(name);
        }
    }
}

/// The one of `tools` that `name` stands for, and the editor's command if the name implies one.
pub fn tool_named<'a>(name: &str, tools: &'a [ToolSpec]) -> Option<(&'a str, Option<&'static str>)> {
    let mut own_names = tools.iter().map(|spec| spec.name.as_str());
    if let Some(own) = own_names.clone().find(|own| *own == name) {
        return Some((own, None));
    }
    // GPT models see their tools in a namespace.
    let name = name.strip_prefix("functions.").unwrap_or(name);
    if let Some(own) = own_names.clone().find(|own| is_same_word(own, name)) {
        return Some((own, None));
    }
    let (_, tool, command) =
        OTHER_TOOLS.iter().find(|(others, ..)| others.iter().any(|other| is_same_word(other, name)))?;
    Some((own_names.find(|own| own == tool)?, *command))
}

/// The script for a command that Codex would take as a list of words.
fn script_of(words: &[Value]) -> Option<String> {
    let words: Vec<&str> = words.iter().map(Value::as_str).collect::<Option<_>>()?;
    match words.as_slice() {
        ["bash" | "/bin/bash", "-c" | "-lc", script] => Some((*script).into()),
        ["apply_patch", patch] => Some(format!("apply_patch <<'END OF PATCH'\n{patch}\nEND OF PATCH")),
        // One string is either a whole script or a program's name, and runs the same as both.
        [script] => Some((*script).into()),
        // Several strings could be the words of one command, or several commands.
        [program, ..] if program.contains(char::is_whitespace) => None,
        _ => Some(words.iter().map(|word| quoted(word)).collect::<Vec<_>>().join(" ")),
    }
}

fn quoted(word: &str) -> String {
    let is_plain = |character: char| character.is_ascii_alphanumeric() || "_-./:,+@%".contains(character);
    if !word.is_empty() && word.chars().all(is_plain) {
        word.into()
    } else {
        format!("'{}'", word.replace('\'', r"'\''"))
    }
}
