//! Checkpoints of workspaces, and what is known of them from sessions' journals.
//!
//! A store holds content and says who claims it. A journal says which checkpoint is which. Content
//! is synced before the event that names it, so a journal never names what was not saved.

mod baselines;
mod blast;
mod catalogue;
mod caveats;
mod changed_files;
mod facts;
mod hoard;
mod preview;
mod progress;
mod reboot;
mod recorder;
pub mod reserve;
mod row;
mod stores;
mod upkeep;

pub use baselines::Baselines;
pub use catalogue::{Catalogue, Prompt};
pub use caveats::{Caveats, OmittedPath, notable_changes};
pub use facts::{Omissions, places_with_facts};
pub use hoard::Hoard;
pub use preview::Preview;
pub use progress::Meter;
pub use reboot::{Caught, Writes};
pub use recorder::{Recorder, Wanted};
pub use row::Listed;
pub use stores::{SharedStore, Stores};
pub use upkeep::{Verdict, tidy, verify_all};

use crate::error::{Error, Kind};

impl From<grinta_workspace::StoreError> for Error {
    fn from(error: grinta_workspace::StoreError) -> Self {
        use grinta_workspace::StoreError::*;
        let (kind, hint) = match &error {
            Io { .. } | DiskLow(_) => {
                (Kind::Exhausted, "free some space there, or correct its permissions, and try again")
            }
            QuarantineTooSmall { .. } => (
                Kind::Exhausted,
                "nothing was changed; free some space there, or remove large new files, and try again",
            ),
            NoWorkspace { source, .. } if source.kind() == std::io::ErrorKind::PermissionDenied => {
                (Kind::WrongState, "give it back its permissions with `chmod u+rwx`, and try again")
            }
            NoWorkspace { .. } => (
                Kind::WrongState,
                "if it was moved, follow it with `grinta set SESSION -C DIR`; if not, create the directory again, even empty",
            ),
            Vacant(_) => (Kind::WrongState, "mount it, and try again"),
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
