//! Edits change only the bytes that they name.

use std::fs;

use crate::{Edit, FileError};
use bstr::ByteSlice;

use super::scratch::{SECRET, Scratch, assert_says, mask, query};

#[track_caller]
fn check(before: impl AsRef<[u8]>, old: &str, new: &str, after: impl AsRef<[u8]>) {
    let scratch = Scratch::with(&[]);
    scratch.put("f", before);
    scratch.edit("f", old, new).unwrap();
    assert_eq!(fs::read(scratch.root.join("f")).unwrap().as_bstr(), after.as_ref().as_bstr());
}

#[track_caller]
fn refused(before: impl AsRef<[u8]>, old: &str, new: &str, message: &str) {
    let scratch = Scratch::with(&[]);
    scratch.put("f", &before);
    assert_says(scratch.edit("f", old, new).unwrap_err(), message);
    assert_eq!(fs::read(scratch.root.join("f")).unwrap(), before.as_ref());
}

#[test]
fn an_ascii_edit_keeps_the_other_bytes_of_a_latin1_file() {
    check(b"caf\xe9 = 1\n\xff\n", "= 1", "= 2", b"caf\xe9 = 2\n\xff\n");
}

#[test]
fn what_cannot_be_edited_safely_is_left_untouched() {
    refused(b"caf\xe9 = 1\n", "1", "é", "not UTF-8");
    refused(b"caf\xe9 = 1\n", "caf\u{fffd}", "tea", "not UTF-8");
    refused(b"\xff\xfea\0", "a", "b", "UTF-16");
    refused(b"a\0b", "a", "b", "binary");
    refused("a\n", "", "b", "old_text is empty");
    refused("a\n", "a", "a", "the same");
    refused("x\ny\nx\n", "x", "z", "2 times in f, at lines 1, 3");
    refused("aaa", "aa", "b", "2 times");
}

#[test]
fn an_ascii_edit_never_starts_at_the_second_byte_of_a_character() {
    // In Shift-JIS, 表 is 95 5C and ア is 83 41. In Big5, 功 is A5 5C. In GB18030, 81 30 81 30 is one character.
    refused(b"x\n// \x95\x5c\n", "\\", "/", "on line 2 old_text starts at what may be the second byte");
    refused(b"\x83\x41 = 1\n", "A = 1", "A = 2", "second byte");
    refused(b"\xa5\x5cn\n", "\\n", "\\t", "second byte");
    refused(b"\x81\x30\x81x\n", "0", "1", "second byte");
    check(b"\x95\x5c = 1\n", " = 1", " = 2", b"\x95\x5c = 2\n");
    check("表\\\n", "\\", "/", "表/\n");
}

#[test]
fn an_edit_that_changes_nothing_gets_the_reason_that_applies() {
    refused("a\n", "a", "a", "are the same, so nothing would change");
    refused("a\r\n", "a\r\n", "a\n", "differ only in their line endings");
    refused("a\n", "zebra", "b", "f exists, but old_text does not occur in it");
}

#[test]
fn a_line_is_not_written_back_as_it_was_cut() {
    let long: String = (0..2000).map(|number| format!("{number},")).collect();
    let scratch = Scratch::with(&[("f", &format!("top\n{long}\n")), ("short", &long[..900])]);
    let check = |path, content: &str| {
        let draft = scratch.workspace.draft(&scratch.workspace.resolve(path).unwrap()).unwrap();
        draft.check_no_line_is_cut(content, &mask)
    };

    let read = scratch.read("f").unwrap();
    let shown = read.lines().nth(1).unwrap().split_once('\t').unwrap().1;
    for content in [shown, &long[..4000], &format!("changed {}", &shown[10..]), &format!("  {}…", &long[..300])] {
        assert_says(check("f", &format!("new\n{content}\n")).unwrap_err(), "line 2 of f is longer");
    }
    assert_says(check("f", &format!("z{}z\n", &long[1..3990])).unwrap_err(), "line 2 of f is longer");
    let found = scratch.grep(query("^0,"), "short").unwrap();
    assert_says(check("short", found.strip_prefix("short:1:").unwrap()).unwrap_err(), "line 1 of short");

    for content in ["the long line is gone\n", &format!("new\n{long}\n"), "it says [12 more bytes]\n"] {
        check("f", content).unwrap();
    }
}

#[test]
fn new_lines_follow_their_neighbours() {
    check("a\r\nb\r\nc\r\n", "a\nb", "a\nx\ny\nb", "a\r\nx\r\ny\r\nb\r\nc\r\n");
    check("a\nb\r\nc\n", "a\nb\nc\n", "a\nB\nB2\nc\n", "a\nB\r\nB2\r\nc\n");
    check("a\r\nb\nc\r\n", "a\nb\nc", "A\nB\nC", "A\r\nB\nC\r\n");
    check("a\r\nb\n", "a\n", "a\nx\n", "a\r\nx\r\nb\n");
    check("a\r\nb\n", "b", "x\nb", "a\r\nx\nb\n");
    check("a\r\nb", "b", "b\nc", "a\r\nb\r\nc");
    check("a\r\nb\r\n", "\nb", "", "a\r\n");
    check("a\nb\n", "a\r\nb", "c\r\nd", "c\nd\n");
}

