//! Context windows and list prices of well-known models. A model that is not here has no price,
//! which is never the same as being free.

use grinta_engine::conversation::Usage;

use crate::config::Price;

/// Where the table's figures come from, and when they were read.
pub const PRICE_SOURCE: &str = "the price list of LiteLLM 1.114.2, read on 2026-12-25";

/// US dollars for a million tokens of input, cache reads, cache writes and output.
type Rates = [f64; 4];

#[rustfmt::skip]
const CATALOG: &[Entry] = &[
    entry("anthropic/claude-fable-5-2", 1_000_000, [8.0, 0.2, 10.0, 40.0]),
    entry("anthropic/claude-fable-5-1", 1_000_000, [10.0, 0.25, 12.5, 50.0]),
    entry("anthropic/claude-fable-5", 1_000_000, [10.0, 1.0, 12.5, 50.0]),
    entry("anthropic/claude-opus-5-5", 1_000_000, [4.0, 0.2, 5.0, 20.0]),
    entry("anthropic/claude-opus-5", 1_000_000, [5.0, 0.5, 6.25, 25.0]),
    entry("anthropic/claude-opus-4-8", 1_000_000, [5.0, 0.5, 6.25, 25.0]),
    entry("anthropic/claude-opus-4-7", 1_000_000, [5.0, 0.5, 6.25, 25.0]),
    entry("anthropic/claude-opus-4-6", 1_000_000, [5.0, 0.5, 6.25, 25.0]),
    entry("anthropic/claude-opus-4-5", 200_000, [5.0, 0.5, 6.25, 25.0]),
    entry("anthropic/claude-sonnet-5-5", 1_000_000, [2.0, 0.1, 2.5, 10.0]),
    entry("anthropic/claude-sonnet-5", 1_000_000, [2.0, 0.2, 2.5, 10.0]),
    entry("anthropic/claude-sonnet-4-6", 1_000_000, [3.0, 0.3, 3.75, 15.0]),
    entry("anthropic/claude-haiku-5-5", 1_000_000, [0.1, 0.01, 0.125, 0.5]).above(100_000, [0.5, 0.05, 0.625, 2.5]),
    entry("anthropic/claude-haiku-4-5", 200_000, [1.0, 0.1, 1.25, 5.0]),
    entry("openai/gpt-6.2-astra", 922_000, [8.0, 0.4, 10.0, 40.0]).above(272_000, [16.0, 0.8, 20.0, 60.0]),
    entry("openai/gpt-6-astra", 922_000, [10.0, 1.0, 12.5, 50.0]).above(272_000, [20.0, 2.0, 25.0, 75.0]),
    entry("openai/gpt-6.2-sol", 922_000, [2.0, 0.1, 2.5, 10.0]).above(272_000, [4.0, 0.2, 5.0, 15.0]),
    entry("openai/gpt-6.1-sol", 922_000, [2.0, 0.1, 2.5, 10.0]).above(272_000, [4.0, 0.2, 5.0, 15.0]),
    entry("openai/gpt-6-sol", 922_000, [2.0, 0.2, 2.5, 10.0]).above(272_000, [4.0, 0.4, 5.0, 15.0]),
    entry("openai/gpt-6.1-terra", 922_000, [1.0, 0.05, 1.25, 5.0]).above(272_000, [2.0, 0.1, 2.5, 7.5]),
    entry("openai/gpt-6-luna", 922_000, [0.1, 0.01, 0.125, 0.5]).above(272_000, [0.2, 0.02, 0.25, 0.75]),
    entry("openai/gpt-5.6", 922_000, [5.0, 0.5, 6.25, 30.0]).above(272_000, [10.0, 1.0, 12.5, 45.0]),
    entry("openai/gpt-5.6-sol", 922_000, [5.0, 0.5, 6.25, 30.0]).above(272_000, [10.0, 1.0, 12.5, 45.0]),
    entry("openai/gpt-5.6-terra", 922_000, [2.0, 0.2, 2.5, 12.0]).above(272_000, [4.0, 0.4, 5.0, 18.0]),
    entry("openai/gpt-5.6-luna", 922_000, [0.2, 0.02, 0.25, 1.2]).above(272_000, [0.4, 0.04, 0.5, 1.8]),
    entry("openai/gpt-5.5", 1_050_000, [5.0, 0.5, 5.0, 30.0]).above(272_000, [10.0, 1.0, 10.0, 45.0]),
    entry("openai/gpt-5.4", 1_050_000, [2.5, 0.25, 2.5, 15.0]).above(272_000, [5.0, 0.5, 5.0, 22.5]),
    entry("openai/gpt-5.4-mini", 272_000, [0.75, 0.075, 0.75, 4.5]),
    entry("openai/gpt-5.3-codex", 272_000, [1.75, 0.175, 1.75, 14.0]),
    entry("openai/gpt-5.2", 272_000, [1.75, 0.175, 1.75, 14.0]),
    entry("gemini/gemini-4-carbon", 1_048_576, [4.0, 0.2, 4.0, 20.0]),
    entry("gemini/gemini-4-neon", 1_048_576, [3.0, 0.15, 3.0, 15.0]),
    entry("gemini/gemini-4-hydrogen", 1_048_576, [1.5, 0.075, 1.5, 7.5]),
    entry("gemini/gemini-3.8-flash", 1_048_576, [0.75, 0.075, 0.75, 3.75]),
    entry("gemini/gemini-3.5-flash", 1_048_576, [1.5, 0.15, 1.5, 9.0]),
    entry("gemini/gemini-3.5-flash-lite", 1_048_576, [0.3, 0.03, 0.3, 2.5]),
    entry("gemini/gemini-3.1-pro-preview", 1_048_576, [2.0, 0.2, 2.0, 12.0]).above(200_000, [4.0, 0.4, 4.0, 18.0]),
    entry("deepseek/deepseek-v4-pro", 1_000_000, [1.32, 0.044, 1.32, 3.96]),
    entry("deepseek/deepseek-v4-flash", 1_000_000, [0.3, 0.006, 0.3, 1.2]),
    entry("deepseek/deepseek-flash", 1_000_000, [0.3, 0.006, 0.3, 1.2]),
];

