//! Reads where git's HEAD points, so that a restore can warn that it has moved. Git is not run.

use std::io::{BufRead, BufReader, Read};
use std::path::Path;

use rustix::fs::OFlags;

use crate::directory::Directory;
use crate::rules::{GIT, repository_of};

/// A ref past this point in a file is not found.
const MAX_REFS_BYTES: u64 = 16 << 20;
const SHORT_COMMIT_CHARS: usize = 12;

/// Describes HEAD, such as `main at 0123456789ab`. Returns `None` outside a repository.
pub(super) fn read(workspace: &Path) -> Option<String> {
    let top = repository_of(workspace)?;
    // In a submodule or a linked worktree, `.git` is a file that names the real directory.
    let git = match first_line(&top.join(GIT)) {
        Some(line) => top.join(line.strip_prefix("gitdir: ")?),
        None => top.join(GIT),
    };
    let short = |commit: &str| commit.chars().take(SHORT_COMMIT_CHARS).collect::<String>();
    let head = first_line(&git.join("HEAD"))?;
    let Some(reference) = head.strip_prefix("ref: ") else { return Some(short(&head)) };
    let branch = reference.strip_prefix("refs/heads/").filter(|branch| !branch.contains(".."))?;

    let shared = git.join(first_line(&git.join("commondir")).unwrap_or_default());
    let packed = |line: String| Some(line.strip_suffix(reference)?.strip_suffix(' ')?.to_owned());
    let commit = first_line(&shared.join(reference)).or_else(|| lines(&shared.join("packed-refs"))?.find_map(packed));
    Some(commit.map_or_else(|| branch.to_owned(), |commit| format!("{branch} at {}", short(&commit))))
}

fn lines(path: &Path) -> Option<impl Iterator<Item = String> + use<>> {
    let (file, _) = Directory::open(path.parent()?).ok()?.open_file(path.file_name()?, OFlags::RDONLY).ok()?;
    Some(BufReader::new(file.take(MAX_REFS_BYTES)).lines().map_while(Result::ok))
}

fn first_line(path: &Path) -> Option<String> {
    lines(path)?.next()
}
