//! What Grinta adds to one step of an agent: the time from one model request to the next, when the
//! model answers at once with a shell command that does next to nothing. Every sync is on.
//!
//! The floor is what any durable supervisor must pay: a synced intent, the shell, a synced result.

use std::fs::File;
use std::io::Write;
use std::sync::mpsc;
use std::time::Instant;

use grinta_harness::model::Reply;
use grinta_harness::world;

use crate::samples::Samples;

const STEPS: usize = 100;

pub fn run() {
    // Each command differs, or the guard against loops would rightly end the turn.
    let (reading, server) = steps(|step| format!("echo {step}"));
    let (writing, _) = steps(|step| format!("echo {step} >note"));
    let floor = floor();
    reading.report("a step that only reads");
    writing.report("a step that writes, with its checkpoint");
    floor.report("floor: two synced appends and `bash -c`");
    server.report("floor: the server reading a request");
}

/// Also gives the part of each step that the scripted server took to parse and check the request.
fn steps(command: fn(usize) -> String) -> (Samples, Samples) {
    let world = world!();
    let (arrived, arrivals) = mpsc::channel();
    let mut step = 0;
    let model = world.respond(move |request| {
        arrived.send((Instant::now(), request.received.elapsed())).unwrap();
        step += 1;
        if step <= STEPS { Reply::shell(command(step)) } else { Reply::text("done") }
    });
    let _model = model.forget_requests();
    world.serve();
    world.grinta(["run", "--max-steps", &(STEPS + 1).to_string(), "count"]).ok();
    let results = world.latest_session().events_of("call_finished");
    assert_eq!(results.iter().filter(|result| result["status"] == "ok").count(), STEPS);
    let arrivals: Vec<_> = arrivals.try_iter().collect();
    (arrivals.windows(2).map(|pair| pair[1].0 - pair[0].0).collect(), arrivals.iter().map(|(_, own)| *own).collect())
}

fn floor() -> Samples {
    let world = world!();
    let mut journal = File::create(world.root().join("journal")).unwrap();
    let mut record = || journal.write_all(&[b'x'; 300]).and_then(|()| journal.sync_data()).unwrap();
    let mut shell = world.program("/bin/bash").args(["-c", "echo 1"]).command();
    Samples::take(STEPS, || {
        record();
        assert_eq!(shell.output().unwrap().stdout, b"1\n");
        record();
    })
}
