use grinta_proto::Endpoint;

use super::Target;
use crate::error::{Exit, Result};

/// End a session's turn and its running calls
#[derive(clap::Args)]
#[command(after_help = "Example:\n  grinta interrupt 7k2f")]
pub struct Interrupt {
    #[command(flatten)]
    target: Target,
}

impl Interrupt {
    pub async fn run(self, endpoint: &Endpoint) -> Result<Exit> {
        let (connection, request) = self.target.connect(endpoint).await?;
        let session = connection.repeat(|| async { connection.sessions().interrupt(request.clone()).await }).await?;
        self.target.report(&session)
    }
}
