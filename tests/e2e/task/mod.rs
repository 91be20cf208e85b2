//! What surrounds an agent's work: its worktree, the set-up and the check.

mod check;
mod crashes;
mod environments;
mod furnishing;
mod staleness;

use grinta_harness::model::{ModelServer, Reply};
use grinta_harness::{Invocation, Session, World};
use serde_json::Value;

/// Starts a model that runs the next of `commands` whenever it is spoken to, and then answers.
fn worker(world: &World, commands: &'static [&'static str]) -> ModelServer {
    world.respond(|request| match request.step() {
        step if step % 2 == 0 => Reply::shell(commands[(step / 2).min(commands.len() - 1)]),
        _ => Reply::text("All tests pass."),
    })
}

fn run<'a>(world: &'a World, options: &[&str]) -> Invocation<'a> {
    world.grinta(["run", "--autonomy", "full", "the task"].iter().chain(options).copied())
}

fn start<'a>(world: &'a World, options: &[&str]) -> Session<'a> {
    world.start(["--autonomy", "full", "the task"].iter().chain(options).copied())
}

fn verdicts(session: &Session) -> Vec<Value> {
    session.events_of("check_finished").iter().map(|event| event["verdict"].clone()).collect()
}

fn worktree_path(session: &Session) -> std::path::PathBuf {
    session.show()["worktree"]["path"].as_str().unwrap().into()
}
