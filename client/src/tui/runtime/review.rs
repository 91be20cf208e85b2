//! The requests that the list makes about a session's work: a merge, a reply and a removal.

use grinta_proto::v1::{MergeRequest, MergeResult, RemoveRequest};
use tonic::Code;

use super::requests;
use crate::connection::Connection;
use crate::error::{Error, Result};
use crate::merge;
use crate::tui::message::Message;
use crate::tui::state::list::Subject;

pub async fn merge(connection: &Connection, subject: Subject, request: MergeRequest) -> Message {
    let result = merge::request(connection, request, |_step| {}).await;
    let result = result.and_then(|result| conclusion(&subject.id, &result));
    Message::Reviewed { subject, result }
}

fn conclusion(id: &str, result: &MergeResult) -> Result<String> {
    if result.handed_over {
        return Ok(format!("{}; handed to the agent. Merge again when it has finished.", result.cause()));
    }
    let said = merge::conclusion(id, result).map_err(|error| {
        let last_line = result.output.lines().rfind(|line| !line.trim().is_empty());
        let message = last_line.map_or(error.message.clone(), |line| format!("{}: {line}", error.message));
        Error::new(message).hint("m and then a hands it to the agent")
    })?;
    Ok([&[said], &result.notices[..]].concat().join("; "))
}

pub async fn reply(connection: &Connection, subject: Subject, text: String) -> Message {
    match requests::send(connection, subject.id.clone(), text.clone(), Vec::new()).await {
        Ok(()) => Message::Reviewed { subject, result: Ok("sent".to_owned()) },
        Err(refusal) => Message::ReplyRefused { subject, text, refusal },
    }
}

pub async fn remove(connection: &Connection, subject: Subject, force: bool) -> Message {
    let result = match connection.sessions().remove(RemoveRequest { session: subject.id.clone(), force }).await {
        Ok(removed) => Ok([vec!["removed".to_owned()], removed.into_inner().notices].concat().join("; ")),
        Err(status) if !force && status.code() == Code::FailedPrecondition => {
            return Message::RemovalRefused { subject, refusal: status.into() };
        }
        Err(status) => Err(status.into()),
    };
    Message::Reviewed { subject, result }
}
