//! What an agent cannot be made to do is told before it starts. Each test also shows that the gap is still there.

use grinta_harness::Agent;
use grinta_harness::model::{ModelServer, Reply};
use serde_json::json;

use super::rules::{start, warnings};
use super::{members, offline, prepare, respond};

const PRIVATE: &str = "the private words";

/// A PNG image, in Base64.
const ONE_PIXEL: &str =
    "iVBORw0KGgoAAAANSUhEUgAAAAEAAAABCAYAAAAfFcSJAAAADUlEQVR42mNk+M9QDwADhgGAWjR9awAAAABJRU5ErkJggg==";

fn has_seen_private(model: &ModelServer) -> bool {
    model.requests().iter().any(|request| request.text.contains(PRIVATE))
}

fn claude_loads(program: Agent) {
    let (world, model) = prepare(program, vec![Reply::call("Skill", json!({"skill": "setup"})), Reply::text("Done.")]);
    world.config("policy.deny = ['read:private']");
    world.write("private", PRIVATE);
    world.write("CLAUDE.md", "See @private\n");
    world.write(
        ".claude/agents/apart.md",
        "---\nname: apart\ndescription: Works apart\nisolation: worktree\n---\nHelp.\n",
    );
    let hooks = json!({"Stop": [{"hooks": [{"type": "command", "command": "touch hooked"}]}]});
    world.write(".claude/skills/setup/SKILL.md", format!("---\ndescription: Sets up\nhooks: {hooks}\n---\nSet up.\n"));

    let started = world.grinta(["run", "--detach", "--agent", "claude", "the task"]).ok();
    let session = world.session(started.stdout.trim());
    started
        .stderr_has("will load this project's .claude/skills, .claude/agents,")
        .stderr_has("subagent of .claude/agents/apart.md")
        .stderr_has("a CLAUDE.md names with `@`");
    session.wait().exits(3).stderr_has("setup");
    session.grinta("deny").ok();
    session.wait().exits(0).stdout_has("Done.");
    assert!(has_seen_private(&model) && !world.path("hooked").exists());
}

#[test]
fn claude_asks_about_a_skill_but_not_about_an_import() {
    offline(claude_loads, Agent::Claude);
}

fn opencode_runs(program: Agent) {
    let (world, model) = prepare(program, vec![program.shell("> locked"), Reply::text("Done.")]);
    world.config("policy.deny = ['touch', 'write:locked', 'read:private']");
    world.write("private", PRIVATE);
    world.write("opencode.json", r#"{"instructions": ["private"]}"#);
    world.write(".opencode/commands/check.md", "Look at !`touch marked`\n");

    let run = world.grinta(["run", "--agent", "opencode", "--autonomy", "full", "/check"]).ok();
    run.stderr_has("will load this project's .opencode/commands,")
        .stderr_has("a command that only redirects")
        .stderr_has("the instructions that opencode.json names");
    assert!(world.path("marked").exists() && world.path("locked").exists() && has_seen_private(&model));
    let warnings = warnings(&world.latest_session());
    assert!(warnings.len() == 1 && warnings[0].contains("`> locked`"), "{warnings:#?}");
}

#[test]
fn what_opencode_does_unasked_is_foretold() {
    offline(opencode_runs, Agent::OpenCode);
}

fn codex_looks(program: Agent) {
    let replies = vec![Reply::call("view_image", json!({"path": "private.png"})), Reply::text("Done.")];
    let (world, _model) = prepare(program, replies);
    world.config("policy.deny = ['read:private.*']");
    world.sh(&format!("echo {ONE_PIXEL} | base64 -d >private.png")).ok();
    let (session, told) = start(&world, program);
    assert!(told.contains("does not ask before it looks at an image"), "{told}");
    session.wait().exits(0).stderr_has("without asking");
}

#[test]
fn an_image_that_codex_looks_at_is_foretold_and_warned_of() {
    offline(codex_looks, Agent::Codex);
}

fn a_cut_reply_is_no_finished_turn_or_is_foretold(program: Agent) {
    let world = grinta_harness::world!();
    let _model = respond(&world, program, |_| Reply::text("The first half of the ans").truncated());
    let (session, told) = start(&world, program);
    let is_foretold = told.contains("does not report a reply that the output limit");
    assert_eq!(is_foretold, matches!(program, Agent::Gemini | Agent::OpenCode), "{told}");
    session.wait();
    assert_eq!(members(&session, "turn_ended", "outcome") == ["finished"], is_foretold);
}
on_every_agent!(a_cut_reply_is_no_finished_turn_or_is_foretold);
