//! What a request cost. A failed attempt costs money too, and an unknown cost is never given as zero.

use std::sync::atomic::{AtomicU64, Ordering};

use grinta_engine::conversation::{Charge, Usage};

use crate::Price;
use crate::catalog::Tariff;
use crate::draft::{BYTES_PER_TOKEN, Draft};
use crate::wire::PromptSize;

/// Prices the requests to one model.
pub(crate) struct Billing {
    /// The user's own price, which stands above all else.
    configured: Option<Tariff>,
    /// The catalogue's price, which is used where the server states no cost.
    listed: Option<Tariff>,
    /// Whether the server says what each reply cost.
    states_cost: bool,
    /// The tokens of the last prompt, if the server showed that it keeps a cache. The next one will find them there.
    cached_tokens: AtomicU64,
}

impl Billing {
    pub(super) fn new(configured: Option<Price>, listed: Option<Tariff>, states_cost: bool) -> Self {
        Self { configured: configured.map(Tariff::from), listed, states_cost, cached_tokens: AtomicU64::new(0) }
    }

    /// Whether replies will say what they cost.
    pub fn has_price(&self) -> bool {
        self.configured.is_some() || self.listed.is_some() || self.states_cost
    }

    /// Sets the cost of a reply that has come whole. What the server has not counted is estimated for the cost
    /// alone, since the counts are also evidence of the server's window.
    pub(super) fn charge_reply(&self, draft: &mut Draft, size: PromptSize) {
        let usage = draft.usage;
        let mut billed = self.with_prompt(usage, size);
        if billed.output == 0 {
            billed.output = draft.estimated_tokens();
        }
        let has_cache = usage.cache_read > 0 || usage.cache_write > 0;
        let cached_tokens = if has_cache { usage.prompt_tokens() } else { 0 };
        self.cached_tokens.store(cached_tokens, Ordering::Relaxed);
        draft.cost_micros = self.cost(billed, draft);
    }

    /// Gives what an attempt costs should it end now that `draft` has come. What the server
    /// has not counted yet is estimated. An attempt with no sign of work is taken to be free.
    pub(super) fn charge_so_far(&self, draft: &Draft, size: PromptSize) -> Option<Charge> {
        if draft.usage.total() == 0 && draft.bytes() == 0 && !draft.has_begun {
            return None;
        }
        let mut usage = self.with_prompt(draft.usage, size);
        // Anthropic counts one token at the start, and the rest only at the end.
        if usage.output <= 1 {
            usage.output = usage.output.max(draft.estimated_tokens());
        }
        Some(Charge { usage, cost_micros: self.cost(usage, draft) })
    }

    /// Gives `usage` with an estimate of the prompt, if the server has not counted that.
    fn with_prompt(&self, usage: Usage, size: PromptSize) -> Usage {
        let is_counted = usage.prompt_tokens() > 0;
        if is_counted { usage } else { Usage { output: usage.output, ..self.estimate(size) } }
    }

    /// Estimates the tokens of a prompt, and how many of them are cached.
    pub(super) fn estimate(&self, size: PromptSize) -> Usage {
        let tokens = (size.text_bytes.div_ceil(BYTES_PER_TOKEN) + size.picture_tokens) as u64;
        let cached = if size.has_only_grown { self.cached_tokens.load(Ordering::Relaxed) } else { 0 };
        Usage { input: tokens.saturating_sub(cached), cache_read: cached, ..Usage::default() }
    }

    fn cost(&self, usage: Usage, draft: &Draft) -> Option<u64> {
        // A server that reported no usage did not work for free.
        let priced = |tariff: Option<Tariff>| {
            tariff.filter(|_| usage.total() > 0).map(|tariff| tariff.cost_micros(usage, draft.hour_cache_write))
        };
        priced(self.configured).or(draft.cost_micros).or_else(|| priced(self.listed))
    }
}
