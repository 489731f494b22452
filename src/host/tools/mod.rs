//! The tools that run where the files are.

mod bash;
mod capture;
pub mod editor;
pub(super) mod find;
pub mod job;
pub mod look_alike;
pub mod manual;
mod patch;
mod paths;
mod pipe;
mod shell;
mod survivors;
mod time_limits;
mod views;

use std::sync::Arc;

use serde::{Deserialize, Serialize};

#[cfg(feature = "agent")]
pub use self::capture::save_output;
#[cfg(feature = "agent")]
pub use self::paths::{InspectPath, ListPaths, ListedPaths, PathKind};
#[cfg(feature = "agent")]
pub use self::shell::INIT_VARIABLE;
pub use self::shell::lacks_bash;
pub use self::time_limits::LiftTimeLimits;
use self::views::Views;
use super::lsp::LanguageServers;
use super::{journal, repository, wave};
use crate::base::Site;
use crate::call::Effect;
use crate::tool::{Image, Operation, Services};

/// Reads a file or lists a folder that the user attached with `@path`. Long text is clipped.
#[derive(Serialize, Deserialize)]
pub struct ReadFile {
    pub path: String,
}

#[derive(Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Attachment {
    Text(String),
    Image(Image),
}

impl Operation for ReadFile {
    const METHOD: &str = "read_file";
    const EFFECT: Effect = Effect::Read;
    type Reply = Attachment;
}

pub fn install(services: &mut Services, site: &Site, language_servers: &Arc<LanguageServers>) {
    let site = Arc::new(site.clone());
    services.add_tool(bash::Bash::new(site.clone()));
    time_limits::install(services);
    job::install(services, &site);
    let views = Arc::new(Views::default());
    services.add_tool(editor::Editor::new(&site, &views, language_servers));
    services.add_tool(patch::ApplyPatch::new(&site, &views, language_servers));
    services.add_tool(find::Grep(site.clone()));
    services.add_tool(find::Glob(site.clone()));
    services.add_tool(manual::Manual);
    paths::install(services, &site);
    journal::install(services, &site);
    wave::install(services, &site);
    repository::install(services, &site);
    services.add_operation(move |ReadFile { path }, call| {
        let mut output = editor::view(&site, &path, None, &call.cancel)?;
        Ok(match output.images.pop() {
            Some(image) => Attachment::Image(image),
            None => Attachment::Text(output.text),
        })
    });
}
