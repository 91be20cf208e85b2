//! The JSON form of fields that protobuf stores as numbers or bytes.
//!
//! Protobuf's canonical JSON would write `seq` as a string and a state as `STATE_RUNNING`. Scripts
//! get numbers and `running` instead.

use serde::{Serialize, Serializer};

/// Writes an enum by its name, and a value from a newer daemon as its number.
pub fn name<E: TryFrom<i32> + Serialize, S: Serializer>(number: &i32, serializer: S) -> Result<S::Ok, S::Error> {
    match E::try_from(*number) {
        Ok(known) => known.serialize(serializer),
        Err(_) => serializer.serialize_i32(*number),
    }
}

/// Writes bytes as a string, with U+FFFD in place of whatever is not UTF-8.
pub fn text<S: Serializer>(bytes: &[u8], serializer: S) -> Result<S::Ok, S::Error> {
    serializer.serialize_str(&String::from_utf8_lossy(bytes))
}
