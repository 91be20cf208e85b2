//! Finds what each release stored and printed, in `tests/fixtures/releases`, and compares today's programs with that.

use std::fs;
use std::path::{Path, PathBuf};

use serde_json::Value;

use crate::World;

const FOLDER: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/../fixtures/releases");

/// `tests/fixtures/releases/record` sets this variable.
const RECORDING: &str = "GRINTA_TEST_RECORDING";

/// Returns the folder of this version.
pub fn present() -> PathBuf {
    Path::new(FOLDER).join(grinta_proto::VERSION)
}

/// Returns the folder of every version, this one included.
pub fn all() -> Vec<PathBuf> {
    let entries = fs::read_dir(FOLDER).unwrap().map(|entry| entry.unwrap().path());
    let releases: Vec<_> = entries.filter(|path| path.is_dir()).collect();
    assert!(releases.contains(&present()), "this version is not recorded: run tests/fixtures/releases/record");
    releases
}

/// Returns whether each test is to record this version's fixture, before it checks that of every version.
pub fn is_recording() -> bool {
    std::env::var_os(RECORDING).is_some()
}

/// Saves in `folder` what the commands that read a session print of each of `sessions`.
pub fn record_outputs(world: &World, folder: &Path, sessions: &[&str]) {
    for session in sessions {
        for command in ["show", "events", "checkpoints"] {
            let printed = world.grinta([command, "--json", session]).ok().stdout;
            world.write(folder.join(format!("{session}.{command}.json")), printed);
        }
    }
}

/// Asserts that the commands still print all that [`record_outputs`] saved in `folder`.
#[track_caller]
pub fn assert_outputs_hold(world: &World, folder: &Path) {
    let files: Vec<_> = fs::read_dir(folder).unwrap().map(|file| file.unwrap().path()).collect();
    assert!(!files.is_empty(), "{} is empty", folder.display());
    for file in files {
        let (session, command) = file.file_stem().unwrap().to_str().unwrap().split_once('.').unwrap();
        let now = world.grinta([command, "--json", session]).ok().stdout;
        assert!(holds(&values(&now), &values(&world.read(&file))), "{} has become:\n{now}", file.display());
    }
}

/// Returns whether `new` is `old`, but for keys that its objects have gained.
fn holds(new: &Value, old: &Value) -> bool {
    match (new, old) {
        (Value::Object(new), Value::Object(old)) => {
            old.iter().all(|(key, old)| new.get(key).is_some_and(|new| holds(new, old)))
        }
        (Value::Array(new), Value::Array(old)) => {
            new.len() == old.len() && new.iter().zip(old).all(|(new, old)| holds(new, old))
        }
        _ => new == old,
    }
}

/// Parses a run of JSON values into an array.
fn values(text: &str) -> Value {
    serde_json::Deserializer::from_str(text).into_iter::<Value>().map(Result::unwrap).collect()
}
