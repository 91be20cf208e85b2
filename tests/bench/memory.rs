//! Measures memory as proportional set size, in which each page counts once however many processes share it.

use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use grinta_harness::Process;

use crate::contender::Contender;

const SAMPLE_INTERVAL: Duration = Duration::from_millis(5);

pub fn megabytes(processes: &[Process]) -> f64 {
    // A process that has just ended holds nothing.
    let kibibytes = |process: &Process| -> Option<u64> {
        let rollup = std::fs::read_to_string(format!("/proc/{}/smaps_rollup", process.pid)).ok()?;
        rollup.lines().find_map(|line| line.strip_prefix("Pss:"))?.trim_end_matches("kB").trim().parse().ok()
    };
    (processes.iter().filter_map(kibibytes).sum::<u64>() * 1024) as f64 / 1e6
}

/// Returns the most memory that the contender's own processes hold together during `work`. Sampling slows them.
pub fn peak_megabytes<T: Send>(contender: &Contender, work: impl FnOnce() -> T + Send) -> f64 {
    let done = AtomicBool::new(false);
    std::thread::scope(|scope| {
        let sampler = scope.spawn(|| {
            let mut peak = 0.0_f64;
            while !done.load(Ordering::Relaxed) {
                peak = peak.max(megabytes(&contender.processes()));
                std::thread::sleep(SAMPLE_INTERVAL);
            }
            peak
        });
        let worked = scope.spawn(work).join();
        done.store(true, Ordering::Relaxed);
        worked.unwrap_or_else(|panic| std::panic::resume_unwind(panic));
        sampler.join().unwrap()
    })
}
