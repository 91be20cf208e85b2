//! Which keys the config has. They are derived from its types, so there is no second list to keep.

use std::collections::BTreeMap;
use std::sync::LazyLock;

use schemars::Schema;
use schemars::generate::SchemaSettings;
use schemars::transform::RecursiveTransform;
use serde_json::Value;

use super::Config;

/// Stands for a name of the user's choosing, as in `mcp.NAME.command`.
const ANY_NAME: &str = "NAME";

/// The shape of the whole config.
pub(super) static CONFIG: LazyLock<Shape> = LazyLock::new(|| Shape::of(json_schema().as_value()));

/// What may stand at one place in the config.
pub(super) enum Shape {
    /// A table that has these keys and no other.
    Table(BTreeMap<String, Shape>),
    /// Tables of one shape, under names that the user chooses.
    Named(Box<Shape>),
    /// Anything with no fixed keys inside: a number, a list, or a table of variables.
    Value,
}

/// Returns the config's JSON Schema, with which an editor can complete and check the file.
pub fn json_schema() -> Schema {
    let refuse_unknown_keys = RecursiveTransform(|schema: &mut Schema| {
        if schema.get("properties").is_some() {
            schema.insert("additionalProperties".to_owned(), false.into());
        }
    });
    let mut settings = SchemaSettings::draft07().with_transform(refuse_unknown_keys);
    settings.inline_subschemas = true;
    settings.into_generator().into_root_schema_for::<Config>()
}

impl Shape {
    fn of(schema: &Value) -> Self {
        if let Some(properties) = schema["properties"].as_object() {
            return Self::Table(properties.iter().map(|(key, schema)| (key.clone(), Self::of(schema))).collect());
        }
        match schema.get("additionalProperties").map(Self::of) {
            Some(table @ Self::Table(_)) => Self::Named(Box::new(table)),
            Some(Self::Named(_) | Self::Value) | None => Self::Value,
        }
    }

    /// Returns every key below this place with the tables that lead to it, such as `model.price.input`.
    pub fn keys(&self) -> Vec<String> {
        let under = |name: &str, shape: &Shape| match shape {
            Self::Value => vec![name.to_owned()],
            Self::Table(_) | Self::Named(_) => shape.keys().iter().map(|key| format!("{name}.{key}")).collect(),
        };
        match self {
            Self::Table(shapes) => shapes.iter().flat_map(|(name, shape)| under(name, shape)).collect(),
            Self::Named(shape) => under(ANY_NAME, shape),
            Self::Value => Vec::new(),
        }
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

        let keys = CONFIG.keys();
        let missing: Vec<_> = keys.iter().filter(|key| !listed.contains(&key.as_str())).collect();
        let stale: Vec<_> = listed.iter().filter(|key| !keys.iter().any(|known| known == *key)).collect();
        assert!(missing.is_empty() && stale.is_empty(), "docs/configuration.md lacks {missing:?} and has {stale:?}");
    }

    #[test]
    fn a_stored_config_opens_whatever_keys_another_version_added_to_any_table() {
        let config = "model.price = { input = 1, output = 1 }
            agents.a = {}
            mcp.a = {}
            lsp.a = { command = [], extensions = [] }
            debugger.a = { command = [] }";
        let mut stored = serde_json::to_value(toml::from_str::<Config>(config).unwrap()).unwrap();
        add_unknown_keys(&CONFIG, &mut stored);
        assert_eq!(stored["mcp"]["a"]["from_another_version"], true);
        serde_json::from_value::<Config>(stored).unwrap();
    }

    fn add_unknown_keys(shape: &Shape, value: &mut Value) {
        let Some(table) = value.as_object_mut() else { return };
        match shape {
            Shape::Table(shapes) => {
                for (key, value) in table.iter_mut() {
                    add_unknown_keys(&shapes[key], value);
                }
                table.insert("from_another_version".to_owned(), true.into());
            }
            Shape::Named(shape) => {
                for value in table.values_mut() {
                    add_unknown_keys(shape, value);
                }
            }
            Shape::Value => {}
        }
    }
}
