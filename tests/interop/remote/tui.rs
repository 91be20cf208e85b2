//! The terminal UI over a link: what is near, what is far, and how often it waits for the network.

use grinta_harness::model::Reply;
use grinta_harness::{Terminal, wait_until};

use super::Machines;

const BANNER: &str = "Reconnecting to devbox";

fn launch(machines: &Machines, options: &[&str]) -> Terminal {
    let terminal = machines.grinta(["-C", "work"]).args(options).terminal(30, 100);
    terminal.wait_for("○ new · ");
    terminal
}

#[test]
fn a_message_and_an_answer_arrive_once_although_the_link_is_cut_under_them() {
    let machines = Machines::new();
    let Machines { far, network, .. } = &machines;
    let replies = [Reply::text("first answer"), Reply::shell("echo ran >>log"), Reply::text("second answer")];
    let model = far.script(replies.into_iter().chain([Reply::text("third answer")]));
    let terminal = launch(&machines, &["--autonomy", "conservative"]);
    let cut_and_mend = || {
        network.cut();
        terminal.wait_for(BANNER);
        network.mend();
        terminal.wait_until("the banner to go", |screen| !screen.contents().contains(BANNER));
    };
    terminal.send("first message\r");
    terminal.wait_for("first answer");
    terminal.wait_for("○ idle");

    network.lose_replies();
    terminal.send("second message\r");
    let session = far.latest_session();
    session.wait_for_state("awaiting_approval");
    cut_and_mend();

    terminal.wait_for("y allow");
    network.lose_replies();
    terminal.send("y");
    session.wait_for_event_where("turn_ended", |end| end["turn"] == 2);
    cut_and_mend();
    terminal.wait_for("second answer");
    terminal.wait_for("○ idle");

    network.cut();
    terminal.wait_for(BANNER);
    terminal.send("third message\r");
    network.mend();
    terminal.wait_for("third answer");

    let screen = terminal.text();
    for once in ["first message", "first answer", "second message", "second answer", "third message"] {
        assert_eq!(screen.matches(once).count(), 1, "{once} on\n{screen}");
    }
    assert!(!screen.contains("no open") && !screen.contains("was lost"), "{screen}");
    assert_eq!(session.events_of("message_queued").len(), 3);
    assert_eq!(session.events_of("approval_answered").len(), 1);
    assert_eq!(model.request_count(), 4);
    assert_eq!(far.read("log"), "ran\n");
    machines.assert_no_near_daemon();
}

#[test]
fn files_are_far_while_the_editor_and_drafts_are_near() {
    let machines = Machines::new();
    let Machines { near, far, .. } = &machines;
    let _model = far.script([]);
    far.write("src/far_away.rs", "");
    near.write("src/far_from_it.rs", "");
    let editor = near.write_program(near.home.join("editor"), "#!/bin/sh\necho 'written nearby' >\"$1\"\n");
    near.set_env("EDITOR", editor);

    let mut terminal = launch(&machines, &[]);
    terminal.send("@");
    terminal.wait_for("@src/far_away.rs");
    assert!(!terminal.text().contains("far_from_it"));
    terminal.send("\x07");
    terminal.wait_for("written nearby");
    terminal.process().signal(grinta_harness::Signal::TERM);
    terminal.wait();

    launch(&machines, &[]).wait_for("written nearby");
    assert!(near.state_dir.join("drafts").exists() && !far.state_dir.join("drafts").exists());
}

#[test]
fn a_daemon_that_was_stopped_is_named_and_is_not_started_again() {
    let machines = Machines::new();
    let _model = machines.far.script([]);
    let terminal = launch(&machines, &[]);
    machines.far.grinta(["daemon", "stop"]).ok();
    terminal.wait_for("on devbox: no daemon is running");
    assert!(!machines.far.daemon_listens());
    machines.grinta(["daemon", "start"]).ok();
    terminal.wait_until("the banner to go", |screen| !screen.contents().contains(BANNER));
    machines.assert_no_near_daemon();
}

/// Counts the calls in what a client has sent on a link. Each begins with an HTTP/2 frame of headers.
fn calls_in(sent: &[u8]) -> usize {
    const PREFACE: &[u8] = b"PRI * HTTP/2.0\r\n\r\nSM\r\n\r\n";
    const HEADERS: u8 = 1;
    let start = sent.windows(PREFACE.len()).position(|bytes| bytes == PREFACE).expect("the API has begun");
    let mut rest = &sent[start + PREFACE.len()..];
    let mut calls = 0;
    while let [high, middle, low, kind, ..] = *rest {
        calls += usize::from(kind == HEADERS);
        rest = rest.get(9 + u32::from_be_bytes([0, high, middle, low]) as usize..).unwrap_or_default();
    }
    calls
}

#[test]
fn attaching_takes_a_few_calls_however_long_the_history_and_typing_takes_none() {
    /// The session, the list, the queue, a page of history, an older one, the event stream and two descriptions.
    const MOST_CALLS: usize = 8;
    let machines = Machines::new();
    let Machines { near, far, network, .. } = &machines;
    let sent = near.root().join("sent");
    near.config(&format!("[hosts.counted]\ncommand = [\"sh\", \"-c\", 'tee \"$0\" | ssh devbox \"$@\"', {sent:?}]\n"));
    let calls = || calls_in(&std::fs::read(&sent).unwrap());

    for steps in [1, 150] {
        let looks = (0..steps).map(|step| Reply::shell(format!("echo {step}")));
        let _model = far.script(looks.chain([Reply::text("all done")]));
        let session = far.start(["--max-steps", "200", "look"]);
        session.wait().exits(0);
        assert!(session.events().len() > steps * 4);

        let logins = network.logins();
        let mut terminal = near.grinta(["--host", "counted", "attach", &session.id]).terminal(30, 100);
        terminal.wait_for("all done");
        // The event stream is the last call of an attachment, and only it can bring this.
        far.grinta(["set", &session.id, "--mode", "plan"]).ok();
        terminal.wait_for("plan · ");
        let attached = calls();
        assert!(attached <= MOST_CALLS, "{attached} calls for {steps} steps");
        assert_eq!(network.logins(), logins + 1);

        network.lose_everything();
        let mut typed = String::new();
        for key in "no round trip".split_inclusive(char::is_alphabetic) {
            terminal.send(key);
            typed += key;
            terminal.wait_for(&format!("› {typed}"));
        }
        // Only the description that the change of mode asked for may have been on its way.
        assert!(calls() <= attached + 1 && !terminal.text().contains("Reconnecting"));
        terminal.hang_up();
        network.cut();
        network.mend();
        wait_until("the link to end", || near.processes().is_empty());
    }
}

#[test]
fn a_hint_names_a_command_that_leads_to_the_same_host() {
    let machines = Machines::new();
    let _model = machines.far.script([]);
    let terminal = launch(&machines, &[]);
    terminal.send("/resume nothing\r");
    terminal.wait_for("`grinta --host devbox ls`");
}
