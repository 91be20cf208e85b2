//! What a script written against a release may use: its commands, flags, config keys and the model's tools.
//!
//! `tests/fixtures/interfaces` lists them for each release. Later versions may add to them, and nothing else.

mod present;

use std::collections::BTreeSet;
use std::fs;
use std::path::Path;

use grinta_harness::{Invocation, World, releases, world};
use serde_json::Value;

const FOLDER: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/fixtures/interfaces");

/// Makes `lines` this version's file of that name, if the version is being recorded.
fn record(file: &str, lines: impl FnOnce() -> Vec<String>) {
    if releases::is_recording() {
        fs::write(Path::new(FOLDER).join(grinta_proto::VERSION).join(file), lines().join("\n") + "\n").unwrap();
    }
}

/// Returns the lines that the file of this name has in any release.
fn frozen(file: &str) -> BTreeSet<String> {
    let mut lines = BTreeSet::new();
    for release in releases::all() {
        let path = Path::new(FOLDER).join(release.file_name().unwrap()).join(file);
        let text = fs::read_to_string(&path).unwrap_or_else(|error| panic!("{}: {error}", path.display()));
        lines.extend(text.lines().map(str::to_owned));
    }
    assert!(lines.len() > 10, "{file} is nearly empty");
    lines
}

/// Prepares the command line of these `words`, which begin with the program.
fn invoke<'a>(world: &'a World, words: &[&str]) -> Invocation<'a> {
    let program = if words[0] == "grintad" { &world.grintad } else { &world.grinta };
    world.program(program).args(&words[1..])
}

/// Asks for help after `words`. They are parsed first, and nothing is done.
fn help_after<'a>(world: &'a World, words: &[&str]) -> Invocation<'a> {
    invoke(world, words).args(["--help"])
}

fn usage(help: &str) -> &str {
    help.lines().find_map(|line| line.strip_prefix("Usage: ")).unwrap()
}

/// Counts the positional arguments of a usage line that stand between the given brackets.
fn count_arguments(usage: &str, open: char, close: char) -> usize {
    let names = usage.split(' ').filter_map(|word| word.trim_end_matches('.').strip_prefix(open)?.strip_suffix(close));
    names.filter(|name| *name != "OPTIONS" && name.chars().all(|each| each.is_ascii_uppercase() || each == '-')).count()
}

#[test]
fn every_command_takes_the_arguments_that_it_took() {
    let world = world!();
    record("commands.txt", || present::commands(&world));
    for then in frozen("commands.txt") {
        let words: Vec<_> = then.split(' ').take_while(|word| !word.starts_with(['<', '[', '-'])).collect();
        let page = help_after(&world, &words).ok().stdout;
        let now = usage(&page);

        let required = |usage| count_arguments(usage, '<', '>');
        let accepted = |usage| required(usage) + count_arguments(usage, '[', ']');
        assert!(now.starts_with(&words.join(" ")), "`{then}` is gone: {now}");
        assert!(required(now) <= required(&then) && accepted(now) >= accepted(&then), "`{then}` has become `{now}`");
    }
}

#[test]
fn every_flag_takes_the_values_that_it_took() {
    let world = world!();
    record("flags.txt", || present::flags(&world));
    for line in frozen("flags.txt") {
        help_after(&world, &line.split(' ').collect::<Vec<_>>()).ok();
    }
    help_after(&world, &["grinta", "run", "--no-such-flag"]).run().exits(2);
}

#[test]
fn every_config_key_takes_the_values_that_it_took() {
    let world = world!();
    let configs = frozen("configs.txt");
    // A key's values cannot be guessed, so each release's file is written by hand, with the keys that are new in it.
    if releases::is_recording() {
        let sets = |config: &str, key: &[String]| {
            let words: Vec<_> = config.split(['.', ' ']).collect();
            words[0] == key[0] && key.iter().all(|part| words.contains(&part.as_str()))
        };
        let mut missing = present::config_keys(&world);
        missing.retain(|key| !configs.iter().any(|config| sets(config, key)));
        assert!(missing.is_empty(), "add these keys to this version's configs.txt: {missing:?}");
    }

    for config in configs {
        world.write(world.config_path(), &config);
        let output = world.grinta(["risk", "ls"]).run();
        assert_eq!(output.stderr, "", "{config}");
        output.exits(0);
    }
}

#[test]
fn every_tool_takes_the_arguments_that_it_took() {
    let offered = present::tools(&world!());
    record("tools.jsonl", || offered.iter().map(Value::to_string).collect());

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
    assert!(now["enum"].is_null() || then["enum"].is_array(), "{place} is now limited to a list of values");
    assert!(list(then, "enum").iter().all(|value| list(now, "enum").contains(value)), "{place} has lost a value");

    for (name, schema) in then["properties"].as_object().into_iter().flatten() {
        assert_takes_as_much(&now["properties"][name], schema, &format!("{place}.{name}"));
    }
    if let Some(items) = then.get("items") {
        assert_takes_as_much(&now["items"], items, &format!("{place}[]"));
    }
}
