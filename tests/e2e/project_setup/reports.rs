//! What a session and `doctor` say of the set-up, and what a project without one costs.

use grinta_harness::model::{ModelServer, Protocol, Reply};
use grinta_harness::world;
use serde_json::json;

/// Every request of a session repeats the first, so each byte of it is paid for at each step.
const FIRST_REQUEST_BYTES: usize = 12_000;

#[test]
fn with_no_project_files_nothing_is_said_and_the_first_request_is_small() {
    for protocol in Protocol::ALL {
        let world = world!();
        world.commit_all();
        // With these installed, the tools for debugging and for language servers are offered too.
        world.config("[lsp.any]\ncommand = ['true']\nextensions = ['any']\n[debugger.any]\ncommand = ['true']\n");
        let model = ModelServer::start([Reply::text("done")]);
        world.use_model(protocol.model(), &model.url());
        world.set_env(protocol.key_variable(), "sk-test-0123456789abcdefghij");
        let output = world.grinta(["run", "task"]).ok();
        let request = model.request(0);
        assert!(request.tools().contains(&"lsp") && request.tools().contains(&"debugger"));
        assert!(request.text.len() < FIRST_REQUEST_BYTES, "{protocol:?} sends {} bytes", request.text.len());
        assert!(!output.stderr.contains("loaded"), "{}", output.stderr);
    }
}

#[test]
fn the_terminal_ui_says_what_is_loaded_and_doctor_what_is_not() {
    let world = world!();
    let _model = world.respond(|_| Reply::text("done"));
    world.write("CLAUDE.md", "Words. @docs/gone.md");
    world.write(".cursorrules", "Other words.");
    world.write(world.home.join(".claude/CLAUDE.md"), "Personal words.");
    let hooks = json!({"Stop": [{"hooks": [{"type": "command", "command": "touch hooked"}]}]});
    world.write(".claude/settings.json", json!({"hooks": hooks, "permissions": {"deny": ["Bash(make)"]}}).to_string());

    let terminal = world.grinta([]).terminal(24, 160);
    terminal.wait_for(
        "loaded CLAUDE.md, 1 rule from Claude's settings; not used: hooks, docs/gone.md, .cursorrules and 1 more",
    );
    let doctor = world.grinta(["doctor"]).run();
    let doctor = doctor.stdout_has("loads CLAUDE.md, 1 rule").stdout_has("hooks in .claude/settings.json");
    doctor.stdout_has("docs/gone.md is imported, and does not exist").stdout_has("write `@~/.claude/CLAUDE.md` in");
}
