//! A session of 2,000 steps, with compactions, faults and a crash. It is too slow for the default tests.

use std::sync::mpsc;

use grinta_harness::model::{Hold, ModelServer, Protocol, Reply};
use grinta_harness::world;
use serde_json::json;

const CONFIG: &str = r#"
[recovery]
model_retry_ms = 1

[model]
context_tokens = 6000

[tools]
enabled = ["read_file", "shell"]
"#;

const STEPS: usize = 2_000;
const CRASH_AT: usize = 200;
/// By here the allocator and the caches have settled.
const WARM_AT: usize = 500;
const OUTPUT_BYTES: usize = 2_000;

fn heap_bytes(pid: u32) -> usize {
    let status = std::fs::read_to_string(format!("/proc/{pid}/status")).unwrap();
    let kib = status.lines().find_map(|line| line.strip_prefix("RssAnon:")?.strip_suffix("kB")).unwrap();
    kib.trim().parse::<usize>().unwrap() << 10
}

#[test]
fn two_thousand_steps_finish_with_flat_memory() {
    let (reached, milestones) = mpsc::channel();
    let mut step = 0;
    let server = ModelServer::respond(move |request| {
        let work = |step: usize| match step % 100 {
            0 => Reply::shell(format!("echo {step} >>steps")),
            _ => Reply::call("read_file", json!({"path": format!("text{}", step % 10)})),
        };
        match request.number % 97 {
            10 => return work(step).cut(),
            30 => return work(step).failing(),
            50 => return Reply::refusal(429, "Slow down.").header("retry-after-ms", 1),
            70 => return Reply::refusal(400, "prompt is too long"),
            90 => return Reply::empty(),
            _ if request.tools().is_empty() => return Reply::text(format!("Summary up to step {step}.")),
            _ => step += 1,
        }
        assert_eq!(request.user_messages()[0], "The task.");
        let reply = if step > STEPS { Reply::text("Done.") } else { work(step).reasoning(format!("Step {step}.")) };
        if ![CRASH_AT + 1, WARM_AT, STEPS].contains(&step) {
            return reply;
        }
        let hold = Hold::new();
        reached.send(hold.clone()).unwrap();
        reply.held(&hold)
    })
    .forget_requests();
    let world = world!();
    world.config(CONFIG);
    world.use_model(Protocol::Messages.model(), &server.url());
    world.set_env(Protocol::Messages.key_variable(), "sk-test-0123456789abcdefghij");
    (0..10).for_each(|number| {
        drop(world.write(format!("text{number}"), format!("{}\n", "word ".repeat(20)).repeat(OUTPUT_BYTES / 100)))
    });
    let next = || milestones.recv_timeout(10 * grinta_harness::DEADLINE).expect("the session goes on");

    let daemon = world.serve();
    let session = world.start(["The task."]);
    next();
    daemon.kill();
    let _daemon = world.serve();
    let pid = world.daemon().pid;
    let [warm, last] = [(); 2].map(|()| {
        let hold = next();
        let bytes = heap_bytes(pid);
        hold.release();
        bytes
    });
    session.wait().exits(0).stdout_has("Done.");

    assert_eq!((world.read("steps").lines().count(), server.rejections()), (STEPS / 100, vec![]));
    let compactions = session.log().iter().filter(|line| line["message"] == "COMPACTED").count();
    eprintln!("heap: {warm} bytes at step {WARM_AT}, {last} at step {STEPS}; {compactions} compactions");
    assert!(compactions > 50);
    // Keeping the steps' output alone would take twice this.
    assert!(last < warm + (STEPS - WARM_AT) * OUTPUT_BYTES / 2);
}
