//! `grinta compact` asks for a summary of a session's older steps.

use grinta_proto::Endpoint;

use super::Target;
use crate::error::{Exit, Result};

/// Summarize a session's older steps, to free room in the model's context
#[derive(clap::Args)]
#[command(after_help = "Example:\n  grinta compact 7k2f")]
pub struct Compact {
    #[command(flatten)]
    target: Target,
}

impl Compact {
    pub async fn run(self, endpoint: &Endpoint) -> Result<Exit> {
        let (connection, request) = self.target.connect(endpoint).await?;
        self.target.report(connection.sessions().compact(request).await?.get_ref())
    }
}
