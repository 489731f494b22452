//! A program on a pseudo-terminal: keys in, text out.

use std::ffi::CStr;
use std::fs::File;
use std::io::{Read, Write};
use std::os::fd::AsRawFd;
use std::os::unix::process::CommandExt;
use std::process::{Child, Command};
use std::sync::{Arc, Mutex};
use std::thread::JoinHandle;

use rustix::fs::{Mode, OFlags};
use rustix::termios::{LocalModes, Winsize};

use super::{PATIENCE, lock, poll};

pub const CTRL_C: &str = "\x03";
pub const CTRL_D: &str = "\x04";
pub const ROWS: u16 = 40;

/// The program is killed when this is dropped.
pub struct Terminal {
    child: Child,
    master: File,
    output: Arc<Mutex<Vec<u8>>>,
    reader: JoinHandle<()>,
    /// How much of the text [`Terminal::expect`] has passed.
    seen: usize,
    /// Each width that it has had, and how much had been printed by then.
    widths: Vec<(u16, usize)>,
}

impl Terminal {
    /// `command` must start a session of its own, as [`super::Launch::command`] does.
    pub fn open(mut command: Command, columns: u16) -> Self {
        let (master, slave) = open_pair();
        set_width(&slave, columns);
        command.stdin(slave.try_clone().unwrap()).stdout(slave.try_clone().unwrap()).stderr(slave);
        // SAFETY: the ioctl is async-signal-safe.
        unsafe { command.pre_exec(|| Ok(rustix::process::ioctl_tiocsctty(rustix::stdio::stdin())?)) };
        let child = command.spawn().unwrap();
        let output = Arc::<Mutex<Vec<u8>>>::default();
        let (source, sink) = (master.try_clone().unwrap(), output.clone());
        let reader = std::thread::spawn(move || collect(source, &sink));
        Self { child, master, output, reader, seen: 0, widths: vec![(columns, 0)] }
    }

    pub fn pid(&self) -> u32 {
        self.child.id()
    }

    pub fn press(&mut self, keys: &str) -> &mut Self {
        self.master.write_all(keys.as_bytes()).unwrap();
        self
    }

    /// Types `line` and Enter, once the program reads single keys.
    #[track_caller]
    pub fn enter(&mut self, line: &str) -> &mut Self {
        self.wait_until("the program to read keys", |terminal| !terminal.is_cooked());
        self.press(&format!("{line}\r"))
    }

    pub fn resize(&mut self, columns: u16) -> &mut Self {
        self.widths.push((columns, lock(&self.output).len()));
        set_width(&self.master, columns);
        self
    }

    pub fn paste(&mut self, text: &str) -> &mut Self {
        self.press(&format!("\x1b[200~{text}\x1b[201~"))
    }

    /// Waits for `wanted` to be printed after whatever was last expected.
    #[track_caller]
    pub fn expect(&mut self, wanted: &str) -> &mut Self {
        self.wait_until(&format!("{wanted:?}"), |terminal| terminal.unseen().contains(wanted));
        self.seen += self.unseen().find(wanted).unwrap() + wanted.len();
        self
    }

    /// Like [`super::wait_until`], but a failure shows what was printed.
    #[track_caller]
    pub fn wait_until(&self, what: &str, condition: impl FnMut(&Self) -> bool) {
        assert!(self.poll(condition), "gave up waiting for {what}; the terminal has:\n{}", self.text());
    }

    /// Whether `condition` comes to hold before the patience or the program ends.
    pub fn poll(&self, mut condition: impl FnMut(&Self) -> bool) -> bool {
        let met = poll(PATIENCE, || {
            let hung_up = self.reader.is_finished();
            Some(condition(self)).filter(|met| *met || hung_up)
        });
        met == Some(true)
    }

    /// [`Terminal::raw`] in pieces, each with the width at which it was printed.
    pub fn output_by_width(&self) -> Vec<(u16, String)> {
        let output = lock(&self.output);
        let ends = self.widths.iter().skip(1).map(|(_, start)| *start).chain([output.len()]);
        let pieces = self.widths.iter().zip(ends);
        pieces
            .map(|((columns, start), end)| (*columns, String::from_utf8_lossy(&output[*start..end]).into()))
            .collect()
    }

