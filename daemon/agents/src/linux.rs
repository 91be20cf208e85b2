//! What this crate knows of Linux.

use std::path::Path;

/// Whether some process has this id. It serves only to end a wait, and never as proof or to choose whom to signal.
pub(crate) fn process_exists(pid: u32) -> bool {
    Path::new("/proc").join(pid.to_string()).exists()
}
