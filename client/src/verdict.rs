//! What a session that has stopped working means to the person who waited for it.

use grinta_proto::v1::{
    ApprovalRequested, Outcome, ProcessName, ProofRefused, Session, TurnEnded, TurnOutcome, Worktree,
};

use crate::error::{Error, Exit, Result};
use crate::{output, text};

/// More processes than this are counted, not named.
const NAMED_PROCESSES: usize = 8;

/// Says how a wait ended: the answer on stdout, anything else on stderr. With `json` stdout is left alone.
pub fn conclude(session: &Session, json: bool) -> Result<Exit> {
    match (obstacle(session), &session.last_turn) {
        (Some(obstacle), _) => {
            output::explain(&obstacle);
            Ok(obstacle.exit)
        }
        (None, Some(end)) => conclude_turn(end, json),
        (None, None) => Ok(session.outcome().into()),
    }
}

pub fn conclude_turn(end: &TurnEnded, json: bool) -> Result<Exit> {
    let problem = |otherwise: &str| end.problem.clone().map_or_else(|| Error::new(otherwise), Error::from);
    let short = match end.outcome() {
        TurnOutcome::Finished if json || end.answer.is_empty() => return Ok(Exit::OK),
        TurnOutcome::Finished => return output::line(end.answer.trim_end()).map(Exit::from),
        TurnOutcome::Failed | TurnOutcome::Unspecified => return Err(problem("the turn failed")),
        TurnOutcome::Limited => problem("the turn reached its limit"),
        TurnOutcome::Stopped => problem("the session was stopped"),
        TurnOutcome::Interrupted => problem("the turn was interrupted").exit(Exit::INTERRUPTED),
    };
    output::explain(&short);
    Ok(short.exit)
}

/// What the session waits for from a person, if anything, with the command that supplies it.
pub fn obstacle(session: &Session) -> Option<Error> {
    let id = &session.id;
    let obstacle = match (session.outcome(), &session.approval, &session.question) {
        (Outcome::Quarantined, ..) => {
            let why = session.quarantine.as_ref().map(refusal).unwrap_or_default();
            Error::new(format!("session {id} is quarantined: {why}")).hint(format!(
                "it goes on by itself once its processes are proved gone; `grinta retry --force {id}` skips the proof"
            ))
        }
        (Outcome::NeedsPerson, Some(asked), _) => {
            let action = asked.action;
            Error::new(format!("session {id} needs approval for {}", request(asked)))
                .hint(format!("answer with `grinta approve {id} {action}` or `grinta deny {id} {action}`"))
        }
        (Outcome::NeedsPerson, None, Some(question)) => {
            Error::new(format!("session {id} asks: {question}")).hint(format!("answer with `grinta send {id} TEXT`"))
        }
        (Outcome::NeedsPerson, None, None) => {
            let why = match session.reason() {
                "session_resume_expired" => "its turn was cut short too long ago to go on unasked",
                reason => session.last_error.as_ref().map_or(reason, |error| &error.message),
            };
            Error::new(format!("session {id} waits: {why}")).hint(format!("go on with `grinta retry {id}`"))
        }
        _ => return None,
    };
    Some(obstacle.exit(session.outcome().into()))
}

/// The whole of what would run, and why it is asked. Nothing is cut: this is what a person approves.
pub fn request(asked: &ApprovalRequested) -> String {
    let level = text::word(asked.level()).replace('_', "-");
    let mut lines = vec![format!("{} ({level} risk):", asked.tool)];
    lines.extend(asked.title.lines().chain(asked.preview().lines()).map(|line| format!("    {line}")));
    lines.extend(asked.reasons.iter().map(|reason| format!("  because: {reason}")));
    lines.join("\n")
}

pub fn refusal(refused: &ProofRefused) -> String {
    let mut lines = vec![format!("{} ({})", refused.detail, refused.reason)];
    lines.extend(processes(&refused.remaining));
    lines.join("\n")
}

/// An indented line for each of the first few.
pub fn processes(processes: &[ProcessName]) -> Vec<String> {
    let name =
        |process: &ProcessName| format!("    {} {}", process.pid, text::clip(&text::one_line(&process.command), 70));
    let mut lines: Vec<String> = processes.iter().take(NAMED_PROCESSES).map(name).collect();
    if processes.len() > NAMED_PROCESSES {
        lines.push(format!("    and {} more", processes.len() - NAMED_PROCESSES));
    }
    lines
}

/// How to bring a worktree's work home.
pub fn merge_advice(session: &Session) -> Option<String> {
    let Worktree { repository, path, branch } = session.worktree.as_ref()?;
    let (path, repository, id) = (text::path(path), text::path(repository), &session.id);
    Some(format!("commit the work in {path}, run `git merge {branch}` in {repository}, then `grinta rm {id}`"))
}

/// The state, with its reason if it has one.
pub fn state(session: &Session) -> String {
    let reason = session.reason.as_ref().map(|reason| format!(" ({reason})"));
    format!("{}{}", text::word(session.state()), reason.unwrap_or_default())
}
