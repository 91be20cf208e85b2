//! Loads a file whole, and decides whether it is text.

use std::borrow::Cow;
use std::fs::File;
use std::io::Read;
use std::path::Path;

use bstr::ByteSlice;
use rustix::fs::{FileType, OFlags};
use serde::{Deserialize, Serialize};

use super::FileError;
use crate::directory::{Directory, Stamp};
use crate::scope::split;

/// File tools refuse a larger file, and `grep` passes over it and says so.
pub const MAX_TEXT_BYTES: u64 = 32 << 20;
/// As in git, a file is binary if it has a NUL this near its start.
pub(crate) const SNIFF_BYTES: usize = 8000;

/// The rest of a longer line is left out when a file is read.
pub(crate) const MAX_LINE_BYTES: usize = 4000;
/// This ends the note that stands for the rest of a line that was cut. A count in brackets comes before it.
pub(crate) const CUT_NOTE_END: &str = " more bytes]";

/// The byte order mark that some editors put at the start of a UTF-8 file.
pub(crate) const BOM: &str = "\u{feff}";

/// Rewrites the whole text of a file before any of it is shown, to mask secrets.
pub type Filter<'a> = &'a (dyn Fn(&str) -> String + Sync);

/// A file's bytes, and its stamp from before they were read.
pub(crate) struct Content {
    pub bytes: Vec<u8>,
    pub stamp: Stamp,
}

/// Identifies what a file held at some moment, so that a later change can be noticed.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Version(u64);

impl Version {
    /// Returns the version of a file that holds `bytes`.
    pub fn of(bytes: &[u8]) -> Self {
        let hash = blake3::hash(bytes);
        Self(u64::from_le_bytes(*hash.as_bytes().first_chunk().expect("a hash has 32 bytes")))
    }
}

/// Opens `path`, which must be a regular file, in `parent`, the directory that holds it.
pub(super) fn open(parent: &Directory, path: &Path) -> Result<(File, Stamp), FileError> {
    let (_, name) = split(path);
    let shown = || if name == "." { ".".to_owned() } else { path.display().to_string() };
    let failed = |source| FileError::at(shown(), source);
    // Merely opening a device can have effects, so look first.
    match parent.stamp(name).map_err(failed)?.map(|stamp| stamp.kind()) {
        Some(FileType::RegularFile) => {}
        Some(FileType::Directory) => return Err(FileError::IsDirectory { path: shown() }),
        Some(FileType::Symlink) => return Err(FileError::Raced { path: shown() }),
        Some(_) => return Err(FileError::Special { path: shown() }),
        None => return Err(FileError::NotFound { path: shown() }),
    }
    parent.open_file(name, OFlags::RDONLY).map_err(failed)
}

/// Loads `path` from `parent`, the directory that holds it. Only the start of a binary file is read.
pub(crate) fn load(parent: &Directory, path: &Path) -> Result<Content, FileError> {
    let (file, stamp) = open(parent, path)?;
    let shown = || path.display().to_string();
    let failed = |source| FileError::at(shown(), source);
    let mut bytes = Vec::with_capacity(SNIFF_BYTES);
    (&file).take(SNIFF_BYTES as u64).read_to_end(&mut bytes).map_err(failed)?;
    if bytes.len() == SNIFF_BYTES && !is_binary(&bytes) {
        if stamp.size <= MAX_TEXT_BYTES {
            bytes.reserve(stamp.size as usize);
            file.take(MAX_TEXT_BYTES).read_to_end(&mut bytes).map_err(failed)?;
        }
        let size = stamp.size.max(bytes.len() as u64);
        if size > MAX_TEXT_BYTES {
            return Err(FileError::TooLarge { path: shown(), bytes: size });
        }
    }
    Ok(Content { bytes, stamp })
}

pub(crate) fn is_binary(bytes: &[u8]) -> bool {
    bytes[..bytes.len().min(SNIFF_BYTES)].find_byte(0).is_some()
}

impl Content {
    /// Refuses a binary or UTF-16 file. `path` is its name in the error.
    pub fn require_text(&self, path: impl ToString) -> Result<(), FileError> {
        if self.bytes.starts_with(b"\xff\xfe") || self.bytes.starts_with(b"\xfe\xff") {
            Err(FileError::Utf16 { path: path.to_string() })
        } else if is_binary(&self.bytes) {
            Err(FileError::Binary { path: path.to_string() })
        } else {
            Ok(())
        }
    }
}

/// Whether a file's lines end in CR alone, as on classic Mac OS. Tools show and match those endings as LF.
pub(crate) fn ends_lines_in_cr(bytes: &[u8]) -> bool {
    bytes.find_byte(b'\n').is_none() && bytes.find_byte(b'\r').is_some() && !is_binary(bytes)
}

/// Turns a file's bytes into the text that a model sees: no BOM, and LF for a lone CR ending.
pub(crate) fn decode(bytes: &[u8]) -> Cow<'_, str> {
    let text = lossy(bytes.strip_prefix(BOM.as_bytes()).unwrap_or(bytes));
    if ends_lines_in_cr(bytes) { text.replace('\r', "\n").into() } else { text }
}

/// Turns bytes into text, with U+FFFD for those that are not UTF-8.
pub(crate) fn lossy(bytes: &[u8]) -> Cow<'_, str> {
    // Checking alone is much the quicker, and nearly every file passes.
    str::from_utf8(bytes).map_or_else(|_| String::from_utf8_lossy(bytes), Cow::Borrowed)
}

/// Shortens a line to `max_bytes`, and says how many bytes were left out.
pub(crate) fn cut(line: &str, max_bytes: usize) -> Cow<'_, str> {
    let (kept, rest) = line.split_at(line.floor_char_boundary(max_bytes));
    if rest.is_empty() { line.into() } else { format!("{kept}[{}{CUT_NOTE_END}", rest.len()).into() }
}

/// Formats a line as `read_file` shows it, after its number and a tab.
pub(crate) fn numbered(number: usize, line: &str) -> String {
    format!("{number:>6}\t{}\n", cut(line, MAX_LINE_BYTES))
}
