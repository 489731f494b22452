//! Front matter as people write it, which is often not YAML. A value stays as it was written until
//! the caller says whether it wants text, a list or fields, so `[WIP] a: b` is a fine description.

mod json;
mod scalar;
#[cfg(test)]
mod tests;

use anyhow::{Result, bail};

use crate::base::text;

/// These keys begin a field even when a stray space indents them. Any other indented line continues the
/// value above it.
const WELL_KNOWN: [&str; 7] =
    ["name", "description", "model", "tools", "disallowedtools", "permission", "permissionmode"];

pub struct Document<'a> {
    pub fields: Fields<'a>,
    pub body: &'a str,
}

#[derive(Default)]
pub struct Fields<'a> {
    pairs: Vec<(&'a str, Value<'a>)>,
    loose_lines: Vec<&'a str>,
}

pub struct Value<'a> {
    /// What follows the colon.
    inline: &'a str,
    /// The lines from there to the next key.
    below: Vec<&'a str>,
}

impl<'a> Document<'a> {
    /// A file with no front matter is all body.
    pub fn parse(text: &'a str) -> Result<Self> {
        let text = text.trim();
        let mut lines = text.split_inclusive('\n');
        let Some(opening) = lines.next().filter(|line| is_fence(line)) else {
            return Ok(Self { fields: Fields::default(), body: text });
        };
        let mut end = opening.len();
        for line in lines {
            // Dashes that are indented further are a rule inside a block of text, not the end.
            if is_fence(line) && indent(line) < 2 {
                let fields = Fields::parse(text[opening.len()..end].lines());
                return Ok(Self { fields, body: text[end + line.len()..].trim() });
            }
            end += line.len();
        }
        bail!("its front matter never ends; add a line of --- below it")
    }

    /// The `description` field, or else the first line of the body.
    pub fn summary(&self) -> String {
        let first_line = self.body.lines().next().unwrap_or_default().trim_start_matches('#');
        self.fields.text("description").unwrap_or_else(|| text::one_line(first_line, 100))
    }
}

impl<'a> Fields<'a> {
    fn parse(lines: impl Iterator<Item = &'a str>) -> Self {
        let mut fields = Self::default();
        // The indentation of the last key. A line that is indented further continues that key's value.
        let mut margin = usize::MAX;
        let mut follows_one_liner = false;
        for line in lines {
            let is_at_margin = indent(line) <= margin;
            if let Some((key, inline)) = split_key(line)
                && (is_at_margin || follows_one_liner && is_well_known(key))
            {
                let value = Value { inline, below: Vec::new() };
                margin = indent(line);
                follows_one_liner = value.is_one_liner();
                fields.pairs.push((key, value));
                continue;
            }
            if is_at_margin && line.trim_start().starts_with('#') {
                continue;
            }
            if is_at_margin || follows_one_liner {
                fields.loose_lines.push(line);
            }
            if let Some((_, value)) = fields.pairs.last_mut() {
                value.below.push(line);
            }
        }
        fields
    }

    pub fn is_empty(&self) -> bool {
        self.pairs.is_empty()
    }

    /// The lines that begin no field and are not nested in one. Most continue the text above them, but
    /// one may be a field that was written wrongly, such as `tools = Read`.
    pub fn loose_lines(&self) -> &[&'a str] {
        &self.loose_lines
    }

    pub fn get(&self, key: &str) -> Option<&Value<'a>> {
        self.iter().find(|(name, _)| is_same_key(name, key)).map(|(_, value)| value)
    }

    /// `None` if the field is absent or empty.
    pub fn text(&self, key: &str) -> Option<String> {
        self.get(key).map(Value::text).filter(|text| !text.is_empty())
    }

    pub fn flag(&self, key: &str) -> Option<bool> {
        self.get(key)?.flag()
    }

    pub fn iter(&self) -> impl Iterator<Item = (&'a str, &Value<'a>)> {
        self.pairs.iter().map(|(key, value)| (*key, value))
    }
}

impl<'a> Value<'a> {
    /// The value on one line, since no field that myco reads has a use for line breaks.
    pub fn text(&self) -> String {
        let text = if self.is_block() { self.below.join(" ") } else { join_scalar(self.lines().collect()) };
        text.split_whitespace().collect::<Vec<_>>().join(" ")
    }

    /// For a value that cannot run on, so that a miswritten field below it does not become a part of it.
    pub fn first_line(&self) -> Option<String> {
        let line = if self.is_block() { self.text() } else { join_scalar(vec![self.lines().next()?]) };
        (!line.is_empty()).then_some(line)
    }

    pub fn flag(&self) -> Option<bool> {
        match self.text().to_lowercase().as_str() {
            "true" | "yes" | "on" => Some(true),
            "false" | "no" | "off" => Some(false),
            _ => None,
        }
    }

