//! `shell`: one command under a keeper. It returns when the command exits, and whatever the command
//! leaves running becomes a job.

mod inherited;

use std::ffi::OsString;
use std::path::Path;
use std::time::Duration;

use grinta_engine::event::Runner;
use grinta_engine::{Assessment, CallResult, CallStatus, Input};
use grinta_policy::Action;
use runner_core::{Event, Exit, Io, Lineage, SpawnError};
use serde::Deserialize;
use serde_json::json;

pub use self::inherited::{call_of, collected, resume_call, resume_job};
use super::capture::Capture;
use super::spill::Spill;
use super::{Call, Judging, Tool, ToolError, parse};
use crate::processes::Program;
use crate::registry::Live;
use crate::tools::ToolContext;

const DEFAULT_TIMEOUT: Duration = Duration::from_secs(600);
const LONGEST_TIMEOUT: Duration = Duration::from_secs(24 * 3600);
/// Linux refuses a longer argument.
const COMMAND_BYTES: usize = (128 << 10) - 1;
/// Followers are shown the end of a larger piece of output.
const LIVE_BYTES: usize = 8 << 10;
const LABEL_PREFIX: &str = "call ";

/// Nobody is there to page, edit or type a password.
const UNATTENDED: &[(&str, &str)] = &[
    ("PAGER", "cat"),
    ("GIT_PAGER", "cat"),
    ("MANPAGER", "cat"),
    ("EDITOR", "true"),
    ("VISUAL", "true"),
    ("GIT_EDITOR", "true"),
    ("GIT_SEQUENCE_EDITOR", "true"),
    ("GIT_TERMINAL_PROMPT", "0"),
    ("TERM", "dumb"),
];

pub struct Shell;

#[derive(Deserialize)]
struct Arguments {
    command: String,
    timeout_seconds: Option<f64>,
    background: Option<bool>,
}

#[async_trait::async_trait]
impl Tool for Shell {
    fn name(&self) -> &'static str {
        "shell"
    }

    fn describe(&self) -> (&'static str, serde_json::Value) {
        let description = "Run a bash command in the workspace, and get its output and exit status. \
            There is no terminal and no input, and nothing carries over between commands.";
        let parameters = json!({"type": "object", "required": ["command"], "properties": {
            "command": {"type": "string"},
            "timeout_seconds": {"type": "number", "description": "Default 600."},
            "background": {"type": "boolean", "description": "Return at once, and leave it running as a job."},
        }});
        (description, parameters)
    }

    fn assess(&self, arguments: &str, judging: &Judging) -> Result<Assessment, ToolError> {
        let Arguments { command, timeout_seconds, background } = parse(arguments)?;
        if command.trim().is_empty() || command.len() > COMMAND_BYTES || command.contains('\0') {
            return Err(format!(
                "`command` must be 1 to {COMMAND_BYTES} bytes with no NUL. Put a longer script in a file."
            ));
        }
        let action = Action::Shell { command: &command, cwd: None, background: background.unwrap_or(false) };
        Ok(judging.assess(&command, action, timeout(timeout_seconds, DEFAULT_TIMEOUT)?))
    }

    async fn run(&self, call: &Call) -> Result<CallResult, ToolError> {
        let Arguments { command, background, .. } = parse(&call.arguments)?;
        let (context, background) = (&call.context, background.unwrap_or(false));
        if background {
            context.jobs.check_room()?;
        }
        let argv = vec![interpreter(context), "-c".into(), command.clone().into()];
        let program = Program::new(format!("{LABEL_PREFIX}{}", call.action), argv, &context.workspace, Io::Output);
        let tree = match context.launcher.start(program.with_variables(UNATTENDED.iter().copied())).await {
            Ok(tree) => tree,
            Err(SpawnError::KeeperLost) => return Ok(keeper_lost(call, String::new())),
            Err(error) => return Err(format!("The command did not run: {error}.")),
        };
        Ok(attend(call, &command, background, tree).await)
    }
}

