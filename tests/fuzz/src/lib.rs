//! Feeds mutated samples to a parser. Every input must pass the caller's checks with no panic, no hang and no
//! memory out of proportion to its length.
//!
//! An input is a function of its seed, so a failure repeats. `cargo test` tries the same few on every run, and
//! `tests/fuzz/run` tries others for as long as it is told to.
//!
//! ```
//! let target = grinta_fuzz::Target::new("JSON", [r#"{"length":3}"#]).words("{ } : ,");
//! target.run(|input, _| serde_json::from_slice::<serde_json::Value>(input).is_ok());
//! ```

#![warn(missing_docs)]

mod mutate;

use std::panic::{AssertUnwindSafe, catch_unwind, resume_unwind};
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::sync::mpsc::{self, RecvTimeoutError};
use std::time::Duration;

pub use fastrand::Rng;
use rustix::time::{ClockId, clock_gettime};

/// How long one input may take before the parser counts as hung. It allows for a machine that is very busy.
const HANG: Duration = Duration::from_secs(90);
/// How much memory a parser and its checks may hold at once, whatever the input's length.
const BASE_BYTES: u64 = 256 << 10;
/// How much more memory they may hold for each byte of input.
const BYTES_PER_BYTE: u64 = 64;

/// A parser to fuzz: its name, its samples and the limits of a round.
pub struct Target<'a> {
    name: &'a str,
    samples: Vec<Vec<u8>>,
    words: Vec<&'a str>,
    inputs: u64,
    base_bytes: u64,
}

impl<'a> Target<'a> {
    /// Makes a target whose inputs are mutations of `samples`. The parser must accept every sample.
    pub fn new(name: &'a str, samples: impl IntoIterator<Item = impl Into<Vec<u8>>>) -> Self {
        let samples = samples.into_iter().map(Into::into).collect();
        Self { name, samples, words: Vec::new(), inputs: 500, base_bytes: BASE_BYTES }
    }

    /// Sets the pieces of the format that mutations insert, separated by spaces.
    pub fn words(self, words: &'a str) -> Self {
        Self { words: words.split(' ').collect(), ..self }
    }

    /// Sets how many inputs a round tries at least.
    pub fn inputs(self, inputs: u64) -> Self {
        Self { inputs, ..self }
    }

    /// Sets the memory allowed for any input, for a parser that may rightly make much of a short one.
    pub fn may_allocate(self, base_bytes: u64) -> Self {
        Self { base_bytes, ..self }
    }

    /// Runs one round. `check` panics if a property fails, and returns whether the parser accepted the input. The round
    /// fails unless it meets both answers, since it would have tested only half of the parser.
    pub fn run(self, mut check: impl FnMut(&[u8], &mut Rng) -> bool) {
        // A test's thread has its name, unless tests are run one at a time.
        let is_found = std::thread::current().name().is_some_and(|test| test == "main" || test.contains("fuzz::"));
        assert!(is_found || cfg!(test), "put this test in a module named `fuzz`, or `tests/fuzz/run` will not find it");
        for sample in &self.samples {
            let accepted = check(sample, &mut Rng::with_seed(0));
            assert!(accepted, "{} refuses its sample {}", self.name, sample.escape_ascii());
        }
        let first = setting("GRINTA_FUZZ_SEED").unwrap_or(1);
        let until = setting("GRINTA_FUZZ_SECONDS").map(|seconds| cpu_time() + Duration::from_secs(seconds));
        let mut tried = 0;
        let mut accepted = 0;
        self.watched(|current| {
            while tried < self.inputs || until.is_some_and(|until| cpu_time() < until) {
                let seed = first.wrapping_add(tried);
                current.store(seed, Relaxed);
                accepted += u64::from(self.try_seed(seed, &mut check));
                tried += 1;
            }
        });
        println!("{}: {tried} inputs, {accepted} accepted", self.name);
        assert!(0 < accepted && accepted < tried, "the inputs for {} are all of one kind", self.name);
    }

    fn input(&self, seed: u64) -> (Vec<u8>, Rng) {
        let mut random = Rng::with_seed(seed);
        (mutate::mutant(&self.samples, &self.words, &mut random), random)
    }

