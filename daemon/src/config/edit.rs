//! Changes the default model or agent in the user's config, and keeps its other keys, comments and layout.

use std::path::PathBuf;

use toml_edit::{DocumentMut, Item, Table, TableLike, Value};

use super::check;
use crate::environment::Environment;
use crate::error::Result;
use crate::user_file::UserFile;

const BYTE_ORDER_MARK: &str = "\u{feff}";

/// What sessions use when no flag says otherwise.
pub enum Preference {
    /// Grinta's own loop on this model, which is at the provider's usual URL unless one is given.
    Model { name: String, base_url: Option<String> },
    /// The third-party agent of this name.
    Agent(String),
}

/// Writes the preference into the user's config, and returns that file's path.
pub fn set_default(environment: &Environment, preference: &Preference) -> Result<PathBuf> {
    let path = super::user_path(environment)?;
    let mut file = UserFile::read(&path)?.unwrap_or(UserFile { path, text: String::new() });
    check::parse(&file)?;
    file.text = edited(&file.text, preference);
    file.write()?;
    Ok(file.path)
}

/// Returns `text`, which is a valid config, with the preference in it.
fn edited(text: &str, preference: &Preference) -> String {
    let mut document: DocumentMut = text.parse().expect("the config has been checked");
    let mut top_comments = String::new();
    match preference {
        Preference::Agent(name) => set(document.as_table_mut(), "agent", name),
        Preference::Model { name, base_url } => {
            top_comments = remove(document.as_table_mut(), "agent");
            set_model(&mut document, name, base_url.as_deref());
        }
    }

    // toml_edit writes neither a byte order mark nor CRLF.
    let mark = if text.starts_with(BYTE_ORDER_MARK) { BYTE_ORDER_MARK } else { "" };
    let newline = if text.contains("\r\n") { "\r\n" } else { "\n" };
    let body = format!("{top_comments}{document}");
    body.lines().fold(mark.to_owned(), |text, line| text + line + newline)
}

fn set_model(document: &mut DocumentMut, name: &str, base_url: Option<&str>) {
    let model = document.entry("model").or_insert_with(|| {
        let mut table = Table::new();
        table.decor_mut().set_prefix("");
        Item::Table(table)
    });
    let model = model.as_table_like_mut().expect("the config has been checked");
    set(model, "name", name);
    if let Some(url) = base_url {
        return set(model, "base_url", url);
    }

    let comments = remove(model, "base_url");
    if let Some(mut key) = model.key_mut("name").filter(|_| !comments.is_empty()) {
        let own = key.leaf_decor().prefix().and_then(|prefix| prefix.as_str()).unwrap_or_default();
        let joined = comments + own;
        key.leaf_decor_mut().set_prefix(joined);
    }
}

/// Sets a key, and keeps the comments around its old value.
fn set(table: &mut dyn TableLike, key: &str, text: &str) {
    let mut value = Value::from(text);
    if let Some(old) = table.get_mut(key).and_then(Item::as_value_mut) {
        *value.decor_mut() = old.decor().clone();
        *old = value;
    } else {
        table.insert(key, Item::Value(value));
    }
}

/// Removes a key, and returns the comment lines that stood above it, which may be about something else.
fn remove(table: &mut dyn TableLike, key: &str) -> String {
    let above = table.key(key).and_then(|key| key.leaf_decor().prefix()?.as_str());
    let comments = above.filter(|above| above.contains('#')).unwrap_or_default().to_owned();
    table.remove(key);
    comments
}

#[cfg(test)]
mod tests {
    use super::*;

    #[track_caller]
    fn check(before: &str, after: &str) {
        assert_eq!(edited(before, &Preference::Model { name: "a/b".to_owned(), base_url: None }), after);
    }

    #[test]
    fn comments_above_a_removed_key_are_kept() {
        check("# My config.\nagent = 'codex'\n[tools]\n", "# My config.\n[tools]\n[model]\nname = \"a/b\"\n");
        check("[model]\n# At work.\nbase_url = 'u'\nname = 'c/d'\n", "[model]\n# At work.\nname = \"a/b\"\n");
    }

    #[test]
    fn an_inline_table_keeps_its_other_keys() {
        check(
            "model = { name = 'c/d', base_url = 'u', temperature = 0 }\n",
            "model = { name = \"a/b\", temperature = 0 }\n",
        );
    }
}
