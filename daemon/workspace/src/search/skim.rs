//! Rules out the files that have no match, which are most, without loading them whole.
//!
//! Invariant: a file is ruled out only if a whole search would have nothing to say of it.

use std::ffi::OsStr;
use std::mem::MaybeUninit;

use bstr::ByteSlice;
use rustix::fs::OFlags;
use rustix::io::pread;

use super::IsCancelled;
use super::pattern::Pattern;
use crate::MAX_TEXT_BYTES;
use crate::directory::Directory;
use crate::files::text;

/// A file is read in pieces of whole lines, up to this size. One with a longer line is not ruled out.
const PIECE_BYTES: usize = 64 << 10;

/// Whether the file `name` is known to be binary, or to have no line that matches `pattern`.
pub(super) fn rules_out(directory: &Directory, name: &OsStr, pattern: &Pattern, is_cancelled: IsCancelled) -> bool {
    if is_cancelled() {
        return false;
    }
    let Ok((file, stamp)) = directory.open_file(name, OFlags::RDONLY) else { return false };
    let mut buffer = [MaybeUninit::uninit(); PIECE_BYTES];
    let mut offset = 0;
    loop {
        let Ok((read, _)) = pread(&file, &mut buffer, offset) else { return false };
        if offset == 0 && text::is_binary(read) {
            return true;
        }
        if stamp.size.max(offset) > MAX_TEXT_BYTES {
            return false;
        }

        let is_last = read.is_empty() || offset + read.len() as u64 == stamp.size;
        let length = if is_last { Some(read.len()) } else { read.rfind_byte(b'\n').map(|end| end + 1) };
        let Some(piece) = length.map(|length| &read[..length]) else { return false };
        let lines = if offset == 0 { text::decode(piece) } else { text::lossy(piece) };
        if pattern.may_miss_in(&lines) || !matches!(pattern.matches_a_line(&lines, is_cancelled), Ok(false)) {
            return false;
        }
        if is_last {
            return true;
        }
        offset += piece.len() as u64;
    }
}
