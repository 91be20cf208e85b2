//! `grinta exec`: a plain command in a supervised terminal.

use grinta_harness::rustix::termios::LocalModes;
use grinta_harness::{Session, Signal, World, wait_until, world};

/// Counts its runs in `runs`, and ends with status 7 once `go` exists.
const PATIENT: &str =
    "echo run >>runs; echo before; echo $$ >pid; until [ -e go ]; do sleep 0.02; done; echo after; exit 7";

fn detached<'a>(world: &'a World, options: &[&str], script: &str) -> Session<'a> {
    let started = world.grinta(["exec", "--detach"]).args(options).args(["--", "sh", "-c", script]).ok();
    world.session(started.stdout.trim())
}

#[test]
fn it_needs_no_model_and_gives_the_commands_output_and_status() {
    let world = world!();
    let output = world.grinta(["exec", "--", "sh", "-c", "test -t 0 && echo one; echo two >&2; exit 3"]).run().exits(3);
    assert_eq!((output.stdout.as_str(), output.stderr.as_str()), ("one\ntwo\n", ""));
    let session = world.latest_session();
    assert_eq!(session.show()["last_turn"]["exit_code"], 3);
    assert_eq!(session.grinta("attach").run().exits(3).stdout, "one\ntwo\n");

    world.grinta(["exec", "--", "sh", "-c", "kill -KILL $$"]).run().exits(137);
    world.grinta(["exec", "true"]).ok();
    assert_eq!(world.latest_session().show()["state"], "finished");
}

#[test]
fn piped_input_reaches_the_command_and_ends() {
    let world = world!();
    world.grinta(["exec", "--", "sh", "-c", "cat >copy"]).stdin("one\nno newline").ok();
    assert_eq!(world.read("copy"), "one\nno newline");
}

#[test]
fn a_command_that_cannot_start_exits_as_in_a_shell_and_says_why() {
    let world = world!();
    world.grinta(["exec", "--", "no-such-tool"]).run().exits(127).stderr_has("`no-such-tool` was not found");
    world.write("script", "");
    world.grinta(["exec", "--", "./script"]).run().exits(126).stderr_has("Permission denied");
    world.grinta(["exec", "--", ""]).run().exits(2).stderr_has("the command is empty");
}

#[test]
fn what_it_leaves_running_is_gone_when_it_returns_unless_it_is_kept_alive() {
    let world = world!();
    let escape = "setsid sh -c 'echo $$ >job; exec sleep 300' & until [ -s job ]; do sleep 0.01; done";
    world.grinta(["exec", "--", "sh", "-c", escape]).ok();
    world.assert_no_payloads();

    std::fs::remove_file(world.path("job")).unwrap();
    world.grinta(["exec", "--keep-alive", "--", "sh", "-c", escape]).ok();
    let job = world.wait_for_pid("job");
    let session = world.latest_session();
    world.grinta(["exec", "true"]).run().exits(5);
    session.grinta("stop").ok();
    assert!(!job.is_alive());
}

#[test]
fn it_holds_the_lease_unless_told_that_it_does_not_write() {
    let world = world!();
    detached(&world, &["--no-lease"], "exec sleep 300");
    let holder = detached(&world, &[], "exec sleep 300");
    world.grinta(["exec", "true"]).run().exits(5).stderr_has(&holder.id);
    world.grinta(["exec", "--no-lease", "true"]).ok();
}

#[test]
fn a_detached_program_is_found_with_its_screen_and_its_size() {
    let world = world!();
    let script = r"printf '\033[?1049h\033[?25l\033[5;10H\033[1mbold\033[m'; while read -r _; do stty size; done";
    let mut first = world.grinta(["exec", "--name", "app", "--", "sh", "-c", script]).terminal(20, 70);
    first.wait_for("bold");
    let before = first.screen();
    first.send("\x1c");
    assert_eq!(first.wait(), 0);
    assert!(!first.screen().alternate_screen() && !first.screen().hide_cursor());
    assert!(first.termios().local_modes.contains(LocalModes::ICANON | LocalModes::ECHO));
    first.wait_for("grinta attach");

    let mut second = world.grinta(["attach", "app"]).terminal(20, 70);
    second.wait_until("the same screen", |screen| screen.state_formatted() == before.state_formatted());
    assert!(second.screen().alternate_screen());
    second.send("\r");
    second.wait_for("20 70");
    second.resize(30, 90);
    wait_until("the new size", || {
        second.send("\r");
        second.text().contains("30 90")
    });
    second.send("\x03");
    assert_eq!(second.wait(), 130);
}

#[test]
fn a_closed_terminal_or_a_killed_client_only_detaches() {
    let world = world!();
    let mut terminal = world.grinta(["exec", "--", "sh", "-c", PATIENT]).terminal(24, 80);
    terminal.wait_for("before");
    terminal.hang_up();
    terminal.process().wait_gone();
    let session = world.latest_session();
    let mut watcher = session.grinta("attach").spawn();
    watcher.wait_for_stdout("before");
    watcher.kill();

    world.write("go", "");
    assert_eq!(session.grinta("attach").run().exits(7).stdout, "before\nafter\n");
}

#[test]
fn it_is_adopted_after_a_crash_and_its_client_misses_and_repeats_nothing() {
    let world = world!();
    let daemon = world.serve();
    let mut client = world.grinta(["exec", "--", "sh", "-c", PATIENT]).spawn();
    client.wait_for_stdout("before");
    let command = world.wait_for_pid("pid");
    daemon.kill();
    world.serve();
    world.grinta(["exec", "true"]).run().exits(5);
    assert!(command.is_alive());

    world.write("go", "");
    assert_eq!(client.wait().exits(7).stdout, "before\nafter\n");
    assert_eq!(world.read("runs"), "run\n");
}

