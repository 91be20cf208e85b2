//! The files and terminals that an ACP agent gets from its client.

use grinta_harness::World;
use serde_json::Value;

use super::{heard, members, start, with_agent};

fn responses(world: &World) -> Vec<Value> {
    heard(world).into_iter().filter(|message| message["id"] == "r").collect()
}

#[test]
fn files_are_scoped_and_masked_and_secrets_survive_a_rewrite() {
    let world = with_agent(
        r#"handshake
        request fs/read_text_file "\"path\":\"$PWD/notes\""
        content=${line#*\"content\":\"}
        request fs/write_text_file "\"path\":\"$PWD/notes\",\"content\":\"${content%\"*}three\""
        request fs/read_text_file "\"path\":\"$PWD/notes\",\"line\":3,\"limit\":1"
        request fs/read_text_file "\"path\":\"$PWD/missing\""
        request fs/write_text_file "\"path\":\"$PWD/out/planted\",\"content\":\"\""
        request no/such_method '"a":1'
        finish Done.; hear"#,
    );
    world.set_env("FAKE_API_KEY", "fake-7c1d09e4b2a85f36");
    world.write("notes", "one\nfake-7c1d09e4b2a85f36\n");
    std::os::unix::fs::symlink(&world.home, world.path("out")).unwrap();
    start(&world, &[]).wait().exits(0);

    assert!(!world.read(world.home.join("heard")).contains("7c1d09"));
    assert_eq!(world.read("notes"), "one\nfake-7c1d09e4b2a85f36\nthree");
    let responses = responses(&world);
    assert_eq!(responses[2]["result"]["content"], "three");
    assert_eq!([&responses[3]["error"]["code"], &responses[5]["error"]["code"]], [-32002, -32601]);
    assert!(responses[4]["error"]["message"].as_str().unwrap().contains("outside the workspace"));
    assert!(!world.home.join("planted").exists());
}

#[test]
fn a_command_is_judged_once_and_runs_under_a_keeper() {
    let world = with_agent(
        r#"terminal() { request terminal/create "\"command\":\"$1\",\"outputByteLimit\":4"; it=${line#*\"result\":\{}; it=${it%%\}*}; }
        handshake
        ask 'touch a; echo hello; exit 3'; terminal 'touch a; echo hello; exit 3'
        request terminal/wait_for_exit "$it"; request terminal/output "$it"; request terminal/release "$it"
        show completed ''
        terminal 'touch b'
        terminal 'echo $$ >pid; exec sleep 300'
        until [ -s pid ]; do sleep 0.05; done
        request terminal/kill "$it"
        kill -0 "$(cat pid)" 2>/dev/null || finish Done.; reply '{"stopReason":"end_turn"}'; hear"#,
    );
    let session = start(&world, &["--autonomy", "conservative"]);
    for (command, answer) in [("touch a", "approve"), ("touch b", "deny"), ("sleep 300", "approve")] {
        session.wait().exits(3).stderr_has(command);
        session.grinta(answer).ok();
    }
    session.wait().exits(0).stdout_has("Done.");

    assert!(world.path("a").exists() && !world.path("b").exists());
    let responses = responses(&world);
    assert_eq!(responses[2]["result"]["exitCode"], 3);
    let output = &responses[3]["result"];
    assert!(output["output"] == "llo\n" && output["truncated"] == true, "{output}");
    assert_eq!(members(&session, "call_finished", "exit_code")[0], 3);
}
