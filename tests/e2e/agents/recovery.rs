//! An agent that dies, or whose keeper or daemon does, is started again and goes on with its conversation.

use grinta_harness::{Process, Session, Signal, World};

use super::{hanging, members, params, prompts, start, with_agent};

/// The second run fails unless the first one's job is gone before it starts.
const HANGS_ONCE: &str = r#"[ $start = 2 ] && [ -e "/proc/$(cat ~/job-1)/exe" ] && exit 1
    handshake; [ $start = 1 ] && hang && wait; finish Done.; hear"#;

#[track_caller]
fn assert_resumed(world: &World, session: &Session, runner: &str) {
    session.wait().exits(0).stdout_has("Done.");
    world.assert_no_payloads();
    assert_eq!(members(session, "runner_lost", "runner"), [runner]);
    assert_eq!(members(session, "call_finished", "status"), ["interrupted"]);
    assert_eq!(members(session, "model_replied", "text"), ["Done."], "its history was doubled");
    let load = &params(world, "session/load")[0];
    assert_eq!([&load["sessionId"], &load["cwd"]], ["talk-1", world.workspace.to_str().unwrap()]);
    assert_eq!(params(world, "session/set_mode")[0]["modeId"], "ask");
    let [_, continuation] = &prompts(world)[..] else { panic!("not one continuation: {:#?}", prompts(world)) };
    assert!(
        continuation.contains("`sleep 301` was cut short") && !continuation.contains("\nthe task"),
        "{continuation}"
    );
}

#[test]
fn a_killed_agent_resumes_in_its_mode_with_one_continuation() {
    let world = with_agent(HANGS_ONCE);
    let session = start(&world, &[]);
    hanging(&world, 1)[0].kill();
    assert_resumed(&world, &session, "agent");
    assert!(members(&session, "call_finished", "output")[0].as_str().unwrap().ends_with("so far"));
}

#[test]
fn a_cancelled_foreground_run_stops_its_agent_and_the_next_continues_its_conversation() {
    let world = with_agent(HANGS_ONCE);
    let job = || world.grinta(["run", "--foreground", "--key", "k", "--agent", "fake", "the task"]);
    let mut run = job().spawn();
    let processes = hanging(&world, 1);
    run.signal(Signal::TERM);
    run.wait().exits(143);
    assert!(!processes.iter().any(Process::is_alive));

    job().ok().stdout_has("Done.");
    assert_eq!(params(&world, "session/load")[0]["sessionId"], "talk-1");
    let [_, continuation] = &prompts(&world)[..] else { panic!("not one continuation: {:#?}", prompts(&world)) };
    assert!(continuation.contains("cut short") && continuation.contains("fresh checkout"), "{continuation}");
}

#[test]
fn the_agent_under_a_killed_launcher_is_reaped_before_the_retry() {
    let world = with_agent(&format!("exec 3<&0; ({HANGS_ONCE}) <&3 & wait"));
    let session = start(&world, &[]);
    let [agent, ..] = hanging(&world, 1);
    Process::find(agent.parent).unwrap().kill();
    assert_resumed(&world, &session, "agent");
}

#[test]
fn an_agent_outlives_neither_its_keeper_nor_its_daemon() {
    for runner in ["keeper", "daemon"] {
        let world = with_agent(HANGS_ONCE);
        let daemon = world.serve();
        let session = start(&world, &[]);
        let [agent, ..] = hanging(&world, 1);
        match runner {
            "keeper" => Process::find(agent.parent).unwrap().kill(),
            _ => daemon.kill(),
        }
        assert_resumed(&world, &session, runner);
    }
}

#[test]
fn three_kills_exhaust_the_attempts_and_retry_goes_on() {
    let world = with_agent("handshake; [ $start -le 3 ] && hang && wait; finish Done.; hear");
    let session = start(&world, &[]);
    (1..=3).for_each(|run| hanging(&world, run)[0].kill());
    session.wait().exits(1);
    assert_eq!(session.show()["reason"], "session_retry_exhausted");
    world.assert_no_payloads();

    session.grinta("retry").ok();
    session.wait().exits(0).stdout_has("Done.");
    assert_eq!(prompts(&world)[3].matches("was cut short").count(), 1);
}

#[test]
fn an_agent_that_cannot_resume_gets_a_summary() {
    let world = with_agent(
        "capabilities={}; handshake; [ $start = 1 ] && say Looking. && run ls && hang && wait; finish Done.; hear",
    );
    let session = start(&world, &[]);
    hanging(&world, 1)[0].kill();
    session.wait().exits(0);
    assert_eq!(members(&session, "agent_started", "agent_session"), ["talk-1", "talk-2"]);
    let summary = &prompts(&world)[1];
    assert!(summary.contains("User: the task\nYou: Looking.\nThe shell call `ls` succeeded."), "{summary}");
}

#[test]
fn a_summary_that_is_cut_keeps_the_task() {
    let world = with_agent(
        r#"capabilities={}; handshake
        [ $start = 1 ] && for step in $(seq 13); do say "$(seq -s , 1200)" && ask ls && show completed ''; done
        finish Done.; hear"#,
    );
    let session = start(&world, &[]);
    session.wait().exits(0);
    session.send("More.");
    session.wait().exits(0);
    session.send("And more.");
    session.wait().exits(0);
    assert!(prompts(&world)[2].contains("<record>\nUser: the task\n(Earlier steps are left out.)"));
}

#[test]
fn a_message_that_may_not_have_arrived_is_repeated() {
    let world = with_agent("handshake; finish First.; [ $start = 1 ] && hear && kill -KILL $$; hear");
    let session = start(&world, &["--keep-alive"]);
    session.wait().exits(0);
    session.send("a later task");
    session.wait().exits(0);
    let continuation = &prompts(&world)[2];
    assert!(continuation.contains("may not have reached you:\na later task"), "{continuation}");
}

#[test]
fn a_request_dies_with_its_agent_and_cannot_be_approved() {
    let world = with_agent("handshake; [ $start = 1 ] && run 'touch a'; finish Done.; hear");
    let session = start(&world, &["--autonomy", "conservative"]);
    session.wait().exits(3);
    world.wait_for_pid(world.home.join("starts")).kill();
    session.wait_for_event("turn_ended");
    session.grinta("approve").run().exits(1);
    assert_eq!(members(&session, "call_finished", "status"), ["not_started"]);
    assert!(prompts(&world)[1].contains("`touch a` never started"));
}

#[test]
fn an_agent_that_dies_between_turns_costs_no_attempt_and_waits_for_the_next() {
    let world = with_agent("handshake; finish Done.; hear");
    let session = start(&world, &["--keep-alive"]);
    session.wait().exits(0);
    world.wait_for_pid(world.home.join("starts")).kill();
    session.wait_for_event("proof_obtained");
    assert_eq!(session.show()["state"], "awaiting_input");
    world.assert_no_payloads();
    session.send("a later task");
    session.wait().exits(0);
    assert_eq!(prompts(&world), ["the task", "a later task"]);
}
