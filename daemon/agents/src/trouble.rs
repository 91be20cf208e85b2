//! What an agent's failed prompt means: a limit or an outage to wait out, a death, or a fault that would come again.
//!
//! The words that are peculiar to one agent are in its preset's file. These are the parts that they share.

use grinta_engine::conversation::FailureClass;
use jiff::{SignedDuration, Timestamp, ZonedDateTime};

use crate::rpc::Fault;

/// Each of these says that a limit has been reached which passes by itself.
const LIMIT_PHRASES: &[&str] = &["usage limit", "rate limit", "rate_limit", "too many requests", "quota will reset"];

/// Each of these says that an account is out of money, which no wait mends.
const CREDIT_PHRASES: &[&str] = &["credit balance", "insufficient balance", "insufficient_quota", "billing details"];

/// The words after which agents and providers say how long to wait.
const WAIT_LEADS: &[&str] = &["retry after ", "retry in ", "try again in ", "reset after ", "reset in ", "resets in "];

/// What is known of a failure besides its words.
pub(crate) struct Clues<'a> {
    /// The present, in the agent's time zone.
    pub now: ZonedDateTime,
    /// When the agent last said that a limit which it has reached will reset.
    pub resets_at: Option<Timestamp>,
    /// The end of the agent's stderr.
    pub stderr: &'a str,
}

/// What can be done about a failed prompt.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Trouble {
    /// The agent has reached a limit, which resets at this time if it says.
    Limit(Option<Timestamp>),
    /// The server of the agent's model is down or overloaded.
    Outage,
    /// No connection to that server could be made.
    Unreachable,
    /// A process behind the agent's adapter died.
    Death,
    /// The agent has spent the budget that it was started with.
    OverBudget,
    /// Trying again would end in the same way.
    Final,
}

impl Trouble {
    /// Reads the HTTP status that a model's server answered with.
    pub fn of_status(status: i64, error: &Fault, clues: &Clues) -> Self {
        match status {
            429 => Self::limit_unless_out_of_credit(error, clues),
            408 | 500..600 => Self::Outage,
            _ => Self::Final,
        }
    }

    /// Reads an error that is known to be about a limit, with the time of the reset if that is to be found.
    pub fn limit_unless_out_of_credit(error: &Fault, clues: &Clues) -> Self {
        let worded = stated_wait(&error.message).and_then(|wait| clues.now.timestamp().checked_add(wait).ok());
        match clues.resets_at.filter(|at| *at > clues.now.timestamp()).or(worded) {
            None if error.says(CREDIT_PHRASES) => Self::Final,
            resets_at => Self::Limit(resets_at),
        }
    }

    /// Reads the error of an agent that has no preset: by its plain words for a limit, or an HTTP status as its code.
    pub fn of_any_agent(error: &Fault, clues: &Clues) -> Self {
        if error.names_limit() {
            return Self::limit_unless_out_of_credit(error, clues);
        }
        Self::of_status(error.code, error, clues)
    }

    /// Returns the engine's name for a trouble that is waited out, or `None` for any other.
    pub fn class(self) -> Option<FailureClass> {
        match self {
            Self::Limit(_) => Some(FailureClass::RateLimited),
            Self::Outage => Some(FailureClass::Transient),
            Self::Unreachable => Some(FailureClass::Unreachable),
            Self::Death | Self::OverBudget | Self::Final => None,
        }
    }
}

impl Fault {
    /// Whether the message has one of these phrases, which are in lower case, in any case.
    pub fn says(&self, phrases: &[&str]) -> bool {
        let message = self.message.to_lowercase();
        phrases.iter().any(|phrase| message.contains(phrase))
    }

    fn names_limit(&self) -> bool {
        self.says(LIMIT_PHRASES) || self.data.to_string().contains("rate_limit")
    }
}

/// Finds a wait such as "retry after 7384s" or "will reset in 2 hours 3 minutes".
fn stated_wait(message: &str) -> Option<SignedDuration> {
    const MOST_WORDS: usize = 6;
    let message = message.to_lowercase();
    WAIT_LEADS.iter().find_map(|lead| {
        let words: Vec<_> = message.split_once(lead)?.1.split_whitespace().take(MOST_WORDS).collect();
        // The longest run of words that reads as a length of time is the whole of it.
        (1..=words.len()).rev().find_map(|count| {
            let span: jiff::Span = words[..count].join(" ").trim_end_matches(['.', ',', ')']).parse().ok()?;
            span.to_duration(jiff::SpanRelativeTo::days_are_24_hours()).ok()
        })
    })
}

