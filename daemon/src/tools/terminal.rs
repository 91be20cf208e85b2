//! `terminal`: interactive programs in a PTY.

use std::time::Duration;

use grinta_engine::{Assessment, CallResult};
use grinta_instruments::terminal::{Action as Verb, Request};
use grinta_policy::{Action, Level};
use serde_json::{Value, json};

use super::instruments::{SessionHost, check_path, perform};
use super::{Call, Judging, MARGIN, Tool, ToolError, parse};

pub struct Terminal;

#[async_trait::async_trait]
impl Tool for Terminal {
    fn name(&self) -> &'static str {
        "terminal"
    }

    fn describe(&self) -> (&'static str, Value) {
        let description = "Drive an interactive program (a REPL, a prompt, a full-screen app) in a terminal that stays \
            open between calls. Prefer shell for anything else. Each call waits for quiet or for wait_for, then returns \
            the new lines, or the screen of a full-screen program.";
        let parameters = json!({"type": "object", "required": ["action"], "properties": {
            "action": {"type": "string", "enum": ["open", "send", "read", "resize", "close"]},
            "id": {"type": "string", "description": "From open. Optional if one terminal is open."},
            "command": {"type": "string", "description": "For open. Default: a shell."},
            "cwd": {"type": "string"},
            "text": {"type": "string", "description": "For send. End it with \\n to press Enter."},
            "keys": {"type": "array", "items": {"type": "string"},
                "description": "For send, after text: enter, tab, escape, up, page_down, f1, ctrl+c, alt+x, ..."},
            "wait_for": {"type": "string", "description": "A regex to wait for in the new output."},
            "quiet_ms": {"type": "integer", "description": "Default 400."},
            "timeout_seconds": {"type": "integer", "description": "Default 10."},
            "mode": {"type": "string", "enum": ["auto", "screen", "plain"],
                "description": "screen: always return the screen. plain (open): TERM=dumb, if output is garbled."},
            "rows": {"type": "integer"},
            "columns": {"type": "integer"},
        }});
        (description, parameters)
    }

    fn assess(&self, arguments: &str, judging: &Judging) -> Result<Assessment, ToolError> {
        let request: Request = parse(arguments)?;
        let timeout = request.wait_limit() + MARGIN;
        let as_tool = |verb: &str, level| {
            let title = format!("{verb} {}", request.id.as_deref().unwrap_or_default());
            judging.assess(title.trim_end(), Action::Tool { name: self.name(), level }, timeout)
        };
        Ok(match request.action {
            Verb::Open => {
                let (command, cwd) = (request.command.as_deref(), request.cwd.as_deref());
                cwd.map(|cwd| check_path(judging.context, cwd)).transpose()?;
                let title = format!("open {}", command.unwrap_or("a shell"));
                judging.assess(&title, Action::OpenTerminal { command, cwd }, timeout)
            }
            Verb::Send => assess_input(&request, judging, timeout)?,
            Verb::Read => as_tool("read", Level::ReadOnly),
            Verb::Resize => as_tool("resize", Level::Ordinary),
            Verb::Close => as_tool("close", Level::Ordinary),
        })
    }

    async fn run(&self, call: &Call) -> Result<CallResult, ToolError> {
        let (request, host, id) = (parse(&call.arguments)?, SessionHost::of(call), format!("t{}", call.action));
        let work = call.context.instruments.terminals.run(&host, &request, &id);
        perform(call, "Only the wait was cut short. Read the terminal to see what happened.", work).await
    }
}

fn assess_input(request: &Request, judging: &Judging, timeout: Duration) -> Result<Assessment, ToolError> {
    let typing = judging.context.instruments.terminals.preview(request).map_err(|error| error.to_string())?;
    let keys = request.keys.iter().flatten().map(|key| format!(" <{key}>"));
    let title: String = [format!("send {}", typing.text).trim_end().to_owned()].into_iter().chain(keys).collect();
    // To the policy, an editing key marks a line that cannot be read.
    let text = if typing.blind { format!("{}\t", typing.text) } else { typing.text };
    let action = Action::TerminalInput { text: &text, cwd: typing.directory.as_deref(), shell: typing.shell };
    let assessment = judging.assess(&title, action, timeout);
    // The same keys will recall another line next time, so a yes cannot be remembered.
    Ok(Assessment { grant: assessment.grant.filter(|_| !typing.blind), ..assessment })
}
