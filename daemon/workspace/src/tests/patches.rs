//! Patches change only the lines that they mark, and all their files or none.

use std::fs;

use bstr::ByteSlice;

use super::scratch::{Scratch, assert_says, mask};
use crate::{FileError, PatchOperation, commit_all, parse_patch};

/// Applies the hunks in `body` to a file that holds `before`, and returns what it holds then.
fn patched(before: impl AsRef<[u8]>, body: &str) -> Result<Vec<u8>, FileError> {
    let scratch = Scratch::with(&[]);
    scratch.put("f", before);
    let files = parse_patch(&format!("*** Begin Patch\n*** Update File: f\n{body}\n*** End Patch\n"))?;
    let PatchOperation::Update { hunks, .. } = &files[0].operation else { panic!("{files:?}") };
    scratch.workspace.draft(&scratch.workspace.resolve("f")?)?.apply_hunks(hunks, &mask)?.commit()?;
    Ok(fs::read(scratch.root.join("f")).unwrap())
}

#[track_caller]
fn check(before: impl AsRef<[u8]>, body: &str, after: impl AsRef<[u8]>) {
    assert_eq!(patched(before, body).unwrap().as_bstr(), after.as_ref().as_bstr());
}

#[test]
fn a_hunk_is_placed_by_its_context_its_landmarks_and_its_order() {
    let twins = "def a():\n    x = 1\ndef b():\n    x = 1\n";
    check(twins, "@@ def b():\n-    x = 1\n+    x = 2", "def a():\n    x = 1\ndef b():\n    x = 2\n");
    check(twins, "@@ def b\n def b():\n-    x = 1", "def a():\n    x = 1\ndef b():\n");
    check(twins, "@@ def a():\n+    pass", "def a():\n    pass\n    x = 1\ndef b():\n    x = 1\n");
    check("x\nx\nx\n", "@@\n-x\n+1\n@@\n-x\n+2", "1\n2\nx\n");
    check("x\nx\n", "@@\n-x\n+y\n*** End of File", "x\ny\n");
    check("f\na\nb\nc\n", "@@ f\n-a\n+A\n@@ f\n-c\n+C", "f\nA\nb\nC\n");
    check("a\n\nb\n", "@@ -1,3 +1,3 @@\n a\n\n-b\n+c", "a\n\nc\n");
    check("a\n", "+b", "a\nb\n");
    check("", "@@\n+a", "a\n");
    check("a\n", "-a\n+A\n*** Update File: f\n+b", "A\nb\n");
}

#[test]
fn the_lines_around_a_change_keep_their_bytes() {
    check("\u{feff}a\r\nb\nc\r\n", " a\n+new\n b\n-c\n+C", "\u{feff}a\r\nnew\r\nb\nC\r\n");
    check("a\rb\r", " a\n-b\n+c", "a\rc\r");
    check("a\r\nb", " b\n+c", "a\r\nb\r\nc");
    check("\ta  \nb\n", "   a\n-b\n+c", "\ta  \nc\n");
    check(b"caf\xe9\nb\n", " caf\u{fffd}\n-b\n+c", b"caf\xe9\nc\n");
}

#[test]
fn a_hunk_that_does_not_fit_is_explained() {
    let refused = |body, message| assert_says(patched("let one = 1;\nlet two = 2;\n", body).unwrap_err(), message);
    refused("-let one = 1;\n+a\n@@\n-let two = 3;\n+b", "hunk 2 does not fit f. The nearest text is:\n     2\t");
    refused("-let two = 2;\n+a\n@@\n-let one = 1;\n+b", "Put the hunks in the file's order");
    refused("@@ fn main\n-let one = 1;", "holds \"fn main\"");
    refused("let one = 1;", "starts with a space, `-` or `+`");
    refused(" let one = 1;", "followed by no change");
    assert_says(patched(b"caf\xe9\n", "-caf\u{fffd}\n+caf\u{fffd}!").unwrap_err(), "not UTF-8");
}

#[test]
fn the_indentation_of_new_lines_is_never_guessed() {
    let before = "def f():\n    x = 1\n";
    for body in ["-x = 1\n+x = 2", " x = 1\n+y = 2", "+y = 2\n x = 1"] {
        assert_says(patched(before, body).unwrap_err(), "Line 2 is indented otherwise");
    }
    check(before, "-x = 1", "def f():\n");
}

#[test]
fn no_line_of_a_patch_is_passed_over() {
    for (patch, message) in [
        ("--- a/f\n+++ b/f", "first line"),
        ("*** Begin Patch\n*** Add File: f\n+cut sho", "last line"),
        ("*** Begin Patch\n*** End Patch", "names no file"),
        ("*** Begin Patch\n*** Rename File: f\n*** End Patch", "a file opens with"),
        ("*** Begin Patch\n*** Add File: f\nbare\n*** End Patch", "starts with `+`"),
        ("*** Begin Patch\n*** Delete File: f\n-x\n*** End Patch", "has no lines"),
        ("*** Begin Patch\n*** Add File: f\n+a\n*** End Patch\n*** Add File: g\n*** End Patch", "starts with `+`"),
    ] {
        assert_says(parse_patch(patch).unwrap_err(), message);
    }
}

#[test]
fn one_file_that_cannot_be_changed_leaves_all_as_they_were() {
    let scratch = Scratch::with(&[("edited", "a"), ("deleted", "a"), ("raced", "a")]);
    let draft = |path| scratch.workspace.draft(&scratch.workspace.resolve(path).unwrap()).unwrap();
    let mut proposals = vec![
        draft("edited").write("b").unwrap(),
        draft("deleted").delete().unwrap(),
        draft("new/deep/file").write("b").unwrap(),
        draft("raced").write("b").unwrap(),
    ];
    scratch.put("raced", "theirs");
    assert!(matches!(commit_all(&proposals), Err(FileError::Raced { .. })));

    proposals[3] = draft("new").write("b").unwrap();
    assert_says(commit_all(&proposals).unwrap_err(), "names new more than once");
    assert_eq!(scratch.glob("*").unwrap(), "deleted\nedited\nraced\n");
    assert_eq!(scratch.get("edited"), "a");

    commit_all(&proposals[..3]).unwrap();
    assert_eq!(scratch.glob("*").unwrap(), "edited\nnew/\nraced\nnew/deep/\nnew/deep/file\n");
}
