//! Just above the composer: what the session is doing or waiting for, and what waits for it.

use grinta_proto::v1::{Outcome, PersistenceHealth, State, StepStatus};

use crate::describe;
use crate::text::count;
use crate::tui::rows::{Row, barred, clip, clock, faint, fold, keys, problem, span, spinner, theme, warning};
use crate::tui::state::conversation::{Conversation, Holder};

/// How long a message goes unacknowledged before it is shown as on its way.
const SLOW_SEND_MS: i64 = 300;

/// How many waiting messages are shown. The rest are counted.
const QUEUE_ROWS: usize = 3;

pub fn rows(open: &Conversation, width: usize, now_ms: i64) -> Vec<Row> {
    let session = &open.session;
    let advice = |text| warning(text, width);
    let mut rows = match session.outcome() {
        _ if let Some(holder) = &open.holder => jobs_in_the_way(holder, width),
        _ if !open.exists() || open.approval().is_some() => Vec::new(),
        Outcome::Working => {
            let cause = describe::cause_of_wait(session).map(|cause| faint(&format!("  {cause}")).into());
            std::iter::once(working(open, now_ms)).chain(cause).map(|row| clip(row, width)).collect()
        }
        Outcome::Quarantined => advice(
            "Quarantined: nothing starts here until its processes are proved gone. /retry looks again now, and \
             /retry force goes on without proof.",
        ),
        Outcome::NeedsPerson if open.rewind_waits() => {
            advice("The rewind waits for room on the disk. Esc ends it, and puts the files back.")
        }
        Outcome::NeedsPerson if session.question.is_some() => advice("It waits for your answer."),
        Outcome::NeedsPerson if session.approval.is_none() => advice("This turn was cut short. /retry takes it up."),
        Outcome::Finished if open.offers_plan() && open.composer.is_empty() => {
            let answers = keys(&[("Enter", "accept it, and go ahead in agent mode"), ("or type", "what to change")]);
            barred(vec![span("Go ahead with this plan?", theme::ATTENTION.bold()).into(), answers])
        }
        Outcome::Failed => advice("/retry tries this turn again."),
        _ => Vec::new(),
    };
    if matches!(session.persistence_health(), PersistenceHealth::Degraded | PersistenceHealth::Failed) {
        let hint = "Whatever would change the workspace waits. Free some space; /health has more.";
        rows.extend(problem("The disk refuses writes, so the newest events are only in memory.", Some(hint), width));
    }

    let waiting = |label: &str, text: &str| {
        let first_line = text.lines().next().unwrap_or_default();
        clip(vec![faint(label), span(first_line, theme::PLAIN)].into(), width)
    };
    // After an interrupt, nothing delivers the queued messages until the user writes again.
    let label = if open.is_busy() { "  queued › " } else { "  goes with your next message › " };
    let queued = open.transcript.history().waiting().map(|(_, text)| waiting(label, text));
    let slow = open.outbox.iter().filter(|message| now_ms - message.since_ms >= SLOW_SEND_MS);
    let unsent = slow.map(|message| waiting("  sending › ", &message.text));
    rows.extend(fold(queued.chain(unsent).collect(), QUEUE_ROWS, ""));
    rows
}

/// Names the jobs that an earlier session has left running in the workspace, and what can be done about them.
fn jobs_in_the_way(holder: &Holder, width: usize) -> Vec<Row> {
    let width = width.saturating_sub(2);
    let session = &holder.session;
    let name = describe::name(session);
    let heading = format!("Session {name} has left {} running here", count(session.jobs.len(), "job"));
    let jobs = session.jobs.iter().map(|job| clip(span(&format!("  {}", job.command), theme::PLAIN).into(), width));
    let answers = match holder.can_take_over {
        true => keys(&[("Enter", "take over, in this new conversation"), ("/stop", "stop, and start afresh")]),
        false => keys(&[("/stop", "stop, since this session cannot take over"), ("/resume", "go back")]),
    };
    let rows =
        [vec![span(&heading, theme::ATTENTION.bold()).into()], fold(jobs.collect(), QUEUE_ROWS, ""), vec![answers]];
    barred(rows.concat())
}

/// Draws the spinner, with what the session is doing and for how long.
fn working(open: &Conversation, now_ms: i64) -> Row {
    let session = &open.session;
    let live = open.transcript.blocks.live();
    let step = session.plan.iter().position(|step| step.status() == StepStatus::InProgress);
    // A countdown shows the second that it is in.
    let left = session.retry_at_ms.filter(|due| *due > now_ms).map(|due| clock(due - now_ms + 999));
    let doing = match (session.state(), left) {
        (State::RateLimited, Some(left)) => format!("Rate limited, trying again in {left}"),
        (_, Some(left)) if let Some(until_ms) = session.outage_until_ms => {
            format!("Outage: trying again in {left}, for up to {}", describe::time_left(until_ms, now_ms))
        }
        (_, Some(left)) => format!("Trying again in {left}"),
        _ if let Some(progress) = live.progress.get(&None) => progress.clone(),
        (State::Retrying | State::RateLimited, None) => "Trying again".to_owned(),
        _ if session.reason() == "preparing" => "Preparing".to_owned(),
        _ if session.reason() == "checking" => "Running the check".to_owned(),
        _ if let Some(at) = step => format!("{} ({}/{})", session.plan[at].text, at + 1, session.plan.len()),
        _ if live.text.is_empty() && !live.reasoning.is_empty() => "Thinking".to_owned(),
        _ => "Working".to_owned(),
    };
    let since = open.transcript.history().turn_started_ms().filter(|_| session.retry_at_ms.is_none());
    let elapsed = since.map(|since_ms| format!(" · {}", clock(now_ms - since_ms))).unwrap_or_default();
    vec![spinner(now_ms), span(&doing, theme::PLAIN), faint(&format!("{elapsed} · Esc interrupts"))].into()
}
