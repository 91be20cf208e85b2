//! The model and the mode as an editor's config options.

use grinta_harness::model::Reply;
use grinta_harness::world;
use serde_json::{Value, json};

use super::{Editor, assert_error};
use crate::agents::controls::{orders, with_options};

fn set(editor: &mut Editor, option: &str, value: &str) -> Value {
    editor.call("session/set_config_option", json!({"sessionId": editor.session, "configId": option, "value": value}))
}

/// Finds the option of a category in a result or an update.
fn option<'a>(holder: &'a Value, category: &str) -> &'a Value {
    let options = holder["configOptions"].as_array().unwrap_or_else(|| panic!("no options in {holder}"));
    options.iter().find(|option| option["category"] == category).unwrap()
}

fn models(holder: &Value) -> Vec<&str> {
    let choices = option(holder, "model")["options"].as_array().unwrap();
    choices.iter().map(|choice| choice["value"].as_str().unwrap()).collect()
}

#[test]
fn the_model_is_chosen_from_what_the_server_and_the_keys_allow() {
    let world = world!();
    world.set_env("ANTHROPIC_API_KEY", "a-key-that-is-never-sent");
    let model = world.script([Reply::text("Done.")]);
    model.publish("/v1/models", json!({"data": [{"id": "large"}]}));
    let mut editor = Editor::open(&world, &[]);
    let created = editor.create(&world, json!([]));

    let first = world.latest_session().show()["model"].clone();
    assert_eq!(option(&created, "model")["currentValue"], first);
    let offered = models(&created);
    assert!(offered.contains(&first.as_str().unwrap()) && offered.contains(&"compatible/large"), "{offered:?}");
    assert!(!offered.iter().any(|name| name.starts_with("openai/")), "{offered:?}");

    // No prompt is sent while the hosted model is set. The way back must find the first server again.
    let hosted = offered.iter().find(|name| name.starts_with("anthropic/")).unwrap();
    for name in [*hosted, "compatible/large"] {
        assert_eq!(option(&set(&mut editor, "model", name)["result"], "model")["currentValue"], name);
    }
    editor.finish_prompt();
    assert_eq!(model.request(0).model(), "large");

    assert_error(&set(&mut editor, "model", "nobody/nothing"), "no provider");
    assert_error(&set(&mut editor, "colour", "red"), "no option `colour`");
    let loaded = Editor::open(&world, &[]).load(&world, json!([]));
    assert_eq!(option(&loaded, "model")["currentValue"], "compatible/large");
}

#[test]
fn the_editor_sets_the_mode_and_hears_what_another_client_sets() {
    let world = world!();
    let _model = world.script([]);
    let mut editor = Editor::with_session(&world, &[]);
    assert_eq!(option(&set(&mut editor, "mode", "plan")["result"], "mode")["currentValue"], "plan");
    assert_eq!(world.latest_session().show()["mode"], "plan");

    world.latest_session().grinta("set").args(["--model", "compatible/other"]).ok();
    let heard = editor.wait_for(|message| message.to_string().contains("compatible/other"));
    let update = &heard["params"]["update"];
    assert_eq!(option(update, "model")["currentValue"], "compatible/other");
    assert_eq!(option(update, "mode")["currentValue"], "plan");
    assert!(models(update).contains(&"compatible/other"));
}

#[test]
fn a_third_party_agents_modes_models_and_commands_are_offered() {
    let world = with_options("finish First.; handshake; finish Second.; hear");
    let mut editor = Editor::with_session(&world, &["--agent", "fake"]);
    editor.finish_prompt();
    let offered = editor.updates("config_option_update").pop().unwrap();
    assert_eq!(models(offered), ["large", "small"]);
    assert_eq!(option(offered, "model")["currentValue"], "large");
    let commands = editor.updates("available_commands_update").pop().unwrap();
    assert_eq!(commands["availableCommands"][0]["name"], "review-diff");

    assert_eq!(option(&set(&mut editor, "model", "small")["result"], "model")["currentValue"], "small");
    assert_eq!(option(&set(&mut editor, "mode", "plan")["result"], "mode")["currentValue"], "plan");
    editor.finish_prompt();
    assert_eq!(orders(&world), ["prompt", "small", "plan", "prompt"]);
}
