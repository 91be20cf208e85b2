//! Checkpoints and rewind, through the real binaries.

mod crashes;
mod harm;
mod naming;
mod retention;
mod rewind;
mod taking;
mod watching;

use grinta_harness::model::{Entry, ModelServer, Reply};
use grinta_harness::{Session, World};

/// A model that runs the commands in the user's message, and then says `done`.
fn obedient(world: &World) -> ModelServer {
    world.respond(|request| {
        let newest = request.entries.iter().rev().find_map(|entry| match entry {
            Entry::User(text) => text.find("$ ").map(|at| Some(&text[at..])),
            Entry::Result(_) => Some(None),
            _ => None,
        });
        let Some(commands) = newest.flatten() else { return Reply::text("done") };
        commands.split("$ ").skip(1).fold(Reply::empty(), |reply, command| reply.and_shell(command.trim_end()))
    })
}

/// A new session whose first turn has run `commands`, each after a `$ `.
#[track_caller]
fn after<'a>(world: &'a World, commands: &str) -> Session<'a> {
    let session = world.start(["--autonomy", "full", commands]);
    session.wait().exits(0);
    session
}

/// Every name, kind, mode, link target and checksum under the workspace's `directory`.
#[track_caller]
fn picture(world: &World, directory: &str) -> String {
    let script = "{ find . -mindepth 1 -printf '%p %y %m %l\\n'; find . -type f -exec cksum {} +; } | LC_ALL=C sort";
    world.sh(script).dir(directory).ok().stdout
}

/// The labels of the checkpoints that can be rewound to, by number.
#[track_caller]
fn listed(session: &Session) -> Vec<(u64, String)> {
    let list = session.grinta("checkpoints").json();
    let checkpoints = list["checkpoints"].as_array().unwrap().iter();
    checkpoints.map(|one| (one["number"].as_u64().unwrap(), one["label"].as_str().unwrap().to_owned())).collect()
}

/// The pack of the world's only store.
fn pack(world: &World) -> std::path::PathBuf {
    let mut stores = std::fs::read_dir(world.state_dir.join("checkpoints")).unwrap();
    stores.next().unwrap().unwrap().path().join("objects.pack")
}
