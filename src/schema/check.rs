//! What each keyword of a schema demands of a value.

use std::collections::HashSet;

use serde_json::{Map, Value};

use super::{Schema, one_or_many, resolve};
use crate::base::text;

const MAX_MISFITS: usize = 10;
/// A schema can refer to itself without ever moving on to a part of the value.
const MAX_DEPTH: usize = 200;
const MAX_STEPS: usize = 2_000_000;

struct Checker<'a> {
    schema: &'a Schema,
    /// The way from the top to the value in hand, as in `.items[2].name`.
    path: String,
    misfits: Vec<String>,
    depth: usize,
    steps: usize,
    has_given_up: bool,
}

pub fn misfits(schema: &Schema, value: &Value) -> Vec<String> {
    let mut checker =
        Checker { schema, path: String::new(), misfits: Vec::new(), depth: 0, steps: 0, has_given_up: false };
    checker.check(&schema.root, value);
    if checker.has_given_up {
        return vec!["the schema refers to itself too often for the value to be checked".into()];
    }
    checker.misfits
}

impl Checker<'_> {
    fn check(&mut self, schema: &Value, value: &Value) {
        self.steps += 1;
        self.has_given_up |= self.depth == MAX_DEPTH || self.steps > MAX_STEPS;
        if self.has_given_up {
            return;
        }
        if *schema == false {
            return self.fail("is not allowed");
        }
        self.depth += 1;
        self.check_kind(schema, value);
        self.check_combinations(schema, value);
        match value {
            Value::Number(number) => self.check_number(schema, number.as_f64().unwrap_or_default()),
            Value::String(text) => self.check_text(schema, text),
            Value::Array(items) => self.check_items(schema, items),
            Value::Object(fields) => self.check_fields(schema, fields, value),
            Value::Null | Value::Bool(_) => {}
        }
        self.depth -= 1;
    }

    fn check_kind(&mut self, schema: &Value, value: &Value) {
        // `nullable` is OpenAPI's way to add the type null.
        let is_allowed_null = value.is_null() && schema["nullable"] == true;
        if let Some(types) = schema.get("type").filter(|_| !is_allowed_null) {
            let names: Vec<&str> = one_or_many(types).iter().filter_map(Value::as_str).collect();
            if !names.iter().any(|name| has_type(value, name)) {
                self.fail(&format!("must be of type {}, and is {}", names.join(" or "), brief(value)));
            }
        }
        if let Some(allowed) = schema["enum"].as_array()
            && !allowed.iter().any(|one| are_equal(one, value))
        {
            self.fail(&format!("must be one of {}", brief(&schema["enum"])));
        }
        if let Some(only) = schema.get("const").filter(|only| !are_equal(only, value)) {
            self.fail(&format!("must be {}", brief(only)));
        }
    }

    fn check_combinations(&mut self, schema: &Value, value: &Value) {
        let root = &self.schema.root;
        if let Some(target) = schema["$ref"].as_str().and_then(|reference| resolve(root, reference)) {
            self.check(target, value);
        }
        for part in schema["allOf"].as_array().into_iter().flatten() {
            self.check(part, value);
        }
        if let Some(choices) = schema["anyOf"].as_array()
            && !choices.iter().any(|choice| self.fits(choice, value))
        {
            self.fail("fits none of the choices under `anyOf`");
        }
        if let Some(choices) = schema["oneOf"].as_array() {
            let count = choices.iter().filter(|choice| self.fits(choice, value)).count();
            if count != 1 {
                self.fail(&format!("must fit exactly one of the choices under `oneOf`, and fits {count}"));
            }
        }
        if schema.get("not").is_some_and(|forbidden| self.fits(forbidden, value)) {
            self.fail("fits what `not` forbids");
        }
        if let Some(condition) = schema.get("if") {
            let branch = if self.fits(condition, value) { "then" } else { "else" };
            self.check(&schema[branch], value);
        }
    }

    fn check_number(&mut self, schema: &Value, number: f64) {
        let bound = |keyword: &str| schema[keyword].as_f64();
        if let Some(least) = bound("minimum").filter(|least| number < *least) {
            self.fail(&format!("must be at least {least}"));
        }
        if let Some(most) = bound("maximum").filter(|most| number > *most) {
            self.fail(&format!("must be at most {most}"));
        }
        if let Some(floor) = bound("exclusiveMinimum").filter(|floor| number <= *floor) {
            self.fail(&format!("must be above {floor}"));
        }
        if let Some(ceiling) = bound("exclusiveMaximum").filter(|ceiling| number >= *ceiling) {
            self.fail(&format!("must be below {ceiling}"));
        }
        if let Some(unit) = bound("multipleOf") {
            // 0.3 is a multiple of 0.1, although their quotient is not whole in binary.
            let quotient = number / unit;
            if (quotient - quotient.round()).abs() > 1e-9 {
                self.fail(&format!("must be a multiple of {unit}"));
            }
        }
    }

    fn check_text(&mut self, schema: &Value, text: &str) {
        self.check_count(text.chars().count(), &schema["minLength"], &schema["maxLength"], "character");
        if let Some(pattern) = schema["pattern"].as_str().filter(|pattern| !self.matches(pattern, text)) {
            self.fail(&format!("must match {pattern}"));
        }
    }

    fn check_items(&mut self, schema: &Value, items: &[Value]) {
        self.check_count(items.len(), &schema["minItems"], &schema["maxItems"], "item");
        let leading = schema["prefixItems"].as_array().or(schema["items"].as_array());
        for (index, item) in items.iter().enumerate() {
            let own = leading.and_then(|leading| leading.get(index));
            if let Some(part) = own.or(schema.get("items").filter(|rest| !rest.is_array())) {
                self.check_part(&format!("[{index}]"), part, item);
            }
        }
        if let Some(wanted) = schema.get("contains") {
            let count = items.iter().filter(|item| self.fits(wanted, item)).count();
            let least = schema.get("minContains").cloned().unwrap_or(1.into());
            self.check_count(count, &least, &schema["maxContains"], "matching item");
        }
        if schema["uniqueItems"] == true
            && items.iter().map(canonical).collect::<HashSet<_>>().len() < items.len()
        {
            self.fail("must not hold an item twice");
        }
    }

    fn check_fields(&mut self, schema: &Value, fields: &Map<String, Value>, whole: &Value) {
        self.check_count(fields.len(), &schema["minProperties"], &schema["maxProperties"], "field");
        self.check_required(&schema["required"], fields);
        for (name, value) in fields {
            let mut parts = Vec::from_iter(schema["properties"].get(name));
            for (pattern, part) in schema["patternProperties"].as_object().into_iter().flatten() {
                if self.matches(pattern, name) {
                    parts.push(part);
                }
            }
            if parts.is_empty() {
                parts.extend(schema.get("additionalProperties"));
            }
            for part in parts {
                self.check_part(&format!(".{name}"), part, value);
            }
            if schema.get("propertyNames").is_some_and(|names| !self.fits(names, &name.as_str().into())) {
                self.fail(&format!("may not have a field called `{name}`"));
            }
            self.check_required(&schema["dependentRequired"][name], fields);
            if let Some(part) = schema["dependentSchemas"].get(name) {
                self.check(part, whole);
            }
        }
    }

    fn check_required(&mut self, names: &Value, fields: &Map<String, Value>) {
        for name in names.as_array().into_iter().flatten().filter_map(Value::as_str) {
            if !fields.contains_key(name) {
                self.fail(&format!("lacks the field `{name}`"));
            }
        }
    }

    fn check_count(&mut self, count: usize, least: &Value, most: &Value, noun: &str) {
        if let Some(least) = least.as_f64().filter(|least| (count as f64) < *least) {
            self.fail(&format!("must have at least {}", text::count(least as usize, noun)));
        }
        if let Some(most) = most.as_f64().filter(|most| count as f64 > *most) {
            self.fail(&format!("must have at most {}", text::count(most as usize, noun)));
        }
    }

    /// Checks an item or a field, which `step` leads to.
    fn check_part(&mut self, step: &str, schema: &Value, value: &Value) {
        let length = self.path.len();
        self.path += step;
        self.check(schema, value);
        self.path.truncate(length);
    }

    /// Tries a schema without reporting what does not fit it.
    fn fits(&mut self, schema: &Value, value: &Value) -> bool {
        let reported = std::mem::take(&mut self.misfits);
        self.check(schema, value);
        std::mem::replace(&mut self.misfits, reported).is_empty()
    }

    fn matches(&self, pattern: &str, text: &str) -> bool {
        self.schema.patterns.get(pattern).is_some_and(|regex| regex.is_match(text))
    }

    fn fail(&mut self, complaint: &str) {
        if self.misfits.len() < MAX_MISFITS {
            let subject = match self.path.trim_start_matches('.') {
                "" => "the value".to_owned(),
                path => format!("`{}`", text::one_line(path, 200)),
            };
            self.misfits.push(format!("{subject} {complaint}"));
        }
    }
}

