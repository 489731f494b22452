//! A TOML or JSON file as a flat list of settings, each knowing its line, so that a bad one costs only itself.

use std::fmt::Display;
use std::ops::{Range, RangeInclusive};

use jsonc_parser::ast;
use serde_json::Value;
use toml::de::{DeTable, DeValue};

use super::losses::Loss;
use super::recovery;

/// The deepest key is `mcp.NAME.env.VARIABLE`. Whatever lies deeper stays within its value.
const MAX_DEPTH: usize = 4;
const MAX_KEYS: usize = 10_000;
const MAX_NAME_BYTES: usize = 200;

#[derive(Default)]
pub struct Document {
    pub settings: Vec<Setting>,
    /// Where the text itself could not be read.
    pub problems: Vec<Problem>,
    /// What those places seem to have been about.
    pub losses: Vec<Loss>,
    line_ends: Vec<usize>,
}

/// One key of one file, with its value.
#[derive(Debug, Clone)]
pub struct Setting {
    /// `["hosts", "prod", "access"]` for `access` under `[hosts.prod]`.
    pub path: Vec<String>,
    pub value: Value,
    pub lines: RangeInclusive<usize>,
    /// Why a variable in the value could not be filled in.
    pub unfilled: Option<String>,
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Problem {
    pub line: usize,
    pub text: String,
}

impl Document {
    /// Keeps the settings that no syntax error touches.
    pub fn toml(source: &str) -> Self {
        if let Ok(table) = DeTable::parse(source) {
            return Self::of_table(source, table.get_ref());
        }
        let recovered = recovery::without_bad_statements(source);
        let (table, errors) = DeTable::parse_recoverable(&recovered.source);
        let mut document = Self::of_table(&recovered.source, table.get_ref());
        document.problems.extend(recovered.problems);
        document.losses = recovered.losses;

        // The statements that are left are each well formed, but may clash, as a key that is set twice does.
        let lines: Vec<&str> = recovered.source.lines().collect();
        let mut clashing = std::collections::BTreeSet::new();
        for error in errors {
            let line = document.line_of(error.span().map_or(0, |span| span.start));
            if clashing.insert(line) && clashing.len() <= recovery::MAX_PROBLEMS {
                let text = lines.get(line - 1).copied().unwrap_or_default();
                let table = lines.iter().take(line - 1).rfind(|earlier| earlier.starts_with('['));
                document.problems.push(recovery::problem(line, text, error.message(), "ignored"));
                document.losses.extend(Loss::of_line(line, table.copied().unwrap_or_default(), text));
            }
        }
        document.settings.retain(|setting| !clashing.contains(setting.lines.start()));
        document
    }

    /// Allows comments and trailing commas. A syntax error costs the whole file.
    pub fn json(source: &str) -> Self {
        let mut document = Self::empty(source);
        let parsed = jsonc_parser::parse_to_ast(source, &Default::default(), &Default::default());
        let (line, cause) = match parsed.map(|parsed| parsed.value) {
            Ok(None) => return document,
            Ok(Some(ast::Value::Object(object))) => {
                document.add_json(&[], &object);
                return document;
            }
            Ok(Some(_)) => (1, "expected an object in { }".to_owned()),
            Err(error) => (error.line_display(), error.kind().to_string()),
        };
        document.problems.push(Problem { line, text: format!("{cause}; none of the file applies") });
        document.losses = Loss::of_words(line, source);
        document
    }

    fn empty(source: &str) -> Self {
        Self { line_ends: memchr::memchr_iter(b'\n', source.as_bytes()).collect(), ..Self::default() }
    }

    fn of_table(source: &str, table: &DeTable) -> Self {
        let mut document = Self::empty(source);
        document.add_toml(&[], table);
        document.settings.sort_by_key(|setting| *setting.lines.start());
        document
    }

    fn line_of(&self, offset: usize) -> usize {
        self.line_ends.partition_point(|end| *end < offset) + 1
    }

    fn add_toml(&mut self, parent: &[String], table: &DeTable) {
        for (key, value) in table {
            let Some(path) = self.path_to(parent, key.get_ref(), key.span().start) else { continue };
            match value.get_ref() {
                DeValue::Table(table) if !table.is_empty() && path.len() < MAX_DEPTH => {
                    self.add_toml(&path, table);
                }
                other => self.add(path, from_toml(other), key.span().start..value.span().end),
            }
        }
    }

