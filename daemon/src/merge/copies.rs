//! The files that were copied into a worktree, such as `.env`. They are the user's, and may hold secrets.
//!
//! Invariant: none of them reaches the base, whatever the agent has done to `.gitignore` or has committed.

use std::ffi::OsString;
use std::path::{Path, PathBuf};

use grinta_engine::branch::Obstacle;

use super::{Blocked, Halt, Repository};
use crate::blocking;
use crate::error::Result;
use crate::git::{self, path_list};
use crate::worktree::{INCLUDE_FILE, as_git_pattern};

/// These count as copies even if the agent or a set-up has copied them.
const DOTENV_PATTERNS: [&str; 4] = [".env", ".envrc", ".env.local", ".env.*.local"];
/// More paths are asked about in several commands, since a command line has a limit.
const PATHS_PER_COMMAND: usize = 200;

impl Repository {
    /// Returns those of `paths` that are untracked in the checkout that the worktree was made from, and that are among
    /// the files to copy or are `.env` files.
    pub(super) async fn copies_among(&self, mut paths: Vec<PathBuf>) -> Result<Vec<PathBuf>> {
        let Some(origin) = self.checkout_at(Path::new(&self.worktree.repository)).await else { return Ok(Vec::new()) };
        let top = origin.top.clone();
        let found = blocking::run(move || {
            paths.retain(|path| top.join(path).symlink_metadata().is_ok());
            (paths, top.join(INCLUDE_FILE).is_file())
        });
        let (present, has_include_file) = found.await;

        let mut list =
            Vec::from(["--literal-pathspecs", "ls-files", "-z", "--others", "--ignored"].map(OsString::from));
        let configured = self.copy_patterns.iter().map(|entry| as_git_pattern(entry));
        let patterns = DOTENV_PATTERNS.map(str::to_owned).into_iter().chain(configured);
        list.extend(patterns.map(|pattern| format!("--exclude={pattern}").into()));
        list.extend(has_include_file.then(|| format!("--exclude-from={INCLUDE_FILE}").into()));
        list.push("--".into());

        let mut copies = Vec::new();
        for some in present.chunks(PATHS_PER_COMMAND) {
            let arguments: Vec<_> = list.iter().cloned().chain(some.iter().map(OsString::from)).collect();
            copies.extend(git::paths(&self.git_in(&origin).bytes(&arguments, &[]).await?));
        }
        Ok(copies)
    }

    /// Takes the copies out of the index, where the agent may have put them, and returns them.
    pub(super) async fn unstage_copies(&self, fork: &str) -> Result<Vec<PathBuf>> {
        let added = ["diff-index", "--cached", "-z", "--name-only", "--no-renames", "--diff-filter=A", fork];
        let copies = self.copies_among(self.git.paths(&added).await?).await?;
        if !copies.is_empty() {
            self.git.bytes(&["update-index", "--force-remove", "-z", "--stdin"], &path_list("", &copies)).await?;
        }
        Ok(copies)
    }

    /// Fails if a commit that the base lacks has added a copy, even if a later one removed it.
    pub(super) async fn refuse_committed_copies(&self, base: &str) -> std::result::Result<(), Halt> {
        let log = ["log", "-z", "--format=", "--name-only", "--no-renames", "--no-show-signature", "-c"];
        let mut added = self.git.paths(&[&log[..], &["--diff-filter=A", "HEAD", "--not", base, "--"]].concat()).await?;
        added.sort();
        added.dedup();
        let copies = self.copies_among(added).await?;
        if copies.is_empty() {
            return Ok(());
        }
        let cause = "without --squash the base would get commits that hold your own untracked files:";
        Err(Blocked::in_files(Obstacle::Uncommittable, cause, copies).into())
    }
}
