//! Runs a session whose model makes a fixed list of calls, and reads what that costs the daemon.

use std::sync::mpsc;
use std::time::{Duration, Instant};

use grinta_harness::World;
use grinta_harness::model::Reply;
use serde_json::Value;

/// What came of one call.
pub struct Outcome {
    /// The result as the model is shown it.
    pub text: String,
    /// The time from the reply that made the call to the request that holds its result.
    pub time: Duration,
}

/// Runs one session to its end, with one step for each of `calls`, a tool's name and its arguments.
pub fn session(world: &World, calls: &[(&str, Value)]) -> Vec<Outcome> {
    let mut replies =
        Vec::from_iter(calls.iter().map(|(tool, arguments)| Reply::call(tool, arguments.clone()))).into_iter();
    let (finished, outcomes) = mpsc::channel();
    let mut answered = None;
    let _server = world.respond(move |request| {
        if let Some(answered) = answered {
            let text = request.last_result().text.clone();
            finished.send(Outcome { text, time: request.received - answered }).unwrap();
        }
        answered = Some(Instant::now());
        replies.next().unwrap_or_else(|| Reply::text("Done."))
    });

    let mut run = world.grinta(["run", "--json", "--autonomy", "full", "Go on."]).spawn();
    // This wait has no deadline, since the first checkpoint of a large workspace can take minutes.
    while run.is_alive() {
        std::thread::sleep(Duration::from_millis(20));
    }
    run.wait().exits(0).stdout_has("Done.");
    let outcomes: Vec<_> = outcomes.try_iter().collect();
    assert_eq!(outcomes.len(), calls.len());
    outcomes
}

/// Reads one size of the daemon's from `/proc`, such as `VmRSS`.
pub fn daemon_megabytes(world: &World, field: &str) -> f64 {
    let status = std::fs::read_to_string(format!("/proc/{}/status", world.daemon().pid)).unwrap();
    let value = status.lines().find_map(|line| line.strip_prefix(field)?.strip_prefix(':')).unwrap();
    value.trim_end_matches("kB").trim().parse::<f64>().unwrap() * 1024.0 / 1e6
}
