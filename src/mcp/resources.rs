//! A server's resources: documents that it offers under URIs.

use serde::Deserialize;
use serde_json::json;

use super::client::Client;
use super::content;
use super::transport::Failure;
use crate::base::{Cancel, text};
use crate::call::Call;
use crate::rpc::Fault;
use crate::tool::ToolOutput;

/// What is left of a result beside the longest list of tools.
const MAX_LIST_BYTES: usize = 5000;

/// A resource, or a template for the URIs of many.
#[derive(Deserialize)]
struct Resource {
    #[serde(alias = "uriTemplate")]
    uri: String,
    name: Option<String>,
    description: Option<String>,
}

/// A line for each resource, or `None` if the server has none.
pub fn describe(client: &Client, cancel: &Cancel) -> Result<Option<String>, Failure> {
    if !client.greeting().offers.resources {
        return Ok(None);
    }
    let mut lines = Vec::new();
    // Templates come first, since one stands for many resources and must not be cut off.
    for (method, key) in [("resources/templates/list", "resourceTemplates"), ("resources/list", "resources")]
    {
        match client.list(method, key, cancel) {
            Ok(listed) => {
                let resources = listed.items.iter().filter_map(|item| Resource::deserialize(item).ok());
                lines.extend(resources.map(|resource| resource.line()));
            }
            // Many servers have only one of the two lists.
            Err(Failure::Fault(fault)) if fault.code == Fault::METHOD_NOT_FOUND => {}
            Err(Failure::Cancelled) => return Err(Failure::Cancelled),
            // The server's tools are still worth having.
            Err(failure) => {
                lines.push(format!("({method} failed: {})", text::one_line(&failure.to_string(), 200)))
            }
        }
    }
    if lines.is_empty() {
        return Ok(None);
    }
    let mut list = "Resources:".to_owned();
    for (shown, line) in lines.iter().enumerate() {
        if list.len() + line.len() > MAX_LIST_BYTES {
            list += &format!("\nAnd {} more.", lines.len() - shown);
            break;
        }
        list += &format!("\n{line}");
    }
    Ok(Some(list))
}

pub fn read(client: &Client, uri: &str, call: &Call) -> Result<ToolOutput, Failure> {
    if !client.greeting().offers.resources {
        return Err(Failure::Refused("it has no resources".into()));
    }
    content::of_resource(client.complete("resources/read", json!({"uri": uri}), Vec::new(), call).result?)
}

impl Resource {
    fn line(&self) -> String {
        let about = self.description.as_deref().or(self.name.as_deref()).unwrap_or_default();
        format!("- `{}` {}", text::one_line(&self.uri, 500), text::one_line(about, 100))
    }
}
