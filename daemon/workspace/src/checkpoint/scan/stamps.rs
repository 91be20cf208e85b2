//! Keeps the cache in a file between turns. The file needs no sync, and writing it may fail: an old
//! cache is still right about the stamps that it has.

use std::cell::OnceCell;
use std::fs::{self, File};
use std::io::Write;
use std::path::{Path, PathBuf};

use super::Cache;

const FILE: &str = "stamps";
const MAGIC: &[u8] = b"grinta stamps 2\n";
/// A walk saves the stamps once this many files would have to be read again after a crash.
const MAX_UNSAVED_FILES: u64 = 1000;

/// A store's [`Cache`], loaded on first use and saved when it is unloaded or dropped.
pub(crate) struct Stamps {
    path: PathBuf,
    cache: OnceCell<Cache>,
    /// How many files have been read since the cache was last saved.
    unsaved_files: u64,
}

impl Stamps {
    pub fn of_store(directory: &Path) -> Self {
        Self { path: directory.join(FILE), cache: OnceCell::new(), unsaved_files: 0 }
    }

    /// Loads the cache if need be. A missing or damaged file gives an empty one.
    pub fn cache(&self) -> &Cache {
        let decode = |bytes: Vec<u8>| {
            let (checksum, body) = bytes.strip_prefix(MAGIC)?.split_first_chunk()?;
            if crc32fast::hash(body).to_le_bytes() != *checksum {
                return None;
            }
            postcard::from_bytes(body).ok()
        };
        self.cache.get_or_init(|| fs::read(&self.path).ok().and_then(decode).unwrap_or_default())
    }

    /// Takes what a walk of the whole workspace has learnt.
    pub fn replace(&mut self, cache: Cache, files_read: u64) {
        self.cache = cache.into();
        self.unsaved_files += files_read;
        if self.unsaved_files >= MAX_UNSAVED_FILES {
            self.save();
        }
    }

    /// Takes what a look at some paths has learnt.
    pub fn add(&mut self, learnt: Cache, files_read: u64) {
        if let Some(cache) = self.cache.get_mut() {
            cache.absorb(learnt);
            self.unsaved_files += files_read;
        }
    }

    /// Empties the cache and removes its file, so that every file is read again.
    pub fn forget(&mut self) {
        self.cache = Cache::default().into();
        self.unsaved_files = 0;
        let _ = fs::remove_file(&self.path);
    }

    /// Saves the cache and frees its memory.
    pub fn unload(&mut self) {
        self.save();
        self.cache.take();
    }

    fn save(&mut self) {
        if std::mem::take(&mut self.unsaved_files) > 0 {
            let body = postcard::to_stdvec(self.cache()).expect("stamps are plain data");
            let checksum = crc32fast::hash(&body).to_le_bytes();
            // The parts are not joined, since a large workspace's body takes many megabytes.
            let write = |mut file: File| [MAGIC, &checksum, &body].iter().try_for_each(|part| file.write_all(part));
            let _ = File::create(&self.path).and_then(write);
        }
    }
}

impl Drop for Stamps {
    fn drop(&mut self) {
        self.save();
    }
}
