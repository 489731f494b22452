//! Holds a JSON value to a JSON Schema, and says in words where it does not fit.
//!
//! A schema with a keyword that is not checked here is refused, so nothing passes unchecked. Like every
//! validator, it takes unknown keywords and `format` as remarks.

mod check;

use std::collections::{HashMap, HashSet};

use anyhow::{Context, Result, bail, ensure};
use regex::Regex;
use serde_json::Value;

const TYPES: [&str; 7] = ["array", "boolean", "integer", "null", "number", "object", "string"];
const UNSUPPORTED: [&str; 6] = [
    "unevaluatedProperties",
    "unevaluatedItems",
    "$dynamicRef",
    "$recursiveRef",
    "dependencies",
    "additionalItems",
];
const NUMBERS: [&str; 13] = [
    "minimum",
    "maximum",
    "exclusiveMinimum",
    "exclusiveMaximum",
    "multipleOf",
    "minLength",
    "maxLength",
    "minItems",
    "maxItems",
    "minContains",
    "maxContains",
    "minProperties",
    "maxProperties",
];

#[derive(Debug)]
pub struct Schema {
    root: Value,
    /// Every regular expression in it, by its text.
    patterns: HashMap<String, Regex>,
}

impl Schema {
    pub fn new(root: Value) -> Result<Self> {
        let mut reader =
            Reader { root: &root, patterns: HashMap::new(), followed: HashSet::new(), unread: Vec::new() };
        reader.read(&root)?;
        while let Some((reference, target)) = reader.unread.pop() {
            reader.read(target).with_context(|| format!("`{reference}`"))?;
        }
        let patterns = reader.patterns;
        Ok(Self { root, patterns })
    }

    pub fn as_json(&self) -> &Value {
        &self.root
    }

    /// A sentence for each of the first few places where `value` does not fit. None if it fits.
    pub fn misfits(&self, value: &Value) -> Vec<String> {
        check::misfits(self, value)
    }
}

/// Walks a schema once, so that whatever is wrong with it is found before any value is judged.
struct Reader<'a> {
    root: &'a Value,
    patterns: HashMap<String, Regex>,
    followed: HashSet<&'a str>,
    /// References with their targets. They wait here, since a long chain of them would exhaust the stack.
    unread: Vec<(&'a str, &'a Value)>,
}

impl<'a> Reader<'a> {
    fn read(&mut self, schema: &'a Value) -> Result<()> {
        let keywords = match schema {
            Value::Bool(_) => return Ok(()),
            Value::Object(keywords) => keywords,
            _ => bail!("a schema is an object, true or false"),
        };
        for (keyword, value) in keywords {
            self.read_keyword(keyword, value).with_context(|| format!("`{keyword}`"))?;
        }
        Ok(())
    }

    fn read_keyword(&mut self, keyword: &str, value: &'a Value) -> Result<()> {
        let list = || value.as_array().context("expected a list");
        let table = || value.as_object().context("expected an object");
        match keyword {
            "type" => {
                for name in one_or_many(value) {
                    let is_type = name.as_str().is_some_and(|name| TYPES.contains(&name));
                    ensure!(is_type, "{name} is not one of {}", TYPES.join(", "));
                }
            }
            "enum" => _ = list()?,
            "required" => ensure!(list()?.iter().all(Value::is_string), "expected a list of names"),
            "dependentRequired" => ensure!(table()?.values().all(Value::is_array), "expected lists of names"),
            "pattern" => self.compile(value.as_str().context("expected text")?)?,
            "$ref" => self.follow(value.as_str().context("expected text")?)?,
            "allOf" | "anyOf" | "oneOf" | "prefixItems" => {
                for part in list()? {
                    self.read(part)?;
                }
            }
            "properties" | "patternProperties" | "dependentSchemas" => {
                for (name, part) in table()? {
                    if keyword == "patternProperties" {
                        self.compile(name)?;
                    }
                    self.read(part).with_context(|| format!("`{name}`"))?;
                }
            }
            // Before 2020, `items` could be a list, with the meaning of `prefixItems`.
            "items" => {
                for part in one_or_many(value) {
                    self.read(part)?;
                }
            }
            "additionalProperties" | "propertyNames" | "contains" | "not" | "if" | "then" | "else" => {
                self.read(value)?;
            }
            _ if NUMBERS.contains(&keyword) => ensure!(value.is_number(), "expected a number"),
            _ if UNSUPPORTED.contains(&keyword) => bail!("myco cannot check this keyword; leave it out"),
            _ => {}
        }
        Ok(())
    }

    fn compile(&mut self, pattern: &str) -> Result<()> {
        let regex = Regex::new(pattern).context("myco cannot use this regular expression")?;
        self.patterns.insert(pattern.into(), regex);
        Ok(())
    }

    fn follow(&mut self, reference: &'a str) -> Result<()> {
        let target = resolve(self.root, reference);
        let target = target.with_context(|| format!("{reference} is not a place in this schema"))?;
        if self.followed.insert(reference) {
            self.unread.push((reference, target));
        }
        Ok(())
    }
}

/// Only references within the schema are followed; nothing is fetched.
fn resolve<'a>(root: &'a Value, reference: &str) -> Option<&'a Value> {
    let pointer = percent_encoding::percent_decode_str(reference.strip_prefix('#')?).decode_utf8().ok()?;
    root.pointer(&pointer)
}

fn one_or_many(value: &Value) -> &[Value] {
    match value {
        Value::Array(items) => items,
        one => std::slice::from_ref(one),
    }
}
