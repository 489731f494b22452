//! Allow, ask and deny rules. Deny beats ask, and ask beats allow, wherever each is written.
//!
//! They are a guard rail: they judge what a call says that it does, and never lift confinement.

mod case;
mod rule;
mod saved;
mod suggestion;
mod syntax;

use std::sync::{Arc, Mutex, Once};

use anyhow::Result;

use self::case::Act;
pub use self::case::Case;
pub use self::rule::{Rule, Span};
use self::syntax::Matcher;
pub use self::syntax::is_tool_name;
use super::policy::Pattern;
use super::shell::{Part, Reading};
use crate::base::{lock, text};
use crate::call::{DeniedPath, Subject};
use crate::config::{Config, Verdict, WrittenRule};
use crate::event::Events;

/// A question offers to save no more rules than this at once.
const MAX_SUGGESTED: usize = 4;

pub struct Rules {
    config: Arc<Config>,
    events: Events,
    list: Mutex<Vec<Arc<Rule>>>,
    /// The rules that the user saved at a question are read only once a call might need one.
    saved_are_read: Once,
}

/// What the deny and ask rules have against a call.
#[derive(Clone)]
pub enum Objection {
    /// By this rule.
    Denied(String),
    /// The user must be asked, for this reason.
    Ask(String),
}

/// Whether a call can do without the question of `ask` access.
#[derive(Clone, Copy, PartialEq)]
pub enum Waiver {
    None,
    /// It is meant only to read, so it may run where the kernel holds it to that.
    IfHeldToReading,
    Allowed,
}

impl Rules {
    pub fn new(config: Arc<Config>, events: Events) -> Self {
        let rules = Self { config, events, list: Mutex::default(), saved_are_read: Once::new() };
        rules.add(rules.config.guards.rules.iter().cloned(), &Span::Always);
        rules
    }

    /// A rule that cannot be understood is named in a warning.
    pub fn add(&self, rules: impl IntoIterator<Item = WrittenRule>, span: &Span) {
        for written in rules {
            match Rule::parse(written.clone(), span.clone()) {
                Ok(rule) => lock(&self.list).push(Arc::new(rule)),
                Err(why) => self.events.warn(format!("{written} is not applied: {why}")),
            }
        }
    }

    /// Adds allow rules for `hosts`, and keeps them for later sessions in this project. Returns where.
    pub fn save(&self, texts: &[String], hosts: &[&str]) -> Result<String> {
        let site = &self.config.site;
        for host in hosts {
            self.add(texts.iter().map(|text| saved::rule(site, text, host)), &Span::Always);
        }
        saved::add(site, texts, hosts)?;
        Ok(site.show(&saved::file(site)))
    }

    pub fn is_empty(&self) -> bool {
        lock(&self.list).is_empty()
    }

    pub fn objection(&self, case: &Case) -> Option<Objection> {
        let mut rules = self.binding(case);
        rules.retain(|rule| rule.written.verdict != Verdict::Allow);
        if rules.is_empty() {
            return None;
        }
        rules.sort_by_key(|rule| rule.written.verdict != Verdict::Deny);
        let acts = case.acts();
        if let Some(rule) = rules.iter().find(|rule| rule.objects_to(case, &acts)) {
            return Some(match rule.written.verdict {
                Verdict::Deny => Objection::Denied(rule.written.to_string()),
                _ => Objection::Ask(format!("{} applies", rule.written)),
            });
        }
        let rule = rules.iter().find(|rule| rule.may_be_hidden_in(case))?;
        Some(Objection::Ask(format!("the command's text does not show whether {} applies", rule.written)))
    }

    pub fn waiver(&self, case: &Case) -> Waiver {
        self.read_saved();
        waiver_by(&self.binding(case), case)
    }

    /// Whether `texts`, as further allow rules, would waive the question about `case`.
    pub fn would_allow(&self, case: &Case, texts: &[String]) -> bool {
        let parse = |text: &String| Rule::parse(WrittenRule::new(Verdict::Allow, text, ""), Span::Always);
        let mut rules = self.binding(case);
        rules.extend(texts.iter().flat_map(parse).map(Arc::new));
        waiver_by(&rules, case) == Waiver::Allowed
    }

