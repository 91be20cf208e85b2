//! `grinta run` as a shell and a person meet it: signals, pipes, terminals and exit codes.

use std::process::Stdio;

use grinta_harness::model::{Hold, Reply};
use grinta_harness::{Signal, assert_gapless, world};

const SLOW: &str = "echo compiling; echo $$ >pid; until [ -e go ]; do sleep 0.05; done";

#[test]
fn ctrl_c_interrupts_the_turn_and_its_processes() {
    let world = world!();
    let _model = world.script([Reply::shell(SLOW)]);
    let mut terminal = world.grinta(["run", "task"]).terminal(24, 80);
    let call = world.wait_for_pid("pid");

    terminal.send("\x03");

    assert_eq!(terminal.wait(), 130, "{}", terminal.text());
    assert!(!call.is_alive());
    world.latest_session().wait().exits(130);
}

#[test]
fn hup_and_term_only_detach() {
    for (signal, code) in [(Signal::HUP, 129), (Signal::TERM, 143)] {
        let world = world!();
        let _model = world.script([Reply::shell(SLOW), Reply::text("done")]);
        let mut client = world.grinta(["run", "task"]).with_default_signals().spawn();
        client.wait_for_stderr("→ shell");

        client.signal(signal);

        client.wait().exits(code);
        world.write("go", "");
        world.latest_session().wait().exits(0).stdout_has("done");
    }
}

#[test]
fn a_turn_that_has_not_ended_gets_no_advice_to_merge() {
    let world = world!();
    let _model = world.script([Reply::shell("touch made")]);
    world.commit_all();
    let waiting = world.grinta(["run", "--worktree", "--autonomy", "conservative", "task"]).run().exits(3);
    assert!(!waiting.stderr.contains("to merge"), "{waiting}");
}

#[test]
fn closing_the_terminal_that_started_the_daemon_harms_nothing() {
    let world = world!();
    let _model = world.script([Reply::shell(SLOW), Reply::text("done")]);
    let mut terminal = world.grinta(["run", "task"]).with_default_signals().terminal(24, 80);
    let call = world.wait_for_pid("pid");

    terminal.hang_up();
    terminal.wait();

    let session = world.latest_session();
    assert!(call.is_alive());
    world.write("go", "");
    session.wait().exits(0);
    assert_eq!(session.show()["attempt"], 1);
}

#[test]
fn a_terminal_gets_one_live_line_that_leaves_no_trace() {
    let world = world!();
    let _model = world.script([Reply::shell("sh slow"), Reply::text("all done")]);
    world.write("slow", SLOW);
    let mut terminal = world.grinta(["run", "task"]).terminal(24, 100);
    terminal.wait_for("shell sh slow · compiling");
    world.write("go", "");

    assert_eq!(terminal.wait(), 0);
    let screen = terminal.text();
    let starts: Vec<_> = screen.lines().map(|line| line.split(' ').next().unwrap()).collect();
    assert_eq!(starts, ["session", "✓", "finished", "all"], "{screen}");
}

#[test]
fn nothing_from_a_model_or_a_tool_reaches_the_terminal_as_a_control_sequence() {
    let world = world!();
    let hostile = "\x1b]0;title\x07\u{9b}2J";
    let call = Reply::text(hostile).and_shell(format!("echo '{hostile}'; false"));
    let _model = world.script([call, Reply::text(hostile)]);
    let run = world.grinta(["run", hostile]).ok();

    let session = world.latest_session();
    let others = ["show", "events", "wait"].map(|command| session.grinta(command).ok());
    let json = session.grinta("events").args(["--json"]).ok();
    for output in [run, world.grinta(["ls"]).ok(), json].iter().chain(&others) {
        let printed = format!("{}{}", output.stdout, output.stderr);
        assert!(printed.contains("title") && !printed.contains(['\x1b', '\x07', '\u{9b}']), "{printed:?}");
    }
    assert_eq!(session.show()["last_turn"]["answer"], hostile);
}

#[test]
fn closed_pipes_cause_no_panic() {
    let world = world!();
    let _model = world.respond(|_| Reply::text("done"));
    let closed = || Stdio::from(std::io::pipe().unwrap().1);
    for args in [&["run", "task"][..], &["run", "--json", "--name", "it", "task"], &["events", "it"], &["ls"]] {
        let status = world.grinta(args.iter().copied()).command().stdout(closed()).stderr(closed()).status().unwrap();
        assert!(status.success(), "{args:?}: {status}");
    }
}

