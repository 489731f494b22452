//! How every command is started, whether by exec, a session or a job, and how its end is put in words.

use std::os::unix::process::ExitStatusExt;
use std::path::{Path, PathBuf};
use std::process::{Command, ExitStatus};
use std::sync::LazyLock;
use std::time::Duration;

use anyhow::{Result, ensure};

use crate::base::posix::quote;
use crate::base::{Site, files, text};

/// The time between TERM and KILL.
pub const GRACE: Duration = Duration::from_secs(1);

/// The command is one argument of the shell, and Linux limits an argument to 128 KiB.
const MAX_COMMAND_BYTES: usize = 127 << 10;

/// These replace the user's own values, because nobody is there to page, edit or type a password.
const UNATTENDED: [(&str, &str); 14] = [
    ("PAGER", "cat"),
    ("GIT_PAGER", "cat"),
    ("GH_PAGER", "cat"),
    ("MANPAGER", "cat"),
    ("SYSTEMD_PAGER", "cat"),
    ("AWS_PAGER", ""),
    // The editor fails, so that a program does not take an unedited file for the user's answer.
    ("EDITOR", "false"),
    ("VISUAL", "false"),
    // Git's succeeds, since the message that git proposes for a merge or a rebase is fine as it is.
    ("GIT_EDITOR", "true"),
    ("GIT_SEQUENCE_EDITOR", "true"),
    ("GIT_TERMINAL_PROMPT", "0"),
    ("DEBIAN_FRONTEND", "noninteractive"),
    ("PYTHONUNBUFFERED", "1"),
    ("TERM", "dumb"),
];

/// The variable that holds a host's `init`. As a part of the environment it also reaches a job's
/// supervisor, a far `sh` and Slurm's nodes.
pub const INIT_VARIABLE: &str = "MYCO_INIT";

/// Goes before a command where that variable is set. It runs in the command's own shell, and so under its
/// confinement. It has no line break, so that the command's errors keep their line numbers.
const RUN_INIT: &str = "myco_dir=$PWD myco_init=$MYCO_INIT; unset MYCO_INIT; \
    eval \"$myco_init\" </dev/null >/dev/null && cd \"$myco_dir\" || \
    { echo \"myco: this host's init, in config.toml, ended with $?, so nothing was run\" >&2; exit 126; }; ";
/// Follows [`RUN_INIT`] for an interactive shell, which is given as the arguments.
const THEN_INTERACT: &str = "export PS1= PS2=; exec \"$@\"";

static BASH: LazyLock<Option<PathBuf>> = LazyLock::new(|| files::find_on_path("bash"));

pub fn lacks_bash() -> bool {
    BASH.is_none()
}

/// Runs `script` in `dir`.
pub fn command(site: &Site, script: &str, dir: &Path) -> Result<Command> {
    check(script)?;
    let first = if has_init(site) { RUN_INIT } else { "" };
    let mut command = bare(dir);
    command.args(["-c", "--", &format!("{first}{script}")]);
    Ok(command)
}

/// [`command`] as lines for `sh`, for where myco cannot start the shell itself.
pub fn script(site: &Site, script: &str, dir: &Path) -> Result<String> {
    check(script)?;
    Ok(format!(
        "{}\nmyco_first=; [ -z \"${INIT_VARIABLE}\" ] || myco_first={}\nexec {} -c -- \"$myco_first\"{}",
        entering_script(dir),
        quote(RUN_INIT),
        shell_words(site),
        quote(script)
    ))
}

