//! `job`: looking at, waiting for and killing what runs in the background.

use std::time::Duration;

use grinta_engine::{Assessment, CallId, CallResult, CallStatus};
use grinta_policy::{Action, Level};
use serde::Deserialize;
use serde_json::{Value, json};

use super::shell::timeout;
use super::{Call, Judging, MARGIN, Tool, ToolError, jobs, parse};

const DEFAULT_WAIT: Duration = Duration::from_secs(600);

pub struct Job;

#[derive(Deserialize)]
struct Arguments {
    action: Verb,
    /// Models write it as a number or as a string.
    id: Option<Value>,
    timeout_seconds: Option<f64>,
}

#[derive(Clone, Copy, Debug, PartialEq, Deserialize)]
#[serde(rename_all = "lowercase")]
enum Verb {
    List,
    Read,
    Wait,
    Kill,
}

impl Arguments {
    fn id(&self) -> Result<CallId, ToolError> {
        let id = self.id.as_ref().and_then(|id| id.as_u64().or_else(|| id.as_str()?.parse().ok()));
        id.ok_or_else(|| "`id` must be a job's number. List the jobs to find it.".to_owned())
    }
}

#[async_trait::async_trait]
impl Tool for Job {
    fn name(&self) -> &'static str {
        "job"
    }

    fn describe(&self) -> (&'static str, Value) {
        let description = "Manage background commands: list them, read a job's new output, wait for it to end, \
            or kill it with all its processes.";
        let parameters = json!({"type": "object", "required": ["action"], "properties": {
            "action": {"type": "string", "enum": ["list", "read", "wait", "kill"]},
            "id": {"type": "integer"},
            "timeout_seconds": {"type": "number", "description": "For wait. Default 600."},
        }});
        (description, parameters)
    }

    fn assess(&self, arguments: &str, judging: &Judging) -> Result<Assessment, ToolError> {
        let arguments: Arguments = parse(arguments)?;
        let title = match arguments.action {
            Verb::List => "list".to_owned(),
            verb => format!("{verb:?} {}", arguments.id()?).to_lowercase(),
        };
        let level = if arguments.action == Verb::Kill { Level::Ordinary } else { Level::ReadOnly };
        let timeout = timeout(arguments.timeout_seconds, DEFAULT_WAIT)? + MARGIN;
        Ok(judging.assess(&title, Action::Tool { name: self.name(), level }, timeout))
    }

    async fn run(&self, call: &Call) -> Result<CallResult, ToolError> {
        let (arguments, jobs) = (parse::<Arguments>(&call.arguments)?, call.context.jobs.all());
        if arguments.action == Verb::List {
            let lines: Vec<_> = jobs.iter().map(|(&id, job)| format!("{}: {}", status(id, job), job.command)).collect();
            let text = if lines.is_empty() { "There are no jobs.".to_owned() } else { lines.join("\n") };
            return Ok(CallResult::new(CallStatus::Ok, text));
        }
        let id = arguments.id()?;
        let job = jobs.get(&id).ok_or_else(|| format!("There is no job {id}. List the jobs to see what runs."))?;
        let waits = match arguments.action {
            Verb::Kill => call.context.launcher.stop(&job.tree).await,
            Verb::Wait => true,
            Verb::List | Verb::Read => false,
        };
        if waits {
            let wait = tokio::time::timeout(timeout(arguments.timeout_seconds, DEFAULT_WAIT)?, job.ended.cancelled());
            // At a handover the wait ends early, with the truth: the job is still running.
            let wait = call.context.handover.run_until_cancelled(wait);
            if call.cancel.run_until_cancelled(wait).await.is_none() {
                return Ok(CallResult::new(CallStatus::Interrupted, job.take_output()));
            }
        }
        let (status, output) = (status(id, job), job.take_output());
        let output = if output.is_empty() { "No new output.".to_owned() } else { format!("New output:\n{output}") };
        Ok(CallResult::new(CallStatus::Ok, format!("{status}. {output}")))
    }
}

fn status(id: CallId, job: &jobs::Job) -> String {
    match (job.ended.is_cancelled(), job.tree.exit()) {
        (false, _) => format!("Job {id} is running"),
        (true, Some(exit)) => format!("Job {id} has ended ({exit})"),
        (true, None) => format!("Job {id} was stopped"),
    }
}
