//! `/status`: what this session runs on, and what binds it.

use std::collections::BTreeSet;

use crate::app::App;
use crate::base::{VERSION, lock, text};
use crate::config::Effort;

impl App {
    /// It connects to nothing, and runs no command for a key.
    pub(in crate::app) fn status_report(&self) -> String {
        let switchboard = &self.commons.switchboard;
        let config = &self.commons.config;
        let files = config.files.iter().map(|file| format!("- {}\n", text::literal(&config.site.show(file))));
        let sections = [
            ("Keys", self.key_sources()),
            ("Hosts", switchboard.hosts_report()),
            ("Rules", switchboard.gate().rules.report()),
            ("Hooks", switchboard.hooks().report()),
            ("Settings files", files.collect()),
        ];
        let mut report = self.session_facts();
        for (title, body) in sections {
            if body.is_empty() {
                report += &format!("\n\n{title}: none.");
            } else {
                report += &format!("\n\n{title}:\n\n{}", body.trim_end());
            }
        }
        report
    }

    fn session_facts(&self) -> String {
        let status = self.status();
        let site = &self.commons.config.site;
        let effort = lock(&self.current().effort).map_or("default", Effort::name);
        let facts = [
            format!("myco {VERSION} in {}", text::literal(&site.cwd.to_string_lossy())),
            format!("Session: {}", status.session_id),
            format!("Model: `{}`, effort {effort}, as the agent `{}`", status.model, self.primary.name),
            self.describe_workplace(),
            self.describe_access(),
        ];
        facts.map(|fact| format!("- {fact}")).join("\n")
    }

    /// For the main model, those that it falls back on, and any other that the session has used.
    fn key_sources(&self) -> String {
        let conversation = self.current();
        let mut ids = vec![conversation.crew.main_model().info().id.clone()];
        ids.extend(self.commons.config.settings.fallback_models.iter().cloned());
        ids.extend(conversation.ledger.by_model().into_keys());
        let mut listed = BTreeSet::new();
        let mut list = String::new();
        for id in ids.iter().filter(|id| listed.insert(*id)) {
            if let Some(route) = self.commons.models.describe_route(id) {
                list += &format!("- `{id}`: {}\n", text::literal(&route));
            }
        }
        list
    }
}
