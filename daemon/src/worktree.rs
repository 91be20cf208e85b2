//! A git worktree and branch of a session's own, so that it can work beside others.

use std::ffi::OsString;
use std::path::{Path, PathBuf};
use std::time::Duration;

use grinta_engine::Worktree;

use crate::daemon::Daemon;
use crate::error::{Error, Kind, Result};
use crate::layout::workspace_folder;
use crate::processes::Errand;
use crate::setup::Environment;

/// Enough to check out a very large repository.
const GIT_TIMEOUT: Duration = Duration::from_secs(600);

/// Runs git with a session's environment.
pub struct Git<'a> {
    pub daemon: &'a Daemon,
    pub environment: &'a Environment,
}

pub struct Created {
    pub worktree: Worktree,
    /// The place in it that stands for the directory that was asked for.
    pub workspace: PathBuf,
    pub notices: Vec<String>,
}

impl Git<'_> {
    async fn run(&self, directory: impl AsRef<Path>, arguments: &[&str]) -> std::result::Result<String, String> {
        // Set by a hook that runs `grinta`, these would aim every command at the hook's repository.
        let git = ["env", "-u", "GIT_DIR", "-u", "GIT_WORK_TREE", "-u", "GIT_INDEX_FILE", "git"];
        let argv = git.iter().chain(arguments).map(OsString::from).collect();
        let (directory, environment) = (directory.as_ref(), self.environment);
        let errand = Errand { label: "git", argv, directory, environment, input: &[], timeout: GIT_TIMEOUT };
        Ok(errand.run(&self.daemon.supervisor).await?.trim_end_matches('\n').to_owned())
    }

    /// Checks out HEAD of the repository around `origin`, on a new branch.
    pub async fn create_worktree(&self, origin: &Path, id: &str) -> Result<Created> {
        let refuse = |why: String| {
            let message = format!("cannot make a worktree from {}: {why}", origin.display());
            Error::invalid(message, "--worktree needs git, and a repository with at least one commit")
        };
        let repository = self.run(origin, &["rev-parse", "--show-toplevel"]).await.map_err(refuse)?;
        let data = self.environment.get("XDG_DATA_HOME").map(PathBuf::from).filter(|path| path.is_absolute());
        let data = data.or_else(|| Some(self.environment.home()?.join(".local/share")));
        let data = data.ok_or_else(|| Error::invalid("there is no home directory", "set XDG_DATA_HOME"))?;
        let root = data.join("grinta/worktrees").join(workspace_folder(&repository)).join(id);
        if root.starts_with(&repository) {
            let message = format!("worktrees go in {}, which is inside this repository", data.display());
            return Err(Error::invalid(message, "set XDG_DATA_HOME to a directory outside it"));
        }
        let worktree =
            Worktree { repository, path: root.to_string_lossy().into_owned(), branch: format!("grinta/{id}") };
        // It is there already if a daemon died while it served this same request.
        if !root.join(".git").exists() {
            let add = ["worktree", "add", "--quiet", "-B", &worktree.branch, &worktree.path, "HEAD"];
            if let Err(why) = self.run(&worktree.repository, &add).await {
                // Git keeps both the worktree and the branch when it is a hook that failed.
                self.abandon(Some(&worktree), id).await;
                return Err(refuse(why));
            }
        }

        let mut notices = vec![format!("working in {}, on the branch {}", worktree.path, worktree.branch)];
        if self.changes(&worktree.repository).await.is_ok_and(|changes| changes > 0) {
            notices.push(format!("the uncommitted changes in {} are not in it", worktree.repository));
        }
        let inside = origin.strip_prefix(&worktree.repository).map(|inside| root.join(inside));
        Ok(Created { workspace: inside.ok().filter(|path| path.is_dir()).unwrap_or(root), worktree, notices })
    }

    /// Removes the worktree of a session that could not be created, if it got one, unless it holds work.
    pub async fn abandon(&self, worktree: Option<&Worktree>, id: &str) {
        // A shutdown could cut the removal short, and the client repeats its request to the next daemon.
        if let Some(worktree) = worktree
            && !self.daemon.closing.is_cancelled()
            && self.check_disposable(worktree, id).await.is_ok()
            && let Err(error) = self.remove_worktree(worktree, false).await
        {
            tracing::warn!(path = worktree.path, error, "a worktree with no session could not be removed");
        }
    }

    async fn changes(&self, directory: &str) -> std::result::Result<usize, String> {
        let status =
            ["--no-optional-locks", "status", "--porcelain", "--untracked-files=normal", "--ignore-submodules=none"];
        Ok(self.run(directory, &status).await?.lines().count())
    }

    /// Refuses if removing the worktree and its branch would lose anything but ignored files.
    pub async fn check_disposable(&self, worktree: &Worktree, id: &str) -> Result<()> {
        let Worktree { repository, path, branch } = worktree;
        let refuse = |why: String| {
            Error::new(Kind::WrongState, format!("session {id} has work that would be lost: {why}"))
                .hint(format!("commit it and `git merge {branch}`, or discard it with `grinta rm --force {id}`"))
        };
        let unknown = |why: String| refuse(format!("git cannot tell what is in {path}: {why}"));
        let present = Path::new(path).exists();
        if !present && !Path::new(repository).exists() {
            return Ok(());
        }
        let changes = if present { self.changes(path).await.map_err(unknown)? } else { 0 };
        if changes > 0 {
            return Err(refuse(format!("{changes} uncommitted in {path}")));
        }
        // The agent may have left the branch for a detached HEAD.
        let (directory, head) = if present { (path, "HEAD") } else { (repository, branch.as_str()) };
        let own = format!("--exclude={branch}");
        let count = [
            "rev-list",
            "--count",
            "--ignore-missing",
            head,
            branch,
            "--not",
            &own,
            "--branches",
            "--remotes",
            "--tags",
            "--",
        ];
        match self.run(directory, &count).await.map_err(unknown)?.as_str() {
            "0" => Ok(()),
            commits => Err(refuse(format!("{commits} unmerged on the branch {branch}"))),
        }
    }

    /// Without `force`, git itself refuses if a change has come since the check.
    pub async fn remove_worktree(&self, worktree: &Worktree, force: bool) -> std::result::Result<(), String> {
        let Worktree { repository, path, branch } = worktree;
        if !Path::new(repository).exists() && !Path::new(path).exists() {
            return Ok(());
        }
        let remove = [&["worktree", "remove"][..], if force { &["--force", "--force"] } else { &[] }, &[path]].concat();
        let removed = self.run(repository, &remove).await;
        if Path::new(path).exists() {
            return removed.map(drop);
        }
        let exists = !self.run(repository, &["branch", "--list", branch]).await?.is_empty();
        if exists { self.run(repository, &["branch", "-D", branch]).await.map(drop) } else { Ok(()) }
    }
}
