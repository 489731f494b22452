//! Puts myco's questions to the editor: as a request for permission, or as a form where it shows those.

use anyhow::{Result, bail, ensure};
use serde_json::{Map, json};

use super::calls;
use super::view::{ShownCall, View};
use super::wire::{
    CallContent, CallKind, CallState, CallStatus, FilledForm, Permission, PermissionOption,
    PermissionOutcome, RequestPermission, Update,
};
use crate::base::{Cancel, short_id, text};
use crate::event::{Answer, Consent, Form, Question};

/// A question as an editor's buttons.
struct Buttons {
    title: String,
    content: Vec<CallContent>,
    choices: Vec<(String, Consent)>,
}

/// `call` is the running call that the question is about.
pub fn put(view: &View, question: Question, call: Option<ShownCall>, cancel: &Cancel) -> Result<()> {
    let Question { title, form, reply, .. } = question;
    let answer = match form {
        Form::Approval { detail, is_diff, choices } => {
            let content = match &call {
                Some(call) if is_diff => calls::diff_content(&detail, &call.plan, &view.site),
                _ => vec![calls::verbatim(&detail)],
            };
            let choices = choices.into_iter().map(|choice| (choice.label, choice.consent)).collect();
            press(view, Buttons { title, content, choices }, call, cancel)?
        }
        Form::Ask { detail, choices, multiple, .. } if view.editor.capabilities().shows_forms() => {
            fill_in(view, format!("{title}\n\n{detail}").trim_end(), &choices, multiple, cancel)?
        }
        Form::Ask { detail, choices, .. } => {
            ensure!(!choices.is_empty(), "this editor has no form for typing an answer. It was: {title}");
            pick(view, title, vec![CallContent::markdown(detail)], choices, call, cancel)?
        }
        Form::Secret => {
            bail!("an editor has no hidden prompt, so run myco in a terminal for this. It was: {title}")
        }
        Form::Pick(choices) => pick(view, title, Vec::new(), choices, call, cancel)?,
    };
    if let Some(answer) = answer {
        // The asker may have been cancelled meanwhile.
        let _ = reply.send(answer);
    }
    Ok(())
}

/// One of `choices` as a button each, with one more to choose none.
fn pick(
    view: &View,
    title: String,
    content: Vec<CallContent>,
    choices: Vec<String>,
    call: Option<ShownCall>,
    cancel: &Cancel,
) -> Result<Option<Answer>> {
    let none = Answer::Choice(choices.len());
    let mut choices: Vec<_> = choices.into_iter().map(|label| (label, Consent::Once)).collect();
    choices.push(("None of these".into(), Consent::No));
    let answer = press(view, Buttons { title, content, choices }, call, cancel)?;
    Ok(answer.filter(|answer| *answer != none))
}

fn press(view: &View, buttons: Buttons, call: Option<ShownCall>, cancel: &Cancel) -> Result<Option<Answer>> {
    let Buttons { title, mut content, choices } = buttons;
    let mut tool_call = CallState::default();
    match &call {
        Some(call) => {
            tool_call.tool_call_id = call.id.clone();
            content.insert(0, CallContent::markdown(text::literal(&title)));
        }
        // An editor shows buttons only inside a call, so a question that belongs to none gets its own.
        None => {
            tool_call.tool_call_id = short_id();
            view.send(Update::ToolCall(CallState {
                tool_call_id: tool_call.tool_call_id.clone(),
                title: Some(title),
                kind: Some(CallKind::Other),
                ..CallState::default()
            }));
        }
    }
    let id = tool_call.tool_call_id.clone();
    tool_call.content = Some(content);
    let mut options = Vec::new();
    for (index, (name, consent)) in choices.into_iter().enumerate() {
        let kind = match consent {
            Consent::No => "reject_once",
            Consent::Once => "allow_once",
            Consent::Lasting => "allow_always",
        };
        options.push(PermissionOption { option_id: index.to_string(), name, kind });
    }
    let count = options.len();
    let request = RequestPermission { session_id: &view.session_id, tool_call, options };
    let answer = view.editor.request::<Permission>("session/request_permission", request, cancel);
    if call.is_none() {
        let status = Some(CallStatus::Completed);
        view.send(Update::ToolCallChanged(CallState { tool_call_id: id, status, ..CallState::default() }));
    }
    Ok(match answer?.outcome {
        PermissionOutcome::Selected { option_id } => {
            option_id.parse().ok().filter(|index| *index < count).map(Answer::Choice)
        }
        PermissionOutcome::Cancelled => None,
    })
}

/// A form with the choices, if there are any, and a field for the user's own words.
fn fill_in(
    view: &View,
    message: &str,
    choices: &[String],
    multiple: bool,
    cancel: &Cancel,
) -> Result<Option<Answer>> {
    let mut fields = Map::new();
    let one_of = json!({"type": "string", "enum": choices});
    if !choices.is_empty() && multiple {
        fields.insert("choices".into(), json!({"type": "array", "items": one_of}));
    } else if !choices.is_empty() {
        fields.insert("choice".into(), one_of);
    }
    fields.insert("text".into(), json!({"type": "string", "title": "In your own words"}));
    let request = json!({
        "mode": "form",
        "sessionId": view.session_id,
        "message": message,
        "requestedSchema": {"type": "object", "properties": fields},
    });
    let Some(filled) = view.editor.request::<FilledForm>("elicitation/create", request, cancel)?.content
    else {
        return Ok(None);
    };
    let mut chosen = filled.choices.unwrap_or_default();
    chosen.extend(filled.choice);
    if let Some(words) = filled.text.filter(|words| !words.trim().is_empty()) {
        // Whatever was chosen as well is part of what the user said.
        chosen.push(words);
        return Ok(Some(Answer::Text(chosen.join("; "))));
    }
    let indices: Vec<usize> = (0..choices.len()).filter(|index| chosen.contains(&choices[*index])).collect();
    Ok(if multiple { Some(Answer::Choices(indices)) } else { indices.first().copied().map(Answer::Choice) })
}
