//! Undo on real disks that fill up, and beside real SQLite and git.

mod disks_that_fill;
mod files;
mod model;
mod programs;
mod reference;
