//! Front matter as people write it, which is often not YAML. A value stays as it was written until
//! the caller says whether it wants text, a list or fields, so `[WIP] a: b` is a fine description.

mod scalar;
#[cfg(test)]
mod tests;

use anyhow::{Result, bail};

use crate::base::text;

/// Keys that still begin a field after a stray space, where others would continue the line above.
const WELL_KNOWN: [&str; 7] =
    ["name", "description", "model", "tools", "disallowedtools", "permission", "permissionmode"];

pub struct Document<'a> {
    pub fields: Fields<'a>,
    pub body: &'a str,
}

#[derive(Default)]
pub struct Fields<'a>(Vec<(&'a str, Value<'a>)>);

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
            // A deeper one is a rule inside a block of text.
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
        let mut fields: Vec<(&str, Value)> = Vec::new();
        let mut margin = usize::MAX;
        for line in lines {
            let after_one_liner = fields.last().is_some_and(|(_, value)| value.is_one_liner());
            let begins_field = |key| {
                indent(line) <= margin || after_one_liner && WELL_KNOWN.iter().any(|known| same(known, key))
            };
            match (split_key(line), fields.last_mut()) {
                (Some((key, inline)), _) if begins_field(key) => {
                    margin = indent(line);
                    fields.push((key, Value { inline, below: Vec::new() }));
                }
                _ if line.trim_start().starts_with('#') && indent(line) <= margin => {}
                (_, Some((_, value))) => value.below.push(line),
                (_, None) => {}
            }
        }
        Self(fields)
    }

    /// Letter case, `-` and `_` make no difference to a key.
    pub fn get(&self, key: &str) -> Option<&Value<'a>> {
        self.iter().find(|(name, _)| same(name, key)).map(|(_, value)| value)
    }

    /// `None` if the field is absent or empty.
    pub fn text(&self, key: &str) -> Option<String> {
        self.get(key).map(Value::text).filter(|text| !text.is_empty())
    }

    pub fn flag(&self, key: &str) -> Option<bool> {
        self.get(key)?.flag()
    }

    pub fn iter(&self) -> impl Iterator<Item = (&'a str, &Value<'a>)> {
        self.0.iter().map(|(key, value)| (*key, value))
    }
}

impl<'a> Value<'a> {
    /// On one line: no field that myco reads has a use for line breaks.
    pub fn text(&self) -> String {
        let text = if self.is_block() {
            self.below.join(" ")
        } else {
            let lines: Vec<_> = self.lines().collect();
            let uncommented = || lines.iter().map(|line| scalar::uncomment(line)).collect::<Vec<_>>();
            scalar::unquote(&lines.join(" ")).unwrap_or_else(|| uncommented().join(" "))
        };
        text.split_whitespace().collect::<Vec<_>>().join(" ")
    }

    pub fn flag(&self) -> Option<bool> {
        match self.text().to_lowercase().as_str() {
            "true" | "yes" | "on" => Some(true),
            "false" | "no" | "off" => Some(false),
            _ => None,
        }
    }

    /// Items after dashes, in brackets, or parted by commas or spaces. `Bash(git diff:*)` is one.
    pub fn list(&self) -> Vec<String> {
        let text = self.text();
        let items = text.strip_prefix('[').and_then(|rest| rest.strip_suffix(']')).unwrap_or(&text);
        scalar::split_outside_brackets(items, |c| c == ',' || c == ' ')
            .into_iter()
            .map(|item| item.trim_matches(['"', '\'']).to_owned())
            .filter(|item| !item.is_empty() && item != "-")
            .collect()
    }

    /// Fields on the lines below or in braces; none if the value is something else.
    pub fn fields(&self) -> Fields<'a> {
        if !self.lines().next().is_some_and(|line| line.starts_with('{')) {
            let has_own_text = !scalar::uncomment(self.inline).is_empty();
            return if has_own_text { Fields::default() } else { Fields::parse(self.below.iter().copied()) };
        }
        let pairs = self.lines().flat_map(|line| {
            let line = scalar::uncomment(line);
            let line = line.strip_prefix('{').unwrap_or(line);
            let closes = line.matches('}').count() > line.matches('{').count();
            let line = line.strip_suffix('}').filter(|_| closes).unwrap_or(line);
            scalar::split_outside_brackets(line, |c| c == ',')
        });
        Fields::parse(pairs.map(str::trim))
    }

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

/// A key is one word or anything quoted.
fn split_key(line: &str) -> Option<(&str, &str)> {
    let line = line.trim();
    let (key, rest) = match line.chars().next()? {
        quote @ ('"' | '\'') => line[1..].split_once(quote)?,
        '-' => return None,
        _ => line.split_at(line.find(|c: char| !c.is_alphanumeric() && !"_-*.".contains(c))?),
    };
    let value = rest.trim_start().strip_prefix(':')?;
    (!key.is_empty() && !value.starts_with("//")).then(|| (key, value.trim()))
}

fn same(one: &str, other: &str) -> bool {
    let letters = |key| str::bytes(key).filter(|byte| !b"-_".contains(byte)).map(|b| b.to_ascii_lowercase());
    letters(one).eq(letters(other))
}

fn is_fence(line: &str) -> bool {
    let line = line.trim();
    line.len() >= 3 && line.bytes().all(|byte| byte == b'-')
}

fn indent(line: &str) -> usize {
    line.chars().take_while(|c| c.is_whitespace()).count()
}
