//! Following a workspace that has been moved.
//!
//! Invariant: the checkpoints are in the new workspace's store before the journal names that workspace, and leave the
//! old store only afterwards. So a crash at any point loses none, and the request can be repeated.

use std::fs;
use std::path::{Path, PathBuf};

use grinta_engine::{Input, Spec};
use runner_core::crash::{self, Chore};

use super::{Actor, Context, Handle};
use crate::error::{Error, Kind, Result};
use crate::{blocking, checkpoints, logging, setup};

/// Where a session stood when its checkpoints were copied.
#[derive(Clone, PartialEq)]
struct Standing {
    workspace: PathBuf,
    /// How many checkpoints it had taken.
    checkpoints: u64,
}

impl Handle {
    /// Makes `directory` the workspace of a session that is at rest.
    pub async fn move_to(&self, directory: String) -> Result<()> {
        let to = blocking::run_in(directory.clone(), move || setup::canonical_workspace(&directory)).await?;
        if Path::new(&self.view().await?.summary.workspace) == to {
            return Ok(());
        }
        // Its helpers run in the old workspace, and start again on use.
        self.ask(Actor::yield_workspace).await?;
        self.wait_until(|view| !view.summary.proving).await?;
        let before = self.ask(|actor| actor.standing()).await?;

        // The new parts are made from the new workspace's files, for which the actor must not wait.
        let (context, spec) = self.ask(|actor| Ok((actor.context.clone(), Spec::clone(actor.session.spec())))).await?;
        let spec = Spec { workspace: to.to_string_lossy().into_owned(), ..spec };
        let context = blocking::run_in(&to, move || context.rebuilt(&spec)).await?;

        let from = before.workspace.clone();
        self.shared.stores.copy_session(&from, &to, self.id()).await?;
        crash::chore(Chore::CheckpointsCopied);
        self.ask_durably(move |actor| actor.move_to(context, &before)).await?;
        crash::chore(Chore::WorkspaceFollowed);

        let old_store = self.shared.stores.of(&from);
        let id = self.id().clone();
        if let Err(error) = old_store.with(move |store| store.release(&id)).await {
            tracing::warn!(session = self.id().as_str(), %error, "CHECKPOINTS_NOT_PRUNED");
        }
        checkpoints::tidy(old_store).await;
        Ok(())
    }
}

impl Actor {
    fn standing(&self) -> Result<Standing> {
        self.require_unused()?;
        Ok(Standing { workspace: self.context.workspace.clone(), checkpoints: self.session.checkpoints().count })
    }

    fn move_to(&mut self, context: Context, copied: &Standing) -> Result<()> {
        self.require_journal()?;
        self.require_disk()?;
        if self.standing()? != *copied {
            let message = format!("session {} did some work while it was being moved", self.handle.id());
            return Err(Error::new(Kind::WrongState, message).hint("try again"));
        }
        let workspace = context.workspace.to_string_lossy().into_owned();
        self.decide(Input::Move(workspace))?;
        self.replace_context(context);
        Ok(())
    }

    /// Has the session work with other parts from now on, which may be for another workspace.
    pub(super) fn replace_context(&mut self, context: Context) {
        let workspace = context.workspace.to_string_lossy().into_owned();
        let old = std::mem::replace(&mut self.context, context.into());
        if old.workspace == self.context.workspace {
            return;
        }

        // The log goes along, so that it is found in one piece and removed with the session.
        let layout = &self.handle.shared.layout;
        let old_logs = layout.session_logs(&old.workspace.to_string_lossy(), self.handle.id());
        let new_logs = layout.session_logs(&workspace, self.handle.id());
        let _ = fs::create_dir_all(&new_logs).and_then(|()| fs::rename(old_logs, &new_logs));
        self.span = logging::session_span(layout, &workspace, self.handle.id());
    }
}
