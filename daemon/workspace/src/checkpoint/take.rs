//! Takes checkpoints: by walking the whole workspace, or by looking only where a watch saw changes.

use std::collections::{BTreeMap, BTreeSet};
use std::mem;
use std::path::PathBuf;

use super::error::{Result, StoreError};
use super::manifest::{Extras, Manifest};
use super::pack::{Batch, Kind, RESERVED_DISK_BYTES};
use super::scan::{Cache, Exceptions, Limits, Saver, Scan, Skips, Survey, Surveyor, Watch};
use super::{Checkpoint, CheckpointId, Claim, Store};
use crate::directory::Directory;

/// A workspace with no more entries is walked so quickly that it is not worth an inotify instance.
const MAX_UNWATCHED_ENTRIES: u64 = 100;
/// How many ignored files stay in a session's checkpoints after the one taken before their edit.
const MAX_CARRIED_EXTRAS: usize = 1000;

/// Whether the store is watching its workspace for changes.
#[derive(Default)]
pub(super) enum Watching {
    #[default]
    Off,
    On(Box<Watch>),
    /// A watch was tried and cannot work. It is not tried again before [`Store::unwatch`].
    Impossible,
}

/// How much of what a scan finds is written to the pack.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Saving {
    /// Everything is, as long as that leaves `reserved_bytes` free on the disk.
    Everything { reserved_bytes: u64 },
    /// Only the names, modes and hashes are. A file whose content the pack lacks is marked as unsaved.
    NamesOnly,
    /// Nothing is. The result is as with `NamesOnly`, and lasts in memory until the next such scan.
    Nothing,
}

/// What is wanted of one scan.
#[derive(Clone, Copy)]
pub(super) struct Order<'a> {
    pub claim: Option<Claim<'a>>,
    pub scan: Scan<'a>,
    /// The ignored files that the owner's latest checkpoint holds, and that this one goes on holding.
    pub carried: &'a [PathBuf],
    pub exceptions: &'a Exceptions,
    pub saving: Saving,
}

impl<'a> Order<'a> {
    /// Makes the order for an ordinary checkpoint.
    pub fn usual(claim: Claim<'a>, scan: Scan<'a>, carried: &'a [PathBuf]) -> Self {
        static NONE: Exceptions = Exceptions { held: BTreeSet::new(), permissions: BTreeMap::new() };
        let saving = Saving::Everything { reserved_bytes: RESERVED_DISK_BYTES };
        Self { claim: Some(claim), scan, carried, exceptions: &NONE, saving }
    }
}

/// The workspace as one scan found it.
pub(super) struct Scanned {
    pub id: CheckpointId,
    pub manifest: Manifest,
    pub skips: Skips,
}

impl From<Scanned> for Checkpoint {
    fn from(scanned: Scanned) -> Self {
        Self::new(scanned.id, &scanned.manifest)
    }
}

impl Store {
    /// Walks the workspace and saves it as it is now. It is on disk when this returns.
    pub fn take(&mut self, claim: Claim, scan: Scan) -> Result<Checkpoint> {
        self.unwatch();
        let carried = &self.carried_extras(claim.owner);
        let order = Order::usual(claim, scan, carried);
        self.walk(order).map(Checkpoint::from)
    }

    /// Does what [`Self::take`] does, and watches the workspace from then on, so that the next call costs only what has
    /// changed. Whenever the watch cannot vouch for the rest, the workspace is walked.
    pub fn take_watched(&mut self, claim: Claim, scan: Scan) -> Result<Checkpoint> {
        let carried = &self.carried_extras(claim.owner);
        let order = Order::usual(claim, scan, carried);
        self.forget_corrupt();
        let root = self.open_root()?;

        // The watch is put back only after a success, since a failure loses the events that were read.
        if let Watching::On(_) = self.watching
            && let Watching::On(watch) = mem::take(&mut self.watching)
            && let Some(checkpoint) = self.update(&root, order, watch)?
        {
            return Ok(checkpoint);
        }

        let mut watch = None;
        if let Watching::Off = self.watching {
            let few = Limits { files: MAX_UNWATCHED_ENTRIES.min(scan.limits.files), ..scan.limits };
            let probe = Order { scan: Scan { limits: few, ..scan }, ..order };
            if let Some(mut survey) = self.surveyor(&root, probe, None).run_within_limits() {
                return self.save(&root, order, &mut survey, Skips::new()).map(Checkpoint::from);
            }
            watch = Watch::start(&self.root, &root, scan.limits);
        }
        let mut survey = self.surveyor(&root, order, watch.as_ref()).run()?;
        let Scanned { id, manifest, skips } = self.save(&root, order, &mut survey, Skips::new())?;
        let watch = watch.and_then(|watch| Box::new(watch).adopt(survey, skips));
        self.watching = watch.map_or(Watching::Impossible, Watching::On);
        Ok(Checkpoint::new(id, &manifest))
    }

    /// Does what [`Self::take`] does, but on a nearly full disk it records only the hashes of the new files.
    pub fn take_as_room_allows(&mut self, claim: Claim, scan: Scan) -> Result<Checkpoint> {
        let carried = &self.carried_extras(claim.owner);
        self.walk_as_room_allows(Order::usual(claim, scan, carried)).map(Checkpoint::from)
    }

    /// How many checkpoints have walked the whole workspace since the store was opened.
    pub fn walks(&self) -> u64 {
        self.walks
    }

