//! The agents that Grinta can start with no config. This is the only list of them: clients get it through the API.
//!
//! Each has one file here, which holds all that is peculiar to it. A protocol's driver names no agent.

mod claude;
mod codex;
mod footprints;
mod gemini;
mod opencode;
mod reporting;

use std::path::{Path, PathBuf};

use agent_client_protocol::v1::schema::{Meta, ToolCall};
use serde_json::{Map, Value};

use self::reporting::Reporting;
use crate::config::Launch;
use crate::failure::Failure;
use crate::footprint::Footprint;
use crate::host::{Host, Program};
use crate::protocol::Protocol;
use crate::surroundings::Surroundings;

pub(crate) const PRESETS: &[Preset] = &[claude::PRESET, codex::PRESET, gemini::PRESET, opencode::PRESET];

/// The member of a call's raw input in which a preset lists where else a command may run, if its `cwd` is in doubt.
pub(crate) const OTHER_DIRECTORIES: &str = "grinta/otherDirectories";

/// The shortfall of an agent that ends its prompt in the same way whether or not its model's reply was whole.
const HIDES_CUT_REPLIES: &str =
    "does not report a reply that the output limit or a filter cuts short, so that is shown as if it were whole";

/// How to start one well-known agent so that it asks before it acts.
pub(crate) struct Preset {
    /// The name that `--agent` takes.
    pub name: &'static str,
    /// The program and its arguments.
    pub command: &'static [&'static str],
    pub protocol: Protocol,
    /// The ACP mode in which the agent asks before it acts, if one must be set.
    pub mode: Option<&'static str>,
    /// The npm package that installs the program.
    pub package: &'static str,
    /// The command by which the user logs in.
    pub login: &'static str,
    pub quirks: &'static dyn Quirks,
    /// The arguments that follow the command in a sandbox.
    pub sandbox_arguments: &'static [&'static str],
    /// Works out what the agent needs in a sandbox.
    pub footprint: fn(&Surroundings) -> Footprint,
}

/// Where an agent departs from its protocol, or needs more than it. Each default is right for one that does neither.
#[async_trait::async_trait]
pub(crate) trait Quirks: Reporting + Sync {
    /// Returns the project's own files by which the agent will start programs, such as hooks and MCP servers.
    fn project_programs(&self, _surroundings: &Surroundings) -> Vec<PathBuf> {
        Vec::new()
    }

    /// Returns what Grinta cannot make the agent do here. Each follows the agent's name in a sentence.
    fn shortfalls(&self, _surroundings: &Surroundings) -> Vec<String> {
        Vec::new()
    }

    /// Changes how the agent's process is started, before each start. Returns the names of its MCP servers, if
    /// [`Quirks::complete_call`] needs them.
    async fn prepare(&self, _program: &mut Program, _host: &Host) -> Result<Vec<String>, Failure> {
        Ok(Vec::new())
    }

    /// Returns what a thread of the Codex protocol is to have in place of this config, or null for nothing.
    fn config_overrides(&self, _config: &Value) -> Value {
        Value::Null
    }

    /// Puts what the agent has said of a call where the ACP driver looks for it: a command and its `cwd` in the raw
    /// input, and an MCP tool in the name, as [`mcp_tool`](crate::intent::mcp_tool) writes it.
    fn complete_call(&self, _call: &mut ToolCall, _mcp_servers: &[String]) {}

    /// Returns whether an ACP agent's request for permission can overtake the update that says the call is running,
    /// which alone has all its arguments.
    fn may_ask_early(&self) -> bool {
        false
    }

    /// Returns whether an ACP call may be at work while its status is still `pending`. Some agents never change that
    /// before the end, but a call whose arguments are empty is still being written by the model.
    fn may_run_while_pending(&self, call: &ToolCall) -> bool {
        !has_empty_input(call)
    }

    /// Returns whether an ACP call that failed never ran, because the agent's own rules forbid it.
    fn was_stopped_by_own_rule(&self, _call: &ToolCall) -> bool {
        false
    }

    /// Returns the `_meta` of each ACP request that starts or resumes a conversation, which may spend this budget.
    fn conversation_meta(&self, _budget_micros: Option<u64>) -> Option<Meta> {
        None
    }

    /// Returns whether ACP is spoken by a process in front of the agent, which goes on answering if the agent freezes.
    fn is_behind_adapter(&self) -> bool {
        false
    }

    /// Returns whether an ACP agent is offered Grinta's reading and writing of files.
    fn takes_file_service(&self) -> bool {
        true
    }
}

fn has_empty_input(call: &ToolCall) -> bool {
    call.raw_input.as_ref().and_then(Value::as_object).is_some_and(Map::is_empty)
}

/// Removes arguments that the agent's tool ignores, so that its model cannot sway a verdict with them.
fn ignore_arguments(call: &mut ToolCall, names: &[&str]) {
    if let Some(Value::Object(input)) = &mut call.raw_input {
        input.retain(|name, _| !names.contains(&name.as_str()));
    }
}

/// An agent that has no preset.
struct Unknown;

impl Quirks for Unknown {}

impl Reporting for Unknown {}

/// Returns the preset that has this name.
pub(crate) fn find(name: &str) -> Option<&'static Preset> {
    PRESETS.iter().find(|preset| preset.name == name)
}

/// Returns the preset of the agent that `launch` starts: the one with its name, or else the one whose program or
/// package its command names. So an agent is under the same rules whatever the config calls it.
pub(crate) fn of(launch: &Launch) -> Option<&'static Preset> {
    let is_started = |preset: &&Preset| {
        let is_package = |word: &str| word.strip_prefix(preset.package).is_some_and(is_version_or_empty);
        let is_program = |word: &str| Path::new(word).file_name().is_some_and(|name| name == preset.command[0]);
        let is_named = launch.command.iter().any(|word| is_program(word) || is_package(word));
        // Any protocol but ACP is one agent's own.
        preset.protocol == launch.protocol && (is_named || launch.protocol != Protocol::Acp)
    };
    find(&launch.name).or_else(|| PRESETS.iter().find(is_started))
}

fn is_version_or_empty(suffix: &str) -> bool {
    suffix.is_empty() || suffix.starts_with('@')
}

/// Returns the quirks of the agent with this preset.
pub(crate) fn quirks(preset: Option<&'static Preset>) -> &'static dyn Quirks {
    preset.map_or(&Unknown, |preset| preset.quirks)
}

/// Returns whether the preset with this name states only the tokens of each prompt's last request.
pub fn understates_tokens(name: &str) -> bool {
    !quirks(find(name)).counts_every_request()
}

impl Launch {
    /// Returns what is peculiar to the agent that this starts.
    pub(crate) fn quirks(&self) -> &'static dyn Quirks {
        quirks(of(self))
    }

    /// Returns whether the tokens that the agent states cover all its requests, as far as is known.
    pub fn counts_every_request(&self) -> bool {
        self.quirks().counts_every_request()
    }

    /// Returns what the user should know before the agent starts in these surroundings. It reads files.
    pub fn notices(&self, surroundings: &Surroundings) -> Vec<String> {
        let quirks = self.quirks();
        let programs = quirks.project_programs(surroundings);
        let loading = (!programs.is_empty()).then(|| {
            let files = surroundings.name_all(&programs);
            format!("will load this project's {files}, and may run what is named there, outside your rules")
        });
        let facts = loading.into_iter().chain(quirks.shortfalls(surroundings));
        facts.map(|fact| format!("agent `{}` {fact}", self.name)).collect()
    }
}
