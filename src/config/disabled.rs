//! Finds the names in `disabled_*` lists that turn nothing off.

use super::layer::Layer;
use super::{Config, closest};
use crate::base::{Site, text};

/// One name in a `disabled_*` list.
pub struct DisabledName {
    list: String,
    name: String,
    /// `FILE:LINE`
    place: String,
}

/// The names in the lists of `layers`, but for servers that one of them defines: those are known even if
/// trust is then refused.
pub fn names<'a>(layers: impl Iterator<Item = &'a Layer> + Clone, site: &Site) -> Vec<DisabledName> {
    let is_defined = |server: &str| {
        let mut settings = layers.clone().flat_map(|layer| &layer.settings);
        settings
            .any(|setting| matches!(&setting.path[..], [table, name, ..] if table == "mcp" && name == server))
    };
    let mut names = Vec::new();
    for layer in layers.clone() {
        for setting in layer.settings.iter().filter(|setting| setting.path[0].starts_with("disabled_")) {
            let list = &setting.path[0];
            let items = setting.value.as_array().into_iter().flatten().filter_map(|item| item.as_str());
            // The limit keeps a huge list from slowing the start.
            for name in items.take(100).filter(|name| list != "disabled_mcps" || !is_defined(name)) {
                let place = format!("{}:{}", site.show(&layer.file), setting.line());
                names.push(DisabledName { list: list.clone(), name: name.into(), place });
            }
        }
    }
    names
}

impl Config {
    /// A warning for each name in `list`, such as `disabled_skills`, that is not among `known`.
    pub fn unknown_disabled(&self, list: &str, known: &[&str]) -> Vec<String> {
        let mut warnings = Vec::new();
        for DisabledName { name, place, .. } in self.disabled_names.iter().filter(|it| it.list == list) {
            if known.iter().any(|known| known.eq_ignore_ascii_case(name.trim())) {
                continue;
            }
            let hint = match closest(name, known.iter().copied()) {
                Some(meant) => format!("; did you mean `{meant}`?"),
                None => String::new(),
            };
            let name = text::one_line(name, 60);
            warnings.push(text::plain(&format!("{place}: {list}: nothing here is called `{name}`{hint}")));
        }
        warnings
    }
}
