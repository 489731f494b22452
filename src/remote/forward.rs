//! `/forward`: a remote's port on this machine's loopback, for as long as the session lasts.
//!
//! myco listens, and gives each connection to an `ssh -W` of its own. Unlike `ssh -L`, that opens none of the
//! forwardings in the user's config, leaves nothing behind in a ControlMaster, and outlasts a dropped link.

use std::fmt;
use std::io::{self, Read};
use std::net::{Ipv4Addr, Shutdown, TcpListener, TcpStream};
use std::process::Stdio;
use std::sync::Arc;
use std::thread;
use std::time::{Duration, Instant};

use anyhow::{Context, Result, bail, ensure};
use rustix::event::{PollFd, PollFlags};

use super::Switchboard;
use super::failure::Problem;
use super::route::{Hop, Route};
use super::shell::consult_config;
use super::transport::Transport;
use crate::base::child::{Child, poll_until};
use crate::base::{Cancel, Site, lock, text, threads};
use crate::call::Call;

const USAGE: &str =
    "/forward takes HOST:PORT, HOST:NODE:PORT, `stop` with or without one of those, or nothing";
/// A browser opens six for each page's server.
const MAX_CONNECTIONS: usize = 64;
/// How long ssh gets to connect where `attach_timeout_secs` sets no limit.
const LONGEST_CONNECT: Duration = Duration::from_secs(120);
const POLL_TIME: Duration = Duration::from_secs(3600);

pub struct Forward {
    target: Target,
    local_port: u16,
    stop: Cancel,
}

#[derive(Clone, PartialEq)]
struct Target {
    host: String,
    /// The machine that the host is to connect to, if not itself.
    node: Option<String>,
    port: u16,
}

/// The way to a [`Target`].
struct Tunnel {
    site: Site,
    arguments: Vec<String>,
}

impl Switchboard {
    /// `/forward`. Returns Markdown.
    pub fn forward_command(&self, arguments: &str, call: &Call) -> Result<String> {
        let session = self.session(call);
        match arguments.split_whitespace().collect::<Vec<_>>()[..] {
            [] => {
                let lines: Vec<_> = lock(&session.forwards).iter().map(|it| format!("- {it}\n")).collect();
                let none = "No port is forwarded. `/forward HOST:PORT` brings one here.";
                Ok(if lines.is_empty() { none.into() } else { lines.concat() })
            }
            ["stop"] => stop(&mut lock(&session.forwards), None),
            ["stop", target] => stop(&mut lock(&session.forwards), Some(&Target::parse(target)?)),
            [target] => self.forward(Target::parse(target)?, call),
            _ => bail!(USAGE),
        }
    }

    fn forward(&self, target: Target, call: &Call) -> Result<String> {
        let session = self.session(call);
        if let Some(open) = lock(&session.forwards).iter().find(|open| open.target == target) {
            return Ok(format!("{open} already."));
        }
        let host = self.hosts.find(Some(&target.host))?;
        ensure!(!host.policy.permit.off, "{}: access is off", host.name);
        let route = host.route().context("`local` is this machine, so its ports are here already")?;
        let tunnel = Tunnel::to(&target, route, &call.cancel)?;
        let is_served = tunnel.try_out(route, &call.cancel)?;

        // The same number keeps the addresses right that a notebook prints.
        let listener = TcpListener::bind((Ipv4Addr::LOCALHOST, target.port))
            .or_else(|_| TcpListener::bind((Ipv4Addr::LOCALHOST, 0)))
            .context("cannot listen on this machine's loopback")?;
        let forward =
            Forward { target, local_port: listener.local_addr()?.port(), stop: session.over.child() };
        let stop = forward.stop.clone();
        threads::start("forward", move || serve(&listener, &Arc::new(tunnel), &stop))?;

        let mut report = format!("{forward} until this session ends.");
        if forward.local_port != forward.target.port {
            report += &format!(" Port {} cannot be had here.", forward.target.port);
        }
        if !is_served {
            report += " Nothing answers there yet.";
        }
        lock(&session.forwards).push(forward);
        Ok(report)
    }
}

impl Target {
    fn parse(written: &str) -> Result<Self> {
        let (host, node, port) = match written.split(':').collect::<Vec<_>>()[..] {
            [host, port] => (host, None, port),
            [host, node, port] => (host, Some(node), port),
            _ => bail!(USAGE),
        };
        let port =
            port.parse().ok().filter(|port| *port > 0).context("a port is a number from 1 to 65535")?;
        let is_name = |node: &str| {
            node.starts_with(|first: char| first.is_ascii_alphanumeric())
                && node.chars().all(|letter| letter.is_ascii_alphanumeric() || ".-_".contains(letter))
        };
        ensure!(node.is_none_or(is_name), "in HOST:NODE:PORT, NODE is a machine's name or its IPv4 address");
        Ok(Self { host: host.into(), node: node.map(Into::into), port })
    }
}

impl Tunnel {
    fn to(target: &Target, route: &Route, cancel: &Cancel) -> Result<Self> {
        let ([Hop { transport: Transport::Ssh(ssh), .. }], None) = (&route.hops[..], route.lists) else {
            bail!(
                "{} is no ssh alias, and only ssh forwards ports. Name the alias; a machine or a container that it \
                 can reach is ALIAS:NODE:PORT",
                route.name
            );
        };
        let mut ssh = ssh.clone();
        consult_config(&mut ssh, route, cancel)?;
        let address = format!("{}:{}", target.node.as_deref().unwrap_or("localhost"), target.port);
        let arguments = ssh.forwarding_arguments(&address, route.timeout.unwrap_or(LONGEST_CONNECT));
        Ok(Self { site: route.origin.site.clone(), arguments })
    }

