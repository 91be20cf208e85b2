//! Compares the workspace as it is now with one of a session's checkpoints.

use std::collections::BTreeSet;
use std::path::PathBuf;
use std::sync::Arc;
use std::time::{Duration, SystemTime};

use grinta_workspace::{Change, Plan, Scan, Skipped, Store};

use super::{Catalogue, Listed, Meter, Recorder};
use crate::error::Result;

pub struct Preview {
    pub plan: Plan,
    /// Paths that were changed while no turn ran, so probably by a person.
    pub edited_between_turns: BTreeSet<PathBuf>,
    /// What the checkpoint skipped, and has changed or gone since.
    pub beyond_undoing: Vec<Skipped>,
}

impl Recorder {
    /// From the present to `target`.
    pub async fn changes_to(self: &Arc<Self>, catalogue: Catalogue, target: Listed) -> Result<Vec<Change>> {
        self.with_plan(catalogue, target, |_, _, _, plan| plan.changes).await
    }

    /// What a rewind would do, with what its user should be warned of.
    pub async fn preview(self: &Arc<Self>, catalogue: Catalogue, target: Listed) -> Result<Preview> {
        let warn = |store: &mut Store, catalogue: &Catalogue, target: &Listed, plan: Plan| {
            let edited_between_turns = catalogue.edited_between_turns(store, target, plan.present.id);
            let time = SystemTime::UNIX_EPOCH + Duration::from_millis(target.time.try_into().unwrap_or_default());
            // The restore reports damage that concerns it.
            let beyond_undoing = store.beyond_undoing(plan.target.id, time).unwrap_or_default();
            Preview { plan, edited_between_turns, beyond_undoing }
        };
        self.with_plan(catalogue, target, warn).await
    }

    /// Keeps the store from the plan until `then` has run, so that nothing is pruned in between.
    async fn with_plan<T: Send + 'static>(
        self: &Arc<Self>,
        catalogue: Catalogue,
        target: Listed,
        then: fn(&mut Store, &Catalogue, &Listed, Plan) -> T,
    ) -> Result<T> {
        let recorder = self.clone();
        let planned = self.store.with(move |store| {
            if let Err(dropped) = catalogue.require_held(store, &target) {
                return Ok(Err(dropped));
            }
            let meter = Meter::new(&recorder.reporter, "reading the workspace");
            let limits = recorder.settings.limits();
            let scan = Scan { limits, progress: &|done, total| meter.report(done, total), ..Scan::default() };
            let plan = store.plan(recorder.reporter.session(), target.id, &catalogue.later(store, &target), scan)?;
            Ok(Ok(then(store, &catalogue, &target, plan)))
        });
        planned.await?
    }
}
