//! Starting the real binary, and what came of it.

use std::ffi::OsStr;
use std::fs::{self, File};
use std::io::Write;
use std::os::unix::process::{CommandExt, ExitStatusExt};
use std::path::{Path, PathBuf};
use std::process::{Child, Command, Stdio};
use std::time::{Duration, Instant};

use rustix::process::Pid;

use super::{
    PATIENCE, Protocol, Reply, Request, Signal, Terminal, ToolResult, Value, World, myco_binary, poll,
    send_signal,
};

#[must_use]
pub struct Launch<'a> {
    pub(super) world: &'a World,
    command: Command,
    model: Option<String>,
    input: Option<Vec<u8>>,
    patience: Duration,
}

/// A live myco, killed when dropped.
pub struct Running<'a> {
    pub child: Child,
    world: &'a World,
    output_dir: PathBuf,
    earlier_requests: usize,
    pub(super) started: Instant,
    pub(super) patience: Duration,
}

/// A finished myco.
#[derive(Debug)]
pub struct Run {
    /// As a shell reports it: 128 more than the signal, if one killed it.
    pub status: i32,
    pub stdout: String,
    pub stderr: String,
    /// The main agent's requests during this run.
    pub requests: Vec<Request>,
    /// The tool results that reached the model during this run.
    pub results: Vec<ToolResult>,
}

impl World {
    /// `myco -p go` against a script. It must succeed.
    #[track_caller]
    pub fn run(&self, script: impl IntoIterator<Item = Reply>) -> Run {
        self.prompt("go").script(script).run()
    }

    /// `myco -m claude-sonnet-5 -p TEXT`
    pub fn prompt(&self, text: &str) -> Launch<'_> {
        self.repl().args(["-p", text])
    }

    /// `myco -m claude-sonnet-5`
    pub fn repl(&self) -> Launch<'_> {
        self.myco([""; 0]).protocol(Protocol::Anthropic)
    }

    /// myco with these arguments and no others.
    pub fn myco(&self, args: impl IntoIterator<Item = impl AsRef<OsStr>>) -> Launch<'_> {
        let mut command = self.command(myco_binary());
        command.args(args).stdin(Stdio::null());
        Launch { world: self, command, model: None, input: None, patience: PATIENCE }
    }
}

impl<'a> Launch<'a> {
    pub fn args(mut self, args: impl IntoIterator<Item = impl AsRef<OsStr>>) -> Self {
        self.command.args(args);
        self
    }

    pub fn model(self, id: &str) -> Self {
        Self { model: Some(id.into()), ..self }
    }

    pub fn protocol(self, protocol: Protocol) -> Self {
        self.model(protocol.model())
    }

    pub fn script(self, script: impl IntoIterator<Item = Reply>) -> Self {
        self.world.model.script(script);
        self
    }

    /// For this launch alone.
    pub fn env(mut self, name: &str, value: impl AsRef<OsStr>) -> Self {
        self.command.env(name, value);
        self
    }

    pub fn dir(mut self, dir: impl AsRef<Path>) -> Self {
        self.command.current_dir(self.world.path(dir));
        self
    }

    /// Pipes `input` in, then closes the pipe.
    pub fn stdin(self, input: impl Into<Vec<u8>>) -> Self {
        Self { input: Some(input.into()), ..self.open_stdin() }
    }

    /// Leaves stdin an open pipe, for [`Running::send`].
    pub fn open_stdin(mut self) -> Self {
        self.command.stdin(Stdio::piped());
        self
    }

    /// How long it may take, where [`PATIENCE`] is too little.
    pub fn patience(self, patience: Duration) -> Self {
        Self { patience, ..self }
    }

    /// Runs it to a successful end.
    #[track_caller]
    pub fn run(self) -> Run {
        self.exits(0)
    }

    #[track_caller]
    pub fn exits(self, status: i32) -> Run {
        self.spawn().exits(status)
    }

