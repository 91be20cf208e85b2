//! `debugger`: running a program under a debug adapter.

use std::path::Path;

use grinta_engine::{Assessment, CallKind, CallResult, CallRole};
use grinta_instruments::debugger::{Action as Verb, Request, adapters};
use grinta_policy::{Action, Level};

use super::instruments::{SessionHost, check_path, perform};
use super::judge::strictest;
use super::{Call, Conditions, Judging, MARGIN, Tool, ToolError};
use crate::journal::name_of;

pub(super) struct Debugger;

impl Tool for Debugger {
    const NAME: &str = "debugger";
    const KIND: CallKind = CallKind::Execute;
    const DESCRIPTION: &str = "Debug a Python script or a native program built with debug information, one at a time. \
        start, continue, the steps and pause run to the next breakpoint, crash or exit, and return the place, its \
        source, the locals and the program's output.";
    const USED_BY: &[(&str, &[&str])] = &[
        ("program", &["start"]),
        ("module", &["start"]),
        ("args", &["start"]),
        ("cwd", &["start"]),
        ("adapter", &["start"]),
        ("stop_on_entry", &["start"]),
        ("breakpoints", &["start", "breakpoints"]),
        ("expression", &["evaluate"]),
        ("frame", &["scopes", "variables", "evaluate"]),
        ("reference", &["variables"]),
    ];

    type Arguments = Request;

    fn is_offered(conditions: &Conditions) -> bool {
        !adapters(&conditions.surroundings, &conditions.config.debugger).is_empty()
    }

    fn assess(request: Request, judging: &Judging) -> Result<Assessment, ToolError> {
        request.validate().map_err(|error| error.to_string())?;
        let sources = request.breakpoints().iter().map(|breakpoint| &breakpoint.path);
        for path in sources.chain(&request.program).chain(&request.cwd) {
            check_path(judging.context, path)?;
        }

        let timeout = request.timeout() + MARGIN;
        let command = (request.action == Verb::Start).then(|| command_line(&request)).transpose()?;
        let subject = command.as_deref().or(request.expression.as_deref()).unwrap_or_default();
        let title = format!("{} {subject}", name_of(&request.action));
        let level =
            if matches!(request.action, Verb::Stack | Verb::Scopes) { Level::ReadOnly } else { Level::Ordinary };
        let as_tool = judging.assess(title.trim_end(), Action::Tool { name: Self::NAME, level }, timeout);

        // The debugged program evaluates conditions and expressions, so they are judged like the program itself.
        let conditions = request.breakpoints().iter().filter_map(|breakpoint| breakpoint.condition.as_deref());
        let code = conditions.chain(request.expression.as_deref()).map(|text| Action::Code { text });
        let cwd = request.cwd.as_deref();
        let program = command.as_deref().map(|command| Action::Shell { command, cwd, background: false });
        let parts = code.chain(program).map(|action| judging.assess("", action, timeout));
        Ok(Assessment { role: Some(CallRole::Interactive), ..strictest(as_tool, parts) })
    }

    async fn run(request: Request, call: &Call) -> Result<CallResult, ToolError> {
        let host = SessionHost::of(call);
        let work = call.context.instruments.debugger.run(&host, &request);
        perform(call, "The program may still be running; `pause` or `stop` it.", work).await
    }
}

/// Writes the shell command that does what `start` does, less the debugger.
fn command_line(request: &Request) -> Result<String, ToolError> {
    let program = request.program.as_ref().map(|path| Path::new(".").join(path).display().to_string());
    let words = match (&program, &request.module) {
        (Some(script), _) if script.ends_with(".py") => vec!["python", script.trim_start_matches("./")],
        (Some(program), _) => vec![program.as_str()],
        (None, module) => vec!["python", "-m", module.as_deref().unwrap_or_default()],
    };
    let words = words.into_iter().chain(request.args.iter().flatten().map(String::as_str));
    shlex::try_join(words).map_err(|_| "An argument cannot hold a NUL.".to_owned())
}
