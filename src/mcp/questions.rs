//! Puts a server's questions to the user: a form, one field at a time, or an address to open.

use std::sync::Mutex;

use serde::Deserialize;
use serde_json::{Map, Value, json};

use crate::auth::browser;
use crate::base::{Site, lock, text};
use crate::call::Call;
use crate::event::{Answer, Choice, Consent, Events, Form};
use crate::http::Url;
use crate::rpc::Fault;
use crate::schema::Schema;

const MAX_FIELDS: usize = 50;
const MAX_MESSAGE_BYTES: usize = 4000;
/// How often one field is asked for before myco gives up on an answer that fits.
const MAX_TRIES: usize = 5;
const NO_ANSWER: &str = "(no answer)";

pub struct Asker {
    server: String,
    user: Events,
    site: Site,
    /// Held during a question, so that the fields of two forms do not alternate.
    turn: Mutex<()>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Elicitation {
    #[serde(default)]
    message: String,
    url: Option<String>,
    #[serde(default)]
    requested_schema: FormSchema,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct FormSchema {
    properties: Map<String, Value>,
    required: Vec<String>,
}

/// One field of a form.
struct Field<'a> {
    label: String,
    schema: &'a Value,
    is_required: bool,
    /// What the user may choose from. A value of `None` leaves the field out.
    choices: Vec<(String, Option<Value>)>,
}

/// The user closed the question without answering it.
struct Dismissed;

/// The answer to a question that nobody answered.
pub fn dismissed() -> Value {
    json!({"action": "cancel"})
}

impl Asker {
    pub fn new(server: &str, user: Events, site: &Site) -> Self {
        Self { server: server.into(), user, site: site.clone(), turn: Mutex::new(()) }
    }

    pub fn ask(&self, params: &Value, call: &Call) -> Result<Value, Fault> {
        let invalid = |reason: String| Fault::new(Fault::INVALID_PARAMS, reason);
        let question = Elicitation::deserialize(params).map_err(|error| invalid(error.to_string()))?;
        let form = &question.requested_schema;
        if form.properties.len() > MAX_FIELDS {
            return Err(invalid(format!("myco shows forms of {MAX_FIELDS} fields at most")));
        }
        let message = text::plain(&text::clip(&question.message, MAX_MESSAGE_BYTES));
        let _turn = lock(&self.turn);
        let answer = match &question.url {
            Some(address) => {
                let url = Url::parse(address).map_err(|error| invalid(format!("{error:#}")))?;
                self.offer_address(&message, address.trim(), &url, call)
            }
            None if form.properties.is_empty() => self.confirm(&message, call),
            None => self.fill_form(&message, form, call),
        };
        Ok(answer.unwrap_or_else(|Dismissed| dismissed()))
    }

    fn offer_address(
        &self,
        message: &str,
        address: &str,
        url: &Url,
        call: &Call,
    ) -> Result<Value, Dismissed> {
        let title = format!("The MCP server {} wants to open a page at {url}", self.server);
        if !self.approve(title, format!("{message}\n\n{address}"), "open it", call)? {
            return Ok(json!({"action": "decline"}));
        }
        if !browser::open(address, &self.site) {
            self.user.info(format!("There is no browser here. Open this address yourself: {address}"));
        }
        Ok(json!({"action": "accept"}))
    }

    fn confirm(&self, message: &str, call: &Call) -> Result<Value, Dismissed> {
        let is_accepted =
            self.approve(format!("The MCP server {} asks", self.server), message.into(), "yes", call)?;
        Ok(if is_accepted {
            json!({"action": "accept", "content": {}})
        } else {
            json!({"action": "decline"})
        })
    }

    fn approve(&self, title: String, detail: String, yes: &str, call: &Call) -> Result<bool, Dismissed> {
        let choices = vec![Choice::new('y', yes, Consent::Once), Choice::new('n', "no", Consent::No)];
        Ok(self.put(title, Form::Approval { detail, is_diff: false, choices }, call)? == Answer::Choice(0))
    }

    fn fill_form(&self, message: &str, form: &FormSchema, call: &Call) -> Result<Value, Dismissed> {
        let mut content = Map::new();
        for (index, (name, schema)) in form.properties.iter().enumerate() {
            let field = Field::new(name, schema, form.required.contains(name));
            let introduction = if index == 0 { message } else { "" };
            if let Some(value) = self.fill_field(&field, introduction, call)? {
                content.insert(name.clone(), value);
            }
        }
        Ok(json!({"action": "accept", "content": content}))
    }

