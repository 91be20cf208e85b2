//! Secrets reach no request, journal, output file, log or client. All of them here are made up.

use grinta_harness::model::{ModelServer, Reply};
use grinta_harness::{World, world};
use serde_json::json;

use super::{assert_absent, assert_nowhere_under};

const IN_ENVIRONMENT: &str = "env-secret-5f4dcc3b5aa7";
const IN_DOTENV: &str = "dotenvsecretwithoutdigits";
const IN_URL: &str = "url-pw-e99a18c4";
const SECRETS: [&str; 3] = [IN_ENVIRONMENT, IN_DOTENV, IN_URL];
const KEY_LINE: &str = "MIIEvQIBADANBgkqhkiG9w0BAQEFAASCBKcwggSjAgEAAoIBAQC7VJTUt9Us8cKj";

fn secretive_world() -> World {
    let world = world!();
    world.set_env("SERVICE_TOKEN", IN_ENVIRONMENT);
    world.set_env("HARMLESS_NAME", format!("--with={IN_ENVIRONMENT}"));
    world.write(".env", dotenv(1));
    world
}

fn dotenv(port: u16) -> String {
    format!("APP_SECRET={IN_DOTENV}\nDATABASE_URL=postgres://app:{IN_URL}@db/app\nPORT={port}\n")
}

/// Checks the requests, what clients print, and the state directory but for the checkpoints, which must be exact.
#[track_caller]
fn assert_kept(world: &World, model: &ModelServer, secrets: &[&str]) {
    for request in model.requests() {
        assert_absent(&format!("{:?}", request.body), secrets, "a request");
    }
    for part in ["sessions", "logs", "process-lineage"] {
        assert!(assert_nowhere_under(&world.state_dir.join(part), secrets) > 0, "{part} is empty");
    }
    let session = world.latest_session();
    assert_absent(&format!("{:?}{}", session.events(), session.grinta("export").ok().stdout), secrets, "a client");
}

#[test]
fn what_shell_terminal_read_and_grep_print_is_masked_everywhere() {
    let world = secretive_world();
    let print = "cat .env; echo $SERVICE_TOKEN";
    let model = world.script([
        Reply::shell(format!("{print}; echo user:$SERVICE_TOKEN | base64")),
        Reply::call("read_file", json!({"path": ".env"})),
        Reply::call("grep", json!({"pattern": "SECRET|URL", "path": ".env"})),
        Reply::call(
            "terminal",
            json!({"action": "open", "command": format!("{print}; echo end; cat"), "wait_for": "end"}),
        ),
        Reply::text(format!("I was told {IN_ENVIRONMENT}")).split_every(3),
    ]);
    let run = world.grinta(["run", "--json", &format!("use {IN_ENVIRONMENT}")]).ok();
    let last = model.request(4);
    for result in last.results() {
        assert!(result.text.contains("APP_SECRET=[masked:APP_SECRET]"), "{}", result.text);
    }
    assert_eq!(last.results()[0].text.matches("[masked:SERVICE_TOKEN]").count(), 2);
    assert_absent(&run.stdout, &SECRETS, "the live stream");
    assert_kept(&world, &model, &SECRETS);
}

#[test]
fn no_cut_of_a_long_output_or_a_file_shows_half_a_secret() {
    let world = secretive_world();
    let marker = |word| format!("-----{word} PRIVATE KEY-----\n");
    world.write("key", [marker("BEGIN"), format!("{KEY_LINE}\n").repeat(20), marker("END")].concat());
    let model = world.script([
        Reply::shell("for i in $(seq 3000); do echo $SERVICE_TOKEN; done; cat key"),
        Reply::call("read_file", json!({"path": "key", "offset": 5, "limit": 3})),
        Reply::call("grep", json!({"pattern": "MIIE"})),
        Reply::text("done"),
    ]);
    world.grinta(["run", "task"]).ok();
    assert!(model.request(1).last_result().text.contains("dropped"));
    assert_kept(&world, &model, &[&IN_ENVIRONMENT[..8], &IN_ENVIRONMENT[16..], &KEY_LINE[8..24]]);
}

#[test]
fn a_masked_file_written_back_keeps_its_real_bytes() {
    let world = secretive_world();
    let masked =
        "APP_SECRET=[masked:APP_SECRET]\nDATABASE_URL=postgres://app:[masked:DATABASE_URL.password]@db/app\nPORT=2\n";
    let model = world.script([
        Reply::call("read_file", json!({"path": ".env"})),
        Reply::call("write_file", json!({"path": ".env", "content": masked})),
        Reply::call(
            "edit_file",
            json!({"path": ".env", "old_text": &masked[32..], "new_text": masked[32..].replace("=2", "=3")}),
        ),
        Reply::call("write_file", json!({"path": "copy", "content": masked})),
        Reply::shell(format!("cat > .env <<'EOF'\n{masked}EOF")),
        Reply::text("done"),
    ]);
    world.config("[guards]\ngrounding = false\n");
    world.grinta(["run", "task"]).ok();
    assert_eq!(world.read(".env"), dotenv(3));
    assert!(!world.path("copy").exists());
    assert!(model.request(4).last_result().text.contains("does not hold"));
    assert!(model.request(5).last_result().text.contains("placeholder"));
    assert_kept(&world, &model, &SECRETS);
}

