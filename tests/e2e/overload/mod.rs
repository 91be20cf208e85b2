//! Clients that take too much. Each meets a stated limit, while a session goes on and others are served.

mod descriptors;
mod floods;
mod readers;
mod requests;

use futures::{StreamExt, stream};
use grinta_harness::model::{ModelServer, Reply};
use grinta_harness::{Running, Session, World};
use grinta_proto::v1::sessions_client::SessionsClient;
use grinta_proto::v1::{Event, WatchRequest};
use http_body::Frame;
use http_body_util::StreamBody;
use prost::bytes::Bytes;
use tokio::runtime::Runtime;
use tonic::transport::Channel;
use tonic::{Code, Status, Streaming};
use tower::ServiceExt;

/// A daemon with one session, whose command waits until the overload is over.
struct Scene<'a> {
    world: &'a World,
    daemon: Running,
    session: Session<'a>,
    runtime: Runtime,
    _model: ModelServer,
}

impl<'a> Scene<'a> {
    /// With 256 descriptors a daemon takes 128 connections, 112 calls and 96 streams.
    fn new(world: &'a World, descriptors: u32) -> Self {
        world.sh("mkfifo gate").ok();
        let model = world.script([Reply::shell("touch waiting; cat gate"), Reply::text("done")]);
        let daemon = serve_under(world, &format!("ulimit -n {descriptors}"));
        let session = world.start(["a task"]);
        world.wait_for_file("waiting");
        Self { world, daemon, session, runtime: runtime(), _model: model }
    }

    fn connect(&self) -> Channel {
        self.runtime.block_on(self.world.endpoint().connect()).unwrap()
    }

    fn watch(&self, channel: &Channel) -> Result<Streaming<Event>, Status> {
        self.runtime.block_on(watch(channel.clone(), &self.session.id))
    }

    /// The session ends its turn in its first attempt, under the same daemon.
    fn finish(&self) {
        self.world.sh("echo >gate").ok();
        assert_eq!(self.session.wait_for_state("finished")["attempt"], 1);
        assert!(self.daemon.is_alive() && !self.world.daemon_log().contains("panic"));
    }
}

fn runtime() -> Runtime {
    tokio::runtime::Builder::new_multi_thread().worker_threads(1).enable_all().build().unwrap()
}

fn serve_under(world: &World, ulimit: &str) -> Running {
    world.grintad(["serve"]).under(["sh", "-c", &format!(r#"{ulimit} && exec "$@""#), "sh"]).serving()
}

async fn watch(channel: Channel, session: &str) -> Result<Streaming<Event>, Status> {
    let request = WatchRequest { session: session.to_owned(), from_seq: 0, follow: true, live: true };
    Ok(SessionsClient::new(channel).watch(request).await?.into_inner())
}

/// Announces a request of `bytes`, sends no more of it, and gives the daemon's answer.
async fn announce(channel: Channel, method: &str, bytes: u32) -> Status {
    let prefix = Frame::data(Bytes::from([&[0][..], &bytes.to_be_bytes()].concat()));
    let body = StreamBody::new(stream::iter([Ok::<_, Status>(prefix)]).chain(stream::pending()));
    let request = http::Request::post(format!("/grinta.v1.{method}")).header("content-type", "application/grpc");
    let response = channel.oneshot(request.body(tonic::body::Body::new(body)).unwrap()).await.unwrap();
    Status::from_header_map(response.headers()).expect("a refusal")
}

#[track_caller]
fn check_refusal(status: &Status, code: Code, cause: &str) {
    let explained = status.message().contains(cause) && status.message().contains("\nhint: ");
    assert!(status.code() == code && explained, "{status:.2000}");
}
