//! The files that the model has read since they last changed, as far as its own calls show.
//!
//! Invariant: forgetting a file costs at most one more read, so whatever is in doubt is forgotten.

use std::collections::HashSet;

use serde::{Deserialize, Serialize};

use super::{Ended, command};
use crate::CallKind;

/// Past this many files, all are forgotten.
const REMEMBERED_FILES: usize = 4_096;

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub(super) struct ReadFiles(HashSet<String>);

impl ReadFiles {
    pub fn contains(&self, path: &str) -> bool {
        self.0.contains(path)
    }

    /// Takes note of what a call that ran has read or changed.
    pub fn record(&mut self, ended: &Ended) {
        let paths = ended.call.paths().iter().cloned();
        match (ended.call.kind(), ended.call.command()) {
            (CallKind::Read, _) if ended.succeeded() => self.add(paths),
            (CallKind::Edit, _) if ended.succeeded() => self.forget(paths),
            (_, Some(command)) => {
                if ended.succeeded() {
                    self.add(command::shown_files(command));
                }
                self.forget(command::edited_files(command));
            }
            _ => {}
        }
    }

    fn add(&mut self, paths: impl Iterator<Item = String>) {
        for path in paths.filter(|path| !path.is_empty()) {
            if self.0.len() >= REMEMBERED_FILES {
                self.0.clear();
            }
            self.0.insert(path);
        }
    }

    /// An empty path stands for files that the call did not name.
    fn forget(&mut self, paths: impl Iterator<Item = String>) {
        for path in paths {
            if path.is_empty() {
                self.0.clear();
            } else {
                self.0.remove(&path);
            }
        }
    }
}
