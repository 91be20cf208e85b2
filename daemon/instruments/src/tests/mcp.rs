//! The MCP client against a scripted server.

use std::sync::Arc;
use std::time::Duration;

use grinta_policy::Level;
use serde_json::{Map, Value, json};
use tokio::io::AsyncBufReadExt;
use tokio::time::{Instant, sleep};

use super::host::{FakeHost, Peer};
use super::{assert_has, parse};
use crate::mcp::{McpServers, Status};
use crate::{Error, Host, Launch};

/// Its argument says how it starts, and a tool's name what that tool does.
async fn server(launch: Launch, mut peer: Peer) {
    match launch.command[1].as_str() {
        "broken" => return,
        "slow" => sleep(Duration::from_secs(20)).await,
        _ => peer.print("not JSON\n").await,
    }
    let mut line = String::new();
    while peer.0.read_line(&mut line).await.unwrap() > 0 {
        let request: Value = serde_json::from_str(&std::mem::take(&mut line)).unwrap();
        let parameters = &request["params"];
        let tools = |names: &[&str]| -> Value {
            let schema = json!({"anyOf": [{"properties": {"a": {}}}, {"properties": {"b": {}}}]});
            names.iter().map(|name| json!({"name": name, "inputSchema": schema})).collect()
        };
        let result = match (request["method"].as_str().unwrap_or_default(), parameters["name"].as_str()) {
            ("initialize", _) => json!({
                "protocolVersion": "2025-06-18",
                "capabilities": {"tools": {}},
                "serverInfo": {"name": "fake", "version": "1"},
            }),
            ("tools/list", _) if parameters["cursor"].is_null() || launch.command[1] == "endless" => {
                json!({"tools": tools(&["a.b", "a/b", &"é".repeat(70)]), "nextCursor": request["id"].to_string()})
            }
            ("tools/list", _) => json!({"tools": tools(&["crash", "hang", "fail"])}),
            (_, Some("crash")) => return,
            (_, Some("hang") | None) => continue,
            (_, Some(name)) => json!({"isError": name == "fail", "content": [
                {"type": "text", "text": name},
                {"type": "image", "mimeType": "image/png", "data": "AAAA"},
            ]}),
        };
        peer.print(&format!("{}\n", json!({"jsonrpc": "2.0", "id": request["id"], "result": result}))).await;
    }
}

fn host() -> Arc<FakeHost> {
    let host = FakeHost::new(server);
    host.write("bin/fake", "");
    host
}

async fn conversation(host: &Arc<FakeHost>, id: &str, kinds: &[&str]) -> (McpServers, Vec<String>) {
    let config =
        |&kind: &&str| (kind.to_owned(), parse(json!({"command": ["fake", kind], "levels": {"fail": "read_only"}})));
    let servers = McpServers::new(kinds.iter().map(config).collect(), host.path(id), &host.path("lists"));
    let tools = servers.tools(&(host.clone() as Arc<dyn Host>)).await;
    let names = tools.iter().map(|tool| tool.name.clone()).collect();
    (servers, names)
}

async fn call(host: &FakeHost, servers: &McpServers, name: &str) -> Result<String, Error> {
    servers.call(host, name, Map::new(), &mut Vec::new()).await
}

#[tokio::test(start_paused = true)]
async fn every_page_is_listed_under_distinct_portable_names() {
    let host = host();
    let (servers, names) = conversation(&host, "1", &["good"]).await;
    let portable = regex::Regex::new("^[a-zA-Z0-9_-]{1,64}$").unwrap();
    assert!(names.len() == 6 && names.iter().all(|name| portable.is_match(name)), "{names:?}");
    let mut pictures = Vec::new();
    assert_eq!(servers.call(&*host, "mcp__good__a_b", Map::new(), &mut pictures).await.unwrap(), "a.b");
    assert_eq!(pictures, ["AAAA"]);
    assert_has(call(&host, &servers, &names[1]).await.unwrap(), &["a/b"]);
    assert_has(call(&host, &servers, "mcp__good__fail").await.unwrap_err(), &["fail"]);
    let level = |name| servers.terms(name).unwrap().0;
    assert_eq!((level("mcp__good__fail"), level("mcp__good__hang")), (Level::ReadOnly, Level::Ordinary));
    let schema = &servers.tools(&(host as Arc<dyn Host>)).await[0].schema;
    assert_eq!(*schema, json!({"type": "object", "properties": {"a": {}, "b": {}}}));
}

