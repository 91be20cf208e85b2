//! The patterns of the files whose changes a server has asked to hear of, such as `**/Cargo.toml`.

use std::collections::HashMap;
use std::path::Path;

use globset::{GlobBuilder, GlobSet, GlobSetBuilder};
use serde_json::Value;

const METHOD: &str = "workspace/didChangeWatchedFiles";
/// Further registrations are ignored. The server still hears of the files in its own language.
const MAX_REGISTRATIONS: usize = 1024;

/// One server's patterns, by the id of their registration.
#[derive(Default)]
pub(super) struct Watchers(HashMap<String, GlobSet>);

impl Watchers {
    /// Takes the patterns from the parameters of `client/registerCapability`. One that is not valid is left out.
    pub fn register(&mut self, parameters: &Value) {
        for registration in items(&parameters["registrations"]).filter(|one| one["method"] == METHOD) {
            let watchers = items(&registration["registerOptions"]["watchers"]);
            let mut globs = GlobSetBuilder::new();
            for pattern in watchers.filter_map(|watcher| watcher["globPattern"].as_str()) {
                if let Ok(glob) = GlobBuilder::new(pattern).literal_separator(true).build() {
                    globs.add(glob);
                }
            }
            if self.0.len() < MAX_REGISTRATIONS
                && let Ok(globs) = globs.build()
            {
                self.0.insert(registration["id"].to_string(), globs);
            }
        }
    }

    /// Drops the patterns that the parameters of `client/unregisterCapability` name.
    pub fn unregister(&mut self, parameters: &Value) {
        // The misspelling is the protocol's.
        for registration in items(&parameters["unregisterations"]) {
            self.0.remove(&registration["id"].to_string());
        }
    }

    /// Whether a pattern matches `path`, either whole or from the workspace on.
    pub fn wants(&self, workspace: &Path, path: &Path) -> bool {
        let relative = path.strip_prefix(workspace).unwrap_or(path);
        self.0.values().any(|globs| globs.is_match(path) || globs.is_match(relative))
    }
}

fn items(list: &Value) -> impl Iterator<Item = &Value> {
    list.as_array().into_iter().flatten()
}