/// Sees a started command to its result.
async fn attend(call: &Call, command: &str, background: bool, mut tree: Lineage) -> CallResult {
    let context = &call.context;
    context.launcher.acknowledge_when_journalled(call.action, tree.control());
    let mut capture = Capture::new(&context.secrets.masker()).spilling(Spill::new(context, call.action));
    let mut result = if background {
        CallResult::new(CallStatus::Ok, "")
    } else {
        match follow(call, &mut tree, &mut capture).await {
            Ok(exit) => finished(exit, capture.take()),
            Err(cut) => return cut,
        }
    };
    if !background {
        context.launcher.let_sandbox_close(&tree).await;
        if let (false, Err(full)) = (tree.is_empty(), context.jobs.check_room())
            && context.launcher.stop(&tree).await
        {
            result.output = format!("{}\nWhat it left running was stopped: {full}", result.output).into();
            return result;
        }
    }
    if background || !tree.is_empty() {
        let what = if background { "It is" } else { "\nIt left processes" };
        let job = call.action;
        result.output = format!("{}{what} running in the background as job {job}.", result.output).into();
        let command = context.secrets.mask(command);
        context.reporter.post(Input::JobStarted { job, command: command.clone() });
        context.jobs.follow(context, job, command, tree, capture);
    }
    result
}

pub(super) fn timeout(seconds: Option<f64>, default: Duration) -> Result<Duration, ToolError> {
    let Some(seconds) = seconds else { return Ok(default) };
    let timeout = Duration::try_from_secs_f64(seconds).ok().filter(|time| !time.is_zero() && *time <= LONGEST_TIMEOUT);
    timeout.ok_or_else(|| format!("`timeout_seconds` must be above 0 and at most {}.", LONGEST_TIMEOUT.as_secs()))
}

fn interpreter(context: &ToolContext) -> OsString {
    let environment = context.secrets.environment();
    let path = std::env::split_paths(environment.get("PATH").unwrap_or_default()).filter(|path| path.is_absolute());
    let mut candidates = path.chain([Path::new("/bin").to_owned()]).map(|directory| directory.join("bash"));
    candidates.find(|bash| bash.is_file()).map_or_else(|| "/bin/sh".into(), Into::into)
}

/// Reads until the command exits. The error is the result of a call that was cut short.
async fn follow(call: &Call, tree: &mut Lineage, capture: &mut Capture) -> Result<Exit, CallResult> {
    let mut stopped = false;
    loop {
        let event = tokio::select! {
            biased;
            () = call.cancel.cancelled(), if !stopped && tree.exit().is_none() => {
                stopped = true;
                // With a proof, what it wrote as it died can still be read.
                if call.context.launcher.stop(tree).await { continue } else { None }
            }
            () = call.context.handover.cancelled(), if !stopped && tree.exit().is_none() => {
                call.context.reporter.post(Input::CallDetached(call.action));
                // The next daemon gives the result.
                std::future::pending().await
            }
            event = tree.next() => event,
        };
        match event {
            Some(Event::Output(bytes)) => {
                let text = capture.push(&bytes);
                let shown = text.ceil_char_boundary(text.len().saturating_sub(LIVE_BYTES));
                call.context.reporter.live(Live::Output(call.action), &text[shown..]);
            }
            Some(Event::Dropped(bytes)) => capture.skip(bytes),
            end => {
                capture.finish();
                return match end {
                    Some(Event::Exited(exit)) if !stopped => Ok(exit),
                    _ if !stopped => Err(keeper_lost(call, capture.take())),
                    _ => Err(CallResult::new(CallStatus::Interrupted, capture.take())),
                };
            }
        }
    }
}

fn keeper_lost(call: &Call, output: String) -> CallResult {
    call.context
        .reporter
        .post(Input::Lost { runner: Runner::Keeper, detail: format!("the keeper of call {} died", call.action) });
    CallResult::new(CallStatus::Interrupted, output)
}

fn finished(exit: Exit, mut output: String) -> CallResult {
    if !output.is_empty() && !output.ends_with('\n') {
        output.push('\n');
    }
    let status = if exit == Exit::Code(0) { CallStatus::Ok } else { CallStatus::Failed };
    CallResult { exit_code: Some(exit.shell_code()), ..CallResult::new(status, format!("{output}[{exit}]")) }
}
