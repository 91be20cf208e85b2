//! Finds the databases that are made of many entries of one directory.
//!
//! A server has its directory to itself. An embedded database may lie among source files, which are no part of it.

use std::collections::HashMap;
use std::path::{Path, PathBuf};

use crate::checkpoint::Change;
use crate::directory::Stamp;
use crate::scope::split;

/// One program's way to lay a database out.
struct Layout {
    /// A directory that has all of these names holds such a database.
    markers: &'static [&'static str],
    /// Says whether an entry of that directory is part of the database, with all that is beneath it.
    owns: fn(&str) -> bool,
}

/// PostgreSQL, MySQL, MongoDB, LMDB, LevelDB or RocksDB, Badger and Chroma.
static LAYOUTS: [Layout; 7] = [
    Layout { markers: &["PG_VERSION", "base"], owns: |_| true },
    Layout { markers: &["ibdata1"], owns: |_| true },
    Layout { markers: &["WiredTiger"], owns: |_| true },
    Layout { markers: &["data.mdb"], owns: |name| matches!(name, "data.mdb" | "lock.mdb") },
    Layout { markers: &["CURRENT", "LOCK"], owns: is_of_log_structured_store },
    Layout { markers: &["KEYREGISTRY"], owns: is_of_log_structured_store },
    Layout { markers: &["chroma.sqlite3"], owns: |name| name.starts_with("chroma.sqlite3") || is_uuid(name) },
];

/// Tells which databases the paths of one workspace are part of. It looks at each directory once.
pub(crate) struct Databases<'a> {
    /// The absolute path of the workspace.
    root: &'a Path,
    /// A marker counts if it is in the workspace, or among these changes, which are sorted by path.
    changes: &'a [Change],
    layouts: HashMap<PathBuf, Vec<&'static Layout>>,
}

impl<'a> Databases<'a> {
    pub fn new(root: &'a Path, changes: &'a [Change]) -> Self {
        Self { root, changes, layouts: HashMap::new() }
    }

    /// For each database that `path` is part of, returns its marker, and its entry that is `path` or lies above it.
    pub fn of<'p>(&mut self, path: &'p Path) -> Vec<(&'static str, &'p Path)> {
        let mut found = Vec::new();
        for entry in path.ancestors().filter(|entry| !entry.as_os_str().is_empty()) {
            let (directory, name) = split(entry);
            let owners = self.layouts_in(directory).iter().filter(|layout| (layout.owns)(&name.to_string_lossy()));
            found.extend(owners.map(|layout| (layout.markers[0], entry)));
        }
        found
    }

    /// Whether something is at `path` now, or is among the changes.
    pub fn is_on_either_side(&self, path: &Path) -> bool {
        Change::find(self.changes, path).is_some() || Stamp::at(&self.root.join(path)).is_some()
    }

    fn layouts_in(&mut self, directory: &Path) -> &[&'static Layout] {
        if !self.layouts.contains_key(directory) {
            let holds = |name: &&str| self.is_on_either_side(&directory.join(name));
            let layouts = LAYOUTS.iter().filter(|layout| layout.markers.iter().all(holds)).collect();
            self.layouts.insert(directory.to_owned(), layouts);
        }
        &self.layouts[directory]
    }
}

/// Such a store numbers its tables and logs, and keeps a few records beside them.
fn is_of_log_structured_store(name: &str) -> bool {
    let is_numbered = name.split_once('.').is_some_and(|(stem, _)| stem.parse::<u64>().is_ok());
    let record = name.trim_end_matches(|c: char| c.is_ascii_digit() || c == '-');
    is_numbered
        || matches!(record, "CURRENT" | "DISCARD" | "IDENTITY" | "KEYREGISTRY" | "LOCK" | "MANIFEST" | "OPTIONS")
}

fn is_uuid(name: &str) -> bool {
    name.split('-').map(str::len).eq([8, 4, 4, 4, 12]) && name.chars().all(|c| c == '-' || c.is_ascii_hexdigit())
}
