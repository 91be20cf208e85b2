//! A prompt that ends with no answer is never a finished turn.

use super::{configured, prompts, start, with_agent};

/// Runs an agent that ends each prompt after `work` with the stop reason `stop`, with its commands denied. Checks that
/// the turn ends for `reason` after so many prompts, and that the user is told `words` and how to go on.
#[track_caller]
fn check(work: &str, stop: &str, prompt_count: usize, reason: &str, words: &str) {
    let script = format!(r#"handshake; while :; do {work}; reply '{{"stopReason":"{stop}"}}'; hear; done"#);
    let world = configured(&script, "[policy]\ndeny = ['touch']");
    let session = start(&world, &["--autonomy", "full"]);
    let waited = session.wait();
    let shown = session.show();
    assert_eq!(shown["reason"], reason, "{shown:#}");
    waited.stderr_has(words).stderr_has(&format!(" retry {}`", shown["id"].as_str().unwrap()));
    assert_eq!(prompts(&world).len(), prompt_count);
}

#[test]
fn an_agent_that_gives_up_at_each_refusal_is_asked_to_go_on_only_a_few_times() {
    check("run 'touch a'", "end_turn", 4, "agent_limit", "gave up at a refused call");
    check("run 'touch a'; run ls", "end_turn", 4, "agent_limit", "gave up at a refused call");
    check("run 'touch a'", "cancelled", 4, "agent_limit", "gave up at a refused call");
}

#[test]
fn a_prompt_that_the_agent_cancels_by_itself_fails() {
    check("say 'I will start by'", "cancelled", 1, "agent_error", "cancelled its work by itself");
}

#[test]
fn a_prompt_with_no_text_and_no_call_fails() {
    check("say ' '", "end_turn", 1, "agent_error", "no answer and no call");
}

#[test]
fn the_hint_at_an_agents_own_limit_names_the_session() {
    check("say Half", "max_tokens", 1, "agent_limit", "its own limit of tokens");
}

#[test]
fn a_slash_command_needs_no_answer() {
    let world = with_agent(r#"handshake; reply '{"stopReason":"end_turn"}'; hear"#);
    world.grinta(["run", "--agent", "fake", "/clear"]).ok();
}

#[test]
fn a_turn_that_codex_interrupts_by_itself_fails_and_a_retry_goes_on() {
    let script = r#"event() { send "\"method\":\"$1\",\"params\":{\"threadId\":\"t\",$2}"; }
        while hear; do case $line in
          *'"method":"initialized"'*) ;;
          *'"method":"turn/start"'*)
            reply '{"turn":{"id":"u"}}'
            event item/agentMessage/delta '"delta":"Some words."'
            [ $start = 1 ] && status=interrupted || status=completed
            event turn/completed "\"turn\":{\"status\":\"$status\"}" ;;
          *) reply '{"thread":{"id":"t"}}' ;;
        esac; done"#;
    let world = configured(script, "protocol = 'codex'");
    let session = start(&world, &[]);
    session.wait().exits(1).stderr_has("cancelled its work by itself");
    session.grinta("retry").ok();
    session.wait().exits(0);
}
