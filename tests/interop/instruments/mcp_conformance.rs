//! The official conformance suite of the Model Context Protocol, with the real programs as its client.
//!
//! The suite starts each scenario's servers and then a command, which here only hands the scenario to the test. The test
//! acts as a user would: it configures the server, has a session call its tools, and logs in when it is told to.

use std::collections::{BTreeMap, BTreeSet};
use std::io::{BufRead, BufReader, Write};
use std::net::TcpListener;
use std::path::Path;
use std::sync::Mutex;
use std::sync::atomic::{AtomicBool, Ordering};

use grinta_harness::{Invocation, Puppet, World, installed, world};
use serde_json::{Value, json};

use crate::rerun::offline;

const NO_MACHINE_LOGIN: &str = "an extension: Grinta has no login without a person";
const NO_DPOP: &str = "an extension: Grinta's tokens are bearer tokens, bound to no key";
const NO_SKILLS: &str = "an extension: Grinta takes skills from files, and not from servers";

/// Every scenario that Grinta does not pass, with the reason. One that passes must not be here.
const NOT_PASSED: &[(&str, &str)] = &[
    ("elicitation-sep1034-client-defaults", "Grinta does not declare elicitation, and puts no question to the user"),
    ("json-schema-2020-12-preservation", "`$schema` and alternatives at the top are taken out, for providers' sake"),
    ("auth/client-credentials-jwt", NO_MACHINE_LOGIN),
    ("auth/client-credentials-basic", NO_MACHINE_LOGIN),
    ("auth/wif-jwt-bearer", NO_MACHINE_LOGIN),
    ("auth/enterprise-managed-authorization", "an extension: Grinta exchanges no identity provider's token"),
    ("auth/dpop", NO_DPOP),
    ("auth/dpop-nonce", NO_DPOP),
    ("sep-2640-client-no-prefetch", NO_SKILLS),
    ("sep-2640-client-verify-digest", NO_SKILLS),
    ("sep-2640-client-verify-size", NO_SKILLS),
    ("sep-2640-client-verify-frontmatter", NO_SKILLS),
];

/// The user gives up after this many logins in one scenario.
const LOGINS: usize = 3;
/// This many scenarios run at once.
const WORKERS: usize = 4;

/// Sends the scenario, its URL and its context to the test, and exits with the code that comes back.
const RELAY: &str = r#"#!/bin/bash
exec 3<>"/dev/tcp/127.0.0.1/$RELAY_PORT"
printf '%s\n' "$MCP_CONFORMANCE_SCENARIO" "$1" "${MCP_CONFORMANCE_CONTEXT:-null}" >&3
read -r code <&3
exit "${code:-1}"
"#;

#[test]
fn every_scenario_passes_but_those_that_are_named() {
    offline(|| {
        let world = world!();
        let listed = suite(&world).args(["list", "--client"]).ok().stdout;
        let names = listed.lines().filter_map(|line| line.trim().strip_prefix("- ")?.split(' ').next());
        let outcomes = run(&world, &["--suite", "all"]);
        assert_eq!(outcomes.keys().map(String::as_str).collect::<BTreeSet<_>>(), names.collect());
        assert_failures(&outcomes, NOT_PASSED.iter().map(|(name, _)| *name).collect());
    });
}

/// The other test runs a scenario that several revisions share against a server of 2025-11-25.
#[test]
fn all_that_the_current_revision_requires_passes_against_servers_of_that_revision() {
    offline(|| {
        let outcomes = run(&world!(), &["--requirements", "2026-07-28"]);
        let path = installed("mcp-conformance/node_modules/@modelcontextprotocol/conformance/requirements");
        let file = std::fs::read_to_string(path.join("2026-07-28.yaml")).unwrap();
        let lines = file.lines().skip_while(|line| *line != "client:").skip(1);
        let required: Vec<_> = lines.map_while(|line| line.strip_prefix("  - ")).collect();
        assert_eq!(required.len(), 32);
        assert_failures(&required.iter().map(|name| (name.to_string(), outcomes[*name].clone())).collect(), [].into());
    });
}

/// What was wrong in each scenario. The list of one that has passed is empty.
type Outcomes = BTreeMap<String, Vec<String>>;

fn assert_failures(outcomes: &Outcomes, expected: BTreeSet<&str>) {
    let failed = outcomes.iter().filter(|(_, faults)| !faults.is_empty()).map(|(name, _)| name.as_str()).collect();
    let surprises: Vec<_> = expected.symmetric_difference(&failed).map(|name| (name, outcomes.get(*name))).collect();
    assert!(surprises.is_empty(), "these failed and are not named, or are named and did not fail: {surprises:#?}");
}

fn suite(world: &World) -> Invocation<'_> {
    world.program(installed("claude/node/bin/node")).args([installed("mcp-conformance/node_modules/.bin/conformance")])
}

