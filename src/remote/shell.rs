//! A bare `sh` at the far end of a route, in which myco runs the scripts that set a link up.
//!
//! Everything happens on one connection, so that a second factor or a Slurm step is spent once.
//! Nothing is sent before the far end has asked for it: a login file might read it, and some
//! programs swallow more input than they need.

use std::os::unix::fs::FileExt;
use std::time::Duration;

use anyhow::{Context, Result};

use super::client::{Client, Stop};
use super::failure::Problem;
use super::login::{self, Login};
use super::route::Route;
use super::small_hosts::Binary;
use super::transport::{PASSWORD_CUE, Password, Ssh, Sudo, Transport};
use crate::base::child::Child;
use crate::base::posix;
use crate::base::{Cancel, Cancelled, text};
use crate::host::protocol::{HELLO, Hello};
use crate::rpc::LastWords;

/// Runs each line of its input. `read` takes one byte at a time, so it leaves what follows to the
/// program that the line starts. The last words only name the process for `ps` and sshd's log.
const LISTENER: [&str; 6] = [
    "sh",
    "-c",
    r#"echo; echo myco-ready; while IFS= read -r myco_line; do eval "$myco_line"; done"#,
    "myco",
    "--mode",
    "host",
];
/// The functions that the scripts call.
const FUNCTIONS: &str = include_str!("shell.sh");

const MAX_NOISE_LINES: usize = 1000;
const MAX_OUTPUT_BYTES: usize = 256 << 10;
const UPLOAD_CHUNK_BYTES: usize = 256 << 10;
/// How long an upload may stand still. ssh takes in megabytes that a slow link has yet to carry.
const UPLOAD_PATIENCE: Duration = Duration::from_secs(300);

pub struct Shell<'a> {
    route: &'a Route,
    client: Client,
    /// The hop that is being opened, or else the last one.
    hop: usize,
    is_open: bool,
    /// Whether the shell of that hop has been given the functions and the login environment.
    is_prepared: bool,
    pub login: Login,
    /// What has been printed since the last script began.
    output: String,
}

/// What came of a script.
pub enum Outcome {
    Ended(Ending),
    /// A myco host has taken the shell's place.
    Hello(Box<Hello>),
}

pub struct Ending {
    pub status: i32,
    pub output: String,
}

/// A file for a script that calls `myco_receive`.
pub struct Upload<'a> {
    pub binary: &'a Binary,
    /// Told how many bytes have gone.
    pub show: &'a dyn Fn(usize),
}

/// A line by which the far end hands the turn back.
enum Cue {
    Ready,
    Send,
    Password,
    Done(i32),
    Hello(Box<Hello>),
}

impl<'a> Shell<'a> {
    /// Goes through each of the route's transports. There is a hello too if the login does not
    /// run what it is asked to but starts myco, as a forced command in `authorized_keys` may.
    pub fn open(route: &'a Route, cancel: &Cancel) -> Result<(Self, Option<Box<Hello>>)> {
        // A job's watcher keeps trying, and sudo would report each try to the administrator.
        if route.sudo_steps().any(|sudo| sudo.password.is_lacking()) {
            return Err(Password::lack().of_host(&route.name, "").into());
        }
        let mut first =
            route.hops.first().map_or(Transport::Command(Vec::new()), |hop| hop.transport.clone());
        if let Transport::Ssh(ssh) = &mut first {
            consult_config(ssh, route, cancel)?;
        }
        let client = start(&first.arguments(&LISTENER), &first, route, cancel)?;
        let mut shell = Self {
            route,
            client,
            hop: 0,
            is_open: false,
            is_prepared: false,
            login: Login::default(),
            output: String::new(),
        };
        let mut cue = shell.next_cue(MAX_NOISE_LINES)?;
        for hop in route.hops.iter().skip(1) {
            if !matches!(cue, Cue::Ready) {
                break;
            }
            cue = match &hop.transport {
                Transport::Sudo(sudo) => shell.become_root(sudo)?,
                transport => {
                    let words: Vec<_> = transport.arguments(&LISTENER).iter().map(posix::quote).collect();
                    shell.go_on(&format!("command -v {} >/dev/null && exec {}", words[0], words.join(" ")))?
                }
            };
            if matches!(cue, Cue::Done(_)) {
                let place = format!("on {}", hop.parent.trim_end_matches('/'));
                return Err(shell.fail(hop.transport.missing_client(&place), ""));
            }
        }
        shell.is_open = true;
        match cue {
            Cue::Ready => Ok((shell, None)),
            Cue::Hello(hello) if route.hops.len() == 1 => Ok((shell, Some(hello))),
            _ => Err(shell.no_shell()),
        }
    }

