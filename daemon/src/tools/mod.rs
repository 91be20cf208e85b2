//! The model's tools, one file each.

mod arguments;
mod capture;
mod context;
mod debugger;
mod dialogue;
mod files;
mod instruments;
mod job;
mod jobs;
mod judge;
mod lsp;
mod mcp;
mod shell;
mod spill;
mod terminal;

use std::path::Path;
use std::sync::Arc;

pub use context::ToolContext;
pub use files::changed_file;
use grinta_engine::conversation::ToolSpec;
use grinta_engine::{Assessment, CallId, CallResult, CallStatus};
use grinta_instruments::Surroundings;
pub use instruments::{Instruments, ServerTroubles, survey};
pub use jobs::Jobs;
use judge::Judging;
pub use mcp::all_tools;
use serde::de::DeserializeOwned;
pub use shell::{call_of, collected, resume_call, resume_job};
use tokio_util::sync::CancellationToken;

use crate::config::Config;
use crate::environment::Environment;
use crate::error::{Error, Result};

/// In the order in which the model is offered them.
const TOOLS: &[&dyn Tool] = &[
    &shell::Shell,
    &job::Job,
    &files::ReadFile,
    &files::WriteFile,
    &files::EditFile,
    &files::Grep,
    &files::Glob,
    &terminal::Terminal,
    &debugger::Debugger,
    &lsp::Lsp,
    &dialogue::Talk::Plan,
    &dialogue::Talk::AskUser,
];

/// Added to a tool's own time-out, which says more than the engine's and so must come first.
const MARGIN: std::time::Duration = std::time::Duration::from_secs(30);

/// What to tell the model about a call that cannot work.
type ToolError = String;

#[async_trait::async_trait]
trait Tool: Sync {
    fn name(&self) -> &'static str;

    /// Whether what it needs is installed. A session waits for this to start, so it only looks at files.
    fn can_work(&self, _: &Config, _: &Surroundings) -> bool {
        true
    }

    /// Its description and the JSON Schema of its arguments.
    fn describe(&self) -> (&'static str, serde_json::Value);

    /// Runs in the actor, so it must not wait for anything.
    fn assess(&self, arguments: &str, judging: &Judging) -> std::result::Result<Assessment, ToolError>;

    /// Once `call.cancel` fires, it stops its processes and returns `Interrupted` with its output so
    /// far. The output must be masked and bounded.
    async fn run(&self, call: &Call) -> std::result::Result<CallResult, ToolError>;
}

pub struct Call {
    pub action: CallId,
    pub arguments: String,
    /// The title that it was judged, and perhaps approved, under.
    pub title: String,
    pub context: Arc<ToolContext>,
    pub cancel: CancellationToken,
}

pub fn offered(config: &Config, workspace: &Path, environment: &Environment) -> Result<Vec<ToolSpec>> {
    let enabled = config.tools.enabled.as_ref();
    if let Some(unknown) = enabled.into_iter().flatten().find(|name| find(name).is_none() && *name != mcp::GROUP) {
        let known: Vec<_> = TOOLS.iter().map(|tool| tool.name()).chain([mcp::GROUP]).collect();
        let hint = format!("choose from {}", known.join(", "));
        return Err(Error::invalid(format!("`tools.enabled` names {unknown:?}, which is not a tool"), hint));
    }
    let chosen = TOOLS.iter().filter(|tool| enabled.is_none_or(|names| names.iter().any(|name| name == tool.name())));
    let spec = |tool: &&dyn Tool| {
        let (description, parameters) = tool.describe();
        ToolSpec { name: tool.name().to_owned(), description: description.to_owned(), parameters }
    };
    let surroundings = instruments::surroundings(workspace, environment);
    Ok(chosen.filter(|tool| tool.can_work(config, &surroundings)).map(spec).collect())
}

fn find(name: &str) -> Option<&'static dyn Tool> {
    TOOLS.iter().copied().find(|tool| tool.name() == name)
}

pub async fn run(name: &str, call: Call) -> CallResult {
    let result = match find(name) {
        Some(tool) => tool.run(&call).await,
        None if name.starts_with(mcp::PREFIX) => mcp::run(name, &call).await,
        None => Err(format!("The tool {name} is no longer available.")),
    };
    result.unwrap_or_else(|complaint| CallResult::new(CallStatus::Failed, call.context.secrets.mask(&complaint)))
}

fn parse<T: DeserializeOwned>(arguments: &str) -> std::result::Result<T, ToolError> {
    let arguments = if arguments.trim().is_empty() { "{}" } else { arguments };
    serde_json::from_str(arguments).map_err(|error| {
        format!("The arguments are not valid: {error}. Nothing was done. Call again with one JSON object that fits the tool's schema.")
    })
}
