//! What a confined command sees of the file system. It is worked out anew for each command, since files come and go.

use std::ffi::OsString;
use std::fs;
use std::path::{Path, PathBuf};

use super::Confinement;

/// These appear empty: a read-only mount does not stop a connection to a socket, such as Docker's or the session bus.
const EMPTIED: [&str; 2] = ["/run", "/var/tmp"];
/// What name lookup and NixOS need from `/run`.
const KEPT_IN_RUN: [&str; 4] = ["/etc/resolv.conf", "/run/current-system", "/run/opengl-driver", "/run/wrappers"];
/// In a git directory, these decide which programs git runs later, outside the sandbox.
const GIT_CONTROLS: [&str; 5] = ["hooks", "config", "config.worktree", "commondir", "gitdir"];
/// Submodules' git directories are looked for this many levels under `modules`.
const MODULE_DEPTH: usize = 6;

/// The kinds of mount. Of two on one path, the kind that comes later here wins.
#[derive(PartialEq, Eq, PartialOrd, Ord)]
enum Mount {
    Temp,
    Writable,
    ReadOnly,
    Hidden,
}

/// Returns bubblewrap's options for the mounts, in the order in which they must be made.
pub(super) fn arguments(confinement: &Confinement, git_directories: &[PathBuf]) -> Vec<OsString> {
    let dot_git = confinement.workspace.join(".git");
    let mut wanted = vec![(PathBuf::from("/tmp"), Mount::Temp), (confinement.workspace.clone(), Mount::Writable)];
    let mut repositories = git_directories.to_vec();
    match dot_git.symlink_metadata() {
        Ok(metadata) if metadata.is_dir() => repositories.push(dot_git),
        Ok(metadata) if metadata.is_file() => wanted.push((dot_git, Mount::ReadOnly)),
        Ok(_) | Err(_) => {}
    }
    for repository in repositories {
        protect(&repository, MODULE_DEPTH, &mut wanted);
    }
    wanted.extend(confinement.writable.iter().map(|path| (path.clone(), Mount::Writable)));
    // Mounting the root again would cover `/dev` and `/proc`.
    let read_only =
        confinement.read_only.iter().filter(|path| **path != confinement.workspace && path.parent().is_some());
    wanted.extend(read_only.map(|path| (path.clone(), Mount::ReadOnly)));
    let hidden = confinement.hidden.iter().cloned().chain(EMPTIED.map(PathBuf::from));
    wanted.extend(hidden.map(|path| (path, Mount::Hidden)));

    // A mount follows links, and needs something to be there. Parents sort before what they hold.
    let mut mounts: Vec<_> =
        wanted.into_iter().filter_map(|(path, mount)| Some((path.canonicalize().ok()?, mount))).collect();
    mounts.sort();
    let mut arguments = Vec::new();
    for (index, (path, mount)) in mounts.iter().enumerate() {
        // Hiding it again would put its name back.
        let enclosing = mounts[..index].iter().rfind(|(outer, _)| path.starts_with(outer));
        if *mount == Mount::Hidden && enclosing.is_some_and(|(_, outer)| *outer == Mount::Hidden) {
            continue;
        }
        let (option, source) = match mount {
            Mount::Temp => ("--bind", Some(confinement.temp.as_path())),
            Mount::Writable => ("--bind", Some(path.as_path())),
            Mount::ReadOnly => ("--ro-bind", Some(path.as_path())),
            Mount::Hidden if path.is_dir() => ("--tmpfs", None),
            Mount::Hidden => ("--dev-bind", Some(Path::new("/dev/null"))),
        };
        arguments.push(option.into());
        arguments.extend(source.into_iter().chain([path.as_path()]).map(OsString::from));
    }
    for kept in KEPT_IN_RUN {
        let Ok(target) = fs::canonicalize(kept) else { continue };
        if let Some(path) = [Path::new(kept), &target].into_iter().find(|path| path.starts_with("/run")) {
            arguments.extend(["--ro-bind".into(), target.as_os_str().into(), path.into()]);
        }
    }
    arguments
}

/// Adds the mounts that keep a git directory's hooks and config read-only, and those of its submodules.
fn protect(directory: &Path, depth: usize, mounts: &mut Vec<(PathBuf, Mount)>) {
    let mut modules = directory.to_owned();
    if directory.join("HEAD").exists() {
        // A mount point cannot be renamed, so the directory cannot be swapped for one with other hooks.
        mounts.push((directory.to_owned(), Mount::Writable));
        if directory.join("objects").exists() {
            // Only what exists can be made read-only. It mostly does, and git minds no empty one.
            fs::create_dir(directory.join("hooks")).ok();
        }
        mounts.extend(GIT_CONTROLS.map(|name| (directory.join(name), Mount::ReadOnly)));
        modules.push("modules");
    }
    if depth == 0 || modules.is_symlink() {
        return;
    }
    for entry in fs::read_dir(modules).into_iter().flatten().flatten() {
        if entry.file_type().is_ok_and(|kind| kind.is_dir()) {
            protect(&entry.path(), depth - 1, mounts);
        }
    }
}

/// For a linked worktree, its own git directory and the repository's, without which it could not commit.
pub(super) fn git_directories(workspace: &Path) -> Vec<PathBuf> {
    let follow = |file: PathBuf, prefix: &str| {
        if !file.is_file() {
            return None;
        }
        let text = fs::read_to_string(&file).ok()?;
        file.parent()?.join(text.strip_prefix(prefix)?.trim()).canonicalize().ok()
    };
    let linked = || {
        let own = follow(workspace.join(".git"), "gitdir:")?;
        // Anyone can write a `.git` file. It counts only if the repository names this worktree too.
        let is_mutual = follow(own.join("gitdir"), "")? == workspace.join(".git");
        let repository = own.parent().filter(|parent| parent.ends_with("worktrees"))?.parent()?.to_owned();
        is_mutual.then(|| vec![repository, own])
    };
    linked().unwrap_or_default()
}
