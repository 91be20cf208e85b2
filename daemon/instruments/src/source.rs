//! Reads the source files that a debugger or a language server names.

use std::path::Path;

use crate::Error;

/// A larger file is neither sent to a server nor quoted.
const MAX_SOURCE_BYTES: u64 = 8 << 20;

/// Reads a file as text, without its byte order mark.
pub(crate) async fn read(path: &Path) -> Result<String, Error> {
    let path = path.to_owned();
    crate::blocking(move || read_blocking(&path)).await
}

fn read_blocking(path: &Path) -> Result<String, Error> {
    let unreadable = |cause: &dyn std::fmt::Display| Error::failed(format!("cannot read {}: {cause}", path.display()));
    let metadata = std::fs::metadata(path).map_err(|error| unreadable(&error))?;
    if !metadata.is_file() {
        return Err(unreadable(&"it is not a regular file"));
    }
    if metadata.len() > MAX_SOURCE_BYTES {
        return Err(unreadable(&format_args!("it is over the limit of {} MiB", MAX_SOURCE_BYTES >> 20)));
    }
    let bytes = std::fs::read(path).map_err(|error| unreadable(&error))?;
    Ok(String::from_utf8_lossy(&bytes).trim_start_matches('\u{feff}').to_owned())
}