    /// The rules that would allow calls like this one, if there are any worth offering.
    pub fn suggestion(&self, case: &Case) -> Option<Vec<String>> {
        let mut texts = Vec::new();
        if let Subject::Mcp { server, tool: Some(tool) } = case.subject() {
            texts.extend(Some(format!("mcp__{server}__{tool}")).filter(|text| !text.contains('*')));
        } else {
            let rules = self.binding(case);
            for part in case.line()?.1.parts.as_ref()? {
                let is_covered = rules.iter().any(|rule| rule.allows(case, &Act::RunsPart(part)));
                if !is_covered && part.reading != Reading::Surely {
                    texts.push(suggestion::rule_for_the_like(part)?);
                }
            }
        }
        texts.sort();
        texts.dedup();
        ((1..=MAX_SUGGESTED).contains(&texts.len()) && self.would_allow(case, &texts)).then_some(texts)
    }

    /// What the host itself must keep the call from.
    pub fn denied_paths(&self, case: &Case) -> Vec<DeniedPath> {
        self.binding(case).iter().filter_map(|rule| rule.denied_path(case)).collect()
    }

    /// Whether any rule for the case's host names a path, so that the host's directories must be known.
    pub fn names_paths(&self, case: &Case) -> bool {
        self.binding(case).iter().any(|rule| matches!(rule.matcher, Matcher::Path { .. }))
    }

    /// A deny or ask rule that binds one of `names`, and not every host.
    pub fn own_restriction(&self, names: &[&str]) -> Option<String> {
        let list = lock(&self.list);
        let is_own = |hosts: &Pattern| names.iter().any(|name| hosts.matches(name));
        let mut restrictions = list.iter().filter(|rule| rule.written.verdict != Verdict::Allow);
        let rule = restrictions.find(|rule| rule.hosts.as_ref().is_some_and(is_own))?;
        Some(rule.written.to_string())
    }

    /// Whether a rule denies all use, on every host, of the tool that goes by `names`.
    pub fn withdraws(&self, names: &[&str]) -> bool {
        lock(&self.list).iter().any(|rule| {
            let WrittenRule { verdict, hosts, agent, unless, .. } = &rule.written;
            let is_total =
                *verdict == Verdict::Deny && hosts.is_none() && agent.is_none() && unless.is_empty();
            let Matcher::Tool(tool) = &rule.matcher else { return false };
            is_total && names.iter().any(|name| name.eq_ignore_ascii_case(tool))
        })
    }

    /// The rules in force, as a Markdown list. It is empty if there are none.
    pub fn report(&self) -> String {
        self.read_saved();
        let mut report = String::new();
        for rule in lock(&self.list).iter().filter(|rule| !matches!(rule.span, Span::Turn(_))) {
            let WrittenRule { verdict, text, unless, hosts, agent, source, .. } = &rule.written;
            let mut line = format!("{} {text}", verdict.name());
            if !unless.is_empty() {
                line += &format!(" except {}", unless.join(", "));
            }
            line.extend(hosts.iter().map(|hosts| format!(" on {hosts}")));
            line.extend(agent.iter().map(|agent| format!(" for {agent}")));
            report += &format!("- {}\n", text::literal(&text::one_line(&format!("{line} ({source})"), 300)));
        }
        report
    }

    fn read_saved(&self) {
        self.saved_are_read.call_once(|| match saved::read(&self.config.site) {
            Ok(rules) => self.add(rules, &Span::Always),
            Err(error) => self.events.warn(format!("{error:#}; the rules in it are not applied")),
        });
    }

    fn binding(&self, case: &Case) -> Vec<Arc<Rule>> {
        lock(&self.list).iter().filter(|rule| rule.binds(case)).cloned().collect()
    }
}

fn waiver_by(rules: &[Arc<Rule>], case: &Case) -> Waiver {
    let is_allowed = |act: &Act| !case.is_protected(act) && rules.iter().any(|rule| rule.allows(case, act));
    let Some((text, line)) = case.line() else {
        return if case.acts().iter().all(is_allowed) { Waiver::Allowed } else { Waiver::None };
    };
    if is_allowed(&Act::Call) || rules.iter().any(|rule| rule.allows_whole_line(text)) {
        return Waiver::Allowed;
    }
    let Some(parts) = &line.parts else { return Waiver::None };
    let is_named = |part: &Part| is_allowed(&Act::RunsPart(part));
    let may_write_outputs =
        |part: &Part| part.outputs.iter().all(|file| is_allowed(&case.touches(file, true)));
    let is_fine =
        |part: &Part| (part.reading == Reading::Surely || is_named(part)) && may_write_outputs(part);
    if parts.iter().all(is_fine) && parts.iter().any(|part| is_named(part) || !part.outputs.is_empty()) {
        Waiver::Allowed
    } else if parts.iter().all(|part| part.reading != Reading::No && part.outputs.is_empty()) {
        Waiver::IfHeldToReading
    } else {
        Waiver::None
    }
}
