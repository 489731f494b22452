//! The user's clipboard, through the terminal and through the programs of their desktop.

use std::io::{self, Write};
use std::path::Path;
use std::process::{Command, Stdio};
use std::time::Duration;

use anyhow::{Result, bail};
use base64::Engine;

use super::Stream;
use crate::base::child::Child;
use crate::base::{Site, files, text, threads};

const READ_LIMIT: Duration = Duration::from_secs(3);

/// Shell lines that save the clipboard's image as the file `$1`.
const IMAGE_READERS: [&str; 3] = [
    r#"wl-paste --type image/png > "$1""#,
    r#"xclip -selection clipboard -target image/png -out > "$1""#,
    r#"osascript -e 'on run paths' -e 'set png to the clipboard as «class PNGf»' \
        -e 'set target to open for access POSIX file (item 1 of paths) with write permission' \
        -e 'write png to target' -e 'close access target' -e 'end run' "$1""#,
];

/// Asks the terminal to take `text`, which also works over ssh. Some terminals ignore that and none
/// answers, so a program that is at hand is given the text too.
pub fn copy(text: &str, site: &Site) -> io::Result<()> {
    let text = text::plain(text);
    let encoded = base64::engine::general_purpose::STANDARD.encode(&text);
    if let Some([program, arguments @ ..]) = copying_program(site) {
        let mut command = site.command(program);
        command.args(arguments);
        let _ = threads::start("clipboard", move || feed(command, &text));
    }
    Stream::Out.write(&format!("\x1b]52;c;{encoded}\x07"))
}

/// Saves the clipboard's image as `file`.
pub fn save_image(file: &Path, site: &Site) -> Result<()> {
    for script in IMAGE_READERS {
        let mut command = site.command("/bin/sh");
        command.args(["-c", script, "sh"]).arg(file);
        command.stdin(Stdio::null()).stdout(Stdio::null()).stderr(Stdio::null());
        let has_succeeded =
            Child::spawn(&mut command)?.wait(READ_LIMIT).is_some_and(|status| status.success());
        if has_succeeded && file.metadata().is_ok_and(|saved| saved.len() > 0) {
            return Ok(());
        }
    }
    bail!(
        "Found no image on this machine's clipboard. On Linux, reading one needs wl-paste or xclip; over ssh, \
         copy the file here and attach it with @."
    )
}

fn copying_program(site: &Site) -> Option<&'static [&'static str]> {
    let is_set = |variable| site.env.get(variable).is_some();
    let programs: [(bool, &'static [&'static str]); 5] = [
        (cfg!(target_os = "macos") && !is_set("SSH_CONNECTION"), &["pbcopy"]),
        (is_set("WAYLAND_DISPLAY"), &["wl-copy"]),
        (is_set("DISPLAY"), &["xclip", "-selection", "clipboard"]),
        (is_set("DISPLAY"), &["xsel", "--clipboard", "--input"]),
        // By default tmux does not pass the request of a program inside it on to the terminal.
        (is_set("TMUX"), &["tmux", "load-buffer", "-w", "-"]),
    ];
    let usable =
        programs.into_iter().find(|(applies, words)| *applies && files::find_on_path(words[0]).is_some());
    usable.map(|(_, words)| words)
}

/// This is no [`Child`], since X11 and Wayland keep a copied text only while its program lives.
fn feed(mut command: Command, text: &str) -> io::Result<()> {
    let mut child = command.stdin(Stdio::piped()).stdout(Stdio::null()).stderr(Stdio::null()).spawn()?;
    let written = child.stdin.take().map_or(Ok(()), |mut stdin| stdin.write_all(text.as_bytes()));
    child.wait()?;
    written
}
