//! The gRPC edge. Each service has a folder or a file; none holds state of its own.

mod admission;
mod caller;
mod checkpoints;
mod daemon;
mod history;
mod method;
mod parts;
mod processes;
mod reports;
mod sessions;
mod trust;
mod wire;

use std::sync::Arc;

use futures::stream::BoxStream;
use futures::{FutureExt, Stream, TryStreamExt};
use grinta_proto::v1::checkpoints_server::CheckpointsServer;
use grinta_proto::v1::daemon_server::DaemonServer;
use grinta_proto::v1::processes_server::ProcessesServer;
use grinta_proto::v1::reports_server::ReportsServer;
use grinta_proto::v1::sessions_server::SessionsServer;
use grinta_proto::v1::trust_server::TrustServer;
use tokio::net::UnixStream;
use tonic::body::Body;
use tonic::service::Routes;
use tonic::transport::Server;
use tonic::{Response, Status};

use self::admission::{Admission, CALLS, REQUEST_BYTES};
use crate::daemon::Daemon;

type Reply<T> = Result<Response<T>, Status>;
type Replies<T> = BoxStream<'static, Result<T, Status>>;

/// An event as `grinta events --json` prints it.
pub fn event_json(record: &crate::journal::Record) -> serde_json::Value {
    serde_json::to_value(wire::durable_event(record)).expect("events are plain data")
}

/// Implements every service.
#[derive(Clone)]
struct Api(Arc<Daemon>);

/// Serves until the daemon has closed its sessions.
pub async fn serve(
    daemon: Arc<Daemon>,
    connections: impl Stream<Item = std::io::Result<UnixStream>>,
) -> anyhow::Result<()> {
    let (admission, routes) = (Admission::new(crate::descriptors::limit()), routes(Api(daemon.clone())).await?);
    let connections = connections.and_then(|stream| admission.clone().connect(stream).map(Ok));
    let (guarded, admission) = (daemon.clone(), admission.clone());
    let service = tower::service_fn(move |request: http::Request<Body>| {
        let (allowed, admission, routes) = (caller::check(&guarded, &request), admission.clone(), routes.clone());
        async move {
            match allowed {
                Ok(()) => admission::admit_call(admission, routes, request).await,
                Err(refusal) => Ok(Status::from(refusal).into_http()),
            }
        }
    });
    // With one more than can be admitted, a call is told of the limit instead of waiting in its client.
    let server = Server::builder().max_concurrent_streams(CALLS as u32 + 1);
    Ok(server.serve_with_incoming_shutdown(service, connections, daemon.closed.cancelled()).await?)
}

async fn routes(api: Api) -> anyhow::Result<Routes> {
    let (reporter, health) = tonic_health::server::health_reporter();
    reporter.set_serving::<SessionsServer<Api>>().await;
    let reflection = || {
        tonic_reflection::server::Builder::configure()
            .register_encoded_file_descriptor_set(grinta_proto::DESCRIPTORS)
            .register_encoded_file_descriptor_set(tonic_health::pb::FILE_DESCRIPTOR_SET)
    };
    let routes = Routes::new(health)
        .add_service(reflection().build_v1()?)
        // What Python's grpcio and older grpcurl ask for.
        .add_service(reflection().build_v1alpha()?)
        .add_service(CheckpointsServer::new(api.clone()).max_decoding_message_size(REQUEST_BYTES))
        .add_service(DaemonServer::new(api.clone()).max_decoding_message_size(REQUEST_BYTES))
        .add_service(ProcessesServer::new(api.clone()).max_decoding_message_size(REQUEST_BYTES))
        .add_service(ReportsServer::new(api.clone()).max_decoding_message_size(REQUEST_BYTES))
        .add_service(SessionsServer::new(api.clone()).max_decoding_message_size(REQUEST_BYTES))
        .add_service(TrustServer::new(api).max_decoding_message_size(REQUEST_BYTES));
    Ok(routes.prepare())
}
