//! A length of time in the config, written as `--max-time` takes it.

use jiff::{Span, SpanRelativeTo};
use serde::{Deserialize, Serialize};

/// A longer time counts as this one, some 20,000 years, since more milliseconds could not be read back.
const LONGEST_MS: u64 = 631_107_417_600_000;

/// A time above zero, in milliseconds. It is written and stored as text, such as "2h".
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(try_from = "String", into = "String")]
pub struct TimeLimit(u64);

impl TimeLimit {
    pub fn milliseconds(self) -> u64 {
        self.0
    }
}

impl TryFrom<String> for TimeLimit {
    type Error = &'static str;

    fn try_from(text: String) -> Result<Self, Self::Error> {
        let duration = text.parse::<Span>().and_then(|span| span.to_duration(SpanRelativeTo::days_are_24_hours()));
        let ms = duration.ok().and_then(|duration| u64::try_from(duration.as_millis()).ok());
        let ms = ms.filter(|ms| *ms > 0).ok_or("expected a time above 0 with its unit, such as 90s, 20m or 2h")?;
        Ok(Self(ms.min(LONGEST_MS)))
    }
}

impl From<TimeLimit> for String {
    fn from(limit: TimeLimit) -> Self {
        format!("{}ms", limit.0)
    }
}
