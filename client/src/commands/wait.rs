//! `grinta wait` waits for sessions, and exits as their turns ended.

use std::time::Duration;

use grinta_proto::Endpoint;
use grinta_proto::v1::{Outcome, Session};
use tokio::time::Instant;

use crate::connection::Connection;
use crate::error::{Error, Exit, Result};
use crate::{describe, outcome, output};

/// Wait until each session stops working, and print its answer
///
/// Exit codes: 0 finished, 1 failed or stopped, 2 usage, 3 needs a person, 4 quarantined,
/// 124 timed out, 130 interrupted. With several sessions it waits for all, and exits with the first
/// code that is not 0, in the order given.
#[derive(clap::Args)]
#[command(after_help = "Examples:\n  grinta wait 7k2f --timeout 600\n  grinta wait parser docs 7k2f")]
pub struct Wait {
    /// An id, a unique prefix of one, or a name
    #[arg(required = true, value_name = "SESSION")]
    sessions: Vec<String>,
    /// Give up after this long in all; the sessions go on
    #[arg(long, value_name = "SECONDS", value_parser = parse_seconds)]
    timeout: Option<Duration>,
    /// Print JSON, one line for each session
    #[arg(long, display_order = 800)]
    json: bool,
}

impl Wait {
    pub async fn run(self, endpoint: &Endpoint) -> Result<Exit> {
        let connection = Connection::open(endpoint).await?;
        let deadline = self.timeout.and_then(|timeout| Instant::now().checked_add(timeout));
        // All are looked up first, so that a mistyped name is not found out in the morning.
        let mut ids = Vec::new();
        for session in &self.sessions {
            ids.push(connection.get(session).await?.id);
        }
        if let [id] = &ids[..] {
            return self.report(&connection, &settled(&connection, id, deadline).await?).await;
        }

        let mut first_failure = None;
        for id in &ids {
            let exit = self.report_one_of_many(&connection, id, deadline).await.unwrap_or_else(|error| {
                output::report(&error);
                error.exit
            });
            first_failure = first_failure.or((exit != Exit::OK).then_some(exit));
        }
        Ok(first_failure.unwrap_or(Exit::OK))
    }

    async fn report_one_of_many(&self, connection: &Connection, id: &str, deadline: Option<Instant>) -> Result<Exit> {
        let session = settled(connection, id, deadline).await?;
        if !self.json {
            output::styled_note(
                output::BOLD,
                &format!("{}: {}", describe::id_and_name(&session), describe::state(&session)),
            );
        }
        self.report(connection, &session).await
    }

    async fn report(&self, connection: &Connection, session: &Session) -> Result<Exit> {
        if self.json {
            output::json(session)?;
        }
        if session.outcome() == Outcome::Working {
            let doing = match (describe::queue::wait_of(connection, session).await, describe::cause_of_wait(session)) {
                (Some(wait), _) => format!("queued, and waits for {wait}"),
                (None, Some(cause)) => format!("working, and waits for its model: {cause}"),
                (None, None) => "working".to_owned(),
            };
            let hint = format!("watch it with `grinta attach {}`", session.id);
            output::explain(&Error::new(format!("timed out; session {} is still {doing}", session.id)).hint(hint));
            return Ok(Exit::TIMED_OUT);
        }
        if let Some(doubt) = session.last_turn.as_ref().and_then(describe::doubt).filter(|_| !self.json) {
            output::styled_note(output::NOTABLE, &format!("finished, but {doubt}"));
        }
        outcome::report(session, self.json)
    }
}

/// Describes the session once it has stopped working, or as it is at the `deadline`.
async fn settled(connection: &Connection, id: &str, deadline: Option<Instant>) -> Result<Session> {
    let wait = connection.wait(id);
    let Some(deadline) = deadline else { return wait.await };
    match tokio::time::timeout_at(deadline, wait).await {
        Ok(session) => session,
        // So even a timeout of 0 sees a session that has ended.
        Err(_) => connection.get(id).await,
    }
}

fn parse_seconds(text: &str) -> Result<Duration, &'static str> {
    let duration = text.parse().ok().and_then(|seconds| Duration::try_from_secs_f64(seconds).ok());
    duration.ok_or("expected a number of seconds, such as 90 or 0.5")
}