    /// Runs a script that may end by starting a host in the shell's place.
    pub fn run(&mut self, script: &str, upload: Option<&Upload>) -> Result<Outcome> {
        self.send(script)?;
        loop {
            match (self.next_cue(usize::MAX)?, upload) {
                (Cue::Send, Some(upload)) => self.upload(upload)?,
                (Cue::Done(status), _) => {
                    let output = text::plain(self.output.trim());
                    return Ok(Outcome::Ended(Ending { status, output }));
                }
                (Cue::Hello(hello), _) => return Ok(Outcome::Hello(hello)),
                (Cue::Ready | Cue::Send | Cue::Password, _) => return Err(self.no_shell()),
            }
        }
    }

    /// Runs a script that starts no host.
    pub fn ask(&mut self, script: &str, upload: Option<&Upload>) -> Result<Ending> {
        match self.run(script, upload)? {
            Outcome::Ended(ending) => Ok(ending),
            Outcome::Hello(_) => Err(self.no_shell()),
        }
    }

    /// How much of the route's timeout is left.
    pub fn time_left(&self) -> Option<Duration> {
        self.route.timeout.map(|_| self.client.time_left())
    }

    /// Runs a script that keeps the link to itself from then on.
    pub fn hand_over(&mut self, script: &str) -> Result<()> {
        self.send(script)
    }

    pub fn into_child(self) -> Result<Child> {
        Ok(self.client.into_child()?)
    }

    pub fn fail(&self, problem: Problem, words: &str) -> anyhow::Error {
        problem.of_host(&self.route.name, words).into()
    }

    pub fn no_shell(&self) -> anyhow::Error {
        let problem = Problem::new(
            "the login does not give myco a shell",
            "Its forced command must run what ssh asks for, which is in $SSH_ORIGINAL_COMMAND",
        );
        self.fail(problem, &self.output)
    }

    /// Runs a script that puts the next hop's shell in the place of this one.
    fn go_on(&mut self, script: &str) -> Result<Cue> {
        self.send(script)?;
        self.hop += 1;
        self.is_prepared = false;
        self.next_cue(MAX_NOISE_LINES)
    }

    /// sudo has taken the shell's place by the time it asks, so no shell can read the password as a command.
    fn become_root(&mut self, sudo: &Sudo) -> Result<Cue> {
        let password = sudo.password.get();
        let cue = self.go_on(&sudo.script(&LISTENER, password.is_some()))?;
        let password = match (cue, password) {
            (Cue::Password, Some(password)) => password,
            (Cue::Done(Sudo::NO_DIRECTORY), _) => {
                return Err(
                    self.fail(Problem::bad_settings(self.parent().trim_end_matches('/')), &self.output)
                );
            }
            (cue, _) => return Ok(cue),
        };
        self.client.write(format!("{password}\n").as_bytes()).map_err(|stop| self.explain(stop))?;
        loop {
            let line = self.client.read_line().map_err(|stop| self.explain(stop))?;
            match Cue::of_line(&line) {
                Some(Cue::Password) => return Err(self.fail(sudo.password.reject(), "")),
                Some(cue) => return Ok(cue),
                // A transport that has a terminal echoes its input.
                None if line.contains(&password) => {}
                None => self.keep(&line),
            }
        }
    }

    fn send(&mut self, script: &str) -> Result<()> {
        let mut whole = String::new();
        if !self.is_prepared {
            whole = posix::without_comments(FUNCTIONS);
            if self.route.hops.get(self.hop).is_some_and(|hop| hop.has_login_env) {
                whole += &login::script(self.route);
                // The far end keeps that limit itself, for each of two tries, and goes on once it has passed.
                self.client.allow(self.time_left().map(|left| left + 2 * login::time_limit(self.route)));
            }
            self.is_prepared = true;
        }
        whole += script;
        self.output.clear();
        let print = posix::print_command(whole.as_bytes());
        let line = format!("eval \"$({print})\"; printf '\\nmyco-done %s\\n' $?\n");
        self.client.write(line.as_bytes()).map_err(|stop| self.explain(stop))
    }

    fn upload(&mut self, upload: &Upload) -> Result<()> {
        let patience = self.route.timeout.map(|limit| limit.max(UPLOAD_PATIENCE));
        let Binary { file, size } = upload.binary;
        let mut buffer = vec![0; UPLOAD_CHUNK_BYTES];
        let mut sent = 0;
        while sent < *size {
            let chunk = &mut buffer[..UPLOAD_CHUNK_BYTES.min(size - sent)];
            file.read_exact_at(chunk, sent as u64).context("cannot read the binary that is being sent")?;
            self.client.allow(patience);
            self.client.write(chunk).map_err(|stop| self.explain(stop))?;
            sent += chunk.len();
            (upload.show)(sent);
        }
        Ok(())
    }

    /// Reads on to the next cue, keeping the lines before it as output.
    fn next_cue(&mut self, max_lines: usize) -> Result<Cue> {
        for _ in 0..max_lines {
            let line = self.client.read_line().map_err(|stop| self.explain(stop))?;
            if let Some(cue) = Cue::of_line(&line) {
                return Ok(cue);
            }
            if !self.login.read_line(&line, self.route) {
                self.keep(&line);
            }
        }
        let problem = Problem::new(
            format!("the login printed over {MAX_NOISE_LINES} lines and no hello"),
            "Make its login files print less where there is no terminal",
        );
        Err(self.fail(problem, text::tail(&self.output, 500)))
    }

