//! The `session_meta` tool: a session's title, links and scratchpad.

use std::sync::Arc;

use anyhow::{Context, Result, ensure};
use serde::Deserialize;
use serde_json::Value;

use super::{Meta, Session};
use crate::base::text;
use crate::call::{Call, Effect, Plan, Title};
use crate::tool::{Field, Tool, ToolOutput, ToolSpec, parse};

const MAX_SCRATCHPAD_BYTES: usize = 16_000;
const MAX_LINKS: usize = 100;
const MAX_LINK_BYTES: usize = 2000;

pub struct SessionMetaTool(pub Arc<Session>);

#[derive(Deserialize)]
struct Input {
    action: Action,
    title: Option<String>,
    scratchpad: Option<String>,
    url: Option<String>,
}

#[derive(Deserialize)]
#[serde(rename_all = "snake_case")]
enum Action {
    Get,
    SetTitle,
    SetScratchpad,
    AddLink,
    RemoveLink,
}

impl Tool for SessionMetaTool {
    fn spec(&self) -> ToolSpec {
        let about = "This session's title, links (PRs, tickets) and scratchpad, which survives compaction.";
        let actions = ["get", "set_title", "set_scratchpad", "add_link", "remove_link"];
        ToolSpec::new("session_meta", about)
            .required("action", Field::one_of(&actions))
            .optional("title", Field::string())
            .optional("scratchpad", Field::string())
            .optional("url", Field::string())
    }

    fn plan(&self, input: &Value) -> Result<Plan> {
        let Input { action, title, scratchpad, url } = parse(input)?;
        let verb = match action {
            Action::Get => "session_meta get",
            Action::SetTitle => "session_meta set_title",
            Action::SetScratchpad => "session_meta set_scratchpad",
            Action::AddLink => "session_meta add_link",
            Action::RemoveLink => "session_meta remove_link",
        };
        Ok(Plan::new(Effect::Record, verb, Title::join(&[&title, &scratchpad, &url], " ")))
    }

    fn run(&self, input: &Value, _: &Call) -> Result<ToolOutput> {
        let Input { action, title, scratchpad, url } = parse(input)?;
        let links = self.0.meta().links;
        match action {
            Action::Get => return Ok(self.0.meta().describe().into()),
            Action::SetTitle => self.0.set_title(&title.context("set_title needs `title`")?),
            Action::SetScratchpad => {
                let notes = scratchpad.context("set_scratchpad needs `scratchpad`")?;
                ensure!(notes.len() <= MAX_SCRATCHPAD_BYTES, "shorten it to {MAX_SCRATCHPAD_BYTES} bytes");
                self.0.update(|meta| meta.scratchpad = notes);
            }
            Action::AddLink => {
                let url = url.context("add_link needs `url`")?;
                ensure!(url.len() <= MAX_LINK_BYTES, "a link holds at most {MAX_LINK_BYTES} bytes");
                ensure!(links.len() < MAX_LINKS, "a session holds {MAX_LINKS} links; remove one first");
                if !links.contains(&url) {
                    self.0.update(|meta| meta.links.push(url));
                }
            }
            Action::RemoveLink => {
                let url = url.context("remove_link needs `url`")?;
                ensure!(links.contains(&url), "the session has no such link; `get` lists them");
                self.0.update(|meta| meta.links.retain(|link| *link != url));
            }
        }
        Ok("Saved.".into())
    }

    fn carry_over(&self, _: &Call) -> Option<String> {
        let scratchpad = self.0.meta().scratchpad;
        if scratchpad.is_empty() { None } else { Some(format!("Your scratchpad:\n{scratchpad}")) }
    }
}

impl Session {
    pub fn set_title(&self, title: &str) {
        self.update(|meta| meta.title = text::one_line(&text::plain(title), 200));
    }
}

impl Meta {
    /// A Markdown list, for the model and for `/session`.
    pub fn describe(&self) -> String {
        let mut lines = vec![format!("- Id: {}", self.id), format!("- Directory: {}", self.cwd)];
        if !self.title.is_empty() {
            lines.push(format!("- Title: {}", text::literal(&self.title)));
        }
        lines.extend(self.links.iter().map(|link| format!("- Link: {link}")));
        if !self.scratchpad.is_empty() {
            lines.push(format!("\nScratchpad:\n\n{}", self.scratchpad));
        }
        lines.join("\n")
    }
}
