//! The directories whose files apply to a workspace, and the names by which they are known there.

use std::fs;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

use crate::environment::Environment;

/// Returns the top of the innermost repository that holds `directory`.
pub fn repository_of(directory: &Path) -> Option<&Path> {
    directory.ancestors().find(|directory| directory.join(".git").exists())
}

/// Lists the directories from the root of the repository down to `workspace`, which is the only one outside a repository.
///
/// Two kinds of repository do not count. One that holds the home is for dotfiles, and one of another owner may have been
/// planted in a place such as `/tmp`.
pub fn directories(environment: &Environment, workspace: &Path) -> Vec<PathBuf> {
    let home = environment.home().map(|home| home.canonicalize().unwrap_or(home));
    let owner = |path: &Path| path.symlink_metadata().ok().map(|found| found.uid());
    let root = repository_of(workspace).filter(|root| home.as_ref().is_none_or(|home| !home.starts_with(root)));
    let root = root.filter(|root| [owner(workspace), owner(root)].contains(&owner(&root.join(".git"))));
    let root = root.filter(|root| [owner(workspace), Some(nix::unistd::geteuid().as_raw())].contains(&owner(root)));

    let inside = workspace.ancestors().take_while(|directory| directory.starts_with(root.unwrap_or(workspace)));
    let mut directories: Vec<_> = inside.map(Path::to_owned).collect();
    directories.reverse();
    directories
}

/// Returns the main checkout of the repository, if `root` is the top of one of its linked worktrees.
pub fn main_checkout_of(root: &Path) -> Option<PathBuf> {
    let target = |file: &Path, prefix: &str| {
        let text = super::read_text(file, None).ok()??;
        file.parent()?.join(text.text.strip_prefix(prefix)?.trim()).canonicalize().ok()
    };
    let link = root.join(".git");
    let own = target(&link, "gitdir:")?;
    let common = own.parent().filter(|parent| parent.ends_with("worktrees"))?.parent()?;
    // Anyone can write a `.git` file that names a repository, but only git's own record points back.
    let is_registered = target(&own.join("gitdir"), "")? == fs::canonicalize(&link).ok()?;
    (is_registered && common.ends_with(".git")).then(|| common.parent().map(Path::to_owned))?
}

/// Returns the `../` parts that lead from `workspace` up to `directory`, which are none if that is the workspace.
pub fn way_up(workspace: &Path, directory: &Path) -> String {
    "../".repeat(workspace.strip_prefix(directory).map_or(0, |below| below.iter().count()))
}

/// Names `path` as one would type it in `workspace`: by a relative path if it lies under `root`, and else from the home.
pub fn relative_name(environment: &Environment, root: &Path, workspace: &Path, path: &Path) -> String {
    let mut shared = workspace.ancestors().take_while(|directory| directory.starts_with(root));
    if let Some((directory, rest)) = shared.find_map(|directory| Some((directory, path.strip_prefix(directory).ok()?)))
    {
        return format!("{}{}", way_up(workspace, directory), rest.display());
    }
    match environment.home().and_then(|home| Some(path.strip_prefix(home).ok()?.to_owned())) {
        Some(rest) => format!("~/{}", rest.display()),
        None => path.display().to_string(),
    }
}
