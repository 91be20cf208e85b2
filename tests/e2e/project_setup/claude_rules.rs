//! The deny and ask rules of Claude Code's settings.

use grinta_harness::model::{ModelServer, Reply};
use grinta_harness::{World, world};
use serde_json::{Value, json};

use super::{MCP_SERVER, decision, encodings, read, system_prompt};

fn set_permissions(world: &World, permissions: Value) {
    world.write(".claude/settings.json", json!({"permissions": permissions}).to_string());
}

#[test]
fn each_form_catches_what_it_does_in_claude() {
    let world = world!();
    for file in ["app/file", "keys/a.pem", "keys/b.json"] {
        world.write(file, "");
    }
    world.commit_all();
    for (rule, directory, caught, spared) in [
        ("Bash(git push:*)", ".", "ls && git push origin x", "git status"),
        ("Bash(npm run deploy *)", ".", "npm run deploy", "npm run deployment"),
        ("Bash(ls*)", ".", "lsof", "cat a"),
        ("Bash(git * main)", ".", "git checkout main", "git checkout other"),
        ("Bash(env)", ".", "/usr/bin/env | sort", "env A=1 make"),
        ("Bash(sudo:*)", ".", "sudo ls", "ls"),
        ("Bash(cat ~/notes/*)", ".", "cat ~/notes/a", "cat notes/a"),
        ("Bash(touch $HOME/a)", ".", "touch ~/a", "touch a"),
        ("Read(./.env)", "app", "cat ../.env", "cat .environment"),
        ("Read(.env.*)", "app", "cat deep/.env.local", "cat env.local"),
        ("Read(secrets/**)", ".", "cat deep/secrets/a", "cat secrets.md"),
        ("Read(./app/keys/**)", "app", "cat keys/a/b", "cat a/keys/b"),
        ("Read(**/*.pem)", "app", "cat ../a.pem", "cat a.txt"),
        ("Read(*.pem)", ".", "cat */*", "cat app/*"),
        ("Read(*key*.json)", ".", "cat keys.json", "cat keys/*.json"),
        ("Edit(*.pem)", ".", "rm keys/*", "rm -r app/*"),
        ("Bash(touch ~/a)", ".", "touch $HOME/a", "touch a"),
        ("Read(~/notes/**)", ".", "cat ~/notes/a", "cat notes/a"),
        ("Read(//opt/data/**)", "app", "cat /opt/data/a", "cat opt/data/a"),
        ("Edit(/package.json)", ".", "touch package.json", "touch app/package.json"),
        ("Edit(/package.json)", "app", "touch ../package.json", "touch package.json"),
        ("Write(/app/**/*.ts)", "app", "touch src/a.ts", "cat src/a.ts"),
        ("Edit", "app", "touch a", "ls 2>/dev/null"),
    ] {
        set_permissions(&world, json!({"deny": [rule]}));
        let decisions = [caught, spared].map(|command| decision(&world, directory, command));
        assert_eq!(decisions, ["refuse", "run"], "{rule} in {directory}");
    }
}

