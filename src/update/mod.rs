//! Keeping this copy current: `myco update`, and a daily look at where the copy came from.

mod archive;
mod check;
mod origin;
mod scratch;
mod small_host;

use std::fs::{self, File};
use std::path::Path;
use std::process::Command;
use std::time::Duration;

use anyhow::{Context, Result, bail};

pub use check::check_in_background;
pub use small_host::build as build_small_host;

use crate::base::files::{self, Flush};
use crate::base::{Site, VERSION};
use crate::config::Config;
use crate::event::Events;
use archive::{Archives, Unpacked};
use origin::{Installation, Release, Source, Version};
use scratch::Scratch;

const BUILD_LIMIT: Duration = Duration::from_secs(3 * 3600);
const STEP_LIMIT: Duration = Duration::from_secs(60);

/// The lines of cargo's output that tell how far it is.
const CARGO_PROGRESS: [&str; 4] = ["Updating", "Downloading", "Compiling", "Blocking"];

enum Outcome {
    /// With the reason.
    Stayed(String),
    /// With the new version.
    Updated(String),
}

/// Gets the newest myco in the way that this one came, or from the archives that are `named`. This one is
/// replaced only once the new one has run.
pub fn run(config: &Config, named: Option<&str>, events: &Events) -> Result<()> {
    let installation = Installation::find()?;
    let named = named.map(|name| Archives::named(name, &config.site));
    let binary = installation.binary.display();
    match (&installation.unpacked, installation.source(config)) {
        (Some(unpacked), _) if let Some(archives) = named.as_ref().or(unpacked.source.as_ref()) => {
            from_archives(&installation, unpacked, archives, &config.site, events)
        }
        (None, _) if named.is_some() => bail!(
            "{binary} did not come from install.sh, so an archive does not replace it. Remove it, and run the \
             install.sh that lies beside the archive"
        ),
        (_, Some(source)) => from_source(&installation, &source, &config.site, events),
        (Some(_), None) => {
            bail!(
                "this copy came from a single archive. Name a newer one, or where they are kept: myco update URL"
            )
        }
        (None, None) => bail!(
            "cannot tell where {binary} came from, as neither install.sh nor cargo installed it. Name a git URL \
             in {}:\n[auto_update]\nsource = \"URL\"",
            config.site.show(&config.user_file)
        ),
    }
}

fn from_archives(
    installation: &Installation,
    unpacked: &Unpacked,
    archives: &Archives,
    site: &Site,
    events: &Events,
) -> Result<()> {
    let scratch = Scratch::claim(site, "install")?;
    let outcome = unpacked.update(archives, &scratch, events);
    if conclude(outcome, installation, &scratch, events)? {
        archive::warn_of_built_hosts(site, events);
    }
    Ok(())
}

fn from_source(installation: &Installation, source: &Source, site: &Site, events: &Events) -> Result<()> {
    let scratch = Scratch::claim(site, "install")?;
    let build = || {
        let release = source.newest(&scratch)?;
        if let Some(reason) = reason_to_stay(installation, source, &release) {
            return Ok(Outcome::Stayed(reason));
        }
        events.info(format!("Building myco {} from {source}. This takes some minutes.", release.version));
        install(installation, source, &scratch, events).map(Outcome::Updated)
    };
    if conclude(build(), installation, &scratch, events)? {
        small_host::rebuild(source, &scratch, site, events)?;
    }
    Ok(())
}

/// Tells the user the outcome, and syncs the bundled skills. Returns whether myco was replaced.
fn conclude(
    outcome: Result<Outcome>,
    installation: &Installation,
    scratch: &Scratch,
    events: &Events,
) -> Result<bool> {
    let outcome = outcome.with_context(|| format!("myco {VERSION} was left as it is"))?;
    match &outcome {
        Outcome::Stayed(reason) => events.info(reason),
        Outcome::Updated(version) => events.info(format!(
            "Updated myco {VERSION} to {version}. Where you installed myco on a remote, update it with: myco \
             hosts install NAMES"
        )),
    }
    // Only the new binary has the new skills.
    let mut sync = Command::new(&installation.binary);
    let report = scratch.run(sync.arg("skills"), STEP_LIMIT, |_| ());
    events.info(report.context("the skills were not brought up to date; run: myco skills")?);
    Ok(matches!(outcome, Outcome::Updated(_)))
}

fn reason_to_stay(installation: &Installation, source: &Source, release: &Release) -> Option<String> {
    if release.version.rank() < Version::running().rank() {
        return Some(format!("{source} has myco {}, which is older than this {VERSION}.", release.version));
    }
    if release.commit.is_some() && release.commit.as_deref() == installation.commit() {
        return Some(format!("myco {VERSION} is up to date with {source}."));
    }
    None
}

/// Gives the version that the new binary reports.
fn install(
    installation: &Installation,
    source: &Source,
    scratch: &Scratch,
    events: &Events,
) -> Result<String> {
    let cargo_install = |root: &Path| {
        let mut cargo = Command::new("cargo");
        cargo.args(["install", "--locked", "--force", "--color=never", "--root"]).arg(root);
        cargo.arg("--target-dir").arg(scratch.dir.join("target"));
        cargo.args(source.cargo_arguments()).args(installation.build_arguments()).arg("myco");
        // So that cargo gets into the repository just as the check did.
        cargo.env("CARGO_NET_GIT_FETCH_WITH_CLI", "true");
        cargo
    };
    scratch.run(&mut cargo_install(&scratch.dir), BUILD_LIMIT, |line| show_progress(line, events))?;

    let built = scratch.dir.join("bin/myco");
    let answer = scratch.run(Command::new(&built).arg("--version"), STEP_LIMIT, |_| ());
    let answer = answer.context("the new binary does not run")?;
    let version = answer.strip_prefix("myco ").context("the new binary does not call itself myco")?;

    match installation.cargo_root() {
        // All is built, so this only copies the binary and keeps cargo's record true.
        Some(root) => {
            scratch.run(cargo_install(root).arg("--offline"), BUILD_LIMIT, |_| ())?;
        }
        None => replace(&installation.binary, &built).with_context(|| {
            format!("cannot replace {}; update as a user who may write there", installation.binary.display())
        })?,
    }
    Ok(version.into())
}

fn show_progress(cargo_line: &str, events: &Events) {
    if CARGO_PROGRESS.iter().any(|word| cargo_line.trim_start().starts_with(word)) {
        events.info(cargo_line.trim());
    }
}

fn replace(binary: &Path, built: &Path) -> Result<()> {
    let mut new = File::open(built)?;
    let copy = |file: &mut File| {
        std::io::copy(&mut new, file)?;
        file.set_permissions(fs::metadata(built)?.permissions())
    };
    Ok(files::replace(binary, files::PRIVATE, Flush::Now, copy)?)
}
