//! The kill campaign: real sessions under random SIGKILLs, full disks and broken model streams, judged
//! by a checker that uses none of Grinta's code. `docs/testing.md` has the method.
//!
//! This one program is also the campaign's init, jobs, agent, MCP server, set-up, check and bystanders.

mod agent;
mod audit;
mod bystander;
mod campaign;
mod disk;
mod foreground;
mod job;
mod json_rpc;
mod killer;
mod ledger;
mod mcp_server;
mod model;
mod namespace;
mod night;
mod picture;
mod proxy;
mod round;
mod sabotage;
mod site;
mod table;
mod tally;
mod user;

use std::path::{Path, PathBuf};
use std::process::ExitCode;
use std::time::{Duration, Instant};

use clap::{Parser, Subcommand};

#[derive(Parser)]
struct Options {
    /// Chooses the sessions, the jobs and the faults. The kernel still chooses the timing
    #[arg(long, default_value_t = 1)]
    seed: u64,
    /// How many SIGKILLs must hit a live process
    #[arg(long, default_value_t = 200)]
    kills: u64,
    /// How many daemons are under attack at once
    #[arg(long, default_value_t = 6, value_parser = clap::value_parser!(u64).range(1..=64))]
    sites: u64,
    /// The longest pause between two strikes at one site, in milliseconds
    #[arg(long, default_value_t = 200)]
    lull_ms: u64,
    /// Begin no round after this many minutes, and fail if that leaves too few kills
    #[arg(long)]
    minutes: Option<u64>,
    /// Where `grinta` and `grintad` are [default: those that cargo built]
    #[arg(long, value_name = "DIR")]
    binaries: Option<PathBuf>,
    /// Play only the rounds, or the sabotages, that have queued tasks and merges
    #[arg(long)]
    nights: bool,
    /// Switch Grinta's defences off one at a time, and fail unless the checker notices each
    #[arg(long)]
    sabotage: bool,
    #[command(subcommand)]
    part: Option<Part>,
}

#[derive(Subcommand)]
enum Part {
    #[command(hide = true)]
    Job(job::Job),
    #[command(hide = true)]
    Hop { sprint: u32 },
    #[command(hide = true)]
    Agent,
    #[command(hide = true)]
    McpServer,
    #[command(hide = true)]
    SetUp,
    #[command(hide = true)]
    Check,
    #[command(hide = true)]
    Bystander { life_ms: u64 },
}

fn main() -> ExitCode {
    let options = Options::parse();
    match options.part {
        Some(Part::Job(job)) => job.run(),
        Some(Part::Hop { sprint }) => job::hop(sprint),
        Some(Part::Agent) => agent::run(),
        Some(Part::McpServer) => mcp_server::run(),
        Some(Part::SetUp) => return night::commands::set_up(),
        Some(Part::Check) => return night::commands::check(),
        Some(Part::Bystander { life_ms }) => bystander::run(life_ms),
        None => return namespace::enter(|| conduct(&options)),
    }
    ExitCode::SUCCESS
}

fn conduct(options: &Options) -> bool {
    let built = Path::new(env!("CARGO_BIN_EXE_grinta")).parent().unwrap();
    site::install(options.binaries.as_deref().unwrap_or(built));
    if options.sabotage { sabotage::is_noticed(options.seed, options.nights) } else { campaign::run(options) }
}

/// Waits for `condition`, and returns whether it came true within `patience`.
fn holds_within(patience: Duration, mut condition: impl FnMut() -> bool) -> bool {
    let began = Instant::now();
    while !condition() {
        if began.elapsed() > patience {
            return false;
        }
        pause(25);
    }
    true
}

fn pause(millis: u64) {
    std::thread::sleep(Duration::from_millis(millis));
}

/// Returns a random generator for one part of a run, so that one part's draws do not shift another's.
fn seeded_rng(seed: u64, part: u64) -> fastrand::Rng {
    fastrand::Rng::with_seed(fastrand::Rng::with_seed(seed).u64(..) ^ fastrand::Rng::with_seed(!part).u64(..))
}

/// Returns the index of one of `choices`, each of which is as likely as its weight says.
fn weighted_choice<T>(choices: &[(u32, T)], rng: &mut fastrand::Rng) -> usize {
    let tickets = choices.iter().enumerate().flat_map(|(index, (weight, _))| (0..*weight).map(move |_| index));
    rng.choice(tickets.collect::<Vec<_>>()).unwrap()
}
