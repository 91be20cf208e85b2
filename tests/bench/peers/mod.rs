//! Measures Grinta beside native, unsandboxed Codex, Claude Code and OpenCode, on the same scripted model server.
//!
//! Each round measures every contender in turn, so a ratio compares figures that are seconds apart.
//! `GRINTA_BENCH_RIVAL=NAME` leaves the other rivals out.

mod crowd;
mod floor;
mod restart;

use grinta_harness::Agent;

use crate::contender::{Contender, echo};
use crate::samples::millis;
use crate::table::{Table, rounds};
use crate::{memory, tree};

const STEPS: usize = 100;
const FILES: usize = 20_000;

const STEP: &str = "a step of 100 `echo`s, ms";
const SERVER: &str = "  of which in the server, ms";
const FLOOR: &str = "  floor: two syncs, bash, server, ms";
const EDIT: &str = "a step that edits one of 20,000 files, ms";
const WARM: &str = "start to first request, daemon up, ms";
const COLD: &str = "start to first request, from cold, ms";
const RESTART: &str = "daemon killed to next request, ms";
const PEAK: &str = "peak PSS, one session, MB";
const CROWD: &str = "PSS, 200 sessions in a command, MB";
const LIST_ONE: &str = "  `ls` with 1 such session, ms";
const LIST_ALL: &str = "  `ls` with 200, ms";

pub fn run() {
    let only = std::env::var("GRINTA_BENCH_RIVAL").ok();
    let rivals = [Agent::Codex, Agent::Claude, Agent::OpenCode].into_iter();
    let rivals = rivals.filter(|rival| only.as_ref().is_none_or(|only| only == rival.name()));
    let pairs: Vec<_> = [None].into_iter().chain(rivals.map(Some)).map(prepare).collect();

    let mut table = Table::default();
    for _ in 0..rounds() {
        for (small, large) in &pairs {
            measure(small, large, &mut |row, figure| table.add(row, small.name(), figure));
        }
    }
    table.print();
}

/// Returns one contender in an empty workspace and one in a large repository. Each has had its first run, in which it
/// sets up its home and takes any first snapshot.
fn prepare(rival: Option<Agent>) -> (Contender, Contender) {
    let small = Contender::new(rival);
    let large = Contender::new(rival);
    let root = &large.world.workspace;
    tree::generate(root, FILES);
    tree::git(root, &["init", "--quiet"]);
    tree::commit(root);
    for contender in [&small, &large] {
        contender.run(1, echo);
        if rival.is_none() {
            contender.stop_daemon();
        }
    }
    nix::unistd::sync();
    (small, large)
}

fn measure(small: &Contender, large: &Contender, add: &mut dyn FnMut(&'static str, f64)) {
    let is_grinta = small.rival.is_none();
    let cold = is_grinta.then(|| small.run(1, echo).start);
    let run = small.run(STEPS, echo);
    let in_server = run.mean(|step| step.in_server);
    add(STEP, millis(run.mean(|step| step.time)));
    add(SERVER, millis(in_server));
    if is_grinta {
        add(FLOOR, millis(floor::step(&small.world, STEPS) + in_server));
        small.stop_daemon();
    }

    let edits = large.run(STEPS, |step| format!("{} >>{}; {0}", echo(step), tree::path_of(step * FILES / STEPS - 1)));
    add(EDIT, millis(edits.mean(|step| step.time)));
    if is_grinta {
        assert!(large.world.latest_session().events_of("checkpoint_taken").len() >= STEPS);
        large.stop_daemon();
    }

    // A rival has one way to start, no restart and one session, so that figure stands in each row.
    add(WARM, millis(run.start));
    add(COLD, millis(cold.unwrap_or(run.start)));
    add(RESTART, millis(if is_grinta { restart::after_a_kill(small) } else { run.start }));
    // The last command lasts, so that no sample can miss the moment when everything is running.
    let command = |step| if step == STEPS { format!("sleep 0.2; {}", echo(step)) } else { echo(step) };
    let peak = memory::peak_megabytes(small, || small.run(STEPS, command));
    add(PEAK, peak);
    if !is_grinta {
        return add(CROWD, peak);
    }
    small.stop_daemon();
    let crowd = crowd::measure();
    add(CROWD, crowd.megabytes);
    add(LIST_ONE, millis(crowd.list_of_one));
    add(LIST_ALL, millis(crowd.list_of_all));
}