fn has_type(value: &Value, name: &str) -> bool {
    match name {
        "array" => value.is_array(),
        "boolean" => value.is_boolean(),
        "integer" => value.as_f64().is_some_and(|number| number.fract() == 0.0),
        "null" => value.is_null(),
        "number" => value.is_number(),
        "object" => value.is_object(),
        _ => value.is_string(),
    }
}

/// As JSON Schema compares, for which `1` and `1.0` are the same.
fn are_equal(one: &Value, other: &Value) -> bool {
    match (one, other) {
        (Value::Number(one), Value::Number(other)) if one.is_f64() || other.is_f64() => {
            one.as_f64() == other.as_f64()
        }
        (Value::Array(one), Value::Array(other)) => {
            one.len() == other.len() && one.iter().zip(other).all(|(one, other)| are_equal(one, other))
        }
        (Value::Object(one), Value::Object(other)) => {
            let has_equal = |(name, value)| other.get(name).is_some_and(|theirs| are_equal(value, theirs));
            one.len() == other.len() && one.iter().all(has_equal)
        }
        _ => one == other,
    }
}

/// A form in which values that [`are_equal`] are the same, so that they can be told apart by their hashes.
fn canonical(value: &Value) -> Value {
    match value {
        Value::Number(number) if number.is_f64() => match number.as_f64() {
            Some(float) if float == (float as i64) as f64 => (float as i64).into(),
            _ => value.clone(),
        },
        Value::Array(items) => items.iter().map(canonical).collect(),
        Value::Object(fields) => fields.iter().map(|(name, value)| (name, canonical(value))).collect(),
        _ => value.clone(),
    }
}

