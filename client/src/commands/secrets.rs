//! `grinta secrets` names what a session would mask.

use std::path::PathBuf;

use grinta_proto::Endpoint;
use grinta_proto::v1::{ListSecretsRequest, Masking};

use crate::connection::Connection;
use crate::environment;
use crate::error::{Exit, Result};
use crate::output::{self, Table};

/// List the secrets that a session here would mask, by name and never by value
#[derive(clap::Args)]
#[command(after_help = "To have one left alone, add its name to `not_secret` under [secrets] in the config.

Examples:
  grinta secrets
  grinta secrets -C ~/src/app --json")]
pub struct Secrets {
    /// List those of a session in DIR
    #[arg(short = 'C', value_name = "DIR")]
    directory: Option<PathBuf>,
    /// Print JSON
    #[arg(long)]
    json: bool,
}

impl Secrets {
    pub async fn run(self, endpoint: &Endpoint) -> Result<Exit> {
        let request = ListSecretsRequest {
            workspace: environment::workspace(self.directory.as_deref())?,
            environment: Some(environment::current()),
        };
        let listed = Connection::open(endpoint).await?.secrets().list_secrets(request).await?.into_inner();
        if self.json {
            return output::json(&listed).map(Exit::from);
        }
        if listed.secrets.is_empty() {
            output::line("No secret is known here. Text that has the shape of one is still masked.")?;
            return Ok(Exit::OK);
        }
        let mut table = Table::new(&["NAME", "MASKED", "FROM"]);
        for secret in &listed.secrets {
            let masked = match secret.masking() {
                Masking::Everywhere => "everywhere",
                Masking::AfterName => "after its name",
                Masking::Exempt => "no: exempt",
                Masking::Unspecified => "unknown",
            };
            table.row(&[&secret.name, masked, &secret.source]);
        }
        table.print().map(Exit::from)
    }
}
