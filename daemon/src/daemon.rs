//! What all sessions and requests share.

use grinta_engine::Timestamp;
use grinta_proto::Endpoint;
use runner_core::Supervisor;
use tokio_util::sync::CancellationToken;
use tokio_util::task::TaskTracker;

use crate::checkpoints::Stores;
use crate::clock;
use crate::error::{Error, Result};
use crate::layout::Layout;
use crate::lease::Leases;
use crate::registry::{Index, Registry};
use crate::tools::ServerTroubles;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Closing {
    /// Every process is stopped and proved gone.
    Stop,
    /// Commands keep running, for the next daemon to adopt.
    HandOver,
}

pub struct Daemon {
    pub endpoint: Endpoint,
    pub layout: Layout,
    pub started: Timestamp,
    pub supervisor: Supervisor,
    pub registry: Registry,
    pub index: Index,
    pub leases: Leases,
    pub stores: Stores,
    pub server_troubles: ServerTroubles,
    pub actors: TaskTracker,
    /// A shutdown has begun: actors suspend their sessions, and take no more requests.
    pub closing: CancellationToken,
    how: std::sync::OnceLock<Closing>,
    /// The journals are closed, so there is nothing more to wait for.
    pub closed: CancellationToken,
}

impl Daemon {
    pub fn new(endpoint: &Endpoint, supervisor: Supervisor) -> Self {
        let layout = Layout::new(endpoint.state_dir());
        Self {
            endpoint: endpoint.clone(),
            started: clock::wall(),
            supervisor,
            registry: Registry::new(),
            index: Index::new(layout.clone()),
            leases: Leases::open(layout.active()),
            server_troubles: ServerTroubles::default(),
            stores: Stores::new(&layout),
            actors: TaskTracker::new(),
            closing: CancellationToken::new(),
            how: std::sync::OnceLock::new(),
            closed: CancellationToken::new(),
            layout,
        }
    }

    /// The first call decides how.
    pub fn shut_down(&self, how: Closing) {
        let _ = self.how.set(how);
        self.closing.cancel();
    }

    pub fn is_handing_over(&self) -> bool {
        self.how.get() == Some(&Closing::HandOver)
    }

    /// For a request that waits, so that it does not hold up a shutdown.
    pub async fn until_closed<T>(&self, future: impl Future<Output = T>) -> Result<T> {
        tokio::select! {
            biased;
            value = future => Ok(value),
            () = self.closed.cancelled() => Err(Error::shutting_down()),
        }
    }
}
