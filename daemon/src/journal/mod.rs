//! A session's event journal: an append-only file of checksummed JSON lines, and the only truth.
//!
//! Invariant: the file up to [`Journal::len`] is whole records, counted from 1, and is synced. Bytes
//! after that were never acknowledged.

mod audit;
mod digest;
mod disk;
mod history;
mod names;
mod plausible;
mod read;
mod record;
mod replay;
mod snapshot;
#[cfg(test)]
mod tests;
mod write;

pub use audit::is_unchanged;
pub use digest::{Digest, LONG_JOURNAL_BYTES, SNAPSHOT_INTERVAL_BYTES, read_up_to, refresh_snapshot};
pub use disk::JournalFile;
pub use history::History;
pub use names::name_of;
pub use record::Record;
pub use replay::{Position, ReplayError, Replayed, Tail, first_spec, load};
pub use snapshot::{discard_snapshots, distrust};
pub use write::{Health, Journal};
