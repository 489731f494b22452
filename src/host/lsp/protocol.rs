//! The parts of the Language Server Protocol that every exchange needs: the handshake, replies to the
//! questions on which a server would stall, and how files and places in them are named.

use std::ffi::OsString;
use std::os::unix::ffi::{OsStrExt, OsStringExt};
use std::path::{Path, PathBuf};
use std::time::Duration;

use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, percent_decode_str, percent_encode};
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use super::symbol::KINDS;
use crate::base::VERSION;
use crate::rpc::{self, Peer};

const START_LIMIT: Duration = Duration::from_secs(120);

/// What a server can do besides searching for symbols.
#[derive(Clone, Copy)]
pub struct Abilities {
    pub finds_references: bool,
    /// It gives a file's errors when asked. Other servers send them when they are ready.
    pub answers_for_errors: bool,
}

#[derive(Deserialize)]
pub struct Location {
    pub uri: String,
    #[serde(default)]
    pub range: Range,
}

#[derive(Default, Deserialize)]
pub struct Range {
    pub start: Position,
}

/// Both count from zero, and `character` counts UTF-16 units.
#[derive(Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(default)]
pub struct Position {
    pub line: usize,
    pub character: usize,
}

/// The parameters of `initialize`.
pub fn greeting(folders: &Value, options: Option<Value>) -> Value {
    let kinds: Vec<_> = (1..=KINDS.len()).collect();
    json!({
        // A server that is given a process id signals it now and then, and exits if it cannot. A confined
        // server cannot. It needs no such watch, since myco's children die with it.
        "processId": null,
        "clientInfo": {"name": "myco", "version": VERSION},
        "rootUri": folders[0]["uri"],
        "workspaceFolders": folders,
        "initializationOptions": options.unwrap_or_else(|| json!({})),
        "capabilities": {
            "workspace": {"symbol": {"symbolKind": {"valueSet": kinds}}, "workspaceFolders": true},
            "textDocument": {
                "documentSymbol": {"hierarchicalDocumentSymbolSupport": true},
                "references": {},
                "publishDiagnostics": {"versionSupport": true},
                "diagnostic": {},
            },
            "window": {"workDoneProgress": true},
            "experimental": {"serverStatusNotification": true},
        },
    })
}

/// The error is the reason why the server is of no use.
pub fn shake_hands(peer: &Peer, greeting: Value) -> Result<Abilities, String> {
    let reply: Value = peer
        .request("initialize", greeting, peer.closed(), Some(START_LIMIT))
        .map_err(|error| format!("it did not start: {error}"))?;
    // A server states a capability as `true`, or as an object of options.
    let has = |name: &str| !matches!(reply["capabilities"][name], Value::Null | Value::Bool(false));
    if !has("workspaceSymbolProvider") {
        return Err("it has no search for symbols".into());
    }
    peer.notify("initialized", json!({})).map_err(|error| error.to_string())?;
    Ok(Abilities {
        finds_references: has("referencesProvider"),
        answers_for_errors: has("diagnosticProvider"),
    })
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
        _ if method.starts_with("workspace/") && method.ends_with("/refresh") => Some(Value::Null),
        _ => None,
    }
}

/// Whether the server failed only because it was not ready.
pub fn means_ask_again(fault: &rpc::Fault) -> bool {
    const CONTENT_MODIFIED: i64 = -32801;
    const REQUEST_CANCELLED: i64 = -32800;
    const SERVER_CANCELLED: i64 = -32802;
    const NOT_INITIALISED: i64 = -32002;
    matches!(fault.code, CONTENT_MODIFIED | REQUEST_CANCELLED | SERVER_CANCELLED | NOT_INITIALISED)
}

/// The parameters of a message about one whole file.
pub fn about_file(path: &Path) -> Value {
    json!({"textDocument": {"uri": uri(path)}})
}

pub fn uri(path: &Path) -> String {
    const ESCAPED: &AsciiSet =
        &NON_ALPHANUMERIC.remove(b'/').remove(b'-').remove(b'.').remove(b'_').remove(b'~');
    format!("file://{}", percent_encode(path.as_os_str().as_bytes(), ESCAPED))
}

/// `None` unless `uri` names a file.
pub fn path_of(uri: &str) -> Option<PathBuf> {
    let encoded = uri.strip_prefix("file://")?;
    Some(OsString::from_vec(percent_decode_str(encoded).collect()).into())
}
