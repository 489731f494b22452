//! Reads the files below a set of roots. A file that cannot be used is set aside with the reason.

use anyhow::{Context, Result};
use serde::{Deserialize, Serialize};

use super::agent::MarkdownAgent;
use super::command::MarkdownCommand;
use super::folders::{self, FoundFile, Kind, Root};
use super::page::read_page;
use super::skill::Skill;
use crate::base::front_matter::Document;
use crate::config::Config;
use crate::config::cache::{self, Sources};

/// Each list has the nearest file first, and may hold a name more than once.
#[derive(Default, Serialize, Deserialize)]
pub struct Contents {
    pub skills: Vec<Skill>,
    pub commands: Vec<MarkdownCommand>,
    pub agents: Vec<MarkdownAgent>,
    pub skipped: Vec<SkippedFile>,
    /// Folders that could not be read, or not whole.
    pub warnings: Vec<String>,
}

#[derive(Serialize, Deserialize)]
pub struct SkippedFile {
    pub kind: Kind,
    pub name: String,
    pub reason: String,
}

impl Contents {
    /// The project's files, then the user's, then those of plugins.
    pub fn read(config: &Config) -> Self {
        let mut contents = Self::read_roots(&folders::own_roots(config), config, &mut Sources::unwatched());
        let plugins = &config.plugins.active;
        if plugins.is_empty() {
            return contents;
        }
        // Plugins bring hundreds of files, which would take longer to read than all the rest of the start.
        let key = (plugins, config.settings.mcp.keys().collect::<Vec<_>>(), &config.site.cwd);
        let of_plugins: Self = cache::get_or_compute(&config.site, "plugin-files", &key, |sources| {
            let roots: Vec<Root> = plugins.iter().flat_map(folders::plugin_roots).collect();
            Self::read_roots(&roots, config, sources)
        });
        contents.skills.extend(of_plugins.skills);
        contents.commands.extend(of_plugins.commands);
        contents.agents.extend(of_plugins.agents);
        contents.skipped.extend(of_plugins.skipped);
        contents.warnings.extend(of_plugins.warnings);
        contents
    }

    fn read_roots(roots: &[Root], config: &Config, sources: &mut Sources) -> Self {
        let mut contents = Self::default();
        for root in roots {
            for file in root.find_files(sources, &mut contents.warnings) {
                sources.add(&file.path);
                // The front matter may give another name, which `add` puts here as soon as it is known.
                let mut name = file.name();
                if let Err(error) = contents.add(root.kind, &file, &mut name, config) {
                    let reason = format!("{error:#}");
                    if root.kind == Kind::Agent {
                        contents.agents.push(MarkdownAgent::unusable(&file, name.clone(), reason.clone()));
                    }
                    contents.skipped.push(SkippedFile { kind: root.kind, name, reason });
                }
            }
        }
        contents
    }

    fn add(&mut self, kind: Kind, file: &FoundFile, name: &mut String, config: &Config) -> Result<()> {
        let shown = || config.site.show(&file.path);
        let page = read_page(&file.path)?;
        let document = Document::parse(&page).with_context(shown)?;
        match kind {
            Kind::Skill => self.skills.push(Skill::read(file, &document).with_context(shown)?),
            Kind::Command => self.commands.push(MarkdownCommand::read(file, &document).with_context(shown)?),
            Kind::Agent => {
                *name = file.name_given_in(&document.fields);
                let servers: Vec<&str> = config.settings.mcp.keys().map(String::as_str).collect();
                self.agents.push(MarkdownAgent::read(file, &document, &servers).with_context(shown)?);
            }
        }
        Ok(())
    }
}
