//! The `web_fetch` tool: a page of the web as text that a model can read.
//!
//! It runs in the agent process, so the local host's access and network setting bind it. Its requests
//! carry no key and no cookie.

mod address;
mod download;
mod html;

use std::collections::VecDeque;
use std::sync::{Arc, Mutex};

use anyhow::{Context, Result, ensure};
use serde::Deserialize;
use serde_json::Value;

use self::address::Address;
use self::download::Page;
use crate::base::{lock, text};
use crate::call::{Call, Effect, Plan, Refusal, Shows, Subject};
use crate::config::Config;
use crate::tool::{self, Field, Tool, ToolOutput, ToolSpec};

/// How much of a page's text one result holds.
const PART_BYTES: usize = 30_000;
/// How many long pages are kept, so that their later parts fit the first.
const MAX_KEPT: usize = 4;

pub struct WebFetch {
    config: Arc<Config>,
    /// The text of long pages by their URL, the newest last.
    kept: Mutex<VecDeque<(String, Arc<str>)>>,
}

#[derive(Deserialize)]
struct Input {
    url: String,
    #[serde(default)]
    offset: usize,
}

impl Tool for WebFetch {
    fn spec(&self) -> ToolSpec {
        ToolSpec::new("web_fetch", "Read a URL as text, with its links.")
            .required("url", Field::string())
            .optional("offset", Field::integer())
    }

    fn plan(&self, input: &Value) -> Result<Plan> {
        let input: Input = tool::parse(input)?;
        // Rules are matched against the very address that will be fetched.
        let url = Address::parse(&input.url)?.to_string();
        // A URL can carry data out, and a request can set things off, so it needs the access of a command.
        Ok(Plan::new(Effect::Run, "fetch", &url).about(Subject::Url(url)).showing(Shows::Size))
    }

    fn preview(&self, input: &Value, _call: &Call) -> Result<String> {
        let input: Input = tool::parse(input)?;
        Ok(format!("GET {}", Address::parse(&input.url)?))
    }

    fn run(&self, input: &Value, call: &Call) -> Result<ToolOutput> {
        if !call.permit.confinement.network {
            return Err(Refusal::new("the network is turned off here, so nothing was fetched").into());
        }
        let Input { url, offset } = tool::parse(input)?;
        let address = Address::parse(&url)?;
        let url = address.to_string();
        if offset > 0
            && let Some(page) = self.kept_text(&url)
        {
            return Ok(part(&page, offset)?.into());
        }
        match download::fetch(address, &self.config.env, &call.cancel)
            .with_context(|| format!("cannot fetch {url}"))?
        {
            Page::Text(mut page) => {
                // It is masked whole, since a secret could lie across the end of a part.
                self.config.secrets.mask(&mut page);
                let shown = part(&page, offset)?;
                if page.len() > PART_BYTES {
                    self.keep(url, page);
                }
                Ok(shown.into())
            }
            Page::Media(image) => {
                let text = format!("The file ({}) is attached.", image.media_type);
                Ok(ToolOutput { images: vec![image], ..text.into() })
            }
            Page::Moved(target) => {
                Ok(format!("It redirects to another site. To go on, fetch {target}").into())
            }
        }
    }
}

impl WebFetch {
    pub fn new(config: Arc<Config>) -> Self {
        Self { config, kept: Mutex::default() }
    }

    fn kept_text(&self, url: &str) -> Option<Arc<str>> {
        lock(&self.kept).iter().find(|(kept, _)| kept == url).map(|(_, page)| page.clone())
    }

    fn keep(&self, url: String, page: String) {
        let mut kept = lock(&self.kept);
        kept.retain(|(earlier, _)| *earlier != url);
        kept.push_back((url, page.into()));
        if kept.len() > MAX_KEPT {
            kept.pop_front();
        }
    }
}

/// The part of `page` that begins at `offset`, with a note on how to read on.
fn part(page: &str, offset: usize) -> Result<String> {
    if page.trim().is_empty() {
        return Ok("[the page has no text; it may need JavaScript, which is not run]".into());
    }
    ensure!(offset < page.len(), "the page's text has only {} bytes", page.len());
    let start = page.floor_char_boundary(offset);
    let rest = &page[start..];
    if rest.len() <= PART_BYTES {
        return Ok(rest.into());
    }
    let mut shown = text::head(rest, PART_BYTES);
    if let Some(newline) = shown.rfind('\n')
        && newline > PART_BYTES / 2
    {
        shown = &shown[..=newline];
    }
    let end = start + shown.len();
    Ok(format!(
        "{}\n[bytes {start}-{end} of {}; read on with offset {end}]",
        shown.trim_end_matches('\n'),
        page.len()
    ))
}
