//! `myco mcp login` and `myco mcp logout`.

use std::io::{self, BufRead};
use std::sync::Arc;

use anyhow::{Context, Result, bail};
use crossbeam_channel::Receiver;

use super::mcp::find;
use crate::auth::browser;
use crate::auth::oauth::{self, SignIn};
use crate::base::{Cancel, threads};
use crate::config::Config;
use crate::mcp::{self, ServerEntry};

pub fn login(config: &Arc<Config>, name: &str) -> Result<String> {
    let entry = find(config, name)?;
    let url = sign_in_url(&entry)?;
    let failed = || format!("cannot sign in to `{}`", entry.name);
    let cancel = Cancel::new();
    let provoke = || mcp::provoke_challenge(&entry, config, &cancel);
    let sign_in =
        SignIn::begin(&config.site, url, &entry.settings.oauth, provoke, &cancel).with_context(failed)?;

    let opening = if browser::open(&sign_in.address, &config.site) {
        "Your browser is opening this address:"
    } else {
        "Open this address in a browser:"
    };
    eprintln!(
        "{opening}\n\n{}\n\nIf that browser is on another machine, it will end on a page at localhost that does \
         not load.\nPaste that page's address here.",
        sign_in.address
    );
    sign_in.finish(&pasted_lines()?, &cancel).with_context(failed)?;
    Ok(format!("Signed in to **{}**.\n", entry.name))
}

pub fn logout(config: &Config, name: &str) -> Result<String> {
    let entry = find(config, name)?;
    let name = &entry.name;
    let Some(url) = &entry.settings.url else {
        bail!("`{name}` is a program on this machine, and has no sign-in")
    };
    Ok(match oauth::sign_out(&config.site, url, &Cancel::new())? {
        None => format!("You were not signed in to **{name}**.\n"),
        Some(Ok(())) => format!("Signed out of **{name}**.\n"),
        Some(Err(error)) => {
            format!("Signed out of **{name}** here, but its token could not be revoked: {error:#}\n")
        }
    })
}

fn sign_in_url(entry: &ServerEntry) -> Result<&str> {
    let name = &entry.name;
    if let Some(cause) = entry.settings.unfilled.first() {
        bail!("{cause}");
    }
    if entry.settings.command.is_some() {
        bail!("`{name}` is a program on this machine, and has no sign-in");
    }
    entry
        .sign_in_url()
        .with_context(|| format!("`{name}` has an `Authorization` header; remove that to sign in instead"))
}

/// The lines of stdin. The thread that reads them is left waiting when the browser comes back first.
fn pasted_lines() -> Result<Receiver<String>> {
    let (paste, pasted) = crossbeam_channel::bounded(1);
    threads::start("stdin", move || {
        for line in io::stdin().lock().lines().map_while(Result::ok) {
            if paste.send(line).is_err() {
                break;
            }
        }
    })?;
    Ok(pasted)
}
