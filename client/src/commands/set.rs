//! `grinta set` changes a session's settings, name or workspace.

use std::path::PathBuf;

use grinta_proto::Endpoint;
use grinta_proto::v1::{Autonomy, ConfigureRequest, Driver, Mode, Session};

use super::Target;
use crate::error::{Exit, Result};
use crate::{describe, environment, options, output, text};

/// Change a session's model, mode or autonomy, rename it, or follow its moved workspace
#[derive(clap::Args)]
#[command(
    after_help = "Examples:\n  grinta set 7k2f --autonomy full\n  grinta set 7k2f --model ollama/qwen3 --mode plan\n  \
                  grinta set 7k2f --name login -C ~/src/renamed"
)]
#[command(group = clap::ArgGroup::new("setting").required(true).multiple(true))]
pub struct Set {
    #[command(flatten)]
    target: Target,
    /// The model, or a third-party agent's own name for one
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
    /// A new name; an empty one takes the name away
    #[arg(long, group = "setting")]
    name: Option<String>,
    /// Where the workspace has been moved to; the session must be idle
    #[arg(short = 'C', group = "setting", value_name = "DIR")]
    directory: Option<PathBuf>,
}

impl Set {
    pub async fn run(self, endpoint: &Endpoint) -> Result<Exit> {
        let workspace = self.directory.map(|directory| environment::workspace(Some(&directory))).transpose()?;
        let (connection, request) = self.target.connect(endpoint).await?;
        let request = ConfigureRequest {
            session: request.session,
            model: self.model.clone(),
            base_url: self.base_url,
            mode: self.mode.unwrap_or_default().into(),
            autonomy: self.autonomy.unwrap_or_default().into(),
            name: self.name,
            workspace,
        };
        let session = connection.sessions().configure(request).await?.into_inner();
        if self.target.json {
            return output::json(&session).map(Exit::from);
        }
        let listed = session.agent_offer.as_ref().map(|offer| &offer.models).filter(|models| !models.is_empty());
        if let Some((model, listed)) = self.model.zip(listed).filter(|(model, listed)| !listed.contains(model)) {
            let doubt = format!("the agent may not take `{model}`: it lists {}", listed.join(", "));
            output::styled_note(output::NOTABLE, &doubt);
        }
        output::line(summary(&session)).map(Exit::from)
    }
}

/// Says in one line all that `set` can change of a session.
fn summary(session: &Session) -> String {
    let settings = match session.driver() {
        Driver::Command => "a command".to_owned(),
        Driver::Own | Driver::Agent | Driver::Unspecified => {
            let mode = text::word(session.mode());
            let autonomy = text::word(session.autonomy());
            format!("{}, {mode} mode, {autonomy} autonomy", session.model)
        }
    };
    format!("{}: {settings}, in {}", describe::id_and_name(session), text::path(&session.workspace))
}
