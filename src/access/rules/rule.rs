//! One rule: whom it binds, and what it makes of a call.

use std::sync::Arc;

use super::case::{Act, Case};
use super::syntax::Matcher;
use crate::access::policy::Pattern;
use crate::access::shell::Part;
use crate::call::{DeniedPath, TurnRef};
use crate::config::{Verdict, WrittenRule};

pub struct Rule {
    pub written: WrittenRule,
    pub(super) matcher: Matcher,
    exceptions: Vec<Matcher>,
    pub(super) hosts: Option<Pattern>,
    pub(super) span: Span,
}

/// How long a rule holds.
#[derive(Clone)]
pub enum Span {
    Always,
    Session(Arc<str>),
    Turn(TurnRef),
}

impl Rule {
    /// The error says why the rule cannot be understood.
    pub fn parse(written: WrittenRule, span: Span) -> Result<Self, String> {
        let anchor = written.anchor.as_deref();
        let matcher = Matcher::parse(&written.text, written.verdict, anchor)?;
        // An exception that cannot be read excepts nothing.
        let exceptions = written.unless.iter().flat_map(|text| Matcher::parse(text, Verdict::Allow, anchor));
        Ok(Self {
            matcher,
            exceptions: exceptions.collect(),
            hosts: written.hosts.as_deref().map(Pattern::new),
            span,
            written,
        })
    }

    /// Whether the call may be one that the rule is about, as a hook's `if` asks.
    pub fn may_concern(&self, case: &Case) -> bool {
        self.objects_to(case, &case.acts()) || self.may_be_hidden_in(case)
    }

    pub(super) fn binds(&self, case: &Case) -> bool {
        let is_current = match &self.span {
            Span::Always => true,
            Span::Session(session) => *session == case.call.turn.session,
            Span::Turn(turn) => *turn == case.call.turn,
        };
        let role = case.call.agent.role.as_deref();
        let is_its_agent = |agent: &String| role.is_some_and(|role| role.eq_ignore_ascii_case(agent));
        // A restriction also holds under a host's other names, and for the hosts that are reached from it.
        let host = &case.visit.host;
        let is_its_host = |hosts: &Pattern| match self.written.verdict {
            Verdict::Allow => hosts.matches(host),
            _ => case.visit.policy.all_names(host).iter().any(|name| hosts.matches(name)),
        };
        is_current
            && self.written.agent.as_ref().is_none_or(is_its_agent)
            && self.hosts.as_ref().is_none_or(is_its_host)
    }

    /// For a deny or ask rule. `acts` are all that the call may do.
    pub(super) fn objects_to(&self, case: &Case, acts: &[Act]) -> bool {
        let is_excepted =
            |act: &Act| self.exceptions.iter().any(|exception| case.surely_matches(exception, act));
        if let (Matcher::Tool(_), Some((_, line))) = (&self.matcher, case.line()) {
            // All that the line does must be an exception, as if those were allow rules.
            let is_listed = |part: &Part| is_excepted(&Act::RunsPart(part)) && part.outputs.is_empty();
            let is_all_excepted = is_excepted(&Act::Call)
                || line.parts.as_ref().is_some_and(|parts| !parts.is_empty() && parts.iter().all(is_listed));
            return case.may_match(&self.matcher, &Act::Call) && !is_all_excepted;
        }
        acts.iter().any(|act| case.may_match(&self.matcher, act) && !is_excepted(act))
    }

    /// Whether the call's line may run this rule's command in a way that its text does not show.
    pub(super) fn may_be_hidden_in(&self, case: &Case) -> bool {
        let Matcher::Command(pattern) = &self.matcher else { return false };
        let Some((text, line)) = case.line() else { return false };
        // What is typed into a session is often no shell at all, so it counts only if it names the program.
        line.runs_unknown
            || line.is_malformed && text.replace(['\'', '"', '\\'], "").contains(pattern.program())
    }

    pub(super) fn allows(&self, case: &Case, act: &Act) -> bool {
        self.written.verdict == Verdict::Allow && case.surely_matches(&self.matcher, act)
    }

    /// Whether this is an allow rule for exactly `line`, which then covers whatever is in it.
    pub(super) fn allows_whole_line(&self, line: &str) -> bool {
        let specifier = self.written.text.split_once('(').and_then(|(_, rest)| rest.strip_suffix(')'));
        self.written.verdict == Verdict::Allow
            && matches!(self.matcher, Matcher::Command(_))
            && specifier == Some(line)
    }

    pub(super) fn denied_path(&self, case: &Case) -> Option<DeniedPath> {
        let (Verdict::Deny, Matcher::Path { is_read, pattern, from_root }) =
            (self.written.verdict, &self.matcher)
        else {
            return None;
        };
        let except = self.exceptions.iter().filter_map(|exception| match exception {
            Matcher::Path { is_read: reads, pattern, from_root } if reads == is_read => {
                Some(case.placed(pattern, *from_root))
            }
            _ => None,
        });
        Some(DeniedPath {
            pattern: case.placed(pattern, *from_root),
            except: except.collect(),
            bars_reading: *is_read,
            rule: self.written.to_string(),
        })
    }
}
