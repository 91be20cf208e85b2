//! What a confined command sees of the file system. It is worked out anew for each command, since files come and go.

use std::collections::BTreeMap;
use std::ffi::OsString;
use std::fs;
use std::os::unix::fs::{FileTypeExt, MetadataExt};
use std::path::{Path, PathBuf};

use nix::unistd::{getegid, geteuid};

use super::{Confinement, WrapOptions};

/// These appear empty: a read-only mount does not stop a connection to a socket, such as Docker's or the session bus.
const EMPTIED: [&str; 2] = ["/run", "/var/tmp"];
/// What name lookup and NixOS need from `/run`.
const KEPT_IN_RUN: [&str; 4] = ["/etc/resolv.conf", "/run/current-system", "/run/opengl-driver", "/run/wrappers"];

/// The kinds of mount. Of two on one path, the kind that comes later here wins.
#[derive(Clone, PartialEq, Eq, PartialOrd, Ord)]
enum Mount {
    Temp,
    Writable,
    ReadOnly,
    Hidden,
    Substitute { source: PathBuf, writable: bool },
}

/// Each mount by its real path. Parents sort before what they hold, which is the order to make them in.
#[derive(Default)]
struct Mounts(BTreeMap<PathBuf, Mount>);

impl Mounts {
    fn put(&mut self, path: PathBuf, mount: Mount) {
        let present = self.0.entry(path).or_insert(Mount::Temp);
        if *present < mount {
            *present = mount;
        }
    }

    /// Adds a mount for each of `paths` that exists. A mount follows links, and needs something to be there.
    fn add(&mut self, paths: impl IntoIterator<Item = impl AsRef<Path>>, mount: &Mount) {
        for path in real(paths) {
            self.put(path, mount.clone());
        }
    }

    /// Returns the innermost mount that holds `path`, and where that is. With `None`, the read-only root holds it.
    fn holder(&self, path: &Path) -> Option<(&PathBuf, &Mount)> {
        path.ancestors().find_map(|outer| self.0.get_key_value(outer))
    }

    /// Whether the command would see what the machine has at `path`.
    fn shows(&self, path: &Path) -> bool {
        match self.holder(path) {
            None | Some((_, Mount::Writable | Mount::ReadOnly)) => true,
            // A directory of the machine's may be shown again inside a substitute for its parent.
            Some((target, Mount::Substitute { source, .. })) => source == target && target != path,
            Some((_, Mount::Temp | Mount::Hidden)) => false,
        }
    }

    /// Puts `mount` at `path`, and makes a mount point of each directory between it and a writable holder. A mount
    /// point cannot be renamed, so none of them can be moved aside and replaced.
    fn pin(&mut self, path: PathBuf, mount: Mount) {
        if let Some((holder, Mount::Writable)) = self.holder(&path) {
            let between = path.ancestors().skip(1).take_while(|directory| directory.starts_with(holder));
            for directory in between.map(Path::to_owned).collect::<Vec<_>>() {
                self.put(directory, Mount::Writable);
            }
        }
        self.put(path, mount);
    }

    /// Returns what to hide so that the real path `path` is hidden.
    ///
    /// Root finds files in other users' private directories. Bubblewrap gives up the right to enter those, and would
    /// fail to mount on anything in one. So the outermost such directory is hidden whole. One above the mount that holds
    /// `path` will not do, since that mount would show `path` again.
    fn within_reach(&self, path: PathBuf) -> PathBuf {
        if !geteuid().is_root() {
            return path;
        }
        let is_closed = |directory: &&Path| {
            directory.metadata().is_ok_and(|found| {
                let may_enter = if found.gid() == getegid().as_raw() { libc::S_IXGRP } else { libc::S_IXOTH };
                found.uid() != 0 && found.mode() & may_enter == 0
            })
        };
        let below_holder = path.ancestors().take_while(|outer| !self.0.contains_key(*outer));
        below_holder.skip(1).filter(is_closed).last().unwrap_or(&path).to_owned()
    }
}

/// Returns the real paths of those that exist, in order.
fn real(paths: impl IntoIterator<Item = impl AsRef<Path>>) -> Vec<PathBuf> {
    // Most do not exist, which one system call shows. Resolving a path takes one for each of its names.
    let present = paths.into_iter().filter(|path| path.as_ref().exists());
    let mut found: Vec<_> = present.filter_map(|path| path.as_ref().canonicalize().ok()).collect();
    found.sort();
    found
}

