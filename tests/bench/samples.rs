//! Collects repeated timings, and reports them in one format.

use std::time::{Duration, Instant};

/// The timings of one measurement, from shortest to longest.
pub struct Samples(Vec<Duration>);

impl Samples {
    /// Times `work`, `count` times over.
    pub fn take(count: usize, mut work: impl FnMut()) -> Self {
        let time = |_| {
            let began = Instant::now();
            work();
            began.elapsed()
        };
        (0..count).map(time).collect()
    }

    pub fn median(&self) -> Duration {
        self.percentile(50)
    }

    pub fn report(&self, label: &str) {
        let [median, high] = [self.median(), self.percentile(95)].map(millis);
        println!("  {label:<44} median {median:>9.2} ms   p95 {high:>9.2} ms   n={}", self.0.len());
    }

    fn percentile(&self, percent: usize) -> Duration {
        self.0[(self.0.len() * percent).div_ceil(100) - 1]
    }
}

impl FromIterator<Duration> for Samples {
    fn from_iter<I: IntoIterator<Item = Duration>>(times: I) -> Self {
        let mut times: Vec<Duration> = times.into_iter().collect();
        assert!(!times.is_empty(), "nothing was measured");
        times.sort();
        Self(times)
    }
}

pub fn millis(time: Duration) -> f64 {
    time.as_secs_f64() * 1e3
}
