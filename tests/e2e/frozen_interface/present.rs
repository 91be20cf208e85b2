//! Lists this version's interface, in the form of the files in `tests/fixtures/interfaces`.

use grinta_harness::World;
use grinta_harness::model::Reply;
use serde_json::{Value, json};

/// The short help of one command.
struct Page {
    /// The program and its subcommands.
    command: String,
    text: String,
}

impl Page {
    /// Returns each entry below the heading that `is_wanted`, as one line.
    fn entries(&self, is_wanted: impl Fn(&str) -> bool) -> Vec<String> {
        let mut entries: Vec<String> = Vec::new();
        let mut heading = "";
        for line in self.text.lines().filter(|line| !line.trim().is_empty()) {
            match line.len() - line.trim_start().len() {
                0 => heading = line,
                _ if !is_wanted(heading) => {}
                // An option with no short form is indented further.
                2 | 6 => entries.push(line.trim().to_owned()),
                _ => entries.last_mut().unwrap().push_str(&format!(" {}", line.trim())),
            }
        }
        entries
    }
}

/// Returns the page of every command of both programs that is not hidden.
fn pages(world: &World) -> Vec<Page> {
    let mut pending = vec!["grintad".to_owned(), "grinta".to_owned()];
    let mut pages = Vec::new();
    while let Some(command) = pending.pop() {
        let words: Vec<_> = command.split(' ').collect();
        let text = super::invoke(world, &words).args(["-h"]).ok().stdout;
        let page = Page { command, text };

        let entries = page.entries(|heading| heading == "Commands:");
        let names = entries.iter().map(|entry| entry.split(' ').next().unwrap()).filter(|name| *name != "help");
        pending.extend(names.rev().map(|name| format!("{} {name}", page.command)));
        pages.push(page);
    }
    pages
}

/// Returns the usage line of each command.
pub fn commands(world: &World) -> Vec<String> {
    pages(world).iter().map(|page| super::usage(&page.text).replace(" [OPTIONS]", "")).collect()
}

/// Returns a command line for each flag, and for each word that a flag or an argument has to choose from.
pub fn flags(world: &World) -> Vec<String> {
    let mut lines = Vec::new();
    for page in pages(world) {
        let entries = page.entries(|heading| heading == "Arguments:" || heading.to_lowercase().ends_with("options:"));
        lines.extend(entries.iter().flat_map(|entry| uses(entry)).map(|word| format!("{} {word}", page.command)));
    }
    lines
}

/// Returns each way to give the flag or argument of an entry such as `-n, --limit <N>  Show at most this many`.
fn uses(entry: &str) -> Vec<String> {
    let choices = entry.split_once("[possible values: ").map(|(_, rest)| rest.split_once(']').unwrap().0.split(", "));
    let choices: Option<Vec<_>> = choices.map(Iterator::collect);
    let words: Vec<_> = entry.split(' ').map(|word| word.trim_end_matches(',')).collect();
    let (names, rest) = words.split_at(words.iter().take_while(|word| word.starts_with('-')).count());

    let values = match rest[0] {
        _ if names.is_empty() => return choices.into_iter().flatten().map(str::to_owned).collect(),
        _ if names.contains(&"--help") => return Vec::new(),
        "<DURATION>" | "<AGE>" => vec!["90s", "20m", "2h"],
        "<SIZE>" => vec!["8G", "512M"],
        value if value.starts_with('<') => choices.unwrap_or(vec!["1"]),
        _ => return names.iter().map(|name| (*name).to_owned()).collect(),
    };
    names.iter().flat_map(|name| values.iter().map(move |value| format!("{name}={value}"))).collect()
}

/// Returns the name and the parameters of each built-in tool, without their descriptions.
pub fn tools(world: &World) -> Vec<Value> {
    world.config("[lsp.a]\ncommand = ['cat']\nextensions = ['a']\n[debugger.a]\ncommand = ['cat']");
    let mut tools = Vec::new();
    // The second model gets `apply_patch` in place of `edit_file`.
    for name in ["compatible/mock", "compatible/gpt-5.1"] {
        let model = world.script([Reply::text("done")]);
        world.grinta(["run", "--model", name, "a task"]).ok();

        for offered in model.request(0).body["tools"].as_array().unwrap() {
            let function = &offered["function"];
            let tool = json!({"name": function["name"], "parameters": without_descriptions(&function["parameters"])});
            if !tools.contains(&tool) {
                tools.push(tool);
            }
        }
    }
    tools
}

fn without_descriptions(schema: &Value) -> Value {
    let Some(members) = schema.as_object() else { return schema.clone() };
    let kept = members.iter().filter(|(name, value)| *name != "description" || !value.is_string());
    kept.map(|(name, value)| (name.clone(), without_descriptions(value))).collect()
}

/// Returns every key of the config as its parts, such as `["mcp", "oauth", "scopes"]` for `mcp.NAME.oauth.scopes`.
pub fn config_keys(world: &World) -> Vec<Vec<String>> {
    keys_of(&world.program(&world.grintad).args(["schema"]).ok().json())
}

fn keys_of(schema: &Value) -> Vec<Vec<String>> {
    let properties = schema.get("properties").or_else(|| schema["additionalProperties"].get("properties"));
    let Some(Value::Object(properties)) = properties else { return vec![Vec::new()] };
    let below = |(name, inner): (&String, _)| {
        keys_of(inner).into_iter().map(|rest| [vec![name.clone()], rest].concat()).collect::<Vec<_>>()
    };
    properties.iter().flat_map(below).collect()
}
