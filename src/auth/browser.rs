//! What every sign-in through a browser needs: the proof key, the browser, and the way back from it.

use std::collections::HashMap;
use std::io::{BufRead, BufReader, ErrorKind, Read, Write};
use std::net::{Ipv4Addr, TcpListener, TcpStream};
use std::process::Stdio;
use std::time::{Duration, Instant};

use anyhow::{Context, Result, bail};
use base64::Engine;
use base64::engine::general_purpose::URL_SAFE_NO_PAD;
use crossbeam_channel::{Receiver, Sender};
use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, percent_decode_str, utf8_percent_encode};
use rustls::crypto::ring::cipher_suite::TLS13_AES_128_GCM_SHA256;

use crate::base::{Cancel, Site, text, threads};

const CALLBACK_PATH: &str = "/callback";
const SIGN_IN_TIME: Duration = Duration::from_secs(600);
const POLL_TIME: Duration = Duration::from_millis(25);
const REQUEST_TIME: Duration = Duration::from_secs(10);
const MAX_REQUEST_BYTES: u64 = 64 << 10;
const NEEDS_ESCAPE: &AsciiSet = &NON_ALPHANUMERIC.remove(b'-').remove(b'.').remove(b'_').remove(b'~');

/// A proof key (PKCE): only whoever began a sign-in can trade its code for a token.
pub struct ProofKey {
    /// Goes with the code to the token endpoint.
    pub verifier: String,
    /// Goes into the address that the browser opens, with the method `S256`.
    pub challenge: String,
}

/// The fields of the address that the browser was sent back to.
pub type Query = HashMap<String, String>;

/// Listens on this machine for the browser's return.
pub struct Redirect {
    listener: TcpListener,
    address: String,
}

impl ProofKey {
    pub fn new() -> Self {
        let verifier = random_text();
        // TLS brings SHA-256 with it, so it needs no crate of its own.
        let suite = TLS13_AES_128_GCM_SHA256.tls13().expect("this is a suite of TLS 1.3");
        let hash = suite.common.hash_provider.hash(verifier.as_bytes());
        Self { challenge: URL_SAFE_NO_PAD.encode(hash), verifier }
    }
}

impl Redirect {
    /// Takes any free port, unless the client was registered with a fixed one.
    pub fn listen(port: Option<u16>) -> Result<Self> {
        let listener = TcpListener::bind((Ipv4Addr::LOCALHOST, port.unwrap_or(0)));
        let listener = listener.with_context(|| match port {
            Some(port) => {
                format!("cannot listen on port {port} for the browser; end the program that has it")
            }
            None => "cannot listen on this machine for the browser".into(),
        })?;
        listener.set_nonblocking(true)?;
        let address = format!("http://localhost:{}{CALLBACK_PATH}", listener.local_addr()?.port());
        Ok(Self { listener, address })
    }

    /// The `redirect_uri`.
    pub fn address(&self) -> &str {
        &self.address
    }

    /// Waits until the browser returns, or until the user pastes the address that a browser on another
    /// machine was sent to. With a `state`, a return that does not repeat it belongs to some other sign-in.
    pub fn wait(&self, state: Option<&str>, pasted: &Receiver<String>, cancel: &Cancel) -> Result<Query> {
        let is_ours =
            |query: &Query| state.is_none_or(|state| query.get("state").is_some_and(|it| it == state));
        let (returned, returns) = crossbeam_channel::unbounded();
        let began = Instant::now();
        while began.elapsed() < SIGN_IN_TIME {
            match self.listener.accept() {
                // Browsers open spare connections and leave them idle, so each gets a thread.
                Ok((stream, _)) => {
                    let returned = returned.clone();
                    threads::start("browser", move || read_return(stream, &returned))?;
                }
                Err(error) if error.kind() == ErrorKind::WouldBlock => cancel.sleep(POLL_TIME)?,
                Err(error) => return Err(error).context("cannot hear from the browser"),
            }
            for (query, stream) in returns.try_iter() {
                if is_ours(&query) {
                    respond(stream, "200 OK", "You can close this page and go back to myco.");
                    return Ok(query);
                }
                respond(stream, "400 Bad Request", "This is not the sign-in that myco is waiting for.");
            }
            if let Some(line) = pasted.try_iter().find(|line| !line.trim().is_empty()) {
                let query = parse_query(line.trim());
                if query.is_empty() || !is_ours(&query) {
                    bail!("that is not the address of this sign-in; try again, and paste the whole address");
                }
                return Ok(query);
            }
        }
        bail!("the sign-in was not finished within {}", text::duration(SIGN_IN_TIME))
    }
}

