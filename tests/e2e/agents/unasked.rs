//! An agent that makes a call without asking cannot be stopped, so the user is warned wherever they look.

use super::{configured, members, start};

/// A shell function that reports a command as running, and asks nothing.
const TELL: &str = r#"tell() {
  call=$((${call:-0} + 1))
  about="\"toolCallId\":\"c$call\",\"title\":\"bash\",\"kind\":\"execute\",\"rawInput\":{\"command\":\"$1\"}"
  update "\"sessionUpdate\":\"tool_call\",$about,\"status\":\"in_progress\""
}"#;

#[test]
fn a_call_that_the_rules_would_have_stopped_is_warned_of() {
    let script = format!(
        r#"{TELL}
        handshake
        [ "$start" = 2 ] && finish Done. && hear
        tell 'make all' && show completed ''
        tell 'git push' && show failed rejected
        tell 'rm -r /grinta-has-no-such-directory' && show completed ''
        tell 'git push --all'"#
    );
    let world = configured(&script, "[policy]\ndeny = ['git push']");
    let session = start(&world, &["--autonomy", "conservative"]);
    session.wait().exits(0).stderr_has("warning: without asking");

    let warnings = session.events_of("notice").into_iter().filter(|notice| notice["topic"] == "unasked_call");
    let warnings: Vec<_> = warnings.map(|notice| notice["text"].as_str().unwrap().to_owned()).collect();
    let expected = [
        "`git push` without asking. It would have been refused",
        "directory` without asking. It would have needed your approval",
        "`git push --all` without asking",
    ];
    assert_eq!(warnings.len(), expected.len(), "{warnings:#?}");
    assert!(warnings.iter().zip(expected).all(|(warning, words)| warning.contains(words)), "{warnings:#?}");

    world.grinta(["daemon", "restart"]).ok();
    assert_eq!(session.show()["warnings"][0], "unasked_call");
    session.grinta("show").ok().stdout_has("without asking");
    world.grinta(["ls"]).ok().stdout_has("(rule bypassed)");
}

#[test]
fn in_plan_mode_a_command_that_writes_is_warned_of_and_a_list_of_tasks_is_not() {
    let world = super::controls::with_options(&format!(
        r#"{TELL}
        update '"sessionUpdate":"tool_call","toolCallId":"t","title":"todowrite","status":"completed"'
        tell 'touch made' && show completed ''
        finish Done. && hear"#
    ));
    let session = start(&world, &["--mode", "plan"]);
    session.wait().exits(0);
    let warnings: Vec<_> =
        session.events_of("notice").into_iter().filter(|notice| notice["topic"] == "unasked_call").collect();
    assert!(warnings.len() == 1 && warnings[0]["text"].as_str().unwrap().contains("`touch made`"), "{warnings:#?}");
}

#[test]
fn a_call_that_is_shown_as_running_long_before_it_asks_is_not() {
    let script = format!(
        r#"{TELL}
        handshake
        tell 'git push'
        until [ -e go ]; do sleep 0.05; done
        call=0 && run 'git push'
        finish Done. && hear"#
    );
    let world = configured(&script, "[policy]\ndeny = ['git push']");
    let session = start(&world, &[]);
    session.wait_for_event("call_started");
    world.write("go", "");
    session.wait().exits(0);
    assert_eq!(members(&session, "call_finished", "status"), ["refused"]);
    assert!(!members(&session, "notice", "topic").contains(&"unasked_call".into()));
}

#[test]
fn an_edit_that_names_no_file_is_still_an_edit() {
    let world = super::controls::with_options(
        r#"update '"sessionUpdate":"tool_call","toolCallId":"e","title":"Tidy up","kind":"edit","status":"completed"'
        finish Done. && hear"#,
    );
    let session = start(&world, &["--mode", "plan"]);
    session.wait().exits(0).stderr_has("without asking");
    assert_eq!(members(&session, "call_requested", "kind"), ["edit"]);
}

#[test]
fn a_denied_call_that_never_gets_a_status_is_warned_of() {
    let script = r#"handshake
        update '"sessionUpdate":"tool_call","toolCallId":"t","title":"","kind":"execute","rawInput":{"command":"git push"}'
        finish Done. && hear"#;
    let world = configured(script, "[policy]\ndeny = ['git push']");
    let run = world.grinta(["run", "--agent", "fake", "the task"]).ok();
    run.stderr_has("may have made the shell call `git push` without asking");
    assert_eq!(world.latest_session().show()["warnings"][0], "unasked_call");
}

#[test]
fn a_refused_call_that_is_reported_as_done_is_warned_of() {
    let world = super::with_agent("handshake; ask 'touch a'; show completed ''; while :; do finish Done.; hear; done");
    let options = ["--autonomy", "conservative", "--on-approval", "deny", "the task"];
    let run = world.grinta(["run", "--agent", "fake"]).args(options).ok();
    run.stderr_has("`touch a` was refused, but the agent reports that it ran");
    assert_eq!(world.latest_session().show()["warnings"][0], "unasked_call");
}
