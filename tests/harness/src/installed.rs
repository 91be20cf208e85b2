//! Finds outside programs, where the scripts in `tests/interop/install` put them.

use std::path::PathBuf;

/// Returns `path` under `GRINTA_INTEROP_DIR`. If it is missing the test fails: it never skips.
#[track_caller]
pub fn installed(path: &str) -> PathBuf {
    let default = || std::env::home_dir().expect("there is a home directory").join(".cache/grinta-interop");
    let path = std::env::var_os("GRINTA_INTEROP_DIR").map_or_else(default, PathBuf::from).join(path);
    assert!(path.exists(), "{} is missing: `tests/interop/run` installs it", path.display());
    path
}