#[test]
fn a_closed_pipe_ends_endless_output_and_hides_no_failure() {
    let world = world!();
    let _model = world.respond(|_| Reply::text("done"));
    world.write("file", "first\n");
    world.commit_all();
    let session = world.start(["--name", "it", "--worktree", "task"]);
    session.wait().exits(0);
    world.write(format!("{}/file", session.show()["workspace"].as_str().unwrap()), "theirs\n");
    world.sh("echo ours >file && git commit -qam second").ok();

    for (line, code) in [
        ("events it --follow", 0),
        ("merge it --json", 1),
        ("rewind it start", 3),
        ("doctor --model nobody/nothing", 1),
    ] {
        let closed = Stdio::from(std::io::pipe().unwrap().1);
        let ended = world.grinta(line.split(' ')).command().stdin(Stdio::null()).stdout(closed).output().unwrap();
        assert_eq!(ended.status.code(), Some(code), "{line}: {ended:?}");
    }
}

#[test]
fn json_is_every_event_through_the_end_of_the_turn() {
    let world = world!();
    let _model = world.script([Reply::shell("true"), Reply::text("done")]);
    let run = world.grinta(["run", "--json", "task"]).ok();
    let events = run.json_lines();
    assert_gapless(&events);
    assert_eq!((events.last().unwrap()["answer"].as_str(), run.stderr.as_str()), (Some("done"), ""));
}

#[test]
fn with_no_terminal_an_approval_exits_3_and_prints_the_command_that_answers() {
    let world = world!();
    let _model = world.script([Reply::shell("touch made"), Reply::text("done")]);
    let flagged = world.grinta(["run", "--autonomy", "conservative", "task", "--state-dir"]).args([&world.state_dir]);
    let run = flagged.env_remove("GRINTA_STATE_DIR").run().exits(3).stderr_has("touch made");
    assert!(!world.path("made").exists());

    let command = run.stderr.split('`').find(|part| part.contains(" approve ")).unwrap();
    world.grinta(command.split(' ').skip(1)).env_remove("GRINTA_STATE_DIR").ok().stdout_has("touch made");

    world.latest_session().wait().exits(0);
    assert!(world.path("made").exists());
}

#[test]
fn on_approval_denies_or_waits() {
    let world = world!();
    let _model =
        world.respond(|request| if request.step() == 0 { Reply::shell("touch made") } else { Reply::text("done") });
    let run = |policy| world.grinta(["run", "--autonomy", "conservative", "--on-approval", policy, "task"]);

    run("deny").ok().stderr_has("denied: shell touch made");
    assert!(!world.path("made").exists());

    let mut client = run("wait").spawn();
    client.wait_for_stderr("needs approval");
    world.latest_session().grinta("approve").ok();
    client.wait().exits(0);
    assert!(world.path("made").exists());
}

#[test]
fn a_terminal_asks_and_ignores_what_was_typed_before_the_question() {
    let world = world!();
    let hold = Hold::new();
    let model = world.script([
        Reply::shell("touch first").held(&hold),
        Reply::shell("touch second"),
        Reply::shell("touch third"),
        Reply::text("done"),
    ]);
    let mut terminal = world.grinta(["run", "--autonomy", "conservative", "task"]).terminal(40, 100);
    let prompted =
        |count| terminal.wait_until("a prompt", |screen| screen.contents().matches("[y]es").count() == count);
    hold.wait_until_reached();
    terminal.send("yes\r");
    let echoed = || terminal.raw().windows(5).any(|bytes| bytes == b"yes\r\n");
    grinta_harness::wait_until("the echo", echoed);
    hold.release();

    prompted(1);
    terminal.send("n use a branch\r");
    prompted(2);
    terminal.send("y\r");
    prompted(3);
    world.latest_session().grinta("approve").ok();

    assert_eq!(terminal.wait(), 0, "{}", terminal.text());
    assert_eq!(["first", "second", "third"].map(|file| world.path(file).exists()), [false, true, true]);
    assert!(model.request(1).last_result().text.contains("use a branch"));
}

#[test]
fn a_question_is_asked_on_a_terminal_and_exits_3_without_one() {
    let world = world!();
    let model = world.respond(|request| match request.step() {
        0 => Reply::call("ask_user", serde_json::json!({"question": "Which colour?"})),
        _ => Reply::text("done"),
    });
    let mut terminal = world.grinta(["run", "task"]).terminal(24, 80);
    terminal.wait_for("Which colour?\n>");
    terminal.send("ochre\r");
    assert_eq!(terminal.wait(), 0, "{}", terminal.text());
    assert!(model.request(1).text.contains("ochre"));

    world.grinta(["run", "task"]).run().exits(3).stderr_has("Which colour?").stderr_has("grinta send");
}

#[test]
fn ctrl_c_at_an_approval_interrupts_and_the_end_of_input_leaves_it_open() {
    let world = world!();
    let _model = world.respond(|_| Reply::shell("touch made"));
    for (key, code, state) in [("\x03", 130, "stopped"), ("\x04", 3, "awaiting_approval")] {
        let mut terminal = world.grinta(["run", "--autonomy", "conservative", "task"]).terminal(24, 80);
        terminal.wait_for("[y]es");
        terminal.send(key);
        assert_eq!(terminal.wait(), code, "{}", terminal.text());
        assert_eq!(world.latest_session().show()["state"], state);
    }
    assert!(!world.path("made").exists());
}
