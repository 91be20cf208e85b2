//! OpenCode.
//!
//! Its last matching rule wins, and those of the agent that it runs as, such as `build`, come last. So each of its agents
//! is given rules that repeat all the others with each permission turned into a question. What they deny stays denied.
//! Only OpenCode knows all the places that rules come from, so it is first asked for its config.

use std::path::PathBuf;
use std::time::Duration;

use agent_client_protocol::v1::schema::{ToolCall, ToolCallStatus, ToolKind};
use grinta_policy::wildcard;
use runner_core::{Event, Exit, Io, SpawnError};
use serde_json::{Map, Value, json};
use tokio::io::AsyncReadExt;
use tokio::time::timeout;

use super::{HIDES_CUT_REPLIES, Preset, Quirks, Reporting, ignore_arguments};
use crate::failure::Failure;
use crate::host::{Host, Program};
use crate::intent::mcp_tool_among;
use crate::json::members;
use crate::protocol::Protocol;
use crate::rpc::Fault;
use crate::surroundings::Surroundings;
use crate::text;
use crate::trouble::{Clues, Trouble};

pub(super) const PRESET: Preset = Preset {
    name: "opencode",
    command: &["opencode", "acp"],
    protocol: Protocol::Acp,
    mode: None,
    package: "opencode-ai",
    login: "opencode auth login",
    quirks: &OpenCode,
    sandbox_arguments: &[],
    footprint: super::footprints::opencode,
};

/// The variable with rules of the user's own. If it is set, Grinta adds none.
const USERS_VARIABLE: &str = "OPENCODE_PERMISSION";

/// The variable whose config OpenCode applies over that of the user and the project.
const CONFIG_VARIABLE: &str = "OPENCODE_CONFIG_CONTENT";

/// The files of a project's config.
const CONFIGS: [&str; 4] = ["opencode.json", "opencode.jsonc", ".opencode/opencode.json", ".opencode/opencode.jsonc"];

/// The agents that OpenCode has with no config, and that use tools.
const BUILT_IN_AGENTS: [&str; 4] = ["build", "plan", "general", "explore"];

/// The permissions that OpenCode is made to ask for, besides those of MCP tools.
const ASKED_TOOLS: [&str; 5] = ["bash", "edit", "read", "grep", "webfetch"];

/// How the error of a call begins if a rule of OpenCode's denies it.
const DENIED: &str = "The user has specified a rule which prevents you";

/// How long OpenCode may take to print its config. A slower answer fails the turn.
const ANSWER_WAIT: Duration = Duration::from_secs(60);

/// The largest config that is read. A larger one fails the turn.
const CONFIG_BYTES: u64 = 32 << 20;

/// A script that prints OpenCode's config. OpenCode exits without waiting for a full pipe, so it is made to write to a
/// file, which has no name by then.
const PRINT_CONFIG: &str = r#"command -v "$1" >/dev/null || exit 127
file=$(mktemp) && exec 3>"$file" 4<"$file" && rm "$file" && "$@" debug config </dev/null >&3 && cat <&4"#;

/// The script's exit code if OpenCode is not installed.
const NOT_FOUND: i32 = 127;

/// These make OpenCode log each failed request to stderr. Over ACP it tells neither a status nor that it is waiting.
const LOGGING: [(&str, &str); 2] = [("OPENCODE_PRINT_LOGS", "1"), ("OPENCODE_LOG_LEVEL", "ERROR")];

/// OpenCode is taken to be waiting out a failed request once it has been silent for this long after it. Unless the
/// server asks for more, it waits half a minute at the most.
const OWN_WAIT: Duration = Duration::from_secs(300);

/// A request may fail this long before the line that came before it is read.
const READING_LAG: Duration = Duration::from_secs(2);

struct OpenCode;

#[async_trait::async_trait]
impl Quirks for OpenCode {
    /// OpenCode has no notion of trust, and loads these in any directory.
    fn project_programs(&self, surroundings: &Surroundings) -> Vec<PathBuf> {
        if matches!(surroundings.variable("OPENCODE_DISABLE_PROJECT_CONFIG"), Some("1" | "true")) {
            return Vec::new();
        }
        let members = ["/mcp", "/plugin", "/lsp", "/formatter", "/provider", "/shell", "/command"];
        let configs = CONFIGS.iter().flat_map(|name| surroundings.project_configs_with(name, &members));
        let code = [".opencode/plugin", ".opencode/plugins", ".opencode/tool", ".opencode/tools"];
        // The text of a slash command can hold shell commands, and each skill is a slash command too.
        let commands = [".opencode/command", ".opencode/commands"];
        let skills = [".opencode/skill", ".opencode/skills", ".claude/skills", ".agents/skills"];
        let directories = code.iter().chain(&commands).chain(&skills);
        configs.chain(directories.flat_map(|name| surroundings.project_paths(name))).collect()
    }

