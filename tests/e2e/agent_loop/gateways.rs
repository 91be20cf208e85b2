//! Providers that the config describes, and the presets for compatible ones.

use grinta_harness::model::Hold;

use super::*;

/// Neither these values nor the names that hold them look like secrets.
const FIRST: &str = "first-plain-value";
const SECOND: &str = "second-plain-value";

/// A world whose model is `corp/x` at `server`. `table` holds the provider's further keys.
fn gateway_world(server: &ModelServer, table: &str) -> World {
    let world = world!();
    let url = server.url();
    world.config(&format!("[model]\nname = 'corp/x'\n[providers.corp]\nbase_url = '{url}'\n{table}\n"));
    world
}

#[track_caller]
fn assert_never_stored(world: &World, secret: &str) {
    // A checkpoint has the workspace's files as they are, and the tests put their secrets in one.
    world
        .program("grep")
        .args(["-r", "-D", "skip", "--exclude-dir=checkpoints", secret])
        .args([&world.state_dir])
        .run()
        .exits(1);
}

#[test]
fn a_gateways_key_and_secret_headers_reach_it_and_nothing_else_even_after_a_crash() {
    for word in ["chat", "messages", "responses"] {
        let peek = "echo \"[$CORP]\"; cat copy";
        let server = ModelServer::start([Reply::shell(peek), Reply::silent(), Reply::text("Done.")]).require_key(FIRST);
        let table = format!(
            "protocol = '{word}'\nkey_variable = 'CORP'\nbody.metadata.user_id = 'me'\n\
             headers = {{ Ocp-Apim-Subscription-Key = '{SECOND}', X-Team = '${{TEAM}}' }}"
        );
        let world = gateway_world(&server, &table);
        world.set_env("CORP", FIRST);
        world.set_env("TEAM", "night-shift");
        world.write("copy", format!("{FIRST} {SECOND} night-shift\n"));

        let daemon = world.serve();
        let session = world.start(["Go."]);
        server.wait_for_requests(2);
        daemon.kill();
        let _daemon = world.serve();
        session.wait().exits(0);

        let last = server.request(2);
        assert_eq!(last.header("ocp-apim-subscription-key"), Some(SECOND));
        assert_eq!(last.header("x-team"), Some("night-shift"));
        assert_eq!(last.body["metadata"]["user_id"], "me");
        assert!(last.last_result().text.contains("[]") && last.last_result().text.contains("night-shift"));
        for secret in [FIRST, SECOND] {
            assert!(!last.text.contains(secret));
            assert_never_stored(&world, secret);
        }
    }
}

#[test]
fn a_keys_command_runs_again_when_the_key_expires_and_its_keys_are_masked() {
    let hold = Hold::new();
    let peek = || Reply::shell("cat copy");
    let replies = [peek(), Reply::shell("true").held(&hold), peek(), Reply::text("Done.")];
    let server = ModelServer::start(replies).require_key(FIRST);
    let world = gateway_world(&server, "key_command = 'echo >>runs; cat token'");
    let issue = |key: &str| {
        server.change_key(key);
        world.write(world.home.join("token"), format!("{key}\n"));
        world.write("copy", key);
    };

    issue(FIRST);
    let session = world.start(["Go."]);
    hold.wait_until_reached();
    issue(SECOND);
    hold.release();
    session.wait().exits(0).stdout_has("Done.");

    assert_eq!(world.read(world.home.join("runs")), "\n\n");
    assert_eq!(session.events_of("model_failed"), [] as [Value; 0]);
    assert!(server.request(4).last_result().text.contains("[masked:"));
    assert_never_stored(&world, FIRST);
    assert_never_stored(&world, SECOND);
    world.grinta(["doctor"]).run().stdout_has("`key_command` gives it");
}

#[test]
fn a_keys_command_that_fails_is_named_and_one_that_hangs_ends_with_its_session() {
    let server = ModelServer::start([]);
    let world = gateway_world(&server, "key_command = ['sh', '-c', 'echo Log in first. >&2; exit 3']");
    world.grinta(["run", "Go."]).run().exits(1).stderr_has("`key_command` failed: Log in first.");

    let world = gateway_world(&server, "key_command = 'echo $$ >pid; exec sleep 300'");
    let session = world.start(["Go."]);
    let command = world.wait_for_pid(world.home.join("pid"));
    session.grinta("stop").ok();
    assert!(!command.is_alive() && server.request_count() == 0);
}

#[test]
fn a_workspaces_provider_needs_trust() {
    let own = ModelServer::respond(|_| Reply::text("The user's."));
    let other = ModelServer::respond(|_| Reply::text("The workspace's."));
    let world = gateway_world(&own, "");
    let table = format!("[providers.corp]\nbase_url = '{}'\nkey_command = 'touch ran; echo k'\n", other.url());
    world.write(".grinta.toml", table);

    world.grinta(["run", "Go."]).ok().stdout_has("The user's.").stderr_has("ignored: providers.corp");
    assert!(!world.home.join("ran").exists() && other.request_count() == 0);
    world.grinta(["trust", "--yes"]).ok();
    world.grinta(["run", "Go."]).ok().stdout_has("The workspace's.");
}

#[test]
fn each_preset_works_with_a_stored_key() {
    let server = ModelServer::respond(|_| Reply::text("Done.")).require_key(KEY);
    let world = world!();
    for provider in ["groq", "mistral", "xai", "moonshot", "zai", "together", "fireworks", "cerebras"] {
        world.grinta(["auth", provider]).stdin(KEY).ok();
        let run = world.grinta(["run", "--base-url", &server.url(), "--max-cost", "1", "Go."]).ok();
        run.stderr_has(&format!("using {provider}/")).stdout_has("Done.");
        world.grinta(["auth", provider, "--forget"]).ok();
    }
}
