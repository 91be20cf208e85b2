//! The gRPC edge, with one file for each service.
//!
//! Invariant: a handler maps its request to domain types, calls the [`Service`], and maps the answer back. It decides
//! nothing about a session, and holds no state.

mod admission;
mod caller;
mod checkpoints;
mod choices;
mod conversations;
mod daemon;
mod export;
mod mcp;
mod merges;
mod method;
mod page;
mod processes;
mod queue;
mod reflection;
mod reports;
mod secrets;
mod sessions;
mod slash_commands;
mod trust;
mod wire;
mod workspaces;

use std::path::PathBuf;

use futures::stream::BoxStream;
use futures::{FutureExt, Stream, TryStreamExt};
use grinta_proto::v1::checkpoints_server::CheckpointsServer;
use grinta_proto::v1::choices_server::ChoicesServer;
use grinta_proto::v1::closing_server::ClosingServer;
use grinta_proto::v1::conversations_server::ConversationsServer;
use grinta_proto::v1::daemon_server::DaemonServer;
use grinta_proto::v1::mcp_server::McpServer;
use grinta_proto::v1::merges_server::MergesServer;
use grinta_proto::v1::processes_server::ProcessesServer;
use grinta_proto::v1::queue_server::QueueServer;
use grinta_proto::v1::reports_server::ReportsServer;
use grinta_proto::v1::secrets_server::SecretsServer;
use grinta_proto::v1::sessions_server::SessionsServer;
use grinta_proto::v1::slash_commands_server::SlashCommandsServer;
use grinta_proto::v1::trust_server::TrustServer;
use grinta_proto::v1::workspaces_server::WorkspacesServer;
use tokio::net::UnixStream;
use tonic::body::Body;
use tonic::service::Routes;
use tonic::transport::Server;
use tonic::{Response, Status};

use self::admission::{Admission, CALLS, PICTURES_REQUEST_BYTES, REQUEST_BYTES};
use crate::journal::Record;
use crate::service::Service;

type Reply<T> = Result<Response<T>, Status>;
type Replies<T> = BoxStream<'static, Result<T, Status>>;

/// Gives an event as `grinta events --json` prints it.
pub fn event_json(record: &Record) -> serde_json::Value {
    serde_json::to_value(wire::durable_event(record)).expect("events are plain data")
}

/// Implements every gRPC service.
#[derive(Clone)]
pub struct Api {
    pub service: Service,
    /// The path of the socket that it is served on.
    pub socket: PathBuf,
}

impl Api {
    /// Serves until the daemon has closed its sessions.
    pub async fn serve(self, connections: impl Stream<Item = std::io::Result<UnixStream>>) -> anyhow::Result<()> {
        let admission = Admission::new(crate::descriptors::limit());
        let routes = self.routes().await;
        let connections = connections.and_then(|stream| admission.clone().connect(stream).map(Ok));

        let service = self.service.clone();
        let admission = admission.clone();
        let guarded = tower::service_fn(move |request: http::Request<Body>| {
            let allowed = caller::check(&service, &request);
            let admission = admission.clone();
            let routes = reflection::routes_for(request.uri().path()).unwrap_or(&routes).clone();
            async move {
                match allowed {
                    Ok(()) => admission::admit_call(admission, routes, request).await,
                    Err(refusal) => Ok(Status::from(refusal).into_http()),
                }
            }
        });

        // With one more than can be admitted, a call is told of the limit instead of waiting in its client.
        let server = Server::builder().max_concurrent_streams(CALLS as u32 + 1);
        Ok(server.serve_with_incoming_shutdown(guarded, connections, self.service.shutdown().ended()).await?)
    }

    async fn routes(&self) -> Routes {
        let (reporter, health) = tonic_health::server::health_reporter();
        reporter.set_serving::<SessionsServer<Api>>().await;
        let routes = Routes::new(health)
            .add_service(CheckpointsServer::new(self.clone()).max_decoding_message_size(REQUEST_BYTES))
            .add_service(ChoicesServer::new(self.clone()).max_decoding_message_size(REQUEST_BYTES))
            .add_service(ClosingServer::new(self.clone()).max_decoding_message_size(REQUEST_BYTES))
            .add_service(ConversationsServer::new(self.clone()).max_decoding_message_size(REQUEST_BYTES))
            .add_service(WorkspacesServer::new(self.clone()).max_decoding_message_size(REQUEST_BYTES))
            .add_service(DaemonServer::new(self.clone()).max_decoding_message_size(REQUEST_BYTES))
            .add_service(McpServer::new(self.clone()).max_decoding_message_size(REQUEST_BYTES))
            .add_service(MergesServer::new(self.clone()).max_decoding_message_size(REQUEST_BYTES))
            .add_service(ProcessesServer::new(self.clone()).max_decoding_message_size(REQUEST_BYTES))
            .add_service(QueueServer::new(self.clone()).max_decoding_message_size(REQUEST_BYTES))
            .add_service(ReportsServer::new(self.clone()).max_decoding_message_size(REQUEST_BYTES))
            .add_service(SessionsServer::new(self.clone()).max_decoding_message_size(PICTURES_REQUEST_BYTES))
            .add_service(SlashCommandsServer::new(self.clone()).max_decoding_message_size(REQUEST_BYTES))
            .add_service(SecretsServer::new(self.clone()).max_decoding_message_size(REQUEST_BYTES))
            .add_service(TrustServer::new(self.clone()).max_decoding_message_size(REQUEST_BYTES));
        routes.prepare()
    }
}
