//! A session's terminals, debugger, language servers and MCP servers, and what their tools share.
//!
//! Nothing here is restored after a crash or told of a reap. An instrument learns that its process is gone from the
//! end of its output, and a server starts again at its next use.

mod helper;
mod host;
mod report;
mod servers;

use std::collections::BTreeSet;
use std::path::Path;
use std::sync::Mutex;

use grinta_engine::{CallResult, CallStatus};
use grinta_instruments::debugger::Debugger;
use grinta_instruments::lsp::LanguageServers;
use grinta_instruments::terminal::Terminals;
use grinta_instruments::{Error, Start, Surroundings};
pub(super) use host::SessionHost;
pub use report::{ServerTroubles, survey};
use tokio::sync::RwLock;

use self::servers::SessionServers;
use super::output::{Capture, Spill};
use super::{Call, ToolError};
use crate::config::{Config, Project};
use crate::environment::Environment;
use crate::id::SessionId;
use crate::layout::Layout;
use crate::project::{Inventory, VirtualEnvironment};
use crate::tools::ToolContext;

/// The clients of the programs that one session keeps running between calls.
pub struct Instruments {
    pub(super) terminals: Terminals,
    pub(super) debugger: Debugger,
    pub(super) language_servers: LanguageServers,
    pub(super) mcp: SessionServers,
    /// Whether the user had trusted the workspace when the session was opened.
    trusts_workspace: bool,
    /// The warnings that have been given, and are not repeated each time that a server starts.
    warnings: Mutex<BTreeSet<String>>,
    /// This is held for reading while a process is being started.
    launching: RwLock<()>,
}

impl Instruments {
    pub fn new(
        config: &Config,
        environment: &Environment,
        layout: &Layout,
        id: &SessionId,
        trusts_workspace: bool,
    ) -> Self {
        Self {
            trusts_workspace,
            warnings: Mutex::default(),
            terminals: Terminals::default(),
            debugger: Debugger::new(config.debugger.clone()),
            language_servers: LanguageServers::new(config.lsp.clone()),
            mcp: SessionServers::new(super::mcp::enabled_servers(config, environment), layout, id),
            launching: RwLock::default(),
        }
    }

    /// Waits until no instrument is being started. A reap does this first, so that none is born just behind the proof.
    pub async fn quiesce(&self) {
        self.mcp.get().cancel_starts();
        let _none_is_starting = self.launching.write().await;
    }
}

impl ToolContext {
    /// Describes where the session's instruments run.
    fn instrument_surroundings(&self) -> Surroundings {
        let mut surroundings = surroundings(&self.workspace, &self.secrets.environment());
        if let Some(python) = &self.python {
            python.offer_to(&mut surroundings);
        }
        surroundings
    }

    /// Says how to start a command of the user's own, so that it takes no code from a workspace that is not trusted.
    /// This may block.
    pub fn guarded_start(&self, command: &[String]) -> Result<Start, Error> {
        surroundings(&self.workspace, &self.secrets.environment())
            .start_guarded(command, self.instruments.trusts_workspace)
    }
}

/// Describes where an instrument would run: the workspace, and the variables that its process would get.
pub fn surroundings(workspace: &Path, environment: &Environment) -> Surroundings {
    Surroundings { workspace: workspace.to_owned(), variables: environment.tool_variables() }
}

/// Describes where the instruments of a new session would run. This blocks.
pub(super) fn future_surroundings(workspace: &Path, environment: &Environment) -> Surroundings {
    let mut surroundings = surroundings(workspace, environment);
    let is_trusted = Project::is_accepted(environment, workspace);
    if let Some(python) = VirtualEnvironment::find(environment, workspace, is_trusted, &mut Inventory::default()) {
        python.offer_to(&mut surroundings);
    }
    surroundings
}

/// Runs an instrument until it ends or the call is cancelled. `interrupted` says what that leaves.
pub(super) async fn perform(
    call: &Call,
    interrupted: &str,
    work: impl Future<Output = Result<String, Error>>,
) -> Result<CallResult, ToolError> {
    let (status, text) = match call.cancel.run_until_cancelled(work).await {
        Some(Ok(text)) => (CallStatus::Ok, text),
        Some(Err(Error::Failed(text))) => (CallStatus::Failed, text),
        Some(Err(Error::TimedOut(text))) => (CallStatus::TimedOut, text),
        None => (CallStatus::Interrupted, interrupted.to_owned()),
    };
    let mut capture = Capture::of_text(&call.context.secrets.masker()).spilling(Spill::new(&call.context, call.id));
    capture.push(text.as_bytes());
    capture.finish();
    Ok(CallResult::new(status, capture.take().text().await))
}

/// Refuses a path that is missing, or that leads out of the workspace. This may block.
pub(super) fn check_path(context: &ToolContext, path: &Path) -> Result<(), ToolError> {
    match context.workspace.join(path).canonicalize() {
        Ok(real) if real.starts_with(&context.workspace) => Ok(()),
        Ok(_) => Err(format!("{} is outside the workspace.", path.display())),
        Err(error) => Err(format!("Cannot find {}: {error}.", path.display())),
    }
}