    /// Everything printed so far, escape sequences included.
    pub fn raw(&self) -> String {
        String::from_utf8_lossy(&lock(&self.output)).into()
    }

    /// Everything printed so far, less escape sequences and carriage returns.
    pub fn text(&self) -> String {
        let (mut parser, mut text) = (<anstyle_parse::Parser>::default(), Text::default());
        lock(&self.output).iter().for_each(|byte| parser.advance(&mut text, *byte));
        text.0
    }

    /// The text after whatever was last expected.
    pub fn unseen(&self) -> String {
        self.text().split_off(self.seen)
    }

    /// Whether the terminal is as a shell would want it back: echoing, and reading whole lines.
    pub fn is_cooked(&self) -> bool {
        let modes = rustix::termios::tcgetattr(&self.master).unwrap().local_modes;
        modes.contains(LocalModes::ICANON | LocalModes::ECHO)
    }

    /// Ctrl-D at the prompt, which must end the program well.
    #[track_caller]
    pub fn leave(&mut self) {
        // A turn that is still ending may swallow the key, so it is pressed until it works.
        let ended = poll(PATIENCE, || {
            let _ = self.master.write_all(CTRL_D.as_bytes());
            poll(PATIENCE / 200, || self.child.try_wait().unwrap())
        });
        assert!(ended.is_some(), "Ctrl-D did not end the program; the terminal has:\n{}", self.text());
        self.exits(0);
    }

    /// Waits for the end, and for the last of the output.
    #[track_caller]
    pub fn exits(&mut self, status: i32) {
        let ended = poll(PATIENCE, || self.child.try_wait().unwrap());
        assert_eq!(ended.map(|ended| ended.code()), Some(Some(status)), "the terminal has:\n{}", self.text());
        self.wait_until("the terminal to be let go", |terminal| terminal.reader.is_finished());
    }
}

impl Drop for Terminal {
    fn drop(&mut self) {
        let _ = self.child.kill();
        let _ = self.child.wait();
    }
}

/// Both ends close on exec from the start, or the children of other tests would hold them open.
fn open_pair() -> (File, File) {
    static PTSNAME_BUFFER: Mutex<()> = Mutex::new(());
    let flags = OFlags::RDWR | OFlags::NOCTTY | OFlags::CLOEXEC;
    let master = rustix::fs::open("/dev/ptmx", flags, Mode::empty()).unwrap();
    let _buffer = lock(&PTSNAME_BUFFER);
    // SAFETY: the descriptor is an open master, and the lock keeps ptsname's buffer ours.
    let name = unsafe {
        assert!(libc::grantpt(master.as_raw_fd()) == 0 && libc::unlockpt(master.as_raw_fd()) == 0);
        CStr::from_ptr(libc::ptsname(master.as_raw_fd()))
    };
    (master.into(), rustix::fs::open(name, flags, Mode::empty()).unwrap().into())
}

fn set_width(terminal: &File, columns: u16) {
    let size = Winsize { ws_row: ROWS, ws_col: columns, ws_xpixel: 0, ws_ypixel: 0 };
    rustix::termios::tcsetwinsize(terminal, size).unwrap();
}

fn collect(mut master: File, output: &Mutex<Vec<u8>>) {
    let mut buffer = [0; 16 * 1024];
    while let Ok(length @ 1..) = master.read(&mut buffer) {
        lock(output).extend(&buffer[..length]);
        // A line editor may ask where the cursor is, and waits for the answer.
        if memchr::memmem::find(&buffer[..length], b"\x1b[6n").is_some() {
            let _ = master.write_all(b"\x1b[1;1R");
        }
    }
}

#[derive(Default)]
struct Text(String);

impl anstyle_parse::Perform for Text {
    fn print(&mut self, character: char) {
        self.0.push(character);
    }

    fn execute(&mut self, byte: u8) {
        if matches!(byte, b'\n' | b'\t') {
            self.0.push(byte.into());
        }
    }
}
