//! The tools that run in the agent process itself: search by meaning, memory, and past sessions.

mod guideline;
#[cfg(feature = "index")]
mod memory_search;
#[cfg(not(feature = "semantic"))]
mod missing;
mod project_memory;
mod report;
#[cfg(feature = "semantic")]
mod semantic;
mod session_search;
mod sessions;
mod shared_memory;
#[cfg(feature = "semantic")]
mod vectors;

use std::sync::Arc;

pub use report::memory_report;
pub use sessions::search_sessions;

use crate::config::Config;
use crate::harness::Harness;
use crate::session::Store;
use crate::tool::Tool;

/// Nothing is read, indexed or loaded before a tool is called.
#[cfg_attr(
    not(feature = "semantic"),
    expect(unused_variables, reason = "only search by meaning reaches hosts")
)]
pub fn tools(config: &Arc<Config>, harness: &Arc<Harness>) -> Vec<Arc<dyn Tool>> {
    let mut tools: Vec<Arc<dyn Tool>> = Vec::new();
    #[cfg(feature = "semantic")]
    tools.push(Arc::new(semantic::SemanticSearch::new(&config.site, harness.clone())));
    #[cfg(not(feature = "semantic"))]
    tools.push(Arc::new(missing::SemanticSearch));
    tools.push(Arc::new(shared_memory::MemoryTool::new(&config.site)));
    if config.settings.memory.enabled {
        tools.push(Arc::new(project_memory::Save(config.clone())));
        tools.push(Arc::new(project_memory::Recall(config.clone())));
        tools.push(Arc::new(project_memory::Forget(config.clone())));
    }
    tools.push(Arc::new(guideline::SaveGuideline(config.site.clone())));
    tools.push(Arc::new(sessions::List(Store::new(&config.site))));
    tools.push(Arc::new(sessions::Search(Store::new(&config.site))));
    tools
}
