//! Names the session's limit on memory or processes as the cause, where a third-party agent has ended because of it.

use std::sync::Arc;
use std::time::Duration;

use grinta_engine::agent::Report;
use grinta_engine::event::{Problem, Runner};

use crate::processes::{Breach, Launcher, SessionBudget};

/// An agent that ends this soon after a limit was reached is taken to have ended of it. Most agents are several
/// processes, and the first only exits a moment after another is killed.
const BLAME_PERIOD: Duration = Duration::from_secs(10);

/// Follows one run of an agent.
pub(super) struct LimitWatch {
    budget: Option<Arc<SessionBudget>>,
    has_started: bool,
}

impl LimitWatch {
    /// Begins to follow an agent. One that `is_adopted` has started already.
    pub async fn new(launcher: &Launcher, is_adopted: bool) -> Self {
        let budget = launcher.budget.clone();
        if let Some(budget) = budget.as_ref().filter(|_| is_adopted) {
            budget.spare_agent().await;
        }
        Self { budget, has_started: is_adopted }
    }

    /// Returns `report`, with the limit named in it if that is why the agent has ended.
    pub async fn explain(&mut self, report: Report) -> Report {
        let Some(budget) = &self.budget else { return report };
        match report {
            Report::Started { .. } if !self.has_started => {
                self.has_started = true;
                budget.spare_agent().await;
                report
            }
            Report::Finished { .. } | Report::Answered => {
                budget.report().await;
                report
            }
            Report::Gone { runner: runner @ Runner::Agent, detail, output } => {
                match budget.breach_within(BLAME_PERIOD).await {
                    Some(Breach::Memory(limit)) => Report::OutOfMemory { problem: blame(&detail, limit), output },
                    Some(Breach::Processes(limit)) => {
                        Report::Gone { runner, detail: blame(&detail, limit).message, output }
                    }
                    None => Report::Gone { runner, detail, output },
                }
            }
            Report::Failed(problem) if !self.has_started => match budget.breach_within(BLAME_PERIOD).await {
                Some(Breach::Memory(limit)) => {
                    Report::OutOfMemory { problem: blame(&problem.message, limit), output: Vec::new() }
                }
                Some(Breach::Processes(limit)) => Report::Failed(blame(&problem.message, limit)),
                None => Report::Failed(problem),
            },
            report => report,
        }
    }
}

fn blame(end: &str, limit: Problem) -> Problem {
    Problem { message: format!("{}, and {end}", limit.message), hint: limit.hint }
}
