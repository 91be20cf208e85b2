//! Finding the user's own work that a landing would overwrite.
//!
//! Git protects changed and untracked files by itself, but overwrites ignored ones, and names only the first clash.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use walkdir::WalkDir;

use super::repository::Checkout;
use super::{Base, Git, Repository, name_files};
use crate::blocking;
use crate::error::{Error, Kind, Result};
use crate::git::{RawChange, fields, path};

impl Repository {
    /// Fails if moving `checkout` from one commit to the other would touch anything that is not committed.
    pub async fn refuse_clashes(&self, base: &Base, checkout: &Checkout, from: &str, to: &str) -> Result<()> {
        let git = self.git_in(checkout);
        let changes = git.changes_between(from, to).await?;
        let dirty = uncommitted(&git).await?;
        let top = checkout.top.clone();
        let clashes = blocking::run(move || clashes(&top, &changes, &dirty)).await;
        if clashes.is_empty() {
            return Ok(());
        }
        let message = format!(
            "merging into {} would overwrite uncommitted work in {}: {}",
            base.name,
            checkout.top.display(),
            name_files(&clashes)
        );
        Err(Error::new(Kind::WrongState, message).hint("commit, stash or move those files, and merge again"))
    }
}

/// Returns the tracked paths with staged or unstaged changes.
async fn uncommitted(git: &Git) -> Result<BTreeSet<PathBuf>> {
    let status = ["status", "--porcelain", "-z", "--no-renames", "--untracked-files=no", "--ignore-submodules=all"];
    Ok(fields(&git.bytes(&status, &[]).await?).filter_map(|entry| entry.get(3..)).map(path).collect())
}

fn clashes(top: &Path, changes: &[RawChange], dirty: &BTreeSet<PathBuf>) -> Vec<PathBuf> {
    let tracked: BTreeSet<&Path> = changes.iter().filter(|change| change.old.is_some()).map(|c| &*c.path).collect();
    let mut clashes = BTreeSet::new();
    for change in changes {
        if dirty.contains(&change.path) {
            clashes.insert(change.path.clone());
        }
        let Some(new) = &change.new else { continue };
        let is_new_here = change.old.as_ref().is_none_or(|old| old.is_submodule() && !new.is_submodule());
        if is_new_here {
            let obstacles = in_the_way(top, &change.path, new.is_submodule());
            clashes.extend(obstacles.into_iter().filter(|obstacle| !tracked.contains(&**obstacle)));
        }
    }
    clashes.into_iter().collect()
}

/// Returns the files that would have to go to make room for `path`: one in place of a directory above it, one at the
/// path itself, or all that are in a directory there.
fn in_the_way(top: &Path, path: &Path, keeps_directory: bool) -> Vec<PathBuf> {
    let is_file = |path: &&Path| top.join(path).symlink_metadata().is_ok_and(|found| !found.is_dir());
    let lineage = path.ancestors().filter(|ancestor| !ancestor.as_os_str().is_empty());
    // The highest comes last, and whatever seems to be below a link is elsewhere.
    if let Some(file) = lineage.filter(is_file).last() {
        return vec![file.to_owned()];
    }
    if keeps_directory {
        return Vec::new();
    }
    let inside = WalkDir::new(top.join(path)).into_iter().flatten().filter(|found| !found.file_type().is_dir());
    inside.filter_map(|found| Some(found.path().strip_prefix(top).ok()?.to_owned())).collect()
}
