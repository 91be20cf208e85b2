//! What an editor is told of how a prompt ended, and of what it used.

use agent_client_protocol::v1::schema::{Cost, StopReason, Usage, UsageUpdate};
use grinta_proto::v1::{self, Cutoff, Session, TurnEnded, TurnOutcome};

use crate::error::{Error, Result};

/// Says in ACP's terms why a turn ended. A turn that a fault ended is an error.
pub(super) fn stop_reason(end: TurnEnded) -> Result<StopReason> {
    match (end.cutoff(), end.outcome()) {
        (Cutoff::Refusal, _) => Ok(StopReason::Refusal),
        // ACP has no word for money, and it is tokens that the money buys.
        (Cutoff::Tokens | Cutoff::Cost, _) => Ok(StopReason::MaxTokens),
        (Cutoff::Steps, _) | (Cutoff::Unspecified, TurnOutcome::Limited) => Ok(StopReason::MaxTurnRequests),
        (Cutoff::Unspecified, TurnOutcome::Finished) => Ok(StopReason::EndTurn),
        (Cutoff::Unspecified, TurnOutcome::Interrupted | TurnOutcome::Stopped) => Ok(StopReason::Cancelled),
        (Cutoff::Unspecified, TurnOutcome::Failed | TurnOutcome::Unspecified) => {
            Err(end.problem.map_or_else(|| Error::new("the turn failed"), Error::from))
        }
    }
}

/// Returns the tokens that a session has used since its total was `before`, or `None` if it reported none.
pub(super) fn tokens_since(before: v1::Usage, session: &Session) -> Option<Usage> {
    let now = session.usage.unwrap_or_default();
    let input = now.input.saturating_sub(before.input);
    let output = now.output.saturating_sub(before.output);
    let cache_read = now.cache_read.saturating_sub(before.cache_read);
    let cache_write = now.cache_write.saturating_sub(before.cache_write);

    let total = input + output + cache_read + cache_write;
    (total > 0)
        .then(|| Usage::new(total, input, output).cached_read_tokens(cache_read).cached_write_tokens(cache_write))
}

/// Says how full a session's context is, and what it has cost if that is known. Returns `None` if the size of the
/// context is unknown.
pub(super) fn usage_update(session: &Session) -> Option<UsageUpdate> {
    let cost = session.cost.map(|dollars| Cost::new(dollars, "USD"));
    (session.context_limit > 0).then(|| UsageUpdate::new(session.context_tokens, session.context_limit).cost(cost))
}
