//! The agents that Grinta can start with no config. This is the only list of them: clients get it through the API.
//!
//! Each has one file here, which holds all that is peculiar to it. A protocol's driver names no agent.

mod claude;
mod codex;
mod gemini;
mod opencode;

use std::path::Path;

use agent_client_protocol::v1::schema::Meta;

use crate::config::Launch;
use crate::failure::Failure;
use crate::host::{Host, Program};
use crate::protocol::Protocol;

pub(crate) const PRESETS: &[Preset] = &[claude::PRESET, codex::PRESET, gemini::PRESET, opencode::PRESET];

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
}

/// Where an agent departs from its protocol, or needs more than it. Each default is right for one that does neither.
#[async_trait::async_trait]
pub(crate) trait Quirks: Sync {
    /// Changes how the agent's process is started, before each start.
    async fn prepare(&self, _program: &mut Program, _host: &Host) -> Result<(), Failure> {
        Ok(())
    }

    /// Returns the `_meta` of each ACP request that starts or resumes a conversation.
    fn conversation_meta(&self) -> Option<Meta> {
        None
    }

    /// Returns whether an ACP agent is offered Grinta's reading and writing of files.
    fn takes_file_service(&self) -> bool {
        true
    }
}

/// An agent that has no preset.
struct Unknown;

impl Quirks for Unknown {}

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
        preset.protocol == launch.protocol && launch.command.iter().any(|word| is_program(word) || is_package(word))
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
