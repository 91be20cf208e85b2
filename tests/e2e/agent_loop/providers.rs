//! The habits of particular servers, as a user meets them.

use grinta_harness::model::Quirk;

use super::*;

#[test]
fn a_call_that_is_written_as_text_runs_and_the_thought_is_no_part_of_the_answer() {
    for protocol in Protocol::ALL {
        let call = r#"<tool_call>{"name": "shell", "arguments": {"command": "touch made"}}</tool_call>"#;
        let server = ModelServer::start([Reply::text(call), Reply::text("<think>It is there.</think>\nDone.")]);
        let world = world_on(protocol, &server, "");
        assert_eq!(world.grinta(["run", "Go."]).ok().stdout, "Done.\n");
        assert!(world.path("made").exists() && server.rejections().is_empty());
    }
}

#[test]
fn a_session_works_below_the_doubled_price() {
    let large = Reply::shell("echo one").usage(260_000, 0, 10);
    let server =
        ModelServer::start([Reply::shell("echo zero"), large, Reply::text("A summary."), Reply::text("Done.")]);
    let world = world_on(Protocol::Responses, &server, "");
    world.grinta(["run", "--model", "openai/gpt-6.2-sol", "Go."]).ok().stdout_has("Done.");
    assert_eq!(world.latest_session().events_of("compacted").len(), 1);
}

#[test]
fn a_window_that_the_server_silently_keeps_is_learned_and_the_task_is_finished_within_it() {
    const WINDOW: usize = 8000;
    let mut steps = 0;
    let server = ModelServer::respond(move |request| {
        steps += usize::from(!request.tools().is_empty());
        match steps {
            _ if request.tools().is_empty() => Reply::text("A summary."),
            ..20 => Reply::shell(format!("seq {steps}000 {steps}600")),
            _ => Reply::text(if request.tokens() <= WINDOW { "Seen whole." } else { "Seen in part." }),
        }
    });
    server.imitate(Quirk::SilentWindow(WINDOW));
    let world = world!();
    world.use_model("ollama/x", &server.url());
    world.grinta(["run", "Go."]).ok().stdout_has("Seen whole.").stderr_has("silently keeps only about 8000 tokens");
}

#[test]
fn a_silent_window_that_is_too_small_for_the_task_stops_it_with_the_cure() {
    let server = ModelServer::respond(|_| Reply::text("A guess."));
    server.imitate(Quirk::SilentWindow(2048));
    let world = world!();
    world.use_model("ollama/x", &server.url());
    world.grinta(["run", &"A long task. ".repeat(2000)]).run().exits(1).stderr_has("OLLAMA_CONTEXT_LENGTH");
}

#[test]
fn doctor_gives_the_servers_real_window_and_fails_a_template_that_drops_the_tools() {
    let server = ModelServer::respond(|_| Reply::text("OK"));
    let world = world_on(Protocol::Chat, &server, "");
    let check = |code, name: &str| {
        let report = world.grinta(["doctor", "--json"]).run().exits(code).json();
        report["checks"].as_array().unwrap().iter().find(|check| check["name"] == name).unwrap().to_string()
    };

    assert!(check(0, "model").contains("its context is taken to be"));
    server.publish("/props", json!({"default_generation_settings": {"n_ctx": 65_536}}));
    assert!(check(0, "model").contains("its context is 65536 tokens"));
    server.publish("/props", json!({"default_generation_settings": {"n_ctx": 4096}}));
    assert!(check(0, "context").contains("warning") && check(0, "context").contains("4096 tokens"));
    server.imitate(Quirk::DropsTools);
    assert!(check(1, "tools").contains("leaves the tools out"));
}
