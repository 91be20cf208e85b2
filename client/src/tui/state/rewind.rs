//! Choosing a checkpoint to go back to.

use grinta_proto::v1::{Checkpoint, RewindResponse};

use super::pager::Pager;

#[derive(Default)]
pub struct Rewind {
    /// Newest first. Empty while they are being fetched.
    pub checkpoints: Vec<Checkpoint>,
    pub at: usize,
    /// The checkpoint that the user named, if any.
    pub named: String,
    /// What has changed since the selected one.
    pub preview: Pager,
    pub step: Step,
}

#[derive(Default)]
pub enum Step {
    #[default]
    Choosing,
    Planning,
    Confirming(RewindResponse),
    Rewinding,
}
