//! Finds files by name.

use std::ops::ControlFlow;

use rustix::fs::FileType;

use super::walk::{Entry, Walk, below};
use super::{IsCancelled, check_length, compile_glob};
use crate::{FileError, Workspace, WorkspacePath};

/// Further matches are counted, not listed.
const MAX_LISTED: usize = 500;
/// A name with none of these characters matches only itself.
const WILDCARDS: [char; 5] = ['*', '?', '[', '{', '\\'];

impl Workspace {
    /// Lists the paths that match `pattern` from the directory `base`, one to a line and the shallowest first.
    ///
    /// A directory ends in `/`. A pattern with no `/` in it matches names at any depth.
    pub fn glob(&self, pattern: &str, base: &WorkspacePath, is_cancelled: IsCancelled) -> Result<String, FileError> {
        let only_directories = pattern.ends_with('/');
        let pattern = pattern.trim_end_matches('/');
        check_length(pattern)?;
        let (start, rest) = self.split_pattern(pattern, base)?;
        let matcher = compile_glob(&rest)?;
        let max_depth = if rest.contains("**") { usize::MAX } else { rest.split('/').count() };
        let wants = |entry: &Entry| {
            (entry.kind == FileType::Directory || !only_directories) && matcher.is_match(below(&start, entry.path))
        };

        let mut listing = String::new();
        let mut matches = 0;
        let gaps =
            Walk { workspace: self, start: &start, max_depth, is_cancelled, wants: &wants }.run(&mut |_, found| {
                for entry in found.iter().take(MAX_LISTED.saturating_sub(matches)) {
                    let slash = if entry.kind == FileType::Directory { "/" } else { "" };
                    listing += &format!("{}{slash}\n", entry.path.display());
                }
                matches += found.len();
                Ok(ControlFlow::Continue(()))
            })?;

        if matches == 0 {
            listing += "No files match. An ignored directory is searched only when the search starts in it.\n";
        } else if matches > MAX_LISTED {
            listing += &format!("[{MAX_LISTED} of {matches} matches; narrow the pattern]\n");
        }
        Ok(listing + &gaps.notes())
    }

    /// Splits a pattern into the directory that it names outright and the pattern below that directory.
    ///
    /// A name with wildcard characters counts as named outright if a directory is called just that.
    fn split_pattern(&self, pattern: &str, base: &WorkspacePath) -> Result<(WorkspacePath, String), FileError> {
        if !pattern.contains('/') {
            return Ok((base.clone(), format!("**/{pattern}")));
        }
        let mut directory = base.as_path().to_owned();
        if pattern.starts_with('/') {
            directory = "/".into();
        }

        let mut rest = pattern;
        while let Some((name, below)) = rest.split_once('/') {
            if name.contains(WILDCARDS) && !self.root().join(&directory).join(name).is_dir() {
                break;
            }
            directory.push(name);
            rest = below;
        }
        Ok((self.resolve(&directory.to_string_lossy())?, rest.to_owned()))
    }
}
