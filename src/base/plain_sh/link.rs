//! Many scripts at once over the pipes to one far `sh`: a writer thread, a reader thread, and a
//! table of the scripts that somebody follows.

use std::collections::HashMap;
use std::io::{self, BufRead, BufReader, ErrorKind, Read, Write};
use std::process::{ChildStderr, ChildStdin, ChildStdout};
use std::sync::atomic::{AtomicBool, AtomicU64, Ordering};
use std::sync::{Arc, Mutex, OnceLock};
use std::time::{Duration, SystemTime};

use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use crossbeam_channel::{Receiver, RecvTimeoutError, Sender, after, never, select};
use rustix::process::Signal;

use crate::base::child::Child;
use crate::base::{Cancel, Cancelled, lock, posix, text, threads};

const RUNTIME: &str = include_str!("runtime.sh");
/// No line of the far end's own is this long.
const MAX_LINE_BYTES: u64 = 4096;
const PIECE_BYTES: usize = 64 << 10;

pub struct Link {
    child: Mutex<Child>,
    /// `None` asks the writer to close the far shell's input.
    requests: Sender<Option<String>>,
    next_id: AtomicU64,
    shared: Arc<Shared>,
    pub decodes_base64: bool,
    pub has_process_groups: bool,
}

/// What the link's threads need too.
struct Shared {
    followers: Mutex<HashMap<u64, Sender<Event>>>,
    /// By a script's id, its processes that the far user may not signal.
    survivors: Mutex<HashMap<u64, Vec<i32>>>,
    last_heard: Mutex<SystemTime>,
    last_error_line: Mutex<String>,
    closed: Cancel,
    close_reason: OnceLock<String>,
}

/// A script that runs on the far machine. Dropping it kills all of it, unless it was released.
pub struct FarProcess {
    link: Arc<Link>,
    id: u64,
    events: Receiver<Event>,
    is_released: AtomicBool,
}

pub enum Event {
    Output(Vec<u8>),
    /// The script has exited. Some of its output may still be on the way.
    Exited(i32),
    /// No process is left that could print. It is the last event.
    Ended,
}

impl Link {
    pub fn open(mut child: Child, limit: Option<Duration>, cancel: &Cancel) -> io::Result<Arc<Self>> {
        let process = &mut child.process;
        let (Some(stdin), Some(stdout), Some(stderr)) =
            (process.stdin.take(), process.stdout.take(), process.stderr.take())
        else {
            return Err(io::Error::other("the child was started without pipes"));
        };
        let shared = Arc::new(Shared {
            followers: Mutex::default(),
            survivors: Mutex::default(),
            last_heard: Mutex::new(SystemTime::now()),
            last_error_line: Mutex::default(),
            closed: Cancel::new(),
            close_reason: OnceLock::new(),
        });
        let (requests, unsent) = crossbeam_channel::unbounded();
        let (greet, greeted) = crossbeam_channel::bounded(1);
        let writing = shared.clone();
        let reading = shared.clone();
        let noting = shared.clone();
        threads::start("sh writer", move || writing.write_all(stdin, &unsent))?;
        threads::start("sh reader", move || reading.read_all(stdout, &greet))?;
        threads::start("sh stderr", move || noting.note_errors(stderr))?;

        let _ = requests.send(Some(posix::without_comments(RUNTIME)));
        let hello: String = select! {
            recv(greeted) -> hello => hello.map_err(|_| shared.lost())?,
            recv(cancel.signal()) -> _ => return Err(io::Error::other(Cancelled)),
            recv(limit.map_or_else(never, after)) -> _ => {
                return Err(io::Error::new(ErrorKind::TimedOut, "its shell did not answer in time"));
            }
        };
        let facts: Vec<&str> = hello.split(' ').collect();
        Ok(Arc::new(Self {
            child: Mutex::new(child),
            requests,
            next_id: AtomicU64::new(1),
            shared,
            decodes_base64: facts.get(1) == Some(&"yes"),
            has_process_groups: facts.get(2) == Some(&"yes"),
        }))
    }

    pub fn start(self: &Arc<Self>, script: &str) -> io::Result<FarProcess> {
        let id = self.next_id.fetch_add(1, Ordering::Relaxed);
        let (follower, events) = crossbeam_channel::unbounded();
        lock(&self.shared.followers).insert(id, follower);
        let process = FarProcess { link: self.clone(), id, events, is_released: AtomicBool::new(false) };
        // The script arrives on its shell's input. In braces it is read whole before any of it runs.
        let whole = format!("{{ {script}\n}} </dev/null");
        self.send(&format!("myco_run {id} {}", posix::quote(whole)))?;
        Ok(process)
    }

    pub fn send(&self, request: &str) -> io::Result<()> {
        // In braces, a request that a lost link has cut short is a syntax error, and none of it runs.
        if self.shared.closed.is_cancelled()
            || self.requests.send(Some(format!("{{ {request}; }}\n"))).is_err()
        {
            return Err(self.shared.lost());
        }
        Ok(())
    }

    pub fn closed(&self) -> &Cancel {
        &self.shared.closed
    }

    pub fn last_heard(&self) -> SystemTime {
        *lock(&self.shared.last_heard)
    }

    pub fn loss(&self) -> String {
        self.shared.loss()
    }

    pub fn close(&self, reason: &str, grace: Duration) {
        self.shared.close(reason);
        let _ = self.requests.send(None);
        let mut child = lock(&self.child);
        child.wait(grace);
        child.terminate(grace);
    }
}

