//! The `[checkpoints]` table of the config.

use std::num::{NonZeroU32, NonZeroU64};
use std::time::{Duration, SystemTime};

use grinta_workspace::{Claim, Limits, Retention};
use serde::{Deserialize, Serialize};

const MIB: u64 = 1 << 20;
const DAY: Duration = Duration::from_secs(24 * 60 * 60);

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Settings {
    pub enabled: bool,
    /// A turn that changes more files than this is warned.
    pub warn_changed_files: u64,
    /// So is one that deletes more than this.
    pub warn_deleted_files: u64,
    pub max_file_mib: NonZeroU64,
    pub max_files: NonZeroU64,
    pub max_total_mib: NonZeroU64,
    /// How many different checkpoints a session keeps, beside its first.
    pub keep: NonZeroU32,
    pub keep_days: NonZeroU32,
    pub max_store_mib: NonZeroU64,
}

impl Default for Settings {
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

impl Settings {
    pub fn limits(&self) -> Limits {
        Limits {
            file_bytes: self.max_file_mib.get().saturating_mul(MIB),
            files: self.max_files.get(),
            total_bytes: self.max_total_mib.get().saturating_mul(MIB),
            ..Limits::default()
        }
    }

    pub fn retention(&self) -> Retention {
        Retention { count: self.keep.get() as usize, store_bytes: self.max_store_mib.get().saturating_mul(MIB) }
    }

    pub fn claim<'a>(&self, session: &'a str, is_start: bool) -> Claim<'a> {
        Claim { owner: session, time: SystemTime::now(), lifetime: (!is_start).then(|| DAY * self.keep_days.get()) }
    }
}
