//! `grinta interrupt` ends a turn, or cancels one call.

use grinta_proto::Endpoint;
use grinta_proto::v1::CancelRequest;

use super::Target;
use crate::error::{Exit, Result};

/// End a session's turn and its running calls, or one call alone
#[derive(clap::Args)]
#[command(after_help = "Examples:\n  grinta interrupt 7k2f\n  grinta interrupt 7k2f --call")]
pub struct Interrupt {
    #[command(flatten)]
    target: Target,
    /// Cancel only this call, or the latest; the model is told, and the turn goes on
    #[arg(long, value_name = "NUMBER", value_parser = clap::value_parser!(u64).range(1..))]
    call: Option<Option<u64>>,
}

impl Interrupt {
    pub async fn run(self, endpoint: &Endpoint) -> Result<Exit> {
        let (connection, request) = self.target.connect(endpoint).await?;
        let session = match self.call {
            Some(call) => {
                let request = CancelRequest { session: request.session, action: call.unwrap_or_default() };
                connection.sessions().cancel(request).await?.into_inner()
            }
            None => connection.interrupt(&request.session).await?,
        };
        self.target.report(&session)
    }
}
