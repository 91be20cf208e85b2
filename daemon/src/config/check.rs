//! Checks a config file as a person wrote it. A mistake is an error that names its line and the next step.
//!
//! Only this module is strict. [`Config`] itself ignores unknown keys, because each journal holds one, and a
//! session must open whichever version stored it.

use std::collections::BTreeMap;

use grinta_policy::Masker;
use toml::de::{DeTable, DeValue};
use toml::{Spanned, Table};

use super::Config;
use super::schema::{CONFIG, Shape};
use crate::error::{Error, Result};
use crate::user_file::UserFile;

const MANUAL: &str = "docs/configuration.md lists every key";
/// Word processors and web pages put these where TOML needs plain quotes and spaces.
const LOOKALIKES: &str = "“”‘’\u{a0}\u{200b}";
/// Longer text before an `=` is not taken for a key, and is not quoted in an error.
const QUOTED_KEY_BYTES: usize = 64;

/// Something wrong with the file.
struct Mistake {
    /// The byte of the file at which it is.
    offset: usize,
    cause: String,
    hint: String,
}

/// Returns the file's keys and values, once each has been found to be one that the config takes.
pub fn parse(file: &UserFile) -> Result<Table> {
    checked(&file.text).map_err(|Mistake { offset, cause, hint }| {
        // The parser quotes values, and a provider's key may have been pasted in the wrong place.
        let cause = Masker::default().mask(&cause);
        Error::invalid(format!("{}: {cause}", file.location(offset)), hint)
    })
}

fn checked(text: &str) -> std::result::Result<Table, Mistake> {
    let explain = |error: toml::de::Error| parser_mistake(&error, text);
    let document = DeTable::parse(text).map_err(explain)?;
    check_table(document.get_ref(), &CONFIG)?;
    toml::from_str::<Config>(text).map_err(explain)?;
    toml::from_str(text).map_err(explain)
}

fn check_table(table: &DeTable, shape: &Shape) -> std::result::Result<(), Mistake> {
    for (key, value) in table {
        let name: &str = key.get_ref();
        let inner = match shape {
            Shape::Table(known) => known.get(name).ok_or_else(|| Mistake {
                offset: key.span().start,
                cause: format!("unknown key `{}`", name.escape_debug()),
                hint: suggestion(name, known),
            })?,
            Shape::Named(inner) => inner,
            Shape::Value => &Shape::Value,
        };
        check_value(name, value, inner)?;
    }
    Ok(())
}

fn check_value(key: &str, value: &Spanned<DeValue>, shape: &Shape) -> std::result::Result<(), Mistake> {
    let key = key.escape_debug().to_string();
    let offset = value.span().start;
    match (value.get_ref(), shape) {
        (DeValue::Table(table), _) => check_table(table, shape),
        (other, Shape::Table(_) | Shape::Named(_)) => Err(Mistake {
            offset,
            cause: format!("`{key}`: expected a table, and found a value of type {}", other.type_str()),
            hint: format!("`{key}` is a table: write [{key}] on a line of its own, and its keys below it"),
        }),
        (DeValue::Array(items), Shape::Value) => items.iter().try_for_each(|item| check_value(&key, item, shape)),
        // TOML has `inf` and `nan`. No key takes them, and a journal, which is JSON, could not hold them.
        (DeValue::Float(number), Shape::Value) if !number.as_str().parse().is_ok_and(f64::is_finite) => Err(Mistake {
            offset,
            cause: format!("`{key}`: {} is not a finite number", number.as_str()),
            hint: "write a plain number, or remove the key to get its default".to_owned(),
        }),
        (_, Shape::Value) => Ok(()),
    }
}

/// Adds the key and the next step to the TOML parser's own complaint.
fn parser_mistake(error: &toml::de::Error, text: &str) -> Mistake {
    let offset = error.span().map_or(0, |span| span.start);
    let line_start = text.get(..offset).and_then(|before| before.rfind('\n')).map_or(0, |newline| newline + 1);
    let line = text[line_start..].lines().next().unwrap_or_default();

    let key = line.split_once('=').map(|(key, _)| key.trim());
    let cause = match key.filter(|key| key.len() <= QUOTED_KEY_BYTES && key.is_ascii()) {
        Some(key) => format!("`{key}`: {}", error.message()),
        None => error.message().to_owned(),
    };
    let hint = match line.chars().find(|character| LOOKALIKES.contains(*character)) {
        Some(lookalike) => format!("the line holds {lookalike:?}; TOML needs plain quotes and spaces"),
        None => format!("correct that line; {MANUAL}"),
    };
    Mistake { offset, cause, hint }
}

/// Says what an `unknown` key was probably meant to be. A key of the same name in another table is likelier
/// than a different one among the `known` keys of this table.
fn suggestion(unknown: &str, known: &BTreeMap<String, Shape>) -> String {
    let unknown = unknown.to_lowercase();
    if ["key", "api_key", "apikey"].contains(&unknown.as_str()) {
        return "a provider's key does not go in the config; store it with `grinta auth PROVIDER`".to_owned();
    }

    let ending = format!(".{unknown}");
    if !known.contains_key(&unknown)
        && let Some(table) = CONFIG.keys().iter().find_map(|key| key.strip_suffix(&ending))
    {
        return format!("`{unknown}` belongs under [{table}]");
    }

    let likeness = |key: &str| strsim::jaro_winkler(&unknown, key);
    let nearest = known.keys().max_by(|one, other| likeness(one).total_cmp(&likeness(other)));
    format!("did you mean `{}`? {MANUAL}", nearest.map_or("", String::as_str))
}
