//! Finds files by name.

use std::ops::ControlFlow;

use rustix::fs::FileType;

use super::compile_glob;
use crate::{FileError, Workspace};

/// Further matches are counted, not listed.
const MAX_LISTED: usize = 500;

impl Workspace {
    /// Lists the paths that match, one to a line and the shallowest first; a directory ends in `/`. A pattern with no
    /// `/` in it matches names at any depth.
    pub fn glob(&self, pattern: &str) -> Result<String, FileError> {
        let only_directories = pattern.ends_with('/');
        let (start, rest) = split_pattern(pattern.trim_end_matches('/'));
        let matcher = compile_glob(&rest)?;
        let start = self.resolve(start)?;
        let max_depth = if rest.contains("**") { usize::MAX } else { rest.split('/').count() };

        let mut listing = String::new();
        let mut matches = 0;
        let notes = self.walk(&start, max_depth, |_, entries| {
            for entry in entries {
                let is_directory = entry.kind == FileType::Directory;
                let below = entry.path.strip_prefix(start.as_path()).unwrap_or(&entry.path);
                if (is_directory || !only_directories) && matcher.is_match(below) {
                    matches += 1;
                    if matches <= MAX_LISTED {
                        let slash = if is_directory { "/" } else { "" };
                        listing += &format!("{}{slash}\n", entry.path.display());
                    }
                }
            }
            ControlFlow::Continue(())
        })?;
        if matches == 0 {
            listing += "No files match. An ignored directory is searched only when the pattern \
                        starts with it.\n";
        } else if matches > MAX_LISTED {
            listing += &format!("[{MAX_LISTED} of {matches} matches; narrow the pattern]\n");
        }
        Ok(listing + &notes)
    }
}

/// Splits a pattern into the directory that it names outright and the pattern below that directory.
fn split_pattern(pattern: &str) -> (&str, String) {
    let literal = pattern.find(['*', '?', '[', '{', '\\']).unwrap_or(pattern.len());
    match pattern[..literal].rfind('/') {
        Some(slash) => (&pattern[..=slash], pattern[slash + 1..].to_owned()),
        None if pattern.contains('/') || pattern.is_empty() => (".", pattern.to_owned()),
        None => (".", format!("**/{pattern}")),
    }
}
