//! Getting a host to run at the far end of a route. In order: a myco that is installed there, the
//! small host that was sent before or is sent now, and else the bare shell itself.

use std::time::Duration;

use anyhow::Result;

use super::failure::{Failure, Problem};
use super::login::Login;
use super::plain_sh;
use super::platform::Platform;
use super::route::Route;
use super::shell::{self, Ending, Outcome, Shell, Upload};
use super::small_hosts::SmallHost;
use super::transport::Engine;
use crate::base::child::Child;
use crate::base::posix;
use crate::base::{Cancel, VERSION, short_id, text};
use crate::host::protocol::{Hello, INIT, PROTOCOL};
use crate::host::tools::INIT_VARIABLE;

/// Where the small host is kept for next time, as words of a script, the best first. A folder that
/// is read-only, `noexec` or full is passed over.
const CACHE_FOLDERS: [&str; 3] = [
    r#""${XDG_CACHE_HOME:-$HOME/.cache}/myco""#,
    r#""${XDG_RUNTIME_DIR:+$XDG_RUNTIME_DIR/myco}""#,
    r#""/var/tmp/myco-$(id -u)""#,
];
/// The last resorts. A confined command may write to these, and so could leave a program there for
/// the next link to start unconfined. What is found in them is therefore never trusted: the small
/// host is sent anew for each link.
const TEMPORARY_FOLDERS: [&str; 3] =
    [r#""${TMPDIR:+$TMPDIR/myco-$(id -u)}""#, r#""/tmp/myco-$(id -u)""#, r#""/dev/shm/myco-$(id -u)""#];
/// Begins the line on which `myco_works` reports a program that is no fitting host.
pub const BROKEN_MARK: &str = "myco-broken:";
/// The exit status of a script that found the small host whole, and could not start it.
const DOES_NOT_RUN: i32 = 3;
const MAX_LISTED: usize = 200;
/// How often, and how far apart, a route is tried again after a failure that may pass.
const MAX_RETRIES: usize = 4;
const RETRY_PAUSE: Duration = Duration::from_secs(1);

/// A transport's program, with something at its far end that waits for requests.
pub struct Arrival {
    pub child: Child,
    pub runtime: Runtime,
    /// What was found installed there and passed over, and why.
    pub passed_over: Vec<String>,
    pub login: Login,
    pub time_left: Option<Duration>,
}

pub enum Runtime {
    Myco(Box<Hello>),
    PlainSh {
        platform: Platform,
        /// Why no myco runs there, and what the user can do about it.
        reason: String,
    },
}

/// `progress` is shown how far an upload has come.
pub fn arrive(route: &Route, cancel: &Cancel, progress: &dyn Fn(&str)) -> Result<Arrival> {
    let (mut shell, hello) = open_shell(route, cancel)?;
    let mut passed_over = Vec::new();
    let runtime = match (hello, route.lists) {
        (Some(_), Some(_)) => return Err(shell.no_shell()),
        (None, Some(engine)) => return Err(list(&mut shell, engine, route)),
        // A forced command leaves no shell in which `init` could be handed to the host.
        (Some(_), None) if route.init.is_some() => return Err(shell.no_shell()),
        (Some(hello), None) => Runtime::Myco(hello),
        (None, None) => match shell.run(&start_installed_script(route, &shell.login), None)? {
            Outcome::Hello(hello) => Runtime::Myco(hello),
            Outcome::Ended(ending) => {
                if let Some(path) = &route.myco_path {
                    return Err(unusable_setting(&shell, path, &ending, route));
                }
                passed_over = ending.marked(BROKEN_MARK).map(why_broken).collect();
                passed_over.dedup();
                start_small_host(&mut shell, Platform::of_ending(&ending), route, progress)?
            }
        },
    };
    if let Runtime::Myco(hello) = &runtime
        && hello.protocol != PROTOCOL
    {
        let problem = Problem::new(wrong_version(hello), format!("Run: myco hosts install {}", route.name));
        return Err(shell.fail(problem, ""));
    }
    if let Runtime::Myco(hello) = &runtime
        && route.init.is_some()
        && !hello.can(INIT)
    {
        let cause = "the myco there is too old to run the host's `init`";
        return Err(shell.fail(Problem::new(cause, format!("Run: myco hosts install {}", route.name)), ""));
    }
    let login = std::mem::take(&mut shell.login);
    if let Some(problem) = &login.problem {
        route
            .origin
            .events
            .warn(format!("{}: commands lack the login environment, as {problem}.", route.name));
    }
    if matches!(runtime, Runtime::PlainSh { .. }) {
        shell.hand_over(plain_sh::START)?;
    }
    let time_left = shell.time_left();
    Ok(Arrival { child: shell.into_child()?, runtime, passed_over, login, time_left })
}

fn open_shell<'a>(route: &'a Route, cancel: &Cancel) -> Result<(Shell<'a>, Option<Box<Hello>>)> {
    for _ in 0..MAX_RETRIES {
        match Shell::open(route, cancel) {
            Err(error) if error.downcast_ref().is_some_and(Failure::may_pass) => cancel.sleep(RETRY_PAUSE)?,
            opened => return opened,
        }
    }
    Shell::open(route, cancel)
}