    fn add_json(&mut self, parent: &[String], object: &ast::Object) {
        for ast::ObjectProp { name, value, range } in &object.properties {
            let Some(path) = self.path_to(parent, name.as_str(), range.start) else { continue };
            match value {
                ast::Value::Object(object) if !object.properties.is_empty() && path.len() < MAX_DEPTH => {
                    self.add_json(&path, object);
                }
                ast::Value::NullKeyword(_) => {}
                other => self.add(path, from_json(other), range.start..range.end),
            }
        }
    }

    /// The path of the key `name`, or `None` if it is past a limit, which is then reported once.
    fn path_to(&mut self, parent: &[String], name: &str, offset: usize) -> Option<Vec<String>> {
        let text = if self.settings.len() >= MAX_KEYS {
            format!("there are over {MAX_KEYS} keys; the rest are ignored")
        } else if name.len() > MAX_NAME_BYTES {
            format!("a key is over {MAX_NAME_BYTES} bytes long; ignored")
        } else {
            return Some([parent, &[name.into()]].concat());
        };
        if self.problems.last().is_none_or(|last| last.text != text) {
            self.problems.push(Problem { line: self.line_of(offset), text });
        }
        None
    }

    fn add(&mut self, path: Vec<String>, value: Value, span: Range<usize>) {
        // The value that the parser makes up after an error has no place of its own.
        let lines = self.line_of(span.start)..=self.line_of(span.end.max(span.start));
        self.settings.push(Setting { path, value, lines, unfilled: None });
    }
}

impl Setting {
    /// The path, in a form that patterns can match.
    pub fn names(&self) -> Vec<&str> {
        self.path.iter().map(String::as_str).collect()
    }

    pub fn line(&self) -> usize {
        *self.lines.start()
    }

    /// Another setting from the same place in the file.
    pub fn renamed(&self, path: &[&str], value: impl Into<Value>) -> Self {
        let path = path.iter().map(|name| name.to_string()).collect();
        Self { path, value: value.into(), lines: self.lines.clone(), unfilled: None }
    }

    pub fn problem(&self, cause: impl Display) -> Problem {
        Problem { line: self.line(), text: format!("{}: {cause}", dotted(&self.path)) }
    }
}

/// A key as TOML writes it.
pub fn dotted(path: &[String]) -> String {
    let is_bare = |name: &str| name.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"_-".contains(&byte));
    let names = path.iter().map(|name| if is_bare(name) { name.clone() } else { format!("{name:?}") });
    names.collect::<Vec<_>>().join(".")
}

/// What JSON cannot hold, such as `inf`, becomes text, which no numeric key accepts.
fn from_toml(value: &DeValue) -> Value {
    match value {
        DeValue::String(text) => text.as_ref().into(),
        DeValue::Integer(integer) => i64::from_str_radix(integer.as_str(), integer.radix())
            .map_or_else(|_| integer.as_str().into(), Value::from),
        DeValue::Float(float) => number(float.as_str()),
        DeValue::Boolean(flag) => (*flag).into(),
        DeValue::Datetime(time) => time.to_string().into(),
        DeValue::Array(items) => items.iter().map(|item| from_toml(item.get_ref())).collect(),
        DeValue::Table(table) => {
            table.iter().map(|(key, value)| (key.get_ref().as_ref(), from_toml(value.get_ref()))).collect()
        }
    }
}

fn from_json(value: &ast::Value) -> Value {
    match value {
        ast::Value::StringLit(text) => text.value.as_ref().into(),
        ast::Value::NumberLit(literal) => number(literal.value),
        ast::Value::BooleanLit(flag) => flag.value.into(),
        ast::Value::NullKeyword(_) => Value::Null,
        ast::Value::Array(array) => array.elements.iter().map(from_json).collect(),
        ast::Value::Object(object) => {
            object.properties.iter().map(|field| (field.name.as_str(), from_json(&field.value))).collect()
        }
    }
}

/// `4.0` serves where a whole number is wanted.
fn number(text: &str) -> Value {
    text.trim_start_matches('+').trim_end_matches(".0").parse().map_or_else(|_| text.into(), Value::Number)
}
