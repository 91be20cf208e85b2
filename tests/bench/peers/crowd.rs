//! Measures many sessions at once, each running a command in a workspace of its own.

use std::time::Duration;

use grinta_harness::model::Reply;
use grinta_harness::wait_until;

use crate::contender::Contender;
use crate::memory;
use crate::samples::Samples;

const SESSIONS: usize = 200;
const COMMAND: &str = "sleep 500";
const LISTINGS: usize = 11;

pub struct Crowd {
    pub megabytes: f64,
    pub list_of_one: Duration,
    pub list_of_all: Duration,
}

pub fn measure() -> Crowd {
    let grinta = Contender::new(None);
    let world = &grinta.world;
    let _server = grinta.respond(|_| Reply::shell(COMMAND));
    let grow = |sessions: std::ops::Range<usize>| {
        for session in sessions.clone() {
            world.write(format!("{session}/file"), "text\n");
            grinta.turn().dir(session.to_string()).args(["--detach"]).ok();
        }
        let running = || world.processes().iter().filter(|process| process.command == COMMAND).count();
        wait_until("every session's command", || running() == sessions.end);
        let mut list = world.grinta(["ls"]).command();
        let lines = |output: Vec<u8>| String::from_utf8_lossy(&output).matches("running").count();
        Samples::take(LISTINGS, || assert_eq!(lines(list.output().unwrap().stdout), sessions.end)).median()
    };
    let list_of_one = grow(0..1);
    let list_of_all = grow(1..SESSIONS);
    let megabytes = memory::megabytes(&grinta.processes());
    grinta.stop_daemon();
    Crowd { megabytes, list_of_one, list_of_all }
}
