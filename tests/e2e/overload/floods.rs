//! Too many connections, and too many streams.

use std::io::Read;
use std::os::unix::net::UnixStream;

use grinta_harness::{DEADLINE, wait_for, world};
use grinta_proto::v1::event::Kind;
use grinta_proto::v1::sessions_client::SessionsClient;
use grinta_proto::v1::{ListRequest, SessionRequest};
use tonic::Code;

use super::{Scene, check_refusal};

#[test]
fn connections_that_never_send_make_way_and_cost_a_follower_nothing() {
    let world = world!();
    let scene = Scene::new(&world, 256);
    let mut idle = SessionsClient::new(scene.connect());
    let mut follower = scene.watch(&scene.connect()).unwrap();
    let address = world.endpoint().address().unwrap();
    let silent: Vec<_> = (0..300).map(|_| UnixStream::connect(address.path()).unwrap()).collect();

    // The follower has one of the 128 places.
    for mut closed in &silent[..300 - 127] {
        closed.set_read_timeout(Some(DEADLINE)).unwrap();
        closed.read_to_end(&mut Vec::new()).unwrap();
    }
    scene.finish();
    wait_for("the idle client to connect again", || scene.runtime.block_on(idle.list(ListRequest::default())).ok());
    while !matches!(scene.runtime.block_on(follower.message()).unwrap().unwrap().kind, Some(Kind::TurnEnded(_))) {}
}

#[test]
fn a_flood_of_streams_is_refused_by_name_and_leaves_room_to_stop_a_session() {
    let world = world!();
    let scene = Scene::new(&world, 256);
    let channel = scene.connect();
    let shared: Vec<_> = (0..48).map(|_| scene.watch(&channel).unwrap()).collect();
    let _apart: Vec<_> = (0..48).map(|_| scene.watch(&scene.connect()).unwrap()).collect();

    for channel in [channel.clone(), scene.connect()] {
        check_refusal(&scene.watch(&channel).unwrap_err(), Code::ResourceExhausted, "96 streams");
    }
    let culprit = format!("process {} has the most calls, 96", std::process::id());
    scene.session.wait().exits(1).stderr_has("96 streams").stderr_has(&culprit);
    let session = SessionRequest { session: scene.session.id.clone() };
    scene.runtime.block_on(SessionsClient::new(channel.clone()).get(session)).unwrap();
    scene.finish();
    scene.session.grinta("stop").ok();

    drop(shared);
    wait_for("room for a stream", || scene.watch(&channel).ok());
}
