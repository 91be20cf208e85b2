//! Counts how often Grinta's threads run while there is nothing to do.

use std::fs;
use std::thread::sleep;
use std::time::Duration;

use grinta_harness::Process;

use crate::contender::{Contender, echo};

/// How long to wait before counting. After a turn the index is written once, and spare threads end.
const SETTLE: Duration = Duration::from_secs(30);
const WINDOW: Duration = Duration::from_secs(50);

pub fn run() {
    let grinta = Contender::new(None);
    // The second daemon starts on a state directory that is in use, as most do.
    grinta.run(1, echo);
    grinta.stop_daemon();
    grinta.run(3, |step| format!("{} | tee -a file", echo(step)));
    let terminal = grinta.world.latest_session().grinta("attach").terminal(30, 100);
    terminal.wait_for("Done.");
    sleep(SETTLE);
    let processes = grinta.processes();
    let before: Vec<u64> = processes.iter().map(switches).collect();
    sleep(WINDOW);
    for (process, before) in processes.iter().zip(before) {
        let role = process.command.split(' ').nth(1).unwrap_or_default();
        let name = format!("{} {role}", process.name);
        println!("  {name:<24} {} wake-ups in {} s", switches(process).abs_diff(before), WINDOW.as_secs());
    }
}

/// Returns how many context switches the process's threads have made.
fn switches(process: &Process) -> u64 {
    let threads = fs::read_dir(format!("/proc/{}/task", process.pid)).unwrap();
    let statuses: String =
        threads.map(|thread| fs::read_to_string(thread.unwrap().path().join("status")).unwrap()).collect();
    let counts = statuses.lines().filter_map(|line| line.split_once("voluntary_ctxt_switches:"));
    counts.map(|(_, count)| count.trim().parse::<u64>().unwrap()).sum()
}
