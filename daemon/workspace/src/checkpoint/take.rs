//! Takes checkpoints: by walking the whole workspace, or by looking only where a watch saw changes.

use std::collections::BTreeSet;
use std::mem;
use std::path::PathBuf;

use super::error::{Result, StoreError};
use super::manifest::Manifest;
use super::pack::Kind;
use super::scan::{Cache, Limits, Saver, Scan, Skips, Survey, Surveyor, Watch};
use super::{Checkpoint, CheckpointId, Claim, Store};
use crate::directory::Directory;

/// A workspace with no more entries is walked so quickly that it is not worth an inotify instance.
const MAX_UNWATCHED_ENTRIES: u64 = 100;
/// How many ignored files stay in a session's checkpoints after the one taken before their edit.
const MAX_CARRIED_EXTRAS: usize = 1000;

#[derive(Default)]
pub(super) enum Watching {
    #[default]
    Off,
    On(Box<Watch>),
    /// It was tried, and is not tried again before [`Store::unwatch`].
    Impossible,
}

/// One checkpoint in the making.
struct Order<'a> {
    root: Directory,
    claim: Option<Claim<'a>>,
    scan: Scan<'a>,
    /// Paths to which the ignore rules do not apply.
    unignored: &'a BTreeSet<PathBuf>,
}

impl Store {
    /// Walks the workspace and saves it as it is now. It is on disk when this returns.
    pub fn take(&mut self, claim: Claim, scan: Scan) -> Result<Checkpoint> {
        self.unwatch();
        let also = [scan.also, &self.carried_extras(claim.owner)].concat();
        self.walk(Some(claim), Scan { also: &also, ..scan }, &BTreeSet::new())
    }

    /// Like [`Self::take`], and watches the workspace from then on, so that the next call costs only
    /// what has changed. Whenever the watch cannot vouch for the rest, the workspace is walked.
    pub fn take_watched(&mut self, claim: Claim, scan: Scan) -> Result<Checkpoint> {
        let also = [scan.also, &self.carried_extras(claim.owner)].concat();
        let unignored = BTreeSet::new();
        let order = self.order(Some(claim), Scan { also: &also, ..scan }, &unignored)?;
        // It is put back only after a success, since a failure loses the events that were read.
        if let Watching::On(_) = self.watching
            && let Watching::On(watch) = mem::take(&mut self.watching)
            && let Some(checkpoint) = self.update(&order, watch)?
        {
            return Ok(checkpoint);
        }

        let mut watch = None;
        if let Watching::Off = self.watching {
            let few = Limits { files: MAX_UNWATCHED_ENTRIES.min(scan.limits.files), ..scan.limits };
            if let Some(mut survey) = self.survey(&order, few, None).ok().filter(|survey| !survey.is_cut) {
                return self.save(&order, &mut survey, &mut Skips::new());
            }
            watch = Watch::start(&self.root, &order.root, scan.limits);
        }
        let mut survey = self.survey(&order, scan.limits, watch.as_ref())?;
        let mut skips = Skips::new();
        let checkpoint = self.save(&order, &mut survey, &mut skips)?;
        let watch = watch.and_then(|watch| Box::new(watch).adopt(survey, skips));
        self.watching = watch.map_or(Watching::Impossible, Watching::On);
        Ok(checkpoint)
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

    /// The ignored files that `owner` has edited, which its later checkpoints go on holding.
    pub(super) fn carried_extras(&self, owner: &str) -> Vec<PathBuf> {
        let latest = self.ledger.of(owner).last().and_then(|held| Manifest::load(&self.pack, held.id.0).ok());
        let extras = latest.into_iter().flat_map(|latest| latest.extras.into_keys());
        extras.take(MAX_CARRIED_EXTRAS).map(Into::into).collect()
    }

    /// A watch is neither used nor disturbed.
    pub(super) fn walk(
        &mut self,
        claim: Option<Claim>,
        scan: Scan,
        unignored: &BTreeSet<PathBuf>,
    ) -> Result<Checkpoint> {
        let order = self.order(claim, scan, unignored)?;
        let mut survey = self.survey(&order, scan.limits, None)?;
        self.save(&order, &mut survey, &mut Skips::new())
    }

    /// `None` if only a walk can tell what the workspace holds.
    fn update(&mut self, order: &Order, mut watch: Box<Watch>) -> Result<Option<Checkpoint>> {
        let Some(mut skips) = watch.catch_up(&order.root, &order.scan) else { return Ok(None) };
        let survey = self.survey(order, order.scan.limits, Some(&watch)).ok();
        // A write to a hard link changes its other names too, and they get no event.
        let Some(mut survey) = survey.filter(|survey| !survey.is_cut && !survey.has_hard_links()) else {
            return Ok(None);
        };
        let checkpoint = match self.save(order, &mut survey, &mut skips) {
            Err(StoreError::Corrupt(_)) => {
                self.forget_corrupt();
                return Ok(None);
            }
            saved => saved?,
        };
        self.watching = watch.adopt(survey, skips).map_or(Watching::Off, Watching::On);
        Ok(Some(checkpoint))
    }

    fn order<'a>(
        &mut self,
        claim: Option<Claim<'a>>,
        scan: Scan<'a>,
        unignored: &'a BTreeSet<PathBuf>,
    ) -> Result<Order<'a>> {
        self.forget_corrupt();
        Ok(Order { root: self.open_root()?, claim, scan, unignored })
    }

    /// A stamp vouches for a whole file and a watch for whole trees, which may hold what was corrupt.
    fn forget_corrupt(&mut self) {
        if self.pack.forget_corrupt() {
            self.stamps.replace(Cache::default(), 0);
            self.unwatch();
        }
    }

    fn survey(&self, order: &Order, limits: Limits, watch: Option<&Watch>) -> Result<Survey> {
        let Self { root: path, state, pack, .. } = self;
        let (scan, cache) = (Scan { limits, ..order.scan }, self.stamps.cache());
        Surveyor { root: &order.root, path, state, scan, unignored: order.unignored, cache, pack, watch }.run()
    }

    /// `skips` are the skipped paths that the survey did not look at, and become all of them.
    fn save(&mut self, order: &Order, survey: &mut Survey, skips: &mut Skips) -> Result<Checkpoint> {
        let Self { root: path, ledger, pack, .. } = self;
        let files_read = survey.unread().count() as u64;
        let (id, manifest, entry) = pack.append(|batch| {
            let manifest = Saver { root: &order.root, path, scan: order.scan, batch }.run(survey, skips)?;
            let id = CheckpointId(batch.encode(Kind::Manifest, &manifest)?);
            let entry = order.claim.and_then(|claim| ledger.entry_for(claim, id));
            entry.as_ref().map(|entry| batch.encode(Kind::LedgerEntry, entry)).transpose()?;
            Ok((id, manifest, entry))
        })?;

        if let Some(entry) = entry {
            self.ledger.apply(entry);
        }
        if order.claim.is_none() {
            self.glimpse = Some(id);
            self.may_hold_garbage = true;
        }
        let learnt = mem::take(&mut survey.cache);
        self.walks += u64::from(survey.is_whole);
        if survey.is_whole {
            self.stamps.replace(learnt, files_read);
        } else {
            self.stamps.add(learnt, files_read);
        }
        Ok(Checkpoint::new(id, manifest))
    }
}