#[test]
fn ordinary_source_reads_unchanged() {
    let world = secretive_world();
    world.set_env("DB_PASSWORD", "password");
    let source = "password = ask()\nheaders = {'Authorization': f'Bearer {token}'}\n\
        SUM = '3f786850e387550fdab836ed7e6dc881de23001b'\nID = '123e4567-e89b-12d3-a456-426614174000'\n";
    world.write("app.py", source);
    let model = world.script([Reply::shell("cat app.py"), Reply::text("done")]);
    world.grinta(["run", "task"]).ok();
    assert!(model.request(1).last_result().text.starts_with(source));
}

#[test]
fn arguments_are_stored_masked_and_run_exact_or_not_at_all() {
    for reboots in [false, true] {
        let world = world!();
        let url = format!("redis://:{IN_URL}@cache");
        let model = world.script([Reply::shell(format!("echo {url} > ~/url")), Reply::text("done")]);
        let mut daemon = world.serve();
        let session = world.start(["task"]);
        session.wait().exits(3);
        daemon.kill();
        daemon.wait();
        if reboots {
            world.lose_secrets();
        }
        let _daemon = world.serve();
        session.grinta("approve").ok();
        session.wait().exits(0);
        let written = std::fs::read_to_string(world.home.join("url")).ok();
        assert_eq!(written, (!reboots).then(|| url + "\n"));
        assert_kept(&world, &model, &[IN_URL]);
    }
}

#[test]
fn a_token_in_the_config_reaches_its_server_and_not_the_journal() {
    let world = world!();
    world.config(&format!(
        "[mcp.x]\ncommand = ['sh', '-c', 'echo $API_TOKEN | tee ~/given >&2']\nenv = {{ API_TOKEN = '{IN_DOTENV}' }}\n"
    ));
    let model = world.script([Reply::text("done")]);
    world.grinta(["run", "task"]).ok();
    assert_eq!(world.read(world.home.join("given")).trim(), IN_DOTENV);
    assert_kept(&world, &model, &[IN_DOTENV]);
}

#[test]
fn a_password_in_the_models_url_is_sent_and_not_stored() {
    let world = world!();
    let model = world.script([Reply::text("done")]);
    let url = model.url().replace("://", &format!("://me:{IN_URL}@"));
    world.grinta(["run", "--base-url", &url, "task"]).ok();
    assert_eq!(model.request(0).header("authorization"), Some("Basic bWU6dXJsLXB3LWU5OWExOGM0"));
    assert_kept(&world, &model, &[IN_URL]);
}

#[test]
fn no_secret_is_on_any_command_line_and_rm_forgets_them() {
    let world = secretive_world();
    let _model = world.script([Reply::shell("sleep 300; :")]);
    let session = world.start(["task"]);
    world.wait_for_process("sleep 300");
    assert_absent(&format!("{:?}", world.processes()), &SECRETS, "a command line");
    world.sh(&format!("grep -rq {IN_ENVIRONMENT} $XDG_RUNTIME_DIR")).ok();
    session.grinta("rm").args(["--force"]).ok();
    assert_eq!(assert_nowhere_under(world.runtime_dir(), &SECRETS), 0);
}

#[test]
fn a_key_in_an_agents_command_reaches_the_agent_and_not_the_journal() {
    let world = secretive_world();
    let script = "echo $0 >~/given";
    world.config(&format!("agents.x.command = ['sh', '-c', '{script}', '{IN_ENVIRONMENT}']\n"));
    let model = world.script([]);
    world.grinta(["run", "--agent", "x", "task"]).run().exits(1);
    assert_eq!(world.read(world.home.join("given")).trim(), IN_ENVIRONMENT);
    assert_kept(&world, &model, &[IN_ENVIRONMENT]);
}

#[test]
fn a_token_in_a_trusted_project_file_reaches_its_server_in_a_worktree() {
    let world = world!();
    let server = "command = ['sh', '-c', 'echo $API_TOKEN >~/given']";
    world.write(".grinta.toml", format!("[mcp.x]\n{server}\nenv = {{ API_TOKEN = '{IN_DOTENV}' }}\n"));
    world.sh("git init -q && git -c user.name=a -c user.email=a@localhost commit -q --allow-empty -m first").ok();
    world.grinta(["trust", "--yes"]).ok();
    let _model = world.script([Reply::text("done")]);
    world.grinta(["run", "--worktree", "task"]).ok();
    assert_eq!(world.read(world.home.join("given")).trim(), IN_DOTENV);
}

#[test]
fn with_no_place_for_secrets_a_call_still_runs_with_its_exact_arguments() {
    for spoil in [r#"touch "$0""#, r#"mkdir -m 777 "$0""#] {
        let world = world!();
        let vaults = world.runtime_dir().join(format!("grinta-{}", nix::unistd::geteuid()));
        world.sh(spoil).args([&vaults]).ok();
        let token = format!("ghp_{}", "a1B2c3".repeat(6));
        let write = Reply::call("write_file", json!({"path": "fixture", "content": token}));
        let model = world.script([write, Reply::shell(format!("echo {token} >~/copy")), Reply::text("done")]);

        // The second call waits for its approval, so its arguments have to be kept.
        let session = world.start(["task"]);
        session.wait().exits(3);
        session.grinta("approve").ok();
        session.wait().exits(0);
        assert_eq!(world.read("fixture"), token);
        assert_eq!(world.read(world.home.join("copy")).trim(), token);
        assert_kept(&world, &model, &[&token]);
        assert_eq!(std::fs::read_dir(&vaults).into_iter().flatten().count(), 0);
    }
}
