//! Finding the conflicts that are left in a worktree.
//!
//! Invariant: the files decide, and not git's index. An agent may stage or commit markers, or resolve a conflict and
//! stage nothing.

use std::collections::BTreeMap;
use std::ffi::OsString;
use std::fs;
use std::path::{Path, PathBuf};

use super::Repository;
use super::changes::Comparison;
use crate::error::Result;
use crate::git::{fields, path, path_list, paths};
use crate::{blocking, small_file};

/// How long a marker is, unless the file's `conflict-marker-size` attribute says otherwise.
const MARKER_CHARS: usize = 7;
/// Git takes a file for binary if it has a zero within this many bytes.
const BINARY_PROBE_BYTES: u64 = 8000;

impl Repository {
    /// Returns the files that have gained conflict markers, or whose conflict could have none and is still open.
    pub(super) async fn unresolved(&self, comparison: &Comparison) -> Result<Vec<PathBuf>> {
        let mut files = self.open_conflicts_without_markers().await?;
        let suspects = paths(&comparison.diff(&["--name-only", "-G^(<{3,}|>{3,}) "]).await?);
        let sizes = self.marker_sizes(&suspects).await?;
        for (file, size) in suspects.into_iter().zip(sizes) {
            let whole = self.top().join(&file);
            let now = count_markers(&blocking::run(move || fs::read(whole)).await.unwrap_or_default(), size);
            if now > 0 && now > count_markers(&self.content_at(&comparison.fork, &file).await?, size) {
                files.push(file);
            }
        }
        files.sort();
        files.dedup();
        Ok(files)
    }

    async fn marker_sizes(&self, files: &[PathBuf]) -> Result<Vec<usize>> {
        if files.is_empty() {
            return Ok(Vec::new());
        }
        let check = ["check-attr", "-z", "--stdin", "conflict-marker-size"];
        let answers = self.git.bytes(&check, &path_list("", files)).await?;
        let values = answers.split(|byte| *byte == 0).skip(2).step_by(3);
        Ok(values.map(|value| String::from_utf8_lossy(value).parse().unwrap_or(MARKER_CHARS)).collect())
    }

    /// Returns what a file holds in a commit, which is nothing if it is not there.
    async fn content_at(&self, commit: &str, file: &Path) -> Result<Vec<u8>> {
        let mut name = OsString::from(format!("{commit}:"));
        name.push(file);
        Ok(self.git.output(&["cat-file".into(), "blob".into(), name], &[]).await?.stdout)
    }

    /// Returns the unmerged paths that git could put no markers in: those that one side deleted, and binary files.
    /// Such a conflict counts as resolved once the path is staged or deleted.
    async fn open_conflicts_without_markers(&self) -> Result<Vec<PathBuf>> {
        let mut sides = BTreeMap::<PathBuf, usize>::new();
        for entry in fields(&self.git.bytes(&["ls-files", "-z", "--unmerged"], &[]).await?) {
            let Some(tab) = entry.iter().position(|byte| *byte == b'\t') else { continue };
            let is_side_with_file = entry.starts_with(b"100") && !entry[..tab].ends_with(b" 1");
            *sides.entry(path(&entry[tab + 1..])).or_default() += usize::from(is_side_with_file);
        }
        let top = self.top().to_owned();
        let is_open = move |(file, sides): &(PathBuf, usize)| {
            let file = top.join(file);
            let is_binary = || small_file::read_start(&file, BINARY_PROBE_BYTES).is_ok_and(|start| start.contains(&0));
            file.symlink_metadata().is_ok() && (*sides < 2 || is_binary())
        };
        Ok(blocking::run(move || sides.into_iter().filter(is_open).map(|(file, _)| file).collect()).await)
    }
}

/// Counts the lines that open or close a conflict. The line between its sides is also how headings are underlined.
fn count_markers(content: &[u8], size: usize) -> usize {
    let is_marker = |line: &&[u8]| {
        let is_run_of = |sign: u8| line.iter().take_while(|byte| **byte == sign).count() == size;
        (is_run_of(b'<') || is_run_of(b'>')) && line.get(size) == Some(&b' ')
    };
    content.split(|byte| *byte == b'\n').filter(is_marker).count()
}
