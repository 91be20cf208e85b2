//! `grinta stop` ends a session's turn and its processes.

use grinta_proto::Endpoint;

use super::Target;
use crate::error::{Exit, Result};

/// End a session's turn and all its processes, and prove them gone
///
/// Its history stays, and `grinta send` starts a new turn. It exits with code 4 if there is no proof.
#[derive(clap::Args)]
#[command(after_help = "Example:\n  grinta stop 7k2f")]
pub struct Stop {
    #[command(flatten)]
    target: Target,
}

impl Stop {
    pub async fn run(self, endpoint: &Endpoint) -> Result<Exit> {
        let (connection, request) = self.target.connect(endpoint).await?;
        let session = connection.repeat(|| async { connection.sessions().stop(request.clone()).await }).await?;
        self.target.report(&session)
    }
}