/// Starts the myco at `myco_path`, else the one that `hosts install` put there, else one on PATH.
/// Root falls back on the user's own. If none works, the script goes on to name the platform.
fn start_installed_script(route: &Route, login: &Login) -> String {
    let programs = match &route.myco_path {
        Some(path) if path.contains('/') => vec![posix::quote_path(path)],
        Some(name) => vec![format!("\"$(command -v {})\"", posix::quote(name))],
        None => {
            let mut usual = vec![r#""$HOME/.local/bin/myco""#.into(), r#""$(command -v myco)""#.into()];
            usual.extend(login.users_myco.as_ref().map(posix::quote));
            usual
        }
    };
    let mut script = String::new();
    if let Some(init) = &route.init {
        // The variable may hold the login's functions already, which `init` may call.
        let lines = posix::quote(format!("\n{init}"));
        script += &format!("export {INIT_VARIABLE}=\"${INIT_VARIABLE}\"{lines}\n");
    }
    for program in programs {
        script += &format!("myco_start {program} {PROTOCOL}\n");
    }
    script + Platform::SCRIPT
}

/// The user has said which myco is to run, so no other takes its place.
fn unusable_setting(shell: &Shell, path: &str, ending: &Ending, route: &Route) -> anyhow::Error {
    let cause = match ending.marked(BROKEN_MARK).next() {
        Some(report) => format!("myco_path: {}", why_broken(report)),
        None => format!("myco_path: {path} is not installed there"),
    };
    let remedy =
        format!("Run: myco hosts install {}. Or correct its [hosts] entry in config.toml", route.name);
    shell.fail(Problem::new(cause, remedy), "")
}

/// Puts into words what `myco_works` reported: a program's path, a colon, and what it said.
pub fn why_broken(report: &str) -> String {
    let (program, said) = report.split_once(':').unwrap_or((report, ""));
    match shell::hello_in(said) {
        Some(hello) => format!("{program} is the {}", wrong_version(&hello)),
        None => format!("{program} cannot run there ({})", text::one_line(said, 300)),
    }
}

fn wrong_version(hello: &Hello) -> String {
    format!(
        "wrong version: myco {} (protocol {}), where this is myco {VERSION} (protocol {PROTOCOL})",
        text::one_line(&text::plain(&hello.version), 40),
        hello.protocol
    )
}

fn start_small_host(
    shell: &mut Shell,
    platform: Platform,
    route: &Route,
    progress: &dyn Fn(&str),
) -> Result<Runtime> {
    let plain_sh = |reason: String| Ok(Runtime::PlainSh { platform: platform.clone(), reason });
    if !route.may_upload {
        return plain_sh(format!(
            "`upload` is false. To install myco there, run: myco hosts install {}",
            route.name
        ));
    }
    let small_host = match route.origin.small_hosts.load(&platform) {
        Ok(small_host) => small_host,
        Err(error) => return plain_sh(format!("{error:#}")),
    };

    let mut outcome = shell.run(&start_cached_script(&small_host), None)?;
    let size = text::size(small_host.binary.size as u64);
    let show = |sent: usize| {
        progress(&format!("sending myco to {}: {} of {size}", route.name, text::size(sent as u64)));
        if sent == small_host.binary.size {
            route.origin.events.info(format!("Sent the small host ({size}) to {}.", route.name));
        }
    };
    let upload = Upload { binary: &small_host.binary, show: &show };
    let mut folders = CACHE_FOLDERS.iter().chain(&TEMPORARY_FOLDERS);
    loop {
        match outcome {
            Outcome::Hello(hello) => return Ok(Runtime::Myco(hello)),
            Outcome::Ended(ending) if ending.status == DOES_NOT_RUN => {
                return plain_sh(why_broken(ending.marked(BROKEN_MARK).last().unwrap_or_default()));
            }
            Outcome::Ended(_) => {}
        }
        let Some(folder) = folders.next() else {
            return plain_sh("it has no folder in which a program can be both written and run".into());
        };
        outcome = shell.run(&upload_script(folder, &small_host), Some(&upload))?;
    }
}

/// A small host that is whole but does not run is left in place, so that it is not sent again.
fn start_cached_script(small_host: &SmallHost) -> String {
    let (name, size) = (small_host.cache_name(), small_host.binary.size);
    let mut script = format!(
        r#"myco_start_cached() {{
            myco_owns "$1" && [ -f "$1/{name}" ] || return
            myco_start "$1/{name}" {PROTOCOL}
            myco_has "$1/{name}" {size} && myco_can_run_in "$1" && myco_status={DOES_NOT_RUN}
        }}
        myco_status=1
        "#
    );
    for folder in CACHE_FOLDERS {
        script += &format!("myco_start_cached {folder}\n");
    }
    script + "(exit $myco_status)"
}

