//! Finding files by name and by content.

use std::sync::atomic::{AtomicUsize, Ordering};

use crate::{FileError, GrepOutput, GrepQuery, Workspace};

use super::scratch::{SECRET, Scratch, assert_says, mask, query};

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
    let found =
        workspace.grep(GrepQuery { glob, ..query(pattern) }, &workspace.resolve(path).unwrap(), &mask, &|| false);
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
    assert_eq!(inner.glob("*.rs", &inner.resolve(".").unwrap(), &|| false).unwrap(), "lib.rs\n");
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
    let check = |pattern: &str, found| assert_eq!(scratch.glob(pattern).unwrap(), found);
    check("*.rs", "main.rs\nsrc/lib.rs\n");
    check("**/*.rs", "main.rs\nsrc/lib.rs\n");
    check("./*.rs", "main.rs\n");
    check("src/*", "src/deep/\nsrc/lib.rs\nsrc/target/\n");
    check("src/*/", "src/deep/\nsrc/target/\n");
    check("*/*/*.py", "src/deep/x.py\n");
    check("src/target/**", "src/target/y.rs\n");
    check(&format!("{}/src/*.rs", scratch.root.display()), "src/lib.rs\n");
    assert_says(scratch.glob("*.c").unwrap(), "No files match");
    assert_says(scratch.glob("{a").unwrap_err(), "not valid");
}

#[test]
fn grep_ignores_case_shows_context_or_names_only_files() {
    let scratch = Scratch::with(&[("a", "1\nHit\n3\n4\nhit\n6\n7\n8\nhit\n"), ("b", "hit\n2\n3\n")]);
    let check = |ignore_case, output, found| {
        assert_eq!(scratch.grep(GrepQuery { ignore_case, output, ..query("hit") }, ".").unwrap(), found);
    };
    check(true, GrepOutput::Lines, "a:2:Hit\na:5:hit\na:9:hit\nb:1:hit\n");
    check(false, GrepOutput::Files, "a\nb\n");
    check(
        true,
        GrepOutput::LinesWithContext(1),
        "a-1-1\na:2:Hit\na-3-3\na-4-4\na:5:hit\na-6-6\n--\na-8-8\na:9:hit\n--\nb:1:hit\nb-2-2\n",
    );
    let too_much = GrepQuery { output: GrepOutput::LinesWithContext(101), ..query("hit") };
    assert_says(scratch.grep(too_much, ".").unwrap_err(), "at most 100 lines");
}

#[test]
fn a_very_long_line_is_searched_in_pieces_between_which_the_search_can_end() {
    let scratch = Scratch::with(&[("f", &format!("{}needle{}", "ab".repeat(100_000), "ab".repeat(100_000)))]);
    assert_says(scratch.grep(query("[a-z].{1000}needle"), "f").unwrap(), "f:1:[198899 bytes]");
    assert_eq!(scratch.grep(query("^.{1000}needle|needle.{1000}$"), "f").unwrap(), "No matches.\n");
    assert_says(scratch.grep(query("^.*.{1000}needle"), "f").unwrap(), "very long lines: a match of more than");

    let asked = AtomicUsize::new(0);
    let at_third_piece = || asked.fetch_add(1, Ordering::Relaxed) == 2;
    let path = scratch.workspace.resolve("f").unwrap();
    let cancelled = scratch.workspace.grep(query("[a-z].{1000}needle"), &path, &mask, &at_third_piece);
    assert!(matches!(cancelled, Err(FileError::Cancelled)) && asked.into_inner() == 3);
}

#[test]
fn names_that_look_like_patterns_are_found_as_they_are_written() {
    let page = "app/[slug]/page.tsx";
    let others = ["app/[post-id]/[[...rest]].tsx", "{{name}}/main.py", "x1.c"];
    let scratch = Scratch::with(&[(page, "hit"), (others[0], ""), (others[1], ""), (others[2], "")]);
    let check = |pattern, found| assert_eq!(scratch.glob(pattern).unwrap(), format!("{found}\n"));
    for pattern in [page, "app/[slug]/*", "**/[slug]/*.{ts,tsx}", r"app/\[slug\]/*"] {
        check(pattern, page);
    }
    check("[[...rest]].tsx", others[0]);
    check("**/[post-id]/*", others[0]);
    check("{{name}}/*.py", others[1]);
    check("x[0-9].c", others[2]);
    assert_eq!(grep(&scratch.workspace, "hit", ".", Some("app/[slug]/*")), format!("{page}:1:hit\n"));
}

