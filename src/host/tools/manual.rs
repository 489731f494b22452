//! The pages of docs/, built into the binary, for the `manual` tool and `myco --help ARTICLE`.

use anyhow::{Context, Result};
use serde::Deserialize;
use serde_json::Value;

use crate::base::text;
use crate::call::{Call, Effect, Plan, Shows};
use crate::tool::{self, Field, Tool, ToolOutput, ToolSpec};

macro_rules! pages {
    ($($name:literal)*) => { &[$(($name, include_str!(concat!("../../../docs/", $name, ".md")))),*] };
}

const PAGES: &[(&str, &str)] = pages!(
    "guide" "install" "switching" "usage" "repl" "editors" "config" "models" "sessions" "tools" "hosts" "fleet"
    "containers"
    "plain-sh" "jobs" "access" "rules" "hooks"
    "undo" "search" "memory"
    "crew" "waves" "skills" "mcp" "lsp" "performance" "protocol" "architecture" "development" "changelog"
);

pub struct Manual;

#[derive(Deserialize)]
struct Input {
    article: Option<String>,
}

/// `name` may also be written as pages link to one another, such as `docs/hosts.md`.
pub fn article(name: &str) -> Option<&'static str> {
    let name = name.trim().to_lowercase();
    let name = name.split('#').next()?.trim_start_matches("docs/").trim_end_matches(".md");
    PAGES.iter().find(|(known, _)| *known == name).map(|(_, page)| *page)
}

/// A Markdown list of the articles, each with the paragraph that opens it.
pub fn index() -> String {
    let mut list = String::new();
    for (name, page) in PAGES {
        let after_title = page.lines().skip(1).skip_while(|line| line.is_empty());
        let first_paragraph: Vec<_> = after_title.take_while(|line| !line.is_empty()).collect();
        list += &format!("- `{name}`: {}\n", text::one_line(&first_paragraph.join(" "), 200));
    }
    list
}

#[cfg(feature = "agent")]
pub fn names() -> impl Iterator<Item = &'static str> {
    PAGES.iter().map(|(name, _)| *name)
}

impl Tool for Manual {
    fn spec(&self) -> ToolSpec {
        let description =
            "myco's own manual: read it before you answer about myco. Without `article`, a list.";
        ToolSpec::new("manual", description).optional("article", Field::string())
    }

    fn plan(&self, input: &Value) -> Result<Plan> {
        let Input { article } = tool::parse(input)?;
        Ok(Plan::new(Effect::Read, "manual", article.unwrap_or_default()).showing(Shows::Size))
    }

    fn run(&self, input: &Value, _call: &Call) -> Result<ToolOutput> {
        let Input { article: Some(name) } = tool::parse(input)? else { return Ok(index().into()) };
        let missing = || format!("there is no article {:?}. There are:\n{}", text::head(&name, 100), index());
        Ok(article(&name).with_context(missing)?.into())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_page_of_docs_is_served_whole() {
        for file in std::fs::read_dir(concat!(env!("CARGO_MANIFEST_DIR"), "/docs")).unwrap() {
            let name = file.unwrap().file_name().into_string().unwrap();
            if name.ends_with(".md") {
                let page = article(&name).unwrap_or_else(|| panic!("{name} is not in PAGES"));
                assert!(page.starts_with("# ") && page.len() <= tool::MAX_RESULT_BYTES, "{name}");
            }
        }
    }
}