/// The file is renamed into place, since other machines may share the folder. Small hosts that
/// were sent over a month ago make room for it.
fn upload_script(folder: &str, small_host: &SmallHost) -> String {
    let (name, size, draft) = (small_host.cache_name(), small_host.binary.size, short_id());
    format!(
        r#"myco_dir={folder}
        [ -n "$myco_dir" ] && (umask 077; mkdir -p "$myco_dir") 2>/dev/null && myco_owns "$myco_dir" &&
        myco_can_run_in "$myco_dir" &&
        myco_receive "$myco_dir/host-{draft}" {size} && mv -f "$myco_dir/host-{draft}" "$myco_dir/{name}" && {{
            find "$myco_dir"/host-* -mtime +30 -exec rm -f {{}} + </dev/null >/dev/null 2>&1
            myco_start "$myco_dir/{name}" {PROTOCOL}
            (exit {DOES_NOT_RUN})
        }}"#
    )
}

/// The answer to a name such as `docker/`. It is an error, since the call has run nowhere.
fn list(shell: &mut Shell, engine: Engine, route: &Route) -> anyhow::Error {
    const NOT_INSTALLED: i32 = 127;
    let script = format!("{{ {}; }} </dev/null 2>&1", engine.listing_script());
    let ending = match shell.ask(&script, None) {
        Ok(ending) => ending,
        Err(error) => return error,
    };
    let name = &route.name;
    match ending.status {
        0 => {}
        NOT_INSTALLED => return shell.fail(engine.missing_client("there"), ""),
        _ => {
            let problem = Problem::new("what runs there cannot be listed", "Mend what the client names");
            return shell.fail(problem, &ending.output);
        }
    }
    let lines: Vec<_> = ending.output.lines().collect();
    if lines.is_empty() {
        return anyhow::anyhow!("{name} has nothing running, so the call ran nowhere");
    }
    let mut listing = format!("{name} is not a whole name, so the call ran nowhere. The hosts there are:");
    for line in lines.iter().take(MAX_LISTED) {
        listing += &format!("\n{name}{}", text::one_line(line, 200));
    }
    if lines.len() > MAX_LISTED {
        listing += &format!("\nand {} more", lines.len() - MAX_LISTED);
    }
    anyhow::anyhow!(listing)
}
