//! `--host` and `/host`: which host a session works on, and that it goes on doing so when it is continued.

use anyhow::{Context, Result, ensure};

use super::App;
use super::turns::Turns;
use crate::base::{Cancel, Usage, text};
use crate::call::{Call, LOCAL, Origin};
use crate::crew::Commons;
use crate::host::tools::{ListPaths, ListedPaths};
use crate::session::Session;

/// Lists a remote's files for the user, from any thread.
pub type RemoteLister = Box<dyn FnOnce(&Cancel) -> Result<ListedPaths> + Send>;

impl App {
    /// `gpu:~/study`, or `None` while work is on this machine.
    pub fn workplace(&self) -> Option<String> {
        self.commons.switchboard.workplace()
    }

    pub fn default_host(&self) -> String {
        self.commons.switchboard.default_host()
    }

    pub fn remote_lister(&self, host: &str, request: ListPaths) -> RemoteLister {
        let switchboard = self.commons.switchboard.clone();
        let host = host.to_owned();
        // No question may open under the user's fingers.
        let call = Call { attended: false, ..self.call_outside_turn(&Cancel::new()) };
        Box::new(move |cancel| {
            switchboard.request(&host, &request, Origin::User, &Call { cancel: cancel.clone(), ..call })
        })
    }

    pub(super) fn describe_workplace(&self) -> String {
        match self.workplace() {
            Some(place) => format!("Working on {}. `/host local` comes back here.", text::literal(&place)),
            None => "Working on this machine. `/host NAME[:DIR]` moves to a remote.".into(),
        }
    }
}

impl Turns<'_> {
    /// `/host NAME[:DIR]`
    pub(super) fn move_to(&mut self, place: &str) -> Result<String> {
        ensure!(
            self.conversation.crew.tasks.running() == 0,
            "background tasks are running, and their next calls would move too. Wait, or use /tasks cancel"
        );
        let switchboard = &self.app.commons.switchboard;
        switchboard.move_to(place, &self.call())?;
        self.conversation.session.update(|meta| meta.host = switchboard.workplace());
        Ok(self.app.describe_workplace())
    }
}

/// A session stays where it worked until `chosen` names another place. Otherwise the model, which has been
/// leaving `host` out, would go on with the same paths and commands on this machine.
pub fn apply(commons: &Commons, session: &Session, chosen: Option<&str>) -> Result<()> {
    let switchboard = &commons.switchboard;
    let own = session.meta().host;
    match (chosen, &own) {
        (Some(place), _) => {
            switchboard.set_workplace(place).map_err(|error| Usage(format!("--host: {error:#}")))?
        }
        (None, Some(place)) => {
            switchboard.set_workplace(place).with_context(|| {
                format!("this session works on {place}; `myco --resume ID --host NAME` names another host")
            })?;
            commons.events.info(format!("This session works on {place}; /host names another."));
        }
        (None, None) => switchboard.set_workplace(LOCAL)?,
    }
    if switchboard.workplace() != own {
        session.update(|meta| meta.host = switchboard.workplace());
    }
    Ok(())
}
