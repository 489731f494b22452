//! Reads JSON within a limit on the number of its values.
//!
//! In memory each value takes over a hundred bytes, however few it took as text. So a few megabytes of small
//! objects would take hundreds, of which a model is then shown fifty kilobytes.

use std::cell::Cell;
use std::fmt;

use serde::de::{Deserialize, DeserializeSeed, Deserializer, IgnoredAny, MapAccess, SeqAccess, Visitor};
use serde_json::{Map, Value};

const MAX_VALUES: usize = 200_000;
/// An object keeps this many fields whatever the count, so that a message does not lose its `id`.
const ALWAYS_KEPT_FIELDS: usize = 16;

/// A value in which, past the limit, a note stands for the rest of each list or object.
pub struct Bounded(pub Value);

/// Counts the values that have been read.
#[derive(Clone, Copy)]
struct Counter<'a>(&'a Cell<usize>);

impl<'de> Deserialize<'de> for Bounded {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        Counter(&Cell::new(0)).deserialize(deserializer).map(Self)
    }
}

impl<'de> DeserializeSeed<'de> for Counter<'_> {
    type Value = Value;

    fn deserialize<D: Deserializer<'de>>(self, deserializer: D) -> Result<Value, D::Error> {
        self.0.set(self.0.get() + 1);
        deserializer.deserialize_any(self)
    }
}

impl<'de> Visitor<'de> for Counter<'_> {
    type Value = Value;

    fn expecting(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str("JSON")
    }

    fn visit_unit<E>(self) -> Result<Value, E> {
        Ok(Value::Null)
    }

    fn visit_bool<E>(self, flag: bool) -> Result<Value, E> {
        Ok(flag.into())
    }

    fn visit_i64<E>(self, number: i64) -> Result<Value, E> {
        Ok(number.into())
    }

    fn visit_u64<E>(self, number: u64) -> Result<Value, E> {
        Ok(number.into())
    }

    fn visit_f64<E>(self, number: f64) -> Result<Value, E> {
        Ok(number.into())
    }

    fn visit_str<E>(self, text: &str) -> Result<Value, E> {
        Ok(text.into())
    }

    fn visit_seq<A: SeqAccess<'de>>(self, mut list: A) -> Result<Value, A::Error> {
        let mut items = Vec::new();
        while self.0.get() < MAX_VALUES {
            let Some(item) = list.next_element_seed(self)? else { return Ok(items.into()) };
            items.push(item);
        }
        let mut left_out = 0;
        while list.next_element::<IgnoredAny>()?.is_some() {
            left_out += 1;
        }
        if left_out > 0 {
            items.push(format!("… {left_out} more items left out").into());
        }
        Ok(items.into())
    }

    fn visit_map<A: MapAccess<'de>>(self, mut object: A) -> Result<Value, A::Error> {
        // Objects that are begun past the limit keep nothing, or nesting them would get around it.
        let kept_fields = if self.0.get() < MAX_VALUES { ALWAYS_KEPT_FIELDS } else { 0 };
        let mut fields = Map::new();
        let mut left_out = 0;
        while let Some(name) = object.next_key::<String>()? {
            if self.0.get() < MAX_VALUES || fields.len() < kept_fields {
                fields.insert(name, object.next_value_seed(self)?);
            } else {
                object.next_value::<IgnoredAny>()?;
                left_out += 1;
            }
        }
        if left_out > 0 {
            fields.insert("…".into(), format!("{left_out} more fields left out").into());
        }
        Ok(fields.into())
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::base::fuzz;

    #[test]
    fn json_within_the_limit_is_read_as_it_is() {
        fuzz::check(&["[", "]", "{\"k\":", "}", ",", "1", "-2.5,", "null", "[],", "\"s\""], |text| {
            for json in [text.to_owned(), format!("[{text}0]")] {
                let bounded = serde_json::from_str::<Bounded>(&json).ok().map(|bounded| bounded.0);
                assert_eq!(bounded, serde_json::from_str(&json).ok());
            }
        });
    }

    #[test]
    fn a_message_past_the_limit_says_what_was_left_out_and_keeps_its_id() {
        let json = format!("{{\"result\":[{}0],\"id\":7}}", "0,".repeat(MAX_VALUES));
        let Bounded(message) = serde_json::from_str(&json).unwrap();
        assert_eq!(message["result"].as_array().unwrap().last().unwrap(), "… 3 more items left out");
        assert_eq!(message["id"], 7);
    }
}
