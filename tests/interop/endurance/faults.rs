//! The faults of providers that a session is meant to get over with no person.

use grinta_harness::model::Reply;
use serde_json::json;

/// How the server misbehaves once.
pub enum Fault {
    /// It answers the next requests with these, whatever they ask.
    Replies(Vec<Reply>),
    /// It answers with this until it is asked for a summary.
    UntilCompacted(Reply),
}

/// Returns every fault. A call in a reply that must be discarded would make the file `wrong`.
pub fn all() -> Vec<Fault> {
    let once = broken_streams().into_iter().chain(odd_replies()).chain(passing_errors());
    let mut faults: Vec<Fault> = once.map(|reply| Fault::Replies(vec![reply])).collect();
    // Each of these outages lasts longer than the retries do.
    for status in [500, 503] {
        faults.push(Fault::Replies(vec![Reply::refusal(status, "Something went wrong."); 16]));
    }
    faults.extend(overflows().map(Fault::UntilCompacted));
    faults
}

fn wrong_call() -> Reply {
    Reply::shell("touch wrong")
}

fn broken_streams() -> [Reply; 7] {
    [
        wrong_call().cut(),
        wrong_call().dropped(),
        wrong_call().failing(),
        wrong_call().stalled(),
        Reply::text("Half a thought.").pinging(),
        Reply::silent(),
        Reply::raw("<html>Please wait.</html>"),
    ]
}

fn odd_replies() -> [Reply; 8] {
    [
        Reply::empty(),
        Reply::empty().and_raw_call("shell", r#"{"command": "touch wrong""#).truncated(),
        wrong_call().ended("a_word_of_next_year"),
        Reply::malformed_call(),
        Reply::empty().and_raw_call("shell", r#"{"command": "touch wrong"#),
        Reply::call("no such tool", json!({})),
        Reply::text(r#"<tool_call>{"name": "shell", "arguments": {"command": "touch wrong</tool_call>"#),
        Reply::text("<think>Hm.</think><function=shell><parameter=command>touch written</parameter></function>"),
    ]
}

fn passing_errors() -> [Reply; 5] {
    [
        Reply::error(404, "no such backend"),
        Reply::refusal(408, "Request timed out."),
        Reply::refusal(429, "Slow down.").header("retry-after-ms", 1),
        Reply::error(502, "<html>Bad Gateway</html>"),
        Reply::refusal(529, "Overloaded"),
    ]
}

fn overflows() -> [Reply; 6] {
    let wrapped = json!({"message": "Provider returned error", "metadata": {"raw": "maximum prompt length is 20000"}});
    [
        Reply::refusal(400, "prompt is too long"),
        Reply::refusal(400, "Input is too long for requested model."),
        Reply::refusal(500, "Context size has been exceeded."),
        Reply::refusal(429, "Request too large on tokens per min (TPM): Limit 30000, Requested 41000."),
        Reply::error(400, json!({"error": wrapped})),
        Reply::refusal(400, "Die Eingabe ist zu lang."),
    ]
}
