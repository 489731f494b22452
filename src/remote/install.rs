//! `myco hosts install`: puts a binary that fits a remote where that remote looks for one.

use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail, ensure};

use super::Switchboard;
use super::bootstrap::{BROKEN_MARK, why_broken};
use super::controller::Host;
use super::failure::Problem;
use super::fan_out::few_at_once;
use super::platform::Platform;
use super::route::Route;
use super::shell::{Shell, Upload};
use super::small_hosts::Binary;
use crate::base::posix;
use crate::base::{Cancel, short_id, text};
use crate::host::protocol::PROTOCOL;

const USUAL_FOLDER: &str = "~/.local/bin";

/// The exit statuses of the script that installs.
const CANNOT_WRITE: i32 = 1;
const CANNOT_RUN_THERE: i32 = 2;
const FAILED_HANDSHAKE: i32 = 3;

impl Switchboard {
    /// Installs on each host of `selection`, and tells `show` how it goes. Returns the failures.
    pub fn install(
        &self,
        selection: &str,
        binary: Option<&Path>,
        show: impl Fn(&str) + Sync,
    ) -> Result<Vec<anyhow::Error>> {
        let hosts = self.hosts.select(selection)?;
        let outcomes = few_at_once(&hosts, |host| self.install_on(host, binary, &show));
        Ok(outcomes.into_iter().filter_map(Result::err).collect())
    }

    /// What is there already is replaced only by a binary that has passed the handshake.
    fn install_on(&self, host: &Host, binary: Option<&Path>, show: &dyn Fn(&str)) -> Result<()> {
        let name = &host.name;
        let route = host.route().context("`local` is this machine; name an alias from ~/.ssh/config")?;
        ensure!(!host.policy.permit.off, "{name}: access is off in config.toml");
        ensure!(route.lists.is_none(), "{name} is not a host's whole name");

        let (mut shell, hello) = Shell::open(route, &Cancel::new())?;
        if hello.is_some() {
            return Err(shell.no_shell());
        }
        let platform = Platform::of_ending(&shell.ask(Platform::SCRIPT, None)?);
        let path = match binary {
            Some(path) => check_fit(self.config.site.resolve(path), &platform, name)?,
            None => own_build_for(&platform, route)?,
        };
        let binary = Binary::open(&path)?;
        let size = text::size(binary.size as u64);
        show(&format!("Copying {} ({size}) to {name}, which is {platform}", path.display()));

        let target = target_of(route);
        let upload = Upload { binary: &binary, show: &|_| () };
        let ending = shell.ask(&install_script(&target, binary.size), Some(&upload))?;
        let elsewhere = format!("set myco_path under [hosts.\"{name}\"] to a file in another folder");
        match ending.status {
            0 => {}
            CANNOT_RUN_THERE => {
                let cause = format!("nothing was installed, as no program may run in the folder of {target}");
                return Err(
                    shell.fail(Problem::new(cause, format!("It is mounted `noexec`: {elsewhere}")), "")
                );
            }
            FAILED_HANDSHAKE => {
                let problem = Problem::new(
                    "nothing was installed, as the new binary failed its handshake",
                    format!("The small host needs no libraries there. {}", platform.how_to_build()),
                );
                return Err(
                    shell.fail(problem, &why_broken(ending.marked(BROKEN_MARK).last().unwrap_or_default()))
                );
            }
            _ => {
                let remedy = format!("Check the folder's space and rights, or {elsewhere}");
                return Err(
                    shell.fail(Problem::new(format!("cannot write {target}"), remedy), &ending.output)
                );
            }
        }
        drop(shell);
        show(&format!("Installed {target} on {name}"));
        show(&self.check_one(host)?);
        Ok(())
    }
}

/// The path that the route will start.
fn target_of(route: &Route) -> String {
    match route.myco_path.as_deref() {
        Some(path) if path.contains('/') => path.into(),
        // A bare name is looked for on PATH, to which the usual folder is added.
        Some(name) => format!("{USUAL_FOLDER}/{name}"),
        None => format!("{USUAL_FOLDER}/myco"),
    }
}

fn install_script(target: &str, size: usize) -> String {
    let (target, tag) = (posix::quote_path(target), short_id());
    format!(
        r#"(
            target={target}
            folder=${{target%/*}}/
            draft=$folder.myco-{tag}
            trap 'rm -f "$draft"' EXIT
            [ -d "$target" ] && echo "It is a folder." && exit {CANNOT_WRITE}
            mkdir -p "$folder" && true >"$draft" || exit {CANNOT_WRITE}
            myco_can_run_in "$folder" || exit {CANNOT_RUN_THERE}
            myco_receive "$draft" {size} || exit {CANNOT_WRITE}
            myco_works "$draft" {PROTOCOL} || exit {FAILED_HANDSHAKE}
            mv -f "$draft" "$target" || exit {CANNOT_WRITE}
        ) 2>&1"#
    )
}

/// A file that is no known kind of executable, such as a wrapper script, is left to the handshake.
fn check_fit(path: PathBuf, platform: &Platform, host: &str) -> Result<PathBuf> {
    let built_for = Platform::of_binary(&path).with_context(|| format!("cannot read {}", path.display()))?;
    if let Some(built_for) = built_for.filter(|built_for| built_for != platform) {
        bail!(
            "{} is for {built_for}, but {host} is {platform} and needs a small host of its own. {}",
            path.display(),
            platform.how_to_build()
        );
    }
    Ok(path)
}

/// The small host if there is one, else this very binary.
fn own_build_for(platform: &Platform, route: &Route) -> Result<PathBuf> {
    if let Some(small_host) = route.origin.small_hosts.find(platform) {
        return Ok(small_host);
    }
    let own = std::env::current_exe().context("cannot find myco's own file")?;
    ensure!(
        platform.fits(&own),
        "{} is {platform}, for which this machine has no small host. {}",
        route.name,
        platform.how_to_build()
    );
    Ok(own)
}