#[test]
fn lines_that_end_in_cr_alone_are_lines_and_keep_their_endings() {
    check("a\rb\rc", "a\nb", "a\nx\nb", "a\rx\rb\rc");
    check("a\rb\r", "a\rb", "x", "x\r");
    check("50%\r100%\nb\n", "b", "b\nc", "50%\r100%\nb\nc\n");
    refused("x\ry\rx\r", "x", "z", "at lines 1, 3");

    let scratch = Scratch::with(&[("f", "a\rb\r")]);
    assert_eq!(scratch.read("f").unwrap(), "     1\ta\n     2\tb\n");
    assert_eq!(scratch.grep(query("^b$"), "f").unwrap(), "f:2:b\n");
    assert_says(scratch.write("f", "c\nd\n").unwrap(), "CR line endings were kept");
    assert_eq!(scratch.get("f"), "c\rd\r");

    let progress = Scratch::with(&[("f", "50%\r100%")]);
    progress.write("f", "c\nd\n").unwrap();
    assert_eq!(progress.get("f"), "c\nd\n");
}

#[test]
fn a_bom_and_a_missing_final_newline_stay() {
    check("\u{feff}a\nb", "a", "x", "\u{feff}x\nb");
    check("\u{feff}a\nb", "\u{feff}a", "x", "\u{feff}x\nb");
    check("a\nb", "b\n", "c\nd\n", "a\nc\nd");
}

#[test]
fn a_miss_shows_the_nearest_text_and_the_difference() {
    let file = "fn f() {\n\tlet total = 1;\n\tdone();\n}\n";
    let spaces = "fn f() {\n    let total = 1;\n    done();";
    refused(file, spaces, "", "     2\t\tlet total = 1;\n");
    refused(file, spaces, "", "Line 2 differs only in whitespace:\n  file:     \"\\tlet total");
    refused(file, "let totals = 1;", "", "Line 2 differs:");
    refused(file, "zebra", "", "Nothing in the file is close");
    refused(format!("key = {SECRET}\n"), "key = [masked];", "", "file:     \"key = [masked]\"");
}

#[test]
fn replace_all_changes_every_place() {
    let scratch = Scratch::with(&[("f", "x\r\ny x\n")]);
    let path = scratch.workspace.resolve("f").unwrap();
    let all = |old_text, new_text| {
        let edit = Edit { old_text, new_text, replace_all: true };
        scratch.workspace.draft(&path).unwrap().edit(edit, &mask)?.commit()
    };
    assert_eq!(all("x", "1\n2").unwrap(), "Edited f in 2 places, at lines 1, 2.");
    assert_eq!(scratch.get("f"), "1\r\n2\r\ny 1\n2\n");

    scratch.put("f", "x".repeat(10_000));
    let huge = "y".repeat(10_000);
    assert!(matches!(all("x", &huge), Err(FileError::TooLarge { .. })));
}

#[test]
fn the_patch_is_filtered() {
    let scratch = Scratch::with(&[("f", &format!("{SECRET}\nold\n"))]);
    let path = scratch.workspace.resolve("f").unwrap();
    let proposal = scratch.workspace.draft(&path).unwrap().write(&format!("{SECRET}\nnew\nmore\n")).unwrap();
    assert_eq!(proposal.patch(&mask), "--- a/f\n+++ b/f\n@@ -1,2 +1,3 @@\n [masked]\n-old\n+new\n+more\n");
}

#[test]
fn modes_are_kept_and_new_files_follow_the_umask() {
    let scratch = Scratch::with(&[("run", "a")]);
    scratch.chmod("run", 0o775);
    scratch.edit("run", "a", "b").unwrap();
    assert_eq!(scratch.write("new/deep/f", "x\n").unwrap(), "Created new/deep/f (1 line).");
    assert_eq!(["run", "new", "new/deep/f"].map(|path| scratch.mode(path)), [0o775, 0o750, 0o640]);
    assert_eq!(fs::read_dir(&scratch.root).unwrap().count(), 2);
}

#[test]
fn a_symlink_stays_a_link() {
    let scratch = Scratch::with(&[("real", "a")]);
    scratch.link("link", "real");
    scratch.edit("link", "a", "b").unwrap();
    assert!(scratch.root.join("link").is_symlink());
    assert_eq!(scratch.get("real"), "b");
}

#[test]
fn a_read_only_file_is_refused() {
    let scratch = Scratch::with(&[("f", "a")]);
    scratch.chmod("f", 0o444);
    assert_says(scratch.edit("f", "a", "b").unwrap_err(), "read-only");
    assert_says(scratch.write("f", "b").unwrap_err(), "read-only");
    assert_eq!(scratch.get("f"), "a");
}

#[test]
fn a_hard_link_is_broken_and_the_result_says_so() {
    let scratch = Scratch::with(&[("../other", "a")]);
    fs::hard_link(scratch.root.join("../other"), scratch.root.join("f")).unwrap();
    assert_says(scratch.edit("f", "a", "b").unwrap(), "hard link");
    assert_eq!([scratch.get("f"), scratch.get("../other")], ["b", "a"]);
}

#[test]
fn writing_a_file_back_keeps_what_the_model_could_not_see() {
    let scratch = Scratch::with(&[("f", "\u{feff}a\r\nb\r\n")]);
    scratch.write("f", "a\nc\n").unwrap();
    assert_eq!(scratch.get("f"), "\u{feff}a\r\nc\r\n");

    scratch.put("latin1", b"caf\xe9\n");
    assert_says(scratch.write("latin1", "caf\u{fffd}!\n").unwrap_err(), "not UTF-8");
}

#[test]
fn a_change_made_meanwhile_is_not_overwritten() {
    let scratch = Scratch::with(&[("old", "a")]);
    for name in ["old", "new"] {
        let path = scratch.workspace.resolve(name).unwrap();
        let draft = scratch.workspace.draft(&path).unwrap();
        scratch.put(name, "theirs");
        assert!(matches!(draft.write("ours").unwrap().commit(), Err(FileError::Raced { .. })));
        assert_eq!(scratch.get(name), "theirs");
    }
}
