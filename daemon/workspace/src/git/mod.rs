//! Finds a repository's files, and reads the little of its state that is needed. Git is not run, and nothing is written.

mod refs;

use std::fs::File;
use std::io::{BufRead, BufReader, Read};
use std::path::{Path, PathBuf};

use bstr::ByteSlice;
use rustix::fs::OFlags;

pub use self::refs::GitRefs;
use crate::directory::Directory;

pub(crate) const GIT: &str = ".git";
/// A ref past this point in a file is not found.
const MAX_REFS_BYTES: u64 = 16 << 20;
/// Only this much of an index is read. A longer one is taken to have something staged.
const MAX_INDEX_BYTES: u64 = 64 << 20;
const SHORT_COMMIT_CHARS: usize = 12;
/// The entries of `.git` that change only when its user means them to. Even `git status` rewrites the index.
pub(crate) const DELIBERATE_STATE: [&str; 8] =
    ["HEAD", "ORIG_HEAD", "config", "hooks", "info", "packed-refs", "refs", "reftable"];
pub(crate) const INDEX: &str = "index";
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

/// Returns the top of the innermost repository that `path` lies in.
pub(crate) fn repository_of(path: &Path) -> Option<&Path> {
    path.ancestors().find(|path| path.join(GIT).exists())
}

/// Names the file of ignore rules that git keeps for the checkout at `top`. Linked worktrees share their repository's.
pub(crate) fn excludes_file(top: &Path) -> PathBuf {
    shared_directory(&own_directory(top)).join("info/exclude")
}

/// Finds the unfinished operation of the repository that `directory` lies in. `directory` is relative to `workspace`.
pub(crate) fn operation(workspace: &Path, directory: &Path) -> Option<GitOperation> {
    let git = git_directory(&workspace.join(directory))?;
    let (_, command) = OPERATIONS.iter().find(|(marker, _)| git.join(marker).exists())?;
    Some(GitOperation { command, repository: directory.to_owned() })
}

/// Describes HEAD, such as `main at 0123456789ab`. Returns `None` outside a repository.
pub(crate) fn head(workspace: &Path) -> Option<String> {
    let git = git_directory(workspace)?;
    let short = |commit: &str| commit.chars().take(SHORT_COMMIT_CHARS).collect::<String>();
    let head = first_line(&git.join("HEAD"))?;
    let Some(reference) = head.strip_prefix("ref: ") else { return Some(short(&head)) };
    let branch = reference.strip_prefix("refs/heads/").filter(|branch| !branch.contains(".."))?;

    let shared = shared_directory(&git);
    let packed = |line: String| Some(line.strip_suffix(reference)?.strip_suffix(' ')?.to_owned());
    let commit = first_line(&shared.join(reference)).or_else(|| lines(&shared.join("packed-refs"))?.find_map(packed));
    Some(commit.map_or_else(|| branch.to_owned(), |commit| format!("{branch} at {}", short(&commit))))
}

/// Whether the index in the directory `git` may differ from the last commit. Git keeps the id of the index's tree in
/// the extension `TREE`, and marks it as unknown when something is staged. A mere refresh leaves it alone.
pub(crate) fn may_have_staged(git: &Path) -> bool {
    let mut index = Vec::new();
    let read = open(&git.join(INDEX)).and_then(|file| file.take(MAX_INDEX_BYTES).read_to_end(&mut index).ok());
    // After the name come 4 bytes of length, the top directory's empty path, and its count of entries or -1.
    let is_known_tree = |at: usize| matches!(index.get(at + 8..at + 10), Some([0, b'0'..=b'9']));
    read.is_none() || !index.rfind_iter("TREE").any(is_known_tree)
}

/// Whether `directory` is the top of a checkout that `git worktree add` made.
pub(crate) fn is_linked_worktree(directory: &Path) -> bool {
    linked_git_directory(directory).is_some_and(|git| git.parent().is_some_and(|parent| parent.ends_with("worktrees")))
}

/// Returns the directory that the `.git` file of a submodule or linked worktree names, if `checkout` has such a file.
pub fn linked_git_directory(checkout: &Path) -> Option<PathBuf> {
    Some(checkout.join(first_line(&checkout.join(GIT))?.strip_prefix("gitdir: ")?))
}

/// Finds where the branches and the config are, which a linked worktree shares with its repository.
pub(crate) fn shared_directory(git: &Path) -> PathBuf {
    git.join(first_line(&git.join("commondir")).unwrap_or_default())
}

/// Finds where git keeps the state of the repository that `path` lies in.
pub(crate) fn git_directory(path: &Path) -> Option<PathBuf> {
    repository_of(path).map(own_directory)
}

/// Finds where git keeps the state of the checkout at `top`.
fn own_directory(top: &Path) -> PathBuf {
    linked_git_directory(top).unwrap_or_else(|| top.join(GIT))
}

fn open(path: &Path) -> Option<File> {
    let (file, _) = Directory::open(path.parent()?).ok()?.open_file(path.file_name()?, OFlags::RDONLY).ok()?;
    Some(file)
}

fn lines(path: &Path) -> Option<impl Iterator<Item = String> + use<>> {
    Some(BufReader::new(open(path)?.take(MAX_REFS_BYTES)).lines().map_while(Result::ok))
}

fn first_line(path: &Path) -> Option<String> {
    lines(path)?.next()
}
