//! Reads a project's text files, however an editor has saved them.

use std::fs::File;
use std::io;
use std::path::Path;

use nix::fcntl::{OFlag, openat};
use nix::sys::stat::Mode;

use crate::small_file;

/// A larger file is refused.
const MAX_TEXT_BYTES: u64 = 1 << 20;

/// A file's content, with `\n` at the end of each line.
pub struct Text {
    pub text: String,
    /// Whether some bytes were not valid, and have been replaced.
    pub is_garbled: bool,
}

/// Reads a file in UTF-8, or in UTF-16 with a byte order mark. It returns `None` if there is none at `path`.
///
/// If `within` is given, which must be a real path, no link may lead out of that directory.
pub fn read_text(path: &Path, within: Option<&Path>) -> io::Result<Option<Text>> {
    let real = match path.canonicalize() {
        Err(error) if matches!(error.kind(), io::ErrorKind::NotFound | io::ErrorKind::NotADirectory) => {
            return Ok(None);
        }
        real => real?,
    };
    let file = match within {
        Some(root) if real.is_file() => open_below(root, &real)?,
        Some(_) | None => small_file::open(&real)?,
    };
    let bytes = small_file::read_all(file, MAX_TEXT_BYTES)?;

    let (text, _, is_garbled) = encoding_rs::UTF_8.decode(&bytes);
    if text.contains('\0') {
        return Err(io::Error::other("it is not text in UTF-8, or in UTF-16 with a byte order mark"));
    }
    let text = text.trim_start_matches('\u{feff}').replace("\r\n", "\n").replace('\r', "\n");
    Ok(Some(Text { text, is_garbled }))
}

/// Reads a file in which a replaced character could change the meaning, and which may be a link to anywhere.
pub(super) fn read_exact_text(path: &Path) -> Result<Option<String>, String> {
    match read_text(path, None).map_err(|error| error.to_string())? {
        Some(Text { is_garbled: true, .. }) => Err("it is not UTF-8".to_owned()),
        text => Ok(text.map(|text| text.text)),
    }
}

/// Opens the file at the `real` path without following any link, so one that is swapped in meanwhile leads nowhere.
fn open_below(root: &Path, real: &Path) -> io::Result<File> {
    let inside = real.strip_prefix(root).map_err(|_| io::Error::other("it lies outside the repository"))?;
    let mut file = File::open(root)?;
    for name in inside {
        file = openat(&file, name, OFlag::O_RDONLY | OFlag::O_NOFOLLOW | OFlag::O_CLOEXEC, Mode::empty())?.into();
    }
    Ok(file)
}
