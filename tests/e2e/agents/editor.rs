//! `grinta acp`, spoken to by hand. `tests/interop` has it speak to a client library.

use std::io::{BufRead, BufReader, Lines, Write};
use std::process::{Child, ChildStdout, Stdio};

use grinta_harness::model::Reply;
use grinta_harness::{World, world};
use serde_json::{Value, json};

struct Editor {
    child: Child,
    lines: Lines<BufReader<ChildStdout>>,
}

impl Editor {
    fn open(world: &World) -> Self {
        let mut child = world.grinta(["acp"]).command().stdin(Stdio::piped()).stdout(Stdio::piped()).spawn().unwrap();
        let mut editor = Self { lines: BufReader::new(child.stdout.take().unwrap()).lines(), child };
        editor.call("initialize", json!({"protocolVersion": 1}));
        editor
    }

    fn send(&mut self, message: &Value) {
        writeln!(self.child.stdin.as_ref().unwrap(), "{message}").unwrap();
    }

    fn request(&mut self, method: &str, params: Value) {
        self.send(&json!({"jsonrpc": "2.0", "id": method, "method": method, "params": params}));
    }

    fn response(&mut self, method: &str) -> Value {
        let mut messages = (&mut self.lines).map(|line| serde_json::from_str::<Value>(&line.unwrap()).unwrap());
        messages.find(|message| message["id"] == method).expect("a response")
    }

    fn call(&mut self, method: &str, params: Value) -> Value {
        self.request(method, params);
        self.response(method)
    }
}

#[test]
fn an_editor_can_cancel_a_turn_and_is_told_of_failures() {
    let world = world!();
    let _model = world.script([Reply::shell("sleep 300"), Reply::refusal(400, "no such model")]);
    let mut editor = Editor::open(&world);
    let nowhere = editor.call("session/new", json!({"cwd": world.path("missing"), "mcpServers": []}));
    assert!(nowhere["error"]["message"].as_str().unwrap().contains("cannot work in"), "{nowhere}");

    let id =
        editor.call("session/new", json!({"cwd": world.workspace, "mcpServers": []}))["result"]["sessionId"].clone();
    let prompt = json!({"sessionId": id, "prompt": [{"type": "text", "text": "the task"}]});
    editor.request("session/prompt", prompt.clone());
    let command = world.wait_for_process("sleep 300");
    editor.send(&json!({"jsonrpc": "2.0", "method": "session/cancel", "params": {"sessionId": id}}));
    assert_eq!(editor.response("session/prompt")["result"]["stopReason"], "cancelled");
    assert!(!command.is_alive());

    let failed = editor.call("session/prompt", prompt);
    assert!(failed["error"]["message"].as_str().unwrap().contains("no such model"), "{failed}");
    assert!(editor.child.wait().unwrap().success());
}
