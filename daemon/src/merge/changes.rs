//! What a merge would bring to the base: the worktree's commits, its uncommitted changes and its new files.
//!
//! Invariant: this changes nothing in the repository or the worktree. Git works on a copy of the index, in which new
//! files stand without their content.

use std::fs::{self, File};
use std::io::{self, ErrorKind};
use std::path::{Path, PathBuf};

use grinta_engine::branch::Lines;
use grinta_workspace::ChangeKind;

use super::{Git, Repository};
use crate::blocking;
use crate::error::{Error, Kind, Result};
use crate::git::{RawChange, fields, path_list, raw_changes};

/// The start of a diff whose form no setting of the user's changes. A file past the threshold counts as binary.
const DIFF: [&str; 15] = [
    "-c",
    "diff.autoRefreshIndex=true",
    "-c",
    "core.bigFileThreshold=4m",
    "diff",
    "--no-ext-diff",
    "--no-textconv",
    "--no-color",
    "--no-renames",
    "--src-prefix=a/",
    "--dst-prefix=b/",
    "--submodule=short",
    "--ignore-submodules=dirty",
    "-O/dev/null",
    "-z",
];

/// One file that differs from the base.
pub struct ChangedFile {
    pub path: PathBuf,
    pub kind: ChangeKind,
    /// How many lines were added and removed, or `None` for a file that is binary or large.
    pub lines: Option<(u64, u64)>,
    /// It is empty unless patches were asked for.
    pub patch: Vec<u8>,
}

/// The worktree's files as git would commit them, beside the commit where the work left the base.
pub(super) struct Comparison {
    git: Git,
    pub fork: String,
    /// The copied files that git no longer ignores. They are no part of the work.
    pub copies: Vec<PathBuf>,
    _index: TemporaryFile,
}

struct TemporaryFile(PathBuf);

impl Drop for TemporaryFile {
    fn drop(&mut self) {
        let _ = blocking::in_place(|| fs::remove_file(&self.0));
    }
}

impl Repository {
    /// Counts what differs from the base.
    pub async fn measure(&self) -> Result<Lines> {
        let files = self.changed_files(false).await?;
        let counts = || files.iter().filter_map(|file| file.lines);
        Ok(Lines {
            files: files.len() as u64,
            added: counts().map(|(added, _)| added).sum(),
            removed: counts().map(|(_, removed)| removed).sum(),
        })
    }

    /// Returns each file that differs from the base. What the base has gained meanwhile is left out.
    pub async fn changed_files(&self, with_patches: bool) -> Result<Vec<ChangedFile>> {
        self.require_worktree()?;
        let name = self.base_name().await?;
        let first = self.worktree.base.as_ref().map(|base| base.commit.clone());
        let Some(base) = self.git.commit(&name).await?.or(first) else {
            let message = format!("the base {} is gone", name.trim_start_matches("refs/heads/"));
            let hint = format!("see what has changed since the session began with `grinta diff {}`", self.session);
            return Err(Error::new(Kind::WrongState, message).hint(hint));
        };
        self.guarded().await?.compare(&base).await?.files(with_patches).await
    }

    pub(super) async fn compare(&self, base: &str) -> Result<Comparison> {
        let fork = self.fork(base).await?;
        let index = TemporaryFile(self.scratch.join(format!("index-{:08x}", fastrand::u32(..))));
        let original = self.entry.join("index");
        let copy = index.0.clone();
        blocking::run(move || copy_index(&original, &copy).map_err(|error| Error::cannot_write(&copy, &error))).await?;
        let git = self.git.with("GIT_INDEX_FILE", &index.0);

        let mut new = git.paths(&["ls-files", "-z", "--others", "--exclude-standard"]).await?;
        let copies = self.copies_among(new.clone()).await?;
        // A repository inside the worktree is listed with a slash, and is no file.
        new.retain(|path| !copies.contains(path) && !path.as_os_str().as_encoded_bytes().ends_with(b"/"));
        if !new.is_empty() {
            // An entry with no times never matches its file, so git reads the file.
            let empty = git.text(&["hash-object", "-t", "blob", "--stdin"]).await?;
            git.bytes(&["update-index", "-z", "--index-info"], &path_list(&format!("100644 {empty}\t"), &new)).await?;
        }
        Ok(Comparison { git, fork, copies, _index: index })
    }

