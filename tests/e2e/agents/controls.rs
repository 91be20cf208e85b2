//! An agent's own model, mode and slash commands, and messages in the middle of its prompt.

use grinta_harness::World;
use serde_json::{Value, json};

use super::{configured, hanging, heard, members, params, prompts, release, start, with_agent};

/// An agent with two models, a plan mode and two commands, which steers.
pub(super) fn with_options(script: &str) -> World {
    let select = |id: &str, values: [&str; 2]| {
        let options = values.map(|value| json!({"value": value, "name": ""}));
        json!({"id": id, "name": "", "category": id, "type": "select", "currentValue": values[0], "options": options})
    };
    let options = json!([select("model", ["large", "small"]), select("mode", ["build", "plan"])]);
    let commands = json!([{"name": "review-diff", "description": "Look it over"}, {"name": "help", "description": ""}]);
    with_agent(&format!(
        r#"modes='"configOptions":{options}'; meta='{{"steering":{{"supported":true}}}}'; handshake
        update '"sessionUpdate":"available_commands_update","availableCommands":{commands}'
        {script}"#
    ))
}

/// The values that the agent was told to set and the word "prompt" for each prompt, in order.
pub(super) fn orders(world: &World) -> Vec<Value> {
    let order = |message: Value| match message["method"].as_str()? {
        "session/set_config_option" => Some(message["params"]["value"].clone()),
        "session/prompt" => Some(json!("prompt")),
        _ => None,
    };
    heard(world).into_iter().filter_map(order).collect()
}

#[test]
fn the_model_and_the_mode_are_set_before_each_prompt_and_again_in_a_new_process() {
    let world = with_options(
        "[ $start = 1 ] && { run 'touch planned'; finish Planned.; handshake; hang; wait; }; finish Done.; hear",
    );
    let session = start(&world, &["--keep-alive", "--model", "small", "--mode", "plan"]);
    session.wait().exits(0);
    assert_eq!(members(&session, "call_finished", "status"), ["refused"]);
    assert!(prompts(&world)[0].contains("plan mode"));
    session.grinta("show").ok().stdout_has("fake/small");

    session.grinta("set").args(["--model", "huge", "--mode", "agent"]).ok().stderr_has("it lists large, small");
    session.send("a later task");
    let [agent, ..] = hanging(&world, 1);
    agent.kill();
    session.wait().exits(0).stdout_has("Done.");
    assert_eq!(orders(&world), ["small", "plan", "prompt", "huge", "build", "prompt", "huge", "prompt"]);
    assert_eq!(session.show()["agent_offer"]["model"], "huge");
}

#[test]
fn a_model_or_a_mode_that_the_agent_lacks_fails_the_turn_before_any_prompt() {
    let script = r#"hear; reply '{"protocolVersion":1}'; hear
        reply '{"sessionId":"s","models":{"currentModelId":"a","availableModels":[{"modelId":"a"},{"modelId":"b"}]}}'
        hear; refuse -32602 'No such model'; hear"#;
    let world = with_agent(script);
    let run = |option, value| world.grinta(["run", "--agent", "fake", option, value, "the task"]).run().exits(1);
    run("--model", "c").stderr_has("does not take the model `c`: No such model").stderr_has("one of a, b");
    run("--mode", "plan").stderr_has("no mode in which it only reads");
    assert_eq!(params(&world, "session/set_model")[0]["modelId"], "c");
    assert_eq!(prompts(&world), [""; 0]);
}

#[test]
fn a_bare_model_name_goes_to_the_agent_of_the_config() {
    let world = configured("", "");
    let config = world.read(world.config_path());
    world.config(&format!("agent = 'fake'\n{config}"));
    assert_eq!(world.start(["--model", "small", "the task"]).show()["model"], "fake/small");
}

#[test]
fn a_message_steers_the_open_prompt_and_one_that_is_not_taken_gets_the_next() {
    let world = with_options(
        r#"prompt=$id; hear; reply '{"outcome":"injected"}'; hear; reply '{"outcome":"promptRequired"}'
        id=$prompt; finish One.; hear; finish Two.; hear"#,
    );
    let session = start(&world, &[]);
    session.wait_for_event("message_delivered");
    session.send("use tabs");
    session.send("then lint");
    session.wait().exits(0).stdout_has("Two.");
    assert_eq!(params(&world, "_session/steering")[0]["prompt"][0]["text"], "use tabs");
    assert_eq!(prompts(&world), ["the task", "then lint"]);
    assert_eq!(session.events_of("message_delivered").len(), 3);
}

#[test]
fn a_steering_message_is_repeated_to_a_new_process() {
    let world = with_options(
        r#"[ $start = 1 ] && { hear; reply '{"outcome":"injected"}'; run true; exit; }; finish Done.; hear"#,
    );
    let session = start(&world, &[]);
    session.wait_for_event("message_delivered");
    session.send("use tabs");
    session.wait().exits(0);
    assert!(prompts(&world)[1].contains("use tabs"));
}

#[test]
fn a_slash_command_gets_a_prompt_of_its_own() {
    let world = with_options("await go; while :; do finish Done.; hear; done");
    let session = start(&world, &[]);
    session.wait_for_event("message_delivered");
    session.send("/review-diff main");
    session.send("/etc/hosts is wrong");
    session.send("so mend it");
    release(&world, "go");
    session.wait().exits(0);
    assert_eq!(prompts(&world), ["the task", "/review-diff main", "/etc/hosts is wrong\n\nso mend it"]);
}

#[test]
fn the_terminal_ui_offers_the_agents_commands_and_models() {
    let world = with_options("finish First.; handshake; finish Reviewed.; hear");
    let terminal = world.grinta(["--agent", "fake", "--model", "large"]).terminal(24, 80);
    terminal.wait_for("○ new · fake/large");
    terminal.send("the task\r");
    terminal.wait_for("First.");
    terminal.wait_for("○ idle");

    terminal.send("/model s");
    terminal.wait_for("small");
    terminal.send("\r");
    terminal.wait_for("· fake/small");
    terminal.send("/rev");
    terminal.wait_for("Look it over");
    terminal.send("\tmain\r");
    terminal.wait_for("Reviewed.");
    assert_eq!(prompts(&world)[1], "/review-diff main");
    assert_eq!(orders(&world), ["large", "prompt", "small", "prompt"]);
}
