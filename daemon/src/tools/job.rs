//! `job`: looking at, waiting for and killing what runs in the background.

use grinta_engine::{Assessment, CallId, CallKind, CallResult, CallRole, CallStatus};
use grinta_policy::{Action, Level};
use regex::{Regex, RegexBuilder};
use schemars::JsonSchema;
use serde::Deserialize;

use super::shell::timeout;
use super::{Call, Judging, MARGIN, Tool, ToolError, jobs};

/// A pattern that compiles to more than this is refused, since it is tried on all that the job writes.
const PATTERN_BYTES: usize = 1 << 20;

pub(super) struct Job;

#[derive(Deserialize, JsonSchema)]
pub(super) struct Arguments {
    action: Verb,
    id: Option<CallId>,
    /// For wait: a regex that ends it.
    wait_for: Option<String>,
    /// For wait. Default 600.
    timeout_seconds: Option<f64>,
}

#[derive(Clone, Copy, Debug, PartialEq, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
enum Verb {
    List,
    Read,
    Wait,
    Kill,
}

/// How a wait for a job ended.
#[derive(PartialEq)]
enum Waited {
    Matched,
    /// The job ended, the time ran out, or the session is passing to the next daemon.
    Over,
    Cancelled,
}

impl Arguments {
    /// Returns the job that the call is about, which a listing has none of.
    fn job(&self) -> Result<Option<CallId>, ToolError> {
        match (self.action, self.id) {
            (Verb::List, _) => Ok(None),
            (_, Some(id)) => Ok(Some(id)),
            (_, None) => Err("`id` must be a job's number. List the jobs to find it.".to_owned()),
        }
    }

    fn pattern(&self) -> Result<Option<Regex>, ToolError> {
        let compile = |pattern| RegexBuilder::new(pattern).multi_line(true).size_limit(PATTERN_BYTES).build();
        let pattern = self.wait_for.as_deref().filter(|pattern| !pattern.is_empty()).map(compile);
        pattern.transpose().map_err(|error| format!("`wait_for` is no regular expression: {error}"))
    }
}

impl Tool for Job {
    const NAME: &str = "job";
    const KIND: CallKind = CallKind::Other;
    const DESCRIPTION: &str = "Manage background commands: list them, read a job's new output, wait for its end or \
        for some output, or kill it.";
    const USED_BY: &[(&str, &[&str])] =
        &[("id", &["read", "wait", "kill"]), ("wait_for", &["wait"]), ("timeout_seconds", &["wait", "kill"])];

    type Arguments = Arguments;

    fn assess(arguments: Arguments, judging: &Judging) -> Result<Assessment, ToolError> {
        arguments.pattern()?;
        let job = arguments.job()?;
        let verb = format!("{:?}", arguments.action).to_lowercase();
        let title = job.map_or(verb.clone(), |job| format!("{verb} {job}"));

        let level = if arguments.action == Verb::Kill { Level::Ordinary } else { Level::ReadOnly };
        let timeout = timeout(arguments.timeout_seconds)? + MARGIN;
        let assessment = judging.assess(&title, Action::Tool { name: Self::NAME, level }, timeout);
        Ok(Assessment { role: Some(CallRole::Job(job)), ..assessment })
    }

    async fn run(arguments: Arguments, call: &Call) -> Result<CallResult, ToolError> {
        let jobs = call.context.jobs.all();
        let Some(id) = arguments.job()? else {
            let lines: Vec<_> = jobs.iter().map(|(&id, job)| format!("{}: {}", status(id, job), job.command)).collect();
            let text = if lines.is_empty() { "There are no jobs.".to_owned() } else { lines.join("\n") };
            return Ok(CallResult::new(CallStatus::Ok, text));
        };
        let job = jobs.get(&id).ok_or_else(|| format!("There is no job {id}. List the jobs to see what runs."))?;

        let must_wait = match arguments.action {
            Verb::Kill => call.context.launcher.stop(&job.tree).await,
            Verb::Wait => true,
            Verb::List | Verb::Read => false,
        };
        let waited = if must_wait { wait(&arguments, job, call).await? } else { Waited::Over };
        let matching = match waited {
            Waited::Cancelled => return Ok(CallResult::new(CallStatus::Interrupted, job.take_output().await)),
            Waited::Matched => " Its output has matched wait_for.",
            Waited::Over if arguments.pattern()?.is_some() => " Its output has not matched wait_for.",
            Waited::Over => "",
        };

        let status = status(id, job);
        let output = job.take_output().await;
        let output = if output.is_empty() { "No new output.".to_owned() } else { format!("New output:\n{output}") };
        Ok(CallResult::new(CallStatus::Ok, format!("{status}.{matching} {output}")))
    }
}

async fn wait(arguments: &Arguments, job: &jobs::Job, call: &Call) -> Result<Waited, ToolError> {
    let pattern = arguments.pattern()?;
    let matched = async {
        match pattern {
            Some(pattern) => job.wait_for(pattern).await,
            None => std::future::pending().await,
        }
    };
    let limit = timeout(arguments.timeout_seconds)?;
    Ok(tokio::select! {
        biased;
        () = call.cancel.cancelled() => Waited::Cancelled,
        () = matched => Waited::Matched,
        () = job.ended.cancelled() => Waited::Over,
        () = call.context.handover.cancelled() => Waited::Over,
        () = tokio::time::sleep(limit) => Waited::Over,
    })
}

fn status(id: CallId, job: &jobs::Job) -> String {
    if !job.ended.is_cancelled() {
        return format!("Job {id} is running");
    }
    match job.tree.exit() {
        Some(exit) => format!("Job {id} has ended ({exit})"),
        None => format!("Job {id} was stopped"),
    }
}
