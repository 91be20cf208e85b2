//! Choosing a checkpoint to go back to.

use grinta_proto::v1::Checkpoint;

use super::pager::Pager;

/// The state of the rewind picker.
#[derive(Default)]
pub struct Rewind {
    /// The session's checkpoints, newest first. There are none while they are being fetched.
    pub checkpoints: Vec<Checkpoint>,
    /// The index of the selected checkpoint.
    pub at: usize,
    /// The argument of `/rewind`, which may be empty.
    pub named: String,
    /// The changes since the selected checkpoint.
    pub preview: Pager,
    pub step: Step,
}

/// How far the rewind has come.
#[derive(Default)]
pub enum Step {
    #[default]
    Choosing,
    /// The daemon is working out what the rewind would change.
    Planning,
    /// The user is asked to confirm the plan in this pager.
    Confirming(Pager),
    Rewinding,
}
