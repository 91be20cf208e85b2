//! Grinta's own loop, on the real binaries.

mod context;
mod gateways;
mod guards;
mod providers;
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

fn read(path: &str) -> Reply {
    Reply::call("read_file", json!({"path": path}))
}

fn logged(session: &Session, message: &str) -> Vec<Value> {
    session.log().into_iter().filter(|line| line["message"] == message).collect()
}
