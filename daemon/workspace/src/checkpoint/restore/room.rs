//! Checks that the disks have room for a restore, so that it does not begin only to stop half way.

use std::collections::HashMap;
use std::path::Path;

use rustix::fs::statvfs;
use rustix::io::Errno;

use crate::checkpoint::error::{Result, StoreError};
use crate::checkpoint::manifest::{Node, content_of};
use crate::checkpoint::{Change, Store};
use crate::directory::{Stamp, free_bytes};
use crate::linux::MountId;
use crate::scope::split;

/// A file takes whole blocks of about this size.
const BLOCK_BYTES: u64 = 4096;
/// Copies in a quarantine leave this much free for the sessions' journals, which lie on the same disk.
const QUARANTINE_MARGIN_BYTES: u64 = 1 << 20;

/// Finds which mount holds each path of a workspace, asking once for each directory.
struct Mounts<'a> {
    root: &'a Path,
    known: HashMap<&'a Path, Option<MountId>>,
}

impl<'a> Mounts<'a> {
    fn of(&mut self, path: &'a Path) -> Option<MountId> {
        let (parent, _) = split(path);
        *self.known.entry(parent).or_insert_with(|| MountId::of(&self.root.join(parent)))
    }
}

impl Store {
    /// Fails unless `quarantine` has room for what `changes` would move there from other mounts. Returns how much that is.
    pub fn require_room_in_quarantine(&self, changes: &[Change], quarantine: &Path) -> Result<u64> {
        let quarantine_mount = MountId::of(quarantine);
        let mut mounts = Mounts { root: &self.root, known: HashMap::new() };
        let mut needed_bytes = 0;
        for change in changes {
            if let Some(displaced) = content_of(&change.before)
                && Some(displaced) != content_of(&change.after)
                && mounts.of(&change.path) != quarantine_mount
            {
                needed_bytes += displaced.size.next_multiple_of(BLOCK_BYTES);
            }
        }
        if needed_bytes == 0 {
            return Ok(0);
        }

        let existing = quarantine.ancestors().find(|path| path.exists()).unwrap_or(quarantine);
        let free_bytes = free_bytes(statvfs(existing));
        needed_bytes += QUARANTINE_MARGIN_BYTES;
        if needed_bytes > free_bytes {
            return Err(StoreError::QuarantineTooSmall { quarantine: existing.to_owned(), needed_bytes, free_bytes });
        }
        Ok(needed_bytes)
    }

    /// Fails as a full disk does unless the workspace has room for the files that `changes` have yet to write. A file
    /// that has its wanted size already is not counted, so the estimate errs on the side of trying.
    pub(super) fn require_room_in_workspace(&self, changes: &[Change], quarantine: &Path) -> Result<()> {
        let workspace_mount = MountId::of(&self.root);
        let moving_frees_room = MountId::of(quarantine) != workspace_mount;
        let mut mounts = Mounts { root: &self.root, known: HashMap::new() };
        let mut needed_bytes: u64 = 0;
        let mut available_bytes = free_bytes(statvfs(&self.root));

        for change in changes.iter().filter(|change| mounts.of(&change.path) == workspace_mount) {
            let present_bytes = Stamp::at(&self.root.join(&change.path)).map(|stamp| stamp.size);
            match change.after {
                Some(Node::File { content, .. }) if present_bytes == Some(content.size) => continue,
                Some(Node::File { content, .. }) => needed_bytes += content.size,
                _ => {}
            }
            if moving_frees_room && content_of(&change.before).is_some() {
                available_bytes =
                    available_bytes.saturating_add(present_bytes.unwrap_or(0).next_multiple_of(BLOCK_BYTES));
            }
        }
        if needed_bytes > available_bytes {
            return Err(StoreError::Io { path: self.root.clone(), source: Errno::NOSPC.into() });
        }
        Ok(())
    }
}
