//! Committing what is in a session's worktree, on the session's own branch.
//!
//! Invariant: no other branch gains a commit, and every refusal but a hook's comes before anything is changed.

use grinta_engine::branch::Obstacle;
use runner_core::Exit;

use super::repository::operation_in;
use super::{Blocked, Halt, Repository, name_files};
use crate::error::Result;
use crate::git::all_paths_but;

/// Who makes the commits of a user who has told git no name.
const FALLBACK_NAME: &str = "Grinta";
const FALLBACK_EMAIL: &str = "grinta@localhost";

pub struct CommitOptions<'a> {
    pub message: &'a str,
    /// Whether the repository's commit hooks run.
    pub runs_hooks: bool,
    /// Whether the branch's own commits will reach the base, which after a squash they do not.
    pub keeps_history: bool,
}

impl Repository {
    /// Makes sure that git has a name to commit under.
    pub async fn find_identity(&mut self, notices: &mut Vec<String>) -> Result<()> {
        for identity in ["GIT_AUTHOR_IDENT", "GIT_COMMITTER_IDENT"] {
            if self.git.output(&["var", identity], &[]).await?.exit != Exit::Code(0) {
                self.git = (self.git.with("GIT_AUTHOR_NAME", FALLBACK_NAME).with("GIT_AUTHOR_EMAIL", FALLBACK_EMAIL))
                    .with("GIT_COMMITTER_NAME", FALLBACK_NAME)
                    .with("GIT_COMMITTER_EMAIL", FALLBACK_EMAIL);
                notices.push(format!("git has no user.name and user.email, so commits are made as {FALLBACK_NAME}"));
                break;
            }
        }
        Ok(())
    }

    /// Commits the work, and returns the tip of the session's branch. `base` is the commit that the base is at.
    pub async fn commit_work(
        &self,
        base: &str,
        options: CommitOptions<'_>,
        notices: &mut Vec<String>,
    ) -> std::result::Result<String, Halt> {
        let operation = operation_in(&self.entry).await;
        // A merge is concluded by the commit. It is how a conflict is handed to the agent.
        if let Some(operation) = operation.filter(|operation| *operation != "merge") {
            let message = format!("the worktree is in the middle of a {operation}, which must be finished or aborted");
            return Err(Blocked::new(Obstacle::Uncommittable, message).into());
        }
        self.refuse_repositories_made_inside().await?;
        let comparison = self.compare(base).await?;
        let unresolved = self.unresolved(&comparison).await?;
        if !unresolved.is_empty() {
            return Err(Blocked::in_files(Obstacle::Conflict, "conflicts are still unresolved in", unresolved).into());
        }
        self.refuse_inner_work(&comparison).await?;
        if options.keeps_history {
            self.refuse_committed_copies(base).await?;
        }
        self.return_to_branch(notices).await?;

        let pathspecs = all_paths_but(&comparison.copies);
        self.git.bytes(&["add", "--all", "--pathspec-from-file=-", "--pathspec-file-nul"], &pathspecs).await?;
        let copies = [self.unstage_copies(&comparison.fork).await?, comparison.copies.clone()].concat();
        if !copies.is_empty() {
            notices.push(format!("the copies of your own untracked files are left out: {}", name_files(&copies)));
        }

        let unchanged = ["diff-index", "--cached", "--quiet", "--ignore-submodules=none", "HEAD", "--"];
        if operation.is_some() || self.git.find(&unchanged).await?.is_none() {
            self.commit_index(&options).await?;
            // A hook may have staged more.
            self.refuse_repositories_made_inside().await?;
            if options.keeps_history {
                self.refuse_committed_copies(base).await?;
            }
        }
        Ok(self.git.text(&["rev-parse", "HEAD"]).await?)
    }

    /// Puts the worktree back on the session's branch, if the agent has left it. No file changes.
    async fn return_to_branch(&self, notices: &mut Vec<String>) -> std::result::Result<(), Halt> {
        let branch = &self.worktree.branch;
        let reference = format!("refs/heads/{branch}");
        let present = self.git.find(&["symbolic-ref", "--quiet", "HEAD"]).await?;
        if present.as_ref() == Some(&reference) {
            return Ok(());
        }
        let place = match &present {
            Some(other) => format!("the branch {}", other.trim_start_matches("refs/heads/")),
            None => "a detached HEAD".to_owned(),
        };
        let tip = self.git.commit(&reference).await?;
        if let Some(tip) = &tip
            && !self.git.is_ancestor(tip, "HEAD").await?
        {
            let message = format!("the worktree is on {place}, which lacks some commits of its own branch, {branch}");
            return Err(Blocked::new(Obstacle::Uncommittable, message).into());
        }
        // The branch may have been made a symbolic ref, through which the commit would move another.
        self.git.text(&["update-ref", "--no-deref", &reference, "HEAD", &tip.unwrap_or_default()]).await?;
        self.git.text(&["symbolic-ref", "HEAD", &reference]).await?;
        notices.push(format!("the worktree was on {place}; its work is now on {branch}"));
        Ok(())
    }

    async fn commit_index(&self, options: &CommitOptions<'_>) -> std::result::Result<(), Halt> {
        let commit = ["commit", "--quiet", "--cleanup=whitespace", "--file=-"];
        let message = options.message.as_bytes();
        let output = if options.runs_hooks {
            self.git.output_with_hooks(&commit, message).await?
        } else {
            self.git.output(&commit, message).await?
        };
        match output.exit {
            Exit::Code(0) => Ok(()),
            // Git's own failures, such as a key that cannot sign, exit with 128.
            Exit::Code(1) if options.runs_hooks => {
                let message = "a commit hook refuses the work (--no-verify skips the hooks)";
                Err(Blocked { output: output.stderr, ..Blocked::new(Obstacle::Uncommittable, message) }.into())
            }
            _ if options.runs_hooks && self.git.has_sandbox() && self.git.signs_commits().await? => {
                let hint = "the sandbox has no key to sign with; `--no-verify` commits outside it, without the hooks";
                Err(self.git.failure(&commit, &output).hint(hint).into())
            }
            _ => Err(self.git.failure(&commit, &output).into()),
        }
    }
}
