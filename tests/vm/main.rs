//! Grinta on a real kernel in qemu: power cuts on three file systems, the user unit under systemd, limits and pods.
//! `docs/testing.md` has the method.
//!
//! This one program also runs inside the guest, where it takes commands and plays the model and an agent.

mod kubernetes;
mod limits;
mod machine;
mod model;
mod power;
mod systemd;

use std::path::{Path, PathBuf};
use std::process::ExitCode;
use std::thread;
use std::time::Instant;

use clap::{Parser, ValueEnum};

use self::machine::Hardware;

#[derive(Parser)]
struct Options {
    /// The one round to play [default: all but kubernetes]
    round: Option<Round>,
    /// How many times the power is cut
    #[arg(long, default_value_t = 3, value_parser = clap::value_parser!(u64).range(1..))]
    cuts: u64,
    /// Chooses the work, the user's edits and the moments of the cuts. The kernels still choose the timing
    #[arg(long, default_value_t = 1)]
    seed: u64,
    /// Where `grinta` and `grintad` are [default: those that cargo built]
    #[arg(long, value_name = "DIR")]
    binaries: Option<PathBuf>,
    #[arg(long, hide = true)]
    guest: bool,
    #[arg(long, hide = true)]
    agent: bool,
}

#[derive(Clone, Copy, Debug, ValueEnum)]
enum Round {
    Power,
    Limits,
    Systemd,
    Kubernetes,
}

fn main() -> ExitCode {
    let options = Options::parse();
    if options.agent {
        limits::agent::run();
        return ExitCode::SUCCESS;
    }
    if options.guest {
        model::serve();
        machine::guest::obey();
        return ExitCode::SUCCESS;
    }

    let built = Path::new(env!("CARGO_BIN_EXE_grinta")).parent().unwrap();
    let binaries = options.binaries.as_deref().unwrap_or(built);
    let play = |round| play(round, binaries, &options);

    let passed = match options.round {
        Some(round) => play(round),
        // A guest keeps only one core busy, so the rounds are played side by side.
        None => thread::scope(|scope| {
            let rounds = [Round::Power, Round::Limits, Round::Systemd].map(|round| scope.spawn(move || play(round)));
            rounds.map(|round| round.join().unwrap_or(false)) == [true; 3]
        }),
    };
    if passed { ExitCode::SUCCESS } else { ExitCode::FAILURE }
}

/// Returns whether the round passed. A round may also fail by a panic.
fn play(round: Round, binaries: &Path, options: &Options) -> bool {
    let began = Instant::now();
    let passed = match round {
        Round::Power => power::play(&Hardware::assemble(binaries), options.seed, options.cuts),
        Round::Limits => limits::play(&Hardware::assemble(binaries)),
        Round::Systemd => {
            systemd::play(&Hardware::assemble(binaries));
            true
        }
        Round::Kubernetes => {
            kubernetes::play(binaries);
            true
        }
    };
    println!("{round:?} {} after {} s", if passed { "passed" } else { "FAILED" }, began.elapsed().as_secs());
    passed
}
