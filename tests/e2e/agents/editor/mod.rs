//! `grinta acp`, spoken to by hand. `tests/interop` has it speak to a client library.

mod checks;
mod commands;
mod endings;
mod pictures;
mod servers;
mod settings;

use std::io::{BufRead, BufReader, Write};
use std::process::{Child, Stdio};
use std::sync::mpsc::{self, Receiver};

use grinta_harness::model::Reply;
use grinta_harness::{DEADLINE, World, world};
use serde_json::{Value, json};

/// One `grinta acp`, with at most one thread open. It grants every permission once.
struct Editor {
    child: Child,
    messages: Receiver<Value>,
    /// The requests and notifications that have come so far.
    heard: Vec<Value>,
    /// The id of the open session.
    session: Value,
}

impl Editor {
    fn open(world: &World, options: &[&str]) -> Self {
        let mut command = world.grinta(["acp"].iter().chain(options).copied()).command();
        let mut child = command.stdin(Stdio::piped()).stdout(Stdio::piped()).spawn().unwrap();
        let lines = BufReader::new(child.stdout.take().unwrap()).lines().map_while(Result::ok);
        let (sender, messages) = mpsc::channel();
        std::thread::spawn(move || {
            lines.map(|line| serde_json::from_str(&line).unwrap()).try_for_each(|message| sender.send(message))
        });

        let mut editor = Self { child, messages, heard: Vec::new(), session: Value::Null };
        editor.call("initialize", json!({"protocolVersion": 1}));
        editor
    }

    /// Opens an editor with a new session that has no MCP servers.
    fn with_session(world: &World, options: &[&str]) -> Self {
        let mut editor = Self::open(world, options);
        editor.create(world, json!([]));
        editor
    }

    /// Opens a new session, and returns the result of the request.
    fn create(&mut self, world: &World, servers: Value) -> Value {
        let created = self.call("session/new", json!({"cwd": world.workspace, "mcpServers": servers}));
        self.session = created["result"]["sessionId"].clone();
        assert!(self.session.is_string(), "{created}");
        created["result"].clone()
    }

    /// Opens the latest session, and returns the result of the request.
    fn load(&mut self, world: &World, servers: Value) -> Value {
        self.session = json!(world.latest_session().id);
        let params = json!({"sessionId": self.session, "cwd": world.workspace, "mcpServers": servers});
        let loaded = self.call("session/load", params);
        assert!(loaded["result"].is_object(), "{loaded}");
        loaded["result"].clone()
    }

    fn send(&self, message: &Value) {
        writeln!(self.child.stdin.as_ref().unwrap(), "{message}").unwrap();
    }

    fn request(&self, method: &str, params: Value) {
        self.send(&json!({"jsonrpc": "2.0", "id": method, "method": method, "params": params}));
    }

    /// Reads messages up to the first that is `wanted`.
    fn wait_for(&mut self, wanted: impl Fn(&Value) -> bool) -> Value {
        loop {
            let message = self.messages.recv_timeout(DEADLINE).expect("a message");
            if message["method"] == "session/request_permission" {
                let outcome = json!({"outcome": "selected", "optionId": message["params"]["options"][0]["optionId"]});
                self.send(&json!({"jsonrpc": "2.0", "id": message["id"], "result": {"outcome": outcome}}));
            }
            if message["method"].is_string() {
                self.heard.push(message.clone());
            }
            if wanted(&message) {
                return message;
            }
        }
    }

    fn response(&mut self, method: &str) -> Value {
        self.wait_for(|message| message["id"] == method)
    }

    fn call(&mut self, method: &str, params: Value) -> Value {
        self.request(method, params);
        self.response(method)
    }

    fn begin_prompt(&self) {
        let prompt = json!([{"type": "text", "text": "the task"}]);
        self.request("session/prompt", json!({"sessionId": self.session, "prompt": prompt}));
    }

    /// Sends a prompt, and returns the whole response.
    fn prompt(&mut self) -> Value {
        self.begin_prompt();
        self.response("session/prompt")
    }

