//! The crate's public API, on real directories.

mod checkpoints;
mod damage;
mod edits;
mod fuzz;
mod memory;
mod patches;
mod random_trees;
mod reads;
mod restores;
mod retention;
mod scope;
mod scratch;
mod search;
pub mod stored;
mod watching;
