//! Runs one hook's program: JSON in, and its exit status and output back.

use std::io::{Read, Seek, Write};
use std::process::Command;
use std::time::{Duration, Instant};

use anyhow::{Context, Result, bail};

use super::definition::Hook;
use crate::base::child::Child;
use crate::base::{Cancel, Site, files, text, threads};

const MAX_OUTPUT_BYTES: u64 = 4 << 20;
/// How soon an interrupt is noticed.
const CHECK_EVERY: Duration = Duration::from_millis(20);
const GRACE: Duration = Duration::from_millis(200);

pub struct Finished {
    pub exit_code: i32,
    pub stdout: String,
    pub stderr: String,
}

/// The command of `hook`. `env` has the variables that this occasion adds.
pub fn command(hook: &Hook, site: &Site, env: &[(String, String)]) -> Command {
    let project = ("CLAUDE_PROJECT_DIR".to_owned(), site.project_root().to_string_lossy().into_owned());
    let mut variables = [&[project], env].concat();
    if let Some(plugin) = &hook.plugin {
        // If it cannot be made, the hook that needs it will say so.
        let _ = files::create_private_dir(&plugin.data_dir);
        variables.extend(plugin.variables().map(|(name, value)| (name.into(), value)));
    }
    let mut command = match &hook.args {
        Some(args) => {
            // No shell is there to fill these in.
            let fill = |text: &String| {
                variables
                    .iter()
                    .fold(text.clone(), |text, (name, value)| text.replace(&format!("${{{name}}}"), value))
            };
            let mut command = site.command(fill(&hook.command));
            command.args(args.iter().map(fill));
            command
        }
        None => {
            let mut command = site.command("/bin/sh");
            command.args(["-c", &hook.command]);
            command
        }
    };
    command.envs(variables).current_dir(&site.cwd);
    command
}

/// Its three streams are files, so that it can neither block on them nor, by leaving a process in the
/// background, keep myco waiting for their end.
pub fn run(mut command: Command, input: &str, timeout: Duration, cancel: &Cancel) -> Result<Finished> {
    let temporary = || tempfile::tempfile().context("cannot make a temporary file");
    let (mut stdin, stdout, stderr) = (temporary()?, temporary()?, temporary()?);
    writeln!(stdin, "{input}")?;
    stdin.rewind()?;
    command.stdin(stdin).stdout(stdout.try_clone()?).stderr(stderr.try_clone()?);
    let mut child = Child::spawn(&mut command).context("it could not be started")?;

    let deadline = Instant::now() + timeout;
    let status = loop {
        if let Some(status) = child.wait(CHECK_EVERY) {
            break status;
        }
        let has_flooded =
            [&stdout, &stderr].iter().any(|file| file.metadata().is_ok_and(|it| it.len() > MAX_OUTPUT_BYTES));
        if cancel.is_cancelled() || has_flooded || Instant::now() >= deadline {
            child.terminate(GRACE);
            cancel.check()?;
            if has_flooded {
                bail!("it printed over {}", text::size(MAX_OUTPUT_BYTES));
            }
            bail!("it did not finish in {}", text::duration(timeout));
        }
    };
    if child.is_group_alive() {
        // A sound that it left playing may go on for as long as myco runs. To drop the child would end it.
        let _ = threads::start("hook leftover", move || {
            while child.is_group_alive() {
                std::thread::sleep(GRACE);
            }
        });
    }
    let Some(exit_code) = status.code() else { bail!("it was ended by a signal ({status})") };
    Ok(Finished { exit_code, stdout: contents(stdout)?, stderr: contents(stderr)? })
}

fn contents(mut file: std::fs::File) -> Result<String> {
    let mut bytes = Vec::new();
    file.rewind()?;
    file.take(MAX_OUTPUT_BYTES).read_to_end(&mut bytes)?;
    Ok(text::decode(&bytes).trim().to_owned())
}
