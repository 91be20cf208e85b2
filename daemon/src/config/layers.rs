//! The user's config, then the workspace's. Until it is trusted, the workspace's can only tighten policy.

use std::path::{Path, PathBuf};

use toml::{Table, Value};

use super::{Config, Project};
use crate::environment::Environment;
use crate::error::{Error, Result};
use crate::user_file::UserFile;

/// A workspace's rules add to the user's, so that trusting a repository never drops a deny rule.
const RULE_LISTS: [&str; 3] = ["allow", "ask", "deny"];
/// Where `~/` is not a path to expand.
const PROSE_KEYS: [&str; 2] = ["policy", "system_prompt"];

/// Holds the config, the stored keys and the trusted workspaces.
pub fn directory(environment: &Environment) -> Result<PathBuf> {
    environment.config_directory()
}

pub fn user_path(environment: &Environment) -> Result<PathBuf> {
    match environment.get("GRINTA_CONFIG") {
        Some(path) => Ok(expand_tilde(path, environment).into()),
        None => Ok(directory(environment)?.join("config.toml")),
    }
}

impl Config {
    /// What the user should know of, such as keys that were ignored, is added to `notices`.
    pub fn load(environment: &Environment, workspace: &Path, notices: &mut Vec<String>) -> Result<Self> {
        let path = user_path(environment)?;
        let mut table = match UserFile::read(&path)? {
            Some(file) => file.table()?,
            None if environment.get("GRINTA_CONFIG").is_some() => {
                let message = format!("GRINTA_CONFIG names {}, which does not exist", path.display());
                return Err(Error::invalid(message, "create the file, or unset the variable"));
            }
            None => Table::new(),
        };
        if let Some(project) = Project::find(environment, workspace)? {
            let mut layer = project.file.table()?;
            if !project.is_trusted()? {
                let ignored = keep_tightening(&mut layer, &typed(table.clone())?);
                if !ignored.is_empty() {
                    let keys = ignored.join(", ");
                    notices.push(format!(
                        ".grinta.toml is not trusted, so these are ignored: {keys}. To accept it, run `grinta trust`"
                    ));
                }
            }
            overlay(&mut table, layer);
        }
        table.iter_mut().for_each(|(key, value)| expand_paths(key, value, environment));
        typed(table)
    }
}

fn typed(table: Table) -> Result<Config> {
    table.try_into().map_err(|error: toml::de::Error| {
        Error::invalid(format!("the config and .grinta.toml do not fit together: {}", error.message()), "correct one")
    })
}

fn overlay(base: &mut Table, layer: Table) {
    let name = |table: &Table| Some(table.get("model")?.get("name")?.as_str()?.to_owned());
    if let Some((new, old)) = name(&layer).zip(name(base))
        && new != old
        && let Some(Value::Table(model)) = base.get_mut("model")
    {
        // These are facts about the user's model.
        model.remove("context_tokens");
        model.remove("price");
        // The user's URL is for the user's provider, and another's key must not go there.
        if new.split('/').next() != old.split('/').next() {
            model.remove("base_url");
        }
    }
    for (section, value) in layer {
        match (base.get_mut(&section), value) {
            (Some(Value::Table(old)), Value::Table(new)) => {
                for (key, value) in new {
                    match (old.get_mut(&key), value) {
                        (Some(Value::Array(rules)), Value::Array(more)) if RULE_LISTS.contains(&key.as_str()) => {
                            rules.extend(more);
                        }
                        (_, value) => drop(old.insert(key, value)),
                    }
                }
            }
            (_, value) => drop(base.insert(section, value)),
        }
    }
}

/// Removes from `layer` whatever is not at least as strict as the `user`'s config, and returns those keys.
fn keep_tightening(layer: &mut Table, user: &Config) -> Vec<String> {
    let wanted = typed(layer.clone()).unwrap_or_default();
    let tightens = |section: &str, key: &str, value: &Value| match (section, key) {
        ("policy", "ask" | "deny") => true,
        ("policy", "mode") => {
            wanted.policy.mode != grinta_policy::Mode::Agent || user.policy.mode == wanted.policy.mode
        }
        ("policy", "autonomy") => wanted.policy.autonomy <= user.policy.autonomy,
        ("policy", "profile") => wanted.policy.profile >= user.policy.profile,
        ("hardened", _) | ("tools", "pass_model_key") => value.as_bool() == Some(false),
        ("tools", "enabled") => {
            let mut names = wanted.tools.enabled.iter().flatten();
            user.tools.enabled.as_ref().is_none_or(|enabled| names.all(|name| enabled.contains(name)))
        }
        _ => false,
    };
    let mut ignored = Vec::new();
    layer.retain(|section, value| {
        let Value::Table(keys) = value else {
            ignored.push(section.to_owned());
            return false;
        };
        keys.retain(|key, value| {
            let is_kept = tightens(section, key, value);
            ignored.extend((!is_kept).then(|| format!("{section}.{}", key.escape_debug())));
            is_kept
        });
        !keys.is_empty()
    });
    ignored
}

fn expand_paths(key: &str, value: &mut Value, environment: &Environment) {
    match value {
        _ if PROSE_KEYS.contains(&key) => {}
        Value::String(text) => {
            *text = match text.strip_prefix("replay/") {
                Some(path) => format!("replay/{}", expand_tilde(path, environment)),
                None => expand_tilde(text, environment),
            };
        }
        Value::Array(items) => items.iter_mut().for_each(|item| expand_paths(key, item, environment)),
        Value::Table(table) => table.iter_mut().for_each(|(key, value)| expand_paths(key, value, environment)),
        Value::Integer(_) | Value::Float(_) | Value::Boolean(_) | Value::Datetime(_) => {}
    }
}

fn expand_tilde(text: &str, environment: &Environment) -> String {
    match (text.strip_prefix('~'), environment.get("HOME")) {
        (Some(rest), Some(home)) if rest.is_empty() || rest.starts_with('/') => format!("{home}{rest}"),
        _ => text.to_owned(),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn another_model_inherits_neither_price_nor_window() {
        let table = |text: &str| toml::from_str::<Table>(text).unwrap();
        let mut user = table("[model]\nname = 'a/b'\nbase_url = 'u'\ncontext_tokens = 4096\nprice.input = 0");
        overlay(&mut user, table("model.name = 'a/c'"));
        assert_eq!(user, table("[model]\nname = 'a/c'\nbase_url = 'u'"));
    }
}
