//! `terminal`: interactive programs in a PTY.

use std::time::Duration;

use grinta_engine::{Assessment, CallKind, CallResult, CallRole};
use grinta_instruments::terminal::{Action as Verb, Request};
use grinta_policy::{Action, Level};

use super::instruments::{SessionHost, check_path, perform};
use super::shell::Shell;
use super::{Call, Judging, MARGIN, Tool, ToolError};

pub(super) struct Terminal;

impl Tool for Terminal {
    const NAME: &str = "terminal";
    const KIND: CallKind = CallKind::Execute;
    const DESCRIPTION: &str = "Drive an interactive program (a REPL, a prompt, a full-screen app) in a terminal that \
        stays open. Each call waits for quiet or for wait_for, then returns the new lines, or a full screen.";
    const SEE_ALSO: &[(&str, &str)] = &[(Shell::NAME, "Prefer shell for anything else.")];
    const USED_BY: &[(&str, &[&str])] = &[
        ("id", &["send", "read", "resize", "close"]),
        ("command", &["open"]),
        ("cwd", &["open"]),
        ("text", &["send"]),
        ("keys", &["send"]),
        ("rows", &["open", "resize"]),
        ("columns", &["open", "resize"]),
        ("wait_for", &["open", "send", "read", "resize"]),
    ];

    type Arguments = Request;

    fn assess(request: Request, judging: &Judging) -> Result<Assessment, ToolError> {
        let timeout = request.wait_limit() + MARGIN;
        let as_tool = |verb: &str, level| {
            let title = format!("{verb} {}", request.id.as_deref().unwrap_or_default());
            judging.assess(title.trim_end(), Action::Tool { name: Self::NAME, level }, timeout)
        };
        let assessment = match request.action {
            Verb::Open => assess_opening(&request, judging, timeout)?,
            Verb::Send => assess_input(&request, judging, timeout)?,
            Verb::Read => as_tool("read", Level::ReadOnly),
            Verb::Resize => as_tool("resize", Level::Ordinary),
            Verb::Close => as_tool("close", Level::Ordinary),
        };
        Ok(Assessment { role: Some(CallRole::Interactive), ..assessment })
    }

    async fn run(request: Request, call: &Call) -> Result<CallResult, ToolError> {
        let host = SessionHost::of(call);
        let new_id = format!("t{}", call.id);
        let work = call.context.instruments.terminals.run(&host, &request, &new_id);
        perform(call, "Only the wait was cut short. Read the terminal to see what happened.", work).await
    }
}

fn assess_opening(request: &Request, judging: &Judging, timeout: Duration) -> Result<Assessment, ToolError> {
    let command = request.command.as_deref();
    let cwd = request.cwd.as_deref();
    if let Some(cwd) = cwd {
        check_path(judging.context, cwd)?;
    }
    let title = format!("open {}", command.unwrap_or("a shell"));
    Ok(judging.assess(&title, Action::OpenTerminal { command, cwd }, timeout))
}

fn assess_input(request: &Request, judging: &Judging, timeout: Duration) -> Result<Assessment, ToolError> {
    let typing = judging.context.instruments.terminals.preview(request).map_err(|error| error.to_string())?;
    let mut title = format!("send {}", typing.text).trim_end().to_owned();
    title.extend(request.keys.iter().flatten().map(|key| format!(" <{key}>")));

    // To the policy, an editing key stands for a line that cannot be read.
    let text = if typing.blind { format!("{}\t", typing.text) } else { typing.text };
    let action = Action::TerminalInput { text: &text, cwd: typing.directory.as_deref(), shell: typing.shell };
    let assessment = judging.assess(&title, action, timeout);

    // The same keys will recall another line next time, so a yes cannot be remembered.
    Ok(Assessment { grant: assessment.grant.filter(|_| !typing.blind), ..assessment })
}
