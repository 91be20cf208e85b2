use grinta_proto::Endpoint;
use grinta_proto::v1::{Answer, AnswerRequest};

use super::Target;
use crate::error::{Exit, Result};
use crate::{output, text};

/// Let the action that a session asks about run
#[derive(clap::Args)]
#[command(after_help = "Examples:\n  grinta approve 7k2f\n  grinta approve 7k2f 12 --for-session")]
pub struct Approve {
    #[command(flatten)]
    asked: Asked,
    /// Also allow the same action for the rest of the session; never for a critical one
    #[arg(long)]
    for_session: bool,
}

impl Approve {
    pub async fn run(self, endpoint: &Endpoint) -> Result<Exit> {
        self.asked.answer(endpoint, if self.for_session { Answer::Session } else { Answer::Once }, String::new()).await
    }
}

#[derive(clap::Args)]
pub struct Asked {
    #[command(flatten)]
    target: Target,
    /// The number of the request, so that no other is answered by mistake [default: the open one]
    #[arg(value_parser = clap::value_parser!(u64).range(1..))]
    request: Option<u64>,
}

impl Asked {
    pub async fn answer(self, endpoint: &Endpoint, answer: Answer, message: String) -> Result<Exit> {
        let (connection, request) = self.target.connect(endpoint).await?;
        let before = connection.get(&request.session).await?;
        // By number, so that the line below names what was really answered.
        let action = self.request.or(before.approval.as_ref().map(|asked| asked.action)).unwrap_or_default();
        let request = AnswerRequest { session: before.id, action, answer: answer.into(), message };
        let session = connection.sessions().answer(request).await?.into_inner();
        if self.target.json {
            return output::json(&session).map(Exit::from);
        }
        let verb = if answer == Answer::Deny { "denied" } else { "approved" };
        match before.approval.filter(|asked| asked.action == action) {
            Some(asked) => output::line(format!("{verb}: {} {}", asked.tool, text::one_line(&asked.title))),
            None => output::line(verb),
        }
        .map(Exit::from)
    }
}