/// Runs the scenarios that `selection` chooses.
fn run(world: &World, selection: &[&str]) -> Outcomes {
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let address = listener.local_addr().unwrap();
    let relay = world.write_program("relay", RELAY);
    let results = world.path("results");
    let is_over = AtomicBool::new(false);
    let errors = Mutex::new(BTreeMap::new());
    std::thread::scope(|scope| {
        let work = || {
            for mut stream in listener.incoming().map(Result::unwrap).take_while(|_| !is_over.load(Ordering::SeqCst)) {
                let job: Vec<_> = BufReader::new(&stream).lines().take(3).map(Result::unwrap).collect();
                let context = serde_json::from_str(&job[2]).unwrap();
                let error = std::panic::catch_unwind(|| act(&job[0], &job[1], &context).err());
                let error = error.unwrap_or(Some("the test panicked".to_owned()));
                let code = u8::from(error.is_some());
                errors.lock().unwrap().insert(job[0].clone(), error);
                writeln!(stream, "{code}").unwrap();
            }
        };
        for _ in 0..WORKERS {
            scope.spawn(work);
        }
        let client = suite(world).args(["client", "--timeout", "600000", "--command"]).args([&relay]);
        let client = client.args(selection).args([Path::new("-o"), &results]);
        let ended = client.env("RELAY_PORT", address.port().to_string()).command().output();
        is_over.store(true, Ordering::SeqCst);
        for _ in 0..WORKERS {
            std::net::TcpStream::connect(address).unwrap();
        }
        assert!(results.exists(), "{ended:?}");
    });

    let reports = world.sh("find results -name checks.json").ok().stdout;
    let judge = |(scenario, error): (String, Option<String>)| {
        // The scenario's name is followed by a date.
        let report = reports.lines().find(|path| path.starts_with(&format!("results/{scenario}-2")));
        let checks = serde_json::from_str::<Vec<Value>>(&world.read(report.expect("a report"))).unwrap();
        let faults = faults(&scenario, &checks, error);
        (scenario, faults)
    };
    errors.into_inner().unwrap().into_iter().map(judge).collect()
}

/// Lists what keeps a scenario from passing. A warning does, and so does a run in which nothing was checked.
fn faults(scenario: &str, checks: &[Value], error: Option<String>) -> Vec<String> {
    let is_bad = |check: &&Value| check["status"] == "FAILURE" || check["status"] == "WARNING";
    let describe = |check: &Value| format!("{}: {} {}", check["id"], check["description"], check["errorMessage"]);
    let mut faults: Vec<_> = checks.iter().filter(is_bad).map(describe).collect();
    let is_own = |check: &Value| !check["id"].as_str().unwrap().starts_with("wire-schema");
    if !checks.iter().any(|check| check["status"] == "SUCCESS" && is_own(check)) {
        faults.push("no check was exercised".to_owned());
    }
    // In these the client is meant to give up, and in any other it is meant to succeed.
    let must_fail = "scope-retry-limit resource-mismatch iss-supported-missing iss-wrong-issuer iss-unexpected \
        iss-normalized metadata-issuer-mismatch";
    match (must_fail.split(' ').any(|name| scenario.strip_prefix("auth/") == Some(name)), error) {
        (true, None) => faults.push("Grinta went on".to_owned()),
        (true, Some(error)) if error.contains("login") || error.contains("log in") => {}
        (_, error) => faults.extend(error),
    }
    faults
}

/// Uses the server at `url` as a user would. An error is what Grinta said when the user gave up.
fn act(scenario: &str, url: &str, context: &Value) -> Result<(), String> {
    let world = world!();
    let mut config = format!("[mcp.s]\nurl = '{url}'\nwait_seconds = 60\n[mcp.s.oauth]\n");
    if scenario == "auth/basic-cimd" {
        config += "client_id = 'https://conformance-test.local/client-metadata.json'\n";
    }
    if scenario == "auth/pre-registration" {
        config += &format!("client_id = {}\nclient_secret = {}\n", context["client_id"], context["client_secret"]);
    }
    world.config(&config);

    let mut logins = 0..LOGINS;
    let mut log_in_if_told = |said: &str| {
        if !said.contains("run `grinta mcp login s`") || logins.next().is_none() {
            return Err(said.to_owned());
        }
        let login = world.log_in("s");
        if login.code == 0 { Ok(()) } else { Err(login.stderr) }
    };
    let puppet = loop {
        let puppet = Puppet::start(&world, []);
        let notices = puppet.session.events_of("notice");
        let Some(notice) = notices.iter().find(|notice| notice["topic"] == "mcp") else { break puppet };
        puppet.session.grinta("stop").ok();
        log_in_if_told(notice["text"].as_str().unwrap())?;
    };

    // This scenario's server lists a tool, and takes no call of it.
    if scenario == "json-schema-ref-no-deref" {
        return Ok(());
    }
    for (tool, arguments) in calls(&puppet, context) {
        let mut called = puppet.call(&tool, arguments.clone());
        while called.status != "ok" {
            log_in_if_told(&called.text)?;
            called = puppet.call(&tool, arguments.clone());
        }
        if tool.ends_with("test_mrtr_echo_state") {
            called.has("The server asked the user").has("gave no answer");
        }
    }
    Ok(())
}

/// Returns the calls that the scenario asks for, or else one of each tool that the model was offered.
fn calls(puppet: &Puppet, context: &Value) -> Vec<(String, Value)> {
    if let Some(wanted) = context["toolCalls"].as_array() {
        let call = |call: &Value| (format!("mcp__s__{}", call["name"].as_str().unwrap()), call["arguments"].clone());
        return wanted.iter().map(call).collect();
    }
    let request = puppet.model.request(0);
    let tools = request.body["tools"].as_array().unwrap().iter().map(|tool| &tool["function"]);
    let tools: Vec<_> = tools.filter(|tool| tool["name"].as_str().unwrap().starts_with("mcp__")).collect();
    let call = |tool: &&Value| {
        let name = tool["name"].as_str().unwrap();
        let arguments = match name.strip_prefix("mcp__s__").unwrap() {
            "add_numbers" => json!({"a": 2, "b": 3}),
            "valid_tool" => json!({"region": "north"}),
            "read_resource" => json!({"uri": "file:///path/to/file%20name.txt"}),
            echo if echo.ends_with("echo") => json!({"schema": tools[0]["parameters"]}),
            _ => json!({}),
        };
        (name.to_owned(), arguments)
    };
    tools.iter().map(call).collect()
}
