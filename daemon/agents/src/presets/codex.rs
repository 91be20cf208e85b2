//! Codex.

use std::path::{Path, PathBuf};

use jiff::civil::{DateTime, Time};
use jiff::{SignedDuration, Timestamp, ZonedDateTime};
use serde_json::{Map, Value, json};

use super::{Preset, Quirks, Reporting};
use crate::json::members;
use crate::protocol::Protocol;
use crate::rpc::Fault;
use crate::surroundings::{Surroundings, entries, read_config, read_text, real, repository_root};
use crate::trouble::{Clues, Trouble};

pub(super) const PRESET: Preset = Preset {
    name: "codex",
    command: &["codex", "app-server"],
    protocol: Protocol::Codex,
    mode: None,
    package: "@openai/codex",
    login: "codex login",
    quirks: &Codex,
    // Its own sandbox would cut each command off from the session's network and its proxy.
    sandbox_arguments: &["-c", "sandbox_mode=\"danger-full-access\""],
    footprint: super::footprints::codex,
};

struct Codex;

impl Quirks for Codex {
    fn project_programs(&self, surroundings: &Surroundings) -> Vec<PathBuf> {
        if !is_trusted(surroundings) {
            return Vec::new();
        }
        let configs = surroundings.project_configs_with(".codex/config.toml", &["/mcp_servers", "/hooks", "/notify"]);
        [configs, surroundings.project_paths(".codex/hooks.json")].concat()
    }

    /// Nothing that a client can send makes Codex ask about a command that one of its rules allows, or about typing.
    fn shortfalls(&self, surroundings: &Surroundings) -> Vec<String> {
        let mut directories = vec![home(surroundings).join("rules"), PathBuf::from("/etc/codex/rules")];
        if is_trusted(surroundings) {
            directories.extend(surroundings.project_paths(".codex/rules"));
        }
        let files = directories.iter().flat_map(|directory| entries(directory));
        let files = files.filter(|file| file.extension().is_some_and(|extension| extension == "rules"));
        let allowing: Vec<_> = files.filter(|file| read_text(file).is_some_and(|rules| may_allow(&rules))).collect();
        let mut facts = vec![
            "does not ask before it types into a command that it has started".to_owned(),
            "does not ask before it looks at an image, so `read:` rules do not stop that".to_owned(),
        ];
        if !allowing.is_empty() {
            let files = surroundings.name_all(&allowing);
            facts.push(format!(
                "does not ask about the commands that {files} allows, so Grinta can only warn after one has run"
            ));
        }
        facts
    }

    /// Makes Codex ask about every MCP tool, even one that says it only reads or that the user has approved for good.
    fn config_overrides(&self, config: &Value) -> Value {
        let asking = members(&config["mcp_servers"]).map(|(name, server)| {
            let tools =
                members(&server["tools"]).map(|(tool, _)| (tool.to_owned(), json!({"approval_mode": "prompt"})));
            (name.to_owned(), json!({"default_tools_approval_mode": "prompt", "tools": Map::from_iter(tools)}))
        });
        json!({"mcp_servers": Map::from_iter(asking)})
    }
}

impl Reporting for Codex {
    fn diagnose(&self, error: &Fault, clues: &Clues) -> Trouble {
        // A kind that has details is an object with that one member.
        let details = error.data.as_object().and_then(|kind| kind.values().next());
        match (error.data.as_str(), details.and_then(|details| details.get("httpStatusCode"))) {
            (Some("usageLimitExceeded" | "rateLimitExceeded"), _) => {
                match Trouble::limit_unless_out_of_credit(error, clues) {
                    Trouble::Limit(None) => Trouble::Limit(worded_reset(&error.message, &clues.now)),
                    trouble => trouble,
                }
            }
            (Some("serverOverloaded" | "internalServerError" | "flexUnavailable"), _) => Trouble::Outage,
            (_, Some(status)) => {
                status.as_i64().map_or(Trouble::Unreachable, |status| Trouble::of_status(status, error, clues))
            }
            _ if error.says(&["error sending request"]) => Trouble::Unreachable,
            _ if error.says(&["stream disconnected"]) => Trouble::Outage,
            _ => Trouble::Final,
        }
    }

    fn keeps_failed_prompt(&self) -> bool {
        true
    }
}

/// Reads "try again at 1:54 AM" or "at Dec 30th, 2026 1:54 AM", which is local time, and returns that minute's end.
fn worded_reset(message: &str, now: &ZonedDateTime) -> Option<Timestamp> {
    let when = message.rsplit_once("ry again at ")?.1.trim_end_matches('.');
    let local = match when.split_once(',') {
        Some((day, rest)) => {
            let day = day.trim_end_matches(char::is_alphabetic);
            DateTime::strptime("%b %d %Y %I:%M %p", format!("{day}{rest}")).ok()?
        }
        None => now.date().to_datetime(Time::strptime("%I:%M %p", when).ok()?),
    };
    let minute = local.to_zoned_datetime(now.time_zone().clone()).ok()?;
    minute.timestamp().checked_add(SignedDuration::from_mins(1)).ok()
}

/// Returns the directory of the user's config.
pub(super) fn home(surroundings: &Surroundings) -> PathBuf {
    surroundings.directory("CODEX_HOME", ".codex")
}

/// Returns whether the user has told Codex to trust the workspace, its repository, or the one that it is a worktree of.
fn is_trusted(surroundings: &Surroundings) -> bool {
    let config = read_config(&home(surroundings).join("config.toml")).unwrap_or_default();
    let workspace = surroundings.workspace.as_path();
    let places = [workspace, repository_root(workspace)];
    let mut places = places.into_iter().chain(surroundings.origin.as_deref().map(repository_root));
    let project =
        places.find_map(|place| members(&config["projects"]).find(|(path, _)| real(Path::new(path)) == place));
    project.is_some_and(|(_, project)| project["trust_level"] == "trusted")
}

/// Returns whether a file of rules may allow a command. A rule allows unless it names another decision.
fn may_allow(rules: &str) -> bool {
    let code: String = rules.lines().filter(|line| !line.trim_start().starts_with('#')).collect();
    let code = code.replace(char::is_whitespace, "").replace('\'', "\"");
    let is_stricter = |rule: &str| rule.contains(r#"decision="prompt""#) || rule.contains(r#"decision="forbidden""#);
    !code.split("prefix_rule(").skip(1).all(is_stricter)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_rule_allows_unless_it_says_otherwise() {
        assert!(may_allow("prefix_rule(pattern=['ls'])"));
        assert!(may_allow("prefix_rule(pattern=['rm'], decision='forbidden')\nprefix_rule(['ls'], decision='allow')"));
        assert!(!may_allow("# prefix_rule(['ls'])\nprefix_rule(\n  pattern = ['rm'],\n  decision = \"prompt\",\n)"));
    }
}
