//! The modules of `daemon/src` form layers, with no cycle.

use std::collections::BTreeSet;
use std::fs;
use std::path::{Path, PathBuf};

/// The layers, lowest first. A module may use only those that come before it, in its own layer or a lower one.
const LAYERS: &[(&str, &[&str])] = &[
    (
        "base",
        &[
            "id",
            "error",
            "erased",
            "memory",
            "blocking",
            "runtime",
            "clock",
            "descriptors",
            "linux",
            "layout",
            "logging",
            "shutdown",
            "deletion",
            "small_file",
            "user_file",
            "git",
            "own_login",
            "typists",
            "terminal",
            "gateway",
        ],
    ),
    (
        "storage and config",
        &["journal", "lease", "reboots", "environment", "project", "config", "skills", "queue", "registry", "batch"],
    ),
    ("parts of a session", &["secrets", "reporter", "pictures", "turn_rules", "processes", "checkpoints"]),
    ("tools and drivers", &["tools", "command", "task", "worktree", "merge", "setup"]),
    ("sessions", &["session"]),
    ("service", &["service"]),
    ("gRPC", &["rpc"]),
    ("the program", &["state_directory", "socket", "readiness", "restart", "foreground", "serve", "cli"]),
];

#[test]
fn each_module_of_the_daemon_uses_only_those_below_it() {
    let order: Vec<&str> = LAYERS.iter().flat_map(|(_, modules)| *modules).copied().collect();
    let root = Path::new(env!("CARGO_MANIFEST_DIR")).join("daemon/src");
    let mut found = BTreeSet::new();
    let mut faults = Vec::new();
    for file in rust_files(&root) {
        let relative = file.strip_prefix(&root).unwrap();
        let path = module_path(relative);
        // A directory of tests is no part of the program, and may drive several layers together.
        let Some(module) = path.first().filter(|_| !path.iter().any(|name| name == "tests")) else { continue };
        found.insert(module.clone());

        let source = fs::read_to_string(&file).unwrap();
        let rank = order.iter().position(|listed| listed == module).unwrap_or(order.len());
        for used in root_names(&source, path.len()) {
            // `lib.rs` passes `main` on from `cli`.
            let used = if used == "main" { "cli" } else { &used };
            if used == "*" || order.iter().position(|listed| *listed == used).is_some_and(|other| other > rank) {
                faults.push(format!("{} uses {used}", relative.display()));
            }
        }
        if module != "rpc" && source.contains("v1::") {
            faults.push(format!("{} uses a wire type", relative.display()));
        }
    }

    let listed: BTreeSet<String> = order.iter().map(ToString::to_string).collect();
    let strays: Vec<_> = found.symmetric_difference(&listed).collect();
    assert!(strays.is_empty() && listed.len() == order.len(), "LAYERS must list each module once: {strays:?}");
    assert!(faults.is_empty(), "these go against the layers: {faults:#?}");
}

#[test]
fn every_way_to_name_another_module_is_seen() {
    let check = |source, depth, expected: &[&str]| assert_eq!(root_names(source, depth), expected, "{source}");
    check("use crate::a::B;", 1, &["a"]);
    check("use crate::{a, b::{c, d}, e as f,\n g::H};", 1, &["a", "b", "e", "g"]);
    check("fn f() { crate::a::g(crate::b::X) }", 3, &["a", "b"]);
    check("use super::a;", 1, &["a"]);
    check("use super::a; use super::super::{b, c};", 2, &["b", "c"]);
    check("mod tests { use super::*; use super::super::a; } use super::b;", 1, &["a", "b"]);
    check("use crate::*; use crate as root;", 1, &["*", "*"]);
    check("pub(crate) fn f() {} pub(super) fn g() {} // crate::a", 1, &[]);
}

fn rust_files(directory: &Path) -> Vec<PathBuf> {
    let mut files = Vec::new();
    for entry in fs::read_dir(directory).unwrap() {
        let path = entry.unwrap().path();
        if path.is_dir() {
            files.extend(rust_files(&path));
        } else if path.extension().is_some_and(|extension| extension == "rs") {
            files.push(path);
        }
    }
    files
}

/// Gives `["rpc", "wire"]` for `rpc/wire/mod.rs`, and nothing for `lib.rs`.
fn module_path(file: &Path) -> Vec<String> {
    let file = file.with_extension("");
    let names = file.iter().map(|name| name.to_str().unwrap().to_owned());
    names.filter(|name| name != "mod" && name != "lib").collect()
}

/// Gives the names at the crate's root that `source` refers to, from a module that is `depth` below the root. `*`
/// stands for a form that could bring in any of them.
fn root_names(source: &str, depth: usize) -> Vec<String> {
    let tokens = tokens(source);
    let tokens: Vec<&str> = tokens.iter().map(String::as_str).collect();
    let mut names = Vec::new();
    // For each brace that is open, whether it began an inline module.
    let mut braces = Vec::new();
    for at in 0..tokens.len() {
        let (before, rest) = tokens.split_at(at);
        let depth = depth + braces.iter().filter(|is_module| **is_module).count();
        let to_root = ["super", "::"].repeat(depth);
        match rest {
            ["{", ..] => braces.push(matches!(before, [.., "mod", _])),
            ["}", ..] => {
                braces.pop();
            }
            ["crate", "as", ..] => names.push("*".to_owned()),
            ["crate", "::", path @ ..] => names.extend(first_names(path)),
            _ if rest.starts_with(&to_root) => names.extend(first_names(&rest[to_root.len()..])),
            _ => {}
        }
    }
    names
}

/// Gives the first name of a path, or of each path in a group such as `{a, b::{c, d}}`.
fn first_names(path: &[&str]) -> Vec<String> {
    if path[0] != "{" {
        return vec![path[0].to_owned()];
    }
    let mut names = Vec::new();
    let mut nesting = 0;
    for pair in path.windows(2) {
        nesting += i32::from(pair[0] == "{") - i32::from(pair[0] == "}");
        if nesting == 0 {
            break;
        }
        if nesting == 1 && matches!(pair[0], "{" | ",") && pair[1] != "}" {
            names.push(pair[1].to_owned());
        }
    }
    names
}

/// Splits source text into words, `::` and single other characters, and leaves comments out.
fn tokens(source: &str) -> Vec<String> {
    let is_word = |character: char| character.is_alphanumeric() || character == '_';
    let mut tokens = Vec::new();
    for line in source.lines() {
        let mut rest = line.trim_start();
        while !rest.is_empty() && !rest.starts_with("// ") && !rest.starts_with("///") && !rest.starts_with("//!") {
            let length = match rest.find(|character| !is_word(character)) {
                Some(0) if rest.starts_with("::") => 2,
                Some(0) => rest.ceil_char_boundary(1),
                word_end => word_end.unwrap_or(rest.len()),
            };
            tokens.push(rest[..length].to_owned());
            rest = rest[length..].trim_start();
        }
    }
    tokens
}
