//! Getting a page within limits on size, time and redirects, and telling what kind of thing it is.

use std::time::{Duration, Instant};

use anyhow::{Context, Result, bail, ensure};
use encoding_rs::{Encoding, UTF_8};

use super::address::Address;
use super::html;
use crate::base::{Cancel, text};
use crate::config::Environment;
use crate::http::{self, Client, Response};
use crate::tool::Image;

const MAX_BYTES: usize = 10 << 20;
/// For a page with all of its redirects.
const MAX_TIME: Duration = Duration::from_secs(30);
const MAX_REDIRECTS: usize = 5;
/// How much of an error page is shown.
const MAX_ERROR_BYTES: usize = 1500;
/// How much of a body is looked at to tell its kind and its encoding.
const SNIFF_BYTES: usize = 2048;

/// Some documentation sites serve Markdown to a client that asks for it, which is shorter than their HTML.
const HEADERS: [(&str, &str); 2] =
    [("Accept", "text/markdown, text/html;q=0.9, */*;q=0.8"), ("Accept-Encoding", "identity")];

pub enum Page {
    Text(String),
    /// An image or a PDF.
    Media(Image),
    /// It redirects to another site. That takes a call of its own, for the user's rules to judge.
    Moved(Address),
}

pub fn fetch(mut address: Address, env: &Environment, cancel: &Cancel) -> Result<Page> {
    let deadline = Instant::now() + MAX_TIME;
    let time_left = || deadline.saturating_duration_since(Instant::now());
    for redirects in 0..=MAX_REDIRECTS {
        let client = Client::new(&address.to_string(), env)?;
        let mut response = client.get(&HEADERS, time_left(), cancel).map_err(explain)?;
        if let Some(target) = redirect(&response, &address)? {
            if !address.is_same_site(&target) {
                return Ok(Page::Moved(target));
            }
            address = target;
            continue;
        }
        response.give_up_after(time_left());
        let page = read(&mut response, &address);
        if !response.is_success() {
            let mut message = format!("the server answered with status {}", response.status);
            if let Ok(Page::Text(said)) = &page {
                message += &format!(":\n{}", text::head(said.trim(), MAX_ERROR_BYTES));
            }
            bail!(message);
        }
        return match page? {
            Page::Text(said) if redirects > 0 => Ok(Page::Text(format!("[redirected to {address}]\n{said}"))),
            page => Ok(page),
        };
    }
    bail!("it redirects more than {MAX_REDIRECTS} times")
}

fn redirect(response: &Response, from: &Address) -> Result<Option<Address>> {
    let (300..400, Some(location)) = (response.status, response.header("location")) else { return Ok(None) };
    let target = from.join(location).context("it redirects to something that is not a URL")?;
    let target =
        Address::parse(&target.to_string()).context("it redirects to where it cannot be followed")?;
    Ok(Some(target))
}

fn read(response: &mut Response, address: &Address) -> Result<Page> {
    let limit = text::size(MAX_BYTES as u64);
    let stated_size = response.header("content-length").and_then(|size| size.parse::<usize>().ok());
    ensure!(stated_size.is_none_or(|size| size <= MAX_BYTES), "it is over {limit}; download it with curl");
    let is_compressed =
        response.header("content-encoding").is_some_and(|name| !name.eq_ignore_ascii_case("identity"));
    ensure!(!is_compressed, "the server sends it only compressed; use curl --compressed");

    let content_type = response.header("content-type").unwrap_or_default().to_lowercase();
    let body = response.bytes(MAX_BYTES).map_err(explain)?;
    if let Some(image) = Image::recognise(&body)? {
        return Ok(Page::Media(image));
    }
    let start = String::from_utf8_lossy(&body[..body.len().min(SNIFF_BYTES)]).to_lowercase();
    let looks_like_html =
        ["<!doctype html", "<html"].iter().any(|opening| start.trim_start().starts_with(opening));
    let is_html = content_type.contains("html") || (content_type.is_empty() && looks_like_html);

    let mut encoding = named_encoding(&content_type);
    if encoding.is_none() && is_html {
        // A page that can be read as ASCII is not UTF-16, whatever it says.
        encoding = named_encoding(&start).map(Encoding::output_encoding);
    }
    let (decoded, ..) = encoding.unwrap_or(UTF_8).decode(&body);
    ensure!(
        !decoded.contains('\0'),
        "it is a binary file of {}; download it with curl",
        text::size(body.len() as u64)
    );
    Ok(Page::Text(text::plain(&if is_html {
        html::to_text(&decoded, address)
    } else {
        decoded.into_owned()
    })))
}

/// The encoding that follows `charset=`, in a header or in a page's `<meta>`.
fn named_encoding(text: &str) -> Option<&'static Encoding> {
    let (_, rest) = text.split_once("charset=")?;
    let label = rest.trim_start_matches(['"', '\'']).split(['"', '\'', ';', ' ', '/', '>']).next()?;
    Encoding::for_label(label.as_bytes())
}

fn explain(error: http::Error) -> anyhow::Error {
    match error {
        http::Error::Cancelled => crate::base::Cancelled.into(),
        http::Error::TimedOut => anyhow::anyhow!("it did not arrive within {}", text::duration(MAX_TIME)),
        other => other.into(),
    }
}
