//! The place of work: the host, and the folder there, that calls go to when they name none.

use std::fmt;
use std::path::PathBuf;
use std::sync::Arc;

use anyhow::{Context, Result, ensure};

use super::Switchboard;
use super::controller::Host;
use super::link::Link;
use crate::base::{lock, text};
use crate::call::{Call, LOCAL};
use crate::tool::{Guidance, GuidanceFile};

/// A remote that `--host` or `/host` has made the place of work.
#[derive(Clone)]
pub struct Workplace {
    host: Arc<Host>,
    /// `None` until it has been reached.
    survey: Option<Survey>,
}

/// What the prompt says of the place, as its latest link told it.
#[derive(Clone)]
struct Survey {
    cwd: PathBuf,
    platform: String,
    guidance: Option<String>,
}

impl Switchboard {
    /// `gpu:~/study`, as `--host` takes it. `None` while work is on this machine.
    pub fn workplace(&self) -> Option<String> {
        lock(&self.workplace).as_ref().map(Workplace::to_string)
    }

    /// Where a call goes that names no host.
    pub fn default_host(&self) -> String {
        lock(&self.workplace).as_ref().map_or(LOCAL.into(), |place| place.host.name.clone())
    }

    /// Makes `NAME` or `NAME:DIR` the place of work. It connects to nothing.
    pub fn set_workplace(&self, place: &str) -> Result<()> {
        self.settle_at(self.workplace_named(place)?);
        Ok(())
    }

    /// The same, but only once the place has been reached.
    pub fn move_to(&self, place: &str, call: &Call) -> Result<()> {
        let mut place = self.workplace_named(place)?;
        if let Some(place) = &mut place {
            self.survey(place, call)?;
        }
        self.settle_at(place);
        Ok(())
    }

    /// Call it before each request of the user's. It fails if the place has never been reached, since the
    /// model would then work without the project's guidance.
    pub fn enter_workplace(&self, call: &Call) -> Result<()> {
        let Some(mut place) = lock(&self.workplace).clone() else { return Ok(()) };
        // The user has named the host, which is their yes to its use.
        self.session(call).grants.allow_named(&place.host.name, &place.host.policy);
        if place.survey.is_none() || place.host.attached().is_some() {
            let context =
                format!("cannot work on {place}; `/host local` or `--host local` works on this machine");
            self.survey(&mut place, call).context(context)?;
            *lock(&self.workplace) = Some(place);
        }
        Ok(())
    }

    /// The guidance of the project there, which takes the place of this machine's. `None` on this machine.
    pub fn workplace_guidance(&self) -> Option<Guidance> {
        let place = lock(&self.workplace).clone()?;
        let text = place.survey.as_ref().and_then(|survey| survey.guidance.clone());
        let file = text.map(|text| GuidanceFile { name: place.to_string(), text });
        Some(Guidance { files: file.into_iter().collect(), ..Guidance::default() })
    }

    /// The section of the system prompt that tells of it.
    pub(super) fn describe_workplace(&self) -> Option<String> {
        let place = lock(&self.workplace).clone()?;
        let Survey { cwd, platform, .. } = place.survey?;
        Some(format!(
            "# Place of work\nThe project is on {}, in {} ({platform}), and a tool without `host` runs there. The \
             working directory named above is that of `local`, the user's own machine.",
            place.host.name,
            text::one_line(&text::plain(&cwd.to_string_lossy()), 500)
        ))
    }

    /// `None` for this machine.
    fn workplace_named(&self, place: &str) -> Result<Option<Workplace>> {
        let (name, dir) = place.trim().split_once(':').unwrap_or((place.trim(), ""));
        ensure!(
            !self.hosts.is_selection(name),
            "the place of work is one host, and `{}` may be several",
            text::one_line(name, 80)
        );
        let mut host = self.hosts.find(Some(name))?;
        let Some(route) = host.route() else {
            ensure!(dir.is_empty(), "`local` takes no folder; start myco there, or use -C DIR");
            return Ok(None);
        };
        ensure!(route.lists.is_none(), "{name} is not a host's whole name");
        ensure!(!host.policy.permit.off, "{name}: access is off");
        if !dir.is_empty() && host.policy.cwd.as_deref() != Some(dir) {
            // A host enters its directory once, when it starts, so another one takes a link of its own.
            let mut policy = (*host.policy).clone();
            let mut route = route.clone();
            policy.cwd = Some(dir.into());
            route.settings.cwd = Some(dir.into());
            host = Arc::new(Host::remote(policy, route));
        }
        Ok(Some(Workplace { host, survey: None }))
    }

    fn settle_at(&self, place: Option<Workplace>) {
        if let Some(place) = &place {
            self.hosts.replace(&place.host);
        }
        *lock(&self.workplace) = place;
    }

    fn survey(&self, place: &mut Workplace, call: &Call) -> Result<()> {
        for link in self.attach_all(std::slice::from_ref(&place.host), call) {
            call.cancel.check()?;
            let Link::Remote(connection) = link? else { continue };
            let platform = format!("{}, {}", connection.hello.os, connection.hello.arch);
            place.survey = Some(Survey {
                cwd: connection.site.cwd.clone(),
                platform: text::one_line(&text::plain(&platform), 40),
                guidance: connection.site.guidance.clone(),
            });
        }
        Ok(())
    }
}

impl fmt::Display for Workplace {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str(&self.host.name)?;
        match self.host.route().and_then(|route| route.settings.cwd.as_ref()) {
            Some(dir) => write!(f, ":{dir}"),
            None => Ok(()),
        }
    }
}