    /// Returns the latest commit that the base and the work have in common.
    async fn fork(&self, base: &str) -> Result<String> {
        let is_merging = super::repository::operation_in(&self.entry).await == Some("merge");
        let sides = match self.squashed_tip(base).await? {
            _ if is_merging => vec![base, "HEAD", "MERGE_HEAD"],
            Some(tip) => vec!["HEAD", base, tip],
            None => vec!["HEAD", base],
        };
        self.git.find(&[&["merge-base"], &sides[..]].concat()).await?.ok_or_else(|| {
            Error::new(Kind::WrongState, format!("{} has no commit in common with its base", self.worktree.path))
                .hint("look at it with `git log`")
        })
    }
}

impl Comparison {
    pub async fn diff(&self, options: &[&str]) -> Result<Vec<u8>> {
        self.git.bytes(&[&DIFF[..], options, &[&self.fork, "--"]].concat(), &[]).await
    }

    async fn files(&self, with_patches: bool) -> Result<Vec<ChangedFile>> {
        // One command, so that all three parts describe the same moment.
        let parts: &[&str] = if with_patches { &["--raw", "--numstat", "--patch"] } else { &["--raw", "--numstat"] };
        Ok(parse(&self.diff(parts).await?))
    }
}

/// Reads a diff that has the raw lines, then the counts, and then perhaps an empty field and the patches.
fn parse(output: &[u8]) -> Vec<ChangedFile> {
    let end = output.windows(2).position(|pair| pair == b"\0\0").map_or(output.len(), |at| at + 1);
    let mut patches = split_patches(output.get(end + 1..).unwrap_or_default()).into_iter();
    let listing: Vec<_> = fields(&output[..end]).collect();
    let (raw, counts) = listing.split_at(listing.len() / 3 * 2);

    let describe = |(change, counts): (RawChange, &&[u8])| {
        let counts = String::from_utf8_lossy(counts);
        let mut numbers = counts.split('\t').map(|number| number.parse().ok());
        // Git shows a file that has become a link, or the like, as one removed and one added.
        let (kind, patch_count) = match (&change.old, &change.new) {
            (None, _) => (ChangeKind::Added, 1),
            (_, None) => (ChangeKind::Deleted, 1),
            (Some(old), Some(new)) => {
                (ChangeKind::Modified, if old.mode.get(..2) == new.mode.get(..2) { 1 } else { 2 })
            }
        };
        let lines = numbers.next().flatten().zip(numbers.next().flatten());
        let patch = patches.by_ref().take(patch_count).flatten().collect();
        ChangedFile { path: change.path, kind, lines, patch }
    };
    raw_changes(&raw.join(&0)).into_iter().zip(counts).map(describe).collect()
}

/// Splits a patch at each file's header. A file's own lines all begin with a sign, so none looks like one.
fn split_patches(patch: &[u8]) -> Vec<Vec<u8>> {
    let mut patches: Vec<Vec<u8>> = Vec::new();
    for line in patch.split_inclusive(|byte| *byte == b'\n') {
        match patches.last_mut() {
            Some(last) if !line.starts_with(b"diff --git ") => last.extend(line),
            _ => patches.push(line.to_vec()),
        }
    }
    patches
}

/// Copies an index with its time, by which git knows the entries that were written too late to trust. This blocks.
pub(super) fn copy_index(original: &Path, copy: &Path) -> io::Result<()> {
    let mut original = match File::open(original) {
        Err(error) if error.kind() == ErrorKind::NotFound => return Ok(()),
        original => original?,
    };
    let found = original.metadata()?;
    let mut copy = File::create(copy)?;
    io::copy(&mut original, &mut copy)?;
    copy.set_permissions(found.permissions())?;
    copy.set_modified(found.modified()?)
}

#[cfg(test)]
mod fuzz {
    use super::*;

    #[test]
    fn each_file_of_a_diff_gets_a_piece_of_the_patch_that_no_other_gets() {
        let listing = ":100644 120000 1a 2b T\0a\0:000000 100644 00 3c A\0b\nc\0";
        let counts = "1\t1\ta\0-\t-\tb\nc\0";
        let patches = "diff --git a/a b/a\n-x\ndiff --git a/a b/a\n+y\ndiff --git a/b b/b\nBinary files differ\n";
        let samples = [format!("{listing}{counts}"), format!("{listing}{counts}\0{patches}")];
        grinta_fuzz::Target::new("git's diffs", samples).words("\0 \0\0 : \t é 000000").inputs(2000).run(|input, _| {
            let files = parse(input);
            let patch: Vec<u8> = files.iter().flat_map(|file| file.patch.iter().copied()).collect();
            assert!(patch.is_empty() || input.windows(patch.len()).any(|part| part == patch));
            assert!(files.iter().all(|file| !file.path.as_os_str().is_empty()));
            !files.is_empty()
        });
    }
}
