//! Times start-up with many stored sessions, beside a state directory with none.

use std::time::Instant;

use grinta_harness::model::Reply;

use crate::contender::{Contender, echo};
use crate::memory;
use crate::samples::Samples;

const SESSIONS: usize = if cfg!(debug_assertions) { 40 } else { 10_000 };
const ROUNDS: usize = 15;

pub fn run() {
    let full = Contender::new(None);
    fill(&full);
    let mut with_none = Vec::new();
    let mut with_many = Vec::new();
    let mut listings = Vec::new();
    let mut megabytes = 0.0;
    for _ in 0..ROUNDS {
        let empty = Contender::new(None);
        for (grinta, starts) in [(&empty, &mut with_none), (&full, &mut with_many)] {
            starts.push(grinta.run(1, echo).start);
            grinta.stop_daemon();
        }
        let began = Instant::now();
        assert!(full.world.grinta(["ls"]).command().output().unwrap().status.success());
        listings.push(began.elapsed());
        megabytes = memory::megabytes(&full.processes());
        full.stop_daemon();
    }
    let [with_none, with_many, listings] = [with_none, with_many, listings].map(Samples::from_iter);
    with_none.report("cold start to first request, no session");
    with_many.report(&format!("the same with {SESSIONS} stored"));
    println!("  ratio {:.2}", with_many.median().div_duration_f64(with_none.median()));
    listings.report("`ls` from cold, which reads them all");
    full.world.grinta(["ls"]).ok();
    Samples::take(ROUNDS, || assert!(full.world.grinta(["ls"]).command().output().unwrap().status.success()))
        .report("`ls` with the daemon up");
    println!("  the daemon then holds {megabytes:.1} MB");
}

/// Stores real sessions, each of one finished turn.
fn fill(grinta: &Contender) {
    let _server = grinta.respond(|_| Reply::text("The change is made, and the tests pass. ".repeat(10)));
    let mut turn = grinta.turn().command();
    for _ in 0..SESSIONS {
        assert!(turn.output().unwrap().status.success());
    }
    assert_eq!(grinta.world.grinta(["ls"]).json()["total"], SESSIONS);
    grinta.stop_daemon();
    nix::unistd::sync();
}
