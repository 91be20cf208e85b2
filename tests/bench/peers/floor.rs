//! Times what any durable supervisor must pay for a step: a synced intent, the shell, and a synced result.

use std::fs::File;
use std::io::Write;
use std::time::{Duration, Instant};

use grinta_harness::World;

/// Returns the mean time of `steps` such steps.
pub fn step(world: &World, steps: usize) -> Duration {
    let mut journal = File::create(world.root().join("journal")).unwrap();
    let mut record = || journal.write_all(&[b'x'; 300]).and_then(|()| journal.sync_data()).unwrap();
    let mut shell = world.program("/bin/bash").args(["-c", "echo 1"]).command();
    let began = Instant::now();
    for _ in 0..steps {
        record();
        assert_eq!(shell.output().unwrap().stdout, b"1\n");
        record();
    }
    began.elapsed() / steps as u32
}