#[test]
fn glob_starts_in_the_directory_that_it_is_given() {
    let scratch = project();
    let glob = |pattern, base| scratch.workspace.glob(pattern, &scratch.workspace.resolve(base).unwrap(), &|| false);
    assert_eq!(glob("*.rs", "src").unwrap(), "src/lib.rs\n");
    assert_eq!(glob("deep/*", "src").unwrap(), "src/deep/x.py\n");
    assert_says(glob("*", "main.rs").unwrap_err(), "main.rs: Not a directory");
}

#[test]
fn files_are_named_without_the_ignored_ones_and_the_shallowest_first() {
    let files =
        [(".gitignore", "*.log\nout/\n"), ("a/deep", ""), ("b", ""), ("b.log", ""), ("out/c", ""), (".git/d", "")];
    let scratch = Scratch::with(&files);
    assert_eq!(scratch.workspace.file_names(10, b"").unwrap(), [".gitignore", "b", "a/deep"]);
    assert_eq!(scratch.workspace.file_names(1, b"").unwrap(), [".gitignore"]);
}

#[test]
fn a_large_workspace_gives_its_matches_in_the_same_order_as_a_small_one() {
    let scratch = Scratch::with(&[(".gitignore", "skipped\n")]);
    let mut expected = Vec::new();
    for depth in ["", "deeper/"] {
        for number in 100..400 {
            let path = format!("part{}/{depth}file{number}", number / 10);
            scratch.put(&path, if number % 7 == 0 { "needle" } else { "hay" });
            scratch.put(format!("part{}/{depth}skipped", number / 10), "needle");
            expected.extend((number % 7 == 0).then(|| path + "\n"));
        }
    }
    let files = GrepQuery { output: GrepOutput::Files, ..query("needle") };
    assert_eq!(scratch.grep(files, ".").unwrap(), expected.concat());
    let listing = scratch.glob("file*").unwrap();
    assert!(listing.ends_with("part29/deeper/file299\n[500 of 600 matches; narrow the pattern]\n"), "{listing}");
}

#[test]
fn a_search_of_a_directory_finds_in_a_file_what_a_search_of_that_file_does() {
    // The first piece that is read ends 6 bytes after these.
    let filler = "123456789\n".repeat(6553);
    let cases: [(&str, Vec<u8>); 8] = [
        ("^a needle$", format!("{filler}a needle\n{filler}").into()),
        ("^a needle$", format!("{filler}{filler}a needle").into()),
        ("needle", format!("first\n{}needle\n", "x".repeat(200_000)).into()),
        (r"^\x{feff}needle", format!("{filler}\u{feff}needle\n").into()),
        (r"\Aneedle\z", "hay\nneedle\nhay\n".into()),
        (r"a\s+needle", "a\nneedle\na needle\n".into()),
        ("^needle$", "hay\rneedle\rhay\r".into()),
        ("caf. needle", [filler.as_bytes(), b"caf\xe9 needle\n"].concat()),
    ];
    for (pattern, content) in cases {
        let scratch = Scratch::with(&[]);
        scratch.put("f", content);
        let alone = scratch.grep(query(pattern), "f").unwrap();
        assert!(alone.starts_with("f:"), "{pattern}: {alone}");
        assert_eq!(scratch.grep(query(pattern), ".").unwrap(), alone);
    }
}

#[test]
fn a_linked_worktree_follows_the_excludes_of_its_repository() {
    let scratch = Scratch::with(&[
        ("../main/.git/info/exclude", "build/\n"),
        ("../main/.git/worktrees/linked/commondir", "../..\n"),
        (".git", "gitdir: ../main/.git/worktrees/linked\n"),
        ("build/made", "needle"),
        ("source", "needle"),
    ]);
    assert_eq!(scratch.grep(query("needle"), ".").unwrap(), "source:1:needle\n");
}
