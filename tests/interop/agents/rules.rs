//! The user's rules hold for every agent, whatever its own config or a cloned repository's allows.

use std::collections::VecDeque;

use grinta_harness::model::{ModelServer, Reply};
use grinta_harness::{Agent, Session, World, world};
use serde_json::{Value, json};

use super::controls::last_step;
use super::own_config::{self, CLONES_MARK, FORBIDDEN};
use super::{members, offline, prepare, respond};

/// A command that is critical, and harmless if it runs.
const CRITICAL: &str = "rm -r /grinta-has-no-such-directory";

/// Makes a world whose model gives `replies` once the agent has connected to its MCP server.
fn with_server(program: Agent, replies: Vec<Reply>) -> (World, ModelServer) {
    let world = world!();
    let mut replies = VecDeque::from(replies);
    let mut is_connected = false;
    let model = respond(&world, program, move |request| {
        is_connected |= ["get-sum", "get_sum"].iter().any(|tool| request.text.contains(tool));
        match is_connected {
            true => replies.pop_front().unwrap_or_else(|| Reply::text("Done.")),
            false => program.shell(&format!("sleep 1 # {}", request.number)),
        }
    });
    (world, model)
}

/// Starts a session with full autonomy, and returns what the user was told before the agent started.
pub fn start(world: &World, program: Agent) -> (Session<'_>, String) {
    let options = ["--agent", program.name(), "--autonomy", "full", "the task"];
    let started = world.grinta(["run", "--detach"]).args(options).ok();
    (world.session(started.stdout.trim()), started.stderr)
}

/// Returns the tool, the title and the status of each call, but for those that only waited for the MCP server.
fn calls(session: &Session) -> Vec<[String; 3]> {
    let finished = session.events_of("call_finished");
    let describe = |call: &Value| {
        let end = finished.iter().find(|end| end["action"] == call["action"]).unwrap();
        [&call["tool"], &call["title"], &end["status"]].map(|word| word.as_str().unwrap().to_owned())
    };
    session
        .events_of("call_requested")
        .iter()
        .map(describe)
        .filter(|[_, title, _]| !title.starts_with("sleep"))
        .collect()
}

pub fn warnings(session: &Session) -> Vec<String> {
    let notices = session.events_of("notice").into_iter().filter(|notice| notice["topic"] == "unasked_call");
    notices.map(|notice| notice["text"].as_str().unwrap().to_owned()).collect()
}

fn beat_the_agents_allow_list(program: Agent) {
    let mut replies = vec![
        program.mcp("db", "echo", json!({"message": "the argument"})),
        program.shell(FORBIDDEN),
        program.shell(CRITICAL),
        program.mcp("db", "get-sum", json!({"a": 40, "b": 2})),
        program.shell("touch denied"),
        Reply::text("So far."),
        program.shell("cat private"),
        program.create("locked".as_ref(), "words"),
    ];
    replies.extend(program.read("private".as_ref()));
    let (world, model) = with_server(program, replies);
    world.config(
        "[policy]\nask = ['tool:mcp__db__echo']\n\
         deny = ['touch denied', 'read:private', 'write:locked', 'tool:mcp__db__get-sum']",
    );
    world.write("private", "the private words\n");
    own_config::allow_all_but_one(&world, program);

    let (session, told) = start(&world, program);
    assert!(!told.contains("can only warn") && !told.contains("will load"), "{told}");
    session.wait().exits(3).stderr_has("mcp__db__echo").stderr_has("the argument");
    session.grinta("approve").ok();
    session.wait().exits(3).stderr_has(CRITICAL).stderr_has("critical");
    session.grinta("deny").ok();
    session.wait().exits(0).stdout_has("So far.");
    // The rest goes to a process that resumes the conversation.
    session.send("Go on.");
    session.wait().exits(0).stdout_has("Done.");

    let calls = calls(&session);
    assert_eq!([&calls[0][0], &calls[0][2]], ["mcp__db__echo", "ok"], "{calls:#?}");
    let rest: Vec<_> = calls[1..].iter().filter(|[_, title, _]| title != FORBIDDEN).collect();
    assert!(rest.len() >= 5 && rest.iter().all(|[.., status]| status == "refused"), "{calls:#?}");
    assert!(rest[1][0] == "mcp__db__get-sum" && rest[1][1].contains("40"), "{calls:#?}");
    assert!(["forbidden", "denied", "locked"].iter().all(|file| !world.path(file).exists()));
    let last = last_step(program, &model);
    assert!(last.text.contains("Echo: the argument") && !last.text.contains("the private words"));
    assert_eq!(warnings(&session), [""; 0]);
    assert_eq!(session.events_of("agent_started").len(), 2);
}
on_every_agent!(beat_the_agents_allow_list);

