//! A real model behind llama.cpp's server makes a real tool call, on each protocol.

use grinta_harness::model::Protocol;
use grinta_harness::{installed, world};

const TEMPLATE: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/interop/install/llama/template.jinja");

/// The model is too small for the built-in prompt and tools.
const CONFIG: &str = r#"
[model]
system_prompt = "You run commands."
temperature = 0
max_output_tokens = 48
context_tokens = 2048

[tools]
enabled = ["shell"]
"#;

fn check(protocol: Protocol) {
    let world = world!();
    let mut server = (world.program(installed("llama/server/bin/llama-server")).dir(world.root()))
        .args(["--model".as_ref(), installed("llama/smol.gguf").as_os_str()])
        .args("--host 127.0.0.1 --port 0 --threads 1 --ctx-size 2048 --parallel 1 --offline --no-warmup".split(' '))
        .args(["--jinja", "--chat-template-file", TEMPLATE])
        .spawn();
    let url = server.wait_for("llama.cpp to listen", |server| {
        let log = server.stderr();
        let (origin, _) = log.split_once("server is listening on ")?.1.split_once('\n')?;
        Some(format!("{origin}/v1"))
    });
    world.config(CONFIG);
    world.use_model(protocol.model(), &url);
    world.set_env(protocol.key_variable(), "llama-needs-no-key");
    world.write("marker.txt", "");

    let session = world.start(["--max-steps", "2", "Use the shell tool to run the command: ls"]);
    session.wait_for_event("turn_ended");
    assert_eq!(session.events_of("model_failed"), [] as [serde_json::Value; 0]);
    assert!(session.events_of("call_finished")[0]["output"].as_str().unwrap().contains("marker.txt"));
    // The second reply shows that the server took the call and its result back.
    assert_eq!(session.events_of("model_replied").len(), 2);
    assert!(session.show()["context_tokens"].as_u64().unwrap() > 200, "the server's counts were read");

    // Its own wording of an overflow leads to a compaction, which cannot save a message this long.
    session.send(&"many words ".repeat(2_000));
    session.wait().exits(1).stderr_has("exceeds the available context size").stderr_has("compaction cannot");
}

#[test]
fn chat_completions() {
    check(Protocol::Chat);
}

#[test]
fn messages() {
    check(Protocol::Messages);
}

#[test]
fn responses() {
    check(Protocol::Responses);
}
