//! Reads the part of a journal that a snapshot stood in for, to see that it is still what the snapshot was made from.

use std::fs::File;
use std::io;
use std::os::unix::fs::FileExt;
use std::path::Path;
use std::sync::Arc;

use super::Position;
use crate::blocking;

/// This much is read at a time, with no file open in between. So an audit that is dropped ends soon.
const PIECE_BYTES: u64 = 4 << 20;
const BUFFER_BYTES: usize = 64 << 10;

/// Says whether the journal at `path` still starts with the bytes that led to `skipped`.
pub async fn is_unchanged(path: &Path, skipped: Position) -> io::Result<bool> {
    let path = Arc::<Path>::from(path);
    let mut crc = 0;
    for start in (0..skipped.len).step_by(PIECE_BYTES as usize) {
        let path = path.clone();
        let end = skipped.len.min(start + PIECE_BYTES);
        crc = blocking::run(move || continue_crc(&path, crc, start, end)).await?;
    }
    Ok(crc == skipped.crc)
}

/// Takes the CRC-32 of the bytes before `start`, and gives that of the bytes before `end`.
fn continue_crc(path: &Path, crc: u32, start: u64, end: u64) -> io::Result<u32> {
    let file = File::open(path)?;
    let mut hasher = crc32fast::Hasher::new_with_initial(crc);
    let mut buffer = vec![0; BUFFER_BYTES];
    for offset in (start..end).step_by(BUFFER_BYTES) {
        let bytes = &mut buffer[..BUFFER_BYTES.min((end - offset) as usize)];
        file.read_exact_at(bytes, offset)?;
        hasher.update(bytes);
    }
    Ok(hasher.finalize())
}
