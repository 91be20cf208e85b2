//! Taking up the commands and jobs that an earlier daemon left running.

use std::collections::BTreeMap;

use futures::future::join_all;
use grinta_engine::{CallId, Input};
use runner_core::Lineage;

use super::Actor;
use crate::config::Running;
use crate::processes::STOP_GRACE;
use crate::{clock, tools};

impl Actor {
    /// Says whether the session goes on with its processes. If not, nothing has been decided, and
    /// they are all still there to be reaped.
    pub(super) async fn adopt(&mut self) -> bool {
        let context = self.context.clone();
        let after_crash = context.setup.config.recovery.running == Running::Adopt && context.launcher.has_processes();
        if !self.session.is_adoptable(clock::now(), after_crash) {
            return false;
        }
        if context.setup.agent.is_some() {
            return self.adopt_agent().await;
        }
        let Some(mut trees) = attach_all(&context).await else { return false };
        let started = self.session.actions().iter().filter(|(_, open)| open.is_started());
        let calls = started.map(|(&action, open)| Some((action, open.call.clone(), trees.remove(&action)?)));
        let Some(calls) = calls.collect::<Option<Vec<_>>>() else { return false };

        let commands: BTreeMap<_, _> = self.session.summary().jobs.into_iter().collect();
        let (jobs, spent): (Vec<_>, Vec<_>) = trees.into_iter().partition(|(job, _)| commands.contains_key(job));
        if !stop_all(spent.into_iter().map(|(_, tree)| tree)).await {
            return false;
        }
        self.tell(Input::Adopted {
            jobs: jobs.iter().map(|(job, _)| *job).chain(calls.iter().map(|call| call.0)).collect(),
        });
        for (job, tree) in jobs {
            tools::resume_job(&context.tools, job, commands[&job].clone(), tree);
        }
        for (action, call, tree) in calls {
            let call = self.open_call(action, call.arguments);
            self.spawn(async move { Input::CallReturned { action, result: tools::resume_call(call, tree).await } });
        }
        true
    }
}

/// The trees of shell calls, by action. The rest are helpers, which are stopped and start again on use.
async fn attach_all(context: &super::Context) -> Option<BTreeMap<CallId, Lineage>> {
    let supervisor = &context.handle.shared.supervisor;
    let (mut calls, mut helpers) = (BTreeMap::new(), Vec::new());
    for inherited in supervisor.inherited().remove(context.id().as_str()).unwrap_or_default() {
        let tree = supervisor.adopt(inherited.id).await.ok()?;
        match tools::call_of(&inherited.label) {
            Some(action) => drop(calls.insert(action, tree)),
            None => helpers.push(tree),
        }
    }
    // A damaged record may be this session's, and cannot be adopted.
    (!supervisor.has_inherited(context.id()) && stop_all(helpers).await).then_some(calls)
}

async fn stop_all(trees: impl IntoIterator<Item = Lineage>) -> bool {
    join_all(trees.into_iter().map(|tree| async move { tree.stop(STOP_GRACE).await.is_ok() }))
        .await
        .into_iter()
        .all(|gone| gone)
}
