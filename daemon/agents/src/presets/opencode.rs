//! Making OpenCode ask before it runs a command or edits a file, while what its user has denied stays denied.
//!
//! Its last matching rule wins, and those of `OPENCODE_PERMISSION` come last. So that variable must repeat the user's
//! rules, and only OpenCode knows all the places that they come from.

use std::time::Duration;

use runner_core::{Event, Exit, Io, SpawnError};
use serde_json::{Map, Value, json};
use tokio::io::AsyncReadExt;
use tokio::time::timeout;

use super::{Preset, Quirks};
use crate::failure::Failure;
use crate::host::{Host, Program};
use crate::protocol::Protocol;

pub(super) const PRESET: Preset = Preset {
    name: "opencode",
    command: &["opencode", "acp"],
    protocol: Protocol::Acp,
    mode: None,
    package: "opencode-ai",
    login: "opencode auth login",
    quirks: &OpenCode,
};

/// The environment variable whose permission rules OpenCode applies last.
const VARIABLE: &str = "OPENCODE_PERMISSION";

/// The failure for an OpenCode that does not print its config.
const UNANSWERED: Failure = Failure::Permissions { variable: VARIABLE };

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

struct OpenCode;

#[async_trait::async_trait]
impl Quirks for OpenCode {
    async fn prepare(&self, program: &mut Program, host: &Host) -> Result<(), Failure> {
        if !host.spawner.has_variable(VARIABLE) {
            program.variables.push((VARIABLE.to_owned(), permissions(host, &program.argv).await?));
        }
        Ok(())
    }
}

/// Returns the value for [`VARIABLE`], for the OpenCode that `command` starts.
async fn permissions(host: &Host, command: &[String]) -> Result<String, Failure> {
    let subcommand = command.iter().rposition(|word| word == "acp").ok_or(UNANSWERED)?;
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

    let config: Value = serde_json::from_slice(&config).map_err(|_| UNANSWERED)?;
    Ok(asking_rules(&config["permission"]).to_string())
}

/// Returns rules that ask before every command and edit that `permission` does not deny. Their keys end in a wildcard,
/// since under a tool's own name they would be merged into the user's rules, and keep that order.
fn asking_rules(permission: &Value) -> Value {
    json!({"bas?": rules_for("bash", permission), "edi?": rules_for("edit", permission)})
}

/// Returns the user's rules for one tool in their order, with every action but a denial turned into a question.
fn rules_for(tool: &str, permission: &Value) -> Map<String, Value> {
    let names_tool = |key: &str| key.strip_suffix('*').map_or(key == tool, |prefix| tool.starts_with(prefix));
    let mut rules = Map::from_iter([("*".to_owned(), json!("ask"))]);
    for (pattern, action) in
        entries(permission).filter(|(key, _)| names_tool(key)).flat_map(|(_, rules)| entries(rules))
    {
        rules.shift_remove(pattern);
        rules.insert(pattern.to_owned(), json!(if action == "deny" { "deny" } else { "ask" }));
    }
    rules
}

/// Returns the patterns and actions of a table of rules. A bare action stands for `{"*": action}`.
fn entries(rules: &Value) -> impl Iterator<Item = (&str, &Value)> {
    let table = rules.as_object().into_iter().flatten().map(|(key, value)| (key.as_str(), value));
    table.chain(rules.is_string().then_some(("*", rules)))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[track_caller]
    fn check(permission: Value, bash: &str) {
        assert_eq!(asking_rules(&permission)["bas?"].to_string(), bash);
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
}
