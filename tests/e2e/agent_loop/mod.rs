//! Grinta's own loop, on the real binaries.

mod context;
mod costs;
mod endings;
mod gateways;
mod guards;
mod outages;
mod providers;
mod repairs;
mod reports;
mod streams;

use grinta_harness::model::{ModelServer, Protocol, Reply};
use grinta_harness::{Session, World, world};
use serde_json::{Value, json};

const KEY: &str = "sk-test-0123456789abcdefghij";
const QUICK_RETRIES: &str = "[recovery]\nmodel_retry_ms = 1\n";

/// A world whose model is `server`, spoken to in `protocol`.
fn world_on(protocol: Protocol, server: &ModelServer, config: &str) -> World {
    let world = world!();
    world.config(config);
    world.use_model(protocol.model(), &server.url());
    Protocol::ALL.iter().for_each(|protocol| world.set_env(protocol.key_variable(), KEY));
    world
}

/// A streamed reply of Chat Completions that is made of exactly these chunks.
fn chat_chunks(chunks: impl IntoIterator<Item = Value>) -> Reply {
    let events: String = chunks.into_iter().map(|chunk| format!("data: {chunk}\n\n")).collect();
    Reply::raw(format!("{events}data: [DONE]\n\n"))
}

/// A chunk of Chat Completions with this delta, and the reason why the reply ends there if it does.
fn chat_delta(delta: Value, finish_reason: Option<&str>) -> Value {
    json!({"choices": [{"index": 0, "delta": delta, "finish_reason": finish_reason}]})
}

fn read(path: &str) -> Reply {
    Reply::call("read_file", json!({"path": path}))
}

fn logged(session: &Session, message: &str) -> Vec<Value> {
    session.log().into_iter().filter(|line| line["message"] == message).collect()
}
