//! Reads a server's word for why a reply ended. Only a word that is known to be good makes a reply complete.
//!
//! Gateways pass on the words of the provider behind them, so one table serves all three protocols.

use grinta_engine::conversation::{FailureClass, ModelFailure, StopReason};

use crate::draft::Draft;
use crate::failure::failure;

/// A longer word is cut.
const WORD_CHARS: usize = 200;

/// Records in the draft how its reply ended. Some endings fail the attempt instead.
pub(super) fn record(word: &str, draft: &mut Draft) -> Result<(), ModelFailure> {
    let word: String = word.chars().filter(|each| !each.is_control()).take(WORD_CHARS).collect();
    let lower = word.to_lowercase();
    // Gemini says `function_call_filter: MALFORMED_FUNCTION_CALL`, and `content_filter: RECITATION`.
    let stop = match lower.split(':').next().unwrap_or_default() {
        "stop" | "end_turn" | "stop_sequence" | "eos" | "eos_token" | "complete" => StopReason::Complete,
        "tool_calls" | "tool_call" | "tool_use" | "function_call" => {
            draft.promised_calls = true;
            StopReason::Complete
        }
        "length" | "max_tokens" | "max_output_tokens" | "model_length" => StopReason::Truncated,
        "pause_turn" => StopReason::Paused,
        "refusal"
        | "content_filter"
        | "content_filtered"
        | "guardrail_intervened"
        | "sensitive"
        | "safety"
        | "recitation"
        | "blocklist"
        | "prohibited_content"
        | "spii" => StopReason::Refused,
        "malformed_function_call" | "function_call_filter" | "unexpected_tool_call" | "malformed_tool_use" => {
            StopReason::Malformed
        }
        "model_context_window_exceeded" => {
            return Err(failure(FailureClass::Overflow, "the model's reply ran into the end of its context"));
        }
        "schema_enforcement_failed" => {
            return Err(failure(FailureClass::Transient, "the model's call did not fit the tool's schema"));
        }
        "error" | "abort" | "network_error" | "insufficient_system_resource" => {
            return Err(failure(FailureClass::Transient, &format!("the model's reply failed: it ended with `{word}`")));
        }
        _ => StopReason::Unknown,
    };
    draft.end(stop, &word);
    Ok(())
}

/// Records the word of the provider behind a router, if it is known to be a bad one. OpenRouter turns
/// some of those into `stop`, and providers have many good words that are not known here.
pub(super) fn record_native(word: &str, draft: &mut Draft) -> Result<(), ModelFailure> {
    let mut native = Draft::default();
    record(word, &mut native)?;
    if native.stop != StopReason::Unknown {
        draft.end(native.stop, &native.stop_detail);
    }
    Ok(())
}
