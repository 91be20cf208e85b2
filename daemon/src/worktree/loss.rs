//! Whether discarding a worktree would lose work. Where git cannot tell, the answer is that it would.

use std::path::{Path, PathBuf};

use grinta_engine::Worktree;
use grinta_engine::branch::Merged;

use super::nested::{Nested, Repository};
use super::sandboxed::{LIST_DRIVERS, drivers_run_in, repositories_made_inside};
use super::{Checkout, Git};
use crate::blocking::{self, exists};
use crate::config::nested_program;
use crate::error::{Error, Kind, Result};

/// The beginnings of the reflog entries that make no commit.
const ONLY_MOVES: [&str; 3] = ["clone:", "checkout:", "reset:"];

impl Git<'_> {
    /// Refuses if discarding the worktree and its branch would lose anything but ignored files.
    pub async fn check_disposable(
        &self,
        checkout: &Checkout,
        merged: Option<&Merged>,
        has_sandbox: bool,
    ) -> Result<()> {
        let Worktree { repository, path, branch, .. } = &checkout.worktree;
        if let Some(why) = &checkout.unanswered {
            return Err(self.unknown(path, why));
        }
        let is_present = exists(path).await;
        if is_present && (checkout.git_directory.is_none() || !exists(Path::new(path).join(".git")).await) {
            let why = format!("{path} has lost its repository, {repository}, so git cannot tell what is in it");
            return Err(self.loss(why, &format!("if that was moved, run `git worktree repair {path}` in it")));
        }
        if is_present {
            self.check_files(&checkout.worktree, has_sandbox).await?;
        }

        let Some(git_directory) = &checkout.git_directory else { return Ok(()) };
        let own = format!("--exclude={branch}");
        let mut elsewhere = vec!["--not", &own, "--branches", "--remotes", "--tags"];
        // After a squash the base has the work and none of its commits. That counts while some branch has the squash.
        if let Some(Merged { commit, tip, .. }) = merged {
            let stray = self.run_on(git_directory, &[&["rev-list", "-n1", commit][..], &elsewhere].concat()).await;
            if stray.is_ok_and(|stray| stray.is_empty()) {
                elsewhere.push(tip);
            }
        }
        elsewhere.push("--");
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
                Err(self
                    .loss(format!("{commits} unmerged on the branch {branch}"), &self.merge_remedy(is_present, branch)))
            }
        }
    }

    async fn check_files(&self, worktree: &Worktree, has_sandbox: bool) -> Result<()> {
        let Worktree { path, branch, .. } = worktree;
        let unknown = |why: String| self.unknown(path, &why);
        let entry = self.run(path, &["rev-parse", "--absolute-git-dir"]).await.map_err(unknown)?;
        let entry = PathBuf::from(entry);
        let options = if has_sandbox { self.precautions(worktree, &entry).await? } else { Vec::new() };
        let changes = self.changes(path, &options).await.map_err(unknown)?;
        if changes > 0 {
            return Err(self.loss(format!("{changes} uncommitted in {path}"), &self.merge_remedy(true, branch)));
        }

        if exists(entry.join("locked")).await {
            return Err(self.loss(format!("{path} is locked"), &format!("run `git worktree unlock {path}`")));
        }
        self.check_nested(path, entry, &options).await
    }

    /// Returns the options with which git can look at a worktree that was written in a sandbox, or fails if it cannot.
    async fn precautions(
        &self,
        Worktree { repository, path, base, .. }: &Worktree,
        entry: &Path,
    ) -> Result<Vec<String>> {
        let mut modules = None;
        if let Some(base) = base {
            let found = self.run(path, &["cat-file", "-e", &format!("{}:.gitmodules", base.commit)]).await;
            modules = found.ok().map(|_| entry.join("modules"));
        }
        let top = PathBuf::from(path);
        if let Some(made) = blocking::run(move || repositories_made_inside(&top, modules.as_deref())).await.first() {
            let why = format!("{path}/{} may be a repository that was made in the sandbox", made.display());
            return Err(self.loss(why, "git does not look into that from outside, so move or delete it"));
        }
        let drivers = self.ask(path, &LIST_DRIVERS).await.map_err(|why| self.unknown(path, &why))?;
        Ok(drivers_run_in(repository, &drivers.unwrap_or_default()))
    }

    /// Checks the submodules, clones and worktrees inside the worktree, even those that it ignores. `entry` is the
    /// worktree's directory in its repository.
    async fn check_nested(&self, path: &str, entry: PathBuf, options: &[String]) -> Result<()> {
        let root = PathBuf::from(path);
        let nested = blocking::run(move || Nested::find(&root, &entry)).await.map_err(|error| {
            let unread = error.path().unwrap_or(Path::new(path)).display();
            let cause = error.io_error().map_or_else(|| error.to_string(), ToString::to_string);
            self.loss(format!("{unread} cannot be read, and may hold a repository: {cause}"), "make it readable")
        })?;
        for checkout in &nested.checkouts {
            let shown = checkout.display().to_string();
            let root = PathBuf::from(path);
            let inner = checkout.clone();
            if let Some(setting) = blocking::run(move || nested_program(&root, &inner)).await {
                let why = format!("git cannot look at {shown} without running the program in its `{setting}`");
                return Err(self.loss(why, "remove that setting"));
            }
            let changes = self.changes(checkout, options).await.map_err(|why| self.unknown(&shown, &why))?;
            if changes > 0 {
                return Err(self.loss(format!("{changes} uncommitted in {shown}"), "commit and push it"));
            }
        }
        for Repository { description, git_directory } in &nested.repositories {
            if self.has_unpushed(git_directory).await.map_err(|why| self.unknown(description, &why))? {
                let why = format!("{description} has commits that no remote has");
                return Err(self.loss(why, "push them, or move it out of the worktree"));
            }
        }
        Ok(())
    }

    /// Whether a repository has a commit or a stash that no remote is known to have.
    async fn has_unpushed(&self, git_directory: &Path) -> std::result::Result<bool, String> {
        // A submodule's config may name a checkout that is gone.
        let git =
            async |arguments: &[&str]| self.run_on(git_directory, &[&["--work-tree=."], arguments].concat()).await;
        let any_commit = ["rev-list", "-n1", "--ignore-missing", "HEAD", "--all", "--not", "--remotes"];
        if git(&[&any_commit[..], &["--"]].concat()).await?.is_empty() {
            return Ok(false);
        }
        if !git(&[&any_commit[..], &["--tags", "--"]].concat()).await?.is_empty() {
            return Ok(true);
        }
        // Only tags hold those commits, and git does not record where a tag came from. They were fetched, unless
        // something has been committed here.
        let history = git(&["log", "--walk-reflogs", "--format=%gs", "HEAD", "--"]).await?;
        Ok(!history.lines().all(|entry| ONLY_MOVES.iter().any(|action| entry.starts_with(action))))
    }

    fn merge_remedy(&self, is_present: bool, branch: &str) -> String {
        if is_present { format!("`grinta merge {}`", self.session) } else { format!("`git merge {branch}`") }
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
