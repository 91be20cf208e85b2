//! A path that a restore leaves as it is, and why.

use std::fmt;
use std::path::PathBuf;

use crate::checkpoint::SkipReason;

/// A path that a restore leaves as it is, with all that is beneath it, although it may differ from the target.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Left {
    /// The path, relative to the workspace.
    pub path: PathBuf,
    /// Why it is left.
    pub reason: LeftReason,
}

/// Why a restore leaves a path as it is.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum LeftReason {
    /// The target skipped it, and its times show that it has changed or gone since.
    Changed(SkipReason),
    /// The target skipped it, and it is too large or not readable enough to tell whether it has changed.
    Unknown(SkipReason),
    /// The target does not have it, and no checkpoint can hold it.
    New(SkipReason),
    /// It is only valid together with this other path, which cannot be restored.
    Companion(PathBuf),
    /// The target holds it, but what is there now cannot be saved.
    Unsavable(SkipReason),
    /// Its own permissions keep it from being read. Only a preview says this: a restore overrides them.
    Closed,
    /// Something that stays where it is takes its place.
    Obstructed,
    /// The directory that it is in cannot be changed.
    ReadOnly,
    /// A process has locked it, or a file that it belongs with. The process's id is given if it is known.
    InUse(Option<i32>),
    /// The disk had no room to save it in the target, and it is no longer in the target's quarantine.
    CopyGone,
}

impl LeftReason {
    /// Whether the target holds the path, so that a restore that leaves it has failed in part.
    pub fn is_failure(&self) -> bool {
        matches!(self, Self::Unsavable(_) | Self::Obstructed | Self::ReadOnly | Self::InUse(_) | Self::CopyGone)
    }

    /// Whether the path's content is unknown on one side, so that no diff can show it.
    pub fn is_unseen(&self) -> bool {
        matches!(self, Self::Changed(_) | Self::Unknown(_) | Self::New(_) | Self::Unsavable(_) | Self::Closed)
    }
}

impl fmt::Display for Left {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} ({})", self.path.display(), self.reason)
    }
}

impl fmt::Display for LeftReason {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Changed(reason) | Self::Unknown(reason) | Self::New(reason) | Self::Unsavable(reason) => {
                reason.fmt(f)
            }
            Self::Companion(other) => write!(f, "belongs with {}", other.display()),
            Self::Closed => f.write_str("its permissions keep it from being read"),
            Self::Obstructed => f.write_str("something that checkpoints do not hold is in its way"),
            Self::ReadOnly => f.write_str("its directory cannot be written"),
            Self::InUse(Some(pid)) => write!(f, "part of what process {pid} has open and locked"),
            Self::InUse(None) => f.write_str("part of what a process has open and locked"),
            Self::CopyGone => f.write_str("there was no room to save it, and it is no longer in the quarantine"),
        }
    }
}