    /// Ends the watch, so that the next checkpoint walks the workspace.
    pub fn unwatch(&mut self) {
        self.watching = Watching::Off;
    }

    /// Gives back what only a turn needs: the watch, and the memory of the stamps.
    pub fn rest(&mut self) {
        self.unwatch();
        self.stamps.unload();
    }

    /// Lists the ignored files that `owner` has edited, which its later checkpoints go on holding.
    pub(super) fn carried_extras(&self, owner: &str) -> Vec<PathBuf> {
        let latest = self.ledger.of(owner).last().and_then(|held| Manifest::load(&self.pack, held.id.0).ok());
        let extras = latest.into_iter().flat_map(|latest| latest.extras.into_keys());
        extras.take(MAX_CARRIED_EXTRAS).map(Into::into).collect()
    }

    /// Scans the whole workspace. A watch is neither used nor disturbed.
    pub(super) fn walk(&mut self, order: Order) -> Result<Scanned> {
        self.forget_corrupt();
        let root = self.open_root()?;
        let mut survey = self.surveyor(&root, order, None).run()?;
        self.save(&root, order, &mut survey, Skips::new())
    }

    /// Does what [`Self::walk`] does, or saves only names if the disk has no room for that.
    pub(super) fn walk_as_room_allows(&mut self, order: Order) -> Result<Scanned> {
        match self.walk(order) {
            Err(error) if error.is_lack_of_room() => self.walk(Order { saving: Saving::NamesOnly, ..order }),
            walked => walked,
        }
    }

    /// Takes a checkpoint by looking where `watch` saw changes. Returns `None` if only a walk can tell what is there.
    fn update(&mut self, root: &Directory, order: Order, mut watch: Box<Watch>) -> Result<Option<Checkpoint>> {
        let also = order.scan.also.iter().chain(order.carried);
        let Some(skips) = watch.catch_up(root, order.scan.limits, also) else { return Ok(None) };
        let survey = self.surveyor(root, order, Some(&watch)).run_within_limits();
        // A write to a hard link changes its other names too, and they get no event.
        let Some(mut survey) = survey.filter(|survey| !survey.has_hard_links()) else { return Ok(None) };

        let Scanned { id, manifest, skips } = match self.save(root, order, &mut survey, skips) {
            Err(StoreError::Corrupt(_)) => {
                self.forget_corrupt();
                return Ok(None);
            }
            saved => saved?,
        };
        self.watching = watch.adopt(survey, skips).map_or(Watching::Off, Watching::On);
        Ok(Some(Checkpoint::new(id, &manifest)))
    }

    /// Makes the next scan save again whatever was found corrupt. A stamp vouches for a whole file and a watch for
    /// whole trees, so both are dropped.
    fn forget_corrupt(&mut self) {
        if self.pack.forget_corrupt() {
            self.stamps.replace(Cache::default(), 0);
            self.unwatch();
        }
    }

    fn surveyor<'a>(&'a self, root: &'a Directory, order: Order<'a>, watch: Option<&'a Watch>) -> Surveyor<'a> {
        let Self { root: path, state, pack, .. } = self;
        let Order { scan, exceptions, .. } = order;
        Surveyor { root, path, state, scan, exceptions, cache: self.stamps.cache(), pack, watch }
    }

    /// Saves what a survey found, and records the claim. `skips` are the skipped paths that the survey did not look at.
    fn save(&mut self, root: &Directory, order: Order, survey: &mut Survey, mut skips: Skips) -> Result<Scanned> {
        let Self { root: path, ledger, pack, .. } = self;
        let Order { claim, scan, carried, exceptions, saving } = order;
        let files_read = survey.unread().count() as u64;

        let fill = |batch: &Batch| {
            let saves_content = matches!(saving, Saving::Everything { .. });
            let saver = Saver { root, path, scan, carried, exceptions, saves_content, batch };
            let manifest = saver.run(survey, &mut skips)?;
            let id = CheckpointId(batch.encode(Kind::Manifest, &manifest)?);
            let entry = claim.and_then(|claim| ledger.entry_for(claim, id, originals(&manifest, order)));
            if let Some(entry) = &entry {
                batch.encode(Kind::LedgerEntry, entry)?;
            }
            Ok((id, manifest, entry))
        };
        let (id, manifest, entry) = match saving {
            Saving::Everything { reserved_bytes } => pack.append(reserved_bytes, fill)?,
            Saving::NamesOnly => pack.append(0, fill)?,
            Saving::Nothing => pack.sketch(fill)?,
        };

        if let Some(entry) = entry {
            self.ledger.apply(entry);
        }
        self.may_hold_garbage |= claim.is_none() && saving != Saving::Nothing;
        let learnt = mem::take(&mut survey.cache);
        if survey.is_whole {
            self.walks += 1;
            self.stamps.replace(learnt, files_read);
        } else {
            self.stamps.add(learnt, files_read);
        }
        Ok(Scanned { id, manifest, skips })
    }
}

/// Picks the ignored files that this checkpoint holds for the first time, because a file tool is about to change them.
fn originals(manifest: &Manifest, order: Order) -> Extras {
    let new = order.scan.also.iter().filter(|path| !order.carried.contains(path));
    let held = new.filter_map(|path| manifest.extras.get_key_value(path.as_os_str()));
    held.map(|(path, node)| (path.clone(), node.clone())).collect()
}
