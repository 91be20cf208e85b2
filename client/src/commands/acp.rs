//! `grinta acp` serves an editor on stdio. The protocol itself is in [`crate::acp`].

use grinta_proto::Endpoint;

use crate::acp;
use crate::error::{Error, Exit, Result};
use crate::options::SessionArgs;

/// Serve the Agent Client Protocol on stdio, for an editor such as Zed
#[derive(clap::Args)]
#[command(after_help = "Examples:
  grinta acp
  grinta acp --agent codex --autonomy conservative")]
pub struct Acp {
    #[command(flatten)]
    session: SessionArgs,
}

impl Acp {
    pub async fn run(self, endpoint: &Endpoint) -> Result<Exit> {
        if self.session.directory.is_some() || self.session.name.is_some() {
            let error = Error::usage("the editor opens the sessions, so `-C` and `--name` cannot apply");
            return Err(error.hint("leave them out"));
        }
        acp::serve(endpoint, self.session).await?;
        Ok(Exit::OK)
    }
}
