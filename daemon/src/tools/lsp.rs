//! `lsp`: questions for a language server, and what one has to say about an edit.

use std::time::Duration;

use futures::future::join_all;
use grinta_engine::{Assessment, CallKind, CallResult};
use grinta_instruments::lsp::{Request, servers};
use grinta_policy::{Action, Level};

use super::instruments::{SessionHost, check_path, perform};
use super::judge::strictest;
use super::{Call, Conditions, Judging, Tool, ToolError};
use crate::journal::name_of;

/// This is longer than the client's own limits for starting a server and for an answer, which say more.
const TIMEOUT: Duration = Duration::from_secs(180);

pub(super) struct Lsp;

impl Tool for Lsp {
    const NAME: &str = "lsp";
    const KIND: CallKind = CallKind::Search;
    const DESCRIPTION: &str = "Ask a language server about a file. definition, references and hover need line and \
        symbol. Once it has been used, edits report the errors that they introduce.";
    const USED_BY: &[(&str, &[&str])] = &[
        ("query", &["symbols"]),
        // A file's diagnostics include those of any place in it.
        ("line", &["definition", "references", "hover", "diagnostics"]),
        ("symbol", &["definition", "references", "hover", "diagnostics"]),
    ];
    const UNLISTED: &[&str] = &["column"];

    type Arguments = Request;

    fn is_offered(conditions: &Conditions) -> bool {
        !servers(&conditions.surroundings, &conditions.config.lsp).is_empty()
    }

    fn assess(request: Request, judging: &Judging) -> Result<Assessment, ToolError> {
        check_path(judging.context, &request.path)?;
        let title = format!("{} {}", name_of(&request.action), request.path.display());
        // Any call may start a server, which runs build scripts and plugins.
        let as_tool = judging.assess(&title, Action::Tool { name: Self::NAME, level: Level::Ordinary }, TIMEOUT);
        Ok(strictest(as_tool, [judging.assess("", Action::Read { path: &request.path }, TIMEOUT)]))
    }

    async fn run(request: Request, call: &Call) -> Result<CallResult, ToolError> {
        let host = SessionHost::of(call);
        perform(call, "", call.context.instruments.language_servers.run(&host, &request)).await
    }
}

/// Runs the `edit` of a call's paths, and adds the errors that it brought to its result.
///
/// With no server running for those files, this waits for nothing. The edit itself is never cancelled here.
pub(super) async fn diagnosed(
    call: &Call,
    edit: impl Future<Output = Result<CallResult, ToolError>>,
) -> Result<CallResult, ToolError> {
    let servers = &call.context.instruments.language_servers;
    let paths: Vec<_> = call.assessment.paths.iter().map(|path| call.context.workspace.join(path)).collect();
    let baselines = call.cancel.run_until_cancelled(join_all(paths.iter().map(|path| servers.baseline(path)))).await;

    let mut result = edit.await?;

    let host = SessionHost::of(call);
    let checks = baselines.into_iter().flatten().flatten().map(|baseline| baseline.new_errors(&host));
    for errors in call.cancel.run_until_cancelled(join_all(checks)).await.into_iter().flatten().flatten() {
        result.output = format!("{}\n\n{errors}", result.output).into();
        result.diagnosed = true;
    }
    Ok(result)
}
