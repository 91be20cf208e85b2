//! Why a file tool did nothing, in words that tell a model what to do next.

use std::fmt::Display;
use std::io;
use std::path::PathBuf;

use rustix::io::Errno;

use super::MAX_TEXT_BYTES;

/// Why a file tool did nothing. The message is written for a model.
#[derive(Debug, thiserror::Error)]
#[expect(missing_docs, reason = "each variant's message says what it means")]
pub enum FileError {
    #[error("the workspace {} cannot be opened: {source}", root.display())]
    NoWorkspace { root: PathBuf, source: io::Error },
    #[error("the path is not valid: {0}")]
    BadPath(String),
    #[error(
        "{path} leads outside the workspace; file tools work only inside {}",
        root.display()
    )]
    Outside { path: String, root: PathBuf },
    #[error("{path} does not exist; find the right name with glob")]
    NotFound { path: String },
    #[error("{path} is a directory; list it with the glob pattern {path}/*")]
    IsDirectory { path: String },
    #[error("{path} is a FIFO, socket or device, not a regular file")]
    Special { path: String },
    #[error("{path} is a binary file; work on it with a shell command")]
    Binary { path: String },
    #[error("{path} is UTF-16 text; convert it in the shell with `iconv -f UTF-16 -t UTF-8`")]
    Utf16 { path: String },
    #[error(
        "{path} is too large for file tools ({bytes} bytes; the limit is {} MiB); \
         use shell commands such as head, tail, grep or sed",
        MAX_TEXT_BYTES >> 20
    )]
    TooLarge { path: String, bytes: u64 },
    #[error("{path} has {lines} lines, so offset {offset} is past its end")]
    PastEnd { path: String, offset: usize, lines: usize },
    #[error("{path} is read-only; if it is meant to change, make it writable with chmod first")]
    ReadOnly { path: String },
    #[error("{path} was changed by something else during this call; read it again and retry")]
    Raced { path: String },
    #[error(
        "{path} is not UTF-8, so this text would corrupt it; use edit_file with only ASCII in \
         old_text and new_text, or convert the file with iconv"
    )]
    Encoding { path: String },
    #[error("old_text is empty; quote the text to replace, or use write_file for a whole file")]
    EmptyOldText,
    #[error("old_text and new_text are the same, line endings aside, so nothing would change")]
    SameText,
    #[error("old_text was not found in {path}. {advice}")]
    NoMatch { path: String, advice: String },
    #[error(
        "old_text occurs {count} times in {path}, at lines {lines}; add the surrounding lines to \
         pick one, or set replace_all"
    )]
    Ambiguous { path: String, count: usize, lines: String },
    #[error("the pattern is not valid: {0}")]
    BadPattern(String),
    #[error("{path}: {source}")]
    Io { path: String, source: io::Error },
}

impl FileError {
    /// Classifies an I/O error on a path that had already been resolved.
    pub(crate) fn at(path: impl Display, source: io::Error) -> Self {
        let path = path.to_string();
        match Errno::from_io_error(&source) {
            Some(Errno::NOENT) => Self::NotFound { path },
            // These components were neither links nor files when the path was resolved.
            Some(Errno::LOOP | Errno::NOTDIR) => Self::Raced { path },
            _ => Self::Io { path, source },
        }
    }
}
