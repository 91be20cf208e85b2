//! Where the model's key comes from, and where it does not go.

use std::os::unix::fs::PermissionsExt;

use grinta_harness::model::{Hold, ModelServer, Protocol, Reply};
use grinta_harness::{World, world};

use super::assert_nowhere_under;

const KEY: &str = "fake-model-key-81726354";

fn keyed_model(world: &World, replies: impl IntoIterator<Item = Reply>) -> ModelServer {
    let model = ModelServer::start(replies).require_key(KEY);
    world.use_model(Protocol::Responses.model(), &model.url());
    model
}

#[test]
fn a_stored_key_is_private_used_masked_and_forgotten() {
    let world = world!();
    world.write("leak", KEY);
    let model = keyed_model(&world, [Reply::shell("cat leak; env | grep -c OPENAI"), Reply::text("done")]);
    world.grinta(["auth", "openai"]).stdin(format!("{KEY}\r\n")).umask(0).ok();
    let stored = world.home.join(".config/grinta/credentials.toml");
    assert_eq!(stored.metadata().unwrap().permissions().mode() & 0o777, 0o600);
    world.grinta(["run", "task"]).ok();
    assert!(model.request(1).last_result().text.starts_with("[masked:openai-key]0\n"));

    world.grinta(["auth", "openai"]).stdin("two words").run().exits(2).stderr_has("no space");
    world.grinta(["auth", "openai", "--forget"]).ok();
    assert!(!world.read(stored).contains(KEY));
    world.grinta(["run", "task"]).run().exits(2).stderr_has("OPENAI_API_KEY");
}

#[test]
fn tools_get_every_variable_but_the_models_key_unless_the_config_passes_it() {
    for (config, expected) in [("", "0 12\n"), ("[tools]\npass_model_key = true\n", "23 12\n")] {
        let world = world!();
        world.config(config);
        world.set_env("OPENAI_API_KEY", KEY);
        world.set_env("GITHUB_TOKEN", "other-secret");
        let model =
            keyed_model(&world, [Reply::shell("echo ${#OPENAI_API_KEY} ${#GITHUB_TOKEN}"), Reply::text("done")]);
        world.grinta(["run", "task"]).ok();
        assert!(model.request(1).last_result().text.starts_with(expected));
        assert!(assert_nowhere_under(&world.state_dir, &[KEY, "other-secret"]) > 0);
    }
}

#[test]
fn the_key_outlives_a_crash_and_after_a_reboot_a_client_supplies_it() {
    let world = world!();
    let hold = Hold::new();
    let held = || Reply::text("never sent").held(&hold);
    let model = keyed_model(&world, [held(), held(), Reply::text("done")]);
    let mut daemon = world.serve();
    let start = world.grinta(["run", "--detach", "task"]).env("OPENAI_API_KEY", KEY).env("NPM_TOKEN", "npm-secret-1");
    let session = world.session(start.ok().stdout.trim());
    for requests in [1, 2] {
        model.wait_for_requests(requests);
        daemon.kill();
        daemon.wait();
        if requests == 2 {
            world.lose_secrets();
        }
        daemon = world.serve();
    }
    session.wait().exits(1).stderr_has("OPENAI_API_KEY");
    let terminal = session.grinta("attach").env("OPENAI_API_KEY", KEY).terminal(24, 80);
    terminal.wait_for("done");
    session.wait_until("the turn's end", |session| session["outcome"] == "finished");
    assert!(model.request(2).user_messages().concat().contains("NPM_TOKEN"));
}
