//! `/review`: one read-only turn about a change that myco itself reads from git.

use anyhow::{Context, Result, ensure};

use super::End;
use super::turns::Turns;
use crate::agent::{self, prompt};
use crate::base::text;
use crate::call::Access;
use crate::host::repository::{Change, Scope};
use crate::model::message::{Note, NoteKind, UserMessage};

const UNCOMMITTED: &str = "uncommitted";

impl Turns<'_> {
    /// `arguments` is what to review, and then what to look for.
    pub(super) fn review(&mut self, arguments: &str, piped: Option<String>) -> Result<End, agent::End> {
        let (target, focus) = arguments.split_once(char::is_whitespace).unwrap_or((arguments, ""));
        self.turn.permit = self.turn.permit.under(Access::ReadOnly);
        let (scope, mut change) = self.find_change(target)?;
        let commons = &self.app.commons;
        if !change.too_large.is_empty() {
            commons.events.warn(format!(
                "The diffs of {} did not fit, so the model is told to view those itself: {}",
                text::count(change.too_large.len(), "file"),
                text::one_line(&change.too_large.join(", "), 300)
            ));
        }
        commons.config.secrets.mask(&mut change.text);

        let mut message = UserMessage { text: prompt::REVIEW.into(), ..std::mem::take(&mut self.attached) };
        if !focus.is_empty() {
            message.text += &format!("\nThe user adds: {}", focus.trim());
            self.app.attach_mentions(&mut message, &self.call())?;
        }
        message.notes.push(Note::new(NoteKind::Attachment, change.text));
        self.take_in(&mut message, "", piped)?;
        self.conversation.crew.put_under_review(scope);
        self.converse(message)
    }

    fn find_change(&self, target: &str) -> Result<(Scope, Change)> {
        let read = |scope: &Scope| {
            let change = self.conversation.crew.read_change(scope.clone(), &self.call())?;
            change.with_context(|| {
                let host = self.app.default_host();
                format!("the folder on {host} is in no git repository. Ask for a review in words, and name the files")
            })
        };
        let is_named = !target.is_empty() && !target.eq_ignore_ascii_case(UNCOMMITTED);
        let mut scope = if is_named { Scope::Named(target.into()) } else { Scope::Uncommitted };
        let mut change = read(&scope).with_context(|| {
            let advice = format!(" (for the uncommitted change, write: /review {UNCOMMITTED} FOCUS)");
            format!("nothing was reviewed{}", if is_named { &advice } else { "" })
        })?;
        if target.is_empty() && change.text.is_empty() {
            scope = Scope::Latest;
            change = read(&scope)?;
            if !change.text.is_empty() {
                let notice =
                    "Nothing is uncommitted, so this reviews the branch's commits, or else the last one.";
                self.app.commons.events.info(notice);
            }
        }
        ensure!(
            !change.text.is_empty(),
            "git shows no change to review. Name one: /review BRANCH, COMMIT or A..B"
        );
        Ok((scope, change))
    }
}
