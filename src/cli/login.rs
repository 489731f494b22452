//! `myco login` and `myco logout`, and the offer to sign in that a first start makes.

use std::io::{self, BufRead, IsTerminal, Read, Write};
use std::sync::Arc;

use anyhow::{Context, Result, bail, ensure};
use crossbeam_channel::Sender;

use super::hidden_input;
use crate::auth::openrouter::SignIn;
use crate::auth::{self, browser, keys};
use crate::base::{Cancel, Cancelled, Usage, text, threads};
use crate::config::Config;
use crate::config::providers::BuiltIn;
use crate::model::Models;

const MAX_KEY_BYTES: usize = 16 << 10;

pub fn login(config: &Arc<Config>, provider: Option<&str>) -> Result<()> {
    let models = Models::new(config.clone());
    let named = provider.map(|name| find_provider(&models, name)).transpose()?;
    if io::stdin().is_terminal() {
        let provider = match named {
            Some(provider) => provider,
            None => choose_provider(&providers_with_keys(&models))?,
        };
        let key = if has_browser_login(provider) {
            key_from_browser(config, &models, provider)?
        } else {
            let prompt = format!("Paste your key for {provider} (it stays hidden): ");
            hidden_input::read(&prompt, MAX_KEY_BYTES, &Cancel::new())?
        };
        return store(config, &models, provider, &key);
    }
    let mut key = read_piped_key()?;
    if let Some(provider) = named.filter(|provider| key.trim().is_empty() && has_browser_login(provider)) {
        key = key_from_browser(config, &models, provider)?;
    }
    let issuer = BuiltIn::issuer_of(key.trim()).map(|row| row.name);
    let Some(provider) = named.or(issuer) else {
        let providers = providers_with_keys(&models).join(", ");
        bail!(Usage(format!("say whose key this is: myco login PROVIDER, with one of {providers}")));
    };
    store(config, &models, provider, &key)
}

/// With no provider named, it removes the only stored key, or asks which.
pub fn logout(config: &Arc<Config>, provider: Option<&str>) -> Result<()> {
    let models = Models::new(config.clone());
    let mut stored = models.providers();
    stored.retain(|provider| keys::exists(&config.site, provider));
    let provider = match (provider, stored.as_slice()) {
        // A key must be removable after its provider has left the config.
        (Some(name), _) if keys::exists(&config.site, name) => name,
        (Some(name), _) => find_provider(&models, name)?,
        (None, []) => bail!("no key is stored"),
        (None, [only]) => only,
        (None, _) if io::stdin().is_terminal() => choose_provider(&stored)?,
        (None, _) => {
            bail!(Usage(format!("say which key: myco logout PROVIDER, with one of {}", stored.join(", "))))
        }
    };
    ensure!(keys::remove(&config.site, provider)?, "no key is stored for {provider}");
    say(&format!("Removed the stored key for {provider}. It stays valid until you revoke it there."));
    Ok(())
}

/// Signs in a user who is at a terminal and has no key at all, so that the REPL can start.
pub fn offer(config: &Arc<Config>) -> Result<()> {
    let is_attended = io::stdin().is_terminal() && io::stderr().is_terminal();
    if !is_attended || !Models::new(config.clone()).needs_login() {
        return Ok(());
    }
    say("myco has no API key yet. Sign in now, or leave with Ctrl-C.");
    say("A local model needs no key: myco --model ollama/qwen3\n");
    login(config, None)
}

fn find_provider<'a>(models: &'a Models, name: &str) -> Result<&'a str> {
    let providers = models.providers();
    match providers.iter().find(|provider| provider.eq_ignore_ascii_case(name)) {
        Some(provider) => Ok(provider),
        // The word is not repeated, since it may be a key that was pasted in the wrong place.
        None => bail!(Usage(format!("there is no such provider. Choose from: {}", providers.join(", ")))),
    }
}

fn providers_with_keys(models: &Models) -> Vec<&str> {
    let mut providers = models.providers();
    providers.retain(|provider| BuiltIn::serving(provider, "").is_none_or(|row| !row.keys.is_empty()));
    providers
}

