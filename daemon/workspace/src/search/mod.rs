//! Finding files by name and by content. Neither follows a symlink or enters an ignored directory,
//! unless the search starts there. Both end soon after they are cancelled.

mod glob;
mod grep;
mod inventory;
mod names;
mod pattern;
mod skim;
mod walk;

use globset::{GlobBuilder, GlobSet};
pub use grep::{GrepOutput, GrepQuery};
pub use inventory::Inventory;

use crate::FileError;

/// A longer pattern is refused.
const MAX_PATTERN_BYTES: usize = 16 << 10;

/// A search asks this between short stretches of work, and ends with [`FileError::Cancelled`] once it says yes.
pub type IsCancelled<'a> = &'a (dyn Fn() -> bool + Sync);

fn check_length(pattern: &str) -> Result<(), FileError> {
    match pattern.len() {
        0 => Err(FileError::BadPattern("it is empty".into())),
        1..=MAX_PATTERN_BYTES => Ok(()),
        _ => Err(FileError::BadPattern(format!("it is longer than {MAX_PATTERN_BYTES} bytes"))),
    }
}

/// Compiles a glob in which `*` does not match `/`.
///
/// Web frameworks have names such as `[slug]` and `[...rest].tsx`, so brackets also match themselves.
fn compile_glob(pattern: &str) -> Result<GlobSet, FileError> {
    check_length(pattern)?;
    let parse = |pattern: &str| GlobBuilder::new(pattern).literal_separator(true).empty_alternates(true).build();

    let mut readings = Vec::new();
    if pattern.contains('[') {
        readings.extend(parse(&pattern.replace('[', r"\[")));
    }
    match parse(pattern) {
        Ok(glob) => readings.push(glob),
        Err(error) if readings.is_empty() => return Err(FileError::BadPattern(error.to_string())),
        // A name such as `[post-id]` is not a valid character class.
        Err(_) => {}
    }
    GlobSet::new(readings).map_err(|error| FileError::BadPattern(error.to_string()))
}
