//! Makes a tool's JSON Schema acceptable to providers, so that one MCP tool cannot fail every request.
//!
//! A schema only guides the model: the tool itself checks its arguments. So it is safe to say less.

use serde_json::{Map, Value, json};

use super::list;

/// The keywords that join several schemas into one.
const COMBINATORS: [&str; 3] = ["anyOf", "oneOf", "allOf"];
/// A plain schema follows references only this deep, since they may form a circle.
const PLAIN_DEPTH: usize = 8;
/// A plain schema describes at most this many values, since references may multiply them.
const PLAIN_VALUES: usize = 1_000;

/// Mends only what hosted providers are known to refuse. A sound schema comes back as it is.
pub(super) fn mended(schema: &Value) -> Value {
    let mut root = schema.as_object().cloned().unwrap_or_default();
    let mut properties = root.get("properties").and_then(Value::as_object).cloned().unwrap_or_default();
    // The root must be one object, so it takes the properties of all its alternatives.
    for alternatives in COMBINATORS.iter().filter_map(|keyword| root.shift_remove(*keyword)) {
        let each = list(&alternatives).iter().filter_map(|each| resolve(each, schema)["properties"].as_object());
        for (name, property) in each.flatten() {
            properties.entry(name).or_insert_with(|| property.clone());
        }
    }
    root.insert("type".to_owned(), "object".into());
    root.insert("properties".to_owned(), properties.into());

    let mut root = Value::Object(root);
    add_items(&mut root);
    root
}

/// Gives `items` to each array that lacks them, at any depth.
fn add_items(schema: &mut Value) {
    if let Value::Array(schemas) = schema {
        for each in schemas {
            add_items(each);
        }
    }
    let Value::Object(keywords) = schema else { return };
    let is_array = |kind: &Value| kind == "array" || list(kind).iter().any(|kind| kind == "array");
    if keywords.get("type").is_some_and(is_array) && keywords.get("items").is_none_or(Value::is_null) {
        keywords.insert("items".to_owned(), json!({}));
    }

    for (keyword, value) in keywords {
        match (keyword.as_str(), value) {
            ("properties" | "patternProperties" | "$defs" | "definitions", Value::Object(named)) => {
                for each in named.values_mut() {
                    add_items(each);
                }
            }
            ("items" | "prefixItems" | "additionalProperties" | "anyOf" | "oneOf" | "allOf", nested) => {
                add_items(nested)
            }
            _ => {}
        }
    }
}

/// Rewrites a schema with only `type`, `description`, `enum`, `items`, `properties` and `required`.
pub(super) fn plain(schema: &Value) -> Value {
    let root = mended(schema);
    Simplifier { root: &root, values_left: PLAIN_VALUES }.simplify(&root, 0)
}

struct Simplifier<'a> {
    /// The whole schema, which references point into.
    root: &'a Value,
    values_left: usize,
}

impl<'a> Simplifier<'a> {
    fn simplify(&mut self, schema: &'a Value, depth: usize) -> Value {
        self.values_left = self.values_left.saturating_sub(1);
        let may_descend = depth < PLAIN_DEPTH && self.values_left > 0;
        let chosen = self.first_alternative(schema);
        let kind = type_of(chosen);

        let mut plain = json!({"type": kind});
        if let Some(description) = schema["description"].as_str().or(chosen["description"].as_str()) {
            plain["description"] = description.into();
        }
        match (kind, &chosen["properties"]) {
            ("array", _) if may_descend => plain["items"] = self.simplify(&chosen["items"], depth + 1),
            ("array", _) => plain["items"] = json!({"type": "string"}),
            ("object", Value::Object(properties)) if may_descend => {
                let mut simple = Map::new();
                for (name, property) in properties {
                    simple.insert(name.clone(), self.simplify(property, depth + 1));
                }
                let is_there = |name: &&Value| name.as_str().is_some_and(|name| simple.contains_key(name));
                plain["required"] = list(&chosen["required"]).iter().filter(is_there).cloned().collect();
                plain["properties"] = simple.into();
            }
            ("string", _) => {
                let words: Vec<&Value> =
                    list(&chosen["enum"]).iter().chain([&chosen["const"]]).filter(|word| word.is_string()).collect();
                // One alternative's words would rule out those of the others.
                if !words.is_empty() && std::ptr::eq(chosen, resolve(schema, self.root)) {
                    plain["enum"] = json!(words);
                }
            }
            _ => {}
        }
        plain
    }

    /// Follows a reference, and takes the first of several alternatives that is not `null`.
    fn first_alternative(&self, schema: &'a Value) -> &'a Value {
        let schema = resolve(schema, self.root);
        let mut alternatives = COMBINATORS.iter().flat_map(|keyword| list(&schema[keyword]));
        let first = alternatives.find(|each| each["type"] != "null").filter(|_| schema["type"].is_null());
        first.map_or(schema, |first| resolve(first, self.root))
    }
}

/// Gives the one type that a schema states or implies. A value of any type is asked for as a string.
fn type_of(schema: &Value) -> &'static str {
    let known = ["string", "integer", "number", "boolean", "array", "object"];
    let mut stated = list(&schema["type"]).iter().chain([&schema["type"]]);
    let stated = stated.find_map(|kind| known.into_iter().find(|known| kind == known));
    stated.unwrap_or(if schema["properties"].is_object() { "object" } else { "string" })
}

/// Gives what a schema's `$ref` points to within `root`, or else the schema itself.
fn resolve<'a>(schema: &'a Value, root: &'a Value) -> &'a Value {
    let pointer = schema["$ref"].as_str().and_then(|reference| reference.strip_prefix('#'));
    pointer.and_then(|pointer| root.pointer(pointer)).unwrap_or(schema)
}
