//! `intent.json`: what is being done to a session at a time when its journal cannot say so.
//!
//! Invariant: the file and the session's marker are on disk before the first thing that it names is made or deleted.
//! So the next daemon finds the work, and has all that it needs to finish it.

use std::fs;
use std::io::ErrorKind;

use runner_core::durable;
use serde::{Deserialize, Serialize};

use super::Handle;
use crate::blocking;
use crate::environment::Environment;
use crate::error::{Error, Kind, Result};
use crate::journal::JournalFile;
use crate::worktree::Checkout;

/// The version of the file. With an intent of another version, a session cannot be opened and is left untouched.
const VERSION: u32 = 1;

#[derive(Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(super) enum Goal {
    Create,
    Remove,
}

/// Everything of a session that lies outside its directory, or leads to what does.
#[derive(Clone, Serialize, Deserialize)]
pub(super) struct Intent {
    pub version: u32,
    pub goal: Goal,
    pub name: Option<String>,
    /// The workspaces under which it may have logs and checkpoints.
    pub workspaces: Vec<String>,
    pub checkout: Option<Checkout>,
    /// It finds the vault, and git runs in it. Only one without secrets may be written.
    pub environment: Environment,
}

impl Intent {
    pub fn new(goal: Goal, environment: Environment) -> Self {
        Self { version: VERSION, goal, name: None, workspaces: Vec::new(), checkout: None, environment }
    }

    pub async fn write(&self, handle: &Handle) -> Result<()> {
        let bytes = serde_json::to_vec(self).map_err(|error| Error::new(Kind::Internal, error))?;
        let worktree = self.checkout.as_ref().map(|checkout| checkout.worktree.path.clone().into());
        let handle = handle.clone();
        blocking::run(move || {
            let layout = &handle.shared.layout;
            let id = handle.id();
            // The next daemon holds what the marker names, and must not keep others from a workspace that is theirs.
            handle.shared.leases.set_active(id, &worktree.unwrap_or_else(|| layout.session(id)))?;
            let path = layout.intent(id);
            let written = JournalFile::make_directory(layout, id).and_then(|()| durable::replace(&path, &bytes));
            written.map_err(|error| Error::cannot_write(&path, &error))
        })
        .await
    }

    pub async fn read(handle: &Handle) -> Result<Option<Self>> {
        let path = handle.shared.layout.intent(handle.id());
        blocking::run(move || {
            let unreadable = |why: String| {
                Error::new(Kind::Unreadable, format!("cannot read {}: {why}", path.display()))
                    .hint(format!("upgrade Grinta if a newer one wrote it, or else delete {}", path.display()))
            };
            let bytes = match crate::descriptors::retry_if_out_of_descriptors(|| fs::read(&path)) {
                Err(error) if matches!(error.kind(), ErrorKind::NotFound | ErrorKind::NotADirectory) => {
                    return Ok(None);
                }
                bytes => bytes.map_err(|error| unreadable(error.to_string()))?,
            };
            let intent: Self = serde_json::from_slice(&bytes).map_err(|error| unreadable(error.to_string()))?;
            if intent.version != VERSION {
                return Err(unreadable(format!("its version is {}", intent.version)));
            }
            Ok(Some(intent))
        })
        .await
    }

    /// Deletes the file, for a session that lives on. This is synced, so that no power cut brings a removal back.
    pub async fn withdraw(handle: &Handle) {
        let path = handle.shared.layout.intent(handle.id());
        let directory = handle.shared.layout.session(handle.id());
        let removed =
            blocking::run(move || fs::remove_file(path).and_then(|()| durable::sync_directory(&directory))).await;
        if let Err(error) = removed
            && error.kind() != ErrorKind::NotFound
        {
            tracing::warn!(session = handle.id().as_str(), %error, "INTENT_NOT_WITHDRAWN");
        }
    }
}
