//! The file tools. A call is judged by where its path leads, and runs only if it still leads there.

mod change;
mod edit_file;
mod glob;
mod grep;
mod read_file;
mod write_file;

use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

pub use edit_file::EditFile;
pub use glob::Glob;
pub use grep::Grep;
use grinta_engine::conversation::ToolCall;
use grinta_engine::{CallResult, CallStatus};
use grinta_workspace::{FileError, Workspace, WorkspacePath};
pub use read_file::ReadFile;
use serde::Deserialize;
pub use write_file::WriteFile;

use super::{Call, Tool, ToolError, parse, spill};
use crate::blocking;
use crate::tools::ToolContext;

/// A search that takes longer is given up. A write is always waited for.
const TIMEOUT: Duration = Duration::from_secs(120);

/// A path of a call, and the workspace that it was resolved in.
struct Place {
    context: Arc<ToolContext>,
    workspace: Workspace,
    path: WorkspacePath,
}

fn complain(error: FileError) -> ToolError {
    format!("Error: {error}")
}

/// The workspace is opened anew each time, since a command may have replaced its directory.
fn resolve(context: &ToolContext, path: &str) -> Result<(Workspace, WorkspacePath), ToolError> {
    let root = if spill::is_handle(path) { &spill::directory_of(context, path)? } else { &context.workspace };
    let workspace = Workspace::open(root, context.secrets.environment().umask()).map_err(complain)?;
    let path = workspace.resolve(path).map_err(complain)?;
    Ok((workspace, path))
}

impl Place {
    /// `title` gives the title that the call was judged under, from its path.
    fn of(call: &Call, path: &str, title: impl FnOnce(&WorkspacePath) -> String) -> Result<Self, ToolError> {
        let (workspace, resolved) = resolve(&call.context, path)?;
        let title = call.context.secrets.mask(&title(&resolved));
        if title != call.title && !call.title.strip_suffix('…').is_some_and(|start| title.starts_with(start)) {
            return Err(format!("Error: {path} has come to lead to {resolved}, so nothing was done. Call again."));
        }
        Ok(Self { context: call.context.clone(), workspace, path: resolved })
    }

    fn mask(&self, text: &str) -> String {
        self.context.secrets.mask(text)
    }

    /// Runs work that changes nothing, and so can be left behind when the call is cancelled.
    async fn look(
        self,
        call: &Call,
        work: impl FnOnce(&Self) -> Result<String, FileError> + Send + 'static,
    ) -> Result<CallResult, ToolError> {
        let work = blocking::run(move || work(&self));
        match call.cancel.run_until_cancelled(work).await {
            Some(text) => Ok(CallResult::new(CallStatus::Ok, text.map_err(complain)?)),
            None => Ok(CallResult::new(CallStatus::Interrupted, "")),
        }
    }
}

/// The file that a call is about to change, if it is a file tool's.
pub fn changed_file(context: &ToolContext, call: &ToolCall) -> Option<PathBuf> {
    #[derive(Deserialize)]
    struct Arguments {
        path: String,
    }
    [WriteFile.name(), EditFile.name()].contains(&call.name.as_str()).then_some(())?;
    let Arguments { path } = parse(&call.arguments).ok()?;
    Some(resolve(context, &path).ok()?.1.as_path().to_owned())
}
