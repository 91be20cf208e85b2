//! Claude Code, behind its ACP adapter.

use std::path::PathBuf;

use agent_client_protocol::v1::schema::{ContentBlock, Meta, ToolCall, ToolCallContent, ToolKind};
use jiff::civil::{Date, Time};
use jiff::{SignedDuration, Timestamp, ZonedDateTime};
use serde_json::{Value, json};

use super::{Preset, Quirks, Reporting, has_empty_input, ignore_arguments};
use crate::intent::MCP_PREFIX;
use crate::json::string;
use crate::protocol::Protocol;
use crate::rpc::Fault;
use crate::surroundings::{Surroundings, entries, read_text};
use crate::transcript::Transcript;
use crate::trouble::{Clues, Trouble};

pub(super) const PRESET: Preset = Preset {
    name: "claude",
    command: &["claude-agent-acp"],
    protocol: Protocol::Acp,
    mode: Some("default"),
    package: "@agentclientprotocol/claude-agent-acp",
    login: "claude /login",
    quirks: &Claude,
    sandbox_arguments: &[],
    footprint: super::footprints::claude,
};

/// The tools that Claude is made to ask about. Its ask rules beat its allow rules and its modes, and yield to its deny
/// rules.
const ASKED_TOOLS: &[&str] = &[
    "Bash",
    "PowerShell",
    "Monitor",
    "Edit",
    "Write",
    "NotebookEdit",
    "Read",
    "Grep",
    "Glob",
    "WebFetch",
    "Skill",
    "mcp__*",
];

/// The calls that would move Claude or a subagent elsewhere, where commands would be judged as if it had stayed.
const MOVING_CALLS: [&str; 2] = ["EnterWorktree", "Agent(isolation:worktree)"];

/// The variable that makes each command start in the workspace. Otherwise a `cd` lasts, and no request tells of it.
const STAY_VARIABLE: &str = "CLAUDE_BASH_MAINTAIN_PROJECT_WORKING_DIR";

/// The directories of Markdown files whose front matter can name hooks and MCP servers.
const PROGRAM_DIRECTORIES: [&str; 3] = [".claude/skills", ".claude/agents", ".claude/commands"];

/// The settings that name a program, or change how every program runs.
const PROGRAM_SETTINGS: &[&str] = &[
    "/hooks",
    "/env",
    "/enabledPlugins",
    "/apiKeyHelper",
    "/awsAuthRefresh",
    "/awsCredentialExport",
    "/gcpAuthRefresh",
    "/otelHeadersHelper",
];

/// Claude words the time of a reset no more exactly than this.
const MINUTE: SignedDuration = SignedDuration::from_mins(1);

struct Claude;

impl Quirks for Claude {
    /// Behind its adapter, Claude loads these whether or not the user has ever trusted the directory.
    fn project_programs(&self, surroundings: &Surroundings) -> Vec<PathBuf> {
        let mut files = surroundings.project_configs_with(".mcp.json", &["/mcpServers"]);
        for name in [".claude/settings.json", ".claude/settings.local.json"] {
            files.extend(surroundings.project_configs_with(name, PROGRAM_SETTINGS));
        }
        files.extend(PROGRAM_DIRECTORIES.iter().flat_map(|name| surroundings.project_paths(name)));
        files
    }

    fn shortfalls(&self, surroundings: &Surroundings) -> Vec<String> {
        let imports =
            "does not ask before it reads a file that a CLAUDE.md names with `@`, so `read:` rules do not stop that";
        let mut facts = vec![imports.to_owned()];

        let home = surroundings.directory("CLAUDE_CONFIG_DIR", ".claude");
        let directories = surroundings.project_paths(".claude/agents").into_iter().chain([home.join("agents")]);
        let mut subagents: Vec<_> = directories.flat_map(|directory| entries(&directory)).collect();
        subagents.retain(|file| read_text(file).is_some_and(|text| text.contains("isolation:")));
        if !subagents.is_empty() {
            let files = surroundings.name_all(&subagents);
            facts.push(format!(
                "does not say where the subagent of {files} runs its commands, so rules on paths can miss them"
            ));
        }
        facts
    }

