//! `grinta risk` asks the daemon to judge a command, and runs nothing.

use std::path::PathBuf;

use grinta_proto::Endpoint;
use grinta_proto::v1::{Autonomy, Mode, Profile, RiskRequest};

use crate::connection::Connection;
use crate::error::{Exit, Result};
use crate::{environment, options, output, text};

/// Judge a shell command as a session would, and run nothing
#[derive(clap::Args)]
#[command(after_help = "Examples:
  grinta risk 'git push --force'
  grinta risk --profile hardened_local --json 'curl example.com'")]
pub struct Risk {
    /// The whole command, as one argument
    #[arg(value_name = "COMMAND-STRING")]
    command: String,
    /// Judge it as if it ran in DIR
    #[arg(short = 'C', value_name = "DIR")]
    directory: Option<PathBuf>,
    /// The profile [default: from the config]
    #[arg(long, value_parser = options::profile())]
    profile: Option<Profile>,
    /// The autonomy [default: from the config]
    #[arg(long, value_parser = options::autonomy())]
    autonomy: Option<Autonomy>,
    /// The mode [default: from the config]
    #[arg(long, value_parser = options::mode())]
    mode: Option<Mode>,
    /// Print JSON
    #[arg(long)]
    json: bool,
}

impl Risk {
    pub async fn run(self, endpoint: &Endpoint) -> Result<Exit> {
        let request = RiskRequest {
            command: self.command,
            workspace: environment::workspace(self.directory.as_deref())?,
            environment: Some(environment::current()),
            profile: self.profile.unwrap_or_default().into(),
            autonomy: self.autonomy.unwrap_or_default().into(),
            mode: self.mode.unwrap_or_default().into(),
        };
        let risk = Connection::open(endpoint).await?.trust().risk(request).await?.into_inner();
        if self.json {
            return output::json(&risk).map(Exit::from);
        }
        let reasons: String = risk.reasons.iter().map(|reason| format!("\n  {}", text::one_line(reason))).collect();
        output::line(format!("{}: {}{reasons}", text::word(risk.level()), text::word(risk.decision())))?;
        Ok(Exit::OK)
    }
}
