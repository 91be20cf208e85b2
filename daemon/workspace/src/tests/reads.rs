//! Reading files: ranges, bounds, and what is refused.

use crate::{LineRange, MAX_TEXT_BYTES};

use super::scratch::{SECRET, Scratch, assert_says, mask};

#[test]
fn a_range_is_numbered_and_says_where_to_go_on() {
    let scratch = Scratch::with(&[("f", "\u{feff}a\r\nb\r\nc\r\nd"), ("empty", "")]);
    let path = scratch.workspace.resolve("f").unwrap();
    let read = |offset, limit| scratch.workspace.read(&path, LineRange { offset, limit }, &mask).map(|read| read.text);
    assert_eq!(read(None, None).unwrap(), "     1\ta\n     2\tb\n     3\tc\n     4\td\n");
    assert_eq!(read(Some(2), Some(2)).unwrap(), "     2\tb\n     3\tc\n[lines 2-3 of 4; go on with offset 4]\n");
    assert_says(read(Some(5), None).unwrap_err(), "has 4 lines");
    assert_eq!(scratch.read("empty").unwrap(), "[empty is empty]\n");
}

#[test]
fn output_is_bounded_and_filtered_before_it_is_cut() {
    let line = format!("{}{SECRET}{}\n", "x".repeat(3992), "語".repeat(100));
    let scratch = Scratch::with(&[("f", &line.repeat(100))]);
    let text = scratch.read("f").unwrap();
    assert!(text.len() < 56 << 10 && !text.contains("hunter"));
    assert_says(&text, "x[masked][300 more bytes]\n");
    assert_says(&text, "of 100; go on with offset");
}

#[test]
fn what_is_not_text_is_refused_by_name() {
    let scratch = Scratch::with(&[("binary", "a\0"), ("dir/f", ""), ("huge", &"x".repeat(9000))]);
    scratch.fifo("fifo");
    let huge = std::fs::File::options().write(true).open(scratch.root.join("huge")).unwrap();
    huge.set_len(MAX_TEXT_BYTES + 1).unwrap();
    for (path, message) in [
        ("binary", "binary file"),
        ("dir", "dir is a directory"),
        (".", ". is a directory"),
        ("fifo", "FIFO"),
        ("huge", "too large"),
        ("no/such", "does not exist"),
        ("binary/f", "Not a directory"),
    ] {
        assert_says(scratch.read(path).unwrap_err(), message);
    }
    assert_says(scratch.write("fifo", "x").unwrap_err(), "FIFO");
}
