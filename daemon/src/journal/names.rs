//! The names that serde gives to the variants of stored enums. Logs and the API use the same ones.

use std::fmt::Display;

use serde::de::value::{MapDeserializer, SeqDeserializer};
use serde::de::{self, DeserializeOwned, IntoDeserializer, Visitor};
use serde::{Deserializer, Serialize, forward_to_deserialize_any};
use serde_json::Value;

/// The name that a variant without fields has in the journal.
pub fn name_of(variant: &impl Serialize) -> String {
    match serde_json::to_value(variant) {
        Ok(Value::String(name)) => name,
        Ok(_) | Err(_) => String::new(),
    }
}

/// Whether `json` fails to be a `T` because it names a variant, at any depth, that this version does not have.
/// `serde_json` keeps only the text of an error, so the value is read again with an error type that keeps the kind.
pub(super) fn names_unknown_variant<T: DeserializeOwned>(json: &Value) -> bool {
    matches!(T::deserialize(Json(json)), Err(Mismatch::UnknownVariant))
}

#[derive(Debug, thiserror::Error)]
#[error("{self:?}")]
enum Mismatch {
    UnknownVariant,
    Other,
}

impl de::Error for Mismatch {
    fn custom<T: Display>(_: T) -> Self {
        Self::Other
    }

    fn unknown_variant(_: &str, _: &'static [&'static str]) -> Self {
        Self::UnknownVariant
    }
}

/// Enough of a deserializer for an internally tagged enum, which takes in the whole value before it looks at it.
struct Json<'a>(&'a Value);

impl<'de> Deserializer<'de> for Json<'de> {
    type Error = Mismatch;

    fn deserialize_any<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, Mismatch> {
        match self.0 {
            Value::Object(fields) => {
                visitor.visit_map(MapDeserializer::new(fields.iter().map(|(key, value)| (key.as_str(), Json(value)))))
            }
            Value::Array(items) => visitor.visit_seq(SeqDeserializer::new(items.iter().map(Json))),
            Value::String(text) => visitor.visit_borrowed_str(text),
            scalar => scalar.deserialize_any(visitor).map_err(|_| Mismatch::Other),
        }
    }

    forward_to_deserialize_any! {
        bool i8 i16 i32 i64 u8 u16 u32 u64 f32 f64 char str string bytes byte_buf option unit unit_struct
        newtype_struct seq tuple tuple_struct map struct enum identifier ignored_any
    }
}

impl<'de> IntoDeserializer<'de, Mismatch> for Json<'de> {
    type Deserializer = Self;

    fn into_deserializer(self) -> Self {
        self
    }
}
