//! Runs a test again in namespaces of its own, which a thread cannot enter.

use std::process::Command;

/// Has `again`, which starts this test program, run the calling test alone, and asserts that the test passes there.
pub fn assert_passes(again: &mut Command) {
    let inside = again.args(["--exact", std::thread::current().name().unwrap()]).output().expect("unshare");
    let said = String::from_utf8_lossy(&[inside.stdout, inside.stderr].concat()).into_owned();
    assert!(inside.status.success() && said.contains(" 1 passed"), "{said}");
}
