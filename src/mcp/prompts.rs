//! A server's prompts, which the user calls as slash commands.

use anyhow::{Result, bail, ensure};
use serde::Deserialize;
use serde_json::{Map, Value, json};

use super::client::Client;
use super::content;
use super::transport::Failure;
use crate::base::text;
use crate::call::Call;
use crate::tool::ToolOutput;

#[derive(Clone, Deserialize)]
pub struct Prompt {
    pub name: String,
    description: Option<String>,
    arguments: Option<Vec<Argument>>,
}

#[derive(Clone, Deserialize)]
struct Argument {
    name: String,
    required: Option<bool>,
}

/// The slash command for a prompt, as Claude Code spells it.
pub fn command_name(server: &str, prompt: &str) -> String {
    format!("mcp__{}__{}", as_one_word(server), as_one_word(prompt))
}

/// A line for each prompt, or `None` if there are none.
pub fn describe(prompts: &[Prompt], server: &str) -> Option<String> {
    let lines: Vec<_> =
        prompts.iter().map(|prompt| format!("- `{}` {}", prompt.usage(server), prompt.summary())).collect();
    (!lines.is_empty()).then(|| format!("Prompts:\n{}", lines.join("\n")))
}

/// The parameters of `prompts/get` for the prompt that the user named, with `words` as its arguments.
pub fn choose(prompts: &[Prompt], server: &str, name: &str, words: &[&str]) -> Result<Value> {
    let Some(prompt) = prompts.iter().find(|prompt| as_one_word(&prompt.name).eq_ignore_ascii_case(name))
    else {
        let known = describe(prompts, server).unwrap_or_else(|| "It has none.".into());
        bail!("the MCP server `{server}` has no prompt `{name}`. {known}");
    };
    let arguments =
        prompt.assign(words).map_err(|error| anyhow::anyhow!("{error}. Use: {}", prompt.usage(server)))?;
    Ok(json!({"name": prompt.name, "arguments": arguments}))
}

pub fn get(client: &Client, params: Value, call: &Call) -> Result<ToolOutput, Failure> {
    content::of_prompt(client.complete("prompts/get", params, Vec::new(), call).result?)
}

fn as_one_word(name: &str) -> String {
    name.replace(|character: char| !character.is_alphanumeric() && character != '-', "_")
}

impl Prompt {
    pub fn summary(&self) -> String {
        text::one_line(&text::plain(self.description.as_deref().unwrap_or_default()), 100)
    }

    fn arguments(&self) -> &[Argument] {
        self.arguments.as_deref().unwrap_or_default()
    }

    fn usage(&self, server: &str) -> String {
        let mut usage = format!("/{}", command_name(server, &self.name));
        for argument in self.arguments() {
            let name = text::one_line(&argument.name, 60);
            usage += &if argument.required == Some(true) { format!(" {name}") } else { format!(" [{name}]") };
        }
        usage
    }

    /// `NAME=VALUE` gives that argument. The other words fill the rest in order, and the last takes any
    /// surplus.
    fn assign(&self, words: &[&str]) -> Result<Map<String, Value>> {
        let is_argument = |name: &str| self.arguments().iter().any(|argument| argument.name == name);
        let mut assigned = Map::new();
        let mut unnamed = Vec::new();
        for word in words {
            if let Some((name, value)) = word.split_once('=').filter(|(name, _)| is_argument(name)) {
                assigned.insert(name.into(), value.into());
            } else {
                unnamed.push(*word);
            }
        }
        let open: Vec<_> = self.arguments().iter().filter(|it| !assigned.contains_key(&it.name)).collect();
        ensure!(
            unnamed.is_empty() || !open.is_empty(),
            "the prompt has no place for `{}`",
            unnamed.join(" ")
        );
        for (index, argument) in open.iter().enumerate() {
            if index >= unnamed.len() {
                ensure!(argument.required != Some(true), "the prompt needs `{}`", argument.name);
                continue;
            }
            let is_last = index + 1 == open.len();
            let value = if is_last { unnamed[index..].join(" ") } else { unnamed[index].to_owned() };
            assigned.insert(argument.name.clone(), value.into());
        }
        Ok(assigned)
    }
}
