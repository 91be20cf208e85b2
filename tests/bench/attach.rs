//! Times `grinta attach` from its start to the first frame that shows the session, with 100,000 events of history and
//! with none. The two are timed in turn, on one daemon.

use std::time::{Duration, Instant};

use grinta_harness::model::Reply;
use grinta_harness::{DEADLINE, World, world};
use grinta_proto::v1::sessions_client::SessionsClient;
use grinta_proto::v1::{CreateRequest, Environment};
use serde_json::json;

use crate::samples::Samples;

const EVENTS: usize = 100_000;
/// How many events one call makes: it is requested, started and finished.
const EVENTS_PER_CALL: usize = 3;
const CALLS_PER_STEP: usize = 500;
const ATTACHES: usize = 30;
const LAST_REPLY: &str = "That was every line.";

pub fn run() {
    let world = world!();
    world.config("[model]\ncontext_tokens = 100000000\n");
    let calls = EVENTS.div_ceil(EVENTS_PER_CALL).next_multiple_of(CALLS_PER_STEP);
    for file in 0..CALLS_PER_STEP {
        world.write(format!("{file}.txt"), "a line\n".repeat(100));
    }
    let mut step = 0;
    let model = world.respond(move |_| {
        step += 1;
        let read = |reply: Reply, file| {
            reply.and_call("read_file", json!({"path": format!("{file}.txt"), "offset": step, "limit": 1}))
        };
        let reading = Reply::text(format!("Reading line {step}.")).split_every(usize::MAX);
        if step * CALLS_PER_STEP <= calls { (0..CALLS_PER_STEP).fold(reading, read) } else { Reply::text(LAST_REPLY) }
    });
    let _model = model.forget_requests();
    world.serve();

    let long = world.start(["--keep-alive", "read"]);
    // Each tenth of the history gets a deadline of its own, since a debug build takes longer than one.
    for part in 1..=10 {
        long.wait_until("more history", |shown| shown["last_seq"].as_u64() >= Some((EVENTS * part / 10) as u64));
    }
    long.wait().exits(0);
    let empty = create_empty(&world);

    let pair = |_| (first_frame(&world, &empty, "○ idle"), first_frame(&world, &long.id, LAST_REPLY));
    let (without, with): (Vec<_>, Vec<_>) = (0..ATTACHES).map(pair).unzip();
    let without = Samples::from_iter(without);
    let with = Samples::from_iter(with);
    without.report("first frame of an empty session");
    with.report(&format!("first frame after {} events", long.show()["last_seq"]));
    println!("  ratio of the medians {:.2}", with.median().div_duration_f64(without.median()));
}

/// Creates a session without a message, which only the API can do, and returns its id.
fn create_empty(world: &World) -> String {
    let variables = world.variables().into_iter().map(|(name, value)| (name, value.into_string().unwrap())).collect();
    let request = CreateRequest {
        workspace: world.workspace.to_str().unwrap().to_owned(),
        environment: Some(Environment { variables, umask: None }),
        ..CreateRequest::default()
    };
    let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build().unwrap();
    let response = runtime
        .block_on(async { SessionsClient::new(world.endpoint().connect().await.unwrap()).create(request).await });
    response.unwrap().into_inner().session.unwrap().id
}

/// Returns how long `grinta attach` takes to show `sign`.
fn first_frame(world: &World, session: &str, sign: &str) -> Duration {
    let began = Instant::now();
    let mut terminal = world.grinta(["attach", session]).terminal(40, 120);
    // The harness's own waits pause too long between looks to time anything.
    while !terminal.text().contains(sign) {
        assert!(began.elapsed() < DEADLINE, "no first frame:\n{}", terminal.text());
        std::thread::sleep(Duration::from_micros(200));
    }
    let elapsed = began.elapsed();
    terminal.send("\x04");
    assert_eq!(terminal.wait(), 0);
    elapsed
}
