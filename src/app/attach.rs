//! `@path` and `@host:path` in a message: the files and images that go along with it.

use anyhow::{Context, Result, ensure};

use super::App;
use crate::base::text;
use crate::host::tools::{Attachment, ReadFile};
use crate::message::UserMessage;
use crate::prompt;
use crate::tool::Call;

const MAX_ATTACHMENTS: usize = 20;
const PUNCTUATION: [char; 10] = ['.', ',', ';', ':', '!', '?', ')', ']', '"', '\''];

impl App {
    /// Attaches what the message mentions. A mention that names no file, such as a decorator, is just text.
    pub(super) fn attach_mentions(&self, message: &mut UserMessage, call: &Call) -> Result<()> {
        let text = message.text.clone();
        let mut files = Vec::new();
        for file in mentions(&text).into_iter().filter_map(|mention| self.locate(mention)) {
            if !files.contains(&file) {
                files.push(file);
            }
            ensure!(
                files.len() <= MAX_ATTACHMENTS,
                "a message takes {MAX_ATTACHMENTS} attachments; name fewer"
            );
        }
        for (host, path) in files {
            let name = host.map_or(path.into(), |host| format!("{host}:{path}"));
            let attachment = self.commons.harness.request(host, ReadFile { path: path.into() }, call);
            match attachment.with_context(|| format!("cannot attach @{name}"))? {
                Attachment::Text(mut body) => {
                    self.commons.config.secrets.mask(&mut body);
                    message.notes.push(format!("The user attached {name}:\n{}", text::fenced("", &body)));
                }
                Attachment::Image(image) => {
                    message.notes.push(format!("The user attached the image {name}."));
                    message.images.push(image);
                }
            }
            self.commons.events.info(format!("Attached {name}"));
        }
        Ok(())
    }

    /// The host and path that a mention stands for.
    fn locate<'a>(&self, mention: &'a str) -> Option<(Option<&'a str>, &'a str)> {
        let bare = mention.trim_end_matches(PUNCTUATION);
        if let Some((host, path)) = bare.split_once(':')
            && self.host_names().iter().any(|name| name == host)
        {
            return Some((Some(host), path));
        }
        let site = &self.commons.config.site;
        let found = [mention, bare].into_iter().find(|path| site.resolve(path).is_file());
        if found.is_none() && bare.contains('/') && !site.resolve(bare).exists() {
            self.commons
                .events
                .warn(format!("There is no file {bare} to attach, so @{bare} is sent as text."));
        }
        found.map(|path| (None, path))
    }
}

/// What follows each `@` that starts a word outside code; in double quotes it may hold spaces.
fn mentions(text: &str) -> Vec<&str> {
    let mut found = Vec::new();
    for prose in prompt::prose(text) {
        for (at, _) in prose.match_indices('@') {
            let starts_word =
                prose[..at].chars().next_back().is_none_or(|mark| mark.is_whitespace() || mark == '(');
            let rest = &prose[at + 1..];
            let quoted = rest.strip_prefix('"').and_then(|rest| rest.split_once('"')).map(|(path, _)| path);
            let mention = quoted.or_else(|| rest.split(char::is_whitespace).next());
            found.extend(mention.filter(|mention| starts_word && !mention.is_empty()));
        }
    }
    found
}

#[cfg(test)]
mod tests {
    #[test]
    fn a_mention_starts_a_word_outside_code() {
        let found = super::mentions("@a.rs and (@box:/b), @\"c d.png\" me@x.org `@e` @");
        assert_eq!(found, ["a.rs", "box:/b),", "c d.png"]);
    }
}