    pub fn spawn(mut self) -> Running<'a> {
        let (world, patience, input) = (self.world, self.patience, self.input.take());
        let output_dir = tempfile::tempdir_in(&world.root).unwrap().keep();
        let file = |name| File::create(output_dir.join(name)).unwrap();
        let earlier_requests = world.model.main_requests().len();
        let mut command = self.command();
        command.stdout(file("stdout")).stderr(file("stderr"));
        let started = Instant::now();
        let mut child = command.spawn().unwrap();
        if let Some(input) = input {
            let mut pipe = child.stdin.take().unwrap();
            std::thread::spawn(move || pipe.write_all(&input));
        }
        Running { child, world, output_dir, earlier_requests, started, patience }
    }

    /// On a pseudo-terminal 120 columns wide.
    pub fn terminal(self) -> Terminal {
        Terminal::open(self.command(), 120)
    }

    /// For a test that wires the pipes itself. It starts a session, away from the tester's terminal.
    pub fn command(mut self) -> Command {
        if let Some(model) = &self.model {
            self.command.args(["--model", model]);
        }
        // SAFETY: setsid is async-signal-safe.
        unsafe { self.command.pre_exec(|| Ok(rustix::process::setsid().map(drop)?)) };
        self.command
    }
}

impl Running<'_> {
    pub fn pid(&self) -> u32 {
        self.child.id()
    }

    /// So far.
    pub fn stdout(&self) -> String {
        self.output("stdout")
    }

    pub fn stderr(&self) -> String {
        self.output("stderr")
    }

    /// Writes a line to a stdin that was left open.
    pub fn send(&mut self, line: &str) {
        let pipe = self.child.stdin.as_mut().expect("open_stdin");
        pipe.write_all(format!("{line}\n").as_bytes()).unwrap();
    }

    pub fn close_stdin(&mut self) {
        self.child.stdin = None;
    }

    pub fn signal(&self, signal: Signal) {
        send_signal(self.pid(), signal);
    }

    /// Ctrl-C as a terminal delivers it: to the whole process group.
    pub fn interrupt(&self) {
        rustix::process::kill_process_group(Pid::from_child(&self.child), Signal::INT).unwrap();
    }

    /// `kill -9`.
    pub fn kill(mut self) -> Run {
        self.child.kill().unwrap();
        self.wait()
    }

    #[track_caller]
    pub fn exits(self, status: i32) -> Run {
        let run = self.wait();
        assert_eq!(run.status, status, "exit status\nstdout:\n{}\nstderr:\n{}", run.stdout, run.stderr);
        run
    }

    /// Waits for the end, whatever its status.
    #[track_caller]
    pub fn wait(mut self) -> Run {
        let Some(status) = poll(self.patience, || self.child.try_wait().unwrap()) else {
            panic!("myco is still running\nstdout:\n{}\nstderr:\n{}", self.stdout(), self.stderr());
        };
        let requests = self.world.model.main_requests().split_off(self.earlier_requests);
        let inherited = requests.first().map_or(0, |first| first.results.len());
        let results = requests.last().into_iter().flat_map(|last| &last.results).skip(inherited);
        Run {
            status: status.code().or(status.signal().map(|signal| 128 + signal)).unwrap(),
            stdout: self.stdout(),
            stderr: self.stderr(),
            results: results.cloned().collect(),
            requests,
        }
    }

    fn output(&self, name: &str) -> String {
        String::from_utf8_lossy(&fs::read(self.output_dir.join(name)).unwrap()).into()
    }
}

impl Drop for Running<'_> {
    fn drop(&mut self) {
        let _ = self.child.kill();
        let _ = self.child.wait();
    }
}

impl Run {
    /// The lines of `--output-format stream-json`.
    #[track_caller]
    pub fn events(&self) -> Vec<Value> {
        self.stdout.lines().map(|line| serde_json::from_str(line).expect(line)).collect()
    }

    /// The object of `--output-format json`.
    #[track_caller]
    pub fn json(&self) -> Value {
        serde_json::from_str(&self.stdout).expect(&self.stdout)
    }

    #[track_caller]
    pub fn last_request(&self) -> &Request {
        self.requests.last().unwrap_or_else(|| panic!("no request was made\n{}", self.stderr))
    }
}
