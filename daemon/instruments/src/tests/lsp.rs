//! The language server client against a scripted server.

use std::sync::Arc;

use serde_json::{Value, json};

use super::host::{FakeHost, Peer};
use super::{assert_has, parse};
use crate::lsp::LanguageServers;
use crate::{Error, Launch};

/// Each line that starts with `bad` is an error, and a hover tells the position. Other words in a file break it.
async fn server(launch: Launch, mut peer: Peer) {
    if launch.command[0].ends_with("broken") {
        return;
    }
    while let Some(message) = peer.receive().await {
        let parameters = &message["params"];
        let document = &parameters["textDocument"];
        let range =
            |line: usize| json!({"start": {"line": line, "character": 0}, "end": {"line": line, "character": 1}});
        match document["text"].as_str().or(parameters["contentChanges"][0]["text"].as_str()) {
            Some("crash") => return,
            Some("hang") => std::future::pending().await,
            Some(text) => {
                let bad = text.lines().enumerate().filter(|(_, line)| line.starts_with("bad"));
                let found: Value = bad.map(|(index, line)| json!({"range": range(index), "message": line})).collect();
                let stale = json!([{"range": range(0), "message": "stale"}]);
                for (version, diagnostics) in [(&document["version"], found), (&json!(0), stale)] {
                    let parameters = json!({"uri": document["uri"], "version": version, "diagnostics": diagnostics});
                    peer.send(json!({"method": "textDocument/publishDiagnostics", "params": parameters})).await;
                }
            }
            None => {}
        }
        let result = match message["method"].as_str().unwrap() {
            "initialize" => json!({"capabilities": {}}),
            "textDocument/hover" => json!({"contents": parameters["position"].to_string()}),
            "textDocument/definition" => json!({"uri": document["uri"], "range": range(0)}),
            _ => continue,
        };
        peer.send(json!({"id": message["id"], "result": result})).await;
    }
}

const FILE: &str = "[a b]/é.x";

struct Rig {
    host: Arc<FakeHost>,
    servers: LanguageServers,
}

impl Rig {
    fn new(text: &str) -> Self {
        Self::on(FakeHost::new(server), text)
    }

    fn on(host: Arc<FakeHost>, text: &str) -> Self {
        host.write("bin/fake", "");
        host.write(FILE, text);
        Self { host, servers: LanguageServers::new(parse(json!({"fake": {"command": ["fake"], "extensions": ["x"]}}))) }
    }

    async fn ask(&self, action: &str) -> Result<String, Error> {
        self.servers.run(&*self.host, &parse(json!({"action": action, "path": FILE, "line": 1, "symbol": "a"}))).await
    }

    async fn edit(&self, text: &str) -> Option<String> {
        let baseline = self.servers.baseline(&self.host.path(FILE)).await;
        self.host.write(FILE, text);
        baseline?.new_errors(&*self.host).await
    }
}

