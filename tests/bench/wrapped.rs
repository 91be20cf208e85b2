//! Measures what a layer round a step costs: the sandbox beside Codex's own, and Grinta round Codex beside Codex alone.

use std::process::Command;
use std::time::Duration;

use grinta_harness::{Agent, installed};

use crate::contender::{Contender, echo};
use crate::samples::{Samples, millis};
use crate::table::{Table, rounds};
use crate::tree;

const STEPS: usize = 100;
/// The workspace is a repository of this many files, since both sandboxes guard one.
const FILES: usize = 100;

const SANDBOXED: &str = "a step of 100 `echo`s in the sandbox, ms";
const BUBBLEWRAP: &str = "  of which the least for bubblewrap and bash, ms";
const SUPERVISED: &str = "a step of Codex, under Grinta and alone, ms";

pub fn run() {
    let contained = prepare(Contender::new(None).with_flags(&["--profile", "contained"]));
    let sandboxed = prepare(Contender::new(Some(Agent::Codex)).with_flags(&["--sandbox", "workspace-write"]));
    for contender in [&contained, &sandboxed] {
        assert_is_confined(contender);
    }
    let supervised = prepare(Contender::supervised(Agent::Codex));
    let alone = prepare(Contender::new(Some(Agent::Codex)));

    let step = |contender: &Contender| millis(contender.run(STEPS, echo).mean(|step| step.time));
    let mut table = Table::default();
    for _ in 0..rounds() {
        table.add(SANDBOXED, "grinta", step(&contained));
        table.add(SANDBOXED, "codex", step(&sandboxed));
        table.add(BUBBLEWRAP, "grinta", millis(bare_bubblewrap()));
        table.add(SUPERVISED, "grinta", step(&supervised));
        table.add(SUPERVISED, "codex", step(&alone));
    }
    table.print();
}

/// Gives `contender` a repository, and its first run, in which it sets up its home.
fn prepare(contender: Contender) -> Contender {
    let world = &contender.world;
    tree::generate(&world.workspace, FILES);
    tree::git(&world.workspace, &["init", "--quiet"]);
    tree::commit(&world.workspace);
    let callers = std::env::var_os("PATH").unwrap();
    let path = [installed("bubblewrap/bin")].into_iter().chain(std::env::split_paths(&callers));
    world.set_env("PATH", std::env::join_paths(path).unwrap());
    contender.run(1, echo);
    contender
}

/// Fails unless `contender` runs its commands in a PID namespace of their own, as both sandboxes do.
fn assert_is_confined(contender: &Contender) {
    let outside = std::fs::read_link("/proc/self/ns/pid").unwrap().display().to_string();
    contender.run(1, move |step| format!("readlink /proc/self/ns/pid | grep -vF '{outside}' && {}", echo(step)));
}

/// Returns the median time of the least that bubblewrap can do round a shell.
fn bare_bubblewrap() -> Duration {
    let mut command = Command::new(installed("bubblewrap/bin/bwrap"));
    command.args("--unshare-all --share-net --ro-bind / / --dev /dev --proc /proc bash -c :".split(' '));
    Samples::take(STEPS, || assert!(command.status().unwrap().success())).median()
}
