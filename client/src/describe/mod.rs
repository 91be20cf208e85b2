//! The API's messages as plain text, worded the same in every command.
//!
//! Nothing here prints, and the text is not yet escaped for a terminal.

pub mod check;
mod events;
pub mod listing;
pub mod queue;
mod waiting;

use grinta_proto::v1::{
    ApprovalRequested, CallKind, CallRole, ProcessName, ProofRefused, Session, StepStatus, TurnEnded,
};

pub use self::events::EventDescriber;
pub use self::waiting::{cause_of_wait, is_failure_news, listed_state, time_left};
use crate::text;

/// The most processes that a list names. The rest are only counted.
const NAMED_PROCESSES: usize = 8;

/// The width at which a process's command is cut.
const PROCESS_COMMAND_CELLS: usize = 70;

/// The width at which the call that failed before an answer is cut.
const FAILED_CALL_CELLS: usize = 80;

/// Describes what would run, and why it needs approval. Nothing is cut, since this is what a person approves.
pub fn approval(request: &ApprovalRequested) -> String {
    let level = text::word(request.level()).replace('_', "-");
    let mut lines = vec![format!("{} ({level} risk):", request.tool)];
    lines.extend(request.title.lines().chain(request.preview().lines()).map(|line| format!("    {line}")));
    lines.extend(request.reasons.iter().map(|reason| format!("  because: {reason}")));
    lines.join("\n")
}

/// Returns whether a call's title is a shell command.
pub fn is_command(kind: CallKind, role: CallRole) -> bool {
    kind == CallKind::Execute && role == CallRole::Unspecified
}

/// Returns the word that stands before a call's title, such as "Run". A call that no word fits goes by its tool's name.
pub fn verb(kind: CallKind, role: CallRole, tool: &str) -> &str {
    match kind {
        CallKind::Execute if is_command(kind, role) => "Run",
        CallKind::Read => "Read",
        CallKind::Search if role == CallRole::Listing => "Find",
        CallKind::Search => "Search",
        // The name only picks the better word here: every other editing tool is an "Edit".
        CallKind::Edit if tool == "write_file" => "Write",
        CallKind::Edit => "Edit",
        CallKind::Execute | CallKind::Fetch | CallKind::Dialogue | CallKind::Other | CallKind::Unspecified => tool,
    }
}

/// Describes why there is no proof that a session's processes are gone, and names those that remain.
pub fn refusal(refused: &ProofRefused) -> String {
    let mut lines = vec![format!("{} ({})", refused.detail, refused.reason)];
    lines.extend(processes(&refused.remaining));
    lines.join("\n")
}

/// Returns an indented line for each of the first few processes, and one that counts the rest.
fn processes(processes: &[ProcessName]) -> Vec<String> {
    let mut lines = Vec::new();
    for process in processes.iter().take(NAMED_PROCESSES) {
        let command = text::one_line(&process.command);
        lines.push(format!("    {} {}", process.pid, text::clip(&command, PROCESS_COMMAND_CELLS)));
    }
    if processes.len() > NAMED_PROCESSES {
        lines.push(format!("    and {} more", processes.len() - NAMED_PROCESSES));
    }
    lines
}

/// Says how to merge the work in a session's worktree, if it has one.
pub fn merge_advice(session: &Session) -> Option<String> {
    let id = &session.id;
    let is_mergeable = session.branch.as_ref().is_some_and(|branch| branch.merged_into.is_none());
    let advice = format!("read it with `grinta diff {id} --base`, then run `grinta merge {id}`");
    is_mergeable.then(|| crate::output::for_this_daemon(&advice))
}

/// Returns what a person calls the session: its name, or else its id.
pub fn name(session: &Session) -> &str {
    session.name.as_ref().unwrap_or(&session.id)
}

/// Returns the session's id, with its name in brackets if it has one.
pub fn id_and_name(session: &Session) -> String {
    session.name.as_ref().map_or_else(|| session.id.clone(), |name| format!("{} ({name})", session.id))
}

/// Names a session's state, with its reason if it has one.
pub fn state(session: &Session) -> String {
    let state = text::word(session.state());
    match &session.reason {
        Some(reason) => format!("{state} ({reason})"),
        None => state,
    }
}

/// Gives the reason to doubt a turn's answer, if it came straight after a failed call.
pub fn doubt(end: &TurnEnded) -> Option<String> {
    let call = text::one_line(end.failed_call.as_ref()?);
    let files = end.files_changed.map(|files| format!(", and {} changed", text::count(files, "file")));
    Some(format!("the last call failed ({}){}", text::clip(&call, FAILED_CALL_CELLS), files.unwrap_or_default()))
}

/// Whether a notice is only a record, which a person who follows the session need not read.
pub fn is_bookkeeping(notice: &grinta_proto::v1::Notice) -> bool {
    [grinta_proto::AGENT_OFFER_TOPIC, grinta_proto::PREPARATION_TOPIC].contains(&notice.topic.as_str())
}

/// Names what a rewind put back.
pub fn rewound(files: bool, conversation: bool) -> &'static str {
    match (files, conversation) {
        (true, false) => "the files",
        (false, true) => "the conversation",
        (true, true) | (false, false) => "the files and the conversation",
    }
}

/// Returns the box that stands before a step of a plan.
pub fn checkbox(status: StepStatus) -> &'static str {
    match status {
        StepStatus::Completed => "[x]",
        StepStatus::InProgress => "[>]",
        StepStatus::Pending | StepStatus::Unspecified => "[ ]",
    }
}