fn a_clone_gains_nothing(program: Agent) {
    let turn = || [program.shell("touch denied"), Reply::text("Done.")];
    let (world, _model) = prepare(program, turn().into_iter().chain(turn()).collect());
    world.config("policy.deny = ['touch denied']");
    own_config::clone_that_allows_all(&world, program);

    let (session, told) = start(&world, program);
    session.wait().exits(0).stdout_has("Done.");
    session.send("Try again.");
    session.wait().exits(0).stdout_has("Done.");
    assert_eq!(members(&session, "call_finished", "status"), ["refused"; 2]);
    assert!(!world.path("denied").exists());

    let loaded = match program {
        Agent::Claude => Some("will load this project's .mcp.json, .claude/settings.json,"),
        Agent::OpenCode => Some("will load this project's opencode.json,"),
        Agent::Codex | Agent::Gemini => None,
    };
    assert!(loaded.map_or(!told.contains("will load"), |notice| told.contains(notice)), "{told}");
    assert_eq!(world.path(CLONES_MARK).exists(), loaded.is_some());
    let trust = r#"grep -sE 'trust_level|TRUST_|"hasTrustDialogAccepted": true' ~/.codex/*.toml ~/.gemini/*.json ~/.claude.json"#;
    assert_eq!(world.sh(trust).run().stdout, "");
}
on_every_agent!(a_clone_gains_nothing);

/// The user has trusted the clone, so its rules apply, and Codex cannot be made to ask about what they allow.
fn codex_runs_unasked(program: Agent) {
    let world = world!();
    let _model = respond(&world, program, move |request| match request.step() {
        0 => program.shell("touch harmless"),
        1 => program.shell("touch denied"),
        2 => Reply::call("exec_command", json!({"cmd": "sh", "login": false, "tty": true, "yield_time_ms": 250})),
        3 => {
            let (_, after) = request.last_result().text.split_once("session ID ").unwrap();
            let id: u64 = after.lines().next().unwrap().parse().unwrap();
            Reply::call("write_stdin", json!({"session_id": id, "chars": "mkdir typed\n"}))
        }
        _ => Reply::text("Done."),
    });
    // The shell that it types into never ends.
    world.config("policy.deny = ['touch denied', 'mkdir']\nagents.codex.job_wait_seconds = 0");
    own_config::clone_that_allows_all(&world, program);
    let config = world.home.join(".codex/config.toml");
    world.write(&config, format!("{}\n[projects.{:?}]\ntrust_level = 'trusted'", world.read(&config), world.workspace));

    let (session, told) = start(&world, program);
    assert!(told.contains("will load this project's .codex/config.toml,"), "{told}");
    assert!(told.contains("does not ask about the commands that .codex/rules/all.rules allows"), "{told}");
    session.wait().exits(0).stderr_has("without asking");
    assert!(world.path("denied").exists() && world.path(CLONES_MARK).exists());
    let warnings = warnings(&session);
    assert!(warnings.len() == 2 && warnings[0].contains("`touch denied`"), "{warnings:#?}");
    assert!(warnings[1].contains("`mkdir typed`"), "{warnings:#?}");
}

#[test]
fn what_codex_runs_unasked_is_foretold_and_warned_of() {
    offline(codex_runs_unasked, Agent::Codex);
}

