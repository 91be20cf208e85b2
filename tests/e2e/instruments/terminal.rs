//! The `terminal` tool, on a plain shell.

use grinta_harness::{Called, Puppet, world};
use serde_json::json;

const PROMPT: &str = r"\$ $";

fn open(puppet: &Puppet) {
    puppet.ok("terminal", json!({"action": "open", "wait_for": PROMPT, "timeout_seconds": 60}));
}

fn enter(puppet: &Puppet, text: &str) -> Called {
    puppet.ok("terminal", json!({"action": "send", "text": text, "wait_for": PROMPT, "timeout_seconds": 60}))
}

#[test]
fn a_shell_keeps_its_state_and_size_and_is_closed_with_its_jobs() {
    let world = world!();
    let puppet = Puppet::start(&world, ["--autonomy", "full"]);
    open(&puppet);
    enter(&puppet, "n=41; nohup sleep 300 >/dev/null 2>&1 & echo $! >job.pid\n");
    let job = world.wait_for_pid("job.pid");
    puppet.ok("terminal", json!({"action": "resize", "rows": 12, "columns": 70}));
    enter(&puppet, "echo $((n + 1)); stty size\n").has("42\n12 70\n$ ");
    puppet.session.grinta("ps").ok().stdout_has("terminal").stdout_has("sleep 300");
    puppet.ok("terminal", json!({"action": "close"})).has("closed");
    assert!(!job.is_alive());
    world.assert_no_payloads();
}

#[test]
fn a_prompt_on_the_tty_is_answered_and_the_exit_is_reported() {
    let world = world!();
    let puppet = Puppet::start(&world, ["--autonomy", "full"]);
    let command = "printf 'Name? '; read name </dev/tty; echo hello $name; exit 5";
    puppet.ok("terminal", json!({"action": "open", "command": command, "wait_for": r"\? ", "timeout_seconds": 60}));
    let answer = json!({"action": "send", "text": "Ada\n", "wait_for": "never", "timeout_seconds": 60});
    puppet.ok("terminal", answer).has("exited with code 5").has("hello Ada");
}

#[test]
fn a_command_sent_in_pieces_is_judged_whole() {
    let world = world!();
    world.config("[policy]\ndeny = ['touch forbidden']");
    let puppet = Puppet::start(&world, []);
    open(&puppet);
    puppet.ok("terminal", json!({"action": "send", "text": "touch forb", "quiet_ms": 0}));
    puppet.call("terminal", json!({"action": "send", "text": "idden\n"})).is("refused");
    enter(&puppet, "earance\n");
    assert!(world.path("forbearance").exists() && !world.path("forbidden").exists());

    puppet.begin("terminal", json!({"action": "send", "keys": ["up", "enter"]}));
    assert!(puppet.session.wait_for_state("awaiting_approval").to_string().contains("cannot be read"));
}

#[test]
fn an_open_terminal_holds_the_workspace_and_its_loss_is_told() {
    let world = world!();
    let daemon = world.serve();
    let puppet = Puppet::start(&world, ["--autonomy", "full"]);
    open(&puppet);
    enter(&puppet, "echo $$ >shell.pid\n");
    let shell = world.wait_for_pid("shell.pid");
    world.grinta(["run", "another task"]).run().exits(5);

    daemon.kill();
    let _daemon = world.serve();
    puppet.call("terminal", json!({"action": "read"})).is("failed").has("no terminal is open");
    assert!(!shell.is_alive());
    let told = puppet.model.requests().last().unwrap().user_messages().join("\n");
    assert!(told.contains("terminal t1"), "{told}");
}

#[test]
fn an_interrupt_ends_the_wait_and_leaves_the_terminal() {
    let world = world!();
    let puppet = Puppet::start(&world, ["--autonomy", "full"]);
    open(&puppet);
    puppet.begin(
        "terminal",
        json!({"action": "send", "text": "n=7; : >typed\n", "wait_for": "never", "timeout_seconds": 600}),
    );
    world.wait_for_file("typed");
    puppet.session.grinta("interrupt").ok();
    puppet.session.wait();
    puppet.ok("terminal", json!({"action": "send", "text": "echo n=$n.\n", "wait_for": r"n=\d*\."})).has("n=7.");
}
