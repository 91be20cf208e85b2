//! The names of the config's keys. They are asked of its types, so there is no second list to keep.

use grinta_policy::Masker;
use toml::Table;

use super::Config;
use crate::error::{Error, Result};
use crate::user_file::UserFile;

impl UserFile {
    pub fn table(&self) -> Result<Table> {
        let parsed = toml::from_str::<Config>(&self.text).and_then(|_| toml::from_str(&self.text));
        parsed.map_err(|error| {
            let offset = error.span().map_or(0, |span| span.start);
            let (cause, hint) = explain(error.message(), &self.text, offset);
            Error::invalid(format!("{}: {}", self.location(offset), Masker::default().mask(&cause)), hint)
        })
    }
}

/// Stands for a name of the user's choosing, as in `mcp.NAME.command`.
const ANY_NAME: &str = "NAME";
const MANUAL: &str = "docs/configuration.md lists every key";

/// Every key, with its tables: `model.price.input`.
pub fn all() -> Vec<String> {
    under("")
}

fn under(table: &str) -> Vec<String> {
    let join = |key: &str| if table.is_empty() { key.to_owned() } else { format!("{table}.{key}") };
    let fields = |table: String| {
        let error = toml::from_str::<Config>(&format!("{table} = 0")).err()?;
        let (unknown, known) = unknown_and_known(error.message())?;
        (unknown == "?").then(|| known.into_iter().map(str::to_owned).collect::<Vec<_>>())
    };
    match fields(join("'?'")) {
        Some(fields) => fields.iter().flat_map(|field| under(&join(field))).collect(),
        None if fields(join(&format!("{ANY_NAME}.'?'"))).is_some() => under(&join(ANY_NAME)),
        None => vec![table.to_owned()],
    }
}

/// Takes apart serde's "unknown field `a`, expected `b` or `c`".
fn unknown_and_known(message: &str) -> Option<(&str, Vec<&str>)> {
    let (unknown, known) = message.strip_prefix("unknown field `")?.rsplit_once("`, expected ")?;
    Some((unknown, known.split('`').skip(1).step_by(2).collect()))
}

/// The cause and the next step, for the parser's complaint about `text` at `offset`.
pub(super) fn explain(message: &str, text: &str, offset: usize) -> (String, String) {
    let start = text.get(..offset).and_then(|before| before.rfind('\n')).map_or(0, |newline| newline + 1);
    let line = text[start..].lines().next().unwrap_or_default();
    if let Some((unknown, siblings)) = unknown_and_known(message) {
        return (format!("unknown key `{}`", unknown.escape_debug()), nearest(unknown, &siblings));
    }
    let key = line.split_once('=').map(|(key, _)| key.trim()).filter(|key| key.len() <= 64 && key.is_ascii());
    let cause = key.map_or_else(|| message.to_owned(), |key| format!("`{key}`: {message}"));
    let hint = match (line.chars().find(|c| "“”‘’\u{a0}\u{200b}".contains(*c)), key) {
        (Some(odd), _) => format!("the line holds {odd:?}; TOML needs plain quotes and spaces"),
        (None, Some(table)) if message.contains("expected struct") => {
            format!("`{table}` is a table: write [{table}] on a line of its own, and its keys below it")
        }
        (None, _) => format!("correct that line; {MANUAL}"),
    };
    (cause, hint)
}

/// A key of the same name in another table is nearer than a different one in this table.
fn nearest(unknown: &str, siblings: &[&str]) -> String {
    if ["key", "api_key", "apikey"].contains(&unknown) {
        return "a provider's key does not go in the config; store it with `grinta auth PROVIDER`".to_owned();
    }
    let unknown = unknown.to_lowercase();
    let likeness = |key: &&&str| (strsim::jaro_winkler(&unknown, key) * 1e6) as u32;
    let sibling = siblings.iter().max_by_key(likeness).filter(|sibling| **sibling == unknown);
    let elsewhere = all().into_iter().find_map(|key| Some(key.strip_suffix(&format!(".{unknown}"))?.to_owned()));
    match (sibling, elsewhere) {
        (None, Some(table)) => format!("`{unknown}` belongs under [{table}]"),
        _ => format!("did you mean `{}`? {MANUAL}", siblings.iter().max_by_key(likeness).unwrap_or(&"")),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_manual_lists_every_key_and_no_other() {
        let manual = include_str!("../../../docs/configuration.md");
        let (_, section) = manual.split_once("\n## Keys\n").expect("a section of keys");
        let rows = section.split("\n## ").next().unwrap().lines().filter_map(|line| line.strip_prefix("| `"));
        let listed: Vec<&str> = rows.filter_map(|row| row.split('`').next()).collect();
        let keys = all();
        let missing: Vec<_> = keys.iter().filter(|key| !listed.contains(&key.as_str())).collect();
        let stale: Vec<_> = listed.iter().filter(|key| !keys.iter().any(|known| known == *key)).collect();
        assert!(missing.is_empty() && stale.is_empty(), "docs/configuration.md lacks {missing:?} and has {stale:?}");
    }
}
