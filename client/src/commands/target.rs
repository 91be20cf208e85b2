//! The arguments of a command that acts on one session.

use grinta_proto::Endpoint;
use grinta_proto::v1::{Outcome, Session, SessionRequest};

use crate::connection::Connection;
use crate::error::{Exit, Result};
use crate::{describe, outcome, output};

#[derive(clap::Args)]
pub struct Target {
    /// An id, a unique prefix of one, or a name
    pub session: String,
    /// Print JSON
    #[arg(long, display_order = 800)]
    pub json: bool,
}

impl Target {
    /// Connects to the daemon, and returns the request that names the session.
    pub async fn connect(&self, endpoint: &Endpoint) -> Result<(Connection, SessionRequest)> {
        Ok((Connection::open(endpoint).await?, SessionRequest { session: self.session.clone() }))
    }

    /// Prints the state that the command has left the session in. A quarantine means that the command did not succeed,
    /// and exits with 4.
    pub fn report(&self, session: &Session) -> Result<Exit> {
        if self.json {
            output::json(session)?;
        }
        if session.outcome() == Outcome::Quarantined {
            return outcome::report(session, self.json);
        }
        if !self.json {
            output::line(format!("{}: {}", session.id, describe::state(session)))?;
        }
        Ok(Exit::OK)
    }
}
