//! Compares the workspace as it is now with one of a session's checkpoints.

use std::collections::BTreeSet;
use std::path::PathBuf;
use std::sync::Arc;
use std::time::{Duration, SystemTime};

use grinta_workspace::{Plan, Scan, Skipped};

use super::{Catalogue, Listed, Meter};
use crate::error::Result;
use crate::session::Context;

pub struct Preview {
    pub plan: Plan,
    /// Paths that were changed while no turn ran, so probably by a person.
    pub edited_between_turns: BTreeSet<PathBuf>,
    /// What the checkpoint skipped, and has changed or gone since.
    pub beyond_undoing: Vec<Skipped>,
}

impl Context {
    pub async fn preview(self: &Arc<Self>, catalogue: Catalogue, target: Listed) -> Result<Preview> {
        let context = self.clone();
        let previewed = self.checkpoints.store.with(move |store| {
            if let Err(dropped) = catalogue.require_held(store, &target) {
                return Ok(Err(dropped));
            }
            let meter = Meter::new(&context, "reading the workspace");
            let limits = context.setup.config.checkpoints.limits();
            let scan = Scan { limits, progress: &|done, total| meter.report(done, total), ..Scan::default() };
            let plan = store.plan(context.id(), target.id, &catalogue.later(store, &target), scan)?;
            let edited_between_turns = catalogue.edited_between_turns(store, &target, plan.present.id);
            let time = SystemTime::UNIX_EPOCH + Duration::from_millis(target.time.try_into().unwrap_or_default());
            // The restore reports damage that concerns it.
            let beyond_undoing = store.beyond_undoing(plan.target.id, time).unwrap_or_default();
            Ok(Ok(Preview { plan, edited_between_turns, beyond_undoing }))
        });
        previewed.await?
    }
}
