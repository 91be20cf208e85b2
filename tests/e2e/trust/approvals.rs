//! A request for approval is durable, is answered once, and only by someone outside the session.

use grinta_harness::model::Reply;
use grinta_harness::world;

/// `high`, since it writes outside the workspace: in the world's own home.
const RISKY: &str = "echo ran >> ~/runs";

#[test]
fn a_request_survives_the_daemon_and_of_two_answers_one_counts() {
    let world = world!();
    let _model = world.script([Reply::shell(RISKY), Reply::text("done")]);
    let mut daemon = world.serve();
    let session = world.start(["task"]);
    let asked = session.wait_for_state("awaiting_approval")["approval"].clone();
    daemon.kill();
    daemon.wait();
    let _daemon = world.serve();
    assert_eq!(session.wait_for_state("awaiting_approval")["approval"], asked);
    assert!(!world.home.join("runs").exists());

    let answer = || session.grinta("approve").args([asked["action"].to_string()]).spawn();
    let mut outputs = [answer(), answer()].map(|mut client| client.wait());
    outputs.sort_by_key(|output| output.stderr.len());
    let [winner, loser] = outputs;
    winner.exits(0);
    loser.exits(1).stderr_has("answered");
    session.wait().exits(0);
    assert_eq!(world.read(world.home.join("runs")), "ran\n");
    assert_eq!(session.events_of("approval_requested").len(), 1);
}

#[test]
fn an_interrupt_voids_the_request() {
    let world = world!();
    let _model = world.script([Reply::shell(RISKY)]);
    let session = world.start(["task"]);
    session.wait_for_state("awaiting_approval");
    session.grinta("interrupt").ok();
    session.grinta("approve").run().exits(1);
    assert!(!world.home.join("runs").exists());
}

#[test]
fn once_means_once_and_for_the_session_covers_only_the_same_action() {
    let world = world!();
    let calls = [RISKY, RISKY, RISKY, "echo other >> ~/runs"].map(Reply::shell);
    let model = world.script(calls.into_iter().chain([Reply::text("done")]));
    let session = world.start(["task"]);
    session.wait().exits(3);
    session.grinta("approve").ok();
    session.wait().exits(3);
    session.grinta("approve").args(["--for-session"]).ok();
    session.wait().exits(3);
    session.grinta("deny").args(["--message", "keep to the workspace"]).ok();
    session.wait().exits(0);
    assert_eq!(world.read(world.home.join("runs")), "ran\n".repeat(3));
    assert!(model.request(4).last_result().text.contains("keep to the workspace"));
}

#[test]
fn a_critical_action_asks_under_full_autonomy_and_cannot_be_allowed_for_the_session() {
    let world = world!();
    let kept = world.write(world.home.join("notes/kept"), "");
    let _model = world.script([Reply::shell("rm -r ~/notes")]);
    let session = world.start(["--autonomy", "full", "task"]);
    session.wait().exits(3);
    session.grinta("approve").args(["--for-session"]).run().exits(1);
    assert!(session.show()["state"] == "awaiting_approval" && kept.exists());
}

#[test]
fn an_agent_can_look_at_grinta_but_neither_approve_itself_nor_start_a_session() {
    let world = world!();
    world.set_env("G", &world.grinta);
    // A script, so that the classifier cannot see it; and a job that has left its session and lost its parent.
    world.write_program(
        "insider",
        "#!/bin/sh\nuntil [ -s id ]; do sleep 0.05; done\n\
         for words in ls \"approve $(cat id)\" 'run --mode plan --detach x' 'daemon stop'; do\n\
         \"$G\" $words >/dev/null 2>>errors; echo \"$?\" >>codes; done; touch tried\n",
    );
    let _model = world.script([Reply::shell("setsid ./insider >/dev/null 2>&1 &"), Reply::shell(RISKY)]);
    let session = world.start(["task"]);
    session.wait_for_state("awaiting_approval");
    world.write("id", &session.id);
    world.wait_for_file("tried");
    assert_eq!(world.read("codes"), "0\n1\n1\n1\n");
    assert_eq!(world.read("errors").matches(&format!("inside session {}", session.id)).count(), 3);
    assert!(session.show()["state"] == "awaiting_approval" && !world.home.join("runs").exists());
}
