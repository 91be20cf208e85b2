//! Compares the workspace as it is now with one of a session's checkpoints, for a diff or for a rewind.
//!
//! Invariant: the store is kept from the check that the checkpoint is held until the plan is made, so retention cannot
//! come between the two.

use std::collections::BTreeSet;
use std::path::PathBuf;
use std::sync::Arc;

use grinta_engine::event::Snapshot;
use grinta_workspace::{Plan, Rank, Scan, Store, StoreError, Target};

use super::{Baselines, Catalogue, Listed, Meter, Recorder};
use crate::clock;
use crate::error::{Error, Result};

/// What a rewind of the files would do, and what its user should know beside.
pub struct Preview {
    pub plan: Plan,
    /// The paths that were changed while no turn ran, so probably by a person.
    pub edited_between_turns: BTreeSet<PathBuf>,
    /// Why the rewind would be refused as the disks are now.
    pub refusal: Option<StoreError>,
}

impl Recorder {
    /// Plans the way from the present to `target`. Nothing is written.
    pub async fn plan(self: &Arc<Self>, catalogue: &Arc<Catalogue>, target: &Listed) -> Result<Plan> {
        self.towards(catalogue, target, |_, store, target, scan| store.plan(target, scan)).await
    }

    /// Says what a rewind of the files to `target` would do. Nothing is written.
    pub async fn preview(self: &Arc<Self>, catalogue: &Arc<Catalogue>, target: &Listed) -> Result<Preview> {
        let quarantine = self.quarantine(catalogue.next_number());
        let history = catalogue.clone();
        let number = target.event.number;
        let preview = move |_: &Self, store: &mut Store, target: Target, scan: Scan| {
            let plan = store.plan(target, scan)?;
            let refusal = store.require_room_in_quarantine(&plan.changes, &quarantine).err();
            let edited_between_turns = history.edited_between_turns(store, number, plan.present.id);
            Ok(Preview { plan, edited_between_turns, refusal })
        };
        self.towards(catalogue, target, preview).await
    }

    /// Takes the checkpoint that undoes a rewind of the files to `target`, and plans the rewind from there.
    pub async fn prepare_rewind(
        self: &Arc<Self>,
        catalogue: &Arc<Catalogue>,
        target: &Listed,
        baselines: Baselines,
    ) -> Result<(Preview, Snapshot)> {
        let quarantine = self.quarantine(catalogue.next_number());
        let history = catalogue.clone();
        let number = target.event.number;
        let prepare = move |recorder: &Self, store: &mut Store, target: Target, scan: Scan| {
            let plan =
                store.prepare_restore(target, recorder.claim(baselines, Rank::BeforeRewind), &quarantine, scan)?;
            let present = baselines.snapshot(store, plan.present.id);
            let edited_between_turns = history.edited_between_turns(store, number, plan.present.id);
            Ok((Preview { plan, edited_between_turns, refusal: None }, present))
        };
        self.towards(catalogue, target, prepare).await
    }

    /// Takes the checkpoint that undoes a rewind of the conversation alone to `target`.
    pub async fn save_present(
        self: &Arc<Self>,
        catalogue: &Arc<Catalogue>,
        target: &Listed,
        baselines: Baselines,
    ) -> Result<Snapshot> {
        let save = move |recorder: &Self, store: &mut Store, _: Target, scan: Scan| {
            let present = store.take_as_room_allows(recorder.claim(baselines, Rank::BeforeRewind), scan)?;
            Ok(baselines.snapshot(store, present.id))
        };
        self.towards(catalogue, target, save).await
    }

    /// Returns the quarantine of the rewind that the checkpoint numbered `undo` was taken before.
    pub fn quarantine(&self, undo: u64) -> PathBuf {
        self.store.layout.quarantine().join(format!("rewind-{}-{undo}", self.reporter.session()))
    }

    /// Runs `work` on the store, with `listed` as its target, unless retention has dropped that checkpoint.
    async fn towards<T: Send + 'static>(
        self: &Arc<Self>,
        catalogue: &Arc<Catalogue>,
        listed: &Listed,
        work: impl FnOnce(&Self, &mut Store, Target, Scan) -> std::result::Result<T, StoreError> + Send + 'static,
    ) -> Result<T> {
        let recorder = self.clone();
        let number = listed.event.number;
        let id = listed.id;
        let time = clock::system_time(listed.time);
        let later = catalogue.ids_after(number);
        let quarantine = self.quarantine(number);

        let done = self.store.with(move |store| {
            let owner = recorder.reporter.session().as_str();
            if !store.holds(owner, id) {
                return Ok(None);
            }
            let target = Target { owner, id, time, later: &later, quarantine: Some(&quarantine) };
            let meter = Meter::new(&recorder.reporter, "reading the workspace");
            let limits = recorder.config.limits();
            let scan = Scan { limits, progress: &|done, total| meter.report(done, total), ..Scan::default() };
            work(&recorder, store, target, scan).map(Some)
        });
        done.await.map_err(Error::from)?.ok_or_else(|| catalogue.dropped(number))
    }
}
