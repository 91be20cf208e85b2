//! Lets a test decide when a reply goes on.

use std::sync::{Arc, Condvar, Mutex};
use std::time::Duration;

use super::PATIENCE;

/// How often a held reply looks whether its server is gone.
const ABANDON_CHECK: Duration = Duration::from_millis(200);

/// A gate for [`Reply::held`](super::Reply::held) and [`Reply::paused`](super::Reply::paused).
/// Once released it stays open.
#[derive(Clone, Debug, Default)]
pub struct Hold(Arc<(Mutex<Gate>, Condvar)>);

#[derive(Debug, Default)]
struct Gate {
    reached: bool,
    released: bool,
}

impl Hold {
    /// Makes a gate that is closed.
    pub fn new() -> Self {
        Self::default()
    }

    /// Opens the gate, for the replies that wait at it and for later ones.
    pub fn release(&self) {
        let (gate, changed) = &*self.0;
        gate.lock().unwrap().released = true;
        changed.notify_all();
    }

    /// Waits until a reply stands at the gate.
    #[track_caller]
    pub fn wait_until_reached(&self) {
        let (gate, changed) = &*self.0;
        let waited = changed.wait_timeout_while(gate.lock().unwrap(), PATIENCE, |gate| !gate.reached);
        let reached = waited.unwrap().0.reached;
        assert!(reached, "no request reached the held reply");
    }

    /// Blocks a reply until the gate is released, or until `abandoned` says that its server is gone.
    pub(super) fn pass(&self, abandoned: impl Fn() -> bool) {
        let (gate, changed) = &*self.0;
        let mut gate = gate.lock().unwrap();
        gate.reached = true;
        changed.notify_all();
        while !gate.released && !abandoned() {
            gate = changed.wait_timeout(gate, ABANDON_CHECK).unwrap().0;
        }
    }
}
