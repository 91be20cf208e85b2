//! Events as release 0.1.0 stored them get today's typed fields, and today's events keep their own.

use grinta_engine::{Assessment, CallKind, CallRole, Event};
use grinta_policy::{Decision, Level};
use serde_json::{Value, json};

fn decode(stored: Value) -> Event {
    serde_json::from_str(&stored.to_string()).unwrap()
}

#[test]
fn an_old_call_gets_its_kind_from_its_tools_name() {
    for (tool, title, kind, role, paths) in [
        ("shell", "make", CallKind::Execute, None, &[][..]),
        ("write_file", "a.rs", CallKind::Edit, None, &["a.rs"]),
        ("read_file", "a.rs", CallKind::Read, None, &["a.rs"]),
        ("ask_user", "Which?", CallKind::Dialogue, Some(CallRole::Question), &[]),
        ("job", "wait 3", CallKind::Other, Some(CallRole::Job(Some(3))), &[]),
        ("mcp__db__query", "select 1", CallKind::Other, None, &[]),
    ] {
        for event in ["call_requested", "approval_requested"] {
            let old = json!({"title": title, "level": "ordinary", "decision": "ask", "timeout_ms": 5});
            let assessment = match decode(json!({"type": event, "action": 1, "tool": tool, "assessment": old})) {
                Event::CallRequested { assessment, .. } => assessment,
                Event::ApprovalRequested(approval) => approval.assessment,
                other => panic!("{other:?}"),
            };
            assert_eq!(assessment.kind, kind, "{tool}");
            assert_eq!(assessment.role, role, "{tool}");
            assert_eq!(assessment.paths, paths, "{tool}");
        }
    }
}

#[test]
fn a_stored_kind_is_never_replaced_by_a_guess() {
    for kind in [CallKind::Other, CallKind::Fetch] {
        let assessment = Assessment { kind, ..Assessment::new("make", Level::Ordinary, Decision::Run) };
        let event = Event::CallRequested { action: 1, tool: "shell".into(), assessment };
        assert_eq!(decode(serde_json::to_value(&event).unwrap()), event);
    }
}

#[test]
fn an_old_call_that_was_cut_short_gives_its_own_output() {
    for (status, partial) in [("interrupted", Some("half")), ("timed_out", Some("half")), ("ok", None)] {
        let result = json!({"status": status, "output": "It was stopped.\nOutput so far:\nhalf"});
        let event = decode(json!({"type": "call_finished", "action": 1, "result": result, "duration_ms": 0}));
        let Event::CallFinished { result, .. } = event else { panic!("{event:?}") };
        assert_eq!(result.partial_output(), partial);
    }
}

#[test]
fn an_old_compaction_gives_its_summary() {
    let preface =
        ["The task.", "[Grinta] Earlier steps were summarized to make room. Go on from here.\n\nOne.\n\nTwo."];
    let event = decode(json!({"type": "compacted", "dropped": 3, "preface": preface, "usage": {}, "cost_micros": 0}));
    let Event::Compacted(compaction) = event else { panic!("{event:?}") };
    assert_eq!(compaction.summary(), "One.\n\nTwo.");
}
