//! The crate's public API, on real directories.

mod edits;
mod reads;
mod scope;
mod scratch;
mod search;
