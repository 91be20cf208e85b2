//! What a request has cost so far, for a caller that may drop it before it ends.

use std::sync::{Arc, Mutex};

use grinta_engine::conversation::Charge;

use super::lock;

/// Follows one request. Clones share their reading, which outlives the request.
#[derive(Clone, Debug, Default)]
pub struct Meter(Arc<Mutex<Option<Charge>>>);

impl Meter {
    /// What the request has used, or `None` if the model has not begun to answer.
    pub fn reading(&self) -> Option<Charge> {
        *lock(&self.0)
    }

    pub(super) fn set(&self, reading: Option<Charge>) {
        *lock(&self.0) = reading;
    }
}
