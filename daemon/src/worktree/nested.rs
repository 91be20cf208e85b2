//! Finds the other checkouts and repositories that would be deleted with a worktree. Git's own status shows neither
//! those that are ignored nor the commits in any of them.

use std::fs;
use std::path::{Path, PathBuf};

use walkdir::WalkDir;

#[derive(Default)]
pub(super) struct Nested {
    /// The top directories of submodules, clones and linked worktrees.
    pub checkouts: Vec<PathBuf>,
    pub repositories: Vec<Repository>,
}

pub(super) struct Repository {
    /// How a message names it, such as "the submodule lib".
    pub description: String,
    pub git_directory: PathBuf,
}

impl Nested {
    /// Walks the worktree at `root`, and its `entry` in the repository, where its submodules' own are kept. This blocks.
    pub fn find(root: &Path, entry: &Path) -> Self {
        let mut nested = Self::default();
        let mut walk = WalkDir::new(root).min_depth(2).into_iter();
        while let Some(found) = walk.next() {
            let Some(found) = found.ok().filter(|found| found.file_name() == ".git") else { continue };
            let checkout = found.path().with_file_name("").components().collect::<PathBuf>();
            if found.file_type().is_dir() && is_repository(found.path()) {
                walk.skip_current_dir();
                let description = format!("the repository in {}", checkout.display());
                nested.repositories.push(Repository { description, git_directory: found.into_path() });
                nested.checkouts.push(checkout);
            } else if found.file_type().is_file() && leads_to_repository(found.path()) {
                nested.checkouts.push(checkout);
            }
        }

        let modules = entry.join("modules");
        for found in WalkDir::new(&modules).into_iter().filter_map(Result::ok) {
            if found.file_type().is_dir() && is_repository(found.path()) {
                let name = found.path().strip_prefix(&modules).unwrap_or(found.path());
                let description = format!("the submodule {}", name.display());
                nested.repositories.push(Repository { description, git_directory: found.into_path() });
            }
        }
        nested
    }
}

fn is_repository(directory: &Path) -> bool {
    directory.join("HEAD").is_file() && directory.join("objects").is_dir()
}

/// Whether a `.git` file is in use. Caches and packages hold some that are empty or lead nowhere.
fn leads_to_repository(file: &Path) -> bool {
    let text = fs::read_to_string(file).unwrap_or_default();
    text.strip_prefix("gitdir: ").is_some_and(|target| file.with_file_name(target.trim_end()).join("HEAD").is_file())
}
