//! Checkpoints of workspaces, and what is known of them from sessions' journals.
//!
//! A store holds content and says who claims it. A journal says which checkpoint is which. Content
//! is synced before the event that names it, so a journal never names what was not saved.

mod blast;
mod catalogue;
mod marks;
mod preview;
mod progress;
mod stores;
mod take;
mod upkeep;

pub use catalogue::{Catalogue, Listed};
pub use marks::Marks;
pub use preview::Preview;
pub use progress::Meter;
pub use stores::{SharedStore, Stores};
pub use take::{Recorder, Wanted};
pub use upkeep::{tidy, verify_all};

use crate::config::CheckpointConfig as Settings;
use crate::error::{Error, Kind};

impl From<grinta_workspace::StoreError> for Error {
    fn from(error: grinta_workspace::StoreError) -> Self {
        use grinta_workspace::StoreError::*;
        let (kind, hint) = match &error {
            Io { .. } | DiskLow(_) => {
                (Kind::Exhausted, "free some space there, or correct its permissions, and try again")
            }
            NoWorkspace { .. } => (Kind::WrongState, "create the directory again, even empty, and try again"),
            Corrupt(_) | Format(_) => (
                Kind::Unreadable,
                "nothing was changed; `grinta doctor` lists the damage, and another checkpoint may be whole",
            ),
            TooManyFiles(_) => (Kind::WrongState, "or raise `checkpoints.max_files`"),
            RestorePending | Abandoned => (Kind::WrongState, "try again in a moment"),
        };
        Self::new(kind, error).hint(hint)
    }
}
