//! What a language server is told of the files that change under it.

use std::sync::Arc;

use serde_json::json;

use super::host::{FakeHost, Peer};
use super::parse;
use crate::Launch;
use crate::lsp::LanguageServers;

/// Watches `*.toml`, and answers a hover with the changes and closings that it has heard of since the last.
async fn server(launch: Launch, mut peer: Peer) {
    let workspace = format!("file://{}/", launch.directory.display());
    let name = |uri: &serde_json::Value| uri.as_str().unwrap().replace(&workspace, "");
    let mut heard = Vec::new();
    while let Some(message) = peer.receive().await {
        let parameters = &message["params"];
        match message["method"].as_str().unwrap_or_default() {
            "initialize" => peer.send(json!({"id": message["id"], "result": {"capabilities": {}}})).await,
            "initialized" => {
                let options = json!({"watchers": [{"globPattern": "**/*.toml"}]});
                let watch = json!({"id": "1", "method": "workspace/didChangeWatchedFiles", "registerOptions": options});
                let parameters = json!({"registrations": [watch]});
                peer.send(json!({"id": 1, "method": "client/registerCapability", "params": parameters})).await;
            }
            "workspace/didChangeWatchedFiles" => {
                for change in parameters["changes"].as_array().unwrap() {
                    let kind = ["created", "changed", "deleted"][change["type"].as_u64().unwrap() as usize - 1];
                    heard.push(format!("{kind} {}", name(&change["uri"])));
                }
            }
            "textDocument/didClose" => heard.push(format!("closed {}", name(&parameters["textDocument"]["uri"]))),
            "textDocument/hover" => {
                heard.sort();
                peer.send(json!({"id": message["id"], "result": {"contents": heard.join(", ")}})).await;
                heard.clear();
            }
            _ => {}
        }
    }
}

struct Rig {
    host: Arc<FakeHost>,
    servers: LanguageServers,
}

impl Rig {
    async fn start() -> Self {
        let host = FakeHost::new(server);
        for file in ["bin/fake", "main.x", "other.x", "gone.x"] {
            host.write(file, "a");
        }
        let servers = LanguageServers::new(parse(json!({"fake": {"command": ["fake"], "extensions": ["x"]}})));
        let rig = Self { host, servers };
        assert_eq!(rig.heard("main.x").await, "None found.");
        rig
    }

    async fn heard(&self, path: &str) -> String {
        let request = json!({"action": "hover", "path": path, "line": 1, "symbol": "a"});
        self.servers.run(&*self.host, &parse(request)).await.unwrap()
    }
}

#[tokio::test(start_paused = true)]
async fn a_server_hears_once_of_each_change_that_concerns_it() {
    let rig = Rig::start().await;
    let concerning = ["new/deep/util.x", "other.x", "new/project.toml", "node_modules/left-pad/index.x"];
    let irrelevant = ["notes.txt", ".git/a.x", "target/CACHEDIR.TAG", "target/a.x"];
    for file in concerning.into_iter().chain(irrelevant) {
        rig.host.write(file, "longer");
    }
    std::fs::remove_file(rig.host.path("gone.x")).unwrap();

    let expected = "changed other.x, created new/deep/util.x, created new/project.toml, \
        created node_modules/left-pad, deleted gone.x";
    assert_eq!(rig.heard("main.x").await, expected);
    assert_eq!(rig.heard("main.x").await, "None found.");
}

#[tokio::test(start_paused = true)]
async fn an_open_file_that_changes_is_left_for_the_server_to_read() {
    let rig = Rig::start().await;
    assert_eq!(rig.heard("other.x").await, "None found.");
    rig.host.write("other.x", "a, and more");
    assert_eq!(rig.heard("main.x").await, "changed other.x, closed other.x");
}
