//! Stores a map by call number as a list of pairs. JSON's keys are strings, and serde cannot turn one back into a number
//! inside a tagged enum, which is how the daemon reads a stored session.

use std::collections::BTreeMap;

use serde::{Deserialize, Deserializer, Serialize, Serializer};

use crate::CallId;

pub fn serialize<T: Serialize, S: Serializer>(map: &BTreeMap<CallId, T>, serializer: S) -> Result<S::Ok, S::Error> {
    serializer.collect_seq(map)
}

pub fn deserialize<'de, T: Deserialize<'de>, D: Deserializer<'de>>(pairs: D) -> Result<BTreeMap<CallId, T>, D::Error> {
    let mut map = BTreeMap::new();
    // Collecting would compile a sort for each type.
    map.extend(Vec::<(CallId, T)>::deserialize(pairs)?);
    Ok(map)
}
