//! Work in a repository inside the worktree. A commit holds only the id of such a repository's commit.
//!
//! Invariant: the base never comes to name a commit that exists only in the worktree, and so would go with it.

use std::path::PathBuf;

use grinta_engine::branch::Obstacle;

use super::changes::Comparison;
use super::{Blocked, Halt, Repository};
use crate::blocking;
use crate::config::nested_program;
use crate::git::{fields, path, raw_changes, submodule_paths};

impl Repository {
    /// Fails if a submodule or a clone in the worktree holds work that a merge would leave behind.
    pub(super) async fn refuse_inner_work(&self, comparison: &Comparison) -> Result<(), Halt> {
        let refuse = |cause, files: Vec<PathBuf>| {
            if files.is_empty() { Ok(()) } else { Err(Blocked::in_files(Obstacle::Uncommittable, cause, files)) }
        };

        let untracked = self.git.bytes(&["ls-files", "-z", "--others", "--exclude-standard"], &[]).await?;
        let clones = fields(&untracked).filter_map(|name| name.strip_suffix(b"/")).map(path).collect();
        refuse("a commit cannot hold a git repository that is not a submodule:", clones)?;

        refuse("git would run a program that is named in the config of", self.submodules_with_programs().await?)?;

        let status = ["status", "--porcelain=2", "-z", "--no-renames", "--ignore-submodules=none", "-unormal"];
        let status = self.git.bytes(&status, &[]).await?;
        refuse(
            "there are uncommitted changes in the submodule",
            fields(&status).filter_map(dirty_submodule).collect(),
        )?;

        let mut unpushed = Vec::new();
        for change in raw_changes(&comparison.diff(&["--raw"]).await?) {
            // One that is not checked out can have no commits of its own.
            let is_present = blocking::exists(self.top().join(&change.path).join(".git")).await;
            if change.new.is_some_and(|new| new.is_submodule()) && is_present {
                let only_here = ["rev-list", "-n1", "HEAD", "--not", "--remotes", "--"];
                if !self.git.in_submodule(&change.path).text(&only_here).await?.is_empty() {
                    unpushed.push(change.path);
                }
            }
        }
        Ok(refuse("no remote has the commits of the submodule", unpushed)?)
    }

    /// Returns the submodules, at any depth, whose config names a program. Git would run it to look at their files, and
    /// outside the sandbox of the agent that may have written it.
    async fn submodules_with_programs(&self) -> Result<Vec<PathBuf>, Halt> {
        let mut found = Vec::new();
        let mut unlisted = vec![(PathBuf::new(), self.git.clone())];
        while let Some((parent, git)) = unlisted.pop() {
            let names = submodule_paths(&git.bytes(&["ls-files", "-z", "--stage"], &[]).await?);
            for name in names.into_iter().map(|name| parent.join(name)) {
                let top = self.top().to_owned();
                let checkout = top.join(&name);
                let program = blocking::run(move || {
                    // Git follows no link to a submodule.
                    let is_present = !checkout.is_symlink() && checkout.join(".git").exists();
                    is_present.then(|| nested_program(&top, &checkout))
                });
                match program.await {
                    Some(Some(_)) => found.push(name),
                    Some(None) => unlisted.push((name.clone(), self.git.in_submodule(&name))),
                    None => {}
                }
            }
        }
        Ok(found)
    }
}

/// Returns the path of a status entry, if it is a submodule with changed or new files.
fn dirty_submodule(entry: &[u8]) -> Option<PathBuf> {
    let parts: Vec<_> = entry.splitn(9, |byte| *byte == b' ').collect();
    let [b"1", _, [b'S', _, inside @ ..], .., name] = parts[..] else { return None };
    (inside != b"..").then(|| path(name))
}