#[cfg(test)]
mod tests {
    use serde_json::{Value, json};

    use super::*;
    use crate::presets;

    /// Noon in Berlin.
    const NOW: &str = "2027-01-20T12:00:00+01:00[+01:00]";

    fn limit(seconds: i64) -> Trouble {
        let now: ZonedDateTime = NOW.parse().unwrap();
        Trouble::Limit(Some(now.timestamp() + SignedDuration::from_secs(seconds)))
    }

    #[track_caller]
    fn check(agent: &str, code: i64, message: &str, data: Value, expected: Trouble) {
        let clues = Clues { now: NOW.parse().unwrap(), resets_at: None, stderr: "" };
        let error = Fault { message: message.to_owned(), code, data };
        assert_eq!(presets::quirks(presets::find(agent)).diagnose(&error, &clues), expected);
    }

    #[test]
    fn any_agent_is_read_by_its_status_and_plain_words() {
        let any = |code, message, expected| check("mine", code, message, Value::Null, expected);
        any(429, "Slow down", Trouble::Limit(None));
        any(-32603, "Usage limit reached. It will reset in 1 day 2 hours. To go on, pay", limit(93_600));
        any(-32603, "Rate limit. Please try again in 1m30s.", limit(90));
        any(429, "Check your plan and billing details", Trouble::Final);
        any(503, "", Trouble::Outage);
        any(400, "", Trouble::Final);
        any(-32603, "Internal error", Trouble::Final);
    }

    #[test]
    fn claude_names_the_kind() {
        let kind = |message, kind, expected| check("claude", -32603, message, json!({"errorKind": kind}), expected);
        kind("API Error: 429 Slow down", "rate_limit", Trouble::Limit(None));
        kind("You've hit your 5-hour limit · resets 11:30am (UTC)", "rate_limit", limit(31 * 60));
        kind("You've hit your 5-hour limit · resets 11am (UTC)", "rate_limit", limit(60));
        kind("You've hit your limit · resets 1am (UTC)", "rate_limit", limit(14 * 3600 + 60));
        kind("Your weekly limit · resets Jan 22, 11am (UTC)", "rate_limit", limit(2 * 86_400 + 60));
        kind("Your weekly limit · resets Jan 2, 2028, 11:01am (UTC)", "rate_limit", limit(347 * 86_400 + 120));
        kind("API Error: 529 Overloaded.", "server_error", Trouble::Outage);
        kind("API Error: 400 bad", "unknown", Trouble::Final);
        kind("Credit balance is too low", "billing_error", Trouble::Final);
    }

    #[test]
    fn codex_names_a_reset_to_the_minute_on_the_local_clock() {
        let usage = |message, expected| check("codex", 0, message, json!("usageLimitExceeded"), expected);
        usage("You’ve hit your usage limit. Try again at 1:30 PM.", limit(91 * 60));
        usage("Buy more credits or try again at Jan 21st, 2027 12:00 AM.", limit(12 * 3600 + 60));
        usage("You’ve hit your usage limit. Try again later.", Trouble::Limit(None));
        usage("Quota exceeded. Check your plan and billing details.", Trouble::Final);
        let http = |status: Value, expected| {
            check("codex", 0, "", json!({"httpConnectionFailed": {"httpStatusCode": status}}), expected);
        };
        http(json!(503), Trouble::Outage);
        http(json!(404), Trouble::Final);
        http(Value::Null, Trouble::Unreachable);
    }

    #[test]
    fn gemini_gives_the_status_and_the_wait() {
        let gemini = |code, message, expected| check("gemini", code, message, Value::Null, expected);
        gemini(429, "Your quota will reset after 2h3m4s.\nSuggested retry after 7384s.", limit(7384));
        gemini(429, "Check your plan and billing details. Please retry in 34.5s", {
            let Trouble::Limit(at) = limit(34) else { unreachable!() };
            Trouble::Limit(at.map(|at| at + SignedDuration::from_millis(500)))
        });
        gemini(429, "You exceeded your current quota, check your plan and billing details.", Trouble::Limit(None));
        gemini(500, "exception TypeError: fetch failed sending request", Trouble::Unreachable);
    }
}
