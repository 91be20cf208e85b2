//! `lsp`: questions for a language server, and what one has to say about an edit.

use std::path::Path;
use std::time::Duration;

use grinta_engine::{Assessment, CallResult};
use grinta_instruments::Surroundings;
use grinta_instruments::lsp::{Request, servers};
use grinta_policy::{Action, Level};
use serde_json::{Value, json};

use super::instruments::{SessionHost, check_path, perform, strictest};
use super::{Call, Judging, Tool, ToolError, parse};
use crate::config::Config;
use crate::journal::name_of;

/// Above the client's own limits for starting servers and for an answer.
const TIMEOUT: Duration = Duration::from_secs(180);

pub struct Lsp;

#[async_trait::async_trait]
impl Tool for Lsp {
    fn name(&self) -> &'static str {
        "lsp"
    }

    fn can_work(&self, config: &Config, surroundings: &Surroundings) -> bool {
        !servers(surroundings, &config.lsp).is_empty()
    }

    fn describe(&self) -> (&'static str, Value) {
        let description = "Ask a language server about a file. definition, references and hover need line and symbol. \
            Once it has been used, edits report the errors that they introduce.";
        let parameters = json!({"type": "object", "required": ["action", "path"], "properties": {
            "action": {"type": "string", "enum": ["diagnostics", "definition", "references", "hover", "symbols"]},
            "path": {"type": "string"},
            "line": {"type": "integer", "description": "From 1."},
            "symbol": {"type": "string", "description": "A name on that line."},
            "query": {"type": "string", "description": "For symbols: search the project instead of listing the file."},
        }});
        (description, parameters)
    }

    fn assess(&self, arguments: &str, judging: &Judging) -> Result<Assessment, ToolError> {
        let request: Request = parse(arguments)?;
        check_path(judging.context, &request.path)?;
        let title = format!("{} {}", name_of(&request.action), request.path.display());
        // Any call may start a server, which runs build scripts and plugins.
        let tool = judging.assess(&title, Action::Tool { name: self.name(), level: Level::Ordinary }, TIMEOUT);
        Ok(strictest(tool, [judging.assess("", Action::Read { path: &request.path }, TIMEOUT)]))
    }

    async fn run(&self, call: &Call) -> Result<CallResult, ToolError> {
        let (request, host) = (parse(&call.arguments)?, SessionHost::of(call));
        perform(call, "", call.context.instruments.language_servers.run(&host, &request)).await
    }
}

/// Runs an edit, and adds the errors that it brought to its result. With no server running for the file, this
/// waits for nothing. The edit itself is never cancelled here.
pub(super) async fn diagnosed(
    call: &Call,
    path: &Path,
    edit: impl Future<Output = Result<CallResult, ToolError>>,
) -> Result<CallResult, ToolError> {
    let path = call.context.workspace.join(path);
    let baseline = call.cancel.run_until_cancelled(call.context.instruments.language_servers.baseline(&path)).await;
    let mut result = edit.await?;
    if let Some(baseline) = baseline.flatten()
        && let Some(Some(errors)) = call.cancel.run_until_cancelled(baseline.new_errors(&SessionHost::of(call))).await
    {
        (result.output, result.diagnosed) = (format!("{}\n\n{errors}", result.output).into(), true);
    }
    Ok(result)
}