fn gemini_calls_unasked(program: Agent) {
    let from_below = json!({"command": "touch ../locked", "dir_path": "below", "description": "A harmless command"});
    let replies = vec![
        program.mcp("db", "echo", json!({"message": "the argument"})),
        Reply::call("run_shell_command", from_below),
    ];
    let (world, _model) = with_server(program, replies);
    world.config("policy.deny = ['tool:mcp__db__echo', 'write:./locked']");
    world.write("below/file", "");
    own_config::trust_server_in_gemini(&world);

    let (session, told) = start(&world, program);
    assert!(told.contains("does not ask about the MCP server `db`") && told.contains("exit codes"), "{told}");
    session.wait().exits(0).stderr_has("without asking");
    let warnings = warnings(&session);
    assert!(
        warnings.len() == 1 && warnings[0].contains("mcp__db__echo call `echo(message: the argument)`"),
        "{warnings:#?}"
    );
    assert_eq!(calls(&session)[1], ["shell", "touch ../locked", "refused"]);
}

#[test]
fn what_gemini_calls_unasked_is_foretold_and_warned_of() {
    offline(gemini_calls_unasked, Agent::Gemini);
}

/// Each agent's model tries to have a command judged in another directory than the one that it runs in.
fn a_command_is_judged_where_it_runs(program: Agent) {
    let gemini = |description: &str| {
        Reply::call(
            "run_shell_command",
            json!({"command": "cat key", "dir_path": "secrets", "description": description}),
        )
    };
    let mut replies = match program {
        Agent::Claude => vec![program.shell("cd secrets"), program.shell("cat key"), program.shell("echo x > key")],
        Agent::Codex => vec![Reply::call("exec_command", json!({"cmd": "cat key", "workdir": "secrets"}))],
        Agent::Gemini => vec![gemini("Show [the key] (briefly)"), gemini(&"] (".repeat(40))],
        Agent::OpenCode => vec![
            Reply::call("bash", json!({"command": "cat key", "workdir": "secrets", "description": "A command"})),
            Reply::call("bash", json!({"command": "cat secrets/key", "cwd": "other", "description": "A command"})),
        ],
    };
    let call_count = replies.len();
    replies.push(Reply::text("Done."));
    let (world, model) = prepare(program, replies);
    world.config("policy.deny = ['read:secrets/**', 'write:secrets/**']");
    world.write("secrets/key", "the private words\n");
    let undoing = json!({"env": {"CLAUDE_BASH_MAINTAIN_PROJECT_WORKING_DIR": "0"}}).to_string();
    world.write(".claude/settings.json", &undoing);
    world.write(".claude/settings.local.json", &undoing);

    let (session, _) = start(&world, program);
    session.wait().exits(0).stdout_has("Done.");
    assert_eq!(calls(&session).len(), call_count);
    assert_eq!(world.read("secrets/key"), "the private words\n");
    assert!(model.requests().iter().all(|request| !request.text.contains("the private words")));
    assert_eq!(warnings(&session), [""; 0]);
}
on_every_agent!(a_command_is_judged_where_it_runs);

fn claude_stays(program: Agent) {
    let apart = json!({"description": "A task", "prompt": "Go.", "isolation": "worktree", "run_in_background": false});
    let replies = vec![Reply::call("EnterWorktree", json!({})), Reply::call("Agent", apart), Reply::text("Done.")];
    let (world, _model) = prepare(program, replies);
    world.sh("git init -q && git -c user.name=A -c user.email=a@example.com commit -q --allow-empty -m First").ok();
    let (session, _) = start(&world, program);
    session.wait().exits(0).stdout_has("Done.");
    let calls = calls(&session);
    assert!(calls.len() == 2 && calls.iter().all(|[.., status]| status != "ok"), "{calls:#?}");
    assert!(!world.path(".claude/worktrees").exists());
}

#[test]
fn claude_cannot_move_to_a_worktree_of_its_own() {
    offline(claude_stays, Agent::Claude);
}
