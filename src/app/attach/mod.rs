//! `@path` and `@host:path` in a message: the files, folders and images that go along with it.

mod dragged;

use anyhow::{Context, Result, ensure};
use serde_json::json;

use super::App;
use crate::agent::{self, prompt};
use crate::base::text;
use crate::call::{Call, LOCAL, Origin, without_sudo};
use crate::host::tools::{InspectPath, PathKind, look_alike};
use crate::model::message::{Note, NoteKind, UserMessage};
use crate::tool::{EDITOR, MAX_RESULT_BYTES, ToolOutput};

const MAX_ATTACHMENTS: usize = 20;
const PUNCTUATION: [char; 10] = ['.', ',', ';', ':', '!', '?', ')', ']', '"', '\''];

impl App {
    /// Attaches what the message mentions. A mention that names no file, such as a decorator, is just text.
    pub(super) fn attach_mentions(&self, message: &mut UserMessage, call: &Call) -> Result<()> {
        let mut mentions = mentions(&message.text);
        let resources: Vec<String> =
            mentions.extract_if(.., |mention| self.resource_in(mention).is_some()).collect();
        let mut dragged = dragged::image_paths(&message.text);
        dragged.retain(|path| self.is_file(path));
        let mentioned = mentions.iter().filter_map(|mention| self.locate(mention, call));
        let default_host = self.default_host();
        // An image that is dragged in lies on this machine, wherever the work is.
        let here = Some(LOCAL).filter(|_| default_host != LOCAL);
        let mut files = Vec::new();
        for file in mentioned.chain(dragged.iter().map(|path| (here, path.as_str()))) {
            if !files.contains(&file) {
                files.push(file);
            }
            if files.len() > MAX_ATTACHMENTS {
                break;
            }
        }
        ensure!(
            files.len() + resources.len() <= MAX_ATTACHMENTS,
            "a message takes {MAX_ATTACHMENTS} attachments; name fewer"
        );
        for (server, uri) in resources.iter().filter_map(|mention| self.resource_in(mention)) {
            self.attach_resource(server, uri, message, call)
                .with_context(|| format!("cannot attach @{server}:{uri}"))?;
        }
        for (host, path) in files {
            let name = host.map_or(path.into(), |host| format!("{host}:{path}"));
            let viewed = self
                .view(host.unwrap_or(&default_host), path, call)
                .with_context(|| format!("cannot attach @{name}"))?;
            let note = match viewed.images.first() {
                None => format!("The user attached {name}:\n{}", text::fenced("", &viewed.text)),
                Some(file) if file.is_pdf() => format!("The user attached the PDF {name}."),
                Some(_) => format!("The user attached the image {name}."),
            };
            message.notes.push(Note::new(NoteKind::Attachment, note));
            message.images.extend(viewed.images);
            // The host gives a folder's guidance once, and this call was the first to go there.
            if !self.commons.config.bare {
                message.notes.extend(viewed.guidance.files.iter().map(agent::reached_note));
            }
            // An older host does not name the part, but its stamp tells that lines are missing.
            let has_unseen_lines = viewed.seen.is_some_and(|stamp| !stamp.unseen.is_empty());
            match viewed.part.or(has_unseen_lines.then(|| "a part".into())) {
                Some(part) => {
                    self.commons.events.warn(format!("Attached {name}, {part}: the rest is too long."))
                }
                None => self.commons.events.info(format!("Attached {name}")),
            }
        }
        Ok(())
    }

