//! The JSON Schema of a tool's arguments, made from their type.
//!
//! Every request carries it, and some providers refuse all but the plainest keywords. So the model is sent only types,
//! lists of values and the doc comments of optional fields. The tool's own description explains the required ones.

use std::any::TypeId;
use std::collections::BTreeMap;
use std::sync::{Arc, Mutex};

use schemars::JsonSchema;
use schemars::generate::SchemaSettings;
use serde_json::{Map, Value};

/// Returns the whole schema of `T`, with no `$ref` in it. It is made once, since every call is checked against it.
pub(super) fn of<T: JsonSchema + 'static>() -> Arc<Value> {
    static MADE: Mutex<BTreeMap<TypeId, Arc<Value>>> = Mutex::new(BTreeMap::new());
    let make = || {
        let settings = SchemaSettings::default().with(|settings| settings.inline_subschemas = true);
        Arc::new(settings.into_generator().into_root_schema_for::<T>().to_value())
    };
    crate::lock(&MADE).entry(TypeId::of::<T>()).or_insert_with(make).clone()
}

/// Returns the part of `schema` that the model is sent.
pub(super) fn compact(schema: &Value) -> Value {
    let mut kept = Map::new();
    kept.insert("type".into(), type_of(schema).into());

    let choices = choices(schema);
    if !choices.is_empty() {
        kept.insert("enum".into(), choices.into());
    }
    if let Some(items) = schema.get("items") {
        kept.insert("items".into(), compact(items));
    }
    if let Some(required) = schema.get("required") {
        kept.insert("required".into(), required.clone());
    }
    if let Some(properties) = schema["properties"].as_object() {
        let is_required = |name: &str| schema["required"].as_array().is_some_and(|all| all.contains(&name.into()));
        let properties = properties.iter().map(|(name, property)| {
            (name.clone(), if is_required(name) { compact(property) } else { compact_with_description(property) })
        });
        kept.insert("properties".into(), Value::Object(properties.collect()));
    }
    kept.into()
}

fn compact_with_description(property: &Value) -> Value {
    let mut kept = compact(property);
    if let Some(description) = property["description"].as_str().filter(|text| !text.is_empty()) {
        kept["description"] = description.replace('\n', " ").into();
    }
    kept
}

/// Returns the type that `schema` wants, `null` aside.
pub(super) fn type_of(schema: &Value) -> &str {
    match &schema["type"] {
        Value::String(only) => only,
        Value::Array(types) => types.iter().filter_map(Value::as_str).find(|name| *name != "null").unwrap_or("null"),
        _ => alternatives(schema).next().map_or("string", type_of),
    }
}

/// Lists the strings that `schema` allows. The list is empty if it allows any.
pub(super) fn choices(schema: &Value) -> Vec<&str> {
    let listed = schema["enum"].as_array().into_iter().flatten().chain(schema.get("const"));
    listed.filter_map(Value::as_str).chain(alternatives(schema).flat_map(choices)).collect()
}

/// An enum whose variants have doc comments has a schema for each of them.
fn alternatives(schema: &Value) -> impl Iterator<Item = &Value> {
    ["oneOf", "anyOf"].into_iter().filter_map(|keyword| schema[keyword].as_array()).flatten()
}
