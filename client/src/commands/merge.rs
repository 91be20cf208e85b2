//! `grinta merge` brings the work in a session's worktree to its base.

use grinta_proto::Endpoint;
use grinta_proto::v1::{MergeRequest, MergeResult, Outcome};

use super::Target;
use crate::connection::Connection;
use crate::error::{Error, Exit, Result};
use crate::{merge, outcome, output};

/// Commit a session's work, check it merged with its base, and only then move the base
///
/// A conflict or a failed check leaves the base untouched, and exits with 1. Uncommitted work in your checkout is
/// never overwritten. The merge goes on if this command is ended; `grinta interrupt` cancels it.
#[derive(clap::Args)]
#[command(after_help = "Examples:
  grinta diff 7k2f --base && grinta merge 7k2f
  grinta merge 7k2f --squash -m \"Fix the login\"
  grinta merge 7k2f --resolve")]
pub struct Merge {
    #[command(flatten)]
    target: Target,
    /// Give the base one commit with all the work
    #[arg(long)]
    squash: bool,
    /// Hand a conflict or a failed check to the agent, wait for it, and merge once more
    #[arg(long)]
    resolve: bool,
    /// Merge into this local branch instead of the worktree's base
    #[arg(long, value_name = "BRANCH")]
    into: Option<String>,
    /// The message of the commits that are made [default: the session's task]
    #[arg(long, short, value_name = "TEXT")]
    message: Option<String>,
    /// Do not run the repository's commit hooks
    #[arg(long)]
    no_verify: bool,
}

impl Merge {
    pub async fn run(self, endpoint: &Endpoint) -> Result<Exit> {
        let (connection, request) = self.target.connect(endpoint).await?;
        let id = connection.get(&request.session).await?.id;
        let request = MergeRequest {
            session: id.clone(),
            squash: self.squash,
            resolve: self.resolve,
            base: self.into,
            message: self.message,
            no_verify: self.no_verify,
            environment: None,
        };
        let mut result = merge::request(&connection, request.clone(), output::note).await?;
        output::notes(&result.notices);

        if result.handed_over {
            output::note(format!("{}; handed to the agent", result.cause()));
            if let Some(failure) = wait_for_agent(&connection, &id).await? {
                print_json(self.target.json, &result)?;
                return Err(failure);
            }
            result = merge::request(&connection, MergeRequest { resolve: false, ..request }, output::note).await?;
            output::notes(&result.notices);
        }

        print_json(self.target.json, &result)?;
        if !self.target.json && !result.output.trim().is_empty() {
            output::note(result.output.trim_end());
        }
        let conclusion = merge::conclusion(&id, &result)?;
        if !self.target.json {
            output::line(conclusion)?;
        }
        Ok(Exit::OK)
    }
}

/// Waits for the agent's turn, and returns why it did not finish, unless it did.
async fn wait_for_agent(connection: &Connection, id: &str) -> Result<Option<Error>> {
    let session = connection.wait(id).await?;
    if session.outcome() == Outcome::Finished {
        return Ok(None);
    }
    let problem = session.last_turn.as_ref().and_then(|end| end.problem.clone()).map(Error::from);
    let why = outcome::blocker(&session).or(problem).unwrap_or_else(|| Error::new("the agent did not finish"));
    Ok(Some(Error { message: format!("not merged: {}", why.message), ..why }))
}

fn print_json(json: bool, result: &MergeResult) -> Result<()> {
    if json { output::json(result) } else { Ok(()) }
}
