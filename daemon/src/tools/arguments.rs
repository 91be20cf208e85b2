//! Reads a call's arguments, forgiving what models often get slightly wrong.
//!
//! No argument is ever dropped: it is understood, or the call is refused and the argument named.

use std::fmt;

use grinta_policy::text::head;
use serde::de::{Deserialize, Deserializer, MapAccess, Visitor};
use serde_json::{Map, Value};

use super::{Tool, ToolError, schema, synonyms};

/// An error quotes this much of a name or a value.
const QUOTED_BYTES: usize = 80;

/// Reads the arguments of a call of `T`.
pub(super) fn read<T: Tool>(text: &str) -> Result<T::Arguments, ToolError> {
    let schema = schema::of::<T::Arguments>();
    let fitted = fit_object(parse(text)?, &schema, T::UNLISTED).map_err(refusal)?;
    check_all_are_used(&fitted, T::USED_BY).map_err(refusal)?;
    serde_json::from_value(fitted.into()).map_err(refusal)
}

/// Reads arguments that are passed on as they are, to a program that checks them itself.
pub(super) fn read_unchecked(text: &str) -> Result<Map<String, Value>, ToolError> {
    let mut object = Map::new();
    for (name, value) in parse(text)? {
        insert_once(&mut object, name, value).map_err(refusal)?;
    }
    Ok(object)
}

fn refusal(cause: impl fmt::Display) -> ToolError {
    format!("The arguments are not valid: {cause}. Nothing was done.")
}

/// Lists the members of a JSON object, with every copy of one that is repeated.
fn parse(text: &str) -> Result<Vec<(String, Value)>, ToolError> {
    if text.trim().is_empty() {
        return Ok(Vec::new());
    }
    match serde_json::from_str(text) {
        Ok(Members(members)) => Ok(members),
        Err(error) => Err(refusal(error) + " Call again with one JSON object that fits the tool's schema."),
    }
}

/// The members of a JSON object in their order. A map would keep only the last of two with one name.
#[derive(Default)]
struct Members(Vec<(String, Value)>);

impl<'de> Deserialize<'de> for Members {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        deserializer.deserialize_map(Self::default())
    }
}

impl<'de> Visitor<'de> for Members {
    type Value = Self;

    fn expecting(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        formatter.write_str("a JSON object")
    }

    fn visit_map<A: MapAccess<'de>>(mut self, mut object: A) -> Result<Self, A::Error> {
        while let Some(member) = object.next_entry()? {
            self.0.push(member);
        }
        Ok(self)
    }
}

/// Gives each member the name and the type that `schema` has for it. A member that is `null` counts as not given.
fn fit_object(
    members: impl IntoIterator<Item = (String, Value)>,
    schema: &Value,
    unlisted: &[&str],
) -> Result<Map<String, Value>, String> {
    let properties = &schema["properties"];
    let has = |name: &str| properties.get(name).is_some();

    let mut fitted = Map::new();
    for (given, value) in members {
        if value.is_null() || synonyms::is_remark(&given) && !has(&given) {
            continue;
        }
        if unlisted.contains(&given.as_str()) {
            insert_once(&mut fitted, given, value)?;
            continue;
        }
        let (name, value) = if has(&given) {
            (given, value)
        } else {
            synonyms::translate(&given, &value, has).ok_or_else(|| unknown(&given, properties))?
        };
        let value = fit(&name, value, &properties[&name])?;
        insert_once(&mut fitted, name, value)?;
    }
    Ok(fitted)
}

fn unknown(name: &str, properties: &Value) -> String {
    let known: Vec<_> = properties.as_object().into_iter().flat_map(Map::keys).map(String::as_str).collect();
    format!("there is no argument `{}`; use only {}", head(name, QUOTED_BYTES), known.join(", "))
}

fn insert_once(object: &mut Map<String, Value>, name: String, value: Value) -> Result<(), String> {
    if object.get(&name).is_some_and(|earlier| *earlier != value) {
        return Err(format!("`{}` is given twice, with different values", head(&name, QUOTED_BYTES)));
    }
    object.insert(name, value);
    Ok(())
}

/// Gives the value of the argument `name` the type that `schema` wants, if it has one meaning as that type.
fn fit(name: &str, value: Value, schema: &Value) -> Result<Value, String> {
    let wanted = schema::type_of(schema);
    let value = match value {
        // Small models, and servers that read calls out of XML, put every value in quotes.
        Value::String(text) if wanted == "boolean" => serde_json::from_str(&text.to_lowercase()).unwrap_or(text.into()),
        Value::String(text) if wanted != "string" => serde_json::from_str(&text).unwrap_or(text.into()),
        value => value,
    };

    match (wanted, value) {
        ("string", Value::String(text)) => fit_string(name, text, schema),
        // Only a whole number is sure to be spelt as it was written: 1.10 would become 1.1.
        ("string", Value::Number(number)) if !number.is_f64() => fit_string(name, number.to_string(), schema),
        ("integer", Value::Number(number)) => fit_integer(name, &number, schema),
        ("number", value @ Value::Number(_)) | ("boolean", value @ Value::Bool(_)) => Ok(value),
        ("array", Value::Array(items)) => items.into_iter().map(|item| fit(name, item, &schema["items"])).collect(),
        ("object", Value::Object(members)) => {
            fit_object(members, schema, &[]).map(Value::from).map_err(|cause| format!("in `{name}`, {cause}"))
        }
        (_, value) => Err(format!("`{name}` takes a JSON {wanted}, not {}", head(&value.to_string(), QUOTED_BYTES))),
    }
}

fn fit_string(name: &str, text: String, schema: &Value) -> Result<Value, String> {
    let choices = schema::choices(schema);
    if choices.is_empty() {
        return Ok(text.into());
    }
    match choices.iter().find(|choice| choice.eq_ignore_ascii_case(text.trim())) {
        Some(&choice) => Ok(choice.into()),
        None => Err(format!("`{name}` is one of {}, not {:?}", choices.join(", "), head(&text, QUOTED_BYTES))),
    }
}

fn fit_integer(name: &str, number: &serde_json::Number, schema: &Value) -> Result<Value, String> {
    let lowest = schema["minimum"].as_f64().unwrap_or(i64::MIN as f64);
    let highest = schema["maximum"].as_f64().unwrap_or(i64::MAX as f64);
    match number.as_f64() {
        Some(real) if real < lowest => Err(format!("`{name}` is at least {lowest}, not {number}")),
        Some(real) if real > highest => Err(format!("`{name}` is at most {highest}, not {number}")),
        Some(real) if real.fract() == 0.0 => Ok(number.as_i64().unwrap_or(real as i64).into()),
        _ => Err(format!("`{name}` takes a whole number, not {number}")),
    }
}

/// Refuses an argument that the call's `action` would do nothing with. An empty one asks for nothing, and passes.
fn check_all_are_used(arguments: &Map<String, Value>, used_by: &[(&str, &[&str])]) -> Result<(), String> {
    let Some(action) = arguments.get("action").and_then(Value::as_str) else { return Ok(()) };
    let is_empty = |value: &Value| {
        value == "" || value == false || value.as_f64() == Some(0.0) || value.as_array().is_some_and(Vec::is_empty)
    };
    for (name, actions) in used_by {
        if !actions.contains(&action) && !arguments.get(*name).is_none_or(is_empty) {
            return Err(format!("`{name}` does nothing with the action {action}; it is for {}", actions.join(", ")));
        }
    }
    Ok(())
}
