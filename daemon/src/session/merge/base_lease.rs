//! The lease on the checkout whose files a landing changes.
//!
//! Invariant: a landing holds it beside the session's own, so it never writes where another session is at work.

use std::path::Path;
use std::time::Duration;

use super::run::{Run, cancelled};
use crate::error::{Error, Kind, Result};
use crate::id::SessionId;
use crate::lease::Holder;
use crate::session::Handle;
use crate::session::lease::look_at;

/// A holder that is itself merging is waited for this long.
const MERGING_HOLDER_PATIENCE: Duration = Duration::from_secs(60);

impl Run {
    /// Takes the lease on `checkout` and gives it up again. This fails if another session keeps it.
    pub async fn wait_for_base_lease(&self, checkout: &Path) -> Result<()> {
        self.take_base_lease(checkout).await?;
        self.release_base_lease();
        Ok(())
    }

    /// Takes the lease on `checkout`, after asking each holder once to let go.
    pub async fn take_base_lease(&self, checkout: &Path) -> Result<()> {
        let handle = &self.context.handle;
        let leases = &handle.shared.leases;
        let mut has_waited_for = None;
        while let Err(Holder(holder)) = leases.take_second(handle.id(), look_at(checkout.to_owned()).await) {
            if has_waited_for.replace(holder.clone()).as_ref() == Some(&holder) {
                return Err(in_use(&holder, checkout));
            }
            self.cancel.run_until_cancelled(ask_for(handle, &holder)).await.ok_or_else(cancelled)?;
        }
        leases.mark_second(handle.id(), checkout)
    }

    pub fn release_base_lease(&self) {
        self.context.handle.shared.leases.release_second(self.context.id());
    }
}

/// Gives `holder` the chance to let go, which it does if it is idle or only clears up a merge.
async fn ask_for(handle: &Handle, holder: &SessionId) {
    if let Some(entry) = handle.shared.registry.get(holder) {
        let _ = tokio::time::timeout(MERGING_HOLDER_PATIENCE, entry.wait_until(|view| !view.is_merging())).await;
    }
    // Whether it has let go is found by trying again.
    let _ = handle.ask_to_yield(holder).await;
}

fn in_use(holder: &SessionId, checkout: &Path) -> Error {
    let message = format!("session {holder} is at work in {}, where the base is checked out", checkout.display());
    Error::new(Kind::WorkspaceBusy, message)
        .hint(format!("wait with `grinta wait {holder}`, or end it with `grinta stop {holder}`, and merge again"))
}
