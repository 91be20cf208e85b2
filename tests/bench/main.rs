//! Benchmarks the real binaries: `tests/bench/run` runs every benchmark, and `tests/bench/run NAME` one.
//!
//! Each module measures one thing, beside a floor or a rival from the same run.

mod attach;
mod calls;
mod checkpoints;
mod contender;
mod footprint;
mod history;
mod idle;
mod length;
mod long_session;
mod memory;
mod peers;
mod recovery;
mod samples;
mod search;
mod table;
mod tree;
mod wrapped;

use std::os::unix::process::CommandExt;
use std::process::ExitCode;

const BENCHMARKS: &[(&str, fn())] = &[
    ("peers", peers::run),             // Steps, starts and memory, beside three other agents.
    ("wrapped", wrapped::run),         // A step in the sandbox, and Codex's step under Grinta.
    ("history", history::run),         // Start-up with 10,000 stored sessions.
    ("length", length::run),           // Step 2,000 against step 20.
    ("long", long_session::run),       // A restart, `diff` and `checkpoints` after 5,000 steps, against a few.
    ("recovery", recovery::run),       // 1,000 sessions whose keepers died, against 100.
    ("idle", idle::run),               // Wake-ups with nothing to do.
    ("checkpoints", checkpoints::run), // First and later checkpoints, beside git.
    ("attach", attach::run),           // The first frame of the terminal UI, with and without history.
    ("search", search::run),           // `grep` and `glob` in the Linux source, beside ripgrep.
    ("footprint", footprint::linux),   // The daemon's memory during and after two sessions there.
    ("inputs", footprint::inputs),     // Its peak with a million lines to replace, and with 20,000 ignore rules.
];

fn main() -> ExitCode {
    let wanted: Vec<String> = std::env::args().skip(1).filter(|arg| !arg.starts_with('-')).collect();
    let names: Vec<&str> = BENCHMARKS.iter().map(|(name, _)| *name).collect();
    if let Some(unknown) = wanted.iter().find(|name| !names.contains(&name.as_str())) {
        eprintln!("error: there is no benchmark `{unknown}`\nhint: choose from {}", names.join(", "));
        return ExitCode::FAILURE;
    }
    if let Some(mut again) = grinta_harness::again_offline() {
        eprintln!("error: cannot run `unshare`: {}\nhint: install util-linux", again.args(wanted).exec());
        return ExitCode::FAILURE;
    }
    if cfg!(debug_assertions) {
        println!("This is a debug build, so its figures say nothing about a release.");
    }
    for (name, run) in BENCHMARKS.iter().filter(|(name, _)| wanted.is_empty() || wanted.iter().any(|one| one == name)) {
        println!("\n{name}");
        run();
    }
    ExitCode::SUCCESS
}
