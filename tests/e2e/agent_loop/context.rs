//! Compaction, and output that is too long for the window.

use grinta_harness::model::Request;

use super::*;

const STEPS: usize = 12;

/// Reads a file at each step, and summarizes when asked to.
fn reader() -> impl FnMut(&Request) -> Reply {
    let mut step = 0;
    move |request| {
        if request.tools().is_empty() {
            return Reply::text(format!("Summary up to step {step}."));
        }
        step += 1;
        match step {
            1 => Reply::call("plan", json!({"steps": [{"text": "Read it all", "status": "in_progress"}]})),
            ..STEPS => Reply::call("read_file", json!({"path": "text", "offset": step})).reasoning("Next."),
            _ => Reply::text("Done."),
        }
    }
}

/// Runs a task that outgrows the server's window, checks that it finishes whole, and returns how many requests failed.
fn read_all(protocol: Protocol, configured_tokens: usize) -> usize {
    let server = ModelServer::respond(reader()).limit_context(6_000);
    let config =
        format!("[model]\ncontext_tokens = {configured_tokens}\n[tools]\nenabled = [\"read_file\", \"plan\"]\n");
    let world = world_on(protocol, &server, &config);
    world.write("text", format!("{}\n", "word ".repeat(20)).repeat(35));
    world.grinta(["run", "The task."]).ok().stdout_has("Done.");

    let session = world.latest_session();
    let requests = server.requests();
    let last = requests.last().unwrap();
    assert_eq!((last.user_messages()[0], server.rejections()), ("The task.", vec![]));
    assert!(last.user_messages()[1].contains("Summary up to") && last.user_messages()[1].contains("Read it all"));
    assert!(requests.iter().all(|request| !request.tools().is_empty() || request.tokens() <= 6_000));
    assert_eq!(session.events_of("call_finished").len(), STEPS - 1, "history is whole");
    session.events_of("model_failed").len()
}

#[test]
fn the_window_is_compacted_before_it_fills() {
    Protocol::ALL.into_iter().for_each(|protocol| assert_eq!(read_all(protocol, 6_000), 0));
}

#[test]
fn an_overflow_is_compacted_away_with_a_summary_request_that_fits() {
    Protocol::ALL.into_iter().for_each(|protocol| assert!(read_all(protocol, 1_000_000) > 0));
}

#[test]
fn overflows_that_compaction_cannot_cure_end_the_turn() {
    let world = world!();
    let model = world.respond(|request| match request.number {
        0 => Reply::shell("ls"),
        _ if request.tools().is_empty() => Reply::text("A summary."),
        _ => Reply::refusal(400, "prompt is too long"),
    });
    world.grinta(["run", "Go."]).run().exits(1).stderr_has("compaction cannot make it fit");
    assert_eq!(model.request_count(), 1 + 4 * 2 + 1);
}

#[test]
fn long_output_is_stored_masked_under_a_handle_that_can_be_read_and_searched() {
    let world = world!();
    world.set_env("SERVICE_API_KEY", KEY);
    let model = world.script([
        Reply::shell("seq 5000; echo needle $SERVICE_API_KEY; seq 5000"),
        Reply::call("grep", json!({"pattern": "needle", "path": "output:1"}))
            .and_call("read_file", json!({"path": "output:1", "offset": 4000, "limit": 1}))
            .and_call("read_file", json!({"path": "output:9"}))
            .and_call("edit_file", json!({"path": "output:1", "old_text": "needle", "new_text": "x"})),
        Reply::text("Done."),
    ]);
    world.grinta(["run", "--autonomy", "full", "Go."]).ok();
    let request = model.request(2);
    let [shell, found, line, unknown, edit] = request.results()[..] else { panic!("{request:?}") };
    assert!(shell.text.contains("`output:1`") && !shell.text.contains("needle"));
    assert!(found.text.contains("output:1:5001:needle") && line.text.contains("4000\t4000"), "{found:?} {line:?}");
    assert!(unknown.text.contains("no longer stored") && edit.text.starts_with("Error"), "{unknown:?} {edit:?}");
    let stored = world.read(world.latest_session().directory().join("outputs/output:1"));
    assert!(stored.lines().count() == 10_001 && stored.contains("needle") && !stored.contains(KEY));
}