    fn shortfalls(&self, surroundings: &Surroundings) -> Vec<String> {
        let asking = if surroundings.variables.contains_key(USERS_VARIABLE) {
            format!("asks only where its own rules say so, since {USERS_VARIABLE} is set")
        } else {
            "does not pass on the requests of its subagents, so they are turned off".to_owned()
        };
        let mut facts = vec![
            asking,
            "does not ask about a command that only redirects, such as `> file`, so rules cannot stop one".to_owned(),
            HIDES_CUT_REPLIES.to_owned(),
        ];
        let naming: Vec<_> =
            CONFIGS.iter().flat_map(|name| surroundings.project_configs_with(name, &["/instructions"])).collect();
        if !naming.is_empty() {
            let files = surroundings.name_all(&naming);
            facts.push(format!(
                "does not ask before it reads the instructions that {files} names, whatever your `read:` rules"
            ));
        }
        facts
    }

    async fn prepare(&self, program: &mut Program, host: &Host) -> Result<Vec<String>, Failure> {
        if !LOGGING.iter().any(|(name, _)| host.surroundings.variables.contains_key(*name)) {
            program.variables.extend(LOGGING.map(|(name, value)| (name.to_owned(), value.to_owned())));
        }
        if host.surroundings.variables.contains_key(USERS_VARIABLE) {
            return Ok(Vec::new());
        }
        let users = host.surroundings.variable(CONFIG_VARIABLE).unwrap_or("{}");
        let users = serde_json::from_str(users).map_err(|error| Failure::Unprepared {
            cause: format!("cannot be given rules, since {CONFIG_VARIABLE} is not a plain JSON object: {error}"),
            hint: "correct that variable, or unset it".to_owned(),
        })?;
        let config = read_config(host, &program.argv).await?;
        program.variables.push((CONFIG_VARIABLE.to_owned(), asking_config(&config, users).to_string()));
        Ok(members(&config["mcp"]).map(|(name, _)| name.to_owned()).collect())
    }

    /// The first title of a call is the name of its tool, which for an MCP tool is `SERVER_TOOL`.
    fn complete_call(&self, call: &mut ToolCall, mcp_servers: &[String]) {
        let has_input = call.raw_input.as_ref().is_some_and(|input| members(input).next().is_some());
        if call.name.is_none() && call.kind == ToolKind::Other && call.status == ToolCallStatus::Pending && !has_input {
            call.name = mcp_tool_among(mcp_servers, &call.title);
        }
        if call.kind == ToolKind::Execute {
            ignore_arguments(call, &["cwd"]);
        }
    }

    fn may_run_while_pending(&self, _call: &ToolCall) -> bool {
        false
    }

    fn may_ask_early(&self) -> bool {
        true
    }

    fn was_stopped_by_own_rule(&self, call: &ToolCall) -> bool {
        let error = call.raw_output.as_ref().and_then(|output| output["error"].as_str());
        error.is_some_and(|error| error.starts_with(DENIED))
    }
}

/// Returns the failure of an OpenCode that does not print its config.
fn unanswered() -> Failure {
    Failure::Unprepared {
        cause: "did not tell its permission rules".to_owned(),
        hint: format!("see what `opencode debug config` says in the workspace, or set {USERS_VARIABLE} yourself"),
    }
}

impl Reporting for OpenCode {
    fn diagnose(&self, error: &Fault, clues: &Clues) -> Trouble {
        // It sends a request again only if the failure may pass.
        let repeats = failed_requests(clues.stderr).take_while(|(_, words)| error.message.contains(words));
        let was_retried = repeats.count() > 1;
        match Trouble::of_any_agent(error, clues) {
            Trouble::Final if error.says(&["cannot connect", "unable to connect"]) => Trouble::Unreachable,
            Trouble::Final if error.says(&["quota", "billing", "balance"]) => Trouble::Final,
            Trouble::Final if was_retried || error.says(&["overloaded", "service unavailable"]) => Trouble::Outage,
            trouble => trouble,
        }
    }

    fn explain_silence(&self, silence: Duration, clues: &Clues) -> Option<(Fault, Trouble)> {
        let (at, words) = failed_requests(clues.stderr).next()?;
        let age = clues.now.timestamp().duration_since(at).unsigned_abs();
        if age > silence + READING_LAG {
            return None;
        }
        let error = Fault { message: words.to_owned(), ..Fault::default() };
        let is_long = age >= OWN_WAIT || error.says(&["usage limit", "limit reached", "quota"]);
        let trouble = Trouble::limit_unless_out_of_credit(&error, clues);
        is_long.then_some((error, trouble))
    }