pub(crate) struct Entry {
    name: &'static str,
    pub context_tokens: u64,
    pub tariff: Tariff,
}

#[derive(Clone, Copy, Debug)]
pub(crate) struct Tariff {
    rates: Rates,
    /// A prompt of more tokens than this is billed, whole, at these rates.
    long: Option<(u64, Rates)>,
}

const fn entry(name: &'static str, context_tokens: u64, rates: Rates) -> Entry {
    Entry { name, context_tokens, tariff: Tariff { rates, long: None } }
}

impl Entry {
    const fn above(mut self, prompt_tokens: u64, rates: Rates) -> Self {
        self.tariff.long = Some((prompt_tokens, rates));
        self
    }
}

/// Finds `PROVIDER/NAME`, or a dated snapshot of it such as `NAME-20251001` or `NAME-2026-04-23`.
pub(crate) fn find(name: &str) -> Option<&'static Entry> {
    let is_date = |suffix: &str| {
        suffix.starts_with("-20")
            && suffix.len() >= "-20251001".len()
            && suffix.bytes().all(|byte| byte == b'-' || byte.is_ascii_digit())
    };
    CATALOG
        .iter()
        .find(|entry| name.strip_prefix(entry.name).is_some_and(|suffix| suffix.is_empty() || is_date(suffix)))
}

impl From<Price> for Tariff {
    fn from(Price { input, output, cache_read, cache_write }: Price) -> Self {
        let rates = [input, cache_read.unwrap_or(input), cache_write.unwrap_or(input), output];
        Self { rates, long: None }
    }
}

impl Tariff {
    pub fn cost_micros(&self, usage: Usage) -> u64 {
        let prompt_tokens = Usage { output: 0, ..usage }.total();
        let rates = match self.long {
            Some((threshold, rates)) if prompt_tokens > threshold => rates,
            _ => self.rates,
        };
        let counts = [usage.input, usage.cache_read, usage.cache_write, usage.output];
        let micros: f64 = counts.iter().zip(rates).map(|(&count, rate)| count as f64 * rate).sum();
        micros.round() as u64
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn cost(name: &str, input: u64, cache_read: u64, output: u64) -> Option<u64> {
        let usage = Usage { input, cache_read, cache_write: 0, output };
        find(name).map(|entry| entry.tariff.cost_micros(usage))
    }

    #[test]
    fn cached_tokens_are_billed_apart() {
        assert_eq!(cost("anthropic/claude-haiku-4-5", 1000, 1000, 100), Some(1000 + 100 + 500));
    }

    #[test]
    fn a_long_prompt_is_billed_whole_at_the_higher_rate() {
        assert_eq!(cost("openai/gpt-6.2-sol", 272_000, 0, 10), Some(544_000 + 100));
        assert_eq!(cost("openai/gpt-6.2-sol", 272_000, 10, 10), Some(1_088_000 + 2 + 150));
    }

    #[test]
    fn a_snapshot_has_its_models_price_and_a_successor_has_none() {
        assert_eq!(cost("anthropic/claude-haiku-4-5-20251001", 1, 0, 0), Some(1));
        assert_eq!(cost("openai/gpt-5.5-2026-04-23", 1, 0, 0), Some(5));
        assert_eq!(cost("anthropic/claude-opus-5-6", 1, 0, 0), None);
        assert_eq!(cost("compatible/gpt-5.5", 1, 0, 0), None);
    }
}