/// [`interactive`] as lines for `sh`.
pub fn interactive_script(site: &Site, dir: &Path) -> String {
    let options = if bash_of(site).is_some() { "--noediting +H +o history" } else { "" };
    let shell = shell_words(site);
    format!(
        "export PS1= PS2= HISTFILE=; unset PROMPT_COMMAND ENV\n{}\nset -- {shell} {options} -i +m
        [ -z \"${INIT_VARIABLE}\" ] || set -- {shell} -c {} sh \"$@\"\nexec \"$@\"",
        entering_script(dir),
        quote(format!("{RUN_INIT}{THEN_INTERACT}"))
    )
}

fn has_init(site: &Site) -> bool {
    site.env.get(INIT_VARIABLE).is_some()
}

fn check(script: &str) -> Result<()> {
    ensure!(
        script.len() <= MAX_COMMAND_BYTES,
        "the command is over {}; create a script with the editor and run that",
        text::size(MAX_COMMAND_BYTES as u64)
    );
    ensure!(
        !script.contains('\0'),
        "the command holds a NUL character; write it as an escape, such as printf '\\0'"
    );
    Ok(())
}

/// A shell that reads commands from a terminal, with no prompt, history or line editing.
pub fn interactive(site: &Site, dir: &Path) -> Command {
    let mut command = bare(dir);
    if has_init(site) {
        let again = bare(dir);
        command.args(["-c", &format!("{RUN_INIT}{THEN_INTERACT}"), "sh"]);
        command.arg(again.get_program()).args(again.get_args());
    }
    if BASH.is_some() {
        command.args(["--noediting", "+H", "+o", "history"]).env("BASH_SILENCE_DEPRECATION_WARNING", "1");
    }
    command
        .arg("-i")
        .envs([("PS1", ""), ("PS2", ""), ("HISTFILE", "")])
        .env_remove("PROMPT_COMMAND")
        .env_remove("ENV");
    command
}

/// Where a command is to run. A missing folder is an error: elsewhere, its paths would mean other files.
pub fn directory(site: &Site, cwd: Option<&str>) -> Result<PathBuf> {
    let dir = site.resolve(cwd.unwrap_or("."));
    // Asking would cost a round trip for every command. Its `cd` fails if the folder has gone since.
    if cwd.is_none() && site.plain_sh().is_some() {
        return Ok(dir);
    }
    ensure!(
        site.is_dir(&dir),
        "there is no directory {}, so nothing was run. Set `cwd` to one that exists",
        dir.display()
    );
    Ok(dir)
}

/// What a user who must approve `script` is shown.
pub fn preview(script: &str, cwd: Option<&str>) -> String {
    match cwd {
        Some(cwd) => format!("# in {cwd:?}\n{script}"),
        None => script.into(),
    }
}

/// As a shell would report it: 128 more than a fatal signal's number.
pub fn exit_code(status: ExitStatus) -> i32 {
    status.code().unwrap_or_else(|| 128 + status.signal().unwrap_or(0))
}

/// An exit code in words, with its likely cause where a model would not know it.
pub fn ending(code: i32) -> String {
    let hint = match code {
        127 if BASH.is_none() => "; this host has sh but no bash",
        137 => "; killed, perhaps for lack of memory",
        139 => "; segmentation fault",
        _ => "",
    };
    format!("exit code {code}{hint}")
}

/// The shell, set to run in `dir` with nobody attending.
fn bare(dir: &Path) -> Command {
    let mut command = Command::new(BASH.as_deref().unwrap_or(Path::new("/bin/sh")));
    if BASH.is_some() {
        // Under sshd, bash would read ~/.bashrc even for `-c`.
        command.arg("--norc");
    }
    command.current_dir(dir).env("PWD", dir).envs(UNATTENDED);
    command
}

/// The directory and the variables of [`bare`], as lines for `sh`.
fn entering_script(dir: &Path) -> String {
    let variables: Vec<String> = UNATTENDED.iter().map(|(name, value)| format!("{name}={value}")).collect();
    format!("cd {} || exit 126\nexport {}", quote(dir), variables.join(" "))
}

/// The program of [`bare`], as words for `sh`.
fn shell_words(site: &Site) -> String {
    bash_of(site).map_or("sh".into(), |bash| format!("{} --norc", quote(bash)))
}

fn bash_of(site: &Site) -> Option<&Path> {
    match site.plain_sh() {
        Some(sh) => sh.bash.as_deref(),
        None => BASH.as_deref(),
    }
}
