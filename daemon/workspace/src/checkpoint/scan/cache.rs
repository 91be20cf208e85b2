//! Remembers each file's content by its stamp, so that an unchanged file is not read again.
//!
//! A write in the same clock tick as the one before leaves a file's stamp as it was. So a stamp is
//! remembered only if its tick had ended before the scan began.

use std::collections::HashMap;
use std::ffi::{OsStr, OsString};
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex};
use std::time::SystemTime;

use serde::{Deserialize, Serialize};

use crate::checkpoint::pack::Key;
use crate::directory::{Directory, NANOS_PER_SECOND, Stamp};
use crate::patterns::Patterns;
use crate::{linux, rules};

/// A reading of the clock that the kernel stamps files with. It lags the precise one by up to a tick.
#[derive(Clone, Copy)]
pub(crate) struct Moment {
    ns: i64,
}

impl Moment {
    pub fn now() -> Self {
        Self { ns: linux::file_clock_ns() }
    }

    /// Whether any write after this moment is sure to give the file another stamp.
    pub fn has_settled(self, stamp: &Stamp) -> bool {
        // A round time suggests a file system that keeps whole seconds (two, for FAT) or hundredths.
        let granularity_ns = match stamp.changed_ns {
            time if time % NANOS_PER_SECOND == 0 => 2 * NANOS_PER_SECOND,
            time if time % (NANOS_PER_SECOND / 100) == 0 => NANOS_PER_SECOND / 100,
            _ => 1000,
        };
        stamp.changed_ns.saturating_add(granularity_ns) <= self.ns
    }
}

/// The name, stamp and content of each file in one directory, sorted by name. A walk's cache shares them with
/// the one before, unless they have changed.
pub(super) type Files = Arc<Vec<(OsString, Stamp, Key)>>;

/// Looks up the content of one of `files`, if it still has the stamp that it had when it was read.
pub(super) fn find(files: &Files, name: &OsStr, stamp: &Stamp) -> Option<Key> {
    let (_, known, key) = &files[files.binary_search_by(|file| (*file.0).cmp(name)).ok()?];
    (known == stamp).then_some(*key)
}

/// What earlier scans have learnt, by stamp: the content of files, and compiled ignore rules.
#[derive(Default, Serialize, Deserialize)]
pub(crate) struct Cache {
    pub(super) directories: HashMap<OsString, Files>,
    #[serde(skip)]
    rules: Mutex<HashMap<Stamp, Arc<Patterns>>>,
}

impl Cache {
    /// Returns the files whose ctime is no earlier than `time`.
    pub(crate) fn changed_since(&self, time: SystemTime) -> impl Iterator<Item = PathBuf> {
        let since_ns = time.duration_since(SystemTime::UNIX_EPOCH).unwrap_or_default().as_nanos() as i64;
        self.directories.iter().flat_map(move |(directory, files)| {
            let changed = files.iter().filter(move |(_, stamp, _)| stamp.changed_ns >= since_ns);
            changed.map(move |(name, ..)| Path::new(directory).join(name))
        })
    }

    /// Adds what `newer` knows, in place of what this cache knew of the same files.
    pub(super) fn absorb(&mut self, newer: Self) {
        for (directory, newer) in newer.directories {
            let files = Arc::make_mut(self.directories.entry(directory).or_default());
            let old = files.len();
            for file in Arc::unwrap_or_clone(newer) {
                match files[..old].binary_search_by(|known| known.0.cmp(&file.0)) {
                    Ok(index) => files[index] = file,
                    Err(_) => files.push(file),
                }
            }
            if files.len() > old {
                files.sort_by(|a, b| a.0.cmp(&b.0));
            }
        }
    }

    /// Loads a file of ignore rules into this cache. It is not compiled again if `previous` has it.
    pub(super) fn rules(
        &self,
        previous: &Self,
        began: Moment,
        directory: &Directory,
        name: &OsStr,
    ) -> Option<Arc<Patterns>> {
        let stamp = directory.stamp(name).ok()??;
        let compiled = previous.rules.lock().ok()?.get(&stamp).cloned();
        let compiled = compiled.or_else(|| rules::read(directory, name))?;
        if began.has_settled(&stamp) {
            self.rules.lock().ok()?.insert(stamp, compiled.clone());
        }
        Some(compiled)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_stamp_is_trusted_only_once_its_tick_has_ended() {
        let settled =
            |changed_ns| Moment { ns: 100_504_000_123 }.has_settled(&Stamp { changed_ns, ..Stamp::default() });
        assert!(settled(100_500_000_123) && settled(100_490_000_000) && settled(98_000_000_000));
        for same_tick in [100_504_000_123, 100_504_000_100, 100_505_000_001, 100_500_000_000, 99_000_000_000] {
            assert!(!settled(same_tick), "{same_tick}");
        }
    }
}
