//! The steps of a recovery: what died, what was stopped, the proof, and which attempt follows.

use grinta_proto::v1::event::Kind;
use grinta_proto::v1::{ProcessName, Runner};

use crate::text::count;
use crate::tui::rows::{Row, barred, beside, clip, faint, fold, prefixed, span, theme};

/// How many processes are named while the block is folded.
const PROCESS_ROWS: usize = 4;

/// Lays out an event if it is a step of a recovery. Any other has no rows.
pub fn rows(kind: &Kind, width: usize, expanded: bool) -> Vec<Row> {
    let width = width.saturating_sub(2);
    let step = |prefix, style, text: &str| prefixed(span(prefix, style), text, theme::PLAIN, width);
    let named = |processes: &[ProcessName]| {
        let row = |process: &ProcessName| {
            clip(faint(&format!("{}  {}", process.pid, process.command)).into(), width.saturating_sub(2))
        };
        let rows: Vec<_> = processes.iter().map(row).collect();
        beside(faint("  "), if expanded { rows } else { fold(rows, PROCESS_ROWS, " (Ctrl+O)") })
    };
    let proved = || step("✓ ", theme::GOOD, "Proved that no process of this session is left");

    let rows = match kind {
        Kind::RunnerLost(loss) => {
            let who = match loss.runner() {
                Runner::Daemon => "The daemon",
                Runner::Keeper => "A process keeper",
                Runner::Agent => "The agent",
                Runner::Unspecified => "A runner",
            };
            let when = loss.attempt.map(|attempt| format!(" during attempt {attempt}")).unwrap_or_default();
            let headline = format!("{who} died{when}");
            let mut rows = prefixed(span("✗ ", theme::BAD), &headline, theme::STRONG, width);
            // The detail is left out where it would only repeat the headline.
            if !headline.to_lowercase().starts_with(&loss.detail) {
                rows.extend(prefixed(faint("  "), &loss.detail, theme::FAINT, width));
            }
            rows
        }
        Kind::Suspended(suspended) if suspended.handover => {
            step("↻ ", theme::ACCENT, "The daemon is restarting, and commands keep running")
        }
        Kind::Suspended(_) => step("■ ", theme::ATTENTION, "The daemon was shut down, which costs no attempt"),
        Kind::ProofObtained(proof) if proof.stopped.is_empty() => proved(),
        Kind::ProofObtained(proof) => {
            let stopped = format!("Stopped {} that still ran", count(proof.stopped.len(), "process"));
            [step("✓ ", theme::GOOD, &stopped), named(&proof.stopped), proved()].concat()
        }
        Kind::ProofRefused(refusal) => {
            let text = format!("No proof that its processes are gone ({}): {}", refusal.reason, refusal.detail);
            [step("✗ ", theme::BAD, &text), named(&refusal.remaining)].concat()
        }
        Kind::ProofOverridden(_) => step("! ", theme::ATTENTION, "Going on without proof, as asked"),
        Kind::Resumed(resumed) => {
            step("↻ ", theme::ACCENT, &format!("Going on with attempt {} of {}", resumed.attempt, resumed.max_attempts))
        }
        _ => Vec::new(),
    };
    barred(rows)
}
