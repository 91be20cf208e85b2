//! Whether discarding a worktree would lose work. Where git cannot tell, the answer is that it would.

use std::path::Path;

use grinta_engine::Worktree;

use super::{Checkout, Git, exists};
use crate::error::{Error, Kind, Result};

/// Prints the path of a submodule with a commit or a stash that only its own repository has. That repository is kept
/// in the worktree's entry, and goes with it.
const FIND_UNPUSHED: &str = r#"commits=$(git rev-list -n1 HEAD --all --not --remotes --tags) &&
{ [ -z "$commits" ] || printf '%s\n' "$displaypath"; }"#;

impl Git<'_> {
    /// Refuses if discarding the worktree and its branch would lose anything but ignored files.
    pub async fn check_disposable(&self, checkout: &Checkout) -> Result<()> {
        let Worktree { repository, path, branch } = &checkout.worktree;
        let is_present = exists(path).await;
        if is_present && (checkout.git_directory.is_none() || !exists(Path::new(path).join(".git")).await) {
            let why = format!("{path} has lost its repository, {repository}, so git cannot tell what is in it");
            return Err(self.loss(why, &format!("if that was moved, run `git worktree repair {path}` in it")));
        }
        if is_present {
            self.check_files(&checkout.worktree).await?;
        }

        let Some(git_directory) = &checkout.git_directory else { return Ok(()) };
        let own = format!("--exclude={branch}");
        let elsewhere = ["--not", &own, "--branches", "--remotes", "--tags", "--"];
        let counted = if is_present {
            // The agent may have left the branch for a detached HEAD.
            self.run(path, &[&["rev-list", "--count", "--ignore-missing", "HEAD", branch][..], &elsewhere].concat())
                .await
        } else {
            self.run_on(git_directory, &[&["rev-list", "--count", "--ignore-missing", branch][..], &elsewhere].concat())
                .await
        };
        match counted.map_err(|why| self.unknown(path, &why))?.as_str() {
            "0" => Ok(()),
            commits => {
                Err(self.loss(format!("{commits} unmerged on the branch {branch}"), &format!("`git merge {branch}`")))
            }
        }
    }

    async fn check_files(&self, Worktree { path, branch, .. }: &Worktree) -> Result<()> {
        let unknown = |why: String| self.unknown(path, &why);
        let changes = self.changes(path).await.map_err(unknown)?;
        if changes > 0 {
            return Err(
                self.loss(format!("{changes} uncommitted in {path}"), &format!("commit it and `git merge {branch}`"))
            );
        }

        let entry = self.run(path, &["rev-parse", "--git-dir"]).await.map_err(unknown)?;
        if exists(Path::new(path).join(entry).join("locked")).await {
            return Err(self.loss(format!("{path} is locked"), &format!("run `git worktree unlock {path}`")));
        }

        if !exists(Path::new(path).join(".gitmodules")).await {
            return Ok(());
        }
        let unpushed = self.run(path, &["submodule", "foreach", "--quiet", "--recursive", FIND_UNPUSHED]).await;
        match unpushed.map_err(unknown)?.lines().next() {
            Some(submodule) => {
                Err(self.loss(format!("the submodule {submodule} has commits that no remote has"), "push them"))
            }
            None => Ok(()),
        }
    }

    fn unknown(&self, path: &str, why: &str) -> Error {
        self.loss(format!("git cannot tell what is in {path}: {why}"), "look at it with `git status`")
    }

    fn loss(&self, why: String, remedy: &str) -> Error {
        let id = self.session;
        Error::new(Kind::WrongState, format!("session {id} has work that would be lost: {why}"))
            .hint(format!("{remedy}, or discard it with `grinta rm --force {id}`"))
    }
}
