//! myco's calls in Claude Code's terms, which are those that rules and hooks are written in.

use std::path::Path;

use serde_json::{Map, Value, json};

use crate::base::Site;
use crate::call::{Effect, KnownAs, Plan, Subject, Target};
use crate::tool::{BASH, EDITOR, ToolOutput};

/// Pairs of one of myco's fields and Claude Code's name for it.
type Renamings = &'static [(&'static str, &'static str)];

/// The tools that are one of Claude Code's whatever their input.
const COUNTERPARTS: [(&str, &str, Renamings); 10] = [
    (BASH, "Bash", &[("timeout_ms", "timeout")]),
    ("job", "Bash", &[("timeout_ms", "timeout")]),
    ("grep", "Grep", &[("ignore_case", "-i"), ("max_results", "head_limit")]),
    ("glob", "Glob", &[]),
    ("subagent", "Agent", &[("agent", "subagent_type")]),
    ("background_task", "Agent", &[("agent", "subagent_type")]),
    ("todo_write", "TodoWrite", &[]),
    ("skill", "Skill", &[("name", "skill")]),
    ("web_fetch", "WebFetch", &[]),
    ("ask_user", "AskUserQuestion", &[]),
];
const EDITOR_FIELDS: Renamings = &[
    ("path", "file_path"),
    ("file_text", "content"),
    ("old_str", "old_string"),
    ("new_str", "new_string"),
    ("insert_text", "new_string"),
];

/// Claude Code's name for the tool `name` as a whole, if it has one.
pub fn tool_name(name: &str) -> Option<&'static str> {
    COUNTERPARTS.iter().find(|(own, ..)| *own == name).map(|(_, theirs, _)| *theirs)
}

/// The call as a whole. A tool with no counterpart keeps its own name and fields.
pub fn known_as(plan: &Plan, input: &Value) -> KnownAs {
    let subject = plan.targets.first().map(|target| &target.subject);
    if let Some(Subject::Mcp { server, tool: Some(tool) }) = subject {
        let arguments =
            input.get("arguments").filter(|it| it.is_object()).cloned().unwrap_or_else(|| json!({}));
        return KnownAs { name: format!("mcp__{}__{tool}", server.replace('.', "_")), input: arguments };
    }
    if plan.name == EDITOR {
        return editor_call(input);
    }
    let own = || KnownAs { name: plan.name.clone(), input: input.clone() };
    let Some((_, name, renamings)) = COUNTERPARTS.iter().find(|(own, ..)| *own == plan.name) else {
        return own();
    };
    let mut fields = renamed(input, renamings);
    match (*name, subject) {
        ("Bash", Some(Subject::Command { line, .. })) => {
            fields.insert("command".into(), line.as_str().into());
            if plan.job.is_some() {
                fields.insert("run_in_background".into(), true.into());
            }
        }
        // To read from a shell, or to wait for a job, runs nothing.
        ("Bash", _) => return own(),
        ("Agent", Some(Subject::Agent(role))) => {
            fields.insert("subagent_type".into(), role.as_str().into());
            fields.entry("description").or_insert_with(|| plan.title.detail.as_str().into());
        }
        _ => {}
    }
    KnownAs { name: name.to_string(), input: fields.into() }
}

/// What hooks are shown of one target, whose host has `site`. A patch or a copy is a call for each file.
pub fn calls_of(whole: &KnownAs, target: &Target, site: &Site) -> Vec<KnownAs> {
    let Subject::Paths(paths) = &target.subject else { return vec![whole.clone()] };
    let for_file = |path: &String| {
        let mut call = whole.clone();
        if call.input.get("file_path").is_none() {
            call.name = if target.effect == Effect::Write { "Edit" } else { "Read" }.into();
        }
        call.input["file_path"] = site.resolve(Path::new(path)).to_string_lossy().into();
        call
    };
    paths.iter().map(for_file).collect()
}