    /// Items after bullets, in brackets, or parted by commas or spaces. `Bash(git diff:*)` is one item.
    pub fn list(&self) -> Vec<String> {
        self.items(|character| character == ',' || character == ' ')
    }

    /// As [`Value::list`], for items that may hold spaces.
    pub fn list_of_phrases(&self) -> Vec<String> {
        self.items(|character| character == ',')
    }

    /// Fields on the lines below or in braces. There are none if the value is something else.
    pub fn fields(&self) -> Fields<'a> {
        let is_in_braces = self.lines().next().is_some_and(|line| line.starts_with('{'));
        if is_in_braces {
            return Fields::parse(self.lines().flat_map(pairs_in_braces));
        }
        if scalar::uncomment(self.inline).is_empty() {
            return Fields::parse(self.below.iter().copied());
        }
        Fields::default()
    }

    fn items(&self, is_separator: fn(char) -> bool) -> Vec<String> {
        let is_bulleted = self.lines().next().is_some_and(|line| strip_bullet(line).is_some());
        let texts = if is_bulleted {
            self.lines().map(|line| join_scalar(vec![strip_bullet(line).unwrap_or(line)])).collect()
        } else {
            vec![self.text()]
        };
        let mut items = Vec::new();
        for text in &texts {
            let unbracketed = text.strip_prefix('[').and_then(|rest| rest.strip_suffix(']')).unwrap_or(text);
            for item in scalar::split_outside_brackets(unbracketed, is_separator) {
                let item = item.trim().trim_matches(['"', '\'']);
                if !item.is_empty() && item != "-" {
                    items.push(item.to_owned());
                }
            }
        }
        items
    }

    /// The lines that hold anything, trimmed.
    fn lines(&self) -> impl Iterator<Item = &'a str> {
        let lines = [self.inline].into_iter().chain(self.below.iter().map(|line| line.trim()));
        lines.filter(|line| !line.is_empty())
    }

    /// Whether it opens with `|`, `>-` or the like.
    fn is_block(&self) -> bool {
        let header = scalar::uncomment(self.inline).strip_prefix(['|', '>']);
        header.is_some_and(|rest| rest.chars().all(|c| matches!(c, '+' | '-' | '1'..='9')))
    }

    fn is_one_liner(&self) -> bool {
        !scalar::uncomment(self.inline).is_empty() && !self.is_block()
    }
}

/// Letter case, `-` and `_` make no difference to a key.
pub fn is_same_key(one: &str, other: &str) -> bool {
    fn letters(key: &str) -> impl Iterator<Item = u8> {
        key.bytes().filter(|byte| !b"-_".contains(byte)).map(|byte| byte.to_ascii_lowercase())
    }
    letters(one).eq(letters(other))
}

fn is_well_known(key: &str) -> bool {
    WELL_KNOWN.iter().any(|known| is_same_key(known, key))
}

/// Splits `key: value`. A key is one word, or anything in quotes.
fn split_key(line: &str) -> Option<(&str, &str)> {
    let line = line.trim();
    let (key, rest) = match line.chars().next()? {
        quote @ ('"' | '\'') => line[1..].split_once(quote)?,
        '-' => return None,
        _ => line.split_at(line.find(|c: char| !c.is_alphanumeric() && !"_-*.".contains(c))?),
    };
    let value = rest.trim_start().strip_prefix(':')?;
    let is_address = value.starts_with("//");
    if key.is_empty() || is_address {
        return None;
    }
    Some((key, value.trim()))
}

/// One value from its lines, without its quotes or comments.
fn join_scalar(lines: Vec<&str>) -> String {
    if let Some(unquoted) = scalar::unquote(&lines.join(" ")) {
        return unquoted;
    }
    lines.into_iter().map(scalar::uncomment).collect::<Vec<_>>().join(" ")
}

/// YAML's bullet is the dash, but people also write Markdown's.
fn strip_bullet(line: &str) -> Option<&str> {
    ["- ", "* ", "+ ", "• "].into_iter().find_map(|bullet| line.strip_prefix(bullet)).map(str::trim_start)
}

/// The `key: value` pairs on one line of a table in braces.
fn pairs_in_braces(line: &str) -> Vec<&str> {
    let line = scalar::uncomment(line);
    let mut line = line.strip_prefix('{').unwrap_or(line);
    let closes_the_table = line.matches('}').count() > line.matches('{').count();
    if closes_the_table {
        line = line.strip_suffix('}').unwrap_or(line);
    }
    scalar::split_outside_brackets(line, |character| character == ',').into_iter().map(str::trim).collect()
}

fn is_fence(line: &str) -> bool {
    let line = line.trim();
    line.len() >= 3 && line.bytes().all(|byte| byte == b'-')
}

fn indent(line: &str) -> usize {
    line.chars().take_while(|c| c.is_whitespace()).count()
}
