//! `grinta show` describes one session. An open approval request is shown whole.

use grinta_proto::Endpoint;
use grinta_proto::v1::{Driver, PersistenceHealth, Session};

use super::Target;
use crate::error::{Error, Exit, Result};
use crate::output::{self, Table};
use crate::{describe, outcome, text};

/// How much of a commit's id is shown.
const SHORT_COMMIT_CHARS: usize = 12;

/// Describe a session: its state, its settings and what it waits for
#[derive(clap::Args)]
#[command(after_help = "Examples:\n  grinta show 7k2f\n  grinta show 7k2f --json | jq -r .state")]
pub struct Show {
    #[command(flatten)]
    target: Target,
}

impl Show {
    pub async fn run(self, endpoint: &Endpoint) -> Result<Exit> {
        let (connection, request) = self.target.connect(endpoint).await?;
        let session = connection.get(&request.session).await?;
        if self.target.json {
            return output::json(&session).map(Exit::from);
        }

        let failure = || session.last_turn.as_ref()?.problem.clone().map(Error::from);
        let problem = outcome::blocker(&session).or_else(failure);
        let mut facts = facts(&session, problem.as_ref());
        if let Some(wait) = describe::queue::wait_of(&connection, &session).await {
            facts.row(&["waits for", &wait]);
        }
        facts.print()?;
        if let Some(run) = session.check.as_ref().and_then(|check| check.last.as_ref())
            && !run.output.trim().is_empty()
        {
            output::line(format!("\nThe end of the check's output:\n{}", run.output.trim_end()))?;
        }
        if let Some(problem) = problem {
            output::line(format!("\n{}", problem.message))?;
            output::hint_of(&problem);
        } else if let Some(end) = session.last_turn.as_ref().filter(|end| !end.answer.is_empty()) {
            output::line(format!("\n{}", end.answer.trim_end()))?;
        }
        Ok(Exit::OK)
    }
}

/// Returns a row for each fact about the session that has a value. `problem` is printed below them.
fn facts(session: &Session, problem: Option<&Error>) -> Table {
    let mut table = Table::without_headings();
    let mut fact = |name: &str, value: &str| {
        if !value.is_empty() {
            table.row(&[name, value]);
        }
    };
    let now = text::now_ms();
    fact("id", &session.id);
    fact("name", session.name());
    fact("task", &session.title);
    fact("state", &describe::state(session));
    fact("workspace", &text::path(&session.workspace));
    if let Some(worktree) = &session.worktree {
        let commit = worktree.base_commit().get(..SHORT_COMMIT_CHARS).unwrap_or_default();
        let base = worktree.base.as_ref().map(|base| format!(", from {base} at {commit}")).unwrap_or_default();
        fact("branch", &format!("{}{base}", worktree.branch));
    }
    fact("check", &describe::check::standing(session).unwrap_or_default());
    for warning in session.check.iter().flat_map(|check| &check.last).flat_map(describe::check::warnings) {
        fact("warning", &warning);
    }
    fact("to merge", &describe::merge_advice(session).unwrap_or_default());

    if session.driver() != Driver::Command {
        fact(if session.driver() == Driver::Agent { "agent" } else { "model" }, &session.model);
        fact("model", session.agent_offer.as_ref().map_or("", |offer| offer.model()));
        let [mode, autonomy, profile] =
            [text::word(session.mode()), text::word(session.autonomy()), text::word(session.profile())];
        fact("policy", &format!("{mode} mode, {autonomy} autonomy, {profile} profile"));
        if session.turns > 0 {
            fact("turn", &format!("{}, attempt {} of {}", session.turns, session.attempt, session.max_attempts));
        }
        let usage = session.usage.unwrap_or_default();
        let [input, cached, output] =
            [usage.input + usage.cache_write, usage.cache_read, usage.output].map(text::tokens);
        fact("tokens", &format!("{input} in, {cached} cached, {output} out"));
        fact("cost", &text::money(session.cost));
    }
    if session.context_tokens > 0 && session.context_limit > 0 {
        fact("context", &[session.context_tokens, session.context_limit].map(text::tokens).join(" of "));
    }
    if let Some(code) = session.last_turn.as_ref().and_then(|end| end.exit_code) {
        fact("exit code", &code.to_string());
    }

    fact("active", &format!("{}, created {}", text::age(session.updated_ms, now), text::age(session.created_ms, now)));
    if let Some(at) = session.retry_at_ms {
        fact("next try", &format!("in {}", describe::time_left(at, now)));
    }
    if let Some(at) = session.outage_until_ms {
        fact("outage", &format!("the turn fails unless the model answers within {}", describe::time_left(at, now)));
    }
    if session.outstanding > 0 {
        fact("running", &text::count(session.outstanding, "call"));
    }
    if session.queued > 0 {
        fact("queued", &text::count(session.queued, "message"));
    }
    for job in &session.jobs {
        fact(&format!("job {}", job.job), &job.command);
    }
    for (index, step) in session.plan.iter().enumerate() {
        fact(if index == 0 { "plan" } else { "" }, &format!("{} {}", describe::checkbox(step.status()), step.text));
    }

    if session.persistence_health() != PersistenceHealth::Ok {
        let code = session.warnings.first().map_or("", String::as_str);
        fact("warning", &format!("{code}: the disk refuses writes to the journal"));
    }
    if let Some(warning) = outcome::unasked_calls(session) {
        fact("warning", &warning.message);
    }
    fact("warning", &session.last_turn.as_ref().and_then(describe::doubt).unwrap_or_default());
    if let Some(error) = &session.last_error
        && !problem.is_some_and(|problem| problem.message.ends_with(&error.message))
    {
        fact("last error", &error.message);
    }
    table
}
