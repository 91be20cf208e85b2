//! Reads a file that someone else has put there, and that may be huge or no file at all.
//!
//! Invariant: nothing here waits for a pipe's writer, or holds more bytes than it was told. Everything here blocks.

use std::fs::{self, File};
use std::io::{self, Read};
use std::path::Path;

/// Opens a regular file, or a link to one.
pub fn open(path: &Path) -> io::Result<File> {
    if !fs::metadata(path)?.is_file() {
        return Err(io::Error::other("it is not a regular file"));
    }
    File::open(path)
}

/// Reads all of `file`. It fails with [`io::ErrorKind::FileTooLarge`] if that has more than `most_bytes`.
pub fn read_all(file: File, most_bytes: u64) -> io::Result<Vec<u8>> {
    let too_large = || io::Error::new(io::ErrorKind::FileTooLarge, format!("it is larger than {most_bytes} bytes"));
    if file.metadata()?.len() > most_bytes {
        return Err(too_large());
    }
    // It may grow meanwhile.
    let content = first_bytes(file, most_bytes + 1)?;
    if content.len() as u64 > most_bytes { Err(too_large()) } else { Ok(content) }
}

/// Reads all of a regular file that has at most `most_bytes`.
pub fn read(path: &Path, most_bytes: u64) -> io::Result<Vec<u8>> {
    read_all(open(path)?, most_bytes)
}

/// Like [`read`], for a caller to whom a file that cannot be read is as good as none. Invalid UTF-8 is replaced.
pub fn read_lossy(path: &Path, most_bytes: u64) -> Option<String> {
    Some(String::from_utf8_lossy(&read(path, most_bytes).ok()?).into_owned())
}

/// Reads a regular file as far as its first `bytes`.
pub fn read_start(path: &Path, bytes: u64) -> io::Result<Vec<u8>> {
    first_bytes(open(path)?, bytes)
}

fn first_bytes(file: File, bytes: u64) -> io::Result<Vec<u8>> {
    let mut content = Vec::new();
    file.take(bytes).read_to_end(&mut content)?;
    Ok(content)
}