    fn counts_every_request(&self) -> bool {
        false
    }

    fn keeps_failed_prompt(&self) -> bool {
        true
    }
}

/// Returns the time and the server's words for each logged failure of a request for the task, the latest first.
fn failed_requests(stderr: &str) -> impl Iterator<Item = (jiff::Timestamp, &str)> {
    let lines = stderr.lines().rev().filter(|line| line.contains(r#"message="stream error""#));
    // A small request is one for a title.
    lines.filter(|line| line.contains(" small=false ")).filter_map(|line| {
        let at = line.strip_prefix("timestamp=")?.split(' ').next()?.parse().ok()?;
        let error = line.split_once(" error.error=")?.1.trim_matches('"');
        let words = error.split_once("Error: ").map_or(error, |(_, words)| words);
        // Whatever the log has escaped would not match the message of a failed prompt.
        Some((at, words.split(['\\', '"']).next()?))
    })
}

/// Returns the whole config of the OpenCode that `command` starts.
async fn read_config(host: &Host, command: &[String]) -> Result<Value, Failure> {
    let subcommand = command.iter().rposition(|word| word == "acp").ok_or_else(unanswered)?;
    let argv = [&["/bin/sh", "-c", PRINT_CONFIG, "sh"].map(String::from), &command[..subcommand]].concat();
    let mut lineage =
        host.spawner.spawn(host.program("agent config", &argv, Io::Protocol)).await.map_err(Failure::Spawn)?;
    // The config can hold keys, so the keeper is to hold none of it for a later daemon.
    lineage.acknowledge();

    let mut config = Vec::new();
    let answer = async {
        let _ = lineage.stdout().take(CONFIG_BYTES).read_to_end(&mut config).await;
        lineage.next().await
    };
    let end = timeout(ANSWER_WAIT, answer).await;
    lineage.stop(Duration::ZERO).await.map_err(|_| Failure::Spawn(SpawnError::KeeperLost))?;
    match end {
        Ok(Some(Event::Exited(Exit::Code(NOT_FOUND)))) => {
            return Err(Failure::Spawn(SpawnError::NotFound { program: command[0].clone() }));
        }
        Ok(Some(Event::KeeperLost)) => return Err(Failure::Spawn(SpawnError::KeeperLost)),
        _ => {}
    }

    serde_json::from_slice(&config).map_err(|_| unanswered())
}

/// Returns the value for [`CONFIG_VARIABLE`]: what the user has in it, and asking rules for each agent of `config`.
fn asking_config(config: &Value, users: Map<String, Value>) -> Value {
    let mut asking = Value::Object(users);
    for name in BUILT_IN_AGENTS.into_iter().chain(members(&config["agent"]).map(|(name, _)| name)) {
        // The older table `mode` is merged into `agent` last of all.
        let table = if config["mode"][name].is_null() { "agent" } else { "mode" };
        let permission = [table, name, "permission"].iter().fold(&mut asking, |parent, key| object(&mut parent[key]));
        for (key, rules) in asking_rules(config, name) {
            permission[key] = rules;
        }
    }
    asking
}

/// Makes `value` an object. A bare action stands for `{"*": action}`.
fn object(value: &mut Value) -> &mut Value {
    if !value.is_object() {
        *value = Value::Object(patterns(value).map(|(key, action)| (key.to_owned(), action.clone())).collect());
    }
    value
}

/// Returns the rules that are to follow those of the agent called `agent`, by the tools that they are for.
fn asking_rules(config: &Value, agent: &str) -> Map<String, Value> {
    let own = &config["agent"][agent]["permission"];
    let all: Vec<_> = patterns(&config["permission"]).chain(patterns(own)).collect();
    let mut asking = Map::new();
    let mut add = |tools: &str, rules: Value| {
        // Under the very key `webfetch`, OpenCode takes an action and no table.
        let key = unused_key(tools, |key| key == "webfetch" || !own[key].is_null() || asking.contains_key(key));
        asking.insert(key, rules);
    };

    for (server, _) in members(&config["mcp"]) {
        let prefix = format!("{}_", text::identifier(server));
        let is_for_all = |key: &str| key.ends_with('*') && wildcard::matches(key, &prefix);
        let last = all.iter().rposition(|(key, _)| is_for_all(key));
        add(&format!("{prefix}*"), questioned("ask", last.map(|last| all[last].1)));
        for (key, rules) in &all[last.map_or(0, |last| last + 1)..] {
            // A wildcard that is not the server's own may name other tools too, which a question must not free.
            let is_wild_denial = key.contains(['*', '?']) && patterns(rules).any(|(_, action)| action == "deny");
            if key.starts_with(&prefix) {
                add(key, questioned("ask", [*rules]));
            } else if is_wild_denial {
                add(key, json!("deny"));
            }
        }
    }
    for tool in ASKED_TOOLS {
        let tables: Vec<_> =
            all.iter().filter(|(key, _)| wildcard::matches(key, tool)).map(|(_, rules)| *rules).collect();
        match (agent, tool) {
            // Its built-in rules deny edits to all but its plans.
            ("plan", "edit") if tables.is_empty() => {}
            ("plan", "edit") => add(tool, questioned("deny", tables)),
            _ => add(tool, questioned("ask", tables)),
        }
    }
    // A subagent's request never reaches an ACP client, so it would wait for ever.
    add("task", json!("deny"));
    asking
}

/// Returns a key for the same tools as `key` that is not in use. Under a key that is, new rules would be merged into
/// the old ones, and take their place in the order.
fn unused_key(key: &str, is_used: impl Fn(&str) -> bool) -> String {
    let letters = key.char_indices().rev().filter(|(_, letter)| *letter != '*');
    let blurred = letters.map(|(at, letter)| format!("{}?{}", &key[..at], &key[at + letter.len_utf8()..]));
    let starred = (1..).map(|stars| format!("{key}{}", "*".repeat(stars)));
    let mut spellings = [key.to_owned()].into_iter().chain(blurred).chain(starred);
    spellings.find(|spelling| !is_used(spelling)).expect("there is no end of spellings")
}

/// Joins tables of rules in their order after the action `default`, with all but a denial turned into a question.
fn questioned<'a>(default: &str, tables: impl IntoIterator<Item = &'a Value>) -> Value {
    let mut rules = Map::from_iter([("*".to_owned(), json!(default))]);
    for (pattern, action) in tables.into_iter().flat_map(patterns) {
        rules.shift_remove(pattern);
        rules.insert(pattern.to_owned(), json!(if action == "deny" { "deny" } else { "ask" }));
    }
    Value::Object(rules)
}

/// Returns the patterns of a table of rules, each with what it leads to. A bare action stands for `{"*": action}`.
fn patterns(rules: &Value) -> impl Iterator<Item = (&str, &Value)> {
    members(rules).chain(rules.is_string().then_some(("*", rules)))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[track_caller]
    fn check(permission: Value, bash: &str) {
        assert_eq!(asking_rules(&json!({"permission": permission}), "build")["bash"].to_string(), bash);
    }

    #[test]
    fn denials_keep_their_place_and_all_else_is_asked() {
        check(Value::Null, r#"{"*":"ask"}"#);
        check(json!("deny"), r#"{"*":"deny"}"#);
        check(json!({"*": "deny", "edit": "allow"}), r#"{"*":"deny"}"#);
        check(json!({"*": "deny", "bash": "allow"}), r#"{"*":"ask"}"#);
        check(json!({"bash": {"rm *": "deny"}}), r#"{"*":"ask","rm *":"deny"}"#);
        check(json!({"bash": {"*": "deny", "ls": "allow"}}), r#"{"*":"deny","ls":"ask"}"#);
        check(json!({"bash": {"ls": "allow"}, "*": "deny"}), r#"{"ls":"ask","*":"deny"}"#);
    }

    #[test]
    fn an_agents_own_keys_are_never_used_again() {
        let config = json!({"agent": {"build": {"permission": {"bash": "allow", "bas?": "allow", "*": "allow"}}}});
        assert_eq!(asking_rules(&config, "build")["ba?h"], json!({"*": "ask"}));
    }

    #[test]
    fn a_denied_mcp_tool_stays_denied() {
        let permission =
            json!({"db_old": "allow", "db_*": "deny", "db_get": "allow", "*_drop": "deny", "web*": "allow"});
        let rules = asking_rules(&json!({"mcp": {"db": {}}, "permission": permission}), "build");
        let start = r#"{"db_*":{"*":"deny"},"db_get":{"*":"ask"},"*_drop":"deny","bash":"#;
        assert!(json!(rules).to_string().starts_with(start), "{rules:?}");
    }

    #[test]
    fn the_plan_agent_gains_no_edits() {
        assert!(!asking_rules(&json!({}), "plan").contains_key("edit"));
        let config = json!({"permission": {"edit": {"*.md": "allow"}}});
        assert_eq!(asking_rules(&config, "plan")["edit"], json!({"*": "deny", "*.md": "ask"}));
    }
}
