//! Just enough HTTP/1.1: kept-alive connections and chunked responses.

use std::collections::BTreeMap;
use std::io::{self, BufRead, BufReader, BufWriter, Read, Write};
use std::net::TcpStream;

use super::reply::Ending;
use super::{Protocol, Reply, Shared, Tokens, lock, stream};
use crate::support::PATIENCE;

pub const VERTEX_ENDING: &str = ":streamRawPredict";

pub struct Message {
    pub first_line: String,
    pub path: String,
    pub headers: BTreeMap<String, String>,
    pub body: Vec<u8>,
}

/// Answers requests until either side hangs up.
pub fn serve(socket: &TcpStream, shared: &Shared) -> io::Result<()> {
    socket.set_nodelay(true)?;
    let (mut reader, mut writer) = (BufReader::new(socket), BufWriter::new(socket));
    loop {
        let message = read_message(&mut reader)?;
        let page = lock(&shared.state).pages.get(message.path.split('?').next().unwrap_or_default()).cloned();
        if let Some(page) = page.map(|json| json.to_string()) {
            write!(writer, "HTTP/1.1 200 OK\r\ncontent-length: {}\r\n\r\n{page}", page.len())?;
            writer.flush()?;
            continue;
        }
        let Some(protocol) = protocol_of(&message.path) else {
            lock(&shared.state).strays.push(message.first_line);
            return writer
                .write_all(b"HTTP/1.1 404 Not Found\r\ncontent-length: 0\r\nconnection: close\r\n\r\n");
        };
        let estimate = Tokens { input: message.body.len() / 4, cached: 0, output: 10 };
        let reply = shared.answer(protocol, message);
        let dialect = lock(&shared.state).dialect;
        let (status, [content, ending]) = match &reply.raw {
            Some((status, body)) => (*status, [body.clone(), Vec::new()]),
            None => (200, stream::render(protocol, dialect, &reply, reply.tokens.unwrap_or(estimate))),
        };
        if reply.gate.as_ref().is_some_and(|gate| !gate.wait(PATIENCE * 2)) {
            return Ok(());
        }
        write_head(&mut writer, status, &reply)?;
        write_chunks(&mut writer, &content, reply.piece)?;
        if !matches!(reply.ending, Ending::Whole) {
            writer.flush()?;
        }
        match &reply.ending {
            Ending::Whole => {}
            Ending::Paused(gate) if gate.wait(PATIENCE * 2) => {}
            Ending::Paused(_) | Ending::Cut => return Ok(()),
            Ending::Stalled => return io::copy(&mut reader, &mut io::sink()).map(drop),
        }
        write_chunks(&mut writer, &ending, reply.piece)?;
        writer.write_all(b"0\r\n\r\n")?;
        writer.flush()?;
    }
}

fn protocol_of(path: &str) -> Option<Protocol> {
    let path = path.split('?').next()?;
    if path.ends_with(VERTEX_ENDING) {
        return Some(Protocol::Anthropic);
    }
    let endings = ["/v1/messages", "/responses", "/chat/completions"];
    Protocol::ALL.into_iter().zip(endings).find(|(_, ending)| path.ends_with(ending)).map(|found| found.0)
}

fn read_message(reader: &mut impl BufRead) -> io::Result<Message> {
    let first_line = read_line(reader)?;
    let mut headers = BTreeMap::<String, String>::new();
    while let Some((name, value)) = read_line(reader)?.split_once(':') {
        headers.insert(name.to_lowercase(), value.trim().into());
    }
    let mut body = Vec::new();
    if let Some(length) = headers.get("content-length") {
        read_exactly(reader, length.parse().map_err(io::Error::other)?, &mut body)?;
    } else if headers.contains_key("transfer-encoding") {
        loop {
            let length = usize::from_str_radix(&read_line(reader)?, 16).map_err(io::Error::other)?;
            read_exactly(reader, length, &mut body)?;
            read_line(reader)?;
            if length == 0 {
                break;
            }
        }
    }
    Ok(Message { path: first_line.split(' ').nth(1).unwrap_or_default().into(), first_line, headers, body })
}

fn read_line(reader: &mut impl BufRead) -> io::Result<String> {
    let mut line = String::new();
    reader.read_line(&mut line)?;
    Ok(line.strip_suffix("\r\n").ok_or(io::ErrorKind::UnexpectedEof)?.into())
}

fn read_exactly(reader: &mut impl Read, length: usize, body: &mut Vec<u8>) -> io::Result<()> {
    body.reserve(length);
    let read = reader.take(length as u64).read_to_end(body)?;
    if read == length { Ok(()) } else { Err(io::ErrorKind::UnexpectedEof.into()) }
}

fn write_head(writer: &mut impl Write, status: u16, reply: &Reply) -> io::Result<()> {
    write!(writer, "HTTP/1.1 {status} Scripted\r\ntransfer-encoding: chunked\r\n")?;
    if !reply.headers.iter().any(|(name, _)| name == "content-type") {
        let kind = if status == 200 { "text/event-stream" } else { "application/json" };
        write!(writer, "content-type: {kind}\r\n")?;
    }
    for (name, value) in &reply.headers {
        write!(writer, "{name}: {value}\r\n")?;
    }
    writer.write_all(b"\r\n")
}

fn write_chunks(writer: &mut impl Write, bytes: &[u8], piece: Option<usize>) -> io::Result<()> {
    for chunk in bytes.chunks(piece.unwrap_or(usize::MAX)) {
        write!(writer, "{:x}\r\n", chunk.len())?;
        writer.write_all(chunk)?;
        writer.write_all(b"\r\n")?;
        if piece.is_some() {
            writer.flush()?;
        }
    }
    Ok(())
}
