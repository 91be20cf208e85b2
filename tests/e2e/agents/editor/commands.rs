//! The user's own slash commands, in an editor.

use grinta_harness::model::Reply;
use grinta_harness::world;
use serde_json::json;

use super::Editor;

#[test]
fn an_editor_is_told_of_the_commands_and_can_send_one() {
    let world = world!();
    let model = world.script([Reply::text("done")]);
    world.write(".claude/commands/review.md", "---\nargument-hint: [what]\n---\nReview $ARGUMENTS.");
    let mut editor = Editor::with_session(&world, &[]);

    let prompt = [json!({"type": "text", "text": "/review the parser"})];
    editor.call("session/prompt", json!({"sessionId": editor.session, "prompt": prompt}));

    let offered = editor.updates("available_commands_update").pop().unwrap();
    let command = &offered["availableCommands"][0];
    assert_eq!([&command["name"], &command["input"]["hint"]], ["review", "[what]"]);
    assert_eq!(model.request(0).last_user_message(), "Review the parser.");
    editor.close();
}
