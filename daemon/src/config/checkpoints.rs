//! The `[checkpoints]` table of the config.

use std::num::{NonZeroU32, NonZeroU64};
use std::time::Duration;

use grinta_workspace::{Limits, Retention};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

const MIB: u64 = 1 << 20;
const DAY: Duration = Duration::from_secs(24 * 60 * 60);

/// What checkpoints hold, how long they are kept, and when a turn's changes draw a warning.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
pub struct CheckpointConfig {
    /// Whether checkpoints are taken.
    pub enabled: bool,
    /// A turn that changes more files than this is warned.
    pub warn_changed_files: u64,
    /// A turn that deletes more files than this is warned.
    pub warn_deleted_files: u64,
    /// A file that is larger than this many MiB is left out, and named.
    pub max_file_mib: NonZeroU64,
    /// The most files that one checkpoint holds.
    pub max_files: NonZeroU64,
    /// The most content that one checkpoint holds, in MiB before compression.
    pub max_total_mib: NonZeroU64,
    /// How many different checkpoints a session keeps, beside its first.
    pub keep: NonZeroU32,
    /// For how many days a checkpoint is kept.
    pub keep_days: NonZeroU32,
    /// The size in MiB that a workspace's store is trimmed to.
    pub max_store_mib: NonZeroU64,
}

impl Default for CheckpointConfig {
    fn default() -> Self {
        let limits = Limits::default();
        let positive = |number| NonZeroU64::new(number).expect("no default is zero");
        Self {
            enabled: true,
            warn_changed_files: 10,
            warn_deleted_files: 5,
            max_file_mib: positive(limits.file_bytes / MIB),
            max_files: positive(limits.files),
            max_total_mib: positive(limits.total_bytes / MIB),
            keep: const { NonZeroU32::new(200).unwrap() },
            keep_days: const { NonZeroU32::new(30).unwrap() },
            max_store_mib: positive(2048),
        }
    }
}

impl CheckpointConfig {
    /// Returns the limits on what one checkpoint holds.
    pub fn limits(&self) -> Limits {
        Limits {
            file_bytes: self.max_file_mib.get().saturating_mul(MIB),
            files: self.max_files.get(),
            total_bytes: self.max_total_mib.get().saturating_mul(MIB),
            ..Limits::default()
        }
    }

    /// Returns how much a store keeps when it is pruned.
    pub fn retention(&self) -> Retention {
        Retention { count: self.keep.get() as usize, store_bytes: self.max_store_mib.get().saturating_mul(MIB) }
    }

    /// Returns how long a checkpoint is kept, unless it is a session's first.
    pub fn lifetime(&self) -> Duration {
        DAY * self.keep_days.get()
    }
}
