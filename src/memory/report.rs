//! What `/memory` shows: both stores, where they are, and any file that cannot be read.

use anyhow::Result;

use crate::base::{Cancel, text};
use crate::config::Config;
use crate::memory::{Contents, project, shared};

const MAX_ROWS: usize = 30;

pub fn memory_report(config: &Config) -> String {
    let [project, shared] = [project_section(config), shared_section(config)]
        .map(|section| section.unwrap_or_else(|error| format!("{error:#}")));
    let missing = if cfg!(feature = "semantic") {
        ""
    } else if cfg!(feature = "index") {
        "\n\nThis build lacks the `semantic` feature, so nothing can be searched by meaning."
    } else {
        "\n\nThis build lacks the `index` and `semantic` features, so shared memory cannot be searched."
    };
    format!("## Project memory\n\n{project}\n\n## Shared memory\n\n{shared}{missing}")
}

fn project_section(config: &Config) -> Result<String> {
    if !config.settings.memory.enabled {
        return Ok("Turned off by `enabled = false` under `[memory]`.".into());
    }
    let store = project::Store::new(config);
    let row = |entry: &project::Entry| [entry.id.clone(), entry.kind.name().into(), entry.title.clone()];
    Ok(section(&config.site.show(&store.dir()?), &store.contents()?, "Type", row))
}

fn shared_section(config: &Config) -> Result<String> {
    let store = shared::Store::new(&config.site);
    let mut contents = store.contents(&Cancel::new())?;
    contents.entries.reverse();
    Ok(section(&config.site.show(&store.dir), &contents, "Date", |entry| {
        [text::head(&entry.id, 8).into(), entry.date.strftime("%Y-%m-%d").to_string(), entry.title.clone()]
    }))
}

fn section<E>(dir: &str, contents: &Contents<E>, column: &str, row: impl Fn(&E) -> [String; 3]) -> String {
    let mut parts = vec![match contents.entries.len() {
        0 => format!("Nothing yet in `{dir}`. Ask myco to remember something."),
        count @ ..=MAX_ROWS => format!("{} in `{dir}`:", text::count(count, "note")),
        count => format!("The latest {MAX_ROWS} of {count} notes in `{dir}`:"),
    }];
    if !contents.entries.is_empty() {
        let cells = contents
            .entries
            .iter()
            .take(MAX_ROWS)
            .map(|entry| row(entry).map(|cell| text::literal_cell(&cell, 80)));
        let rows: String = cells.map(|cells| format!("\n| {} |", cells.join(" | "))).collect();
        parts.push(format!("| Id | {column} | Title |\n|---|---|---|{rows}"));
    }
    parts.extend(contents.warnings());
    parts.join("\n\n")
}