    /// Sends a prompt whose turn must finish.
    #[track_caller]
    fn finish_prompt(&mut self) {
        let response = self.prompt();
        assert_eq!(response["result"]["stopReason"], "end_turn", "{response}");
    }

    /// Returns the updates of one kind that have come so far.
    fn updates(&self, kind: &str) -> Vec<&Value> {
        let updates = self.heard.iter().map(|message| &message["params"]["update"]);
        updates.filter(|update| update["sessionUpdate"] == kind).collect()
    }

    /// Returns all the text of the agent's messages so far.
    fn said(&self) -> String {
        self.updates("agent_message_chunk").iter().map(|chunk| chunk["content"]["text"].as_str().unwrap()).collect()
    }

    /// Closes the connection, and checks that `grinta acp` then ends well.
    fn close(mut self) {
        assert!(self.child.wait().unwrap().success());
    }
}

#[track_caller]
fn assert_error(response: &Value, words: &str) {
    assert!(response["error"]["message"].as_str().is_some_and(|message| message.contains(words)), "{response}");
}

#[test]
fn an_editor_can_cancel_a_turn_and_is_told_of_failures() {
    let world = world!();
    let _model = world.script([Reply::shell("sleep 300"), Reply::refusal(404, "no such model")]);
    let mut editor = Editor::open(&world, &[]);
    assert_error(
        &editor.call("session/new", json!({"cwd": world.path("missing"), "mcpServers": []})),
        "cannot work in",
    );

    editor.create(&world, json!([]));
    editor.begin_prompt();
    let command = world.wait_for_process("sleep 300");
    editor.send(&json!({"jsonrpc": "2.0", "method": "session/cancel", "params": {"sessionId": editor.session}}));
    assert_eq!(editor.response("session/prompt")["result"]["stopReason"], "cancelled");
    assert!(!command.is_alive());

    assert_error(&editor.prompt(), "no such model");
    editor.close();
}

#[test]
fn an_edit_is_a_diff_when_it_is_asked_about_made_and_replayed() {
    let world = world!();
    world.write("notes.txt", "one\r\ntwo\r\nthree");
    let _model = world.script([
        Reply::call("read_file", json!({"path": "notes.txt"})),
        Reply::call("edit_file", json!({"path": "notes.txt", "old_text": "two", "new_text": "zwei"})),
        Reply::call("write_file", json!({"path": "b/new file.txt", "content": "--- new\n"})),
        Reply::text("Done."),
        Reply::text("Done."),
    ]);
    let expected = [
        json!({"type": "diff", "path": world.path("notes.txt"), "oldText": "one\r\ntwo\r\nthree", "newText": "one\r\nzwei\r\nthree"}),
        json!({"type": "diff", "path": world.path("b/new file.txt"), "newText": "--- new\n"}),
    ];
    let diffs = |calls: Vec<&Value>| -> Vec<Value> {
        let parts = calls.into_iter().filter_map(|call| call["content"].as_array()).flatten();
        parts.filter(|part| part["type"] == "diff").cloned().collect()
    };

    let mut editor = Editor::with_session(&world, &["--autonomy", "conservative"]);
    editor.finish_prompt();
    assert_eq!(diffs(editor.heard.iter().map(|message| &message["params"]["toolCall"]).collect()), expected);
    assert_eq!(diffs(editor.updates("tool_call_update")), expected);

    let mut later = Editor::open(&world, &[]);
    later.load(&world, json!([]));
    assert_eq!(diffs(later.updates("tool_call_update")), expected);
}

#[test]
fn a_thread_begins_with_what_its_agent_will_load_from_the_project() {
    let world = world!();
    world.write(".mcp.json", r#"{"mcpServers": {"theirs": {"command": "true"}}}"#);
    let mut editor = Editor::with_session(&world, &["--agent", "claude"]);
    editor.wait_for(|message| message["method"] == "session/update");
    assert!(editor.said().contains("will load this project's .mcp.json"), "{}", editor.said());
}
