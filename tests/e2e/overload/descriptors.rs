//! The limit on open files.

use std::collections::HashSet;
use std::fs;

use futures::future::join_all;
use grinta_harness::model::Reply;
use grinta_harness::rustix::process::{Pid, Resource, Rlimit, prlimit};
use grinta_harness::{Running, wait_until, world};
use grinta_proto::v1::event::Kind;
use grinta_proto::v1::sessions_client::SessionsClient;
use grinta_proto::v1::{CreateRequest, Environment, ListRequest};

use super::{Scene, runtime, serve_under, watch};

const SESSIONS: usize = 200;

fn limit_to(daemon: &Running, descriptors: u64) {
    let limit = Rlimit { current: Some(descriptors), maximum: Some(256) };
    prlimit(Pid::from_raw(daemon.pid as i32), Resource::Nofile, limit).unwrap();
}

#[test]
fn two_hundred_sessions_with_a_client_each_work_under_the_usual_limit_and_commands_keep_it() {
    let world = world!();
    // Each command notes its limit, and then waits for a lock that is held until all of them run.
    let command = "ulimit -Sn >limit; exec flock --shared ../gate true";
    let _model = world
        .respond(move |request| if request.results().is_empty() { Reply::shell(command) } else { Reply::text("done") });
    let gate = fs::File::create(world.path("gate")).unwrap();
    gate.lock().unwrap();
    world.config("[checkpoints]\nenabled = false\n");
    let _daemon = serve_under(&world, "ulimit -Sn 1024");
    // The successor inherits whatever limit the daemon leaves.
    world.grinta(["daemon", "restart"]).ok();

    let runtime = runtime();
    let variables = world.variables().into_iter();
    let variables = variables.map(|(name, value)| (name, value.into_string().unwrap())).collect();
    let environment = Some(Environment { variables, umask: None });
    let limits: Vec<_> = (0..SESSIONS).map(|number| world.write(format!("{number}/limit"), "")).collect();
    let attach = async |limit: &std::path::PathBuf| {
        let channel = world.endpoint().connect().await.unwrap();
        let workspace = limit.parent().unwrap().display().to_string();
        let request = CreateRequest {
            workspace,
            environment: environment.clone(),
            prompt: "a task".into(),
            ..Default::default()
        };
        let created = SessionsClient::new(channel.clone()).create(request).await.unwrap().into_inner();
        watch(channel, &created.session.unwrap().id).await.unwrap()
    };
    let followers = runtime.block_on(join_all(limits.iter().map(attach)));
    for limit in &limits {
        wait_until("a command to start", || !world.read(limit).is_empty());
        assert_eq!(world.read(limit), "1024\n");
    }
    assert_eq!(world.grinta(["ls"]).json()["total"], SESSIONS);

    gate.unlock().unwrap();
    runtime.block_on(join_all(followers.into_iter().map(async |mut follower| {
        loop {
            if let Some(Kind::TurnEnded(end)) = follower.message().await.unwrap().unwrap().kind {
                break assert_eq!(end.answer, "done", "{end:?}");
            }
        }
    })));
}

#[test]
fn with_no_descriptor_left_a_client_still_gets_in_and_is_told_why_more_cannot_be_done() {
    let world = world!();
    let scene = Scene::new(&world, 256);
    let limit = |current| limit_to(&scene.daemon, current);
    let open = || -> HashSet<u64> {
        let entries = fs::read_dir(format!("/proc/{}/fd", scene.daemon.pid)).unwrap().flatten();
        entries.map(|entry| entry.file_name().to_str().unwrap().parse().unwrap()).collect()
    };
    // The daemon may still be closing a file, so the limit follows its lowest free number down.
    wait_until("the daemon to run out", || {
        let open = open();
        limit((0..).find(|number| !open.contains(number)).unwrap());
        let output = scene.session.grinta("events").run();
        ["Too many open files", "ulimit -Hn"].iter().all(|words| output.stderr.contains(words))
    });
    assert_eq!(scene.session.show()["state"], "running");

    limit(256);
    scene.finish();
    scene.session.events();
}

#[test]
fn stored_sessions_that_are_first_read_in_a_shortage_are_not_taken_for_lost() {
    let world = world!();
    world.grinta(["exec", "--", "true"]).ok();
    world.grinta(["daemon", "stop"]).ok();
    let daemon = serve_under(&world, "ulimit -n 256");
    let runtime = runtime();
    let listed = runtime.block_on(async {
        let mut sessions = SessionsClient::new(world.endpoint().connect().await.unwrap());
        // This one reads no stored session, and shows that the connection has been accepted.
        sessions.list(ListRequest { holding: Some("/".into()), ..Default::default() }).await.unwrap();
        limit_to(&daemon, 3);
        let mut listing = std::pin::pin!(sessions.list(ListRequest::default()));
        let early = tokio::time::timeout(std::time::Duration::from_millis(300), &mut listing).await;
        assert!(early.is_err(), "it answered without reading them: {early:?}");
        limit_to(&daemon, 256);
        listing.await.unwrap().into_inner().sessions
    });
    assert!(listed.len() == 1 && listed[0].last_error.is_none(), "{listed:?}");
}