    /// The MCP server and the URI in `@SERVER:URI`. A URI has a scheme, which tells it from a path on a host of
    /// the same name.
    fn resource_in<'a>(&self, mention: &'a str) -> Option<(&'a str, &'a str)> {
        let (server, uri) = mention.trim_end_matches(PUNCTUATION).split_once(':')?;
        (uri.contains(':') && !uri.starts_with(['/', '~', '.']) && self.servers.has(server))
            .then_some((server, uri))
    }

    fn attach_resource(&self, server: &str, uri: &str, message: &mut UserMessage, call: &Call) -> Result<()> {
        let call = self.admit_to_server(server, uri, call)?;
        let mut resource = self.servers.read_resource(server, uri, &call)?;
        self.commons.config.secrets.mask(&mut resource.text);
        let kept = text::clip(&resource.text, MAX_RESULT_BYTES);
        if kept.len() < resource.text.len() {
            self.commons.events.warn(format!("Attached {server}:{uri} without its middle: it is too long."));
        } else {
            self.commons.events.info(format!("Attached {server}:{uri}"));
        }
        let note =
            format!("The user attached this from the MCP server {server}:\n{}", text::fenced("", &kept));
        message.notes.push(Note::new(NoteKind::Attachment, note));
        message.images.extend(resource.images);
        Ok(())
    }

    /// A file, an image or a folder's listing, as the agent would see it.
    fn view(&self, host: &str, path: &str, call: &Call) -> Result<ToolOutput> {
        let input = json!({"command": "view", "path": path});
        let viewed = self.commons.switchboard.run_tool(host, EDITOR, input, Origin::User, call)?;
        ensure!(!viewed.is_error, viewed.text);
        Ok(viewed)
    }

    /// Whether `view` would find a local file at `path`.
    fn is_file(&self, path: &str) -> bool {
        let path = self.commons.config.site.resolve(path);
        look_alike::real_spelling(&path).unwrap_or(path).is_file()
    }

    /// What is at `path` in the place of work.
    fn kind_of(&self, path: &str, call: &Call) -> Result<PathKind> {
        let host = self.default_host();
        if host != LOCAL {
            return self.commons.switchboard.request(
                &host,
                &InspectPath { path: path.into() },
                Origin::User,
                call,
            );
        }
        Ok(if self.is_file(path) {
            PathKind::File
        } else if self.commons.config.site.resolve(path).is_dir() {
            PathKind::Folder
        } else {
            PathKind::Neither
        })
    }

    /// The host and the rest of `gpu:train.py`, if it begins with a host's name.
    pub fn split_host<'a>(&self, mention: &'a str) -> Option<(&'a str, &'a str)> {
        let (host, path) = mention.split_once(':')?;
        self.host_names().iter().any(|name| name == without_sudo(host)).then_some((host, path))
    }

    /// The host and path that a mention stands for. Without a host it is in the place of work.
    fn locate<'a>(&self, mention: &'a str, call: &Call) -> Option<(Option<&'a str>, &'a str)> {
        if let Some((host, path)) = self.split_host(mention.trim_end_matches(PUNCTUATION)) {
            return Some((Some(host), path));
        }
        let found = self.path_in(mention, call).unwrap_or_else(|error| {
            self.commons
                .events
                .warn(format!("@{mention} is sent as text, since it cannot be looked for: {error:#}"));
            None
        });
        found.map(|path| (None, path))
    }

    /// The part of a mention that names a file or a folder.
    fn path_in<'a>(&self, mention: &'a str, call: &Call) -> Result<Option<&'a str>> {
        let bare = mention.trim_end_matches(PUNCTUATION);
        let without_line = bare.trim_end_matches(|mark: char| mark.is_ascii_digit() || ":-".contains(mark));
        let without_line = Some(without_line).filter(|path| bare[path.len()..].starts_with(':'));
        // With its full stop, `@src/.` would name the folder too, but not as the user did.
        let as_written = Some(mention).filter(|mention| *mention != bare && !mention.ends_with("/."));
        for path in as_written.into_iter().chain([bare]).chain(without_line) {
            match self.kind_of(path, call)? {
                PathKind::File => return Ok(Some(path)),
                // A folder needs a slash, since `@test` or `@app` is more likely a decorator.
                PathKind::Folder if path.contains('/') => return Ok(Some(path)),
                PathKind::Folder | PathKind::Neither => {}
            }
        }
        // `@types/node` is a package, unless there is such a folder.
        if let Some((first, _)) = bare.split_once('/')
            && self.kind_of(first, call)? == PathKind::Folder
        {
            self.commons
                .events
                .warn(format!("There is no file {bare} to attach, so @{bare} is sent as text."));
        }
        Ok(None)
    }
}

/// What follows each `@` that starts a word outside code; it may hold spaces in quotes, or each
/// after a backslash.
fn mentions(text: &str) -> Vec<String> {
    let mut found = Vec::new();
    for prose in prompt::prose(text) {
        for (at, _) in prose.match_indices('@') {
            let starts_word =
                prose[..at].chars().next_back().is_none_or(|mark| mark.is_whitespace() || mark == '(');
            let rest = &prose[at + 1..];
            let quoted = rest.strip_prefix('"').and_then(|rest| rest.split_once('"')).map(|(path, _)| path);
            let quoted = quoted.or_else(|| Some(rest.strip_prefix('\'')?.split_once('\'')?.0));
            let mention = quoted.map_or_else(|| dragged::first_word(rest), String::from);
            if starts_word && !mention.is_empty() {
                found.push(mention);
            }
        }
    }
    found
}

/// The white space that parts words, with its place. One after a backslash belongs to its word.
pub fn word_gaps(text: &str) -> impl DoubleEndedIterator<Item = (usize, &str)> {
    text.match_indices(|mark: char| mark.is_ascii_whitespace()).filter(|(at, _)| !text[..*at].ends_with('\\'))
}

#[cfg(test)]
mod tests {
    #[test]
    fn a_mention_starts_a_word_outside_code() {
        let found = super::mentions("@a.rs and (@box:/b), @\"c d.png\" me@x.org `@e` @ @f\\ g h");
        assert_eq!(found, ["a.rs", "box:/b),", "c d.png", "f g"]);
    }
}