impl Shared {
    fn write_all(&self, mut stdin: ChildStdin, requests: &Receiver<Option<String>>) {
        while let Ok(Some(request)) = requests.recv() {
            for piece in request.as_bytes().chunks(PIECE_BYTES) {
                // The reader reports the end, after the replies that are still in the pipe.
                if stdin.write_all(piece).is_err() {
                    return;
                }
                // A ping waits behind a long request. That the pipe takes more shows life as well.
                if piece.len() == PIECE_BYTES {
                    *lock(&self.last_heard) = SystemTime::now();
                }
            }
        }
    }

    fn read_all(&self, stdout: ChildStdout, greet: &Sender<String>) {
        let mut stdout = BufReader::new(stdout);
        let mut line = Vec::new();
        let mut is_hex = false;
        while let Ok(1..) = (&mut stdout).take(MAX_LINE_BYTES).read_until(b'\n', &mut line) {
            *lock(&self.last_heard) = SystemTime::now();
            if let Some((id, kind, rest)) = split_reply(&line) {
                match kind {
                    "hello" => {
                        is_hex = rest.starts_with("hex");
                        let _ = greet.try_send(rest.into());
                    }
                    "o" => match decode(rest, is_hex) {
                        Some(bytes) => self.deliver(id, Event::Output(bytes)),
                        // To go on would mean taking part of a file for all of it.
                        None => return self.close("its output arrived damaged"),
                    },
                    "x" => self.deliver(id, Event::Exited(rest.parse().unwrap_or(-1))),
                    "u" => lock(&self.survivors).entry(id).or_default().extend(rest.parse::<i32>()),
                    "e" => self.deliver(id, Event::Ended),
                    _ => {}
                }
            }
            line.clear();
        }
        self.close("it closed the connection");
    }

    fn deliver(&self, id: u64, event: Event) {
        if let Some(follower) = lock(&self.followers).get(&id) {
            let _ = follower.send(event);
        }
    }

    fn note_errors(&self, stderr: ChildStderr) {
        let mut stderr = BufReader::new(stderr);
        let mut line = Vec::new();
        while let Ok(1..) = (&mut stderr).take(MAX_LINE_BYTES).read_until(b'\n', &mut line) {
            *lock(&self.last_error_line) = text::one_line(&text::plain(&String::from_utf8_lossy(&line)), 200);
            line.clear();
        }
    }

    /// Whoever follows a script then finds its channel disconnected.
    fn close(&self, reason: &str) {
        self.close_reason.get_or_init(|| reason.into());
        self.closed.cancel();
        lock(&self.followers).clear();
    }

    fn loss(&self) -> String {
        let reason = self.close_reason.get().map_or("it stopped reading its input", String::as_str);
        match lock(&self.last_error_line).as_str() {
            "" => reason.into(),
            line => format!("{reason}: {line}"),
        }
    }

    fn lost(&self) -> io::Error {
        io::Error::new(ErrorKind::ConnectionAborted, format!("the link was lost ({})", self.loss()))
    }
}

impl FarProcess {
    /// The next event, or `None` if none comes within `limit`. It fails once the link is lost.
    pub fn next(&self, limit: Duration) -> io::Result<Option<Event>> {
        match self.events.recv_timeout(limit) {
            Ok(event) => Ok(Some(event)),
            Err(RecvTimeoutError::Timeout) => Ok(None),
            Err(RecvTimeoutError::Disconnected) => Err(self.link.shared.lost()),
        }
    }

    pub fn signal(&self, signal: Signal) {
        // On a lost link the far end kills everything by itself.
        let _ = self.link.send(&format!("myco_signal {} {}", self.id, signal.as_raw()));
    }

    /// Asks which of its processes no signal will reach. The answer comes before that to any later request.
    pub fn look_for_survivors(&self) {
        let _ = self.link.send(&format!("myco_survivors {}", self.id));
    }

    pub fn survivors(&self) -> Vec<i32> {
        lock(&self.link.shared.survivors).remove(&self.id).unwrap_or_default()
    }

    /// Lets what is left of the script live on until the link ends.
    pub fn release(&self) {
        self.is_released.store(true, Ordering::Relaxed);
    }
}

impl Drop for FarProcess {
    fn drop(&mut self) {
        if !self.is_released.load(Ordering::Relaxed) {
            self.signal(Signal::KILL);
        }
        lock(&self.link.shared.followers).remove(&self.id);
        let _ = self.link.send(&format!("myco_release {}", self.id));
    }
}

/// The id, the kind and the rest of a reply. What a login left running may have printed part of a
/// line in front of it.
fn split_reply(line: &[u8]) -> Option<(u64, &str, &str)> {
    let start = memchr::memmem::rfind(line, b"myco ")?;
    let mut words = str::from_utf8(&line[start..]).ok()?.trim_end().splitn(4, ' ').skip(1);
    Some((words.next()?.parse().ok()?, words.next()?, words.next().unwrap_or_default()))
}

fn decode(word: &str, is_hex: bool) -> Option<Vec<u8>> {
    if !is_hex {
        return BASE64_STANDARD.decode(word).ok();
    }
    let pairs = word.as_bytes().chunks(2);
    pairs.map(|pair| u8::from_str_radix(str::from_utf8(pair).ok()?, 16).ok()).collect()
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::base::fuzz;

    #[test]
    fn a_reply_is_found_behind_any_noise() {
        fuzz::check(&["myco ", "myco 3 ", "out ", "61", "=", "\x1b[0m"], |noise| {
            assert_eq!(split_reply(format!("{noise}myco 7 out 6162\n").as_bytes()), Some((7, "out", "6162")));
            for is_hex in [false, true] {
                assert!(decode(noise, is_hex).is_none_or(|bytes| bytes.len() <= noise.len()));
            }
        });
    }
}
