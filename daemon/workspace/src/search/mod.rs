//! Finding files by name and by content. Neither follows a symlink or enters an ignored directory,
//! unless the search starts there.

mod glob;
mod grep;
mod walk;

use globset::{GlobBuilder, GlobMatcher};

use crate::FileError;

/// A longer pattern is refused.
const MAX_PATTERN_BYTES: usize = 16 << 10;

fn check_length(pattern: &str) -> Result<(), FileError> {
    match pattern.len() {
        0 => Err(FileError::BadPattern("it is empty".into())),
        1..=MAX_PATTERN_BYTES => Ok(()),
        _ => Err(FileError::BadPattern(format!("it is longer than {MAX_PATTERN_BYTES} bytes"))),
    }
}

/// Compiles a glob in which `*` does not match `/`.
fn compile_glob(pattern: &str) -> Result<GlobMatcher, FileError> {
    check_length(pattern)?;
    let glob = GlobBuilder::new(pattern).literal_separator(true).empty_alternates(true).build();
    Ok(glob.map_err(|error| FileError::BadPattern(error.to_string()))?.compile_matcher())
}
