//! Where events meet the terminal's owner. Each is folded into the view by the thread that emits
//! it, so nothing queues up while the owner is busy with a line.

use std::collections::VecDeque;
use std::io::{self, Read, Write};
use std::os::fd::AsFd;
use std::os::unix::net::UnixStream;
use std::sync::{Arc, Mutex, MutexGuard};
use std::time::Duration;

use rustix::stdio;
use signal_hook::consts::SIGWINCH;

use super::activity::Activity;
use super::readline::Handover;
use super::transcript::Transcript;
use crate::base::{Cancel, lock};
use crate::event::{Event, Question};
use crate::ui::render::{markdown, message};
use crate::ui::terminal::readable;

/// Events that come within this time are drawn together.
const FRAME: Duration = Duration::from_millis(16);

pub struct Shared {
    view: Mutex<View>,
    pub handover: Arc<Handover>,
    bell: UnixStream,
    rung: UnixStream,
}

pub struct View {
    pub transcript: Transcript,
    pub activity: Activity,
    pub questions: VecDeque<Question>,
    /// Lines given to a running turn that have not joined the conversation yet.
    pub steering: Vec<String>,
    pub wake_up_is_due: bool,
    /// The token of the work at hand.
    pub turn: Option<Cancel>,
}

impl Shared {
    pub fn new(color: bool) -> io::Result<Self> {
        let (bell, rung) = UnixStream::pair()?;
        bell.set_nonblocking(true)?;
        rung.set_nonblocking(true)?;
        signal_hook::low_level::pipe::register(SIGWINCH, bell.try_clone()?)?;
        let view = View {
            transcript: Transcript::new(color),
            activity: Activity::default(),
            questions: VecDeque::new(),
            steering: Vec::new(),
            wake_up_is_due: false,
            turn: None,
        };
        Ok(Self { view: Mutex::new(view), handover: Arc::default(), bell, rung })
    }

    pub fn view(&self) -> MutexGuard<'_, View> {
        lock(&self.view)
    }

    pub fn take(&self, event: Event) {
        let is_news = matches!(event, Event::Notice { .. } | Event::Report(_) | Event::Wake);
        self.view().take(event);
        if is_news { self.alert() } else { self.poke() }
    }

    pub fn interrupt(&self) {
        let turn = self.view().turn.clone();
        turn.iter().for_each(Cancel::cancel);
    }

    /// Ends the owner's [`Shared::wait`].
    pub fn poke(&self) {
        // A full socket has been rung enough.
        let _ = (&self.bell).write(&[0]);
    }

    /// Reaches the owner even while a line is being edited.
    pub fn alert(&self) {
        self.handover.request();
        self.poke();
    }

    /// Waits for a key, a poke or the end of `patience`. Returns whether there are keys to read.
    pub fn wait(&self, patience: Option<Duration>) -> bool {
        let [keys, poked] = readable([stdio::stdin(), self.rung.as_fd()], patience);
        let keys = keys || (poked && readable([stdio::stdin()], Some(FRAME)) == [true]);
        while matches!((&self.rung).read(&mut [0; 1024]), Ok(1..)) {}
        keys
    }
}

impl View {
    pub fn is_stopping(&self) -> bool {
        self.turn.as_ref().is_some_and(Cancel::is_cancelled)
    }

    fn take(&mut self, event: Event) {
        let finished = self.activity.follow(&event);
        let (page, transcript) = (self.transcript.page(), &mut self.transcript);
        match event {
            Event::Asking { agent } if agent.is_main() => {
                self.steering.drain(..).for_each(|text| transcript.block(message::said(&text, page)));
            }
            Event::Text { agent, text } if agent.is_main() => transcript.stream(&text),
            Event::ReplyEnded { agent, .. } if agent.is_main() => transcript.end_answer(),
            Event::ToolResult { output, .. } => {
                let Some((call, took)) = finished else { return };
                transcript.item(call.finished(&output, took, page));
            }
            Event::Todos(todos) => transcript.block(message::checklist(&todos, page)),
            Event::Notice { level, text } => transcript.item(message::notice(level, &text, page)),
            Event::Report(report) => transcript.block(markdown::reflow(&report, page)),
            Event::Question(question) if self.turn.is_some() => self.questions.push_back(question),
            Event::Wake => self.wake_up_is_due = true,
            _ => {}
        }
    }
}
