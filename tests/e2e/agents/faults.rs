//! Each fault gives a clear error with the end of the agent's stderr, costs one start and leaves no process.

use super::configured;

/// Leaves an escaped process, and writes the line that the error must quote.
const STRAY: &str = "(setsid sleep 300 </dev/null >/dev/null 2>&1 &); echo 'its last words' >&2";

#[track_caller]
fn check(script: &str, keys: &str, cause: &str) {
    let world = configured(&format!("{STRAY}; {script}; exec sleep 301"), keys);
    let run = world.grinta(["run", "--agent", "fake", "the task"]).run();
    run.exits(1).stderr_has(cause).stderr_has("its last words").stderr_has("hint: ");
    world.assert_no_payloads();
    assert_eq!(world.latest_session().show()["reason"], "agent_error");
    assert_eq!(world.read(world.home.join("starts")).lines().count(), 1);
}

#[test]
fn a_missing_program_says_how_to_install_it() {
    let world = grinta_harness::world!();
    world.set_env("PATH", &world.home);
    let run = world.grinta(["run", "--agent", "opencode", "the task"]).run();
    run.exits(1).stderr_has("`opencode` was not found").stderr_has("npm install -g opencode-ai");
}

#[test]
fn doctor_finds_a_missing_program_and_starts_none() {
    let world = configured("", "[agents.gone]\ncommand = [\"./gone\"]");
    world.grinta(["doctor", "--agent", "fake"]).ok().stdout_has("fake is /");
    world.grinta(["doctor", "--agent", "gone"]).run().exits(1).stdout_has("`./gone` was not found");
    world.grinta(["doctor"]).run().stdout_has("--agent can run fake");
    assert!(!world.home.join("starts").exists());

    world.config("agent = 'mine'\nagents.mine.command = ['sh']\n");
    world.grinta(["doctor"]).ok().stdout_has("mine is /");
}

#[test]
fn a_needed_login() {
    let script = r#"hear; reply '{"protocolVersion":1,"authMethods":[{"id":"a","name":"Run fake login"}]}'
        hear; refuse -32000 'Authentication required'"#;
    check(script, "", "needs a login: Authentication required; Run fake login");
}

#[test]
fn a_needed_codex_login() {
    let script = r#"hear; reply '{}'; hear; hear; reply '{"account":null,"requiresOpenaiAuth":true}'"#;
    check(script, "protocol = \"codex\"", "needs a login");
}

#[test]
fn an_unsupported_version() {
    check(r#"hear; reply '{"protocolVersion":7}'"#, "", "unsupported version of ACP: it offers 7");
}

#[test]
fn an_unsupported_codex_version() {
    let script = "hear; reply '{}'; hear; while hear; do refuse -32600 'unknown variant'; done";
    check(script, "protocol = \"codex\"", "unsupported version");
}

#[test]
fn a_program_that_speaks_no_protocol() {
    check("echo 'Welcome back!'", "start_timeout_seconds = 3", "other than ACP to stdout: \"Welcome back!\"");
}

#[test]
fn an_oversized_line() {
    check("handshake; head -c 40000000 /dev/zero", "", "a line of more than 32 MiB");
}

#[test]
fn a_silent_handshake() {
    check(":", "start_timeout_seconds = 2", "did not finish its handshake within 2 s");
}

#[test]
fn an_exit_during_the_handshake() {
    check("exit 9", "", "ended before it was ready (exit code 9)");
}

#[test]
fn an_unknown_mode() {
    check("handshake", "mode = \"aks\"", "one of ask, free");
}

#[test]
fn a_failed_prompt() {
    check("handshake; refuse -32603 'the model is overloaded'", "", "failed: the model is overloaded");
}

#[test]
fn a_model_that_refuses() {
    check(r#"handshake; reply '{"stopReason":"refusal"}'"#, "", "its model refused to answer");
}

#[test]
fn an_agents_own_limit_stops_the_turn_and_a_retry_goes_on() {
    let script =
        r#"handshake; if [ $start = 1 ]; then reply '{"stopReason":"max_tokens"}'; else finish Done.; fi; hear"#;
    let world = configured(script, "");
    world.grinta(["run", "--agent", "fake", "the task"]).run().exits(1).stderr_has("its own limit of tokens");
    let session = world.latest_session();
    assert_eq!(session.show()["reason"], "agent_limit");
    world.grinta(["retry", &session.id]).ok();
    world.grinta(["wait", &session.id]).ok().stdout_has("Done.");
}

#[test]
fn what_only_the_agent_could_do_is_refused_with_the_reason() {
    let world = configured("handshake; hang; hear", "");
    let session = super::start(&world, &[]);
    super::hanging(&world, 1);
    world.grinta(["interrupt", &session.id, "--call"]).run().exits(1).stderr_has("runs its calls itself");
    world.grinta(["compact", &session.id]).run().exits(1).stderr_has("keeps its own conversation");
}
