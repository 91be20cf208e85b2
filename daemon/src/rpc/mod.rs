//! The gRPC edge. Each service has a folder or a file; none holds state of its own.

mod checkpoints;
mod daemon;
mod insider;
mod parts;
mod peer;
mod processes;
mod reports;
mod sessions;
mod trust;
mod wire;

use std::sync::Arc;

use futures::Stream;
use futures::stream::BoxStream;
use grinta_proto::v1::checkpoints_server::CheckpointsServer;
use grinta_proto::v1::daemon_server::DaemonServer;
use grinta_proto::v1::processes_server::ProcessesServer;
use grinta_proto::v1::reports_server::ReportsServer;
use grinta_proto::v1::sessions_server::SessionsServer;
use grinta_proto::v1::trust_server::TrustServer;
use tokio::net::UnixStream;
use tonic::service::InterceptorLayer;
use tonic::transport::Server;
use tonic::{Response, Status};

use crate::daemon::Daemon;

/// A larger request is refused before it is read. It leaves room for a prompt and an environment.
const REQUEST_BYTES: usize = 8 << 20;
/// Further calls on one connection wait.
const STREAMS_PER_CONNECTION: u32 = 1024;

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
    let (reporter, health) = tonic_health::server::health_reporter();
    reporter.set_serving::<SessionsServer<Api>>().await;
    let reflection = || {
        tonic_reflection::server::Builder::configure()
            .register_encoded_file_descriptor_set(grinta_proto::DESCRIPTORS)
            .register_encoded_file_descriptor_set(tonic_health::pb::FILE_DESCRIPTOR_SET)
    };
    let api = Api(daemon.clone());
    Server::builder()
        .max_concurrent_streams(STREAMS_PER_CONNECTION)
        .layer(InterceptorLayer::new(peer::same_user))
        .layer(tower::util::MapRequestLayer::new(insider::classify::<tonic::body::Body>))
        .layer(InterceptorLayer::new(insider::refuse(daemon.clone())))
        .add_service(health)
        .add_service(reflection().build_v1()?)
        // What Python's grpcio and older grpcurl ask for.
        .add_service(reflection().build_v1alpha()?)
        .add_service(CheckpointsServer::new(api.clone()))
        .add_service(DaemonServer::new(api.clone()))
        .add_service(TrustServer::new(api.clone()))
        .add_service(ReportsServer::new(api.clone()).max_decoding_message_size(REQUEST_BYTES))
        .add_service(ProcessesServer::new(api.clone()))
        .add_service(SessionsServer::new(api).max_decoding_message_size(REQUEST_BYTES))
        .serve_with_incoming_shutdown(connections, daemon.closed.cancelled())
        .await?;
    Ok(())
}
