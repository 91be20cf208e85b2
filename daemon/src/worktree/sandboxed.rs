//! What git must be kept from running, when it works outside the sandbox on a worktree that was written inside.
//!
//! Hooks are simply turned off. Two ways are left: a filter or a merge driver of the user's that runs a file of the
//! checkout, and a repository inside the worktree, whose config is the session's own writing.

use std::path::{Path, PathBuf};

use walkdir::{DirEntry, WalkDir};

use crate::git::UNSET_VARIABLES;

/// This git command lists the filters and merge drivers. It exits with 1 if there is none.
pub const LIST_DRIVERS: [&str; 4] =
    ["config", "-z", "--get-regexp", r"^(filter\..*\.(clean|smudge|process)|merge\..*\.driver)$"];
/// Git LFS runs no file of the checkout, and goes by the size of the file that it finds in its directory.
const GIT_LFS: [&str; 2] = ["git-lfs ", "git lfs "];
/// A longer `.git` file is not read.
const LINK_BYTES: u64 = 8192;

/// Returns git's options that have each of the `listed` drivers run in `checkout`, the user's own. So a command such as
/// `./scripts/clean` or `python -m strip` finds the user's files, and not the session's.
pub fn drivers_run_in(checkout: &str, listed: &str) -> Vec<String> {
    let enter = format!("cd '{}' || exit 1; unset {}", checkout.replace('\'', r"'\''"), UNSET_VARIABLES.join(" "));
    let moved = |(key, command): (&str, &str)| {
        if command.is_empty() || GIT_LFS.iter().any(|program| command.starts_with(program)) {
            return format!("{key}={command}");
        }
        if key.ends_with(".process") {
            return format!("{key}={enter}; {command}");
        }
        // These stand for a merge driver's three files, which git makes in the directory that it runs in.
        let files = if key.ends_with(".driver") { &["%O", "%A", "%B"][..] } else { &[] };
        let command =
            files.iter().fold(command.to_owned(), |line, file| line.replace(file, &format!("${{OLDPWD}}/{file}")));
        format!("{key}={}; {command}", enter.replace('%', "%%"))
    };
    let settings = listed.split('\0').filter_map(|setting| setting.split_once('\n')).map(moved);
    settings.flat_map(|setting| ["-c".to_owned(), setting]).collect()
}

/// Returns the directories in the worktree at `top` that may hold a repository of the session's making, relative to
/// it. This blocks.
///
/// `modules` is where the worktree's submodules have their repositories, if it began with any. Only then was that
/// directory read-only from the first command on.
pub fn repositories_made_inside(top: &Path, modules: Option<&Path>) -> Vec<PathBuf> {
    let is_harmless = |found: &DirEntry| {
        // Git takes the whole file for the path, and not only its first line.
        let linked = || {
            let link = std::fs::read_to_string(found.path()).ok()?;
            found
                .path()
                .with_file_name("")
                .join(link.strip_prefix("gitdir: ")?.trim_end_matches(['\r', '\n']))
                .canonicalize()
                .ok()
        };
        // Some caches hold an empty one.
        found.file_type().is_file()
            && found.metadata().is_ok_and(|file| match file.len() {
                0 => true,
                1..=LINK_BYTES => modules.zip(linked()).is_some_and(|(modules, linked)| linked.starts_with(modules)),
                _ => false,
            })
    };
    let suspect = |found: walkdir::Result<DirEntry>| match found {
        Ok(found) if found.depth() > 1 && found.file_name() == ".git" && !is_harmless(&found) => {
            found.path().parent().map(Path::to_owned)
        }
        Ok(_) => None,
        // Git can enter a directory that cannot be listed.
        Err(error) => error.path().map(Path::to_owned),
    };
    let suspects = WalkDir::new(top).into_iter().filter_map(suspect);
    suspects.filter_map(|directory| Some(directory.strip_prefix(top).ok()?.to_owned())).collect()
}
