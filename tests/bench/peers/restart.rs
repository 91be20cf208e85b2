//! Times recovery: from SIGKILL of the daemon, during a command with an escaped job, to the turn's next request.

use std::sync::{Arc, OnceLock, mpsc};
use std::time::{Duration, Instant};

use grinta_harness::model::Reply;
use grinta_harness::{Process, Signal};

use crate::contender::Contender;

pub fn after_a_kill(grinta: &Contender) -> Duration {
    let world = &grinta.world;
    let (continued, continuation) = mpsc::channel();
    let tree = Arc::new(OnceLock::<[Process; 2]>::new());
    let started = tree.clone();
    let _server = grinta.respond(move |request| {
        let Some(tree) = started.get() else { return Reply::shell("nohup setsid sleep 300 & sleep 301") };
        assert!(!tree.iter().any(Process::is_alive), "the turn went on before its processes were gone");
        continued.send(request.received).unwrap();
        Reply::text("Done.")
    });
    let mut client = grinta.turn().spawn();
    tree.set(["sleep 300", "sleep 301"].map(|command| world.wait_for_process(command))).unwrap();
    let daemon = world.daemon();
    let killed = Instant::now();
    daemon.signal(Signal::KILL);
    client.wait().exits(0);
    grinta.stop_daemon();
    continuation.recv().unwrap() - killed
}
