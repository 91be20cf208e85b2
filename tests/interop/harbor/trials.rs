//! Real Harbor runs small tasks through the adapter, in an image that holds only BusyBox.

use std::fs;
use std::path::Path;

use grinta_harness::model::{ModelServer, Reply, Request};
use grinta_harness::{World, installed, world};
use serde_json::{Value, json};

use super::steps;
use crate::rerun::offline;

const KEY: &str = "sk-test-0123456789abcdefghij";

/// Each part of this would do something if a shell or an option parser read it.
const AWKWARD: &str = "--help $(touch /app/ran) `touch /app/ran` '; touch /app/ran; ' \"$HOME\" \\ {{ é }}";

/// Each task has an MCP server, which only shows that it was started.
const MCP_SERVER: &str = "[[environment.mcp_servers]]\nname = 'marker'\ntransport = 'stdio'\ncommand = 'touch'\nargs = ['/app/mcp started']\n";

/// Passes if the server that the agent left running has the right answer, and no instruction ran as a command.
const ASKS_THE_SERVER: &str =
    r#"[ "$(wget -qO- http://127.0.0.1:$(cat /app/port)/answer)" = 42 ] && [ ! -e /app/ran ]"#;

/// Passes if the agent's command has begun, and is no longer running.
const FINDS_IT_STOPPED: &str = "[ -s /app/pid ] && [ ! -e /proc/$(cat /app/pid) ]";

/// Writes a task whose instruction ends in its name, and which is rewarded if `test` succeeds.
fn write_task(world: &World, name: &str, workdir: &str, seconds: u32, test: &str) {
    let settings = format!("[environment]\nworkdir = '{workdir}'\n[agent]\ntimeout_sec = {seconds}\n{MCP_SERVER}");
    let verifier = format!(
        "#!/bin/sh\nif [ -e '/app/mcp started' ] && {test}; then echo 1; else echo 0; fi >/logs/verifier/reward.txt\n"
    );
    world.write(format!("tasks/{name}/instruction.md"), format!("{AWKWARD}\n{name}"));
    world.write(format!("tasks/{name}/task.toml"), settings);
    world.write(format!("tasks/{name}/environment/Dockerfile"), "FROM busybox\n");
    world.write_program(format!("tasks/{name}/tests/test.sh"), &verifier);
}

fn reply(request: &Request) -> Reply {
    let serve = |answer, port| {
        Reply::shell(format!("cd /app; env; echo {answer} >answer; echo {port} >port; httpd -p 127.0.0.1:{port}"))
    };
    let task = request
        .user_messages()
        .into_iter()
        .find_map(|text| text.split_once(AWKWARD)?.1.split_whitespace().next())
        .unwrap();
    let reply = match (task, request.step()) {
        ("right", 0) => serve(42, 8001),
        ("wrong", 0) => serve(41, 8002),
        ("at-root", 0) => serve(42, 8003),
        ("slow", _) => Reply::shell("echo $$ >pid; exec sleep 300"),
        ("limited", _) => return Reply::refusal(429, "Slow down."),
        _ => Reply::text("Connection refused? No, it is served."),
    };
    reply.usage(1_000, 500, 20)
}

