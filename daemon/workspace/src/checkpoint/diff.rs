//! One change as a patch in git's format.

use std::io::Read;
use std::os::unix::ffi::OsStrExt;
use std::path::Path;

use bstr::ByteSlice;

use super::error::Result;
use super::manifest::{Node, content_of};
use super::{Change, Store};
use crate::Filter;
use crate::files::text::is_binary;
use crate::patch::Patch;

/// A larger file is reported as binary, with no lines.
const MAX_DIFFED_BYTES: u64 = 8 << 20;
const REGULAR_MODE: u32 = 0o100_000;
const SYMLINK_MODE: u32 = 0o120_000;

/// One file's change as a patch, with its counts of lines.
#[derive(Clone, Debug, Default)]
pub struct FileDiff {
    /// The patch, in git's format.
    pub patch: Vec<u8>,
    /// How many lines were added.
    pub added: u64,
    /// How many lines were removed.
    pub removed: u64,
    /// Whether the file is binary or too large, so that the patch only names it.
    pub binary: bool,
}

/// A file or symlink as one of the two checkpoints has it.
struct Side {
    mode: u32,
    /// The content, or `None` if it is binary or too large.
    text: Option<Vec<u8>>,
}

impl Store {
    /// Renders a change from a checkpoint to the present as a patch. With no filter, the patch has the exact bytes and
    /// can be applied.
    pub fn diff(&self, change: &Change, filter: Option<Filter>) -> Result<FileDiff> {
        let is_mode_only =
            content_of(&change.before).is_some() && content_of(&change.before) == content_of(&change.after);
        let old = self.side(&change.before, &change.path, is_mode_only)?;
        let mut new = self.side(&change.after, &change.path, is_mode_only)?;
        if let (Some(new), Some(Node::Unsaved { .. })) = (&mut new, &change.after)
            && !is_mode_only
        {
            new.text = self.present_text(&change.path);
        }

        let mut diff = FileDiff::default();
        match (old, new) {
            (None, None) => {}
            // Git writes a change between a file and a symlink as a removal and an addition.
            (Some(old), Some(new)) if (old.mode == SYMLINK_MODE) != (new.mode == SYMLINK_MODE) => {
                diff.append(&change.path, Some(old), None, filter);
                diff.append(&change.path, None, Some(new), filter);
            }
            (old, new) => diff.append(&change.path, old, new, filter),
        }
        Ok(diff)
    }

    /// Loads one side of a change, or `None` if it has no file or symlink. With `mode_only`, no content is read.
    fn side(&self, node: &Option<Node>, path: &Path, mode_only: bool) -> Result<Option<Side>> {
        if let Some(Node::Symlink { target }) = node {
            return Ok(Some(Side { mode: SYMLINK_MODE, text: Some(target.as_bytes().to_vec()) }));
        }
        let Some((content, permissions)) = node.as_ref().and_then(Node::as_file) else { return Ok(None) };

        let mut text = mode_only.then(Vec::new);
        if !mode_only && content.size <= MAX_DIFFED_BYTES && matches!(node, Some(Node::File { .. })) {
            let mut bytes = Vec::new();
            content.stream(&self.pack, path, |chunk| {
                bytes.extend(chunk);
                Ok(())
            })?;
            text = (!is_binary(&bytes)).then_some(bytes);
        }
        Ok(Some(Side { mode: REGULAR_MODE | permissions, text }))
    }

    /// Reads a file from the workspace. Returns `None` if it is binary, too large, or no longer there.
    fn present_text(&self, path: &Path) -> Option<Vec<u8>> {
        let (file, stamp) = self.open_root().ok()?.file_at(path).ok()?;
        if stamp.size > MAX_DIFFED_BYTES {
            return None;
        }
        let mut bytes = Vec::new();
        file.take(stamp.size).read_to_end(&mut bytes).ok()?;
        (!is_binary(&bytes)).then_some(bytes)
    }
}

impl FileDiff {
    /// Adds the patch that turns `old` into `new`.
    fn append(&mut self, path: &Path, old: Option<Side>, new: Option<Side>, filter: Option<Filter>) {
        let [a, b] =
            ["a/", "b/"].map(|side| quoted(side, path)).map(|name| filter.map_or(name.clone(), |filter| filter(&name)));
        let mut header = format!("diff --git {a} {b}\n");
        match (&old, &new) {
            (None, Some(new)) => header += &format!("new file mode {:o}\n", new.mode),
            (Some(old), None) => header += &format!("deleted file mode {:o}\n", old.mode),
            (Some(old), Some(new)) if old.mode != new.mode => {
                header += &format!("old mode {:o}\nnew mode {:o}\n", old.mode, new.mode);
            }
            _ => {}
        }
        self.patch.extend(header.bytes());

        let a = if old.is_some() { a } else { "/dev/null".into() };
        let b = if new.is_some() { b } else { "/dev/null".into() };
        let [Some(old), Some(new)] = [old, new].map(|side| side.map_or(Some(Vec::new()), |side| side.text)) else {
            self.binary = true;
            self.patch.extend(format!("Binary files {a} and {b} differ\n").bytes());
            return;
        };
        // The tab tells `patch` where a name with a space in it ends.
        let [a, b] = [a, b].map(|label| if label.contains(' ') { label + "\t" } else { label });
        let (text, lines) = match filter {
            Some(filter) => {
                let lines = Patch::between([&a, &b], &filter(&old.to_str_lossy()), &filter(&new.to_str_lossy()));
                (lines.text.clone().into_bytes(), lines)
            }
            // Each byte stands as one character, so that text in any encoding comes back exact.
            None => {
                let widen = |bytes: &[u8]| bytes.iter().copied().map(char::from).collect::<String>();
                let [a, b, old, new] = [a.as_bytes(), b.as_bytes(), &old, &new].map(widen);
                let lines = Patch::between([&a, &b], &old, &new);
                (lines.text.chars().map(|character| character as u8).collect(), lines)
            }
        };
        self.patch.extend(text);
        self.added += lines.added as u64;
        self.removed += lines.removed as u64;
    }
}

/// Writes a path as git does: in C's quotes if it has an unusual byte.
fn quoted(prefix: &str, path: &Path) -> String {
    let is_plain = |c: char| !c.is_control() && c != '"' && c != '\\';
    if let Some(path) = path.to_str().filter(|path| path.chars().all(is_plain)) {
        return format!("{prefix}{path}");
    }
    let escape = |&byte: &u8| {
        if byte.is_ascii() && is_plain(byte.into()) { char::from(byte).to_string() } else { format!("\\{byte:03o}") }
    };
    format!("\"{prefix}{}\"", path.as_os_str().as_bytes().iter().map(escape).collect::<String>())
}
