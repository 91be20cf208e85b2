//! Finds what has taken a disk's room since a checkpoint, so that a rewind that lacks room can name it.

use std::fmt;
use std::fs;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::time::SystemTime;

use super::reserve;

/// A search looks at no more entries, and names the heaviest of those that it has seen.
const MAX_ENTRIES: usize = 250_000;
/// A search goes no deeper.
const MAX_DEPTH: usize = 200;
/// `stat` counts blocks of this size.
const BLOCK_BYTES: u64 = 512;
/// Less than this is not worth naming.
const MIN_BYTES: u64 = 1 << 20;

/// A file or directory, with what has been written in it since some moment.
pub struct Hoard {
    path: PathBuf,
    weight: u64,
    /// Whether the weight counts entries, because the disk is short of inodes. Otherwise it counts bytes.
    counts_entries: bool,
}

/// One search of one disk.
struct Search<'a> {
    device: u64,
    since_seconds: i64,
    state: &'a Path,
    counts_entries: bool,
    entries_left: usize,
}

impl Hoard {
    /// Finds the heaviest thing inside `places` that lies on the disk of `disk`, and has been written since `since`.
    /// The directory `state` is passed over. This blocks.
    pub fn find(disk: &Path, places: &[&Path], state: &Path, since: SystemTime) -> Option<Self> {
        let mut search = Search {
            device: disk.metadata().ok()?.dev(),
            since_seconds: since.duration_since(SystemTime::UNIX_EPOCH).ok()?.as_secs().try_into().ok()?,
            state,
            counts_entries: reserve::lacks_inodes(disk),
            entries_left: MAX_ENTRIES,
        };
        let heaviest =
            places.iter().filter_map(|place| search.weigh_inside(place, 0).1).max_by_key(|hoard| hoard.weight);
        heaviest.filter(|hoard| hoard.weight >= if hoard.counts_entries { 2 } else { MIN_BYTES })
    }
}

impl Search<'_> {
    /// Returns the weight of all that is in `directory`, and its heaviest entry, narrowed down to the deepest path that
    /// has over half of that entry's weight.
    fn weigh_inside(&mut self, directory: &Path, depth: usize) -> (u64, Option<Hoard>) {
        let mut total = 0;
        let mut heaviest: Option<Hoard> = None;
        for entry in fs::read_dir(directory).into_iter().flatten().flatten() {
            let Some(entries_left) = self.entries_left.checked_sub(1) else { break };
            self.entries_left = entries_left;
            let path = entry.path();
            let Some(found) = entry.metadata().ok().filter(|found| found.dev() == self.device) else { continue };

            let own = if self.counts_entries { 1 } else { found.blocks() * BLOCK_BYTES };
            let may_enter = found.is_dir() && depth < MAX_DEPTH && path != self.state;
            let (inside, part) = if may_enter { self.weigh_inside(&path, depth + 1) } else { (0, None) };
            let weight = inside + if found.ctime() >= self.since_seconds { own } else { 0 };
            total += weight;

            let whole = Hoard { path, weight, counts_entries: self.counts_entries };
            let hoard = part.filter(|part| part.weight > weight / 2).unwrap_or(whole);
            if heaviest.as_ref().is_none_or(|heaviest| hoard.weight > heaviest.weight) {
                heaviest = Some(hoard);
            }
        }
        (total, heaviest)
    }
}

impl fmt::Display for Hoard {
    /// Writes the next step for a user who needs the room.
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let amount =
            if self.counts_entries { format!("{} inodes", self.weight) } else { format!("{} MiB", self.weight >> 20) };
        write!(
            f,
            "{} has taken {amount} since the checkpoint, so delete it or move it to another disk",
            self.path.display()
        )
    }
}
