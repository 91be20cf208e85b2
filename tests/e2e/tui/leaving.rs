//! Every way in which the UI ends. The session never notices.

use grinta_harness::model::{Hold, Reply};
use grinta_harness::rustix::termios::LocalModes;
use grinta_harness::{Signal, vt100, wait_until, world};

use super::*;

#[track_caller]
fn assert_modes_restored(terminal: &Terminal) {
    let screen = terminal.screen();
    assert!(String::from_utf8_lossy(&terminal.raw()).contains("\x1b[?1049h"), "it never started");
    assert!(!screen.alternate_screen() && !screen.bracketed_paste() && !screen.hide_cursor());
    assert_eq!(screen.mouse_protocol_mode(), vt100::MouseProtocolMode::None);
    assert!(terminal.termios().local_modes.contains(LocalModes::ICANON | LocalModes::ECHO | LocalModes::ISIG));
}

#[test]
fn quit_restores_the_terminal_and_lists_the_jobs_that_live_on() {
    let world = world!();
    let _model = world.script([Reply::shell("sleep 300 & echo $! >pid"), Reply::text("started")]);
    let mut terminal = launch(&world);
    enter(&terminal, "serve");
    terminal.wait_for("started");
    terminal.wait_for(IDLE);
    enter(&terminal, "/quit");
    assert_eq!(terminal.wait(), 0);
    assert_modes_restored(&terminal);
    terminal.wait_for("1 job running");
    terminal.wait_for("sleep 300");
    assert!(world.wait_for_pid("pid").is_alive());
}

#[test]
fn term_restores_the_terminal() {
    let world = world!();
    let _model = world.script([]);
    let mut terminal = launch(&world);
    terminal.process().signal(Signal::TERM);
    terminal.wait();
    assert_modes_restored(&terminal);
    assert_eq!(world.grinta(["ls"]).json()["total"], 0);
}

#[test]
#[cfg(debug_assertions)]
fn a_panic_restores_the_terminal_before_it_is_reported() {
    let world = world!();
    let mut terminal = world.grinta(["attach"]).env("GRINTA_PANIC_AFTER_FRAME", "1").terminal(ROWS, COLUMNS);
    assert_eq!(terminal.wait(), 101);
    assert_modes_restored(&terminal);
    terminal.wait_for("asked to panic");
}

#[test]
fn an_idle_client_exits_when_its_terminal_vanishes_without_a_signal() {
    let world = world!();
    let _model = world.script([]);
    let mut terminal = world.grinta([]).terminal_without_signals(ROWS, COLUMNS);
    terminal.wait_for("○ new · ");
    terminal.hang_up();
    assert_eq!(terminal.wait(), 0);
}

#[test]
fn a_turn_goes_on_when_the_terminal_vanishes_without_a_signal() {
    let world = world!();
    let hold = Hold::new();
    let _model = world.script([Reply::text("done").held(&hold)]);
    let mut terminal = world.grinta([]).terminal_without_signals(ROWS, COLUMNS);
    terminal.wait_for("○ new · ");
    enter(&terminal, "work");
    terminal.wait_for("Esc interrupts");
    terminal.hang_up();
    terminal.wait();
    hold.release();
    world.latest_session().wait().exits(0).stdout_has("done");
}

#[test]
fn the_draft_survives_a_killed_client() {
    let world = world!();
    let _model = world.script([]);
    let terminal = launch(&world);
    terminal.send("\x1b[200~a long thought\x1b[201~");
    let saved = || Some(world.state_dir.join("drafts").read_dir().ok()?.next()?.ok()?.path().extension()?.to_owned());
    wait_until("the draft", || saved().is_some_and(|extension| extension == "json"));
    terminal.process().kill();
    launch(&world).wait_for("› a long thought");
}

#[test]
fn removing_a_session_removes_its_draft() {
    let world = world!();
    let _model = world.script([Reply::text("fine")]);
    let mut terminal = launch(&world);
    enter(&terminal, "hello");
    terminal.wait_for(IDLE);
    terminal.send(format!("unsent{CTRL_D}"));
    terminal.wait();
    let drafts = || world.state_dir.join("drafts").read_dir().unwrap().count();
    assert_eq!(drafts(), 1);
    world.latest_session().grinta("rm").args(["--force"]).ok();
    assert_eq!(drafts(), 0);
}

#[test]
fn without_a_terminal_or_with_an_unknown_session_it_says_so() {
    let world = world!();
    world.grinta([]).run().exits(2).stderr_has("grinta run PROMPT");
    let mut terminal = world.grinta(["attach", "nothing"]).terminal(ROWS, COLUMNS);
    assert_eq!(terminal.wait(), 2);
    terminal.wait_for("nothing");
}

#[test]
fn a_session_that_is_removed_gives_way_to_a_new_one_with_the_draft() {
    let world = world!();
    let _model = world.script([Reply::text("fine")]);
    let mut terminal = launch(&world);
    enter(&terminal, "hello");
    terminal.wait_for(IDLE);
    terminal.send("unsent");
    terminal.wait_for("› unsent");
    world.latest_session().grinta("rm").args(["--force"]).ok();
    for shown in ["was removed", "○ new · ", "› unsent"] {
        terminal.wait_for(shown);
    }
    terminal.send(CTRL_D);
    assert_eq!(terminal.wait(), 0);
    assert!(!terminal.text().contains("grinta attach"), "{}", terminal.text());
}

#[test]
fn ctrl_z_gives_the_terminal_to_the_shell_and_fg_takes_it_back() {
    let world = world!();
    let _model = world.script([]);
    let terminal = world.program("bash").args(["--norc", "--noprofile"]).env("PS1", "ready> ").terminal(ROWS, COLUMNS);
    terminal.wait_for("ready>");
    enter(&terminal, &format!("'{}'", world.grinta.display()));
    terminal.wait_for("○ new · ");
    terminal.send("a draft\x1a");
    terminal.wait_for("Stopped");
    assert!(!terminal.screen().alternate_screen() && !terminal.screen().hide_cursor());
    enter(&terminal, "fg");
    terminal.wait_for("› a draft");
    terminal.send(", and more");
    terminal.wait_for("› a draft, and more");
}

#[test]
fn an_idle_client_does_not_wake() {
    let world = world!();
    let _model = world.script([Reply::text("fine")]);
    let terminal = launch(&world);
    enter(&terminal, "hello");
    terminal.wait_for(IDLE);
    let switches = || {
        let status = std::fs::read_to_string(format!("/proc/{}/status", terminal.process().pid)).unwrap();
        status.lines().find(|line| line.starts_with("voluntary_ctxt_switches")).unwrap().to_owned()
    };
    wait_until("two seconds with no wake-up", || {
        let before = switches();
        std::thread::sleep(std::time::Duration::from_secs(2));
        switches() == before
    });
}
