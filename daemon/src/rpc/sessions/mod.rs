//! The `Sessions` service.

mod control;
mod create;
mod list;
mod page;
mod remove;
mod watch;

pub(super) use control::environment;
pub(super) use create::options;
use grinta_engine::Outcome;
use grinta_proto::v1::{self, sessions_server::Sessions};
use tonic::{Request, Response};

use super::{Api, Replies, Reply, wire};
use crate::error::{Error, Result};
use crate::registry::{Entry, View};

#[tonic::async_trait]
impl Sessions for Api {
    type WatchStream = Replies<v1::Event>;
    type WatchListStream = Replies<v1::ListResponse>;

    async fn create(&self, request: Request<v1::CreateRequest>) -> Reply<v1::CreateResponse> {
        // On a task of its own, so that a caller who hangs up does not leave half a session.
        let created = tokio::spawn(create::create(self.0.clone(), request.into_inner())).await;
        Ok(Response::new(created.map_err(|_| Error::panicked())??))
    }

    async fn send(&self, request: Request<v1::SendRequest>) -> Reply<v1::SendResponse> {
        Ok(Response::new(control::send(&self.0, request.into_inner()).await?))
    }

    async fn watch(&self, request: Request<v1::WatchRequest>) -> Reply<Self::WatchStream> {
        Ok(Response::new(watch::watch(&self.0, request.into_inner()).await?))
    }

    async fn list_events(&self, request: Request<v1::ListEventsRequest>) -> Reply<v1::ListEventsResponse> {
        Ok(Response::new(page::page(&self.0, request.into_inner()).await?))
    }

    async fn get(&self, request: Request<v1::SessionRequest>) -> Reply<v1::Session> {
        self.describe_when(&*self.entry(request).await?, |_| true).await
    }

    async fn wait(&self, request: Request<v1::SessionRequest>) -> Reply<v1::Session> {
        self.describe_when(&*self.entry(request).await?, is_settled).await
    }

    async fn list(&self, request: Request<v1::ListRequest>) -> Reply<v1::ListResponse> {
        Ok(Response::new(list::list(&self.0, request.get_ref()).await))
    }

    async fn watch_list(&self, request: Request<v1::ListRequest>) -> Reply<Self::WatchListStream> {
        Ok(Response::new(list::watch(self.0.clone(), request.into_inner())))
    }

    async fn answer(&self, request: Request<v1::AnswerRequest>) -> Reply<v1::Session> {
        self.describe_when(&*control::answer(&self.0, request.into_inner()).await?, |_| true).await
    }

    async fn interrupt(&self, request: Request<v1::SessionRequest>) -> Reply<v1::Session> {
        let entry = self.entry(request).await?;
        let turn = control::interrupt(&self.0, &entry).await?;
        self.describe_when(&entry, |view| is_settled(view) || view.summary.turns > turn).await
    }

    async fn stop(&self, request: Request<v1::SessionRequest>) -> Reply<v1::Session> {
        let entry = self.entry(request).await?;
        let turn = control::stop(&self.0, &entry).await?;
        self.describe_when(&entry, |view| is_settled(view) && !view.summary.proving || view.summary.turns > turn).await
    }

    async fn retry(&self, request: Request<v1::RetryRequest>) -> Reply<v1::Session> {
        let entry = control::retry(&self.0, request.into_inner()).await?;
        self.describe_when(&entry, |view| !view.summary.proving).await
    }

    async fn remove(&self, request: Request<v1::RemoveRequest>) -> Reply<v1::RemoveResponse> {
        Ok(Response::new(remove::remove(&self.0, request.into_inner()).await?))
    }

    async fn prune(&self, request: Request<v1::PruneRequest>) -> Reply<v1::PruneResponse> {
        Ok(Response::new(remove::prune(&self.0, request.into_inner()).await?))
    }

    async fn configure(&self, request: Request<v1::ConfigureRequest>) -> Reply<v1::Session> {
        self.describe_when(&*control::configure(&self.0, request.into_inner()).await?, |_| true).await
    }

    async fn cancel(&self, request: Request<v1::CancelRequest>) -> Reply<v1::Session> {
        self.describe_when(&*control::cancel(&self.0, request.into_inner()).await?, |_| true).await
    }

    async fn compact(&self, request: Request<v1::SessionRequest>) -> Reply<v1::Session> {
        let entry = self.entry(request).await?;
        control::compact(&self.0, &entry).await?;
        self.describe_when(&entry, |_| true).await
    }

    async fn refresh(&self, request: Request<v1::RefreshRequest>) -> Reply<v1::Session> {
        self.describe_when(&*control::refresh(&self.0, request.into_inner()).await?, |_| true).await
    }
}

impl Api {
    async fn entry(&self, request: Request<v1::SessionRequest>) -> Result<std::sync::Arc<Entry>> {
        self.0.registry.resolve(&request.get_ref().session).await
    }

    async fn describe_when(&self, entry: &Entry, condition: impl Fn(&View) -> bool) -> Reply<v1::Session> {
        let view = self.0.until_closed(entry.wait_until(condition)).await??;
        Ok(Response::new(wire::session(&view)))
    }
}

fn is_settled(view: &View) -> bool {
    view.summary.outcome != Outcome::Working
}
