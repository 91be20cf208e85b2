//! Taking back what a landing wrote in the user's checkout, when the base did not move after all.
//!
//! Invariant: a file is removed only if it holds what the landing writes there, or the start of that. Anything else was
//! written by the user since, and stays.

use std::collections::BTreeSet;
use std::ffi::OsString;
use std::fs;
use std::os::unix::ffi::OsStringExt;
use std::path::{Path, PathBuf};

use super::landing::sync_file_system;
use super::repository::Checkout;
use super::{Git, Repository, name_files};
use crate::blocking;
use crate::error::{Error, Result};
use crate::git::{Object, RawChange, path_list};

impl Repository {
    /// Puts the files that differ between `from` and `to` back as the checkout's index has them. It can be repeated.
    pub(super) async fn undo_files(
        &self,
        checkout: &Checkout,
        from: &str,
        to: &str,
        notices: &mut Vec<String>,
    ) -> Result<()> {
        self.index_lock(checkout).take().await?;
        let git = self.git_on_draft(checkout);
        git.output(&["update-index", "-q", "--ignore-submodules", "--refresh"], &[]).await?;
        let indexed = BTreeSet::from_iter(git.paths(&["ls-files", "-z"]).await?);
        let changed =
            BTreeSet::from_iter(git.paths(&["diff-files", "-z", "--name-only", "--ignore-submodules"]).await?);
        let mut touched = git.changes_between(from, to).await?;
        touched.retain(|change| changed.contains(&change.path) || !indexed.contains(&change.path));

        let mut kept = Vec::new();
        for RawChange { path, old, new } in &touched {
            let Some(content) = read(&checkout.top, path).await else {
                remove(&checkout.top, path, false).await?;
                continue;
            };
            // An earlier try at this may have been cut short while it wrote the old content.
            let is_ours =
                begins(&git, path, new.as_ref(), &content).await? || begins(&git, path, old.as_ref(), &content).await?;
            if is_ours {
                remove(&checkout.top, path, true).await?;
            } else {
                kept.push(path.clone());
            }
        }

        let wanted = touched.iter().map(|change| &change.path).filter(|path| indexed.contains(*path));
        let wanted = path_list("", wanted.filter(|path| !kept.contains(path)));
        git.bytes(&["checkout-index", "-z", "--stdin"], &wanted).await?;
        if !kept.is_empty() {
            notices
                .push(format!("these were edited during the merge, and are left as they are: {}", name_files(&kept)));
        }
        sync_file_system(&checkout.top).await
    }
}

/// Whether `content` is what git writes for `object` at `path`, or the start of it.
async fn begins(git: &Git, path: &Path, object: Option<&Object>, content: &[u8]) -> Result<bool> {
    let Some(object) = object.filter(|object| !object.is_submodule()) else { return Ok(false) };
    // This needs no filter, which may be the very thing that failed.
    if content.is_empty() {
        return Ok(true);
    }
    let mut name = OsString::from("--path=");
    name.push(path);
    let hash = git.output(&["hash-object".into(), "--stdin".into(), name.clone()], content).await?;
    if hash.stdout.trim_ascii_end() == object.id.as_bytes() {
        return Ok(true);
    }
    let written = git.output(&["cat-file".into(), "--filters".into(), name, object.id.clone().into()], &[]).await?;
    Ok(written.stdout.starts_with(content))
}

/// Returns a file's content or a link's target, or `None` if neither is at `path`.
async fn read(top: &Path, path: &Path) -> Option<Vec<u8>> {
    let file = top.join(path);
    let above: Vec<PathBuf> = file.ancestors().skip(1).take(path.components().count() - 1).map(Into::into).collect();
    blocking::run(move || {
        if above.iter().any(|directory| directory.is_symlink()) {
            return None;
        }
        let target = fs::read_link(&file).map(|target| target.into_os_string().into_vec());
        target.or_else(|_| fs::read(&file)).ok()
    })
    .await
}

/// Removes the file at `path` if it `has_file`, and the directories that are then empty.
async fn remove(top: &Path, path: &Path, has_file: bool) -> Result<()> {
    let file = top.join(path);
    let depth = path.components().count();
    blocking::run(move || {
        if has_file {
            fs::remove_file(&file).map_err(|error| Error::cannot_write(&file, &error))?;
        }
        let directories: Vec<_> = file.ancestors().take(depth).collect();
        if !directories.iter().any(|directory| directory.is_symlink()) {
            for directory in directories {
                let _ = fs::remove_dir(directory);
            }
        }
        Ok(())
    })
    .await
}
