//! Runs a test again in namespaces of its own, which a thread cannot enter.

use std::process::Command;

use grinta_harness::again_offline;

/// Runs `test` in a process whose only network is loopback. The calling test does nothing else.
pub fn offline(test: impl FnOnce()) {
    match again_offline() {
        Some(mut again) => assert_passes(&mut again),
        None => test(),
    }
}

/// Has `again`, which starts this test program, run the calling test alone, and asserts that the test passes there.
pub fn assert_passes(again: &mut Command) {
    let inside = again.args(["--exact", std::thread::current().name().unwrap()]).output().expect("unshare");
    let said = String::from_utf8_lossy(&[inside.stdout, inside.stderr].concat()).into_owned();
    assert!(inside.status.success() && said.contains(" 1 passed"), "{said}");
}