/// Opens a web address, and returns whether there was a browser to open it in.
pub fn open(address: &str, site: &Site) -> bool {
    let has_display = ["DISPLAY", "WAYLAND_DISPLAY"].iter().any(|name| site.env.get(name).is_some());
    let is_remote_login = site.env.get("SSH_CONNECTION").is_some();
    // By convention, BROWSER is a list of commands in which `%s` stands for the address.
    let browsers = match site.env.get("BROWSER") {
        Some(browsers) => browsers,
        None if cfg!(target_os = "macos") && !is_remote_login => "open",
        None if has_display => "xdg-open",
        None => return false,
    };
    for browser in browsers.split(':') {
        let is_one_path = std::path::Path::new(browser).is_file();
        let words: Vec<&str> = if is_one_path { vec![browser] } else { browser.split_whitespace().collect() };
        let Some((program, arguments)) = words.split_first() else { continue };
        let mut command = site.command(program);
        command.args(arguments.iter().filter(|word| **word != "%s")).arg(address);
        command.stdin(Stdio::null()).stdout(Stdio::null()).stderr(Stdio::null());
        if let Ok(mut child) = command.spawn() {
            // Some browsers return at once and some when their window closes, which may be after myco ends.
            let _ = threads::start("browser", move || child.wait());
            return true;
        }
    }
    false
}

/// 64 characters that nobody can guess.
pub fn random_text() -> String {
    format!("{}{}", uuid::Uuid::new_v4().simple(), uuid::Uuid::new_v4().simple())
}

/// `a=1&b=2`, for the query of an address or the body of a form.
pub fn encode_query(fields: &[(&str, &str)]) -> String {
    let pairs: Vec<_> = fields.iter().map(|(name, value)| format!("{name}={}", escape(value))).collect();
    pairs.join("&")
}

pub fn escape(text: &str) -> String {
    utf8_percent_encode(text, NEEDS_ESCAPE).to_string()
}

fn parse_query(address: &str) -> Query {
    let address = address.split('#').next().unwrap_or_default();
    let query = address.split_once('?').map_or("", |(_, query)| query);
    let decode = |text: &str| percent_decode_str(&text.replace('+', " ")).decode_utf8_lossy().into_owned();
    let pairs = query.split('&').filter_map(|pair| pair.split_once('='));
    pairs.map(|(name, value)| (decode(name), decode(value))).collect()
}

fn read_return(stream: TcpStream, returned: &Sender<(Query, TcpStream)>) -> std::io::Result<()> {
    stream.set_nonblocking(false)?;
    stream.set_read_timeout(Some(REQUEST_TIME))?;
    // The headers are read too: closing a socket with unread input resets it, and the page would be lost.
    let lines = BufReader::new((&stream).take(MAX_REQUEST_BYTES)).lines();
    let head: Vec<String> = lines.map_while(Result::ok).take_while(|line| !line.is_empty()).collect();
    let target = head.first().and_then(|line| line.split(' ').nth(1)).unwrap_or_default();
    if target.starts_with(&format!("{CALLBACK_PATH}?")) {
        // It fails only if the sign-in has ended meanwhile.
        let _ = returned.send((parse_query(target), stream));
    } else {
        respond(stream, "404 Not Found", "There is nothing here.");
    }
    Ok(())
}

/// The sign-in does not depend on the browser getting this page.
fn respond(mut stream: TcpStream, status: &str, message: &str) {
    let headers =
        format!("Content-Type: text/plain\r\nContent-Length: {}\r\nConnection: close", message.len());
    let _ = stream.write_all(format!("HTTP/1.1 {status}\r\n{headers}\r\n\r\n{message}").as_bytes());
}
