//! The four real agents on the scripted model server, and `grinta acp` under a real client.

use grinta_harness::model::{ModelServer, Reply, Request};
use grinta_harness::{Agent, Session, World, world};
use serde_json::Value;

use crate::rerun;

/// Runs `test` again in a process whose only network is loopback. A test does nothing else.
fn offline(test: fn(Agent), program: Agent) {
    rerun::offline(|| test(program));
}

/// Declares a module with one test of the function `$test` for each real agent.
macro_rules! on_every_agent {
    ($test:ident) => {
        mod $test {
            on_every_agent!($test, claude, Claude);
            on_every_agent!($test, codex, Codex);
            on_every_agent!($test, gemini, Gemini);
            on_every_agent!($test, opencode, OpenCode);
        }
    };
    ($test:ident, $name:ident, $agent:ident) => {
        #[test]
        fn $name() {
            $crate::agents::offline(super::$test, grinta_harness::Agent::$agent);
        }
    };
}

// These come after the macro, so that they can use it.
mod background;
mod checks;
mod contained;
mod controls;
mod editor;
mod gaps;
mod kills;
mod limits;
mod merges;
mod night;
mod own_config;
mod pictures;
mod rules;
mod trajectories;
mod upgrade;
mod work;

/// Makes a world where `program` is installed, and has a model that gives these replies.
fn prepare(program: Agent, replies: Vec<Reply>) -> (World, ModelServer) {
    let world = world!();
    let model = script(&world, program, replies);
    (world, model)
}

/// Installs `program` in `world`, with a model that gives these replies to the steps of its task.
fn script(world: &World, program: Agent, replies: Vec<Reply>) -> ModelServer {
    let mut replies = replies.into_iter();
    respond(world, program, move |_| {
        replies.next().unwrap_or_else(|| Reply::refusal(400, "the script has no reply left"))
    })
}

/// Installs `program` in `world`, with a model that asks `reply` about each step of its task.
fn respond(world: &World, program: Agent, mut reply: impl FnMut(&Request) -> Reply + Send + 'static) -> ModelServer {
    let model = ModelServer::respond(move |request| match program.is_aside(request) {
        true => Reply::text("A title"),
        false => reply(request),
    });
    program.install(world, &model.url());
    model
}

fn members(session: &Session, kind: &str, member: &str) -> Vec<Value> {
    session.events_of(kind).iter().map(|event| event[member].clone()).collect()
}