    fn open(&self, stderr: Stdio) -> io::Result<Child> {
        let mut command = self.site.command(&self.arguments[0]);
        command.args(&self.arguments[1..]).env("SSH_ASKPASS_REQUIRE", "never");
        Child::spawn(command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(stderr))
    }

    /// Opens one connection and ends it. Returns whether a server answers, and fails if ssh cannot forward.
    fn try_out(&self, route: &Route, cancel: &Cancel) -> Result<bool> {
        let mut ssh = self.open(Stdio::piped()).context("ssh cannot be started")?;
        drop(ssh.process.stdin.take());
        let deadline = Instant::now() + route.timeout.unwrap_or(LONGEST_CONNECT) + Duration::from_secs(1);
        let status = loop {
            cancel.check()?;
            match ssh.wait(Duration::from_millis(50)) {
                Some(status) => break status,
                // ssh would have given up by now, so this is a server that keeps the connection open.
                None if Instant::now() >= deadline => return Ok(true),
                None => {}
            }
        };
        if status.success() {
            return Ok(true);
        }
        let mut words = Vec::new();
        if let Some(stderr) = &mut ssh.process.stderr {
            // A proxy command may hold the pipe open, so only what is there already is read.
            rustix::io::ioctl_fionbio(&stderr, true)?;
            let _ = stderr.read_to_end(&mut words);
        }
        let words = String::from_utf8_lossy(&words);
        // ssh exits with 255 for each of these.
        let problem = if words.contains("Connection refused") && words.contains("open failed") {
            return Ok(false);
        } else if words.contains("administratively prohibited") {
            Problem::new("its sshd forwards no ports", "Its administrator can set AllowTcpForwarding")
        } else {
            Problem::new("the port cannot be reached", "Mend what ssh names, and try again")
        };
        Err(problem.of_host(&route.name, &words).into())
    }

    /// Passes bytes both ways until the far end closes, or the forward is stopped.
    fn carry(&self, client: &TcpStream, stop: &Cancel) -> io::Result<()> {
        let mut ssh = self.open(Stdio::null())?;
        let (Some(mut input), Some(mut output)) = (ssh.process.stdin.take(), ssh.process.stdout.take())
        else {
            return Ok(());
        };
        let done = stop.child();
        let to_close = client.try_clone()?;
        let _hook = done.on_cancel(move || {
            drop(to_close.shutdown(Shutdown::Both));
            drop(ssh);
        });
        thread::scope(|scope| {
            threads::start_in(scope, "forwarded", move || io::copy(&mut &*client, &mut input))?;
            let copied = io::copy(&mut output, &mut &*client);
            done.cancel();
            copied.map(drop)
        })
    }
}

/// Takes connections until `stop`.
fn serve(listener: &TcpListener, tunnel: &Arc<Tunnel>, stop: &Cancel) -> io::Result<()> {
    let (stopped, keep_open) = io::pipe()?;
    let _hook = stop.on_cancel(move || drop(keep_open));
    listener.set_nonblocking(true)?;
    loop {
        let mut watched = [PollFd::new(listener, PollFlags::IN), PollFd::new(&stopped, PollFlags::IN)];
        poll_until(&mut watched, Instant::now() + POLL_TIME)?;
        if stop.is_cancelled() {
            return Ok(());
        }
        let Ok((client, _)) = listener.accept() else {
            // With no descriptor to spare, the listener stays ready.
            let _ = stop.sleep(Duration::from_millis(100));
            continue;
        };
        // Each connection holds the tunnel. One too many, or one that gets no thread, is closed.
        if Arc::strong_count(tunnel) <= MAX_CONNECTIONS && client.set_nonblocking(false).is_ok() {
            let tunnel = tunnel.clone();
            let stop = stop.clone();
            let _ = threads::start("forwarded", move || tunnel.carry(&client, &stop));
        }
    }
}

/// Stops the forward to `target`, or all.
fn stop(forwards: &mut Vec<Forward>, target: Option<&Target>) -> Result<String> {
    let mut stopped = Vec::new();
    for forward in forwards.extract_if(.., |forward| target.is_none_or(|target| forward.target == *target)) {
        forward.stop.cancel();
        stopped.push(forward.target.to_string());
    }
    ensure!(!stopped.is_empty(), "there is no such forward; /forward lists them");
    Ok(format!("Stopped forwarding {}.", text::literal(&stopped.join(", "))))
}

impl fmt::Display for Target {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        match &self.node {
            Some(node) => write!(f, "{}:{node}:{}", self.host, self.port),
            None => write!(f, "{}:{}", self.host, self.port),
        }
    }
}

impl fmt::Display for Forward {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        write!(f, "{} is at http://127.0.0.1:{}", text::literal(&self.target.to_string()), self.local_port)
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::base::fuzz;

    #[test]
    fn any_target_that_is_taken_means_the_same_as_it_is_shown() {
        fuzz::check(&["gpu:", "node1:", ":", "80", "0", "65536", "+", "-"], |written| {
            if let Ok(target) = Target::parse(written) {
                assert!(target.port > 0 && Target::parse(&target.to_string()).unwrap() == target);
            }
        });
    }
}
