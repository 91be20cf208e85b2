//! Remembers each file's content by its stamp, so that an unchanged file is not read again.
//!
//! A write in the same clock tick as the one before leaves a file's stamp as it was. So a stamp is
//! remembered only if its tick had ended before the scan began.

use std::collections::HashMap;
use std::ffi::{OsStr, OsString};
use std::fs;
use std::path::Path;
use std::sync::{Arc, Mutex};

use ignore::gitignore::Gitignore;
use rustix::time::{ClockId, clock_gettime};

use crate::checkpoint::pack::Key;
use crate::directory::{Directory, Stamp};
use crate::rules;

const MAGIC: &[u8] = b"grinta stamps 1\n";
const NANOS_PER_SECOND: i64 = 1_000_000_000;
/// The clock that the kernel stamps files with. It lags the precise one by up to a tick.
#[cfg(target_os = "linux")]
const FILE_CLOCK: ClockId = ClockId::RealtimeCoarse;
#[cfg(not(target_os = "linux"))]
const FILE_CLOCK: ClockId = ClockId::Realtime;

/// A directory's files, sorted by name.
pub(super) type Files = Vec<(OsString, Stamp, Key)>;

#[derive(Default)]
pub(crate) struct Cache {
    began_ns: i64,
    pub(super) directories: HashMap<OsString, Files>,
    rules: Mutex<HashMap<Stamp, Arc<Gitignore>>>,
}

impl Cache {
    pub(super) fn starting_now() -> Self {
        let now = clock_gettime(FILE_CLOCK);
        Self { began_ns: now.tv_sec * NANOS_PER_SECOND + now.tv_nsec, ..Self::default() }
    }

    /// Whether any write since the scan began is sure to give the file another stamp.
    pub(super) fn is_settled(&self, stamp: &Stamp) -> bool {
        // A round time suggests a file system that keeps whole seconds (two, for FAT) or hundredths.
        let granularity_ns = match stamp.changed_ns {
            time if time % NANOS_PER_SECOND == 0 => 2 * NANOS_PER_SECOND,
            time if time % (NANOS_PER_SECOND / 100) == 0 => NANOS_PER_SECOND / 100,
            _ => 1000,
        };
        stamp.changed_ns.saturating_add(granularity_ns) <= self.began_ns
    }

    pub(super) fn find(files: &Files, name: &OsStr, stamp: &Stamp) -> Option<Key> {
        let (_, known, key) = &files[files.binary_search_by(|file| (*file.0).cmp(name)).ok()?];
        (known == stamp).then_some(*key)
    }

    /// Loads a file of ignore rules, unless `previous` has it compiled.
    pub(super) fn rules(&self, previous: &Self, directory: &Directory, name: &OsStr) -> Option<Arc<Gitignore>> {
        let stamp = directory.stamp(name).ok()??;
        let compiled = previous.rules.lock().ok()?.get(&stamp).cloned();
        let compiled = compiled.or_else(|| rules::read(directory, name))?;
        if self.is_settled(&stamp) {
            self.rules.lock().ok()?.insert(stamp, compiled.clone());
        }
        Some(compiled)
    }

    /// A missing or damaged file gives an empty cache.
    pub fn load(path: &Path) -> Self {
        let decode = |bytes: Vec<u8>| {
            let (checksum, body) = bytes.strip_prefix(MAGIC)?.split_first_chunk()?;
            (crc32fast::hash(body).to_le_bytes() == *checksum).then(|| postcard::from_bytes(body).ok())?
        };
        Self { directories: fs::read(path).ok().and_then(decode).unwrap_or_default(), ..Self::default() }
    }

    /// Needs no sync, and may fail: an old cache is still right about the stamps that it has.
    pub fn save(&self, path: &Path) {
        let body = postcard::to_stdvec(&self.directories).expect("stamps are plain data");
        let _ = fs::write(path, [MAGIC, &crc32fast::hash(&body).to_le_bytes(), &body].concat());
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_stamp_is_trusted_only_once_its_tick_has_ended() {
        let cache = Cache { began_ns: 100_504_000_123, ..Cache::default() };
        let settled = |changed_ns| cache.is_settled(&Stamp { size: 0, modified_ns: 0, changed_ns, inode: 1, mode: 0 });
        assert!(settled(100_500_000_123) && settled(100_490_000_000) && settled(98_000_000_000));
        for same_tick in [100_504_000_123, 100_504_000_100, 100_505_000_001, 100_500_000_000, 99_000_000_000] {
            assert!(!settled(same_tick), "{same_tick}");
        }
    }
}
