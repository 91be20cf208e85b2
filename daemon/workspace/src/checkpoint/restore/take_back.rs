//! Undoes changes that a restore has made: all of them, or those that belong with a path that it could not change.
//!
//! Files come back from the quarantine, so this needs no more room than the restore has taken.

use std::collections::BTreeMap;
use std::io;
use std::path::{Path, PathBuf};

use super::Restored;
use super::apply::{Direction, Restorer};
use super::journal::Journal;
use crate::checkpoint::companions::{Bond, Families};
use crate::checkpoint::error::Result;
use crate::checkpoint::manifest::is_directory;
use crate::checkpoint::{Change, Progress, Store};

impl Store {
    /// Undoes whichever changes of the pending restore are made, durably. The restore is still pending afterwards.
    pub fn take_back_restore(&self, progress: Progress) -> Result<Restored> {
        let Some(Journal { changes, quarantine, source, .. }) = self.journal()? else { return Ok(Restored::default()) };
        let changes: Vec<_> = changes.into_iter().map(Change::reversed).collect();
        let Restored { failed, .. } = self.restorer_back(&quarantine, source.as_deref())?.run(&changes, progress)?;
        Ok(Restored { quarantine: (!failed.is_empty() && quarantine.exists()).then_some(quarantine), failed })
    }

    /// Undoes the changes to the family of each path in `failed`, and adds its other members to that list.
    pub(super) fn take_back_families(
        &self,
        changes: &[Change],
        quarantine: &Path,
        source: Option<&Path>,
        failed: &mut Vec<(PathBuf, io::Error)>,
    ) -> Result<()> {
        let root = self.open_root()?;
        let mut families = Families::new(self, &root, changes);
        let mut errors: BTreeMap<_, _> = failed.drain(..).collect();
        let mut causes = BTreeMap::new();
        for change in changes.iter().filter(|change| errors.contains_key(&change.path)) {
            for member in families.take(&change.path, (!change.is_directory()).then_some(Bond::Likely)) {
                causes.entry(member).or_insert(&change.path);
            }
        }

        let mut undoing = Vec::new();
        for change in changes {
            let is_above_member = || {
                let next = causes.range(change.path.as_path()..).next();
                next.is_some_and(|(member, _)| member.starts_with(&change.path))
            };
            if change.path.ancestors().any(|path| causes.contains_key(path)) {
                undoing.push(change.clone().reversed());
            } else if is_directory(&change.after) && is_above_member() {
                // It keeps its new mode, and is only opened up meanwhile.
                undoing.push(Change { before: change.after.clone(), ..change.clone() });
            }
        }
        let stuck = self.restorer_back(quarantine, source)?.run(&undoing, &|_, _| {})?.failed;

        for (path, error) in stuck {
            let trouble =
                format!("it may not match the files that it belongs with, and could not be put back: {error}");
            errors.entry(path).or_insert_with(|| io::Error::other(trouble));
        }
        for (member, cause) in causes {
            let reason = || io::Error::other(format!("belongs with {}", cause.display()));
            errors.entry(member.to_owned()).or_insert_with(reason);
        }
        failed.extend(errors);
        Ok(())
    }

    /// What a restore took from `source`, an earlier quarantine, goes back there.
    fn restorer_back<'a>(&'a self, quarantine: &'a Path, source: Option<&'a Path>) -> Result<Restorer<'a>> {
        Restorer::new(self, Direction::Back, source.unwrap_or(quarantine), Some(quarantine))
    }
}
