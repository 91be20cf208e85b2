//! The debugger against a scripted adapter.

use std::sync::Arc;

use serde_json::{Value, json};
use tokio::time::Instant;

use super::host::{FakeHost, Peer};
use super::{SECRET, assert_has, parse};
use crate::debugger::Debugger;
use crate::{Error, Launch, lock};

#[derive(Clone, Copy)]
enum Fault {
    Hang,
    Crash,
    Print(&'static str),
    Refuse,
    /// The request succeeds, and no event follows.
    Ignore,
}

/// Stops on line 2, and exits when it is continued. `launch` is answered last, as debugpy does.
async fn adapter(launch: Launch, mut peer: Peer, fault: Option<(&str, Fault)>) {
    let event = |name: &str, body: Value| json!({"type": "event", "event": name, "body": body});
    let response = |request: &Value, body: Value| json!({"type": "response", "request_seq": request["seq"], "success": true, "body": body});
    let mut launching = Value::Null;
    peer.print("a wrapper script's greeting\n").await;
    while let Some(request) = peer.receive().await {
        let command = request["command"].as_str().unwrap();
        match fault.filter(|(at, _)| *at == command).map(|(_, fault)| fault) {
            None => {}
            Some(Fault::Crash) => return,
            Some(Fault::Hang) => continue,
            Some(Fault::Print(text)) => {
                peer.print(text).await;
                continue;
            }
            Some(Fault::Ignore) => {
                peer.send(response(&request, Value::Null)).await;
                continue;
            }
            Some(Fault::Refuse) => {
                let error = json!({"error": {"format": "no {what}", "variables": {"what": "luck"}}});
                peer.send(json!({"type": "response", "request_seq": request["seq"], "body": error})).await;
                continue;
            }
        }
        let source = json!({"path": launch.directory.join("main.x")});
        let body = match command {
            "initialize" => json!({"supportsConfigurationDoneRequest": true}),
            "launch" => {
                launching = request;
                peer.send(event("initialized", Value::Null)).await;
                continue;
            }
            "setBreakpoints" => json!({"breakpoints": [{"verified": true, "line": 2}]}),
            "stackTrace" => json!({"stackFrames": [{"id": 7, "name": "main", "line": 2, "source": source}]}),
            "scopes" => json!({"scopes": [{"name": "Locals", "variablesReference": 1}]}),
            "variables" => json!({"variables": [
                {"name": "n", "type": "int", "value": "41"},
                {"name": "key", "value": format!("{}{SECRET}", "x".repeat(190)), "variablesReference": 2},
            ]}),
            "threads" => json!({"threads": [{"id": 1}]}),
            _ => Value::Null,
        };
        peer.send(response(&request, body)).await;
        let events = match command {
            "configurationDone" => vec![
                response(&launching, Value::Null),
                event("output", json!({"category": "telemetry", "output": "noise"})),
                event("output", json!({"output": "hello\n"})),
                event("stopped", json!({"reason": "breakpoint", "threadId": 1})),
            ],
            "pause" => vec![event("stopped", json!({"reason": "pause"}))],
            "continue" => vec![event("exited", json!({"exitCode": 4})), event("terminated", Value::Null)],
            _ => Vec::new(),
        };
        for event in events {
            peer.send(event).await;
        }
    }
}

struct Rig {
    host: Arc<FakeHost>,
    debugger: Debugger,
}

impl Rig {
    fn new(fault: Option<(&'static str, Fault)>) -> Self {
        let host = FakeHost::new(move |launch, peer| adapter(launch, peer, fault));
        host.write("bin/fake", "");
        host.write("main.x", "first\nsecond\n");
        Self { host, debugger: Debugger::new(parse(json!({"fake": {"command": ["fake"], "extensions": ["x"]}}))) }
    }

    async fn start(&self) -> Result<String, Error> {
        let request = json!({"action": "start", "program": "main.x", "breakpoints": [{"path": "main.x", "line": 1}]});
        self.debugger.run(&*self.host, &parse(request)).await
    }

    async fn act(&self, action: &str) -> Result<String, Error> {
        self.debugger.run(&*self.host, &parse(json!({"action": action, "expression": "n"}))).await
    }
}

#[tokio::test(start_paused = true)]
async fn start_runs_to_the_first_stop_and_the_end_tears_down() {
    let rig = Rig::new(None);
    let expected = format!(
        "Stopped (breakpoint) in main at main.x:2\n     1  first\n>    2  second\nLocals:\n  n: int = 41\n  \
         key = {}[masked:KE… [reference 2]\nThe breakpoint at main.x:1 moved to line 2\nOutput:\nhello",
        "x".repeat(190)
    );
    assert_eq!(rig.start().await.unwrap(), expected);
    let steps = ["spawning fake", "initialize", "launch", "waiting for the initialized event", "configurationDone"];
    let steps: Vec<String> = steps.into_iter().chain(["ready in 0.0 s"]).map(|step| format!("DAP: {step}")).collect();
    assert_eq!(*lock(&rig.host.progress), steps);
    assert_has(rig.act("continue").await.unwrap(), &["exited with code 4"]);
    assert_eq!(rig.host.counts(), (1, 0));
}

#[tokio::test(start_paused = true)]
async fn a_failed_start_says_why_and_leaves_nothing() {
    async fn check(step: &'static str, fault: Fault, parts: &[&str]) {
        let rig = Rig::new(Some((step, fault)));
        assert_has(rig.start().await.unwrap_err(), parts);
        assert_eq!(rig.host.counts(), (1, 0));
    }
    check("initialize", Fault::Crash, &["did not start", "exited with code 3", "last words", "is installed"]).await;
    check("initialize", Fault::Hang, &["still at `initialize` after 120 s"]).await;
    check("initialize", Fault::Print("Content-Length: 2\r\n\r\n{]"), &["not JSON"]).await;
    check("initialize", Fault::Print("Content-Length: 9999999999\r\n\r\n"), &["over the limit of 32 MiB"]).await;
    check("initialize", Fault::Print("y\n".repeat(40_000).leak()), &["not its protocol"]).await;
    check("launch", Fault::Refuse, &["`launch` failed: no luck"]).await;
    check("launch", Fault::Hang, &["still at `waiting for the initialized event`"]).await;
    check("configurationDone", Fault::Crash, &["its output ended"]).await;
}

#[tokio::test(start_paused = true)]
async fn a_failed_dispatch_ends_the_session_and_a_refusal_does_not() {
    for (fault, part, alive) in [(Fault::Hang, "no answer", 0), (Fault::Crash, "code 3", 0), (Fault::Refuse, "luck", 1)]
    {
        let rig = Rig::new(Some(("evaluate", fault)));
        rig.start().await.unwrap();
        assert_has(rig.act("evaluate").await.unwrap_err(), &[part]);
        assert_eq!((rig.host.counts().1, rig.act("stack").await.is_ok()), (alive, alive == 1));
    }
}

#[tokio::test(start_paused = true)]
async fn a_program_that_does_not_stop_can_be_paused() {
    let rig = Rig::new(None);
    rig.start().await.unwrap();
    assert_has(rig.act("step_over").await.unwrap(), &["still running"]);
    assert_has(rig.act("stack").await.unwrap_err(), &["`pause` it"]);
    assert_has(rig.act("pause").await.unwrap(), &["Stopped (pause)"]);
    rig.start().await.unwrap();
    assert_eq!(rig.host.counts(), (2, 1));
}

#[tokio::test(start_paused = true)]
async fn an_explicit_time_out_wins_and_a_pause_that_does_not_take_soon_says_so() {
    let rig = Rig::new(Some(("pause", Fault::Ignore)));
    rig.start().await.unwrap();
    let began = Instant::now();
    rig.debugger.run(&*rig.host, &parse(json!({"action": "step_over", "timeout_seconds": 900}))).await.unwrap();
    assert_eq!(began.elapsed().as_secs(), 900);
    assert_has(rig.act("pause").await.unwrap(), &["cannot interrupt"]);
    assert_eq!(began.elapsed().as_secs(), 910);
}
