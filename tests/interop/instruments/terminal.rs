//! The `terminal` tool on real REPLs, shells and a full-screen editor.

use grinta_harness::{Called, Puppet, installed, world};
use serde_json::{Value, json};

use super::{NATIVE, PYTHON, crash, put_on_path};

fn until(puppet: &Puppet, pattern: &str, mut arguments: Value) -> Called {
    arguments["wait_for"] = pattern.into();
    arguments["timeout_seconds"] = 60.into();
    puppet.ok("terminal", arguments).lacks("did not match").lacks("\x1b")
}

fn send(puppet: &Puppet, text: &str, pattern: &str) -> Called {
    until(puppet, pattern, json!({"action": "send", "text": text}))
}

/// The newer Python has a REPL of its own that redraws the line at every key.
#[test]
fn python_repls_compute_and_can_be_interrupted() {
    for python in [format!("{PYTHON}/bin/python"), format!("{NATIVE}/python")] {
        let world = world!();
        let puppet = Puppet::start(&world, []);
        until(&puppet, ">>> $", json!({"action": "open", "command": format!("{} -q", installed(&python).display())}));
        send(&puppet, "n = 6\nprint('é' * 2, n * 7)\n", "42\n>>> $").has("éé 42\n>>> ");
        send(&puppet, "import time; print(n * 8); time.sleep(300)\n", "48").lacks("42");
        until(&puppet, "Interrupt\n>>> $", json!({"action": "send", "keys": ["ctrl+c"]})).has("KeyboardInterrupt");
        send(&puppet, "n * 9\n", "54\n>>> $");
        until(&puppet, "never", json!({"action": "send", "keys": ["ctrl+d"]})).has("exited with code 0");
        world.assert_no_payloads();
    }
}

#[test]
fn a_full_screen_editor_edits_and_saves() {
    let world = world!();
    put_on_path(&world, NATIVE);
    world.write("notes.txt", "first\nthird\n");
    let puppet = Puppet::start(&world, []);
    let open = json!({"action": "open", "command": "nano notes.txt", "rows": 12, "columns": 80});
    until(&puppet, "Exit", open).has("screen of 80x12, cursor on row 2, column 1").has("first\nthird");
    until(&puppet, "Exit", json!({"action": "send", "keys": ["down"]}));
    send(&puppet, "second\n", "second\nthird");
    until(&puppet, "Save modified", json!({"action": "send", "keys": ["ctrl+x"]}));
    until(&puppet, "never", json!({"action": "send", "keys": ["y", "enter"]})).has("exited with code 0");
    assert_eq!(world.read("notes.txt"), "first\nsecond\nthird\n");
}

#[test]
fn bash_and_zsh_give_the_same_text() {
    let transcript = |shell: &str, name: &str| {
        let world = world!();
        world.set_env("SHELL", shell);
        for file in [".bashrc", ".zshrc"] {
            world.write(world.home.join(file), "PS1=custom; alias echo=false");
        }
        let puppet = Puppet::start(&world, ["--autonomy", "full"]);
        let mut texts = vec![until(&puppet, r"\$ $", json!({"action": "open", "columns": 40})).text];
        let long = format!("echo {}\n", "0123456789".repeat(9));
        for line in ["echo \"hi!there\" no*match # note\n", &long, "seq 100\n", "printf unended\n"] {
            texts.push(send(&puppet, line, r"\$ $").text);
        }
        send(&puppet, "echo $0\n", r"\$ $").has(name);
        texts
    };
    let bash = transcript("/bin/bash", "bash");
    assert!(bash[1].ends_with("\nhi!there no*match\n$ "), "{bash:?}");
    assert_eq!(bash, transcript(installed(NATIVE).join("zsh").to_str().unwrap(), "zsh"));
}

#[test]
fn a_crash_leaves_nothing_of_a_repl() {
    let world = world!();
    put_on_path(&world, &format!("{PYTHON}/bin"));
    let daemon = world.serve();
    let puppet = Puppet::start(&world, ["--autonomy", "full"]);
    until(&puppet, ">>> $", json!({"action": "open", "command": "python -q"}));
    let text = "import subprocess; subprocess.run(['sleep', '300'], start_new_session=True)\n";
    puppet.begin("terminal", json!({"action": "send", "text": text, "wait_for": "never", "timeout_seconds": 600}));
    world.wait_for_process("sleep 300");
    crash(&world, daemon, &puppet, "python");
}
