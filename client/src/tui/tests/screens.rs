//! The session pane in each of its states.

use grinta_proto::v1::event::Kind;
use grinta_proto::v1::*;
use insta::assert_snapshot;

use super::rig::{Rig, START_MS, delta, reply, request, result, started};
use crate::tui::key::Key;
use crate::tui::message::Message;
use crate::tui::update::start_new;

pub const PATCH: &str = "--- a/src/sum.rs\n+++ b/src/sum.rs\n@@ -8,3 +8,3 @@\n fn sum(a: u32, b: u32) -> u32 {\n-    a - b\n+    a + b\n }\n";

#[test]
fn before_the_first_message() {
    let mut rig = Rig::blank();
    start_new(&mut rig.app);
    let session = Some(Session { id: String::new(), state: 0, ..rig.session.clone() });
    rig.send(Message::Previewed(Ok(CreateResponse { session, notices: Vec::new() })));
    assert_snapshot!(rig.snapshot());
}

#[test]
fn a_finished_turn() {
    let mut rig = Rig::idle();
    rig.user_says("make the tests pass");
    for (action, tool, title) in [(1, "grep", "fn sum"), (2, "read_file", "src/sum.rs")] {
        rig.record(started(action, tool, title));
        rig.record([Kind::CallFinished(result(action, "only for the model")), reply("")]);
    }
    rig.record(started(3, "edit_file", "src/sum.rs"));
    rig.record([Kind::CallFinished(CallFinished { diff: Some(PATCH.into()), ..result(3, "edited") })]);
    rig.record(started(4, "shell", "cargo test"));
    let failed = result(4, "1 failed\n[exit code 101]");
    let exit_line = Some("[exit code 101]".into());
    rig.record([Kind::CallFinished(CallFinished { exit_code: Some(101), exit_line, ..failed })]);
    rig.record([reply("`sum` **subtracted**. It adds now.")]);
    assert_snapshot!(rig.snapshot());
    rig.size.1 = 40;
    rig.press(Key::Ctrl('o'));
    rig.shows("only for the model");
}

#[test]
fn a_turn_at_work() {
    let mut rig = Rig::idle();
    let step = |text: &str, status: StepStatus| PlanStep { text: text.into(), status: status.into() };
    rig.session.plan = vec![step("Find the bug", StepStatus::Completed), step("Run the tests", StepStatus::InProgress)];
    rig.record([Kind::TurnStarted(TurnStarted { turn: 1 })]);
    rig.record([Kind::PlanUpdated(PlanUpdated { steps: rig.session.plan.clone() })]);
    rig.record(started(1, "shell", "cargo test"));
    let text = (1..=9).map(|test| format!("test {test} ... ok\n")).collect::<String>() + "10%\r\x1b[32m80%\x1b[0m";
    rig.stream(Kind::OutputDelta(OutputDelta { action: 1, text }));
    rig.stream(delta("Nearly *there"));
    rig.queue("then commit it");
    rig.describe(State::Running, Outcome::Working);
    rig.wait(12_000);
    assert_snapshot!(rig.snapshot());
}

#[test]
fn a_recovery() {
    let mut rig = Rig::idle();
    rig.record(started(1, "shell", "npm run build"));
    let status = CallStatus::Interrupted.into();
    let stopped = [(4120, "npm run build"), (4133, "esbuild --watch")];
    rig.record([
        Kind::RunnerLost(RunnerLost {
            runner: Runner::Daemon.into(),
            detail: "the daemon died".into(),
            attempt: Some(1),
        }),
        Kind::CallFinished(CallFinished {
            status,
            partial_output: Some("bundling".into()),
            ..result(1, "It was interrupted.\nOutput so far:\nbundling")
        }),
        Kind::ProofObtained(ProofObtained {
            stopped: stopped.map(|(pid, command)| ProcessName { pid, command: command.into() }).to_vec(),
        }),
        Kind::Notice(Notice { topic: "recovery".into(), text: "check before you repeat it".into(), to_model: true }),
        Kind::Resumed(Resumed { attempt: 2, max_attempts: 3 }),
    ]);
    rig.session.attempt = 2;
    rig.describe(State::Running, Outcome::Working);
    assert_snapshot!(rig.snapshot());
}

#[test]
fn quarantined_with_a_full_disk_and_no_daemon() {
    let mut rig = Rig::idle();
    let remaining = vec![ProcessName { pid: 77, command: "sudo make install".into() }];
    let reason = "processes_remain".into();
    let detail = "1 process cannot be signalled".into();
    rig.record([Kind::ProofRefused(ProofRefused { reason, remaining, detail })]);
    rig.describe(State::Quarantined, Outcome::Quarantined);
    rig.stream(Kind::PersistenceChanged(PersistenceChanged { health: PersistenceHealth::Failed.into() }));
    rig.send(Message::DaemonLost);
    assert_snapshot!(rig.snapshot());
}

#[test]
fn an_approval_of_an_edit() {
    let mut rig = Rig::idle();
    let level = Level::Ordinary.into();
    let reasons = vec!["it changes a file".into()];
    let edit = ApprovalRequested { kind: CallKind::Edit.into(), ..request(1, "src/sum.rs") };
    rig.ask(ApprovalRequested { tool: "edit_file".into(), preview: Some(PATCH.into()), level, reasons, ..edit });
    rig.wait(1000);
    assert_snapshot!(rig.snapshot());
}

#[test]
fn a_tool_that_the_client_has_never_heard_of_is_shown_by_its_kind() {
    let mut rig = Rig::idle();
    let call = |action, tool: &str, kind: CallKind| {
        let request =
            CallRequested { action, tool: tool.into(), title: "a.rs".into(), kind: kind.into(), ..Default::default() };
        [Kind::CallRequested(request), Kind::CallFinished(result(action, &format!("output of {tool}")))]
    };
    rig.record(call(1, "peek", CallKind::Read));
    rig.record(call(2, "set_goals", CallKind::Dialogue));
    rig.record(call(3, "shell", CallKind::Other));
    rig.shows("✓ Read a.rs");
    rig.lacks("output of peek");
    rig.lacks("set_goals");
    rig.shows("✓ shell a.rs");

    let paths = vec!["a.rs".into(), "b.rs".into()];
    rig.ask(ApprovalRequested {
        tool: "rewrite".into(),
        kind: CallKind::Edit.into(),
        paths,
        ..request(4, "a.rs, b.rs")
    });
    rig.shows("Edit these files?");
}

#[test]
fn the_command_menu() {
    let mut rig = Rig::idle();
    rig.type_in("/");
    rig.press(Key::Down);
    assert_snapshot!(rig.snapshot());
}

#[test]
fn a_retry_counts_down() {
    let mut rig = Rig::idle();
    rig.session.retry_at_ms = Some(START_MS + 3000);
    rig.describe(State::RateLimited, Outcome::Working);
    rig.shows("Rate limited, trying again in 3s");
    rig.wait(2100);
    rig.shows("Rate limited, trying again in 1s");
}

#[test]
fn control_characters_are_shown_and_not_obeyed() {
    let mut rig = Rig::attached([reply("a\x1b[2Jb")]);
    rig.ask(request(1, "rm -r src\recho \u{202e}fine"));
    rig.shows("a␛[2Jb");
    rig.shows("  rm -r src␍echo \\u{202e}fine");
}

#[test]
fn an_idle_session_asks_for_no_tick() {
    let mut rig = Rig::idle();
    rig.type_in("draft");
    rig.wait(1000);
    assert_eq!(rig.app.tick_ms(), None);
}
