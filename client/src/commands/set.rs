//! `grinta set` changes a session's settings.

use grinta_proto::Endpoint;
use grinta_proto::v1::{Autonomy, ConfigureRequest, Mode};

use super::Target;
use crate::error::{Exit, Result};
use crate::{options, output, text};

/// Change a session's model, mode or autonomy, from its next step on
#[derive(clap::Args)]
#[command(
    after_help = "Examples:\n  grinta set 7k2f --autonomy full\n  grinta set 7k2f --model ollama/qwen3 --mode plan"
)]
#[command(group = clap::ArgGroup::new("setting").required(true).multiple(true))]
pub struct Set {
    #[command(flatten)]
    target: Target,
    /// The model
    #[arg(long, group = "setting", value_name = "PROVIDER/NAME")]
    model: Option<String>,
    /// Where the model is served
    #[arg(long, group = "setting", value_name = "URL")]
    base_url: Option<String>,
    /// What the agent may do; plan and chat only read
    #[arg(long, group = "setting", value_parser = options::mode())]
    mode: Option<Mode>,
    /// How much runs without approval
    #[arg(long, group = "setting", value_parser = options::autonomy())]
    autonomy: Option<Autonomy>,
}

impl Set {
    pub async fn run(self, endpoint: &Endpoint) -> Result<Exit> {
        let (connection, request) = self.target.connect(endpoint).await?;
        let request = ConfigureRequest {
            session: request.session,
            model: self.model,
            base_url: self.base_url,
            mode: self.mode.unwrap_or_default().into(),
            autonomy: self.autonomy.unwrap_or_default().into(),
        };
        let session = connection.sessions().configure(request).await?.into_inner();
        if self.target.json {
            return output::json(&session).map(Exit::from);
        }
        let mode = text::word(session.mode());
        let autonomy = text::word(session.autonomy());
        output::line(format!("{}: {}, {mode} mode, {autonomy} autonomy", session.id, session.model)).map(Exit::from)
    }
}
