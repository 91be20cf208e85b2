//! Compares the workspace as it is now with one of a session's checkpoints.

use std::collections::BTreeSet;
use std::path::PathBuf;
use std::sync::Arc;

use grinta_workspace::{Plan, Scan};

use super::{Catalogue, Listed, Meter};
use crate::error::Result;
use crate::session::Context;

pub struct Preview {
    pub plan: Plan,
    /// Paths that were changed while no turn ran, so probably by a person.
    pub edited_between_turns: BTreeSet<PathBuf>,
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
            Ok(Ok(Preview { plan, edited_between_turns }))
        });
        previewed.await?
    }
}
