//! The daemon's hold on a session's gateway, which is started for the first confined program and reaped with the rest.
//!
//! Invariant: all of a session's programs share one network. If the gateway dies, the session has lost a runner, and
//! everything in that network is reaped before another is made.

use std::sync::Mutex;
use std::time::Duration;

use grinta_engine::Input;
use grinta_engine::event::Runner;
use runner_core::{Control, Lineage};
use tokio::io::{AsyncBufReadExt, BufReader};
use tokio::sync::{mpsc, watch};
use tokio_util::task::AbortOnDropHandle;

use crate::gateway::{News, Order, Plan, Ready};
use crate::lock;
use crate::reporter::Reporter;

/// A later daemon recognises a gateway's lineage by this.
pub const NETWORK_LABEL: &str = "sandbox network";
/// A gateway that takes longer to make its network has failed. It needs a few milliseconds.
const OPENING_TIMEOUT: Duration = Duration::from_secs(60);

const DIED: &str = "the process that held the sandbox's network died";

/// The network's address once the gateway has told it, or why there is none.
type Opening = Option<Result<Ready, String>>;

/// A session's private network, while it has one.
#[derive(Default)]
pub struct SessionNetwork {
    link: Mutex<Option<Link>>,
    /// This is held while a gateway is started, so that there is only one.
    pub(super) starting: tokio::sync::Mutex<()>,
}

struct Link {
    orders: mpsc::UnboundedSender<Order>,
    opening: watch::Receiver<Opening>,
    _task: AbortOnDropHandle<()>,
}

impl SessionNetwork {
    pub(super) fn has_gateway(&self) -> bool {
        lock(&self.link).is_some()
    }

    /// Whether the gateway has died, and the session has not yet been reaped for that.
    pub(super) fn has_died(&self) -> bool {
        lock(&self.link).as_ref().is_some_and(|link| matches!(&*link.opening.borrow(), Some(Err(why)) if why == DIED))
    }

    /// Takes up a gateway. One that an earlier daemon started keeps its network, and ignores `plan`.
    pub(super) fn attach(&self, tree: Lineage, plan: Plan, reporter: Reporter) {
        // It has no result for a later daemon to collect.
        tree.acknowledge();
        let (orders, queued) = mpsc::unbounded_channel();
        let _ = orders.send(Order::Open(plan));
        let (opened, opening) = watch::channel(None);

        let task = runner_core::task::spawn(async move {
            tokio::select! {
                () = listen(&tree, &opened, &reporter) => {}
                () = speak(&tree, queued) => {}
            }
            reporter.post(Input::Lost { runner: Runner::Keeper, detail: DIED.to_owned() });
            opened.send_replace(Some(Err(DIED.to_owned())));
        });
        *lock(&self.link) = Some(Link { orders, opening, _task: AbortOnDropHandle::new(task) });
    }

    /// Waits for the gateway's network, and returns the way in or why there is none.
    pub(super) async fn ready(&self) -> Result<Ready, String> {
        let stopped = || "its network was stopped".to_owned();
        let mut opening = lock(&self.link).as_ref().ok_or_else(stopped)?.opening.clone();
        let opened = tokio::time::timeout(OPENING_TIMEOUT, opening.wait_for(Option::is_some)).await;
        let opened = opened.map_err(|_| format!("its network was not made in {} s", OPENING_TIMEOUT.as_secs()))?;
        opened.ok().and_then(|opened| opened.clone()).ok_or_else(stopped)?
    }

    /// Has the proxy go on with the connections that it holds for `host`, or refuse them.
    pub fn answer(&self, host: String, allow: bool) {
        if let Some(link) = &*lock(&self.link) {
            let _ = link.orders.send(Order::Answer { host, allow });
        }
    }

    /// Lets go of the gateway, which is about to be reaped, so that its death is no news.
    pub(super) fn let_go(&self) {
        lock(&self.link).take();
    }
}

/// Passes on what the gateway says, until it is gone.
async fn listen(tree: &Control, opened: &watch::Sender<Opening>, reporter: &Reporter) {
    let mut lines = BufReader::new(tree.stdout()).lines();
    while let Ok(Some(line)) = lines.next_line().await {
        // The last daemon may have read half of the first line.
        let Ok(news) = serde_json::from_str(&line) else { continue };
        match news {
            News::Ready(ready) => drop(opened.send_replace(Some(Ok(ready)))),
            News::Failed(why) => drop(opened.send_replace(Some(Err(format!("its network cannot be made: {why}"))))),
            News::Wanted(host) => reporter.post(Input::HostWanted(host)),
            News::Refused(text) => reporter.post(Input::Notice { topic: super::TOPIC, text, to_model: true }),
        }
    }
}

/// Writes each order to the gateway, until it is gone.
async fn speak(tree: &Control, mut orders: mpsc::UnboundedReceiver<Order>) {
    while let Some(order) = orders.recv().await {
        // The first newline ends whatever the last daemon left half written.
        let line = format!("\n{}\n", serde_json::to_string(&order).expect("an order is plain data"));
        if tree.write(line.as_bytes()).await.is_err() {
            return;
        }
    }
}
