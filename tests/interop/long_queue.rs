//! What a long queue costs.

use std::fs;

use grinta_harness::model::Reply;
use grinta_harness::{World, wait_until, world};
use grinta_proto::v1::sessions_client::SessionsClient;
use grinta_proto::v1::{CreateRequest, Environment, SessionOptions};

const TASKS: usize = 1_000;
const MOST_BYTES: u64 = 20_000_000;

fn assert_costs_little(world: &World, when: &str) {
    let status = world.grinta(["queue"]).json();
    assert_eq!(status["tasks"].as_array().unwrap().len(), TASKS + 1, "{when}");
    let daemon = world.daemon();
    let bytes = daemon.own_memory_bytes();
    let descriptors = fs::read_dir(format!("/proc/{}/fd", daemon.pid)).unwrap().count();
    println!("{when}: {bytes} bytes, {descriptors} descriptors");
    assert!(bytes < MOST_BYTES && descriptors < 50, "{when}: {bytes} bytes, {descriptors} descriptors");
    // The daemon, its nursery and the spare keeper.
    wait_until("no more than three processes", || world.processes().len() <= 3);
    world.assert_no_payloads();
    assert_eq!(world.sh("git worktree list; git branch").ok().stdout.lines().count(), 2, "{when}");
}

#[test]
fn a_thousand_waiting_tasks_cost_no_process_no_worktree_and_under_twenty_megabytes() {
    let world = world!();
    world.commit_all();
    world.config("[queue]\nmax_running = 1\n");
    let model = world.script([Reply::silent()]);
    let mut daemon = world.serve();
    world.grinta(["queue", "pause"]).ok();
    let first = world.start(["--queue", "first"]);

    let variables = world.variables().into_iter().map(|(name, value)| (name, value.into_string().unwrap()));
    let request = CreateRequest {
        workspace: world.workspace.to_str().unwrap().to_owned(),
        environment: Some(Environment { variables: variables.collect(), umask: None }),
        options: Some(SessionOptions { queue: true, worktree: true, ..SessionOptions::default() }),
        prompt: "A task with a long description. ".repeat(100),
        ..CreateRequest::default()
    };
    tokio::runtime::Builder::new_current_thread().enable_all().build().unwrap().block_on(async {
        let mut sessions = SessionsClient::new(world.endpoint().connect().await.unwrap());
        for _ in 0..TASKS {
            sessions.create(request.clone()).await.unwrap();
        }
    });
    assert_costs_little(&world, "once queued");

    daemon.kill();
    daemon.wait();
    let _daemon = world.serve();
    assert_costs_little(&world, "after a crash");
    world.grinta(["queue", "resume"]).ok();
    first.wait_for_state("running");
    assert_eq!(model.request(0).user_messages(), ["first"]);
}
