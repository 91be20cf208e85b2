//! Turns counts of tokens into money.

use grinta_engine::conversation::Usage;

use crate::Price;

/// What one model costs.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Tariff {
    pub(super) rates: Rates,
    /// A prompt of more tokens than this is billed, whole, at these rates.
    pub(super) long: Option<(u64, Rates)>,
}

/// US dollars for a million tokens of each kind, which is millionths of a dollar for one.
#[derive(Clone, Copy, Debug)]
pub(super) struct Rates {
    input: f64,
    cache_read: f64,
    cache_write: f64,
    /// The rate for what is written to a cache that lasts an hour.
    hour_cache_write: f64,
    output: f64,
}

impl Rates {
    /// Reads the five rates of a column of the catalogue.
    pub fn parse(column: &str) -> Option<Self> {
        let rates: Vec<f64> = column.split(',').map(|rate| rate.parse().ok()).collect::<Option<_>>()?;
        let [input, cache_read, cache_write, hour_cache_write, output] = rates[..] else { return None };
        Some(Self { input, cache_read, cache_write, hour_cache_write, output })
    }
}

impl From<Price> for Tariff {
    fn from(Price { input, output, cache_read, cache_write }: Price) -> Self {
        let cache_read = cache_read.unwrap_or(input);
        let cache_write = cache_write.unwrap_or(input);
        Self { rates: Rates { input, cache_read, cache_write, hour_cache_write: cache_write, output }, long: None }
    }
}

impl Tariff {
    /// The size of prompt above which every token costs more, if there is one.
    pub fn dearer_above(&self) -> Option<u64> {
        self.long.map(|(threshold, _)| threshold)
    }

    /// Prices one request. `hour_cache_write` is how many of its cache writes are kept for an hour.
    pub fn cost_micros(&self, usage: Usage, hour_cache_write: u64) -> u64 {
        let rates = match self.long {
            Some((threshold, rates)) if usage.prompt_tokens() > threshold => rates,
            _ => self.rates,
        };

        let hour_cache_write = hour_cache_write.min(usage.cache_write);
        let micros = usage.input as f64 * rates.input
            + usage.cache_read as f64 * rates.cache_read
            + (usage.cache_write - hour_cache_write) as f64 * rates.cache_write
            + hour_cache_write as f64 * rates.hour_cache_write
            + usage.output as f64 * rates.output;
        micros.round() as u64
    }
}