fn choose_provider<'a>(providers: &[&'a str]) -> Result<&'a str> {
    for (index, provider) in providers.iter().enumerate() {
        say(&format!("{:>3}  {provider}", index + 1));
    }
    loop {
        write!(io::stderr(), "Which provider? Type its number or name: ")?;
        let mut answer = String::new();
        if io::stdin().lock().take(MAX_KEY_BYTES as u64).read_line(&mut answer)? == 0 {
            return Err(Cancelled.into());
        }
        let answer = answer.trim();
        let by_number = answer.parse::<usize>().ok().and_then(|number| providers.get(number.checked_sub(1)?));
        if let Some(provider) = by_number.or(providers.iter().find(|name| name.eq_ignore_ascii_case(answer)))
        {
            return Ok(provider);
        }
    }
}

fn has_browser_login(provider: &str) -> bool {
    BuiltIn::serving(provider, "").is_some_and(|row| row.has_browser_login)
}

/// At a terminal the user may instead paste a key, or the address on which a browser elsewhere ended.
fn key_from_browser(config: &Config, models: &Models, provider: &str) -> Result<String> {
    let (page_url, keys_url) = models.browser_login_urls(provider)?;
    let sign_in = SignIn::begin(&page_url)?;
    let has_opened = browser::open(&sign_in.address, &config.site);
    let opening =
        if has_opened { "Your browser is opening this address:" } else { "Open this address in a browser:" };
    say(&format!("{opening}\n\n{}\n", sign_in.address));

    let (paste, pasted) = crossbeam_channel::unbounded();
    let done = Cancel::new();
    if !io::stdin().is_terminal() {
        return sign_in.finish(&keys_url, &config.env, &pasted, &done);
    }
    say("A browser on another machine will end on a page at localhost that does not load.");
    std::thread::scope(|scope| {
        let typing = threads::start_in(scope, "typing", || {
            let key = read_key_passing_addresses(&paste, &done);
            done.cancel();
            key
        })?;
        let issued = sign_in.finish(&keys_url, &config.env, &pasted, &done);
        let was_ended_by_user = done.is_cancelled();
        done.cancel();
        let typed = typing.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic));
        if was_ended_by_user { typed } else { issued }
    })
}

fn read_key_passing_addresses(addresses: &Sender<String>, done: &Cancel) -> Result<String> {
    loop {
        let prompt = "Paste that page's address here, or a key that you have (it stays hidden): ";
        let line = hidden_input::read(prompt, MAX_KEY_BYTES, done)?;
        if line.contains("://") {
            addresses.send(line)?;
            // Trading its code for the key ends the sign-in, one way or the other.
            done.signal().recv().ok();
            return Err(Cancelled.into());
        }
        if !line.trim().is_empty() {
            return Ok(line);
        }
    }
}

fn read_piped_key() -> Result<String> {
    let mut bytes = Vec::new();
    io::stdin().take(MAX_KEY_BYTES as u64 + 1).read_to_end(&mut bytes).context("cannot read stdin")?;
    ensure!(
        bytes.len() <= MAX_KEY_BYTES,
        "the input is over {}, which no key is",
        text::size(MAX_KEY_BYTES as u64)
    );
    Ok(text::decode(&bytes).into_owned())
}

fn store(config: &Config, models: &Models, provider: &str, key: &str) -> Result<()> {
    let key = key.trim();
    ensure!(!key.is_empty(), "no key was given, so nothing was stored");
    let is_one_word = !key.contains([' ', '"', '\'']) && auth::is_fit_for_header(key);
    let is_assignment =
        key.split_once('=').is_some_and(|(name, _)| name.ends_with("_KEY") || name.ends_with("_TOKEN"));
    ensure!(
        is_one_word && !is_assignment,
        "that is not a key: give the key alone, on one line and without quotes"
    );
    let caveat = models.check_login(provider, key)?;
    let file = keys::write(&config.site, provider, key)?;
    say(&format!("Stored the key for {provider} in {}.", config.site.show(&file)));
    if let Some(caveat) = caveat {
        say(&caveat);
    }
    Ok(())
}

fn say(line: &str) {
    writeln!(io::stderr(), "{}", text::plain(line)).ok();
}
