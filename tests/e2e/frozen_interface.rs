//! What a script written against a release may use: its commands, flags, config keys and the model's tools.
//!
//! `tests/fixtures/interfaces` lists them for each release. Later versions may add to them, and nothing else.

use std::fs;
use std::path::Path;

use grinta_harness::model::Reply;
use grinta_harness::{Invocation, World, world};
use serde_json::Value;

/// Returns the lines that the file of this name has in any release.
fn frozen(file: &str) -> Vec<String> {
    let releases = fs::read_dir(Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/fixtures/interfaces")).unwrap();
    let texts = releases.map(|release| fs::read_to_string(release.unwrap().path().join(file)).unwrap());
    let lines: Vec<String> = texts.flat_map(|text| text.lines().map(str::to_owned).collect::<Vec<_>>()).collect();
    assert!(lines.len() > 10, "{file} is nearly empty");
    lines
}

/// Asks for help after `words`, which begin with the program. They are parsed first, and nothing is done.
fn help_after<'a>(world: &'a World, words: &[&str]) -> Invocation<'a> {
    let program = if words[0] == "grintad" { &world.grintad } else { &world.grinta };
    world.program(program).args(&words[1..]).args(["--help"])
}

/// Counts the positional arguments of a usage line that stand between the given brackets.
fn count_arguments(usage: &str, open: char, close: char) -> usize {
    let names = usage.split(' ').filter_map(|word| word.trim_end_matches('.').strip_prefix(open)?.strip_suffix(close));
    names.filter(|name| *name != "OPTIONS" && name.chars().all(|each| each.is_ascii_uppercase() || each == '-')).count()
}

#[test]
fn every_command_takes_the_arguments_that_it_took() {
    let world = world!();
    for then in frozen("commands.txt") {
        let words: Vec<_> = then.split(' ').take_while(|word| !word.starts_with(['<', '['])).collect();
        let page = help_after(&world, &words).ok().stdout;
        let now = page.lines().find_map(|line| line.strip_prefix("Usage: ")).unwrap();

        let required = |usage| count_arguments(usage, '<', '>');
        let accepted = |usage| required(usage) + count_arguments(usage, '[', ']');
        assert!(now.starts_with(&words.join(" ")), "`{then}` is gone: {now}");
        assert!(required(now) <= required(&then) && accepted(now) >= accepted(&then), "`{then}` has become `{now}`");
    }
}

#[test]
fn every_flag_takes_the_values_that_it_took() {
    let world = world!();
    for line in frozen("flags.txt") {
        help_after(&world, &line.split(' ').collect::<Vec<_>>()).ok();
    }
    help_after(&world, &["grinta", "run", "--no-such-flag"]).run().exits(2);
}

#[test]
fn every_config_key_takes_the_values_that_it_took() {
    let world = world!();
    for config in frozen("configs.txt") {
        world.write(world.config_path(), &config);
        let output = world.grinta(["risk", "ls"]).run();
        assert_eq!(output.stderr, "", "{config}");
        output.exits(0);
    }
}

#[test]
fn every_tool_takes_the_arguments_that_it_took() {
    let world = world!();
    let model = world.script([Reply::text("done")]);
    world.config("[lsp.a]\ncommand = ['cat']\nextensions = ['a']\n[debugger.a]\ncommand = ['cat']");
    world.grinta(["run", "a task"]).ok();
    let request = model.request(0);
    let offered: Vec<_> = request.body["tools"].as_array().unwrap().iter().map(|tool| &tool["function"]).collect();

    for line in frozen("tools.jsonl") {
        let then: Value = serde_json::from_str(&line).unwrap();
        let name = then["name"].as_str().unwrap();
        let now = offered.iter().find(|tool| tool["name"] == name).unwrap_or_else(|| panic!("{name} is gone"));
        assert_takes_as_much(&now["parameters"], &then["parameters"], name);
    }
}

/// Checks that the JSON Schema `now` accepts whatever `then` did.
fn assert_takes_as_much(now: &Value, then: &Value, place: &str) {
    let list = |schema: &Value, key: &str| schema[key].as_array().cloned().unwrap_or_default();
    let is_widened = now["type"] == "number" && then["type"] == "integer";
    assert!(now["type"] == then["type"] || is_widened, "{place} has become {now}");
    assert!(list(now, "required").iter().all(|name| list(then, "required").contains(name)), "{place} needs more");
    assert!(list(then, "enum").iter().all(|value| list(now, "enum").contains(value)), "{place} has lost a value");

    for (name, schema) in then["properties"].as_object().into_iter().flatten() {
        assert_takes_as_much(&now["properties"][name], schema, &format!("{place}.{name}"));
    }
    if let Some(items) = then.get("items") {
        assert_takes_as_much(&now["items"], items, &format!("{place}[]"));
    }
}
