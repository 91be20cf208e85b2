//! Tokens and money, for a step and for the whole trajectory.
//!
//! Invariant: the journal has 0 for a count that nobody gave, so no 0 is passed on as a count. A sum that lacks a part
//! is never given as a total.

use grinta_engine::conversation::Usage;
use grinta_engine::{Driver, Event, Summary};
use serde::Serialize;
use serde_json::{Map, Value};

use super::step::add;
use crate::service::dollars;

#[derive(Serialize)]
pub struct Metrics {
    /// All the tokens of the prompt, cached or not.
    #[serde(skip_serializing_if = "Option::is_none")]
    prompt_tokens: Option<u64>,
    #[serde(skip_serializing_if = "Option::is_none")]
    completion_tokens: Option<u64>,
    #[serde(skip_serializing_if = "Option::is_none")]
    cached_tokens: Option<u64>,
    #[serde(skip_serializing_if = "Option::is_none")]
    cost_usd: Option<f64>,
    #[serde(skip_serializing_if = "Map::is_empty")]
    extra: Map<String, Value>,
}

impl Metrics {
    /// Returns the figures that are known, or `None` if there are none.
    pub fn new(usage: Usage, cost_micros: Option<u64>) -> Option<Self> {
        let mut extra = Map::new();
        add(&mut extra, "cache_creation_input_tokens", counted(usage.cache_write));
        (usage.total() > 0 || cost_micros.is_some()).then(|| Self {
            prompt_tokens: counted(usage.prompt_tokens()),
            completion_tokens: counted(usage.output),
            cached_tokens: counted(usage.cache_read),
            cost_usd: cost_micros.map(dollars),
            extra,
        })
    }

    /// Gives the figures of a reply to Grinta's own loop, whose cost is estimated where the server did not count.
    pub fn of_reply(usage: Usage, cost_micros: Option<u64>) -> Option<Self> {
        if is_whole(usage) { Self::new(usage, cost_micros) } else { Self::estimated(usage, cost_micros) }
    }

    /// Gives figures of which some may be Grinta's estimates, as those of a request that broke off are.
    pub fn estimated(usage: Usage, cost_micros: Option<u64>) -> Option<Self> {
        let mut metrics = Self::new(usage, cost_micros)?;
        add(&mut metrics.extra, "estimated", true);
        Some(metrics)
    }
}

/// Follows whether the session's sum of tokens covers all its requests.
pub struct Coverage {
    /// Whether a third-party agent counts all the requests of a prompt, and not only the last.
    counts_every_request: bool,
    /// Whether some request's tokens will never be known.
    has_gap: bool,
    /// Whether a third-party agent has worked since it last stated its tokens.
    is_behind: bool,
}

impl Coverage {
    pub fn new(counts_every_request: bool) -> Self {
        Self { counts_every_request, has_gap: false, is_behind: false }
    }

    pub fn apply_to_own_loop(&mut self, event: &Event) {
        match event {
            Event::ModelReplied(reply) => self.has_gap |= !is_whole(reply.usage),
            Event::Compacted(compaction) => self.has_gap |= !is_whole(compaction.usage),
            _ => {}
        }
    }

    pub fn apply_to_agent(&mut self, event: &Event) {
        match event {
            Event::CallRequested { .. } if !self.counts_every_request => self.has_gap = true,
            Event::MessageDelivered { .. } | Event::CallRequested { .. } => self.is_behind = true,
            Event::ModelReplied(reply) => self.is_behind = !is_whole(reply.usage),
            // A later statement is about later work.
            Event::TurnEnded(_) | Event::RunnerLost { .. } | Event::Suspended => self.has_gap |= self.is_behind,
            _ => {}
        }
    }

    /// Returns ATIF's `final_metrics` for a session whose trajectory has this many steps.
    pub fn totals(&self, summary: &Summary, steps: u64) -> Map<String, Value> {
        let mut tokens = Map::new();
        add(&mut tokens, "total_prompt_tokens", counted(summary.usage.prompt_tokens()));
        add(&mut tokens, "total_completion_tokens", counted(summary.usage.output));
        add(&mut tokens, "total_cached_tokens", counted(summary.usage.cache_read));

        let mut totals = Map::new();
        let mut extra = Map::new();
        if !self.has_gap && !self.is_behind {
            totals = tokens;
            add(&mut extra, "total_cache_creation_input_tokens", counted(summary.usage.cache_write));
        } else if !tokens.is_empty() {
            add(&mut extra, "at_least", tokens);
        }
        let cost = if summary.driver == Driver::Own { summary.cost_micros } else { stated_cost(summary.cost_micros) };
        add(&mut totals, "total_cost_usd", cost.map(dollars));
        add(&mut totals, "total_steps", steps);
        add(&mut totals, "extra", (!extra.is_empty()).then_some(extra));
        totals
    }
}

/// Returns what a third-party agent has said of its cost. It says 0 where it does not know its model's price.
pub fn stated_cost(micros: Option<u64>) -> Option<u64> {
    micros.filter(|micros| *micros > 0)
}

/// Whether both the prompt and the reply were counted.
fn is_whole(usage: Usage) -> bool {
    usage.prompt_tokens() > 0 && usage.output > 0
}

fn counted(tokens: u64) -> Option<u64> {
    (tokens > 0).then_some(tokens)
}
