//! What a session is given when it is created: its workspace, config, environment, model and tools.
//!
//! Nearly everything here reads the user's files, which may be slow. Call it off the async workers.

pub mod agent;
mod briefing;
mod git_status;
mod model;
mod outdated;
mod prepare;
mod prompt;
pub mod sandbox;
mod secrets;
mod skills;
mod stored;
mod task;

pub use self::briefing::inventory;
pub use self::model::{base_url, model};
pub use self::outdated::Outdated;
pub use self::prepare::{Options, Prepared, canonical_workspace, move_into, prepare};
pub use self::secrets::{known_secrets, masker};
pub use self::skills::catalogue;
pub use self::stored::Setup;
pub use self::task::TaskOptions;
