//! What the user is told about both stores: by `/memory`, and at start-up.

use anyhow::Result;

use super::project::ProjectStore;
use super::shared::SharedStore;
use crate::base::{Cancel, text};
use crate::config::Config;

const MAX_ROWS: usize = 30;

/// Both stores, where they are, and any file that cannot be read.
pub fn memory_report(config: &Config) -> String {
    let project = project_section(config).unwrap_or_else(|error| format!("{error:#}"));
    let shared = shared_section(config).unwrap_or_else(|error| format!("{error:#}"));
    let missing_features = if cfg!(feature = "semantic") {
        ""
    } else if cfg!(feature = "index") {
        "\n\nThis build lacks the `semantic` feature, so nothing can be searched by meaning."
    } else {
        "\n\nThis build lacks the `index` and `semantic` features, so shared memory cannot be searched."
    };
    format!("## Project memory\n\n{project}\n\n## Shared memory\n\n{shared}{missing_features}")
}

/// A warning for each file that somebody put into a store and that the model will never see.
pub fn unreadable_memories(config: &Config) -> Vec<String> {
    let mut results = vec![SharedStore::new(&config.site).written_by_hand().map(|found| found.warnings())];
    if config.settings.memory.enabled {
        results.push(ProjectStore::new(config).contents().map(|found| found.warnings()));
    }
    let warnings =
        results.into_iter().flat_map(|result| result.unwrap_or_else(|error| vec![format!("{error:#}")]));
    warnings.map(|warning| format!("Memory: {warning}")).collect()
}

fn project_section(config: &Config) -> Result<String> {
    if !config.settings.memory.enabled {
        return Ok("Turned off by `enabled = false` under `[memory]`.".into());
    }
    let store = ProjectStore::new(config);
    let contents = store.contents()?;
    let mut rows = Vec::new();
    for memory in &contents.memories {
        rows.push([memory.id.clone(), memory.kind.name().into(), memory.title.clone()]);
    }
    Ok(section(&config.site.show(&store.main_dir()?), "Type", &rows, contents.warnings()))
}

fn shared_section(config: &Config) -> Result<String> {
    let store = SharedStore::new(&config.site);
    let contents = store.contents(&Cancel::new())?;
    let mut rows = Vec::new();
    for memory in contents.memories.iter().rev() {
        let date = memory.date.strftime("%Y-%m-%d").to_string();
        rows.push([text::head(&memory.id, 8).into(), date, memory.title.clone()]);
    }
    Ok(section(&config.site.show(&store.dir), "Date", &rows, contents.warnings()))
}

/// Each row is an id, a value for `middle_column`, and a title.
fn section(dir: &str, middle_column: &str, rows: &[[String; 3]], warnings: Vec<String>) -> String {
    let mut paragraphs = vec![match rows.len() {
        0 => format!("Nothing yet in `{dir}`. Ask myco to remember something."),
        count @ ..=MAX_ROWS => format!("{} in `{dir}`:", text::count(count, "note")),
        count => format!("The latest {MAX_ROWS} of {count} notes in `{dir}`:"),
    }];
    if !rows.is_empty() {
        let mut table = format!("| Id | {middle_column} | Title |\n|---|---|---|");
        for row in rows.iter().take(MAX_ROWS) {
            let cells = row.each_ref().map(|cell| text::literal_cell(cell, 80));
            table += &format!("\n| {} |", cells.join(" | "));
        }
        paragraphs.push(table);
    }
    paragraphs.extend(warnings);
    paragraphs.join("\n\n")
}
