//! Third-party agents, played by a fake that is made of the parts in `tests/fixtures/agent.sh`.

mod background;
mod checks;
mod controls;
mod early_requests;
mod editor;
mod effects;
mod endings;
mod faults;
mod handover;
mod limits;
mod long_commands;
mod pictures;
mod recovery;
mod services;
mod stalls;
mod turns;
mod unasked;

use grinta_harness::{Process, Session, World, world};
use serde_json::Value;

/// A world whose config has the agent `fake`, which runs `script`.
fn with_agent(script: &str) -> World {
    configured(script, "")
}

/// Does what [`with_agent`] does. `keys` follow the agent's command in the config, and may begin other tables.
fn configured(script: &str, keys: &str) -> World {
    let world = world!();
    world.config(&(world.write_fake_agent("fake", script) + keys));
    world
}

fn start<'a>(world: &'a World, options: &[&'a str]) -> Session<'a> {
    world.start(["--agent", "fake", "the task"].iter().chain(options).copied())
}

/// Every message that reached the agent, in all its runs.
fn heard(world: &World) -> Vec<Value> {
    world.read(world.home.join("heard")).lines().map(|line| serde_json::from_str(line).unwrap()).collect()
}

fn params(world: &World, method: &str) -> Vec<Value> {
    heard(world)
        .into_iter()
        .filter(|message| message["method"] == method)
        .map(|message| message["params"].clone())
        .collect()
}

fn prompts(world: &World) -> Vec<String> {
    params(world, "session/prompt")
        .iter()
        .map(|prompt| prompt["prompt"][0]["text"].as_str().unwrap().to_owned())
        .collect()
}

fn starts(world: &World) -> usize {
    world.read(world.home.join("starts")).lines().count()
}

/// Lets the agent go on from `await NAME`.
fn release(world: &World, name: &str) {
    world.write(world.home.join(name), "");
}

/// Waits for a notice that has these words.
fn wait_for_notice(session: &Session, words: &str) {
    session.wait_for_event_where("notice", |notice| notice["text"].as_str().unwrap().contains(words));
}

/// Waits until the agent's run with this number is in `hang`, and gives the agent, its call and its escaped job.
fn hanging(world: &World, run: usize) -> [Process; 3] {
    let [call, job] = ["call", "job"].map(|name| world.wait_for_pid(world.home.join(format!("{name}-{run}"))));
    [Process::find(call.parent).unwrap(), call, job]
}

/// One member of each event of a kind.
fn members(session: &Session, kind: &str, member: &str) -> Vec<Value> {
    session.events_of(kind).iter().map(|event| event[member].clone()).collect()
}
