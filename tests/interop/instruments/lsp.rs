//! The `lsp` tool on pylsp and Pyright.

use grinta_harness::{Puppet, Signal, World, world};
use serde_json::json;

use super::{NODE, PYTHON, crash, put_on_path, wait_for_call};

fn answers(world: &World, server: &str) {
    world.write("shapes.py", "def area(side: int) -> int:\n    \"\"\"Of a square.\"\"\"\n    return side * side\n");
    world.write("main.py", "from shapes import area\n\nprint('😀', area(2), missing)\n");
    let daemon = world.serve();
    let puppet = Puppet::start(world, []);
    let ask =
        |action: &str| puppet.ok("lsp", json!({"action": action, "path": "main.py", "line": 3, "symbol": "area"}));
    ask("diagnostics").has("main.py:3:").has("error").has("missing");
    ask("definition").has("shapes.py:1: def area(side: int) -> int:");
    ask("references").has("main.py:3: print(");
    ask("hover").has("Of a square.");
    puppet.ok("lsp", json!({"action": "symbols", "path": "shapes.py"})).has("1: function area");

    puppet.ok("read_file", json!({"path": "main.py"}));
    let edit = json!({"path": "main.py", "old_text": "print(", "new_text": "\nprint(absent, "});
    let edited = puppet.ok("edit_file", edit).has("reports new errors");
    let errors = edited.text.split_once("reports new errors").unwrap().1;
    assert!(errors.contains("main.py:4:7") && errors.contains("absent") && !errors.contains("missing"), "{errors}");

    // A stopped server keeps the call in progress.
    let processes = world.processes();
    processes.iter().filter(|process| process.command.contains(server)).for_each(|server| server.signal(Signal::STOP));
    puppet.begin("lsp", json!({"action": "symbols", "path": "main.py"}));
    wait_for_call(&puppet, 8);
    crash(world, daemon, &puppet, server);
    puppet.ok("lsp", json!({"action": "diagnostics", "path": "main.py"})).has("absent");
}

#[test]
fn pylsp_answers_and_starts_again_after_a_crash() {
    let world = world!();
    put_on_path(&world, &format!("{PYTHON}/bin"));
    answers(&world, "pylsp");
}

#[test]
fn pyright_answers_and_starts_again_after_a_crash() {
    let world = world!();
    put_on_path(&world, NODE);
    answers(&world, "pyright-langserver");
}
