//! What a command prints, and which code it exits with, once it no longer waits for its session.

use grinta_proto::v1::{CheckState, DaemonStatus, Outcome, Session, TurnEnded, TurnOutcome};

use crate::error::{Error, Exit, Result};
use crate::systemd::logout;
use crate::{describe, output};

/// Prints the session's answer on stdout, or on stderr why there is none, and returns the exit code.
/// With `json` nothing is written to stdout.
pub fn report(session: &Session, json: bool) -> Result<Exit> {
    if let Some(warning) = unasked_calls(session) {
        output::warn(&warning);
    }
    let doubts = session.check.iter().flat_map(|check| &check.last).flat_map(describe::check::warnings);
    let is_stale = session.check.as_ref().is_some_and(|check| check.state() == CheckState::Stale);
    for doubt in doubts.chain(is_stale.then(|| "the check is stale, since files have changed".to_owned())) {
        output::warn(&Error::new(doubt));
    }
    if let Some(blocker) = blocker(session) {
        output::explain(&blocker);
        return Ok(blocker.exit);
    }
    match &session.last_turn {
        Some(end) => report_turn(end, json),
        None => Ok(session.outcome().into()),
    }
}

/// Does what [`report`] does, for a turn that has ended.
pub fn report_turn(end: &TurnEnded, json: bool) -> Result<Exit> {
    let problem = |otherwise: &str| end.problem.clone().map_or_else(|| Error::new(otherwise), Error::from);
    let cut_short = match end.outcome() {
        TurnOutcome::Finished if json || end.answer.is_empty() => return Ok(Exit::OK),
        TurnOutcome::Finished => return output::line(end.answer.trim_end()).map(Exit::from),
        TurnOutcome::Failed | TurnOutcome::Unspecified => return Err(problem("the turn failed")),
        TurnOutcome::Limited => problem("the turn reached its limit"),
        TurnOutcome::Stopped => problem("the session was stopped"),
        TurnOutcome::Interrupted => problem("the turn was interrupted").exit(Exit::INTERRUPTED),
    };
    output::explain(&cut_short);
    Ok(cut_short.exit)
}

/// Prints the session that `--detach` leaves to itself, and warns if a logout would stop it.
pub fn report_detached(daemon: &DaemonStatus, session: &Session, json: bool) -> Result<Exit> {
    logout::warn(daemon);
    if json { output::json(session) } else { output::line(&session.id) }.map(Exit::from)
}

/// Returns the warning for a session whose agent has gone round the user's rules, if it has.
pub fn unasked_calls(session: &Session) -> Option<Error> {
    session.warnings.iter().any(|warning| warning == "unasked_call").then(|| {
        Error::new("without asking, the agent made a call that your rules would have stopped")
            .hint(format!("`grinta events {}` names it", session.id))
    })
}

/// Says what keeps the session from going on without a person, if anything. The hint is the command that frees it.
pub fn blocker(session: &Session) -> Option<Error> {
    let id = &session.id;
    let blocker = match (session.outcome(), &session.approval, &session.question) {
        (Outcome::Quarantined, ..) => {
            let why = session.quarantine.as_ref().map(describe::refusal).unwrap_or_default();
            Error::new(format!("session {id} is quarantined: {why}")).hint(format!(
                "it goes on by itself once its processes are proved gone; `grinta retry --force {id}` skips the proof"
            ))
        }
        (Outcome::NeedsPerson, ..) if session.reason() == "rewind_waiting" => session.last_error.clone()?.into(),
        (Outcome::NeedsPerson, ..) if !session.missing_secrets.is_empty() => {
            let names = session.missing_secrets.join(", ");
            let give_back = describe::queue::GIVE_SECRETS_BACK;
            Error::new(format!("session {id} waits for secrets that did not outlive a reboot: {names}"))
                .hint(format!("{give_back}, or start without with `grinta retry --force {id}`"))
        }
        (Outcome::NeedsPerson, Some(asked), _) => {
            let call = asked.action;
            Error::new(format!("session {id} needs approval for {}", describe::approval(asked)))
                .hint(format!("answer with `grinta approve {id} {call}` or `grinta deny {id} {call}`"))
        }
        (Outcome::NeedsPerson, None, Some(question)) => {
            Error::new(format!("session {id} asks: {question}")).hint(format!("answer with `grinta send {id} TEXT`"))
        }
        (Outcome::NeedsPerson, None, None) => {
            let why = match session.reason() {
                "session_resume_expired" => "its turn was cut short too long ago, or with its foreground run",
                reason => session.last_error.as_ref().map_or(reason, |error| &error.message),
            };
            Error::new(format!("session {id} waits: {why}")).hint(format!("go on with `grinta retry {id}`"))
        }
        _ => return None,
    };
    Some(blocker.exit(session.outcome().into()))
}
