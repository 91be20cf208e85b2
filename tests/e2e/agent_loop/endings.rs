//! Replies that look like an answer and are none, and answers that deserve doubt.

use super::*;

#[test]
fn text_that_ends_in_a_refusal_fails_the_turn_and_runs_none_of_its_calls() {
    for protocol in Protocol::ALL {
        let server =
            ModelServer::start([Reply::text("Sure, I").and_shell("touch ran").refused(), Reply::text("Fine.")]);
        let world = world_on(protocol, &server, "");
        let run = world.grinta(["run", "Go."]).run().exits(1).stderr_has("the model refused");
        assert!(run.stdout.is_empty() && !world.path("ran").exists());

        let session = world.latest_session();
        session.send("In other words.");
        session.wait().exits(0).stdout_has("Fine.");
        assert!(server.rejections().is_empty());
    }
}

#[test]
fn text_with_an_unknown_ending_is_asked_for_again_and_never_finishes() {
    for protocol in Protocol::ALL {
        for reason in ["MALFORMED_FUNCTION_CALL", "a_word_of_next_year"] {
            let server = ModelServer::respond(move |_| Reply::text("All done.").ended(reason));
            let world = world_on(protocol, &server, "");
            world.grinta(["run", "Go."]).run().exits(1).stderr_has(reason);
            assert_eq!(server.request_count(), 4);
            assert!(server.rejections().is_empty());
        }
    }
}

#[test]
fn a_refused_or_cut_summary_leaves_the_history_whole() {
    for protocol in Protocol::ALL {
        let server = ModelServer::start([
            Reply::shell("echo needle"),
            Reply::text("Done."),
            Reply::text("I cannot").refused(),
            Reply::text("So far the").truncated(),
            Reply::text("Again."),
        ]);
        let world = world_on(protocol, &server, "");
        let session = world.start(["Go."]);
        session.wait().exits(0);
        session.grinta("compact").ok();
        session.send("More.");
        session.wait().exits(0).stdout_has("Again.");
        assert!(server.request(4).extends(&server.request(1)) && session.events_of("compacted").is_empty());
    }
}

#[test]
fn a_call_as_text_that_cannot_be_read_is_asked_for_again_and_talk_of_one_is_an_answer() {
    let talk = "Qwen wraps each call in `<tool_call>` and `</tool_call>`.";
    for protocol in Protocol::ALL {
        let server = ModelServer::start([
            Reply::text(r#"<tool_call>{"name": "shell", "arguments": {"command": "touch </tool_call>"#),
            Reply::text("<function=shell>\n<parameter=command>\ntouch made\n</parameter>\n</function>"),
            Reply::text(talk),
        ]);
        let world = world_on(protocol, &server, "");
        world.grinta(["run", "Go."]).ok().stdout_has(talk);
        assert!(server.request(1).last_user_message().contains("real tool call") && world.path("made").exists());
    }
}

#[test]
fn a_call_inside_a_sentence_is_not_run_and_the_answer_stands_when_it_is_given_again() {
    let talk = r#"A model would write <tool_call>{"name": "shell", "arguments": {"command": "touch ran"}}</tool_call>"#;
    for protocol in Protocol::ALL {
        let server = ModelServer::respond(move |_| Reply::text(talk));
        let world = world_on(protocol, &server, "");
        world.grinta(["run", "Go."]).ok().stdout_has(talk).stderr_has("It was not run");
        assert!(server.request(1).last_user_message().contains("looks like a tool call"));
        assert!(server.request_count() == 2 && !world.path("ran").exists());
    }
}

#[test]
fn calls_with_a_drifting_index_and_one_id_run_and_content_may_be_a_list() {
    let call = |command: &str| {
        let start = json!({"index": 0, "id": "call_0", "function": {"name": "shell", "arguments": r#"{"command":"#}});
        let rest = json!({"index": 1, "function": {"arguments": format!("{command:?}}}")}});
        let deltas = [start, rest].map(|part| chat_delta(json!({"tool_calls": [part]}), None));
        chat_chunks(deltas.into_iter().chain([chat_delta(json!({}), Some("stop"))]))
    };
    let answer = chat_chunks([chat_delta(json!({"content": [{"type": "text", "text": "Done."}]}), Some("stop"))]);
    let server = ModelServer::start([call("echo one >>log"), call("echo two >>log"), answer]);
    let world = world_on(Protocol::Chat, &server, "");
    assert_eq!(world.grinta(["run", "Go."]).ok().stdout, "Done.\n");
    assert_eq!(world.read("log"), "one\ntwo\n");
    let last = server.request(2);
    assert_ne!(last.results()[0].call_id, last.results()[1].call_id);
}

#[test]
fn every_client_says_that_an_answer_came_straight_after_a_failed_call() {
    const DOUBT: &str = "the last call failed (shell exit 3), and 2 files changed";
    let world = world!();
    let _model = world.script([Reply::shell("touch a b"), Reply::shell("exit 3"), Reply::text("All done.")]);
    let run = world.grinta(["run", "Go."]).ok().stdout_has("All done.");
    assert!(run.stderr.trim_end().ends_with(DOUBT), "{}", run.stderr);

    let session = world.latest_session();
    session.wait().exits(0).stderr_has(DOUBT);
    session.grinta("show").ok().stdout_has(DOUBT);
    session.grinta("events").ok().stdout_has(DOUBT);
    session.grinta("export").ok().stdout_has("straight after a failed call");
    session.grinta("attach").terminal(24, 100).wait_for(DOUBT);
    let end = &session.events_of("turn_ended")[0];
    assert_eq!(end["failed_call"], "shell exit 3");
    assert_eq!(end["files_changed"], 2);
}

#[test]
fn a_failure_that_the_model_dealt_with_casts_no_doubt() {
    let world = world!();
    let _model = world.script([Reply::shell("exit 3"), Reply::shell("true"), Reply::text("All done.")]);
    assert!(!world.grinta(["run", "Go."]).ok().stderr.contains("the last call failed"));
}

#[test]
fn after_a_rewind_that_cuts_the_note_of_a_mode_the_model_is_told_again() {
    let world = world!();
    let model = world.respond(|_| Reply::text("Done."));
    let session = world.start(["First."]);
    session.wait().exits(0);
    session.grinta("set").args(["--mode", "plan"]).ok();
    session.send("Second.");
    session.wait().exits(0);
    let second = model.request(1);
    let note = second.user_messages().into_iter().find(|text| text.starts_with("[Grinta]")).unwrap();

    session.grinta("rewind").args(["1", "--yes"]).ok();
    session.send("Third.");
    session.wait().exits(0);
    let third = model.request(2);
    assert!(note.contains("plan") && third.user_messages().contains(&note) && !third.text.contains("Second."));
}
