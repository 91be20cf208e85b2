//! What a session needs of the machine.

use std::fs::{self, File};
use std::io::Write;
use std::path::{Path, PathBuf};

use nix::sys::statvfs::statvfs;
use nix::unistd::{AccessFlags, access};

use super::Check;
use crate::environment::Environment;

/// With less free space, a large workspace's first checkpoint may not fit.
const COMFORTABLE_MIB: u64 = 1024;

pub(super) fn is_program(path: &Path) -> bool {
    path.is_file() && access(path, AccessFlags::X_OK).is_ok()
}

pub(super) fn on_path(name: &str, environment: &Environment) -> Option<PathBuf> {
    let directories = std::env::split_paths(environment.get("PATH").unwrap_or_default());
    directories
        .filter(|directory| directory.is_absolute())
        .map(|directory| directory.join(name))
        .find(|path| is_program(path))
}

pub(super) fn git(environment: &Environment) -> Check {
    match on_path("git", environment) {
        Some(git) => Check::ok("git", git.display()),
        None => Check::warning("git", "is not on PATH; --worktree needs it, and checkpoints do not", "install git"),
    }
}

pub(super) fn disk(state: &Path) -> Check {
    let probe = state.join(format!("doctor-{:016x}", fastrand::u64(..)));
    let written = File::create_new(&probe).and_then(|mut file| file.write_all(b"\n").and_then(|()| file.sync_data()));
    let _ = fs::remove_file(&probe);
    let state_dir = state.display();
    let fix = "free some space, with `grinta rm` for one, or point GRINTA_STATE_DIR at another disk";
    match written.and_then(|()| Ok(statvfs(state)?)) {
        Ok(volume) => {
            let free_mib = volume.blocks_available().saturating_mul(volume.fragment_size()) >> 20;
            let detail = format!("{free_mib} MiB free in {state_dir}");
            if free_mib < COMFORTABLE_MIB { Check::warning("disk", detail, fix) } else { Check::ok("disk", detail) }
        }
        Err(error) => Check::failed("disk", format!("cannot write in {state_dir}: {error}"), fix),
    }
}