    /// Asks again, with the reason, until the answer fits.
    fn fill_field(&self, field: &Field, introduction: &str, call: &Call) -> Result<Option<Value>, Dismissed> {
        let about = text::one_line(field.schema["description"].as_str().unwrap_or_default(), 500);
        let mut detail = format!("{introduction}\n\n{}", text::plain(&about));
        for _ in 0..MAX_TRIES {
            let form = Form::Ask {
                detail: text::literal(detail.trim()),
                choices: field.choices.iter().map(|(label, _)| label.clone()).collect(),
                multiple: field.takes_several(),
                offered: field.offered(),
            };
            let answer =
                self.put(format!("The MCP server {} asks: {}", self.server, field.label), form, call)?;
            match field.value_of(answer) {
                Ok(value) => return Ok(value),
                Err(problem) => detail = format!("That does not fit: {problem}."),
            }
        }
        Err(Dismissed)
    }

    fn put(&self, title: String, form: Form, call: &Call) -> Result<Answer, Dismissed> {
        self.user.ask_about(call, title, form).ok().flatten().ok_or(Dismissed)
    }
}

impl<'a> Field<'a> {
    fn new(name: &str, schema: &'a Value, is_required: bool) -> Self {
        let label = text::one_line(&text::plain(schema["title"].as_str().unwrap_or(name)), 100);
        let mut field = Self { label, schema, is_required, choices: Vec::new() };
        // It comes first, so that a hasty Enter sends the server nothing.
        if !is_required && schema["default"].is_null() && !field.takes_several() {
            field.choices.push((NO_ANSWER.into(), None));
        }
        let options = if field.takes_several() { options_in(&schema["items"]) } else { options_in(schema) };
        for (label, value) in options {
            field.choices.push((text::one_line(&text::plain(&label), 200), Some(value)));
        }
        field
    }

    fn takes_several(&self) -> bool {
        self.schema["type"] == "array"
    }

    /// The field's default, as an answer.
    fn offered(&self) -> Option<Answer> {
        let position =
            |wanted: &Value| self.choices.iter().position(|(_, value)| value.as_ref() == Some(wanted));
        Some(match &self.schema["default"] {
            Value::Null => return None,
            Value::Array(values) => Answer::Choices(values.iter().filter_map(position).collect()),
            default => position(default).map_or_else(|| Answer::Text(as_text(default)), Answer::Choice),
        })
    }

    /// What to send for `answer`, or why it does not fit.
    fn value_of(&self, answer: Answer) -> Result<Option<Value>, String> {
        let chosen = |index: usize| self.choices.get(index).and_then(|(_, value)| value.clone());
        let value = match answer {
            Answer::Choice(index) if self.takes_several() => Some(chosen(index).into_iter().collect()),
            Answer::Choice(index) => chosen(index),
            Answer::Choices(indices) => Some(indices.into_iter().filter_map(chosen).collect()),
            Answer::Text(typed) if typed.trim().is_empty() => None,
            Answer::Text(typed) if self.takes_several() => {
                Some(typed.split(',').map(|it| self.read(it)).collect())
            }
            Answer::Text(typed) => Some(self.read(&typed)),
        };
        let Some(value) = value else {
            return if self.is_required { Err("an answer is needed".into()) } else { Ok(None) };
        };
        // If myco cannot check the field, the server still will.
        let misfits =
            Schema::new(self.schema.clone()).map(|schema| schema.misfits(&value)).unwrap_or_default();
        if misfits.is_empty() { Ok(Some(value)) } else { Err(misfits.join("; ")) }
    }

    /// The choice that the user spelt out, or else the number or text that they typed.
    fn read(&self, typed: &str) -> Value {
        let typed = typed.trim();
        if let Some((_, Some(value))) =
            self.choices.iter().find(|(label, _)| label.eq_ignore_ascii_case(typed))
        {
            return value.clone();
        }
        let wants_number = self.schema["type"] == "number" || self.schema["type"] == "integer";
        match typed.parse() {
            Ok(number) if wants_number => Value::Number(number),
            _ => typed.into(),
        }
    }
}

/// The labels and values to choose from, in any of the ways that the protocol has had of listing them.
fn options_in(schema: &Value) -> Vec<(String, Value)> {
    if schema["type"] == "boolean" {
        return vec![("no".into(), false.into()), ("yes".into(), true.into())];
    }
    let labelled =
        |label: &Value, value: &Value| (as_text(if label.is_null() { value } else { label }), value.clone());
    if let Some(values) = schema["enum"].as_array() {
        return values
            .iter()
            .enumerate()
            .map(|(index, value)| labelled(&schema["enumNames"][index], value))
            .collect();
    }
    let titled = schema["oneOf"].as_array().or(schema["anyOf"].as_array()).into_iter().flatten();
    titled.filter_map(|option| Some(labelled(&option["title"], option.get("const")?))).collect()
}

fn as_text(value: &Value) -> String {
    value.as_str().map_or_else(|| value.to_string(), String::from)
}