/// myco's input for a call that a hook has changed from `shown` to `updated`.
pub fn updated_input(plan: &Plan, input: &Value, shown: &KnownAs, updated: &Value) -> Value {
    let mut own = input.clone();
    if shown.name.starts_with("mcp__") {
        own["arguments"] = updated.clone();
        return own;
    }
    let counterpart = COUNTERPARTS.iter().find(|(name, ..)| *name == plan.name);
    let renamings =
        if plan.name == EDITOR { EDITOR_FIELDS } else { counterpart.map_or(&[][..], |(.., it)| it) };
    let changed = updated
        .as_object()
        .into_iter()
        .flatten()
        .filter(|(field, value)| shown.input.get(field) != Some(value));
    for (field, value) in changed {
        let own_names = || renamings.iter().filter(|(_, theirs)| theirs == field).map(|(own, _)| *own);
        let name = own_names().find(|name| input.get(name).is_some()).or(own_names().next()).unwrap_or(field);
        // What is typed into a shell was shown as its command.
        let is_typed =
            name == "command" && input["stdin"].is_string() && input["stdin"] == shown.input["command"];
        own[if is_typed { "stdin" } else { name }] = value.clone();
    }
    own
}

/// The `tool_response` of `call`. myco keeps a command's output and errors together, as `stdout`.
pub fn response(call: &KnownAs, output: &ToolOutput) -> Value {
    let (input, text) = (&call.input, &output.text);
    let path = &input["file_path"];
    match call.name.as_str() {
        "Bash" => json!({"stdout": text, "stderr": "", "interrupted": false}),
        "Read" => json!({"type": "text", "file": {"filePath": path, "content": text}}),
        "Write" => json!({"type": "create", "filePath": path, "content": input["content"]}),
        "Edit" | "MultiEdit" => {
            json!({"filePath": path, "oldString": input["old_string"], "newString": input["new_string"]})
        }
        "Agent" => json!({"status": "completed", "content": [{"type": "text", "text": text}]}),
        name if name.starts_with("mcp__") => json!([{"type": "text", "text": text}]),
        _ => json!({"content": text}),
    }
}

/// The text within a `tool_response` that a hook has changed.
pub fn text_of(response: &Value) -> String {
    let inner = ["/stdout", "/file/content", "/content", "/text"].iter().find_map(|it| response.pointer(it));
    match (response, inner) {
        (Value::String(text), _) => text.clone(),
        (Value::Array(blocks), _) => blocks.iter().map(text_of).collect::<Vec<_>>().join("\n"),
        (_, Some(inner)) => text_of(inner),
        (other, None) => other.to_string(),
    }
}

fn editor_call(input: &Value) -> KnownAs {
    let mut fields = renamed(input, EDITOR_FIELDS);
    let name = match fields.remove("command").as_ref().and_then(Value::as_str) {
        Some("view") => {
            if let (Some(first), Some(last)) =
                (input["view_range"][0].as_i64(), input["view_range"][1].as_i64())
            {
                fields.insert("offset".into(), first.into());
                fields.extend(
                    (last >= first)
                        .then(|| ("limit".into(), (last.abs_diff(first).saturating_add(1)).into())),
                );
            }
            "Read"
        }
        Some("create") => "Write",
        _ => {
            if let Some(Value::Array(edits)) = fields.get_mut("edits") {
                // A script that knows only single edits still sees all the text.
                let all = |field| {
                    edits
                        .iter()
                        .filter_map(|edit: &Value| edit[field].as_str())
                        .collect::<Vec<_>>()
                        .join("\n")
                };
                let (old, new) = (all("old_str"), all("new_str"));
                for edit in edits {
                    *edit = renamed(edit, EDITOR_FIELDS).into();
                }
                fields.extend([("old_string".into(), old.into()), ("new_string".into(), new.into())]);
            }
            fields.entry("old_string").or_insert("".into());
            fields.entry("new_string").or_insert("".into());
            fields.entry("replace_all").or_insert(false.into());
            "Edit"
        }
    };
    KnownAs { name: name.into(), input: fields.into() }
}

/// The fields of `input` under Claude Code's names. A hook finds the host beside the input, not in it.
fn renamed(input: &Value, renamings: Renamings) -> Map<String, Value> {
    let mut fields = Map::new();
    for (field, value) in input.as_object().into_iter().flatten() {
        if field != "host" && !value.is_null() {
            let theirs = renamings.iter().find(|(own, _)| own == field).map(|(_, theirs)| *theirs);
            fields.insert(theirs.unwrap_or(field).into(), value.clone());
        }
    }
    fields
}
