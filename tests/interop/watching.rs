//! Watched checkpoints among real mounts and real inotify limits, in namespaces of the tests' own.

use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

use grinta_workspace::{Claim, Scan, Store};
use tempfile::TempDir;

use crate::rerun;

/// Runs the calling test again where mounts and limits are its own.
fn in_namespaces(test: fn(&Path)) {
    const INSIDE: &str = "GRINTA_TEST_SCRATCH";
    if let Some(scratch) = std::env::var_os(INSIDE) {
        return test(scratch.as_ref());
    }
    let scratch = TempDir::new().unwrap();
    let mut again = Command::new("unshare");
    again.args(["--mount", "--map-root-user"]).arg(std::env::current_exe().unwrap());
    rerun::assert_passes(again.env(INSIDE, scratch.path().canonicalize().unwrap()));
}

struct Workspace {
    root: PathBuf,
    watcher: Store,
    walker: Store,
}

impl Workspace {
    /// It has `directories` directories, the root included, and enough files to be watched.
    fn at(root: PathBuf, directories: usize) -> Self {
        for file in 0..120 {
            let directory = root.join((file % (directories - 1)).to_string());
            fs::create_dir_all(&directory).unwrap();
            fs::write(directory.join(file.to_string()), "").unwrap();
        }
        let [watcher, walker] = ["watcher", "walker"].map(|name| {
            fs::create_dir_all(root.with_file_name(name)).unwrap();
            Store::open(&root.with_file_name(name), &root).unwrap()
        });
        let mut workspace = Self { root, watcher, walker };
        assert!(workspace.walks_after("true"));
        workspace
    }

    /// Runs `script`, and checks the next checkpoint against a walk.
    #[track_caller]
    fn walks_after(&mut self, script: &str) -> bool {
        assert!(Command::new("sh").args(["-ec", script]).current_dir(&self.root).status().unwrap().success());
        let claim = Claim::pinned("test");
        let walks = self.watcher.walks();
        let watched = self.watcher.take_watched(claim, Scan::default()).unwrap().id;
        assert_eq!(watched, self.walker.take(claim, Scan::default()).unwrap().id, "{script}");
        self.watcher.walks() > walks
    }
}

#[test]
fn a_mount_inside_the_workspace_ends_the_watch_unless_it_is_skipped() {
    in_namespaces(|scratch| {
        let mut workspace = Workspace::at(scratch.join("with space"), 3);
        assert!(workspace.walks_after("echo out >.gitignore; mkdir out; mount -t tmpfs none out"));
        assert!(!workspace.walks_after("echo 1 >0/0; echo 1 >out/f"));
        assert!(workspace.walks_after("echo 1 >../file; mount --bind ../file 1/1"));
        assert!(workspace.walks_after("echo 2 >../file"));
    });
}

#[test]
fn a_file_system_that_is_not_known_to_be_local_is_walked() {
    in_namespaces(|scratch| {
        let root = scratch.join("root");
        fs::create_dir(&root).unwrap();
        assert!(Command::new("mount").args(["-t", "ramfs", "none"]).arg(&root).status().unwrap().success());
        assert!(Workspace::at(root, 3).walks_after("echo 1 >0/0"));
    });
}

#[test]
fn most_of_the_users_instances_and_watches_are_left_to_others() {
    in_namespaces(|scratch| {
        fs::write("/proc/sys/user/max_inotify_instances", "16").unwrap();
        fs::write("/proc/sys/user/max_inotify_watches", "80").unwrap();
        let is_watched = |workspace: &mut Workspace| !workspace.walks_after("echo more >>0/0");
        assert!(!is_watched(&mut Workspace::at(scratch.join("large"), 21)));
        let mut workspaces = ["a", "b", "c"].map(|name| Workspace::at(scratch.join(name), 3));
        assert_eq!(workspaces.each_mut().map(is_watched), [true, true, false]);

        let [a, _, c] = &mut workspaces;
        a.walks_after("for n in $(seq 20); do mkdir new$n; done");
        assert!(a.walks_after("for n in $(seq 20); do echo 1 >new$n/f; done"));
        c.watcher.unwatch();
        assert_eq!([is_watched(c), is_watched(c)], [false, true]);
    });
}