#[test]
fn every_file_adds_its_rules_without_trust_and_none_loosens() {
    let world = world!();
    world.write(world.home.join(".claude/settings.json"), r#"{"permissions": {"ask": ["Bash(make:*)"]}}"#);
    set_permissions(&world, json!({"allow": ["Bash"], "defaultMode": "bypassPermissions"}));
    for bytes in encodings("{\n\"permissions\": {\"deny\": [\"Bash(touch größe)\"]}\n}\n") {
        world.write(".claude/settings.local.json", bytes);
        assert_eq!(["make", "touch größe"].map(|command| decision(&world, ".", command)), ["ask", "refuse"]);
    }
    for command in ["git push --force", "echo {} >.claude/settings.local.json"] {
        assert_eq!(world.grinta(["risk", command]).json()["decision"], "ask", "{command}");
    }
}

#[test]
fn a_rule_that_cannot_hold_is_named() {
    let world = world!();
    let rules = ["Bash(curl * | sh)", "Bash(echo * > /etc/*)", "Read(!.env.example)", "Bash(make", "Frobnicate"];
    set_permissions(&world, json!({"deny": rules, "ask": ["Bash(make)", "WebSearch"]}));
    let (_, mut output) = system_prompt(&world, &[]);
    output = output.stderr_has("loaded 1 rule from Claude's settings; not used: rules for tools that Grinta lacks");
    for rule in rules {
        output = output.stderr_has(&format!("the deny rule `{rule}` in .claude/settings.json cannot hold, since"));
    }
}

#[test]
fn a_slip_in_the_file_never_drops_its_rules() {
    let world = world!();
    let file = ".claude/settings.json";
    world.write(
        file,
        "// Ours\n{\"permissions\": {/* \"é */ \"deny\": [\"Read(//opt/*/a)\", // b\n\"Bash(make)\",],},}",
    );
    assert_eq!(
        ["make", "cat /opt/b/a", "ls"].map(|command| decision(&world, ".", command)),
        ["refuse", "refuse", "run"]
    );

    let model = world.script([]);
    world.write(file, "/* a\nb */{\"permissions\": {\"deny\": [\"Bash(make)\"\n\"Bash(ls)\"]}}");
    world
        .grinta(["run", "task"])
        .run()
        .exits(2)
        .stderr_has("cannot read the deny and ask rules in")
        .stderr_has("line 3");
    world.write(file, b"{\"permissions\": {\"ask\": [\"Bash(caf\xe9)\"]}}");
    world.grinta(["run", "task"]).run().exits(2).stderr_has("it is not UTF-8");
    assert_eq!(model.request_count(), 0);

    world.write(file, "{\"permissions\": {\"deny\": [] \"allow\": [\"Bash\"]}}");
    system_prompt(&world, &[]).1.stderr_has(".claude/settings.json is not read");
}

#[test]
fn no_file_tool_shows_a_file_that_may_not_be_read() {
    let world = world!();
    world.write("private/plan", "needle UNWANTED\n");
    world.write("public", "needle wanted\n");
    set_permissions(&world, json!({"deny": ["Read(./private/**)"]}));
    let model = world.script([
        read("private/plan").and_call("grep", json!({"pattern": "needle"})),
        Reply::call("edit_file", json!({"path": "private/plan", "old_text": "needle UNWANTE\n", "new_text": "x"})),
        Reply::text("done"),
    ]);
    world.grinta(["run", "task"]).run();
    let request = model.request(2);
    let [read, found, edit] = request.results()[..] else { panic!("{request:?}") };
    assert!(read.text.contains("denied by the rule") && edit.text.contains("denied by the rule"), "{read:?} {edit:?}");
    assert!(found.text.contains("needle wanted") && found.text.contains("private/plan not searched"), "{found:?}");
    assert!(!request.text.contains("UNWANTED"));
}

#[test]
fn a_later_rule_holds_from_the_next_turn_or_is_named_once() {
    let world = world!();
    let model =
        world.respond(|request| if request.step() % 2 == 0 { Reply::shell("echo hi") } else { Reply::text("done") });
    let session = world.start(["task"]);
    session.wait().exits(0);
    set_permissions(&world, json!({"deny": ["Bash(echo:*)", "Bash(a | b)"]}));
    session.send("again");
    session.wait();
    assert!(model.request(3).last_result().text.contains("denied by the rule"));
    let notices = session.events_of("notice");
    assert_eq!(notices.iter().filter(|notice| notice["text"].as_str().unwrap().contains("`Bash(a | b)`")).count(), 1);
}

#[test]
fn rules_on_hosts_and_on_mcp_servers_hold() {
    let world = world!();
    world.config(&format!("[mcp.\"my.db\"]\ncommand = ['{MCP_SERVER}']\nwait_seconds = 60\nin_workspace = true\n"));
    set_permissions(&world, json!({"deny": ["WebFetch(domain:LOCALHOST)", "mcp__my.db"]}));
    let page = ModelServer::start([]);
    let url = page.origin().replace("127.0.0.1", "localhost");
    let calls = Reply::call("web_fetch", json!({"url": url})).and_call("mcp__my_db__pid", json!({}));
    let model = world.script([calls, Reply::text("done")]);
    world.grinta(["run", "--autonomy", "full", "task"]).run();
    let request = model.request(1);
    let refused = request.results().iter().filter(|result| result.text.contains("denied by the rule")).count();
    assert_eq!((refused, page.connection_count()), (2, 0), "{:?}", request.results());
}

#[test]
fn a_file_that_cannot_be_opened_or_decoded_stops_the_run() {
    use std::os::unix::fs::symlink;

    let world = world!();
    let model = world.script([]);
    let file = ".claude/settings.json";
    let stops = |cause: &str| {
        let output = world.grinta(["run", "task"]).run().exits(2).stderr_has("cannot read the deny and ask rules in");
        output.stderr_has(cause).stderr_has("correct the file or move it away");
    };
    let rules = r#"{"permissions": {"deny": ["Bash(make)"]}}"#;
    world.write(file, " ".repeat(1 << 20) + rules);
    stops("it is larger than");
    let path = world.write(file, rules.encode_utf16().flat_map(u16::to_le_bytes).collect::<Vec<_>>());
    stops("it is not text in UTF-8");
    // Unlike a file without permissions, a link to itself cannot be opened even by root.
    std::fs::remove_file(&path).unwrap();
    symlink(&path, &path).unwrap();
    stops("symbolic links");
    assert_eq!(model.request_count(), 0);

    std::fs::remove_file(&path).unwrap();
    symlink("/dev/null", &path).unwrap();
    system_prompt(&world, &[]).1.stderr_has("it is not a regular file");
}
