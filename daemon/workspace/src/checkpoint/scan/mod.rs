//! Turns the workspace as it is now into objects. Nothing in the workspace is written.

mod cache;
mod git_head;
mod save;
mod survey;

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

pub(super) use self::cache::Cache;
use self::survey::Survey;
use super::Progress;
use super::error::{Result, StoreError};
use super::pack::Batch;
use super::tree::Manifest;
use crate::directory::Directory;

/// A checkpoint names this many of its skipped paths, and counts the rest.
const MAX_NAMED_SKIPS: usize = 50;

/// What lies past a limit is skipped and named. The shallowest paths are the ones kept.
#[derive(Clone, Copy, Debug)]
pub struct Limits {
    pub file_bytes: u64,
    /// For an ignored file outside the ignored directories, such as `.env`.
    pub ignored_file_bytes: u64,
    /// Directories and symlinks count too.
    pub files: u64,
    /// Before compression.
    pub total_bytes: u64,
}

impl Default for Limits {
    fn default() -> Self {
        Self { file_bytes: 100 << 20, ignored_file_bytes: 1 << 20, files: 500_000, total_bytes: 2 << 30 }
    }
}

/// How to look at the workspace.
#[derive(Clone, Copy)]
pub struct Scan<'a> {
    pub limits: Limits,
    /// Resolved paths of files to hold even if they are ignored.
    pub also: &'a [PathBuf],
    pub progress: Progress<'a>,
}

impl Default for Scan<'_> {
    fn default() -> Self {
        Self { limits: Limits::default(), also: &[], progress: &|_, _| {} }
    }
}

pub(super) struct Scanner<'a> {
    pub root: &'a Path,
    pub state: &'a Path,
    pub scan: Scan<'a>,
    /// Paths to which the ignore rules do not apply.
    pub unignored: &'a BTreeSet<PathBuf>,
    pub cache: &'a Cache,
    pub batch: &'a Batch<'a>,
}

pub(super) struct Scanned {
    pub manifest: Manifest,
    pub cache: Cache,
    pub files_read: u64,
}

impl Scanner<'_> {
    pub fn run(&self) -> Result<Scanned> {
        let unreadable = |source| StoreError::NoWorkspace { root: self.root.to_owned(), source };
        let root = Directory::open(self.root).map_err(unreadable)?;
        let mut cache = Cache::starting_now();
        let mut survey = Survey::of(self, &root, &cache)?;
        let files_read = self.read_files(&root, &mut survey)?;
        let (tree, mut skipped) = self.write_trees(survey, &mut cache)?;
        let extras = self.save_extras(&root, &skipped)?;

        let skipped_count = skipped.len() as u64;
        skipped.sort_unstable();
        skipped.truncate(MAX_NAMED_SKIPS);
        let git_head = git_head::read(self.root);
        Ok(Scanned { manifest: Manifest { tree, extras, skipped, skipped_count, git_head }, cache, files_read })
    }
}
