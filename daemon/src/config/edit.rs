//! Changes the default model or agent in the user's config, and leaves its comments and layout alone.

use std::path::PathBuf;

use toml::de::DeTable;
use toml::{Table, Value};

use crate::environment::Environment;
use crate::error::{Error, Result};
use crate::user_file::UserFile;

/// What sessions use when no flag says otherwise.
pub enum Preference {
    Model { name: String, base_url: Option<String> },
    Agent(String),
}

pub fn set_default(environment: &Environment, preference: &Preference) -> Result<PathBuf> {
    let path = super::user_path(environment)?;
    let mut file = UserFile::read(&path)?.unwrap_or(UserFile { path, text: String::new() });
    let before = other_keys(file.table()?);
    match preference {
        Preference::Model { name, base_url } => {
            set(&mut file.text, None, "agent", None);
            set(&mut file.text, Some("model"), "base_url", base_url.as_deref());
            set(&mut file.text, Some("model"), "name", Some(name));
        }
        Preference::Agent(name) => set(&mut file.text, None, "agent", Some(name)),
    }
    // A key is removed with its line, which in an inline table holds other keys too.
    if file.table().ok().map(other_keys) != Some(before) {
        let message = format!("{} has no plain [model] table to change", file.path.display());
        return Err(Error::invalid(message, "edit it yourself"));
    }
    file.write()?;
    Ok(file.path)
}

/// All that a [`Preference`] must leave as it was.
fn other_keys(mut config: Table) -> (Table, Table) {
    let mut model = match config.remove("model") {
        Some(Value::Table(model)) => model,
        _ => Table::new(),
    };
    config.remove("agent");
    model.remove("name");
    model.remove("base_url");
    (config, model)
}

/// Sets or removes one key of `text`, which parses.
fn set(text: &mut String, table: Option<&str>, key: &str, value: Option<&str>) {
    let value = value.map(|value| Value::from(value).to_string());
    let newline = if text.contains("\r\n") { "\r\n" } else { "\n" };
    let line_end = |offset: usize| text[offset..].find('\n').map_or(text.len(), |end| offset + end + 1);
    let start = text.len() - text.trim_start_matches('\u{feff}').len();
    let Ok(document) = DeTable::parse(text) else { return };
    let section = table.and_then(|table| document.get_ref().get(table));
    let keys =
        if table.is_some() { section.and_then(|table| table.get_ref().as_table()) } else { Some(document.get_ref()) };
    let (range, replacement) = match (keys.and_then(|keys| keys.get(key)).map(|old| old.span()), value) {
        (Some(old), Some(value)) => (old, value),
        (Some(old), None) => {
            (text[..old.start].rfind('\n').map_or(start, |end| end + 1)..line_end(old.end), String::new())
        }
        (None, None) => return,
        (None, Some(value)) => {
            let at = table.map_or(start, |_| section.map_or(text.len(), |header| line_end(header.span().start)));
            let gap = if at == start || text[..at].ends_with('\n') { "" } else { newline };
            let header = table.filter(|_| section.is_none()).map(|table| format!("[{table}]{newline}"));
            (at..at, format!("{gap}{}{key} = {value}{newline}", header.unwrap_or_default()))
        }
    };
    text.replace_range(range, &replacement);
}
