//! Every command works on the far machine, with that machine's paths, config, keys and environment.

use std::collections::BTreeSet;
use std::io::{BufRead, BufReader, Write};
use std::process::Stdio;

use grinta_harness::model::{Reply, red_square};
use serde_json::{Value, json};

use super::Machines;

#[test]
fn a_session_gets_the_far_login_and_nothing_of_the_near_one() {
    let machines = Machines::new();
    let Machines { near, far, .. } = &machines;
    let _model = far.script([Reply::shell("{ env; umask; pwd; } >seen"), Reply::text("looked")]);
    near.config("[model]\nname = \"nobody/nothing\"\n");
    near.set_env("NEAR_TOKEN", "only-on-the-laptop");

    machines.at_work("run", ["look around"]).umask(0o077).ok().stdout_has("looked");
    let seen = far.read("seen");
    assert!(seen.contains("SIDE=far\n") && seen.ends_with(&format!("0027\n{}\n", far.workspace.display())), "{seen}");
    assert!(!seen.contains("only-on-the-laptop") && !seen.contains(near.root().to_str().unwrap()), "{seen}");

    let from_variable = near.grinta(["exec", "--", "pwd"]).env("GRINTA_HOST", "devbox").ok();
    assert_eq!(from_variable.stdout.trim(), far.home.to_str().unwrap());
    let only_near = machines.grinta(["run", "-C", near.workspace.to_str().unwrap(), "task"]).run();
    only_near.exits(2).stderr_has("on devbox: cannot work in");
    machines.assert_no_near_daemon();
}

#[test]
fn a_picture_is_read_near_and_a_slash_command_far() {
    let machines = Machines::new();
    let Machines { near, far, .. } = &machines;
    let model = far.script([Reply::text("it is red")]);
    near.write("square.png", red_square());
    near.write(".claude/commands/colour.md", "This is the near file.");
    far.write(".claude/commands/colour.md", "Name the colour of $ARGUMENTS.");

    machines.at_work("run", ["--image", "square.png", "/colour the square"]).ok().stdout_has("it is red");
    let request = &model.requests()[0];
    assert_eq!(request.pictures().len(), 1);
    assert!(request.text.contains("Name the colour of the square."));
}

#[test]
fn each_command_of_the_help_works_there() {
    let machines = Machines::new();
    let Machines { near, far, .. } = &machines;
    far.write(".grinta.toml", "");
    far.set_git_identity();
    far.sh("git init -q -b main && git add . && git commit -qm first").ok();
    let calls = [Reply::shell("echo one >one"), Reply::shell("echo two >two")];
    let mut replies = calls.into_iter();
    let _model = far.respond(move |_| replies.next().unwrap_or_else(|| Reply::text("done")));

    let mut tried = BTreeSet::new();
    let mut check = |line: &str, code, printed: &str| {
        tried.insert(line.split(' ').next().unwrap().to_owned());
        let output = machines.grinta(line.split(' ')).stdin("sk-typed-on-the-laptop").run().exits(code);
        assert!([&output.stdout, &output.stderr].iter().any(|text| text.contains(printed)), "{printed:?} in {output}");
    };
    check("daemon status", 1, "`grinta --host devbox daemon start`");
    check("daemon start", 0, &far.state_dir.display().to_string());
    check("trust -C work --yes", 0, "is trusted");
    check("auth openai", 0, "in ~/.config/grinta/credentials.toml");
    check("secrets -C work", 0, "openai-key");
    check("risk -C work reboot", 0, "critical");
    check("run -C work --worktree --name task --autonomy conservative write", 3, "`grinta --host devbox approve");
    check("approve task", 0, "approved: shell");
    check("wait task", 3, "echo two");
    check("deny task", 0, "denied: shell");
    check("wait task", 0, "done");
    check("send task more", 0, "queued as message");
    check("wait task", 0, "done");
    check("doctor -C work", 0, "✓ model");
    check("mcp -C work", 0, "No MCP server is configured");
    check("ls", 0, "task");
    check("show task", 0, "finished");
    check("events task", 0, "echo one");
    check("export task", 0, "echo one");
    check("checkpoints task", 0, "start");
    check("diff task", 0, "+one");
    check("cost task", 0, "compatible/");
    check("set task --autonomy full", 0, "full autonomy");
    check("compact task", 0, "");
    check("wait task", 0, "");
    check("retry task", 1, "nothing to retry");
    check("merge task", 0, "merged into main");
    check("rewind task start --files --yes", 0, "To undo this: grinta --host devbox rewind");
    check("queue pause", 0, "paused until `grinta --host devbox queue resume`");
    check("run --foreground task", 2, "cannot use devbox");
    check("exec -C work --detach --name nap -- sleep 300", 0, "");
    let nap = far.wait_for_process("sleep 300");
    let before = far.daemon();
    check("daemon restart", 0, "pid");
    assert!(!before.is_alive() && nap.is_alive());
    check("ps", 0, "sleep 300");
    check("health", 0, "1 active");
    check("interrupt nap", 0, "");
    check("stop nap", 0, "stopped");
    check("exec -C work --name greeting -- echo hello", 0, "hello");
    check("attach greeting", 0, "hello");
    check("rm greeting", 0, "removed");
    check("prune --dry-run", 0, "would remove 0");
    check("drill", 0, "✓");
    check("completions bash", 0, "--host");
    check("daemon stop", 0, "stopped the daemon");
    assert!(!far.daemon_listens() && !nap.is_alive());
    assert_eq!(far.read("one"), "one\n");
    machines.assert_no_near_daemon();

    let help = near.grinta(["--help"]).ok().stdout;
    let listed = help.lines().skip_while(|line| *line != "Commands:").skip(1).take_while(|line| !line.is_empty());
    let names = listed.filter_map(|line| line.strip_prefix("  ")?.split(' ').next().filter(|name| !name.is_empty()));
    assert_eq!(names.filter(|name| !tried.contains(*name)).collect::<Vec<_>>(), ["acp", "help"]);
}

#[test]
fn an_editor_works_in_a_far_directory() {
    let machines = Machines::new();
    let _model = machines.far.script([Reply::text("hello from afar")]);
    let mut acp = machines.grinta(["acp"]).command().stdin(Stdio::piped()).stdout(Stdio::piped()).spawn().unwrap();
    let mut input = acp.stdin.take().unwrap();
    let mut lines = BufReader::new(acp.stdout.take().unwrap()).lines();
    let mut ask = |method: &str, params: Value| {
        writeln!(input, "{}", json!({"jsonrpc": "2.0", "id": method, "method": method, "params": params})).unwrap();
        let mut messages = lines.by_ref().map(|line| serde_json::from_str::<Value>(&line.unwrap()).unwrap());
        messages.find(|message| message["id"] == method).unwrap()["result"].take()
    };

    ask("initialize", json!({"protocolVersion": 1}));
    let id = ask("session/new", json!({"cwd": machines.far.workspace, "mcpServers": []}))["sessionId"].take();
    let end = ask("session/prompt", json!({"sessionId": id, "prompt": [{"type": "text", "text": "hello"}]}));
    assert_eq!(end["stopReason"], "end_turn");
    assert_eq!(machines.far.latest_session().id, id);
    drop(input);
    assert!(acp.wait().unwrap().success());
}
