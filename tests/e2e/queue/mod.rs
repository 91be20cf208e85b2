//! Queued tasks, and the budgets that let them run with nobody there.

mod budgets;
mod crashes;
mod people;
mod places;
mod prerequisites;
mod worktrees;

use std::collections::HashMap;
use std::sync::{Arc, Mutex};

use grinta_harness::model::{Hold, ModelServer, Reply};
use grinta_harness::{Running, Session, World, wait_for};
use serde_json::{Value, json};

/// A model that answers each task once the test lets it. A task's prompt is its name, whose start says what it does
/// first: `bad` fails, `touch` runs a command, `ask` asks a question, `slow` is rate-limited, and `big` answers at length.
struct Model {
    server: ModelServer,
    holds: Arc<Mutex<HashMap<String, Hold>>>,
}

impl Model {
    fn start(world: &World, max_running: usize) -> Self {
        world.config(&format!("[queue]\nmax_running = {max_running}\n"));
        let holds = Arc::<Mutex<HashMap<String, Hold>>>::default();
        let shared = holds.clone();
        let server = world.respond(move |request| {
            let name = request.user_messages()[0];
            let hold = shared.lock().unwrap().entry(name.to_owned()).or_default().clone();
            let first = |word| name.starts_with(word) && request.step() == 0;
            if first("touch") {
                Reply::shell("touch made")
            } else if first("ask") {
                Reply::call("ask_user", json!({ "question": "Which one?" }))
            } else if first("slow") {
                Reply::refusal(429, "slow down").header("retry-after", 3000)
            } else if first("big") {
                Reply::text("word ".repeat(40_000)).held(&hold)
            } else if first("bad") && request.user_messages().len() == 1 {
                Reply::refusal(403, "not allowed").held(&hold)
            } else {
                Reply::text(format!("{name} is done")).held(&hold)
            }
        });
        Self { server, holds }
    }

    fn hold(&self, name: &str) -> Hold {
        self.holds.lock().unwrap().entry(name.to_owned()).or_default().clone()
    }

    fn release(&self, names: &[&str]) {
        for name in names {
            self.hold(name).release();
        }
    }

    /// Names the tasks in the order of their first requests.
    fn order(&self) -> Vec<String> {
        let mut names = Vec::new();
        for request in self.server.requests() {
            let name = request.user_messages()[0].to_owned();
            if !names.contains(&name) {
                names.push(name);
            }
        }
        names
    }
}

/// Queues a task in a directory of its own, which has its name.
fn queue<'a>(world: &'a World, name: &str, options: &[&str]) -> Session<'a> {
    std::fs::create_dir_all(world.path(name)).unwrap();
    world.start(["--queue", "--name", name, "-C", name, name].iter().chain(options).copied())
}

/// Waits until `grinta queue` lists exactly these names, each with what it waits for, and returns its JSON.
#[track_caller]
fn wait_for_queue(world: &World, expected: &[(&str, &str)]) -> Value {
    let expected: Vec<_> = expected.iter().map(|(name, wait)| json!([name, wait])).collect();
    wait_for(&format!("the queue {}", json!(expected)), || {
        let status = world.grinta(["queue"]).json();
        let tasks = status["tasks"].as_array().unwrap().iter().map(|task| json!([task["name"], task["waits_for"]]));
        tasks.eq(expected.iter().cloned()).then_some(status)
    })
}

fn kill(mut daemon: Running) {
    daemon.kill();
    daemon.wait();
}

/// Lists the markers of the tasks that wait and of the sessions at work.
fn markers(world: &World) -> String {
    world.sh("cd $GRINTA_STATE_DIR; ls -d queue/* active/* 2>/dev/null; true").ok().stdout
}
