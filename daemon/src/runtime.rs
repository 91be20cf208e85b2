//! The daemon's threads.
//!
//! Invariant: once the daemon has started, it needs no new thread to go on. Threads count against `ulimit -u`, which
//! one session's command can use up, and stopping that command takes a thread too.

use std::sync::{Arc, RwLock};
use std::time::Duration;
use std::{io, thread};

use tokio::runtime::{Builder, Runtime};

/// The runtime gets no more workers than this. The daemon mostly waits, and more would only hold more memory.
const MOST_WORKERS: usize = 4;
/// This many threads for blocking work are started at once. While no more can be, such work waits for one of them.
const RESERVED_THREADS: usize = 4;
/// An idle thread is kept for good, since tokio would let the reserved ones go like any other.
const KEEP_ALIVE: Duration = Duration::from_secs(u32::MAX as u64);

/// There is no room for the daemon's threads now.
#[derive(Debug)]
pub struct NoThreads(io::Error);

impl std::fmt::Display for NoThreads {
    fn fmt(&self, formatter: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        let hint = "end some of this user's processes, or raise `ulimit -u`";
        write!(formatter, "cannot start the daemon's threads: {}\nhint: {hint}", self.0)
    }
}

impl std::error::Error for NoThreads {}

/// Starts the workers and the reserved threads. It fails with [`NoThreads`] if there is no room for them.
pub fn start() -> anyhow::Result<Runtime> {
    runner_core::keep_heap_small();
    let workers = thread::available_parallelism().map_or(2, usize::from).clamp(2, MOST_WORKERS);
    check_room(workers + RESERVED_THREADS).map_err(NoThreads)?;
    let runtime =
        Builder::new_multi_thread().worker_threads(workers).thread_keep_alive(KEEP_ALIVE).enable_all().build()?;

    // No task ends before the gate opens, so each takes a thread of its own.
    let gate = Arc::new(RwLock::new(()));
    let _shut = gate.write();
    for _ in 0..RESERVED_THREADS {
        let gate = gate.clone();
        runtime.spawn_blocking(move || {
            let _open = gate.read();
        });
    }
    let inside = runtime.enter();
    runner_core::task::spawn(crate::memory::give_back_in_pauses());
    drop(inside);
    Ok(runtime)
}

/// Tries to have `count` threads at once, since tokio panics where it cannot start one.
fn check_room(count: usize) -> io::Result<()> {
    let gate = RwLock::new(());
    thread::scope(|scope| {
        let _shut = gate.write();
        for _ in 0..count {
            thread::Builder::new().spawn_scoped(scope, || {
                let _open = gate.read();
            })?;
        }
        Ok(())
    })
}
