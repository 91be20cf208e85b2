//! `grinta wait` waits for a session, and exits as its turn ended.

use std::time::Duration;

use grinta_proto::Endpoint;
use grinta_proto::v1::{Outcome, SessionRequest};

use super::Target;
use crate::error::{Error, Exit, Result};
use crate::{describe, outcome, output};

/// Wait until a session stops working, and print its answer
///
/// Exit codes: 0 finished, 1 failed or stopped, 2 usage, 3 needs a person, 4 quarantined,
/// 124 timed out, 130 interrupted.
#[derive(clap::Args)]
#[command(after_help = "Example:\n  grinta wait 7k2f --timeout 600")]
pub struct Wait {
    #[command(flatten)]
    target: Target,
    /// Give up after this long; the session goes on
    #[arg(long, value_name = "SECONDS", value_parser = parse_seconds)]
    timeout: Option<Duration>,
}

impl Wait {
    pub async fn run(self, endpoint: &Endpoint) -> Result<Exit> {
        let (connection, request) = self.target.connect(endpoint).await?;
        // The session is read before the wait, so that even a timeout of 0 sees a session that has ended.
        let mut session = connection.get(&request.session).await?;
        if session.outcome() == Outcome::Working {
            let request = SessionRequest { session: session.id.clone() };
            let wait = connection.repeat(|| async { connection.sessions().wait(request.clone()).await });
            if let Ok(settled) = tokio::time::timeout(self.timeout.unwrap_or(Duration::MAX), wait).await {
                session = settled?;
            }
        }

        if self.target.json {
            output::json(&session)?;
        }
        if session.outcome() == Outcome::Working {
            let hint = format!("watch it with `grinta attach {}`", session.id);
            let cause = describe::cause_of_wait(&session).map(|cause| format!(", and waits for its model: {cause}"));
            let message = format!("timed out; session {} is still working{}", session.id, cause.unwrap_or_default());
            output::explain(&Error::new(message).hint(hint));
            return Ok(Exit::TIMED_OUT);
        }
        if let Some(doubt) = session.last_turn.as_ref().and_then(describe::doubt).filter(|_| !self.target.json) {
            output::styled_note(output::NOTABLE, &format!("finished, but {doubt}"));
        }
        outcome::report(&session, self.target.json)
    }
}

fn parse_seconds(text: &str) -> Result<Duration, &'static str> {
    let duration = text.parse().ok().and_then(|seconds| Duration::try_from_secs_f64(seconds).ok());
    duration.ok_or("expected a number of seconds, such as 90 or 0.5")
}
