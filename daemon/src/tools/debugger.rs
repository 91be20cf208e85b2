//! `debugger`: running a program under a debug adapter.

use grinta_engine::{Assessment, CallResult};
use grinta_instruments::Surroundings;
use grinta_instruments::debugger::{Action as Verb, Request, adapters};
use grinta_policy::{Action, Level};
use serde_json::{Value, json};

use super::instruments::{SessionHost, check_path, perform, strictest};
use super::{Call, Judging, MARGIN, Tool, ToolError, parse};
use crate::config::Config;
use crate::journal::name_of;

pub struct Debugger;

#[async_trait::async_trait]
impl Tool for Debugger {
    fn name(&self) -> &'static str {
        "debugger"
    }

    fn can_work(&self, config: &Config, surroundings: &Surroundings) -> bool {
        !adapters(surroundings, &config.debugger).is_empty()
    }

    fn describe(&self) -> (&'static str, Value) {
        let description = "Debug a Python script or a native program built with debug information, one at a time. \
            start, continue, the steps and pause run to the next breakpoint, crash or exit, and return the place, \
            its source, the locals and the program's output.";
        let parameters = json!({"type": "object", "required": ["action"], "properties": {
            "action": {"type": "string", "enum": ["start", "breakpoints", "continue", "step_over", "step_in", "step_out",
                "pause", "stack", "scopes", "variables", "evaluate", "stop"]},
            "program": {"type": "string", "description": "For start: its path."},
            "module": {"type": "string", "description": "Instead of program: a Python module, such as pytest."},
            "args": {"type": "array", "items": {"type": "string"}},
            "cwd": {"type": "string"},
            "adapter": {"type": "string", "description": "Default: chosen by the program."},
            "stop_on_entry": {"type": "boolean"},
            "breakpoints": {"type": "array", "description": "For start and breakpoints. Replaces all.", "items": {
                "type": "object", "required": ["path", "line"], "properties": {
                    "path": {"type": "string"}, "line": {"type": "integer"}, "condition": {"type": "string"}}}},
            "expression": {"type": "string", "description": "For evaluate."},
            "frame": {"type": "integer", "description": "From stack. Default 0."},
            "reference": {"type": "integer", "description": "For variables: what to expand. Default: the locals."},
            "timeout_seconds": {"type": "integer", "description": "Default 120."},
        }});
        (description, parameters)
    }

    fn assess(&self, arguments: &str, judging: &Judging) -> Result<Assessment, ToolError> {
        let request: Request = parse(arguments)?;
        request.validate().map_err(|error| error.to_string())?;
        let paths = request.breakpoints().iter().map(|breakpoint| &breakpoint.path);
        paths.chain(&request.program).chain(&request.cwd).try_for_each(|path| check_path(judging.context, path))?;

        let (timeout, cwd) = (request.timeout() + MARGIN, request.cwd.as_deref());
        let command = (request.action == Verb::Start).then(|| command_line(&request)).transpose()?;
        let subject = command.as_deref().or(request.expression.as_deref()).unwrap_or_default();
        let title = format!("{} {subject}", name_of(&request.action));
        let level =
            if matches!(request.action, Verb::Stack | Verb::Scopes) { Level::ReadOnly } else { Level::Ordinary };
        let conditions = request.breakpoints().iter().filter_map(|breakpoint| breakpoint.condition.as_deref());
        let code = conditions.chain(request.expression.as_deref()).map(|text| Action::Code { text });
        let run = command.as_deref().map(|command| Action::Shell { command, cwd, background: false });
        let parts = code.chain(run).map(|action| judging.assess("", action, timeout));
        Ok(strictest(judging.assess(title.trim_end(), Action::Tool { name: self.name(), level }, timeout), parts))
    }

    async fn run(&self, call: &Call) -> Result<CallResult, ToolError> {
        let (request, host) = (parse(&call.arguments)?, SessionHost::of(call));
        let work = call.context.instruments.debugger.run(&host, &request);
        perform(call, "The program may still be running; `pause` or `stop` it.", work).await
    }
}

/// The shell command that does what `start` does, less the debugger.
fn command_line(request: &Request) -> Result<String, ToolError> {
    let program = request.program.as_ref().map(|path| std::path::Path::new(".").join(path).display().to_string());
    let words = match (&program, &request.module) {
        (Some(script), _) if script.ends_with(".py") => vec!["python", script.trim_start_matches("./")],
        (Some(program), _) => vec![program.as_str()],
        (None, module) => vec!["python", "-m", module.as_deref().unwrap_or_default()],
    };
    let words = words.into_iter().chain(request.args.iter().flatten().map(String::as_str));
    shlex::try_join(words).map_err(|_| "An argument cannot hold a NUL.".to_owned())
}
