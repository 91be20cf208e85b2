//! Finding files by name and by content.

use crate::Workspace;

use super::scratch::{SECRET, Scratch, assert_says, mask};

fn project() -> Scratch {
    Scratch::with(&[
        (".git/config", "needle"),
        (".gitignore", "\u{feff}target/\r\n*.log\r\n!keep.log\r\n"),
        ("a.log", "needle"),
        ("binary", "needle\0"),
        ("keep.log", "needle"),
        ("main.rs", "hay\r\nneedle\r\n"),
        ("src/deep/x.py", "needle"),
        ("src/lib.rs", "needle"),
        ("src/target/y.rs", "needle"),
    ])
}

fn grep(workspace: &Workspace, pattern: &str, path: &str, glob: Option<&str>) -> String {
    let found = workspace.grep(pattern, &workspace.resolve(path).unwrap(), glob, &mask);
    found.unwrap_or_else(|error| error.to_string())
}

#[test]
fn grep_passes_over_ignored_and_binary_files_unless_they_are_named() {
    let scratch = project();
    scratch.fifo("fifo");
    let check = |path, glob, found| assert_eq!(grep(&scratch.workspace, "^needle$", path, glob), found);
    check(".", None, "keep.log:1:needle\nmain.rs:2:needle\nsrc/lib.rs:1:needle\nsrc/deep/x.py:1:needle\n");
    check(".", Some("*.{rs,c}"), "main.rs:2:needle\nsrc/lib.rs:1:needle\n");
    check("src", Some("!*.rs"), "src/deep/x.py:1:needle\n");
    check("src", Some("deep/*"), "src/deep/x.py:1:needle\n");
    check("src/target", None, "src/target/y.rs:1:needle\n");
    check("a.log", None, "a.log:1:needle\n");
    assert_says(grep(&scratch.workspace, "(", ".", None), "unclosed group");
}

#[test]
fn a_workspace_inside_a_repository_follows_its_rules() {
    let scratch = project();
    let inner = Workspace::open(&scratch.root.join("src"), 0).unwrap();
    assert_eq!(inner.glob("*.rs").unwrap(), "lib.rs\n");
}

#[test]
fn grep_is_bounded_and_cannot_probe_a_secret() {
    let long = format!("{}needle{}", "語".repeat(1000), "y".repeat(1000));
    let scratch = Scratch::with(&[("many", &"x\n".repeat(500)), ("key", SECRET), ("long", &long)]);
    assert_eq!(grep(&scratch.workspace, "x", "many", None).lines().count(), 201);
    assert_says(grep(&scratch.workspace, "hunter", ".", None), "No matches");
    let found = grep(&scratch.workspace, "needle", ".", None);
    assert!(found.len() < 500 && found.contains("語needley"), "{found}");
}

#[test]
fn glob_lists_the_shallowest_first() {
    let scratch = project();
    let check = |pattern: &str, found| assert_eq!(scratch.workspace.glob(pattern).unwrap(), found);
    check("*.rs", "main.rs\nsrc/lib.rs\n");
    check("**/*.rs", "main.rs\nsrc/lib.rs\n");
    check("./*.rs", "main.rs\n");
    check("src/*", "src/deep/\nsrc/lib.rs\nsrc/target/\n");
    check("src/*/", "src/deep/\nsrc/target/\n");
    check("*/*/*.py", "src/deep/x.py\n");
    check("src/target/**", "src/target/y.rs\n");
    check(&format!("{}/src/*.rs", scratch.root.display()), "src/lib.rs\n");
    assert_says(scratch.workspace.glob("*.c").unwrap(), "No files match");
    assert_says(scratch.workspace.glob("{a").unwrap_err(), "not valid");
}
