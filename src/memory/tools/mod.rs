//! The tools with which the model reads and changes what myco remembers.

mod guideline;
mod project;
mod shared;

use std::sync::Arc;

use crate::config::Config;
use crate::tool::Tool;

/// Nothing is read or indexed before a tool is called.
pub fn tools(config: &Arc<Config>) -> Vec<Arc<dyn Tool>> {
    let mut tools: Vec<Arc<dyn Tool>> = vec![Arc::new(shared::MemoryTool::new(&config.site))];
    if config.settings.memory.enabled {
        tools.push(Arc::new(project::Save(config.clone())));
        tools.push(Arc::new(project::Recall(config.clone())));
        tools.push(Arc::new(project::Forget(config.clone())));
    }
    tools.push(Arc::new(guideline::SaveGuideline(config.site.clone())));
    tools
}