    fn keep(&mut self, line: &str) {
        if self.output.len() < MAX_OUTPUT_BYTES {
            self.output += line;
            self.output.push('\n');
        }
    }

    fn explain(&mut self, stop: Stop) -> anyhow::Error {
        let last = self.client.last_words(matches!(stop, Stop::Ended));
        let words = words_of(&(self.output.clone() + &self.client.unfinished_line()), &last);
        let here = Transport::Command(Vec::new());
        let transport = self.route.hops.get(self.hop).map_or(&here, |hop| &hop.transport);
        let problem = match stop {
            Stop::Cancelled => return Cancelled.into(),
            Stop::TimedOut => timed_out(transport, self.route),
            Stop::Ended if self.is_open => {
                Problem::new("the link ended while myco was starting there", "The next call connects again")
            }
            Stop::Ended => transport.explain(&last, self.parent()),
        };
        self.fail(problem, &words)
    }

    fn parent(&self) -> &str {
        self.route.hops.get(self.hop).map_or("", |hop| &hop.parent)
    }
}

impl Ending {
    /// The rest of each line of the output that begins with `mark`.
    pub fn marked<'a>(&'a self, mark: &'a str) -> impl Iterator<Item = &'a str> {
        self.output.lines().filter_map(move |line| line.strip_prefix(mark)).map(str::trim)
    }
}

impl Cue {
    fn of_line(line: &str) -> Option<Self> {
        if let Some(status) = line.strip_prefix("myco-done ") {
            return status.parse().ok().map(Self::Done);
        }
        match line {
            "myco-ready" => Some(Self::Ready),
            "myco-send" => Some(Self::Send),
            PASSWORD_CUE => Some(Self::Password),
            _ => hello_in(line).map(Self::Hello),
        }
    }
}

/// The hello that `line` is, if it is one.
pub fn hello_in(line: &str) -> Option<Box<Hello>> {
    #[derive(serde::Deserialize)]
    struct Notification {
        method: String,
        params: Box<Hello>,
    }
    let notification: Notification = serde_json::from_str(line).ok()?;
    (notification.method == HELLO).then_some(notification.params)
}

pub fn timed_out(transport: &Transport, route: &Route) -> Problem {
    let limit = text::duration(route.timeout.unwrap_or_default());
    Problem::new(format!("cannot connect: timed out after {limit}"), transport.remedy_for_silence())
}

/// Fails where a plain `ssh` would refuse the config, or would end up somewhere else.
pub fn consult_config(ssh: &mut Ssh, route: &Route, cancel: &Cancel) -> Result<()> {
    let transport = Transport::Ssh(ssh.clone());
    let mut client = start(&ssh.query(), &transport, route, cancel)?;
    let mut settings = String::new();
    let stop = loop {
        match client.read_line() {
            Ok(line) if settings.len() < MAX_OUTPUT_BYTES => settings += &format!("{line}\n"),
            Ok(_) => {}
            Err(stop) => break stop,
        }
    };
    let last = client.last_words(matches!(stop, Stop::Ended));
    let problem = match stop {
        Stop::Cancelled => return Err(Cancelled.into()),
        Stop::TimedOut => timed_out(&transport, route),
        Stop::Ended if !last.status.is_some_and(|status| status.success()) => ssh.refused_config(&last),
        Stop::Ended => {
            let skipped = ssh.adapt_to(&settings).map_err(|problem| problem.of_host(&route.name, ""))?;
            if let Some(command) = skipped {
                let alias = &ssh.alias;
                let warning = format!(
                    "{alias}: its RemoteCommand ({command}) is skipped; myco runs where ssh logs in."
                );
                route.origin.events.warn(warning);
            }
            return Ok(());
        }
    };
    Err(problem.of_host(&route.name, &words_of(&settings, &last)).into())
}

fn start(arguments: &[String], transport: &Transport, route: &Route, cancel: &Cancel) -> Result<Client> {
    let mut command = route.origin.site.command(&arguments[0]);
    command.args(&arguments[1..]);
    if matches!(transport, Transport::Ssh(_)) {
        // `BatchMode` does not reach the ssh that goes to a jump host. That one has no terminal to
        // ask on either, and this keeps it from opening a window.
        command.env("SSH_ASKPASS_REQUIRE", "never");
    }
    Client::start(&mut command, route.timeout, cancel).map_err(|error| {
        let problem = match error.kind() {
            std::io::ErrorKind::NotFound => transport.missing_client("here"),
            _ => Problem::new(format!("`{}` cannot be started", arguments[0]), "The next call tries again"),
        };
        problem.of_host(&route.name, &error.to_string()).into()
    })
}

fn words_of(output: &str, last: &LastWords) -> String {
    let status = last.status.map(|status| format!("({status})")).unwrap_or_default();
    format!("{}\n{} {status}", output.trim_end(), last.stderr)
}
