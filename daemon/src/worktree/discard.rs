//! Removing a worktree, its entry in the repository and its branch.
//!
//! Invariant: every step can be repeated, from wherever a crash or a failure left the last try. `git worktree remove`
//! is not like that: it refuses submodules, a half checkout, a moved repository and its own half-done work. So the
//! directory and the entry, which gitrepository-layout(5) describes, are removed here.

use std::fs;
use std::io::{self, ErrorKind};
use std::path::{Path, PathBuf};

use grinta_engine::Worktree;
use runner_core::crash::{self, Chore};

use super::{Checkout, Git};
use crate::blocking::{self, exists};
use crate::deletion::remove_tree;
use crate::error::{Error, Kind, Result};

impl Checkout {
    /// Whether the worktree is still at its path. If it is, no removal has changed anything yet.
    pub async fn is_in_place(&self) -> bool {
        exists(&self.worktree.path).await
    }
}

impl Git<'_> {
    /// Removes the worktree with whatever is in it, and gives notices of what had to stay. No git of this session may
    /// still be running.
    pub async fn discard(&self, checkout: &Checkout) -> Result<Vec<String>> {
        let Worktree { repository, path, branch, .. } = &checkout.worktree;
        // Under another name, so that nobody takes a half-deleted tree for the session's.
        let aside = PathBuf::from(format!("{path}.removing"));
        let moved = {
            let path = PathBuf::from(path);
            let aside = aside.clone();
            blocking::run(move || move_aside(&path, &aside))
        };
        moved.await.map_err(|error| self.cannot_remove(path, error))?;
        crash::chore(Chore::WorktreeMovedAside);

        let notice = match &checkout.git_directory {
            Some(git_directory) if exists(git_directory).await => self.unregister(git_directory, checkout).await?,
            None if let Some(why) = &checkout.unanswered => Some(format!(
                "git could not be run ({why}), so run `git worktree prune` and `git branch -D {branch}` in {repository}"
            )),
            Some(_) | None => Some(format!(
                "the repository is no longer at {repository}; if it was moved, run `git worktree prune` and \
                 `git branch -D {branch}` in it"
            )),
        };

        let doomed = aside.clone();
        let removed = blocking::run(move || remove_tree(&doomed)).await;
        removed.map_err(|error| self.cannot_remove(aside.display(), error))?;
        Ok(Vec::from_iter(notice))
    }

    /// Removes the worktree's entry and its branch. Gives a notice if the branch stays.
    async fn unregister(&self, git_directory: &Path, checkout: &Checkout) -> Result<Option<String>> {
        let Worktree { path, branch, .. } = &checkout.worktree;
        let reference = format!("refs/heads/{branch}");
        let entries = git_directory.join("worktrees");
        let name = Path::new(path).file_name().unwrap_or_default().to_string_lossy().into_owned();
        let lock = git_directory.join(format!("{reference}.lock"));
        let removed = blocking::run(move || remove_entries(&entries, &name)).await;
        removed.map_err(|error| self.cannot_remove(format!("the entry for {path} in its repository"), error))?;
        crash::chore(Chore::WorktreeUnregistered);

        let failed = |why| self.cannot_remove(format!("the branch {branch}"), why);
        let listed = self.run_on(git_directory, &["for-each-ref", "--format=at %(worktreepath)", &reference]).await;
        let listed = listed.map_err(failed)?;
        if let Some(elsewhere) = listed.strip_prefix("at ").filter(|checkout| !checkout.is_empty()) {
            return Ok(Some(format!("the branch {branch} is kept, since it is checked out in {elsewhere}")));
        }
        if checkout.is_unfinished && !listed.is_empty() {
            let history = self.run_on(git_directory, &["reflog", "show", "--format=%gs", &reference, "--"]).await;
            if history.map_err(failed)?.lines().next_back() != Some(&self.branch_note()) {
                return Ok(None);
            }
        }
        // A git that was killed leaves its lock, and no checkout is on this branch to have a use for one.
        let _ = blocking::run(move || fs::remove_file(lock)).await;
        if !listed.is_empty() {
            self.run_on(git_directory, &["branch", "-D", branch]).await.map_err(failed)?;
        }
        Ok(None)
    }

    fn cannot_remove(&self, what: impl std::fmt::Display, why: impl std::fmt::Display) -> Error {
        Error::new(Kind::WrongState, format!("cannot remove {what}: {why}"))
            .hint(format!("correct that, and repeat `grinta rm {}`", self.session))
    }
}

fn move_aside(path: &Path, aside: &Path) -> io::Result<()> {
    if path.symlink_metadata().is_err_and(|error| error.kind() == ErrorKind::NotFound) {
        return Ok(());
    }
    remove_tree(aside)?;
    fs::rename(path, aside)
}

/// Removes the entry of the worktree called `name`, which git may have followed with a number. One that leads to a
/// directory that exists is not that worktree's, or the user has moved it with git.
pub fn remove_entries(entries: &Path, name: &str) -> io::Result<()> {
    let entries = match fs::read_dir(entries) {
        Err(error) if error.kind() == ErrorKind::NotFound => return Ok(()),
        entries => entries?,
    };
    for entry in entries {
        let entry = entry?;
        let file_name = entry.file_name();
        let number = file_name.to_str().and_then(|file_name| file_name.strip_prefix(name));
        if !number.is_some_and(|number| number.bytes().all(|byte| byte.is_ascii_digit())) {
            continue;
        }
        let target = fs::read_to_string(entry.path().join("gitdir")).unwrap_or_default();
        let target = target.trim_end_matches('\n');
        if !(target.ends_with(".git") && entry.path().join(target).exists()) {
            remove_tree(&entry.path())?;
        }
    }
    Ok(())
}