/// Returns bubblewrap's options for the mounts, in the order in which they must be made.
pub(super) fn arguments(confinement: &Confinement, options: &WrapOptions) -> Vec<OsString> {
    let mut arguments = Vec::new();
    for (path, mount) in &plan(confinement, options).0 {
        let (option, source) = match mount {
            Mount::Temp => ("--bind", Some(confinement.temp.as_path())),
            Mount::Writable => ("--bind", Some(path.as_path())),
            // It may be gone by now, as a ref is that git has just packed.
            Mount::ReadOnly => ("--ro-bind-try", Some(path.as_path())),
            Mount::Hidden if path.is_dir() => ("--tmpfs", None),
            Mount::Hidden => ("--dev-bind", Some(Path::new("/dev/null"))),
            Mount::Substitute { source, writable: true } => ("--bind", Some(source.as_path())),
            Mount::Substitute { source, writable: false } => ("--ro-bind", Some(source.as_path())),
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

fn plan(confinement: &Confinement, options: &WrapOptions) -> Mounts {
    let workspace = &confinement.workspace;
    let mut mounts = Mounts::default();
    mounts.add(["/tmp"], &Mount::Temp);
    mounts.add([workspace].into_iter().chain(&confinement.writable).chain(&options.writable), &Mount::Writable);

    // A path in the workspace may be a link that a command has made, so it must not decide what is visible.
    let (inside, outside): (Vec<_>, Vec<_>) =
        confinement.read_only.iter().partition(|path| path.starts_with(workspace));
    // Mounting the root again would cover `/dev` and `/proc`.
    let visible = outside.into_iter().chain(&options.read_only).filter(|path| path.parent().is_some());
    for path in real(visible) {
        if !matches!(mounts.0.get(&path), Some(Mount::Writable)) {
            mounts.pin(path, Mount::ReadOnly);
        }
    }

    for substitute in &options.substitutes {
        if let Ok(source) = substitute.source.canonicalize() {
            mounts.put(substitute.target.clone(), Mount::Substitute { source, writable: substitute.writable });
        }
    }
    for path in real(confinement.hidden.iter().map(PathBuf::as_path).chain(EMPTIED.map(Path::new))) {
        let path = mounts.within_reach(path);
        // Hiding what is out of sight would put its name back. The session's own `/tmp` is another matter: it holds
        // the names on the way to each mount in it.
        if mounts.shows(&path) || matches!(mounts.holder(&path), Some((_, Mount::Temp))) {
            mounts.pin(path, Mount::Hidden);
        }
    }
    for path in real(inside.into_iter().chain(&options.guarded)) {
        if path != *workspace && matches!(mounts.holder(&path), Some((_, Mount::Writable))) {
            mounts.pin(path, Mount::ReadOnly);
        }
    }

    // On the machine's network, a socket in the workspace may be one that an earlier command made.
    let opened = real(confinement.writable.iter().chain(confinement.network.then_some(workspace)));
    for socket in bound_sockets() {
        let is_opened = opened.iter().any(|path| socket.starts_with(path));
        if !is_opened && !socket.starts_with("/dev") && mounts.shows(&socket) {
            let path = mounts.within_reach(socket);
            mounts.put(path, Mount::Hidden);
        }
    }
    mounts
}

/// Lists the Unix sockets that the machine's programs have bound to a path, wherever that is.
fn bound_sockets() -> Vec<PathBuf> {
    let table = fs::read("/proc/net/unix").unwrap_or_default();
    let table = String::from_utf8_lossy(&table);
    let mut paths: Vec<_> = table.lines().filter_map(|line| Some(&line[line.find(" /")? + 1..])).collect();
    paths.sort_unstable();
    paths.dedup();
    let mut sockets = real(paths);
    sockets.retain(|path| path.metadata().is_ok_and(|found| found.file_type().is_socket()));
    sockets
}

#[cfg(test)]
mod tests {
    use std::os::unix::fs::{PermissionsExt, chown};

    use super::*;

    /// Root may enter such a directory through a further group or an access control list.
    #[test]
    fn a_path_is_hidden_in_a_workspace_that_lies_in_a_private_directory() {
        let scratch = tempfile::tempdir().unwrap();
        let private = scratch.path().canonicalize().unwrap();
        let workspace = private.join("workspace");
        let secret = workspace.join("secret");
        fs::create_dir_all(&secret).unwrap();
        fs::set_permissions(&private, fs::Permissions::from_mode(0o750)).unwrap();
        if geteuid().is_root() {
            chown(&private, Some(65534), Some(65534)).unwrap();
        }

        let confinement =
            Confinement { workspace: workspace.clone(), hidden: vec![secret.clone()], ..Confinement::default() };
        let mounts = plan(&confinement, &WrapOptions::default());
        assert!(mounts.shows(&workspace) && !mounts.shows(&secret));
    }
}