fn brief(value: &Value) -> String {
    text::one_line(&value.to_string(), 200)
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn each_keyword_lets_one_value_pass_and_stops_another() {
        let tree = json!({"properties": {"kids": {"items": {"$ref": "#"}}, "n": {"type": "integer"}}});
        for (schema, good, bad) in [
            (json!({"type": "integer"}), json!(2.0), json!(2.5)),
            (json!({"type": ["string", "null"]}), json!(null), json!(0)),
            (json!({"enum": [1, "a"]}), json!(1.0), json!("b")),
            (json!({"const": {"a": [1]}}), json!({"a": [1.0]}), json!({"a": [1], "b": 2})),
            (json!({"minimum": 1, "exclusiveMaximum": 2}), json!(1), json!(2)),
            (json!({"exclusiveMinimum": 1, "maximum": 2}), json!(2), json!(1)),
            (json!({"multipleOf": 0.1}), json!(0.3), json!(0.35)),
            (json!({"maxLength": 2}), json!("日本"), json!("abc")),
            (json!({"pattern": "b+$"}), json!("abb"), json!("ba")),
            (json!({"prefixItems": [{"type": "string"}], "items": false}), json!(["a"]), json!(["a", 1])),
            (json!({"contains": {"const": 1}, "maxContains": 1}), json!([0, 1]), json!([1, 1])),
            (json!({"uniqueItems": true, "minItems": 1}), json!([1, 2]), json!([1, 1.0])),
            (json!({"required": ["a"]}), json!({"a": null}), json!({})),
            (
                json!({"patternProperties": {"^x": true}, "additionalProperties": false}),
                json!({"xy": 1}),
                json!({"y": 1}),
            ),
            (json!({"propertyNames": {"maxLength": 1}}), json!({"a": 1}), json!({"ab": 1})),
            (json!({"dependentRequired": {"a": ["b"]}}), json!({"b": 1}), json!({"a": 1})),
            (json!({"anyOf": [{"type": "string"}, {"minimum": 1}]}), json!(1), json!(0)),
            (json!({"oneOf": [{"minimum": 1}, {"minimum": 2}]}), json!(1), json!(2)),
            (json!({"allOf": [{"not": {"const": 1}}]}), json!(2), json!(1)),
            (json!({"if": {"minimum": 5}, "then": {"multipleOf": 5}}), json!(3), json!(7)),
            (tree, json!({"kids": [{"n": 1}]}), json!({"kids": [{"kids": [{"n": "x"}]}]})),
        ] {
            let checked = Schema::new(schema.clone()).unwrap();
            assert_eq!(checked.misfits(&good), [""; 0], "{schema}");
            assert_eq!(checked.misfits(&bad).len(), 1, "{schema}");
        }
    }

    #[test]
    fn a_schema_that_only_refers_to_itself_lets_nothing_pass() {
        let schema = Schema::new(json!({"not": {"anyOf": [{"$ref": "#"}, {"$ref": "#"}]}})).unwrap();
        assert!(schema.misfits(&json!(1))[0].contains("refers to itself"));
    }

    fn random_json(random: &mut fastrand::Rng, depth: u8) -> Value {
        const KEYWORDS: &str = "type enum const $ref allOf anyOf oneOf not if then items prefixItems contains \
            properties required additionalProperties propertyNames dependentSchemas uniqueItems multipleOf minItems";
        let keywords: Vec<&str> = KEYWORDS.split(' ').collect();
        match random.u8(..if depth == 0 { 1 } else { 4 }) {
            0 => random
                .choice([json!(true), json!(false), json!(0), json!(1.5), json!("array"), json!({})])
                .unwrap(),
            1 => (0..random.u8(..3)).map(|_| random_json(random, depth - 1)).collect(),
            _ => (0..random.u8(..3))
                .map(|_| (keywords[random.usize(..keywords.len())], random_json(random, depth - 1)))
                .collect(),
        }
    }

    #[test]
    fn any_value_fits_either_a_schema_or_its_negation() {
        for seed in crate::base::seeds(3000) {
            let mut random = fastrand::Rng::with_seed(seed);
            let [written, value] = [3, 2].map(|depth| random_json(&mut random, depth));
            let Ok(schema) = Schema::new(written.clone()) else { continue };
            let negation = Schema::new(json!({"not": written})).unwrap();
            assert_ne!(schema.misfits(&value).is_empty(), negation.misfits(&value).is_empty(), "seed {seed}");
        }
    }

    #[test]
    fn a_long_chain_of_references_does_not_exhaust_the_stack() {
        let mut chain: Vec<Value> =
            (1..20_000).map(|next| json!({"$ref": format!("#/$defs/{next}")})).collect();
        chain.push(true.into());
        let schema = Schema::new(json!({"$ref": "#/$defs/0", "$defs": chain})).unwrap();
        assert_eq!(schema.misfits(&json!(1)).len(), 1);
    }
}
