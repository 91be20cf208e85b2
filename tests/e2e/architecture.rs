//! The dependency directions that docs/architecture.md states.

mod layers;

use std::path::PathBuf;
use std::process::Command;

use serde_json::Value;

/// Each package, and the others of this project that it may use.
const ALLOWED: &[(&str, &[&str])] = &[
    ("grinta", &["grinta-client", "grinta-daemon"]),
    ("grinta-agents", &["grinta-engine", "grinta-policy", "grinta-workspace", "runner-core"]),
    ("grinta-client", &["grinta-proto"]),
    ("grinta-engine", &["grinta-policy"]),
    ("grinta-fuzz", &[]),
    ("grinta-harness", &["grinta-proto"]),
    ("grinta-instruments", &["grinta-policy", "runner-core"]),
    ("grinta-models", &["grinta-engine"]),
    ("grinta-policy", &[]),
    ("grinta-proto", &[]),
    ("grinta-workspace", &["runner-core"]),
    ("runner-core", &[]),
];

const IMPURE: &[&str] = &["tokio", "tonic", "prost", "nix", "rustix", "libc", "jiff", "tracing", "reqwest"];

#[test]
fn dependencies_point_one_way() {
    let metadata = ["metadata", "--no-deps", "--offline", "--format-version=1"];
    let output = Command::new(env!("CARGO")).args(metadata).current_dir(env!("CARGO_MANIFEST_DIR")).output().unwrap();
    let metadata: Value = serde_json::from_slice(&output.stdout).unwrap();
    let packages = metadata["packages"].as_array().unwrap();
    assert_eq!(packages.len(), ALLOWED.len() + 1);
    let tested = metadata["workspace_default_members"].as_array().unwrap();
    assert_eq!(tested.len(), packages.len(), "plain `cargo test` leaves a package out");

    for package in packages {
        let name = package["name"].as_str().unwrap();
        for dependency in package["dependencies"].as_array().unwrap().iter().filter(|used| used["kind"].is_null()) {
            let used = dependency["name"].as_str().unwrap();
            let ours = dependency["path"].is_string();
            let allowed = match name {
                "grinta-daemon" => !["grinta-client", "grinta-fuzz", "grinta-harness"].contains(&used),
                _ if ours => ALLOWED.iter().any(|(user, allowed)| *user == name && allowed.contains(&used)),
                "grinta-engine" | "grinta-policy" => !IMPURE.contains(&used),
                _ => true,
            };
            assert!(allowed, "{name} must not use {used}");
        }
    }
}

#[test]
fn the_pure_crates_touch_neither_the_system_nor_a_clock() {
    let mut paths: Vec<PathBuf> =
        ["engine", "policy"].map(|name| format!("{}/daemon/{name}/src", env!("CARGO_MANIFEST_DIR")).into()).to_vec();
    let mut files = 0;
    while let Some(path) = paths.pop() {
        if path.is_dir() {
            paths.extend(std::fs::read_dir(&path).unwrap().map(|entry| entry.unwrap().path()));
            continue;
        }
        let source = std::fs::read_to_string(&path).unwrap();
        for word in ["std::fs", "std::net", "std::env", "std::process", "std::thread", "::now()"] {
            assert!(!source.contains(word), "{} uses {word}", path.display());
        }
        files += 1;
    }
    assert!(files > 20);
}
