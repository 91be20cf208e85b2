//! Unified diffs.

use std::time::Duration;

use similar::{DiffTag, TextDiff};

/// How long to search for the shortest diff. After that, the diff is still right but may be longer.
const MINIMAL_DIFF_TIME: Duration = Duration::from_secs(1);

/// A unified diff of one file.
pub(crate) struct Patch {
    /// The `---` and `+++` lines and the hunks. It is empty if no line differs.
    pub text: String,
    pub added: usize,
    pub removed: usize,
}

impl Patch {
    /// Compares two texts line by line. `labels` are the names for the `---` and `+++` lines.
    pub fn between(labels: [&str; 2], before: &str, after: &str) -> Self {
        // Only a line feed ends a line for `patch` and git, while `diff_lines` also splits at CR.
        let before: Vec<_> = before.split_inclusive('\n').collect();
        let after: Vec<_> = after.split_inclusive('\n').collect();
        let diff =
            TextDiff::configure().timeout(MINIMAL_DIFF_TIME).newline_terminated(true).diff_slices(&before, &after);
        let text = diff.unified_diff().header(labels[0], labels[1]).to_string();
        let changes = diff.ops().iter().filter(|op| op.tag() != DiffTag::Equal);
        Self {
            text,
            added: changes.clone().map(|op| op.new_range().len()).sum(),
            removed: changes.map(|op| op.old_range().len()).sum(),
        }
    }
}
