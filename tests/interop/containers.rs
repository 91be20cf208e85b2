//! Proofs across real PID namespaces, mounts and users. These need root.

use std::os::unix::fs::PermissionsExt;

use grinta_harness::model::Reply;
use grinta_harness::{Process, Running, Session, World, world};
use serde_json::Value;

/// Runs its arguments below a first process that outlives them, as a container's init does.
const CONTAINER: [&str; 9] =
    ["unshare", "--pid", "--fork", "--kill-child", "--mount-proc", "sh", "-c", r#""$@" & exec sleep 600"#, "init"];
const AS_NOBODY: [&str; 4] = ["setpriv", "--reuid=65534", "--regid=65534", "--clear-groups"];

fn sleeping(world: &World) -> (Session<'_>, Process) {
    let session = world.start(["--autonomy", "full", "a task"]);
    (session, world.wait_for_process("sleep 300"))
}

fn script() -> [Reply; 2] {
    [Reply::shell("exec sleep 300"), Reply::text("done")]
}

fn parent(process: &Process) -> Process {
    Process::find(process.parent).unwrap()
}

fn reason(mut reaper: Running) -> Value {
    reaper.wait().exits(1).json()["reason"].clone()
}

#[test]
fn a_restarted_container_recovers_by_itself() {
    let world = world!();
    let _model = world.script(script());
    world.grintad(["serve"]).under(CONTAINER).serving();
    let (session, job) = sleeping(&world);
    world.wait_for_process("sleep 600").kill();
    job.wait_gone();

    world.grintad(["serve"]).under(CONTAINER).serving();
    session.wait().exits(0).stdout_has("done");
}

#[test]
fn a_sibling_container_proves_nothing_until_the_first_has_ended() {
    let world = world!();
    let _model = world.script(script());
    world.grintad(["serve"]).under(CONTAINER).serving();
    let (session, job) = sleeping(&world);
    let init = world.wait_for_process("sleep 600");
    let nursery = parent(&parent(&job));
    parent(&nursery).kill();

    let sibling = world.grintad(["reap-lineage"]).under(CONTAINER.into_iter().take(5));
    assert_eq!(reason(sibling.spawn()), "process_table_unreadable");
    world.grintad(["serve"]).under(CONTAINER).serving();
    session.wait().exits(4).stderr_has("another container");
    assert!(job.is_alive());

    init.kill();
    session.wait_for_event("proof_obtained");
    session.wait().exits(0);
}

#[test]
fn a_missing_process_table_proves_nothing() {
    let world = world!();
    let _model = world.script(script());
    let daemon = world.serve();
    let (_, job) = sleeping(&world);
    daemon.kill();
    let blind = ["unshare", "--mount", "sh", "-c", r#"mount -t tmpfs none /proc && exec "$@""#, "sh"];
    assert_eq!(reason(world.grintad(["reap-lineage"]).under(blind).spawn()), "process_table_unreadable");
    assert!(job.is_alive());
}

/// Leaves a dead daemon's state to an ordinary user, with a copy of `grintad` that the user can reach.
fn reaper_for_nobody(world: &World) -> [String; 4] {
    let copy = world.root().join("grintad");
    let state = world.state_dir.to_str().unwrap();
    std::fs::copy(env!("CARGO_BIN_EXE_grintad"), &copy).unwrap();
    std::fs::set_permissions(world.root(), std::fs::Permissions::from_mode(0o755)).unwrap();
    world.program("chown").args(["-R", "65534", state]).ok();
    [copy.to_str().unwrap(), "reap-lineage", "--grace-ms=10", &format!("--state-dir={state}")].map(str::to_owned)
}

#[test]
fn a_member_of_another_user_remains_and_a_hidden_one_is_not_taken_for_gone() {
    let world = world!();
    let _model = world.script(script());
    let daemon = world.serve();
    let (_, job) = sleeping(&world);
    daemon.kill();
    parent(&job).kill();
    let reaper = reaper_for_nobody(&world);
    let run = |wrapper: &[&str]| {
        let invocation = world.program(AS_NOBODY[0]).args(&AS_NOBODY[1..]).args(&reaper);
        invocation.under(wrapper.iter().copied()).run().exits(1).json()
    };

    let report = run(&[]);
    assert_eq!((&report["reason"], &report["remaining"][0]["pid"]), (&"processes_remain".into(), &job.pid.into()));
    let hidden = ["unshare", "--mount", "sh", "-c", r#"mount -t proc -o hidepid=2 proc /proc && exec "$@""#, "sh"];
    assert_eq!(run(&hidden)["reason"], "process_table_unreadable");
    assert!(job.is_alive());
    world.grintad(["reap-lineage"]).ok();
    assert!(!job.is_alive());
}

#[test]
fn a_stop_that_leaves_a_process_of_another_user_exits_4_and_names_it() {
    let world = world!();
    let _model = world.script([Reply::shell(format!("exec {} sleep 300", AS_NOBODY.join(" ")))]);
    // Without this capability, root may not signal another user's process either.
    let mut daemon = world.grintad(["serve"]).under(["setpriv", "--bounding-set=-kill"]).serving();
    let (_, job) = sleeping(&world);

    world.grinta(["daemon", "stop"]).run().exits(4).stderr_has(&job.pid.to_string()).stderr_has("sleep");
    daemon.wait().exits(1);
    assert!(job.is_alive());
}
