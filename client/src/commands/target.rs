//! The arguments of a command that acts on one session.

use grinta_proto::Endpoint;
use grinta_proto::v1::{Outcome, Session, SessionRequest};

use crate::connection::Connection;
use crate::error::{Exit, Result};
use crate::{output, verdict};

#[derive(clap::Args)]
pub struct Target {
    /// An id, a unique prefix of one, or a name
    pub session: String,
    /// Print JSON
    #[arg(long, display_order = 800)]
    pub json: bool,
}

impl Target {
    pub async fn connect(&self, endpoint: &Endpoint) -> Result<(Connection, SessionRequest)> {
        Ok((Connection::open(endpoint).await?, SessionRequest { session: self.session.clone() }))
    }

    /// Says where the command has left the session. A quarantine means that it did not get its way.
    pub fn report(&self, session: &Session) -> Result<Exit> {
        if self.json {
            output::json(session)?;
        }
        if session.outcome() == Outcome::Quarantined {
            return verdict::conclude(session, self.json);
        }
        if !self.json {
            output::line(format!("{}: {}", session.id, verdict::state(session)))?;
        }
        Ok(Exit::OK)
    }
}
