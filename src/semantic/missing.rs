//! What a build without the `semantic` feature answers when asked to search by meaning.

use anyhow::{Result, bail};
use serde_json::Value;

use crate::call::{Call, Effect, Plan};
use crate::tool::{Tool, ToolOutput, ToolSpec};

/// Offered all the same, since skills and instructions name it.
pub struct SemanticSearch;

impl SemanticSearch {
    pub fn new(_: &crate::base::Site, _: std::sync::Arc<crate::remote::Switchboard>) -> Self {
        Self
    }
}

impl Tool for SemanticSearch {
    fn spec(&self) -> ToolSpec {
        let spec = ToolSpec::new("indexed_semantic_text_search", "Not in this build of myco; use grep.");
        // Without properties the schema takes any input, so that every call gets the answer below.
        ToolSpec { schema: serde_json::json!({"type": "object"}), ..spec }
    }

    fn plan(&self, _: &Value) -> Result<Plan> {
        Ok(Plan::new(Effect::Read, "search", ""))
    }

    fn run(&self, _: &Value, _: &Call) -> Result<ToolOutput> {
        bail!("this myco was built without the `semantic` feature; use `grep`, or install the default build")
    }
}