    fn try_seed(&self, seed: u64, check: &mut impl FnMut(&[u8], &mut Rng) -> bool) -> bool {
        let (input, mut random) = self.input(seed);
        let mut accepted = false;
        let outcome = catch_unwind(AssertUnwindSafe(|| {
            let held = peak_bytes(|| accepted = check(&input, &mut random));
            let allowed = self.base_bytes + BYTES_PER_BYTE * input.len() as u64;
            assert!(held <= allowed, "{held} bytes were held for an input of {}", input.len());
        }));
        if let Err(panic) = outcome {
            eprintln!("{}", self.describe("failed", seed));
            resume_unwind(panic);
        }
        accepted
    }

    /// Runs `work`, and aborts the process if it stays at one seed, since a thread that spins cannot be stopped.
    fn watched(&self, work: impl FnOnce(&AtomicU64)) {
        let current = &AtomicU64::new(0);
        std::thread::scope(|scope| {
            let (_running, ended) = mpsc::channel::<()>();
            scope.spawn(move || {
                let mut last = None;
                while ended.recv_timeout(HANG) == Err(RecvTimeoutError::Timeout) {
                    let seed = current.load(Relaxed);
                    if last.replace(seed) == Some(seed) {
                        // `eprintln!` would be captured, and lost with the process.
                        let _ =
                            std::io::Write::write_all(&mut std::io::stderr(), self.describe("hangs", seed).as_bytes());
                        std::process::abort();
                    }
                }
            });
            work(current);
        });
    }

    fn describe(&self, fault: &str, seed: u64) -> String {
        let lines = self.input(seed).0.split(|byte| *byte == b'\n').map(shown).collect::<Vec<_>>().join("\n");
        format!("{lines}\n{} {fault} on the input above. `tests/fuzz/run 0 {seed}` repeats it.\n", self.name)
    }
}

/// Cuts `input` into chunks of random lengths, as reads may.
pub fn chunks<'a>(mut input: &'a [u8], random: &mut Rng) -> Vec<&'a [u8]> {
    let longest = 1 << random.u32(..10);
    std::iter::from_fn(|| input.split_off(..random.usize(1..=longest).min(input.len()).max(1))).collect()
}

/// Returns the most bytes that `work` holds on the heap at once. What C libraries allocate is not counted.
pub fn peak_bytes(work: impl FnOnce()) -> u64 {
    allocation_counter::measure(work).bytes_max
}

fn shown(line: &[u8]) -> String {
    format!("{:.400}", line.escape_ascii().to_string().replace("\\\"", "\""))
}

fn setting(name: &str) -> Option<u64> {
    Some(std::env::var(name).ok()?.parse().unwrap_or_else(|_| panic!("{name} is not a number")))
}

fn cpu_time() -> Duration {
    Duration::try_from(clock_gettime(ClockId::ThreadCPUTime)).expect("it is not negative")
}

#[cfg(test)]
mod tests {
    use super::*;

    fn target() -> Target<'static> {
        Target::new("toy", [r#"{"length":3}"#])
    }

    fn length(input: &[u8]) -> Option<u64> {
        serde_json::from_slice::<serde_json::Value>(input).ok()?["length"].as_u64()
    }

    #[test]
    #[should_panic(expected = "too long")]
    fn an_extreme_number_is_tried() {
        target().run(|input, _| {
            let Some(length) = length(input) else { return false };
            assert!(length < u64::MAX, "too long");
            true
        });
    }

    #[test]
    #[should_panic(expected = "bytes were held")]
    fn a_length_that_is_believed_is_noticed() {
        target().run(|input, _| length(input).map(|length| vec![0_u8; length.min(1 << 20) as usize]).is_some());
    }

    #[test]
    #[should_panic(expected = "all of one kind")]
    fn a_check_that_accepts_anything_is_noticed() {
        target().run(|_, _| true);
    }

    #[test]
    fn chunks_are_the_input() {
        let input: Vec<u8> = (0..=255).collect();
        assert!((0..50).all(|seed| chunks(&input, &mut Rng::with_seed(seed)).concat() == input));
    }
}