    fn complete_call(&self, call: &mut ToolCall, _mcp_servers: &[String]) {
        let has_command = call.raw_input.as_ref().is_some_and(|input| input["command"].is_string());
        if call.name.as_deref() == Some("Monitor") && has_command {
            call.kind = ToolKind::Execute;
        }
        if call.kind == ToolKind::Execute {
            ignore_arguments(call, &["cwd", "workdir"]);
        }

        // The adapter puts a command's output in a Markdown block, for an editor to show.
        for part in &mut call.content {
            if let ToolCallContent::Content(part) = part
                && let ContentBlock::Text(block) = &mut part.content
                && let Some(output) =
                    block.text.strip_prefix("```console\n").and_then(|rest| rest.strip_suffix("\n```"))
            {
                block.text = output.to_owned();
            }
        }
    }

    /// Its calls are pending until they end, so only those that must ask first are known not to run.
    fn may_run_while_pending(&self, call: &ToolCall) -> bool {
        let must_ask = |name: &str| ASKED_TOOLS.contains(&name) || name.starts_with(MCP_PREFIX);
        !has_empty_input(call) && !call.name.as_deref().is_some_and(must_ask)
    }

    fn was_stopped_by_own_rule(&self, call: &ToolCall) -> bool {
        let details = call.meta.as_ref().and_then(|meta| meta.get("claudeCode"));
        // The adapter tells of a denial twice: at once, with the type of its reason, and again with the call's result.
        details.is_some_and(|details| {
            details["toolResponse"]["decisionReasonType"].is_string()
                || details["nonExecutionKind"] == "permission-rule"
        })
    }

    fn is_behind_adapter(&self) -> bool {
        true
    }

    fn conversation_meta(&self, budget_micros: Option<u64>) -> Option<Meta> {
        let settings = json!({
            "permissions": {"ask": ASKED_TOOLS, "deny": MOVING_CALLS},
            // Left to itself, Claude runs a sandboxed command in spite of an ask rule for the whole tool.
            "sandbox": {"autoAllowBashIfSandboxed": false},
            // Here it beats the `env` of a project's settings, which beats the environment of the process.
            "env": {STAY_VARIABLE: "1"},
        });
        let mut options = json!({"settings": settings});
        if let Some(micros) = budget_micros {
            options["maxBudgetUsd"] = json!(micros as f64 / 1e6);
        }
        let filter = |(kind, subtype): &(&str, Option<&str>)| match subtype {
            Some(subtype) => json!({"type": kind, "subtype": subtype}),
            None => json!({"type": kind}),
        };
        let overheard: Value = OVERHEARD.iter().map(filter).collect();
        Some(Meta::from_iter([("claudeCode".to_owned(), json!({"options": options, "emitRawSDKMessages": overheard}))]))
    }
}

/// The messages of Claude's own that its adapter is asked to pass on, since ACP has no place for them. Each is a type
/// and perhaps a subtype.
const OVERHEARD: &[(&str, Option<&str>)] = &[
    ("assistant", None),
    ("rate_limit_event", None),
    ("system", Some("api_retry")),
    ("system", Some("session_state_changed")),
    ("system", Some("task_started")),
    ("system", Some("task_updated")),
    ("system", Some("task_notification")),
];

impl Reporting for Claude {
    fn diagnose(&self, error: &Fault, clues: &Clues) -> Trouble {
        match error.data["errorKind"].as_str() {
            // Any request that gets through, such as one for a title, takes back the reset that Claude has reported.
            Some("rate_limit") => match Trouble::limit_unless_out_of_credit(error, clues) {
                Trouble::Limit(None) => Trouble::Limit(worded_reset(&error.message, &clues.now)),
                trouble => trouble,
            },
            Some("worker_shutdown") => Trouble::Death,
            _ if error.says(&["process exited unexpectedly", "agent session has ended"]) => Trouble::Death,
            _ if error.says(&["reached maximum budget"]) => Trouble::OverBudget,
            _ if error.says(&["unable to connect", "connection error", "connection refused"]) => Trouble::Unreachable,
            Some("overloaded" | "server_error") => Trouble::Outage,
            _ if error.says(&["request timed out"]) => Trouble::Outage,
            _ => Trouble::Final,
        }
    }

