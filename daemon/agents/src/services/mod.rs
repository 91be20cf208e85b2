//! The work that an ACP agent hands to its client: files within the workspace, and commands under keepers.
//!
//! The engine has judged a request before it comes here.

mod files;
mod terminals;

pub(crate) use self::files::{Served, read, write};
pub(crate) use self::terminals::{Terminals, Unsupervised};