#[test]
fn an_adopted_terminal_has_its_screen_and_its_size_and_takes_keys() {
    let world = world!();
    let daemon = world.serve();
    let script = r"printf '\033[3;5Hhere'; read -r _; stty size; read -r _";
    let mut first = world.grinta(["exec", "--name", "app", "--", "sh", "-c", script]).terminal(11, 47);
    first.wait_for("here");
    first.process().signal(Signal::TERM);
    assert_eq!(first.wait(), 143);
    daemon.kill();
    world.serve();

    // With no terminal of its own, this client leaves the size alone.
    world.grinta(["attach", "app"]).stdin("\n").spawn().wait_for_stdout("11 47");
    let second = world.grinta(["attach", "app"]).terminal(11, 47);
    second.wait_until("the old screen", |screen| screen.contents_between(2, 4, 2, 8) == "here");
}

#[test]
fn a_command_that_ended_while_the_daemon_was_down_gives_its_real_status() {
    for reap_first in [false, true] {
        let world = world!();
        let daemon = world.serve();
        let session = detached(&world, &[], PATIENT);
        let command = world.wait_for_pid("pid");
        daemon.kill();
        world.write("go", "");
        command.wait_gone();
        if reap_first {
            world.grintad(["reap-lineage"]).ok();
        }
        let output = session.grinta("attach").run().exits(7).stdout;
        assert_eq!(output, if reap_first { "" } else { "before\nafter\n" });
    }
}

#[test]
fn a_command_whose_keeper_died_is_reaped_and_never_run_again() {
    for daemon_dies_too in [false, true] {
        let world = world!();
        let daemon = world.serve();
        let session = detached(&world, &[], &format!("trap '' HUP; {PATIENT}"));
        let command = world.wait_for_pid("pid");
        if daemon_dies_too {
            daemon.kill();
        }
        grinta_harness::Process::find(command.parent).unwrap().kill();
        session.wait().exits(1).stderr_has("outcome is unknown");
        assert!(!command.is_alive());
        assert_eq!(session.show()["reason"], "runner_process_exited");

        session.grinta("retry").run().exits(1).stderr_has("never run");
        session.grinta("send").args(["again"]).run().exits(1).stderr_has("plain command");
        assert_eq!(world.read("runs"), "run\n");
    }
}

#[test]
fn stopping_the_session_or_the_daemon_ends_the_command_for_good() {
    let world = world!();
    for stop in [["stop", "first"], ["daemon", "stop"]] {
        let name = if stop[0] == "stop" { "first" } else { "second" };
        let mut client = world.grinta(["exec", "--name", name, "--", "sh", "-c", PATIENT]).spawn();
        client.wait_for_stdout("before");
        world.grinta(stop).ok();
        world.assert_no_payloads();
        client.wait().exits(143);
        world.session(name).wait_for_state("stopped");
    }
    assert_eq!(world.read("runs"), "run\nrun\n");
}

#[test]
fn a_secret_reaches_the_command_and_neither_its_viewers_nor_the_disk() {
    let world = world!();
    let secret = "f4ke-t0ken-0123456789";
    world.set_env("DEPLOY_TOKEN", secret);
    let script = r#"echo "$DEPLOY_TOKEN $1" | tee seen; until [ -e go ]; do sleep 0.02; done"#;
    let mut client = world.grinta(["exec", "--", "sh", "-c", script, "sh", secret]).spawn();
    client.wait_for_stdout("\n");
    assert!(!world.grinta(["ps"]).ok().stdout_has("until").stdout.contains(secret));
    world.write("go", "");
    assert!(!client.wait().exits(0).stdout.contains(secret));
    assert_eq!(world.read("seen"), format!("{secret} {secret}\n"));
    // The command wrote it to a file, and checkpoints hold files exactly.
    world.program("grep").args(["-r", "--exclude-dir=checkpoints", secret]).args([&world.state_dir]).run().exits(1);
}

#[test]
fn ps_shows_each_tree_with_escaped_jobs_marked() {
    let world = world!();
    let session = detached(&world, &[], "sleep 301 & (setsid sleep 302 &); exec sleep 300");
    let other = detached(&world, &["--no-lease"], "exec sleep 303");
    let pids = ["sleep 300", "sleep 301", "sleep 302", "sleep 303"].map(|command| world.wait_for_process(command).pid);

    let listed = session.grinta("ps").json();
    let row = |process: &serde_json::Value| {
        assert!(process["memory_bytes"].as_u64() > Some(0) && process["cpu_percent"].is_number(), "{process}");
        (process["pid"].as_u64().unwrap() as u32, process["depth"].as_u64().unwrap(), process["escaped"] == true)
    };
    let rows: Vec<_> = listed["processes"].as_array().unwrap().iter().map(row).collect();
    assert_eq!(rows, [(pids[0], 0, false), (pids[1], 1, false), (pids[2], 0, true)]);
    world.grinta(["ps"]).ok().stdout_has("[escaped] sleep 302").stdout_has(&other.id);
}

#[test]
fn what_a_command_did_to_the_workspace_can_be_undone() {
    let world = world!();
    world.write("notes", "original");
    world.grinta(["exec", "--name", "edit", "--", "sh", "-c", "echo changed >notes"]).ok();
    assert_eq!(world.read("notes"), "changed\n");
    world.grinta(["rewind", "edit", "start", "--yes"]).ok();
    assert_eq!(world.read("notes"), "original");
}