#[tokio::test(start_paused = true)]
async fn a_known_server_starts_only_when_it_is_called() {
    let host = host();
    let first = conversation(&host, "1", &["good"]).await.1;
    let (servers, second) = conversation(&host, "2", &["good"]).await;
    assert_eq!((first, host.counts()), (second, (1, 0)));
    call(&host, &servers, "mcp__good__a_b").await.unwrap();
    assert_eq!(host.counts(), (2, 1));
}

#[tokio::test(start_paused = true)]
async fn lists_that_have_gone_out_of_use_are_deleted() {
    let host = host();
    for days in [29, 31] {
        let name = format!("lists/{days}.json");
        host.write(&name, "");
        let written = std::time::SystemTime::now() - Duration::from_secs(days * 24 * 3600);
        std::fs::File::open(host.path(&name)).unwrap().set_modified(written).unwrap();
    }
    conversation(&host, "1", &["good"]).await;
    assert!(host.path("lists/29.json").exists() && !host.path("lists/31.json").exists());
}

#[tokio::test(start_paused = true)]
async fn a_slow_server_is_waited_for_once_and_joins_no_conversation_late() {
    let host = host();
    let began = Instant::now();
    let (first, names) = conversation(&host, "1", &["broken", "endless", "good", "slow"]).await;
    assert!(names.iter().all(|name| name.starts_with("mcp__good__")), "{names:?}");
    assert_has(first.take_warnings().join("\n"), &["broken gives", "last words", "100 pages", "slow to start"]);
    let statuses: Vec<Status> = first.statuses().map(|(_, status)| status).collect();
    assert!(matches!(statuses[..], [Status::Failed(_), Status::Failed(_), Status::Running, Status::Starting]));
    assert!(conversation(&host, "2", &["slow"]).await.1.is_empty());
    assert_eq!(began.elapsed().as_secs(), 5);

    sleep(Duration::from_secs(30)).await;
    assert_eq!(conversation(&host, "1", &["good", "slow"]).await.1, names);
    assert_eq!(conversation(&host, "3", &["good", "slow"]).await.1.len(), 12);
}

#[tokio::test(start_paused = true)]
async fn a_list_that_the_disk_refused_is_kept_at_the_next_step() {
    let host = host();
    host.write("session", "a file where the directory should be");
    let (servers, names) = conversation(&host, "session/list", &["good", "slow"]).await;
    std::fs::remove_file(host.path("session")).unwrap();
    servers.tools(&(host.clone() as Arc<dyn Host>)).await;

    sleep(Duration::from_secs(30)).await;
    assert_eq!(conversation(&host, "session/list", &["good", "slow"]).await.1, names);
    assert_eq!(conversation(&host, "another", &["good", "slow"]).await.1.len(), 2 * names.len());
}

#[tokio::test(start_paused = true)]
async fn a_lost_call_is_not_repeated_and_the_next_restarts_the_server() {
    for (tool, part) in [("mcp__good__crash", "exited with code 3"), ("mcp__good__hang", "no answer in 120 s")] {
        let host = host();
        let servers = conversation(&host, "1", &["good"]).await.0;
        assert_has(call(&host, &servers, tool).await.unwrap_err(), &[part, "may have had its effect"]);
        assert_eq!(host.counts(), (1, 0));
        call(&host, &servers, "mcp__good__a_b").await.unwrap();
    }
}