#[tokio::test]
async fn answers_follow_the_file_on_disk() {
    let rig = Rig::new("\u{feff}bad 😀 a\r\n");
    assert_eq!(rig.ask("diagnostics").await.unwrap(), "[a b]/é.x:1:1: error: bad 😀 a");
    assert_eq!(rig.ask("hover").await.unwrap(), r#"{"line":0,"character":7}"#);
    rig.host.write(FILE, "let a");
    assert_eq!(rig.ask("diagnostics").await.unwrap(), "None found.");
    assert_eq!(rig.ask("definition").await.unwrap(), "[a b]/é.x:1: let a");
}

#[tokio::test]
async fn an_edit_gets_only_its_new_errors_and_starts_no_server() {
    let rig = Rig::new("a");
    assert_eq!((rig.edit("bad old").await, rig.host.counts()), (None, (0, 0)));
    rig.ask("diagnostics").await.unwrap();
    assert_eq!(rig.edit("moved\nbad old").await, None);
    assert_eq!(rig.edit("bad old\nbad new").await.unwrap(), "fake reports new errors:\n[a b]/é.x:2:1: error: bad new");
}

#[tokio::test(start_paused = true)]
async fn a_lost_server_is_torn_down_and_started_again() {
    for (text, action, part) in
        [("crash", "diagnostics", "exited with code 3"), ("hang", "symbols", "no answer in 60 s")]
    {
        let rig = Rig::new(text);
        assert_has(rig.ask(action).await.unwrap_err(), &["fake was lost", part]);
        rig.host.write(FILE, "a");
        rig.ask("hover").await.unwrap();
        assert_eq!(rig.host.counts(), (2, 1));
    }
}

#[tokio::test(start_paused = true)]
async fn silence_is_not_taken_for_a_clean_file() {
    assert_has(Rig::new("hang").ask("diagnostics").await.unwrap(), &["has not finished"]);
}

#[tokio::test(start_paused = true)]
async fn a_server_that_cannot_start_gives_way_to_the_next() {
    let mut rig = Rig::new("a");
    rig.host.write("bin/broken", "");
    let config = |program| json!({"command": [program], "extensions": ["x"]});
    rig.servers = LanguageServers::new(parse(json!({"a": config("broken"), "b": config("absent")})));
    assert_has(rig.ask("hover").await.unwrap_err(), &["a did not start", "last words", "no program `absent`"]);
    rig.servers = LanguageServers::new(parse(json!({"a": config("broken"), "b": config("fake")})));
    rig.ask("hover").await.unwrap();
}

/// Asks one question of a server that gives diagnostics on request, and that answers every request with `result`.
async fn answer_to(action: &str, result: Value) -> Result<String, Error> {
    let serve = |result: Value, mut peer: Peer| async move {
        while let Some(message) = peer.receive().await {
            let greeting = json!({"capabilities": {"diagnosticProvider": {}}});
            let result = if message["method"] == "initialize" { &greeting } else { &result };
            if !message["id"].is_null() {
                peer.send(json!({"id": message["id"], "result": result})).await;
            }
        }
    };
    Rig::on(FakeHost::new(move |_, peer| serve(result.clone(), peer)), "a").ask(action).await
}

fn range_on(line: u32) -> Value {
    json!({"start": {"line": line, "character": 0}, "end": {"line": line, "character": 1}})
}

#[tokio::test(start_paused = true)]
async fn an_odd_report_is_not_taken_for_a_clean_file() {
    let linked = json!({"range": range_on(0), "message": "bad", "codeDescription": {"href": "see the manual"}});
    assert_eq!(answer_to("diagnostics", json!({"items": [linked]})).await.unwrap(), "[a b]/é.x:1:1: error: bad");
    let unplaced = answer_to("diagnostics", json!({"items": [{"message": "bad"}]})).await;
    assert_has(unplaced.unwrap_err(), &["breaks the protocol"]);
}

#[tokio::test(start_paused = true)]
async fn each_form_of_an_answer_is_read() {
    async fn check(action: &str, result: Value, expected: &str) {
        assert_eq!(answer_to(action, result).await.unwrap(), expected);
    }
    let location = json!({"uri": "file:///none/b.x", "range": range_on(4)});
    let link =
        json!({"targetUri": "file:///none/b.x", "targetRange": range_on(2), "targetSelectionRange": range_on(4)});
    check("definition", Value::Null, "None found.").await;
    check("definition", json!([link]), "/none/b.x:5: ").await;
    check("references", json!([location]), "/none/b.x:5: ").await;
    check("hover", json!({"contents": {"kind": "markdown", "value": "one"}}), "one").await;
    check("hover", json!({"contents": ["one", {"language": "x", "value": "two"}]}), "one\ntwo").await;
    check("symbols", json!([{"name": "T", "kind": 26, "location": location}]), "/none/b.x:5: typeparameter T").await;
    let entry =
        |name, kind, children| json!({"name": name, "kind": kind, "selectionRange": range_on(1), "children": children});
    let method = entry("run", 6, json!([entry("local", 13, Value::Null)]));
    check("symbols", json!([entry("Job", 5, json!([method]))]), "2: class Job\n  2: method run").await;
}
