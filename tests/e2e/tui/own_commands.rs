//! `!command`: the user's own shell commands.

use grinta_harness::model::Reply;
use grinta_harness::world;

use super::*;

#[test]
fn it_runs_unasked_without_the_model_which_hears_of_it_with_the_next_message() {
    let world = world!();
    let model = world.script([Reply::text("I see")]);
    let terminal = launch_with(&world, &["--autonomy", "conservative", "--mode", "plan"]);
    enter(&terminal, "!seq 7 >numbers; wc -l <numbers; echo sum-$((40 + 2)); exit $((1 + 2))");
    terminal.wait_for("sum-42");
    terminal.wait_for("numbers +7 -0");
    wait_for_turns(&world, &terminal, 1);
    assert!(terminal.text().contains("exit 3") && !terminal.text().contains("Go ahead"));
    assert_eq!(model.request_count(), 0);

    converse(&terminal, "what was that?", "I see");
    let request = model.request(0);
    let [report, "what was that?"] = request.user_messages()[..] else { panic!("{}", request.text) };
    assert!(["seq 7", "sum-42", "exit code 3"].iter().all(|part| report.contains(part)), "{report}");
    assert!(report.split_once("changed these files").is_some_and(|(_, files)| files.contains("numbers")), "{report}");

    world.latest_session().grinta("rewind").args(["start", "--files", "--yes"]).ok();
    assert!(!world.path("numbers").exists());
}

#[test]
fn esc_ends_it_and_a_message_sent_meanwhile_follows_it() {
    let world = world!();
    let model = world.script([Reply::text("noted")]);
    let terminal = launch(&world);
    enter(&terminal, "!echo $$ >pid; exec sleep 300");
    let command = world.wait_for_pid("pid");
    terminal.wait_for("Esc interrupts");
    enter(&terminal, "!true");
    terminal.wait_for("run between turns");
    terminal.send(ESC);
    command.wait_gone();
    wait_for_turns(&world, &terminal, 1);

    enter(&terminal, "\x15!until [ -e go ]; do sleep 0.05; done; echo went-$((1 + 1))");
    terminal.wait_for("Esc interrupts");
    enter(&terminal, "and then?");
    terminal.wait_for("queued › and then?");
    world.write("go", "");
    terminal.wait_for("noted");
    assert!(model.request(0).text.contains("went-2"));
    assert_eq!(model.request(0).last_user_message(), "and then?");
}

#[test]
fn a_crash_of_the_daemon_never_runs_it_again_nor_asks_the_model() {
    let world = world!();
    let model = world.script([Reply::text("noted")]);
    let terminal = launch(&world);
    enter(&terminal, "!echo ran >>log; echo $$ >pid; exec sleep 300");
    let command = world.wait_for_pid("pid");
    world.daemon().kill();
    terminal.wait_for("outcome unknown");
    wait_for_turns(&world, &terminal, 1);
    assert!(!command.is_alive());
    assert_eq!(world.read("log"), "ran\n");
    assert_eq!(model.request_count(), 0);
}

#[test]
fn a_secret_in_it_is_used_and_not_stored() {
    let world = world!();
    let secret = "fake-secret-0123456789abcdef";
    world.set_env("DEPLOY_TOKEN", secret);
    let _model = world.script([]);
    let terminal = launch(&world);
    enter(&terminal, &format!("!test {secret} = $DEPLOY_TOKEN && echo same-$((1 + 1))"));
    terminal.wait_for("same-2");
    assert!(!world.read(world.latest_session().journal()).contains(secret));
}

#[test]
fn it_goes_between_the_turns_of_an_agent_whose_calls_still_count() {
    let world = world!();
    fake_agent(&world, "handshake; run 'echo one >a'; finish first; hear; run 'echo two >b'; finish second; hear");
    let terminal = launch_with(&world, &["--agent", "fake"]);
    converse(&terminal, "work", "first");
    enter(&terminal, "!echo mine-$((1 + 1))");
    terminal.wait_for("mine-2");
    wait_for_turns(&world, &terminal, 2);

    converse(&terminal, "more", "second");
    assert!(last_prompt(&world).contains("mine-2"));
    assert_eq!(world.read("b"), "two\n");
    let calls = world.latest_session().events_of("call_finished");
    assert_eq!(calls.iter().map(|call| call["action"].as_u64().unwrap()).collect::<Vec<_>>(), [1, 2, 3]);
    assert_eq!(calls[2]["changes"]["files"][0]["path"], "b");
}

#[test]
fn it_leaves_a_failed_task_failed() {
    for flags in [&[][..], &["--keep-alive"]] {
        let world = world!();
        let _model = world.script([Reply::text("done"), Reply::text("done now")]);
        world.grinta(["run", "--check", "test -e fixed", "--check-attempts", "1", "task"]).args(flags).run().exits(1);
        let session = world.latest_session();
        let terminal = attach(&world, &session.id);
        enter(&terminal, "!touch fixed");
        session.wait_for_event_where("turn_ended", |end| end["turn"] == 2);

        session.wait().exits(1);
        let later = world.start(["--queue", "--after", &session.id, "later"]);
        later.wait().exits(1);
        assert_eq!(later.show()["reason"], "prerequisite_failed");
        session.grinta("retry").ok();
        session.wait().exits(0);
    }
}
