//! Merging the work with the base in a checkout of its own, where the result can be checked.
//!
//! Invariant: that checkout is on no branch, and its path follows from the worktree's. So making it moves nothing, and
//! any daemon can remove it.

use std::path::PathBuf;

use grinta_engine::branch::Obstacle;
use runner_core::Exit;

use super::{Base, Blocked, Git, Halt, Repository};
use crate::deletion::remove_tree;
use crate::error::{Error, Kind, Result};
use crate::git::as_text;
use crate::{blocking, worktree};

/// A merge that commits nothing, whatever the user's settings say.
const MERGE: [&str; 9] = [
    "-c",
    "rerere.enabled=false",
    "-c",
    "merge.autoStash=false",
    "merge",
    "--no-ff",
    "--no-commit",
    "--no-verify-signatures",
    "--no-overwrite-ignore",
];

/// What the base gains.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Style {
    /// The branch's commits, and a merge commit unless the base has stood still.
    Merge,
    /// One commit with all the work.
    Squash,
}

impl Repository {
    /// Returns where the checkout aside is made.
    pub fn aside(&self) -> PathBuf {
        format!("{}.merging", self.worktree.path).into()
    }

    /// Merges `tip` with the base at `from`, and returns the resulting commit, which is then checked out aside. Returns
    /// `None` if the base would gain nothing.
    pub async fn merge_aside(
        &self,
        base: &Base,
        from: &str,
        tip: &str,
        style: Style,
        message: &str,
    ) -> std::result::Result<Option<String>, Halt> {
        let squashed = self.squashed_tip(from).await?;
        if squashed == Some(tip) || self.git.is_ancestor(tip, from).await? {
            return Ok(None);
        }
        if style == Style::Merge && self.git.is_ancestor(from, tip).await? {
            self.check_out_aside(tip).await?;
            return Ok(Some(tip.to_owned()));
        }

        let tree_before = self.git.text(&["rev-parse", &format!("{from}^{{tree}}")]).await?;
        let start = match squashed {
            // This commit is only a means of telling git which work the base has.
            Some(old) => self.git.text(&["commit-tree", "-m", "base", "-p", from, "-p", old, &tree_before]).await?,
            None => from.to_owned(),
        };
        let git = self.check_out_aside(&start).await?;
        let conflicts = merge(&git, tip).await?;
        if !conflicts.is_empty() {
            let cause = format!("the work conflicts with {} in", base.name);
            return Err(Blocked { needs_base: true, ..Blocked::in_files(Obstacle::Conflict, &cause, conflicts) }.into());
        }
        let tree = git.text(&["write-tree"]).await?;
        if tree == tree_before {
            return Ok(None);
        }

        let mut commit = vec!["commit-tree", "-p", from];
        if style == Style::Merge {
            commit.extend(["-p", tip]);
        }
        if git.signs_commits().await? {
            commit.push("-S");
        }
        commit.push(&tree);
        let commit = as_text(&git.bytes(&commit, format!("{}\n", message.trim_end()).as_bytes()).await?);
        git.text(&["reset", "--quiet", &commit, "--"]).await?;
        Ok(Some(commit))
    }

    async fn check_out_aside(&self, commit: &str) -> Result<Git> {
        self.remove_aside().await?;
        let aside = self.aside();
        self.git.text(&["worktree", "add", "--quiet", "--detach", &aside.to_string_lossy(), commit]).await?;
        let lost = || Error::new(Kind::WrongState, format!("{} was removed during the merge", aside.display()));
        Ok(self.git_in(&self.checkout_at(&aside).await.ok_or_else(lost)?))
    }

    /// Removes the checkout aside and its entry in the repository, however little of them there is.
    pub(super) async fn remove_aside(&self) -> Result<()> {
        let aside = self.aside();
        let entries = self.common.join("worktrees");
        blocking::run(move || {
            let name = aside.file_name().unwrap_or_default().to_string_lossy();
            let removed = remove_tree(&aside).and_then(|()| worktree::remove_entries(&entries, &name));
            removed.map_err(|error| {
                Error::new(Kind::WrongState, format!("cannot remove {}: {error}", aside.display()))
                    .hint("remove it yourself, and run `git worktree prune`")
            })
        })
        .await
    }

    /// Begins to merge the base into the session's own worktree, so that its agent sees what the merge saw.
    pub async fn bring_base_in(&self, base: &Base) -> Result<()> {
        merge(&self.git, &base.reference()).await.map(|_conflicts| ())
    }
}

/// Merges `other` into a checkout's files, and returns those that conflict.
async fn merge(git: &Git, other: &str) -> Result<Vec<PathBuf>> {
    let arguments = [&MERGE[..], &[other]].concat();
    let output = git.output(&arguments, &[]).await?;
    if output.exit == Exit::Code(0) {
        return Ok(Vec::new());
    }
    let mut conflicts =
        git.paths(&["diff-files", "-z", "--name-only", "--diff-filter=U", "--ignore-submodules=dirty"]).await?;
    conflicts.dedup();
    if conflicts.is_empty() { Err(git.failure(&arguments, &output)) } else { Ok(conflicts) }
}
