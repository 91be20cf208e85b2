//! `grinta deny` refuses an approval request.

use grinta_proto::Endpoint;
use grinta_proto::v1::Answer;

use super::approve::ApprovalTarget;
use crate::error::{Exit, Result};

/// Refuse the action that a session asks about
#[derive(clap::Args)]
#[command(after_help = "Example:\n  grinta deny 7k2f --message \"open a pull request instead\"")]
pub struct Deny {
    #[command(flatten)]
    approval: ApprovalTarget,
    /// What the model should know
    #[arg(long, short, value_name = "TEXT")]
    message: Option<String>,
}

impl Deny {
    pub async fn run(self, endpoint: &Endpoint) -> Result<Exit> {
        self.approval.answer(endpoint, Answer::Deny, self.message.unwrap_or_default()).await
    }
}
