//! `grinta attach` opens the terminal UI on what already exists.

use grinta_proto::Endpoint;

use crate::error::{Exit, Result};
use crate::tui;

/// Open the terminal UI on a session, or on the list of them
#[derive(clap::Args)]
#[command(after_help = "Examples:\n  grinta attach\n  grinta attach 7k2f")]
pub struct Attach {
    /// An id, a unique prefix of one, or a name
    session: Option<String>,
}

impl Attach {
    pub async fn run(self, endpoint: &Endpoint) -> Result<Exit> {
        tui::attach(endpoint, self.session.as_deref()).await
    }
}
