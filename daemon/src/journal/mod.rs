//! A session's event journal: an append-only file of checksummed JSON lines, and the only truth.
//!
//! Invariant: the file up to [`Journal::len`] is whole records, counted from 1, and is synced. Bytes
//! after that were never acknowledged.

mod disk;
mod history;
mod names;
mod plausible;
mod read;
mod record;
mod replay;
#[cfg(test)]
mod tests;
mod write;

pub use disk::JournalFile;
pub use history::History;
pub use names::name_of;
pub use read::Reader;
pub use record::Record;
pub use replay::{ReplayError, Replayed, Tail, replay};
pub use write::{Health, Journal};
