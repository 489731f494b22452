//! Everything that a host serves: tools for the model, and typed operations for myco itself.

use std::collections::HashMap;
use std::sync::Arc;

use anyhow::{Context, Result};
use serde::Serialize;
use serde::de::DeserializeOwned;
use serde_json::Value;

use super::Tool;
use crate::call::{Call, Effect};

/// A request that the agent process makes of a host, such as undoing a turn. The model never sees one.
pub trait Operation: Serialize + DeserializeOwned + 'static {
    /// Its name in the host protocol.
    const METHOD: &str;
    const EFFECT: Effect;
    type Reply: Serialize + DeserializeOwned;
}

#[derive(Default)]
pub struct Services {
    pub tools: Vec<Arc<dyn Tool>>,
    operations: HashMap<&'static str, Handler>,
    previews: HashMap<&'static str, Handler>,
}

type Handler = Box<dyn Fn(Value, &Call) -> Result<Value> + Send + Sync>;

impl Services {
    pub fn add_tool(&mut self, tool: impl Tool + 'static) {
        self.tools.push(Arc::new(tool));
    }

    pub fn add_operation<Op: Operation>(
        &mut self,
        perform: impl Fn(Op, &Call) -> Result<Op::Reply> + Send + Sync + 'static,
    ) {
        self.operations.insert(Op::METHOD, erase(perform));
    }

    /// What a user who must approve the operation is shown. Every operation that writes has one.
    pub fn add_preview<Op: Operation>(
        &mut self,
        preview: impl Fn(Op, &Call) -> Result<String> + Send + Sync + 'static,
    ) {
        self.previews.insert(Op::METHOD, erase(preview));
    }

    pub fn perform(&self, method: &str, request: Value, call: &Call) -> Result<Value> {
        handler(&self.operations, method)?(request, call)
    }

    /// The preview, as a JSON string.
    pub fn preview(&self, method: &str, request: Value, call: &Call) -> Result<Value> {
        handler(&self.previews, method)?(request, call)
    }
}

fn handler<'a>(table: &'a HashMap<&str, Handler>, method: &str) -> Result<&'a Handler> {
    table
        .get(method)
        .with_context(|| format!("this host's myco cannot do `{method}`; install a full, current one"))
}

fn erase<Op: Operation, Reply: Serialize>(
    handle: impl Fn(Op, &Call) -> Result<Reply> + Send + Sync + 'static,
) -> Handler {
    Box::new(move |request, call| Ok(serde_json::to_value(handle(serde_json::from_value(request)?, call)?)?))
}
