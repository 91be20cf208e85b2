//! Gives a new session its worktree: at once, or for a queued task, the wish that its first turn carries out.

use std::path::{Path, PathBuf};

use grinta_engine::task::WorktreeWish;

use super::{NewSession, Service};
use crate::blocking;
use crate::error::{Error, Result};
use crate::project::repository_of;
use crate::registry::Status;
use crate::session::Handle;
use crate::setup::{self, Prepared, Setup};
use crate::worktree::default_branch;

impl Service {
    /// Returns the session that `prepared` is, with a worktree.
    pub(super) async fn with_worktree(
        &self,
        handle: &Handle,
        request: &mut NewSession,
        prepared: Prepared,
    ) -> Result<Prepared> {
        let wish = self.wish(handle, request, &prepared).await?;
        request.options.origin = Some(PathBuf::from(&prepared.spec.workspace));

        let mut prepared = if prepared.spec.queue.is_some() && request.command.is_none() {
            let wish = handle.confirm_wish(&prepared.spec, wish, &request.environment).await?;
            let mut prepared = prepared;
            let setup = Setup { origin: request.options.origin.clone(), ..Setup::of(&prepared.spec)? };
            prepared.spec.setup = setup.stored();
            prepared.spec.deferred_worktree = Some(wish);
            prepared
        } else {
            let checkout = handle.make_worktree(&prepared.spec, &wish, &request.environment).await?;
            request.workspace = checkout.workspace.to_string_lossy().into_owned();
            let mut prepared = request.prepare(false).await?;
            prepared.spec.worktree = Some(checkout.worktree);
            prepared.notices.extend(checkout.notices);
            prepared
        };
        // A plain command is never run twice, so it could not be retried after a failed set-up.
        prepared.spec.prepares = request.command.is_none();
        Ok(prepared)
    }

    async fn wish(&self, handle: &Handle, request: &NewSession, prepared: &Prepared) -> Result<WorktreeWish> {
        let task = &request.options.task;
        let config = Setup::of(&prepared.spec)?.config;
        let workspace = PathBuf::from(&prepared.spec.workspace);
        let environment = prepared.environment.clone();
        let prompt = request.prompt.clone();
        // A branch is pushed and listed, so no secret of the prompt may get into its name.
        let mask = move || setup::masker(&config, &workspace, &environment).mask(&prompt).into_owned();
        let prompt = blocking::run_in(&prepared.spec.workspace, mask).await;

        if let Some(branch) = &task.branch {
            self.require_unpromised(branch, &prepared.spec.workspace).await?;
        }
        let default_branch = default_branch(handle.id(), request.name.as_deref(), &prompt);
        Ok(WorktreeWish { base: task.base.clone(), branch: task.branch.clone(), default_branch })
    }

    /// Fails if a task that waits is to make, in the repository of `workspace`, a branch that rules this one out.
    async fn require_unpromised(&self, branch: &str, workspace: &str) -> Result<()> {
        for entry in self.shared.registry.all().await {
            if let Status::Open(view) = entry.status()
                && let Some(promised) = view.summary.wanted_branch.as_deref()
                && (Path::new(promised).starts_with(branch) || Path::new(branch).starts_with(promised))
                && share_repository(workspace, &view.summary.workspace).await
            {
                let id = entry.id();
                let clash =
                    if promised == branch { "is taken by".to_owned() } else { format!("clashes with {promised} of") };
                let hint = format!("choose another `--branch`, or drop that session with `grinta rm --force {id}`");
                return Err(Error::invalid(
                    format!("the branch {branch} {clash} session {id}, which has yet to make it"),
                    hint,
                ));
            }
        }
        Ok(())
    }
}

async fn share_repository(one: &str, other: &str) -> bool {
    let [one, other] = [one, other].map(PathBuf::from);
    blocking::run(move || repository_of(&one) == repository_of(&other)).await
}