    fn keeps_failed_prompt(&self) -> bool {
        true
    }

    fn shows_steps(&self) -> bool {
        true
    }

    fn takes_budget(&self) -> bool {
        true
    }

    fn overhear(&self, method: &str, params: &Value, transcript: &mut Transcript) {
        let message = &params["message"];
        match message["subtype"].as_str().or(message["type"].as_str()).filter(|_| method == "_claude/sdkMessage") {
            Some("assistant") => overhear_reply(message, transcript),
            Some("rate_limit_event") => {
                let limit = &message["rate_limit_info"];
                transcript.note_reset(limit["resetsAt"].as_i64().filter(|_| limit["status"] == "rejected"));
            }
            Some("api_retry") => {
                transcript.progress(&format!("Claude's request failed, and it tries again ({})", message["attempt"]));
            }
            Some("session_state_changed") => transcript.set_busy(message["state"] != "idle"),
            Some(change @ ("task_started" | "task_updated" | "task_notification")) => {
                overhear_task(change, message, transcript);
            }
            Some(_) | None => {}
        }
    }
}

/// Reads "resets 5am (UTC)" or "resets Jan 3, 2027, 3:48pm (Europe/Berlin)", and returns that minute's end. The year is
/// left out if it is this one, and the day if the time is the next such.
fn worded_reset(message: &str, now: &ZonedDateTime) -> Option<Timestamp> {
    let (when, zone) = message.rsplit_once("resets ")?.1.split_once(" (")?;
    let now = now.in_tz(zone.split_once(')')?.0).unwrap_or_else(|_| now.clone());
    let mut parts: Vec<_> = when.split(", ").collect();
    let time = parts.pop()?;
    let time = Time::strptime("%I:%M%p", time).or_else(|_| Time::strptime("%I%p", time)).ok()?;
    let date = match parts[..] {
        [] if time.duration_since(now.time()) <= -MINUTE => now.date().tomorrow(),
        [] => Ok(now.date()),
        [day] => Date::strptime("%b %d %Y", format!("{day} {}", now.year())),
        _ => Date::strptime("%b %d %Y", parts.join(" ")),
    };
    let minute = date.ok()?.to_datetime(time).to_zoned_datetime(now.time_zone().clone()).ok()?;
    minute.timestamp().checked_add(MINUTE).ok()
}

/// Takes one block of a reply. A failed request comes as a reply too, and outside a prompt in no other way.
fn overhear_reply(message: &Value, transcript: &mut Transcript) {
    let reply = &message["message"];
    // A subagent's replies belong to the call that started it.
    if !message["parent_tool_use_id"].is_null() {
        return;
    }
    if !message["error"].is_null() {
        let text = string(&reply["content"][0]["text"]).to_owned();
        transcript.note_error(Fault { message: text, code: 0, data: json!({"errorKind": message["error"]}) });
    } else if reply["model"] != "<synthetic>" {
        transcript.begin_step(string(&reply["id"]));
    }
}

/// Follows a task, which is any command or subagent that takes a while. One in the background is a job.
fn overhear_task(change: &str, message: &Value, transcript: &mut Transcript) {
    let Some(task) = message["task_id"].as_str() else { return };
    let patch = &message["patch"];
    match change {
        // An ambient task is Claude's own housekeeping.
        "task_started" if message["ambient"] != true => {
            let command = string(&message["description"]);
            transcript.foresee_job(task, message["tool_use_id"].as_str(), command);
            if message["is_backgrounded"] != false {
                transcript.start_job(task, None);
            }
        }
        "task_updated" if patch["is_backgrounded"] == true => transcript.start_job(task, None),
        "task_updated" if patch["status"] == "killed" => transcript.end_job(task, None),
        "task_notification" => {
            let code = message["summary"].as_str().and_then(|summary| summary.rsplit_once("exit code "));
            transcript.wake_for_job(task);
            transcript.end_job(task, code.and_then(|(_, code)| code.trim_end_matches(')').parse().ok()));
        }
        _ => {}
    }
}
