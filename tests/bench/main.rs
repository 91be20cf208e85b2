//! Benchmarks of the real binaries: `cargo bench` runs them all, and `cargo bench -- NAME` some.
//!
//! Each module measures one thing, beside a floor or a rival from the same run.

mod attach;
mod checkpoints;
mod samples;
mod step;

use std::process::ExitCode;

const BENCHMARKS: &[(&str, fn())] = &[
    ("step", step::run),               // The cost of one scripted step.
    ("checkpoints", checkpoints::run), // First and later checkpoints, beside git.
    ("attach", attach::run),           // The first frame of the terminal UI, with and without history.
];

fn main() -> ExitCode {
    let wanted: Vec<String> = std::env::args().skip(1).filter(|arg| !arg.starts_with('-')).collect();
    let names: Vec<&str> = BENCHMARKS.iter().map(|(name, _)| *name).collect();
    if let Some(unknown) = wanted.iter().find(|name| !names.contains(&name.as_str())) {
        eprintln!("error: there is no benchmark `{unknown}`\nhint: choose from {}", names.join(", "));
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
