//! Web addresses, as models and pages write them.

use std::fmt;

use anyhow::{Context, Result, ensure};
use oxiri::{Iri, IriRef};
use percent_encoding::{AsciiSet, CONTROLS, utf8_percent_encode};

use crate::base::text;

const MAX_BYTES: usize = 8000;

/// What browsers accept in an address although the standard does not. All beyond ASCII is encoded too.
const ILLEGAL: &AsciiSet = &CONTROLS
    .add(b' ')
    .add(b'"')
    .add(b'<')
    .add(b'>')
    .add(b'\\')
    .add(b'^')
    .add(b'`')
    .add(b'{')
    .add(b'|')
    .add(b'}');

/// An absolute address in ASCII.
pub struct Address(Iri<String>);

impl Address {
    /// An address to fetch. Without a scheme, https is meant.
    pub fn parse(written: &str) -> Result<Self> {
        ensure!(written.len() <= MAX_BYTES, "the URL is over {MAX_BYTES} bytes");
        let written = written.trim();
        // The fragment is never sent.
        let without_fragment = written.split('#').next().unwrap_or_default();
        let has_scheme = without_fragment.split(['/', '?']).next().is_some_and(|start| start.ends_with(':'));
        let whole = if has_scheme { without_fragment.into() } else { format!("https://{without_fragment}") };
        let not_a_url = || format!("{:?} is not a URL", text::head(written, 200));
        let address = Self(Iri::parse(legal(&whole)).with_context(not_a_url)?);

        ensure!(
            address.is_web(),
            "only http and https URLs can be fetched. For a file, use the editor's `view`"
        );
        let authority = address.authority();
        ensure!(!authority.is_empty(), not_a_url());
        // `https://trusted.example@other.example` goes to the second.
        ensure!(!authority.contains('@'), "a URL with a user name or password is not fetched");
        ensure!(
            !authority.contains('%'),
            "write the host's name in plain ASCII, with xn-- where it needs that"
        );
        Ok(address)
    }

    /// Where a link on this page leads. `None` for one that could not be fetched either.
    pub fn join(&self, link: &str) -> Option<Self> {
        if link.len() > MAX_BYTES {
            return None;
        }
        let link = IriRef::parse(legal(link.trim())).ok()?;
        self.0.resolve(&link).ok().map(Self)
    }

    pub fn is_web(&self) -> bool {
        matches!(self.scheme().as_str(), "http" | "https")
    }

    /// Whether a redirect from here to `target` stays with the site that the user's rules have judged.
    /// It may go from http to https, and not back.
    pub fn is_same_site(&self, target: &Self) -> bool {
        self.authority() == target.authority()
            && (self.scheme() == target.scheme() || target.scheme() == "https")
    }

    fn scheme(&self) -> String {
        self.0.scheme().to_lowercase()
    }

    fn authority(&self) -> String {
        self.0.authority().unwrap_or_default().to_lowercase()
    }
}

impl fmt::Display for Address {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str(self.0.as_str())
    }
}

/// Encodes what the standard forbids, and leaves alone what is encoded already.
fn legal(written: &str) -> String {
    let encoded = utf8_percent_encode(written, ILLEGAL).to_string();
    // Brackets are legal only around an IPv6 address, which ends before the path or the query.
    let host_start = encoded.find("//").map_or(0, |slashes| slashes + 2);
    let host_end = encoded[host_start..].find(['/', '?']).map_or(encoded.len(), |end| host_start + end);

    let mut result = String::new();
    for (offset, character) in encoded.char_indices() {
        let begins_escape =
            || encoded[offset + 1..].bytes().take(2).filter(u8::is_ascii_hexdigit).count() == 2;
        match character {
            '%' if !begins_escape() => result += "%25",
            '[' if offset >= host_end => result += "%5B",
            ']' if offset >= host_end => result += "%5D",
            other => result.push(other),
        }
    }
    result
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::base::fuzz;

    #[test]
    fn any_address_that_is_taken_is_plain_ascii_and_means_the_same_again() {
        fuzz::check(
            &["http://", "b.org", "/", ":", "@", "%", "%41", "[", "]", "::1", "?", "#", "\\", ".."],
            |written| {
                if let Ok(address) = Address::parse(written) {
                    let shown = address.to_string();
                    assert!(shown.bytes().all(|byte| byte.is_ascii_graphic()));
                    assert!(address.join(&shown).is_none_or(|again| address.is_same_site(&again)));
                }
            },
        );
    }
}
