//! How a task sends messages to the UI's loop. Each carries its task's scope, so that a late one can be discarded.

use tokio::sync::mpsc;
use tokio_util::sync::CancellationToken;

use crate::tui::message::Message;

/// A message, with the scope of the task that sent it.
pub struct Envelope {
    pub scope: CancellationToken,
    pub message: Message,
}

/// The sending end that one task holds.
pub struct Outlet {
    pub scope: CancellationToken,
    pub sender: mpsc::Sender<Envelope>,
}

impl Outlet {
    /// Sends a message, and waits if too many are unread.
    pub async fn send(&self, message: Message) {
        // The receiver goes only when the UI does.
        let _ = self.sender.send(Envelope { scope: self.scope.clone(), message }).await;
    }
}
