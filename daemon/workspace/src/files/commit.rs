//! Makes the changes to several files, all or none.
//!
//! Every file is checked, and every new content written and synced beside its file, before the first is renamed into
//! place. So a changed file, a missing permission or a full disk leaves the workspace as it was.

use std::path::{Path, PathBuf};

use rustix::fs::{AtFlags, unlinkat};

use super::replace::Target;
use super::{FileError, Proposal};
use crate::Workspace;
use crate::scope::split;

/// Makes all the changes, durably, and says what happened to each file.
///
/// # Errors
/// Only [`FileError::PartlyCommitted`] means that some files have changed.
pub fn commit_all(proposals: &[Proposal]) -> Result<String, FileError> {
    check_distinct(proposals)?;
    let new_directories: Vec<_> = proposals.iter().flat_map(missing_directories).collect();

    let committed = stage_and_install(proposals);
    if committed.is_err() {
        remove_if_empty(new_directories);
    }
    committed
}

fn stage_and_install(proposals: &[Proposal]) -> Result<String, FileError> {
    let targets = proposals.iter().map(Target::open).collect::<Result<Vec<_>, _>>()?;
    let steps = targets.iter().map(Target::stage).collect::<Result<Vec<_>, _>>()?;

    let mut summaries = Vec::new();
    for (index, (target, step)) in targets.iter().zip(steps).enumerate() {
        match target.install(step) {
            Ok(summary) => summaries.push(summary),
            Err(cause) if index == 0 => return Err(cause),
            Err(cause) => {
                let changed: Vec<_> = proposals[..index].iter().map(|done| done.draft.path.to_string()).collect();
                return Err(FileError::PartlyCommitted { changed: changed.join(", "), cause: cause.into() });
            }
        }
    }
    Ok(summaries.join("\n"))
}

/// Refuses two changes to one file, and a file in place of a directory that another change needs.
fn check_distinct(proposals: &[Proposal]) -> Result<(), FileError> {
    let mut paths: Vec<&Path> = proposals.iter().map(|proposal| proposal.draft.path.as_path()).collect();
    paths.sort_unstable();
    match paths.windows(2).find(|pair| pair[1].starts_with(pair[0])) {
        Some(pair) => Err(FileError::BadPatch(format!("it names {} more than once", pair[0].display()))),
        None => Ok(()),
    }
}

/// Lists the directories that will have to be created for a new file.
fn missing_directories<'a>(proposal: &Proposal<'a>) -> Vec<(PathBuf, &'a Workspace)> {
    let draft = &proposal.draft;
    if draft.present.is_some() {
        return Vec::new();
    }
    let parents = draft.path.as_path().ancestors().skip(1);
    let missing = parents.take_while(|parent| draft.workspace.directory.descend(parent).is_err());
    missing.map(|parent| (parent.to_owned(), draft.workspace)).collect()
}

fn remove_if_empty(mut directories: Vec<(PathBuf, &Workspace)>) {
    // In this order, each directory comes before the one that holds it.
    directories.sort_unstable_by(|one, other| other.0.cmp(&one.0));
    for (path, workspace) in directories {
        let (parent, name) = split(&path);
        if let Ok(parent) = workspace.directory.descend(parent) {
            let _ = unlinkat(&parent, name, AtFlags::REMOVEDIR);
        }
    }
}
