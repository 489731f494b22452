//! What any client owes a server: a handshake, and replies to the questions it would stall on.

use std::time::Duration;

use serde_json::{Value, json};

use super::symbol::KINDS;
use crate::base::VERSION;
use crate::rpc::Peer;

const START_LIMIT: Duration = Duration::from_secs(120);

/// The parameters of `initialize`.
pub fn greeting(folders: &Value, options: Option<Value>) -> Value {
    let kinds: Vec<_> = (1..=KINDS.len()).collect();
    json!({
        "processId": std::process::id(),
        "clientInfo": {"name": "myco", "version": VERSION},
        "rootUri": folders[0]["uri"],
        "workspaceFolders": folders,
        "initializationOptions": options.unwrap_or_else(|| json!({})),
        "capabilities": {
            "workspace": {"symbol": {"symbolKind": {"valueSet": kinds}}, "workspaceFolders": true},
            "textDocument": {"documentSymbol": {"hierarchicalDocumentSymbolSupport": true}},
            "window": {"workDoneProgress": true},
            "experimental": {"serverStatusNotification": true},
        },
    })
}

/// The error is the reason why the server is of no use.
pub fn shake_hands(peer: &Peer, greeting: Value) -> Result<(), String> {
    let reply: Value = peer
        .request("initialize", greeting, peer.closed(), Some(START_LIMIT))
        .map_err(|error| format!("it did not start: {error}"))?;
    if matches!(reply["capabilities"]["workspaceSymbolProvider"], Value::Null | Value::Bool(false)) {
        return Err("it has no search for symbols".into());
    }
    peer.notify("initialized", json!({})).map_err(|error| error.to_string())
}

/// `None` for a method that myco does not know.
pub fn reply_to(method: &str, params: &Value, folders: &Value) -> Option<Value> {
    match method {
        "workspace/configuration" => Some(vec![Value::Null; params["items"].as_array()?.len()].into()),
        "workspace/workspaceFolders" => Some(folders.clone()),
        "workspace/applyEdit" => Some(json!({"applied": false})),
        "window/workDoneProgress/create"
        | "window/showMessageRequest"
        | "client/registerCapability"
        | "client/unregisterCapability" => Some(Value::Null),
        _ => (method.starts_with("workspace/") && method.ends_with("/refresh")).then_some(Value::Null),
    }
}
