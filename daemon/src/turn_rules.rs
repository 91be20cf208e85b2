//! The user's rules as they stand for one session's present turn.
//!
//! Invariant: the config files are read again before the first call of each turn is judged, and not during the turn.

use std::sync::Mutex;
use std::sync::atomic::{AtomicBool, Ordering};

use grinta_engine::Input;
use grinta_policy::Rules;

use crate::error::Result;
use crate::lock;
use crate::reporter::Reporter;

pub struct TurnRules {
    /// Reads the rules from the config files, and masks the error if it cannot.
    read: Box<dyn Fn() -> Result<Rules> + Send + Sync>,
    reporter: Reporter,
    /// The rules as they were last read. The lock is held while they are read, so no call is judged by older ones.
    latest: Mutex<Rules>,
    is_stale: AtomicBool,
}

impl TurnRules {
    /// `first` are the rules that the session was created under.
    pub fn new(first: Rules, reporter: Reporter, read: impl Fn() -> Result<Rules> + Send + Sync + 'static) -> Self {
        Self { read: Box::new(read), reporter, latest: Mutex::new(first), is_stale: AtomicBool::new(true) }
    }

    /// Has the files read again before the next call is judged. This never blocks.
    pub fn begin_turn(&self) {
        self.is_stale.store(true, Ordering::SeqCst);
    }

    /// Fails if the files cannot be read now, so that the user hears of a mistake before a turn runs without the rule
    /// that they meant to add. This blocks.
    pub fn check(&self) -> Result<()> {
        (self.read)().map(|_rules| ())
    }

    /// Gives the rules for this turn. The first time in a turn, this blocks.
    pub fn get(&self) -> Rules {
        let mut latest = lock(&self.latest);
        if self.is_stale.swap(false, Ordering::SeqCst) {
            match (self.read)() {
                Ok(rules) => *latest = rules,
                Err(error) => {
                    let text = format!("The config cannot be read, so its earlier rules apply: {}", error.message);
                    self.reporter.post(Input::Notice { topic: "rules", text, to_model: false });
                }
            }
        }
        latest.clone()
    }
}
