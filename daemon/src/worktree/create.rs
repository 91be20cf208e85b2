//! Making a worktree. It always gets a directory and a branch that did not exist, so that no half checkout is taken
//! for a whole one, and discarding it again can lose nobody's work.

use std::path::{Path, PathBuf};

use grinta_engine::Worktree;
use runner_core::crash::{self, Chore};

use super::{Checkout, Git, exists};
use crate::error::{Error, Result};
use crate::layout::workspace_folder;
use crate::{blocking, linux};

/// A worktree that is whole, and on disk.
pub struct CheckedOut {
    pub worktree: Worktree,
    /// The place in it that stands for the directory that was asked for.
    pub workspace: PathBuf,
    pub notices: Vec<String>,
}

impl Git<'_> {
    /// Chooses the directory and the branch for a worktree of the repository around `origin`, and makes nothing.
    pub async fn plan(&self, origin: &Path) -> Result<Checkout> {
        let refuse = |why| refusal(origin, why);
        let repository = self.run(origin, &["rev-parse", "--show-toplevel"]).await.map_err(refuse)?;
        let common = self.run(&repository, &["rev-parse", "--git-common-dir"]).await.map_err(refuse)?;
        let git_directory = Some(Path::new(&repository).join(common));

        let data = self.data_directory()?;
        let parent = data.join("grinta/worktrees").join(workspace_folder(&repository));
        if parent.starts_with(&repository) {
            let message = format!("worktrees go in {}, which is inside this repository", data.display());
            return Err(Error::invalid(message, "set XDG_DATA_HOME to a directory outside it"));
        }

        // An idempotency key gives the same id in every state directory, so the name may have been used.
        let mut name = self.session.to_string();
        let mut tries = 1;
        loop {
            let path = parent.join(&name).to_string_lossy().into_owned();
            let branch = format!("grinta/{name}");
            let listed = self.run(&repository, &["branch", "--list", &branch]).await.map_err(refuse)?;
            if listed.is_empty() && !exists(&path).await {
                return Ok(Checkout { worktree: Worktree { repository, path, branch }, git_directory });
            }
            tries += 1;
            name = format!("{}-{tries}", self.session);
        }
    }

    fn data_directory(&self) -> Result<PathBuf> {
        let named = self.environment.get("XDG_DATA_HOME").map(PathBuf::from).filter(|path| path.is_absolute());
        let data = named.or_else(|| Some(self.environment.home()?.join(".local/share")));
        data.ok_or_else(|| Error::invalid("there is no home directory", "set XDG_DATA_HOME"))
    }

    /// Checks out `HEAD` as planned. A failure may leave part of it, which [`Self::discard`] removes.
    pub async fn check_out(&self, checkout: Checkout, origin: &Path) -> Result<CheckedOut> {
        let worktree = checkout.worktree;
        let add = ["worktree", "add", "--quiet", "-b", &worktree.branch, &worktree.path, "HEAD"];
        self.run(&worktree.repository, &add).await.map_err(|why| refusal(origin, why))?;

        let root = PathBuf::from(&worktree.path);
        let inside = root.join(origin.strip_prefix(&worktree.repository).unwrap_or(Path::new("")));
        let workspace = blocking::run(move || {
            // Git does not sync a checkout, and after a power cut the session would go on in emptied files.
            linux::sync_file_system(&root).map_err(|error| Error::cannot_write(&root, &error))?;
            Ok::<_, Error>(if inside.is_dir() { inside } else { root })
        });
        let workspace = workspace.await?;
        crash::chore(Chore::WorktreeCheckedOut);

        let mut notices = vec![format!("working in {}, on the branch {}", worktree.path, worktree.branch)];
        if self.changes(&worktree.repository).await.is_ok_and(|changes| changes > 0) {
            notices.push(format!("the uncommitted changes in {} are not in it", worktree.repository));
        }
        Ok(CheckedOut { worktree, workspace, notices })
    }
}

fn refusal(origin: &Path, why: String) -> Error {
    let message = format!("cannot make a worktree from {}: {why}", origin.display());
    Error::invalid(
        message,
        "--worktree needs git and a repository with at least one commit, whose post-checkout hook does not fail",
    )
}
