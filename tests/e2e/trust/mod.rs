//! Risk, approvals, secrets and the config. A command that is `high` here only ever harms its own scratch world.

mod approvals;
mod clones;
mod config;
mod effects;
mod keys;
mod later_rules;
mod limits;
mod project;
mod project_secrets;
mod risk;
mod secrets;

use std::fs;
use std::path::Path;

use grinta_harness::World;

/// The level and the decision that `grinta risk` gives.
fn verdict(world: &World, flags: &[&str], command: &str) -> String {
    let verdict = world.grinta(["risk", command]).args(flags).json();
    format!("{} {}", verdict["level"].as_str().unwrap(), verdict["decision"].as_str().unwrap())
}

/// Asserts that no file under `directory` holds any of `secrets`, and returns how many files there are.
#[track_caller]
fn assert_nowhere_under(directory: &Path, secrets: &[&str]) -> usize {
    let mut files = 0;
    for path in fs::read_dir(directory).unwrap().map(|entry| entry.unwrap().path()) {
        if path.is_dir() && !path.is_symlink() {
            files += assert_nowhere_under(&path, secrets);
        } else if let Ok(bytes) = fs::read(&path) {
            assert_absent(&String::from_utf8_lossy(&bytes), secrets, &path.to_string_lossy());
            files += 1;
        }
    }
    files
}

#[track_caller]
fn assert_absent(text: &str, secrets: &[&str], place: &str) {
    for secret in secrets {
        assert!(!text.contains(secret), "{place} holds {secret}");
    }
}
