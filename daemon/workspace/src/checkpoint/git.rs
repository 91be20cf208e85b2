//! Reads the little of git's state that a restore warns about. Git is not run, and nothing of its state is written.

use std::io::{BufRead, BufReader, Read};
use std::path::{Path, PathBuf};

use rustix::fs::OFlags;

use crate::directory::Directory;
use crate::rules::{GIT, repository_of};

/// A ref past this point in a file is not found.
const MAX_REFS_BYTES: u64 = 16 << 20;
const SHORT_COMMIT_CHARS: usize = 12;
/// The entries of `.git` that change only when its user means them to. Even `git status` rewrites the index.
pub(super) const DELIBERATE_STATE: [&str; 6] = ["HEAD", "config", "hooks", "info", "packed-refs", "refs"];
/// What git keeps while an operation is unfinished, and the command that began it. The first that exists is the answer.
const OPERATIONS: [(&str, &str); 7] = [
    ("rebase-apply/applying", "am"),
    ("rebase-apply", "rebase"),
    ("rebase-merge", "rebase"),
    ("MERGE_HEAD", "merge"),
    ("CHERRY_PICK_HEAD", "cherry-pick"),
    ("REVERT_HEAD", "revert"),
    ("BISECT_LOG", "bisect"),
];

/// A git command that has stopped half way, such as a merge with conflicts.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct GitOperation {
    /// The git command, such as `merge` or `rebase`.
    pub command: &'static str,
    /// The repository's directory, relative to the workspace. It is empty for the one that the workspace lies in.
    pub repository: PathBuf,
}

/// Finds the unfinished operation of the repository that `directory` lies in. `directory` is relative to `workspace`.
pub(super) fn operation(workspace: &Path, directory: &Path) -> Option<GitOperation> {
    let git = git_directory(&workspace.join(directory))?;
    let (_, command) = OPERATIONS.iter().find(|(marker, _)| git.join(marker).exists())?;
    Some(GitOperation { command, repository: directory.to_owned() })
}

/// Describes HEAD, such as `main at 0123456789ab`. Returns `None` outside a repository.
pub(super) fn head(workspace: &Path) -> Option<String> {
    let git = git_directory(workspace)?;
    let short = |commit: &str| commit.chars().take(SHORT_COMMIT_CHARS).collect::<String>();
    let head = first_line(&git.join("HEAD"))?;
    let Some(reference) = head.strip_prefix("ref: ") else { return Some(short(&head)) };
    let branch = reference.strip_prefix("refs/heads/").filter(|branch| !branch.contains(".."))?;

    let shared = git.join(first_line(&git.join("commondir")).unwrap_or_default());
    let packed = |line: String| Some(line.strip_suffix(reference)?.strip_suffix(' ')?.to_owned());
    let commit = first_line(&shared.join(reference)).or_else(|| lines(&shared.join("packed-refs"))?.find_map(packed));
    Some(commit.map_or_else(|| branch.to_owned(), |commit| format!("{branch} at {}", short(&commit))))
}

/// Finds where git keeps the state of the repository that `path` lies in.
fn git_directory(path: &Path) -> Option<PathBuf> {
    let top = repository_of(path)?;
    // In a submodule or a linked worktree, `.git` is a file that names the real directory.
    match first_line(&top.join(GIT)) {
        Some(line) => Some(top.join(line.strip_prefix("gitdir: ")?)),
        None => Some(top.join(GIT)),
    }
}

fn lines(path: &Path) -> Option<impl Iterator<Item = String> + use<>> {
    let (file, _) = Directory::open(path.parent()?).ok()?.open_file(path.file_name()?, OFlags::RDONLY).ok()?;
    Some(BufReader::new(file.take(MAX_REFS_BYTES)).lines().map_while(Result::ok))
}

fn first_line(path: &Path) -> Option<String> {
    lines(path)?.next()
}
