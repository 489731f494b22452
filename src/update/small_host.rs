//! `myco hosts build`: the static small host for a Linux machine, built from myco's own source on
//! any machine that has rustup. It contains no C, so the linker that comes with Rust is enough.

use std::fs::File;
use std::path::Path;
use std::process::Command;

use anyhow::{Context, Result, ensure};

use super::origin::{Installation, Source};
use super::scratch::Scratch;
use super::{BUILD_LIMIT, show_progress};
use crate::base::files::{self, Flush};
use crate::base::{Site, Usage, text};
use crate::config::Config;
use crate::event::Events;
use crate::remote::{Platform, SmallHosts};

/// Builds the small host for the platform called `name`, or else for each that it can.
pub fn build(config: &Config, name: Option<&str>, events: &Events) -> Result<()> {
    let mut platforms = Platform::buildable().to_vec();
    if let Some(name) = name {
        let choices: Vec<_> = platforms.iter().map(Platform::to_string).collect();
        platforms.retain(|platform| platform.to_string() == name);
        ensure!(!platforms.is_empty(), Usage(format!("myco can build a host for {}", choices.join(" or "))));
    }
    let source = own_source(config)?;
    let scratch = Scratch::claim(&config.site, "install")?;
    for platform in &platforms {
        build_for(platform, &source, &scratch, &config.site, events)?;
    }
    Ok(())
}

/// After an update, replaces the small hosts that were built for the myco before it.
pub(super) fn rebuild(source: &Source, scratch: &Scratch, site: &Site, events: &Events) -> Result<()> {
    for platform in Platform::buildable() {
        if SmallHosts::built_path(site, &platform).exists() {
            build_for(&platform, source, scratch, site, events).with_context(|| {
                format!("the older small host is still in use; run: myco hosts build {platform}")
            })?;
        }
    }
    Ok(())
}

/// The source of the very myco that is running, so that the small host knows all that it does.
fn own_source(config: &Config) -> Result<Source> {
    let installation = Installation::find()?;
    // As in `TREE/target/release/myco`.
    let tree = installation.binary.ancestors().nth(3).filter(|tree| tree.join("src/host/serve.rs").is_file());
    match (installation.source(config), installation.commit()) {
        (Some(Source::Git { url, .. }), Some(commit)) => {
            Ok(Source::Git { url, reference: Some(("rev".into(), commit.into())) })
        }
        (Some(source), _) => Ok(source),
        (None, _) => tree.map(|tree| Source::Folder(tree.into())).with_context(|| {
            format!(
                "cannot tell where myco's source is, as cargo did not install it from git or a folder. Name a \
                 git URL in {}:\n[auto_update]\nsource = \"URL\"",
                config.site.show(&config.user_file)
            )
        }),
    }
}

fn build_for(
    platform: &Platform,
    source: &Source,
    scratch: &Scratch,
    site: &Site,
    events: &Events,
) -> Result<()> {
    let target = platform.static_target();
    events.info(format!("Building the small host for {platform} from {source}. This takes some minutes."));
    scratch.run(Command::new("rustup").args(["target", "add", &target]), BUILD_LIMIT, |_| ()).with_context(
        || format!("Rust's library for {target} is needed, which rustup (https://rustup.rs) gets"),
    )?;

    let root = scratch.dir.join(&target);
    let mut cargo = Command::new("cargo");
    cargo.args(["install", "--locked", "--force", "--color=never", "--profile=host"]);
    cargo.args(["--no-default-features", "--features=index", "--target", &target]);
    cargo.arg("--root").arg(&root).arg("--target-dir").arg(scratch.dir.join("target"));
    cargo.args(source.cargo_arguments()).arg("myco");
    cargo.env(format!("CARGO_TARGET_{}_LINKER", target.to_uppercase().replace('-', "_")), "rust-lld");
    cargo.env("CARGO_NET_GIT_FETCH_WITH_CLI", "true");
    // Flags such as `target-cpu=native` are meant for this machine.
    cargo.env("CARGO_ENCODED_RUSTFLAGS", "-Ctarget-feature=+crt-static\x1f-Crelocation-model=static");
    scratch.run(&mut cargo, BUILD_LIMIT, |line| show_progress(line, events))?;

    let built = root.join("bin/myco");
    ensure!(platform.fits(&built), "cargo left no binary for {platform} in {}", built.display());
    let kept = SmallHosts::built_path(site, platform);
    let size = keep(&built, &kept).with_context(|| format!("cannot write {}", kept.display()))?;
    events.info(format!(
        "Built {} ({}). Remotes get it at their next use.",
        site.show(&kept),
        text::size(size)
    ));
    Ok(())
}

fn keep(built: &Path, kept: &Path) -> std::io::Result<u64> {
    let mut new = File::open(built)?;
    files::create_private_dir(kept.parent().unwrap_or(kept))?;
    files::replace(kept, 0o700, Flush::Now, |file| std::io::copy(&mut new, file).map(drop))?;
    Ok(kept.metadata()?.len())
}
