//! An editor sees each run of the check as a call.

use grinta_harness::model::Reply;
use grinta_harness::world;

use super::Editor;

#[test]
fn each_run_of_the_check_is_a_call_with_its_output() {
    let world = world!();
    let _model = world.respond(|_| Reply::text("done"));
    let mut editor =
        Editor::with_session(&world, &["--check", "test -e ~/ran || { touch ~/ran; expr 40 + 2; false; }"]);
    editor.finish_prompt();

    let ends = editor.updates("tool_call_update");
    assert_eq!(ends.iter().map(|end| &end["status"]).collect::<Vec<_>>(), ["failed", "completed"]);
    assert!(ends[0]["content"].to_string().contains("42"));
}
