//! `grinta acp` under the Python client library of the protocol.

use grinta_harness::model::Reply;
use grinta_harness::{installed, world};
use serde_json::json;

#[test]
fn an_editor_that_closes_loses_nothing_and_loads_the_session_again() {
    let world = world!();
    let replies =
        [Reply::text("Looking.").and_shell("touch a"), Reply::text("Done."), Reply::text("A plan.").reasoning("Hm.")];
    let _model = world.script(replies);
    let script = world.write(world.home.join("editor.py"), include_str!("editor.py"));
    let seen = world.program(installed("acp-client/bin/python")).args([&script, &world.grinta]).ok().json();

    let before = ["agent_message_chunk Looking.", "execute touch a", "permission touch a"];
    let loaded = [&["user_message_chunk the task"], &before[..], &["completed", "agent_message_chunk Done."]].concat();
    let later = ["agent_thought_chunk Hm.", "agent_message_chunk A plan."];
    assert_eq!(seen, json!({"first": before, "loaded": loaded, "later": later, "end": "end_turn"}));
    assert!(world.path("a").exists());
    assert_eq!(world.latest_session().show()["mode"], "plan");
}
