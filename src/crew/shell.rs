//! Commands that the user or myco chose, not a model. They run here, and nobody is asked.

use std::sync::{Arc, OnceLock};

use anyhow::{Context, Result};
use serde_json::json;

use crate::call::{Call, Permit};
use crate::config::Config;
use crate::tool::{Services, ToolOutput};

const TIMEOUT_MS: u64 = 30 * 60 * 1000;

pub struct Shell {
    config: Arc<Config>,
    services: OnceLock<Services>,
}

impl Shell {
    pub fn new(config: Arc<Config>) -> Self {
        Self { config, services: OnceLock::new() }
    }

    /// Runs `command` as the `bash` tool would, confined as `permit` says.
    pub fn run(&self, command: &str, permit: Permit, call: &Call) -> Result<ToolOutput> {
        let services = self.services.get_or_init(|| {
            let mut services = Services::default();
            crate::host::tools::install(&mut services, &self.config.site);
            services
        });
        let bash =
            services.tools.iter().find(|tool| tool.spec().name == "bash").context("bash is missing")?;
        let input = json!({"command": command, "timeout_ms": TIMEOUT_MS});
        let mut output = bash.run(&input, &Call { permit, ..call.clone() })?;
        call.cancel.check()?;
        self.config.secrets.mask(&mut output.text);
        Ok(output)
    }
}