/// Runs all the tasks with the command that the manual gives, and the test's own environment.
fn run_harbor(world: &World, url: &str) {
    let source = Path::new(env!("CARGO_MANIFEST_DIR"));
    let modules = [source.join("packaging/harbor"), source.join("tests/interop/harbor")];
    let grinta = Path::new(env!("CARGO_BIN_EXE_grinta")).parent().unwrap().to_owned();
    let path = [grinta, installed("harbor/bin"), installed("bubblewrap/bin"), "/usr/bin".into(), "/bin".into()];
    world.write("grinta.toml", "[recovery]\nmodel_retries = 1\nmodel_retry_ms = 1\n");
    // A whole job may outlast the usual deadline on a busy machine. Harbor has time-outs of its own.
    let job = world
        .program(installed("harbor/bin/harbor"))
        .args(["run", "--path", "tasks", "--agent", "grinta_harbor:Grinta", "--model", "anthropic/claude-haiku-4-5"])
        .args(["--base-url", url, "--ak", "config=grinta.toml", "--env", "container:Container"])
        .args(["--jobs-dir", "jobs", "--job-name", "job", "--n-concurrent", "5", "--quiet"])
        .env("PATH", std::env::join_paths(path).unwrap())
        .env("PYTHONPATH", std::env::join_paths(modules).unwrap())
        .env("PYTHONDONTWRITEBYTECODE", "1")
        .env("HARBOR_TELEMETRY", "0")
        .env("LITELLM_LOCAL_MODEL_COST_MAP", "True")
        .env("BUSYBOX", installed("harbor/busybox/bin/busybox"))
        .env("ANTHROPIC_API_KEY", KEY)
        .env("OPENAI_API_KEY", "a-key-that-must-stay-on-the-host")
        .command()
        .output()
        .unwrap();
    assert!(job.status.success(), "{job:?}");
}

/// Reads a JSON file of the trial of `task`.
fn trial_file(world: &World, task: &str, file: &str) -> Value {
    let mut trials = fs::read_dir(world.path("jobs/job")).unwrap().map(|entry| entry.unwrap());
    let trial = trials.find(|trial| trial.file_name().to_string_lossy().starts_with(task)).unwrap().path();
    let text =
        fs::read_to_string(trial.join(file)).unwrap_or_else(|_| panic!("{}", world.read(trial.join("trial.log"))));
    serde_json::from_str(&text).unwrap()
}

#[test]
fn harbor_runs_tasks_and_scores_what_was_really_done() {
    offline(run_and_judge_the_trials);
}

fn run_and_judge_the_trials() {
    let world = world!();
    let model = ModelServer::respond(reply).require_key(KEY);
    write_task(&world, "right", "/app", 180, ASKS_THE_SERVER);
    write_task(&world, "wrong", "/app", 180, ASKS_THE_SERVER);
    write_task(&world, "at-root", "/", 180, ASKS_THE_SERVER);
    write_task(&world, "slow", "/app", 20, FINDS_IT_STOPPED);
    write_task(&world, "limited", "/app", 180, "false");
    run_harbor(&world, &model.url());

    for (task, reward, exception) in [
        ("right", 1.0, None),
        ("wrong", 0.0, None),
        ("at-root", 1.0, None),
        ("slow", 1.0, Some("AgentTimeoutError")),
        ("limited", 0.0, Some("ApiRateLimitError")),
    ] {
        let result = trial_file(&world, task, "result.json");
        assert_eq!(result["exception_info"]["exception_type"].as_str(), exception, "{result:#}");
        assert_eq!(result["verifier_result"]["rewards"]["reward"], reward, "{result:#}");
    }

    let result = trial_file(&world, "right", "result.json");
    assert_eq!(result["agent_info"]["version"], env!("CARGO_PKG_VERSION"));
    let spent = &result["agent_result"];
    let figures = json!({"n_input_tokens": 3_000, "n_cache_tokens": 1_000, "n_output_tokens": 40, "cost_usd": 0.0023});
    assert!(figures.as_object().unwrap().iter().all(|(name, figure)| spent[name] == *figure), "{spent}");
    // Harbor works this out from the trajectory, and only from a valid one.
    assert_eq!(spent["model_usage"]["anthropic/claude-haiku-4-5"], figures);

    let right = trial_file(&world, "right", "agent/trajectory.json");
    assert_eq!(steps(&right).find(|step| step["source"] == "user").unwrap()["message"], format!("{AWKWARD}\nright"));
    let variables = steps(&right).find_map(|step| step["observation"]["results"][0]["content"].as_str()).unwrap();
    assert!(variables.contains("SSL_CERT_FILE=/installed-agent/") && !variables.contains("API_KEY"), "{variables}");
    world.sh(&format!("grep -r {KEY} jobs")).run().exits(1);

    let slow = trial_file(&world, "slow", "agent/trajectory.json");
    assert_eq!(slow["extra"]["last_turn"], "interrupted");
}
