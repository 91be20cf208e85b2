//! Starts processes under keepers, records their lineage, and proves them gone.

pub mod crash;
