//! Real language servers hear of the files that change under them, whichever tool or command changes them.

use grinta_harness::{Puppet, World, world};
use serde_json::json;

use super::{NODE, PYTHON, put_on_path};

fn shell(puppet: &Puppet, command: &str) {
    puppet.ok("shell", json!({"command": command}));
}

fn diagnostics(puppet: &Puppet, path: &str) -> String {
    puppet.ok("lsp", json!({"action": "diagnostics", "path": path})).text
}

/// Writes a whole file, and returns what the model is told.
fn write(puppet: &Puppet, path: &str, content: &str) -> String {
    puppet.ok("write_file", json!({"path": path, "content": content})).text
}

#[track_caller]
fn assert_clean(text: &str) {
    assert!(!text.contains("error") && !text.contains("out of date"), "{text}");
}

#[track_caller]
fn assert_error_about(text: &str, name: &str) {
    assert!(text.lines().any(|line| line.contains(": error: ") && line.contains(name)), "{text}");
}

fn python_project(programs: &str) -> World {
    let world = world!();
    put_on_path(&world, programs);
    world.write("main.py", "print(1)\n");
    world
}

#[test]
fn pyright_sees_modules_come_change_and_go() {
    let world = python_project(NODE);
    world.write(".gitignore", "generated/\n");
    let puppet = Puppet::start(&world, []);
    assert_clean(&diagnostics(&puppet, "main.py"));

    assert_clean(&write(&puppet, "util.py", "def one() -> int:\n    return 1\n"));
    assert_clean(&write(&puppet, "first.py", "from util import one\n\nprint(one())\n"));

    shell(&puppet, "mkdir -p generated/api && echo 'TWO = 2' >generated/api/numbers.py");
    assert_clean(&write(&puppet, "second.py", "from generated.api.numbers import TWO\n\nprint(TWO)\n"));

    assert_error_about(&write(&puppet, "third.py", "from later import THREE\n\nprint(THREE)\n"), "later");
    shell(&puppet, "echo 'THREE = 3' >later.py");
    assert_clean(&diagnostics(&puppet, "third.py"));

    shell(&puppet, "sed -i s/one/uno/ util.py && mv later.py elsewhere.py");
    assert_error_about(&diagnostics(&puppet, "first.py"), "one");
    assert_error_about(&diagnostics(&puppet, "third.py"), "later");
}

#[test]
fn pylsp_finds_a_definition_in_a_module_that_a_command_made() {
    let world = python_project(&format!("{PYTHON}/bin"));
    let puppet = Puppet::start(&world, []);
    assert_clean(&diagnostics(&puppet, "main.py"));

    shell(&puppet, "echo 'ONE = 1' >util.py");
    assert_clean(&write(&puppet, "first.py", "from util import ONE\n\nprint(ONE)\n"));
    let question = json!({"action": "definition", "path": "first.py", "line": 3, "symbol": "ONE"});
    puppet.ok("lsp", question).has("util.py:1: ONE = 1");
}

#[test]
fn typescript_7_is_its_own_server_and_sees_modules_come_and_change() {
    let world = world!();
    put_on_path(&world, NODE);
    world.write("tsconfig.json", r#"{"compilerOptions": {"strict": true}}"#);
    world.write("main.ts", "export const count: number = 'many';\n");
    let puppet = Puppet::start(&world, []);
    assert_error_about(&diagnostics(&puppet, "main.ts"), "not assignable");

    shell(&puppet, "echo 'export const one = 1;' >util.ts");
    assert_clean(&write(&puppet, "first.ts", "import { one } from './util';\n\nexport const two = one + 1;\n"));
    let question = json!({"action": "definition", "path": "first.ts", "line": 3, "symbol": "one"});
    puppet.ok("lsp", question).has("util.ts:1: export const one = 1;");

    shell(&puppet, "sed -i s/one/uno/ util.ts");
    assert_error_about(&diagnostics(&puppet, "first.ts"), "one");
}
