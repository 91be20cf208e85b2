//! Sessions of 2,000 steps that meet each fault of a provider in turn, a crash, and a server that grows stricter.
//! They are too slow for the default tests.

mod faults;
mod script;

use std::sync::mpsc;

use grinta_harness::model::{ModelServer, Protocol, Quirk};
use grinta_harness::world;

use self::script::Script;

const CONFIG: &str = r#"
[recovery]
model_retry_ms = 0

[model]
context_tokens = 6000
first_token_timeout_seconds = 5
stall_timeout_seconds = 2

[tools]
enabled = ["read_file", "shell"]
"#;

const TASK: &str = "The task.";
const STEPS: usize = 2_000;
/// By here the caches have settled.
const WARM_AT: usize = 500;
/// The steps of the crash, of the first measurement, of three new habits of the server, and of the last measurement.
const MILESTONES: [usize; 6] = [210, WARM_AT, 1_850, 1_900, 1_950, STEPS];
const OUTPUT_BYTES: usize = 2_000;

/// `habit` is one that only servers of this protocol have.
fn check(protocol: Protocol, habit: Quirk) {
    let (reached, milestones) = mpsc::channel();
    let mut script = Script::new(reached);
    let server = ModelServer::respond(move |request| script.reply(request)).forget_requests();
    let world = world!();
    world.config(CONFIG);
    world.use_model(protocol.model(), &server.url());
    world.set_env(protocol.key_variable(), "sk-test-0123456789abcdefghij");
    for number in 0..10 {
        world.write(format!("text{number}"), format!("{}\n", "word ".repeat(20)).repeat(OUTPUT_BYTES / 100));
    }

    let daemon = world.serve();
    let session = world.start([TASK]);
    let next_milestone = || {
        let mut requests = 0;
        loop {
            if let Ok(hold) = milestones.recv_timeout(grinta_harness::DEADLINE) {
                return hold;
            }
            assert!(server.request_count() > requests, "the session does not go on: {:#}", session.show());
            requests = server.request_count();
            assert!(requests < 2 * STEPS, "the session goes round in circles: {:#}", session.show());
        }
    };
    next_milestone();
    daemon.kill();
    let daemon = world.serve();
    let heap_at_next_milestone = || {
        let hold = next_milestone();
        let bytes = daemon.own_memory_bytes() as usize;
        hold.release();
        bytes
    };
    let warm = heap_at_next_milestone();
    for quirk in [habit, Quirk::AlternatingRoles, Quirk::StaleReasoning] {
        let hold = next_milestone();
        server.imitate(quirk);
        hold.release();
    }
    let last = heap_at_next_milestone();
    session.wait().exits(0).stdout_has("Done, with 0 faults left.");

    assert_eq!(world.read("steps").lines().count(), STEPS / 100);
    assert!(world.path("written").exists(), "the call that was written as text did not run");
    assert!(!world.path("wrong").exists(), "a call of a broken reply ran");
    // A repair rewrites what Anthropic's signatures are bound to, and that refusal has a cure of its own.
    let rejections = server.rejections();
    assert!(rejections.iter().all(|reason| reason.contains("bound to a different conversation")), "{rejections:?}");
    let compactions = session.log().iter().filter(|line| line["message"] == "COMPACTED").count();
    eprintln!("{protocol:?}: {warm} bytes at step {WARM_AT}, {last} at step {STEPS}; {compactions} compactions");
    assert!(compactions > 50);
    // Keeping the steps' output alone would take more than this. Less cannot be asked, since the allocator's heaps take
    // some thousands of steps to reach their size, which is about 2 MB more in all.
    assert!(last < warm + (STEPS - WARM_AT) * OUTPUT_BYTES, "the heap grew from {warm} to {last} bytes");
}

#[test]
fn chat_completions() {
    check(Protocol::Chat, Quirk::UnknownField("stream_options"));
}

#[test]
fn messages() {
    check(Protocol::Messages, Quirk::UnknownField("cache_control"));
}

#[test]
fn responses() {
    check(Protocol::Responses, Quirk::UnknownField("prompt_cache_key"));
}
