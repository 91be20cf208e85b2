//! The `Checkpoints` service.

mod diff;
mod list;
mod rewind;

use std::sync::Arc;

use grinta_proto::v1::{self, checkpoints_server::Checkpoints};
use grinta_workspace::ChangeKind;
use tonic::{Request, Response};

use super::{Api, Replies, Reply};
use crate::error::{Error, Result};
use crate::session::{self, Context};

#[tonic::async_trait]
impl Checkpoints for Api {
    type DiffStream = Replies<v1::FileDiff>;

    async fn list(&self, request: Request<v1::ListCheckpointsRequest>) -> Reply<v1::ListCheckpointsResponse> {
        Ok(Response::new(list::list(self.context_of(&request.get_ref().session).await?).await?))
    }

    async fn diff(&self, request: Request<v1::DiffRequest>) -> Reply<Self::DiffStream> {
        let context = self.context_of(&request.get_ref().session).await?;
        Ok(Response::new(diff::diff(context, request.into_inner()).await?))
    }

    async fn rewind(&self, request: Request<v1::RewindRequest>) -> Reply<v1::RewindResponse> {
        let context = self.context_of(&request.get_ref().session).await?;
        // On a task of its own, so that a caller who hangs up does not leave half a workspace.
        let rewound = tokio::spawn(rewind::rewind(context, request.into_inner())).await;
        Ok(Response::new(rewound.map_err(|_| Error::panicked())??))
    }
}

impl Api {
    async fn context_of(&self, session: &str) -> Result<Arc<Context>> {
        let entry = self.0.registry.resolve(session).await?;
        session::ask(&self.0, &entry, |actor| Ok(actor.context.clone())).await
    }
}

fn change(kind: ChangeKind) -> i32 {
    let change = match kind {
        ChangeKind::Added => v1::Change::Added,
        ChangeKind::Modified => v1::Change::Modified,
        ChangeKind::Deleted => v1::Change::Deleted,
    };
    change.into()
}
