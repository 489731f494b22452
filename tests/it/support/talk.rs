//! A conversation played one round at a time, for long or timed runs. Requests are neither parsed nor kept.

use std::time::{Duration, Instant};

use crossbeam_channel::{Receiver, Sender};
use memchr::memmem;

use super::{Launch, Reply, Run, Running, assert_has, bash, process_status, say};

/// What [`Talk::round`] expects of a call that should fail. Any other call must succeed.
pub const FAILED: &str = r#""is_error":true"#;

/// myco, waiting for the model's next reply. It must speak Anthropic's protocol, and have no subagent at work.
pub struct Talk<'a> {
    pub myco: Running<'a>,
    /// The body of the request that waits.
    pub request: Vec<u8>,
    pub compactions: usize,
    arrivals: Receiver<Arrival>,
    replies: Sender<Reply>,
}

struct Arrival {
    at: Instant,
    /// Since the reply before it was ready.
    after: Duration,
    body: Vec<u8>,
}

impl<'a> Launch<'a> {
    #[track_caller]
    pub fn talk(self) -> Talk<'a> {
        self.timed_talk().0
    }

    /// With the time from starting myco to the end of its first request.
    #[track_caller]
    pub fn timed_talk(self) -> (Talk<'a>, Duration) {
        let (arrived, arrivals) = crossbeam_channel::bounded(1);
        let (replies, next_reply) = crossbeam_channel::bounded(1);
        let mut replied = Instant::now();
        self.world.model.answer_unread(move |body| {
            let at = Instant::now();
            let _ = arrived.send(Arrival { at, after: at - replied, body: body.into() });
            let reply = next_reply.recv().unwrap_or_else(|_| say("DONE"));
            replied = Instant::now();
            reply
        });
        let mut myco = self.spawn();
        let first = next_arrival(&arrivals, &mut myco);
        let startup = first.at - myco.started;
        (Talk { myco, request: first.body, compactions: 0, arrivals, replies }, startup)
    }
}

impl Talk<'_> {
    /// Makes a call whose result must hold `expected`, and gives the time until myco's next request.
    /// A request for a summary is answered on the way.
    #[track_caller]
    pub fn round(&mut self, reply: Reply, expected: &str) -> Duration {
        let time = self.exchange(reply);
        let result = self.result();
        assert_has(&result, expected);
        assert!(expected == FAILED || !result.contains(FAILED), "the call failed: {result}");
        if result.contains("Call no tools") {
            self.compactions += 1;
            self.exchange(say("So far, many commands were run, and all went well."));
        }
        time
    }

    /// A round of a trivial command, whose output only a shell could have produced.
    #[track_caller]
    pub fn echo(&mut self, number: usize, host: Option<&str>) -> Duration {
        let reply = bash(&format!("echo {number}-$((6*7))"));
        self.round(host.into_iter().fold(reply, Reply::on), &format!("{number}-42"))
    }

    /// The newest tool result as JSON text, with whatever follows it.
    pub fn result(&self) -> String {
        let start = memmem::rfind(&self.request, b"\"tool_result\"").expect("a tool result");
        String::from_utf8_lossy(&self.request[start..]).into()
    }

    /// See [`process_status`].
    pub fn status(&self, field: &str) -> u64 {
        process_status(self.myco.pid(), field)
    }

    #[track_caller]
    pub fn finish(self) -> Run {
        drop(self.replies);
        self.myco.exits(0)
    }

    #[track_caller]
    fn exchange(&mut self, reply: Reply) -> Duration {
        self.replies.send(reply).unwrap();
        let arrival = next_arrival(&self.arrivals, &mut self.myco);
        self.request = arrival.body;
        arrival.after
    }
}

#[track_caller]
fn next_arrival(arrivals: &Receiver<Arrival>, myco: &mut Running) -> Arrival {
    let deadline = Instant::now() + myco.patience;
    while myco.child.try_wait().unwrap().is_none() && Instant::now() < deadline {
        if let Ok(arrival) = arrivals.recv_timeout(Duration::from_secs(1)) {
            return arrival;
        }
    }
    panic!("no request came\nstdout:\n{}\nstderr:\n{}", myco.stdout(), myco.stderr());
}
