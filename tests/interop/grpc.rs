//! The API under stock gRPC clients, through the examples that docs/api.md offers.

use grinta_harness::model::{Hold, Reply};
use grinta_harness::{Invocation, World, installed, world};
use serde_json::json;

const REPOSITORY: &str = env!("CARGO_MANIFEST_DIR");

fn python(world: &World) -> Invocation<'_> {
    world.program(installed("python/bin/python")).env("PYTHONPATH", &world.home)
}

fn seqs_in(printed: &str) -> Vec<u64> {
    printed.lines().filter_map(|line| line.strip_prefix("event ")?.parse().ok()).collect()
}

/// An example runs a turn with approvals, is killed, rejoins, and outlasts the daemon's death.
fn check(world: &World, example: impl Fn(&World) -> Invocation<'_>) {
    world.set_env("GRINTA_SOCKET", world.endpoint().socket());
    world.write("greeting", "helo\n");
    let hold = Hold::new();
    let model = world.respond({
        let hold = hold.clone();
        move |request| match request.step() {
            0 => Reply::call("read_file", json!({"path": "greeting"})),
            1 => Reply::call("edit_file", json!({"path": "greeting", "old_text": "helo", "new_text": "hello"})),
            2 => Reply::shell("cp greeting copy").held(&hold),
            _ => Reply::text("fixed"),
        }
    });
    let daemon = world.serve();

    let mut first = example(world).args(["new", "fix the greeting"]).spawn();
    first.wait_for("the approved edit", |_| (world.read("greeting") == "hello\n").then_some(()));
    hold.wait_until_reached();
    first.kill();
    let mut seen = seqs_in(&first.stdout());
    let session = world.session(first.stdout().lines().next().unwrap().strip_prefix("session ").unwrap());

    let mut second = example(world).args(["join", &session.id, &(seen.len() + 1).to_string()]).spawn();
    let sent = session.grinta("send").args(["and copy it"]).json();
    second.wait_for_stdout(&format!("event {}\n", sent["seq"]));
    daemon.kill();
    world.serve();
    hold.release();

    seen.extend(seqs_in(&second.wait().exits(0).stdout_has("answer \"fixed\"").stdout));
    assert_eq!(seen, (1..=session.events().len() as u64).collect::<Vec<_>>());
    assert_eq!((session.events_of("approval_answered").len(), world.read("copy").as_str()), (2, "hello\n"));
    assert_eq!(model.rejections(), [""; 0]);
}

#[test]
fn the_python_example_works() {
    let world = world!();
    let stubs = r#""$0" -m grpc_tools.protoc -Iproto --python_out="$1" --grpc_python_out="$1" proto/grinta/v1/*.proto"#;
    world.sh(stubs).args([installed("python/bin/python"), world.home.clone()]).dir(REPOSITORY).ok();
    check(&world, |world| python(world).args([format!("{REPOSITORY}/docs/examples/session.py")]));
}

#[test]
fn the_shell_example_works() {
    let world = world!();
    world.set_env("PATH", format!("{}:/usr/bin:/bin", installed("grpcurl/bin").display()));
    check(&world, |world| world.program(format!("{REPOSITORY}/docs/examples/session.sh")));
}

#[test]
fn the_rust_example_works() {
    check(&world!(), |world| world.program(installed("rust-example/session")));
}

#[test]
fn the_last_releases_rust_example_works_on_todays_crate() {
    check(&world!(), |world| world.program(installed("rust-example/released_session")));
}

#[test]
fn the_standard_health_and_reflection_services_answer() {
    let world = world!();
    world.serve();
    let script = r#"
import sys, grpc
from grpc_health.v1 import health_pb2, health_pb2_grpc
from grpc_reflection.v1alpha.proto_reflection_descriptor_database import ProtoReflectionDescriptorDatabase
channel = grpc.insecure_channel("unix://" + sys.argv[1], [("grpc.default_authority", "localhost")])
print(health_pb2_grpc.HealthStub(channel).Check(health_pb2.HealthCheckRequest()))
print(ProtoReflectionDescriptorDatabase(channel).get_services())
"#;
    let answers = python(&world).args(["-c", script]).args([world.endpoint().socket()]).ok();
    answers.stdout_has("status: SERVING").stdout_has("grinta.v1.Sessions");
}
