//! The terminal, debugger, MCP and language server tools on real programs.

mod debugger;
mod lsp;
mod lsp_changes;
mod mcp;
mod mcp_conformance;
mod terminal;

use grinta_harness::{Puppet, Running, World, installed};

const PYTHON: &str = "python-instruments";
const NODE: &str = "node-instruments/node_modules/.bin";
const NATIVE: &str = "native-instruments/bin";

/// Puts an installed directory before the test's own `PATH`, where `node` and `cc` are.
fn put_on_path(world: &World, directory: &str) {
    world.set_env("PATH", format!("{}:{}", installed(directory).display(), std::env::var("PATH").unwrap()));
}

/// Kills the daemon during the latest call, and sees that nothing of `program` is left once the turn has gone on.
fn crash(world: &World, daemon: Running, puppet: &Puppet, program: &str) {
    assert!(world.processes().iter().any(|process| process.command.contains(program)), "{program} is running");
    daemon.kill();
    world.serve();
    puppet.finish().is("interrupted");
    world.assert_no_payloads();
}

/// Waits until the `count`th call has started.
fn wait_for_call(puppet: &Puppet, count: usize) {
    grinta_harness::wait_until("the call to start", || puppet.session.events_of("call_started").len() >= count);
}
