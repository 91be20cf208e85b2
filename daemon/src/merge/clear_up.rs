//! Removing what a merge leaves in the repository, however far it came.
//!
//! Invariant: every step can be repeated, and none runs before the merge's processes are proved gone.

use std::fs;
use std::path::PathBuf;
use std::time::Duration;

use super::Repository;
use super::index_lock::IndexLock;
use super::repository::{git_directories, operation_in};
use crate::blocking;
use crate::deletion::remove_if_present;
use crate::error::{Error, Result};
use crate::git::all_paths_but;

/// A ref's lock that stays empty for this long is not that of a git which is running.
const EMPTY_LOCK_PATIENCE: Duration = Duration::from_secs(1);

impl Repository {
    /// Lets go of the index of whichever checkout the session has locked.
    pub async fn unlock(&self) -> Result<()> {
        let common = self.common.clone();
        let session = self.session.clone();
        blocking::run(move || {
            git_directories(&common).try_for_each(|directory| {
                IndexLock::new(&directory, &session).release().map_err(|error| Error::cannot_write(&directory, &error))
            })
        })
        .await
    }

    /// Removes the locks and the checkout aside.
    pub async fn clear_up(&self) -> Result<()> {
        self.unlock().await?;
        self.remove_aside().await
    }

    /// Removes the locks that a git which was killed has left on the session's own worktree and branch.
    pub async fn remove_own_stale_locks(&self) {
        if !self.has_worktree {
            return;
        }
        let branch = self.common.join(format!("refs/heads/{}.lock", self.worktree.branch));
        let in_entry =
            ["index.lock", "HEAD.lock", "ORIG_HEAD.lock", "AUTO_MERGE.lock"].map(|name| self.entry.join(name));
        let locks: Vec<PathBuf> = in_entry.into_iter().chain([branch]).collect();
        blocking::run(move || {
            for lock in locks {
                // Git names a lock that stays, at the next merge.
                let _ = remove_if_present(&lock);
            }
        })
        .await;
    }

    /// Puts the worktree back at its last commit, if the base was merged into it only in part.
    pub async fn undo_half_handover(&self, notices: &mut Vec<String>) -> Result<()> {
        // Git writes MERGE_HEAD last.
        let is_whole = operation_in(&self.entry).await.is_some();
        let status = ["status", "--porcelain", "--untracked-files=normal", "--ignore-submodules=all"];
        if !self.has_worktree || is_whole || self.git.text(&status).await?.is_empty() {
            return Ok(());
        }
        let new = self.git.paths(&["ls-files", "-z", "--others", "--exclude-standard"]).await?;
        let pathspecs = all_paths_but(&self.copies_among(new).await?);
        // The user may have edited a file since, so nothing is thrown away.
        let label = format!("--message=half of a merge into {}", self.worktree.branch);
        let stash = ["stash", "push", "--include-untracked", &label, "--pathspec-from-file=-", "--pathspec-file-nul"];
        self.git.text(&["reset", "--quiet"]).await?;
        self.git.bytes(&stash, &pathspecs).await?;
        notices.push("the base was merged into the worktree only in part; that part is in `git stash list`".to_owned());
        Ok(())
    }
}

/// Removes a ref's lock, if it was left by the git that was moving the base to `commit`.
pub(super) async fn remove_stale_lock(lock: PathBuf, commit: &str) {
    let read = async || {
        let lock = lock.clone();
        blocking::run(move || fs::read_to_string(lock).ok()).await
    };
    let mut content = read().await;
    if content.as_deref() == Some("") {
        tokio::time::sleep(EMPTY_LOCK_PATIENCE).await;
        content = read().await;
    }
    if content.is_some_and(|content| content.is_empty() || content.trim_end() == commit) {
        let _ = blocking::run(move || fs::remove_file(lock)).await;
    }
}
