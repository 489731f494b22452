//! Runs a host's tasks, many at once. The local host and `--mode host` use the same worker.

use std::collections::BTreeMap;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::Arc;
use std::time::Duration;

use anyhow::{Context, Result, anyhow};
use serde_json::{Value, from_value, to_value};

use super::guidance::{GuidanceByAgent, Reach};
use super::pool::Pool;
use super::protocol::{Action, Hello, Task};
use super::transfer::Transfers;
use crate::base::Site;
use crate::call::{Call, Effect};
use crate::host::lsp::{self, LanguageServers, ServerSettings};
use crate::rpc::Reply;
use crate::tool::{Services, Tool, ToolOutput};

/// How long cancelled tasks get to kill their commands and remove their unfinished files.
const WIND_DOWN: Duration = Duration::from_secs(2);

pub struct HostWorker {
    served: Arc<Served>,
    pool: Pool,
    language_servers: Arc<LanguageServers>,
}

struct Served {
    services: Services,
    transfers: Arc<Transfers>,
    tool_names: Vec<String>,
    site: Site,
    guidance: GuidanceByAgent,
}

impl HostWorker {
    /// Starts no thread and reads no file.
    pub fn new(site: &Site, language_servers: BTreeMap<String, ServerSettings>) -> Self {
        Self::with_reach(site, language_servers, Reach::OwnProject)
    }

    pub fn of_remote(site: &Site, language_servers: BTreeMap<String, ServerSettings>) -> Self {
        Self::with_reach(site, language_servers, Reach::AnyProject)
    }

    fn with_reach(site: &Site, language_servers: BTreeMap<String, ServerSettings>, reach: Reach) -> Self {
        let mut services = Services::default();
        let language_servers = Arc::new(LanguageServers::new(site, language_servers));
        super::tools::install(&mut services, site, &language_servers);
        #[cfg(feature = "index")]
        crate::host::index::install(&mut services, site);
        lsp::install(&mut services, &language_servers);
        let transfers = Transfers::install(&mut services, site);
        let guidance = GuidanceByAgent::new(site, reach);
        let tool_names = services.tools.iter().map(|tool| tool.spec().name).collect();
        Self {
            served: Arc::new(Served { services, transfers, tool_names, site: site.clone(), guidance }),
            pool: Pool::new(),
            language_servers,
        }
    }

    pub fn tools(&self) -> impl Iterator<Item = (&str, &Arc<dyn Tool>)> {
        self.served.tools()
    }

    /// The part of a hello that tells of the tools.
    pub fn introduce(&self) -> Hello {
        Hello {
            tools: self.tools().map(|(name, _)| name.into()).collect(),
            inputs: self.tools().map(|(name, tool)| (name.into(), tool.spec().field_names())).collect(),
            ..Hello::default()
        }
    }

    /// Gives `task` to the pool. Unless that fails, `finish` is called once, on the pool's thread.
    pub fn start(
        &self,
        task: Task,
        call: Call,
        finish: impl FnOnce(Result<Reply>) + Send + 'static,
    ) -> Result<()> {
        let served = self.served.clone();
        self.pool.submit(move || {
            let outcome = catch_unwind(AssertUnwindSafe(|| served.carry_out(task, &call)));
            finish(outcome.unwrap_or_else(|_| Err(anyhow!("myco hit a bug in this call; try another way"))));
        })
    }

    /// Call it once every task has been cancelled.
    pub fn wind_down(&self) {
        self.pool.drain(WIND_DOWN);
        self.served.transfers.abandon_all();
        self.language_servers.shut_down();
    }
}

impl Served {
    fn carry_out(&self, task: Task, call: &Call) -> Result<Reply> {
        call.cancel.check()?;
        let Task { action, name, input, payload } = task;
        let result = match action {
            Action::Run => to_value(self.masked(call, |call| self.run(&name, &input, call))?)?,
            Action::Preview => {
                let mut preview = self.permitted(&name, &input, call)?.preview(&input, call)?;
                self.site.secrets.mask(&mut preview);
                preview.into()
            }
            Action::CarryOver => self.tool(&name)?.carry_over(call).into(),
            Action::Release => {
                self.tool(&name)?.release(&call.agent);
                self.guidance.forget(&call.agent);
                Value::Null
            }
            Action::Disregard => {
                self.tool(&name)?.disregard(&input, call);
                // The result may have carried guidance, which must then be given again.
                self.guidance.forget(&call.agent);
                Value::Null
            }
            Action::Perform => self.services.perform(&name, input, call)?,
            Action::PreviewOperation => self.services.preview(&name, input, call)?,
            Action::ReadChunk => {
                let (chunk, payload) = self.transfers.read(from_value(input)?)?;
                return Ok(Reply { result: to_value(chunk)?, payload });
            }
            Action::WriteChunk => to_value(self.transfers.write(from_value(input)?, payload)?)?,
        };
        Ok(Reply { result, payload: Vec::new() })
    }

    /// Runs a tool, and adds the guidance of the places that its call is the first to reach.
    fn run(&self, name: &str, input: &Value, call: &Call) -> Result<ToolOutput> {
        let tool = self.permitted(name, input, call)?;
        let mut output = tool.run(input, call)?;
        output.guidance = self.guidance.after_call(&call.agent, &tool.plan(input)?);
        Ok(output)
    }

    /// The tool `name`, unless the call names a denied path. Only here can it be seen where links lead.
    fn permitted(&self, name: &str, input: &Value, call: &Call) -> Result<&Arc<dyn Tool>> {
        let tool = self.tool(name)?;
        if !call.denied.is_empty() {
            let denied = call.denied_at(&self.site);
            for target in tool.plan(input)?.targets {
                for path in target.subject.paths() {
                    denied.check(path.as_ref(), target.effect == Effect::Write)?;
                }
            }
        }
        Ok(tool)
    }

    /// Runs a tool, with the secrets masked in its progress, its output and its error. A remote's variables
    /// and `.env` are known only there, so each host does this for itself.
    fn masked(&self, call: &Call, run: impl FnOnce(&Call) -> Result<ToolOutput>) -> Result<ToolOutput> {
        let secrets = self.site.secrets.clone();
        let show = call.progress.clone();
        let progress = Arc::new(move |text: &str| {
            let mut text = text.to_owned();
            secrets.mask(&mut text);
            show(&text);
        });
        match run(&Call { progress, ..call.clone() }) {
            Ok(mut output) => {
                // A view mends look-alike characters in its path, and may so have come to a denied file.
                if let Some(seen) = &output.seen {
                    call.denied_at(&self.site).check(&seen.path, false)?;
                }
                output.edit_texts(|text| self.site.secrets.mask(text));
                Ok(output)
            }
            Err(error) => {
                let original = format!("{error:#}");
                let mut masked = original.clone();
                self.site.secrets.mask(&mut masked);
                // The error keeps its type where it can, since a cancellation is known by that.
                Err(if masked == original { error } else { anyhow!(masked) })
            }
        }
    }

    fn tools(&self) -> impl Iterator<Item = (&str, &Arc<dyn Tool>)> {
        self.tool_names.iter().map(String::as_str).zip(&self.services.tools)
    }

    fn tool(&self, name: &str) -> Result<&Arc<dyn Tool>> {
        let found = self.tools().find_map(|(own, tool)| (own == name).then_some(tool));
        found.with_context(|| format!("this host's myco was built without `{name}`; use bash there instead"))
    }
}
