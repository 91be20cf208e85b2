//! A workspace is on a file system that stops answering, as a dead network mount does. All other work goes on.
//!
//! The file system is a real FUSE mount, whose server is stopped by a signal.

use std::fs;
use std::path::PathBuf;

use grinta_harness::{Process, Running, Session, Signal, World, wait_until, world};
use nix::mount::{MntFlags, umount2};

/// The directory `mount` of a world, which answers until it is frozen.
struct Mount {
    path: PathBuf,
    server: Running,
}

impl Mount {
    fn in_world(world: &World) -> Self {
        for directory in ["backing/busy", "backing/resting", "other"] {
            world.write(format!("{directory}/file"), "");
        }
        let path = world.path("mount");
        fs::create_dir(&path).unwrap();
        let uncached = "attr_timeout=0,entry_timeout=0";
        let mut server = world.program("bindfs").args(["-f", "-o", uncached, "backing", "mount"]).spawn();
        server.wait_for("the mount", |_| path.join("busy").exists().then_some(()));
        Self { path, server }
    }

    fn freeze(&self) {
        self.server.signal(Signal::STOP);
        let is_stopped = |status: String| status.contains("T (stopped)");
        wait_until("the server to stop", || of_each_thread(self.server.pid, "status").all(is_stopped));
    }

    fn thaw(&self) {
        self.server.signal(Signal::CONT);
    }
}

impl Drop for Mount {
    fn drop(&mut self) {
        self.server.kill();
        let _ = umount2(&self.path, MntFlags::MNT_DETACH);
    }
}

/// Starts a session on the mount, and gives it with its command. That asks nothing of the file system, since a process
/// cannot be killed while the server has its request in hand.
fn busy_session(world: &World) -> (Session<'_>, Process) {
    let session = world.start(["-C", "mount/busy", "exec sleep 300"]);
    (session, world.wait_for_process("sleep 300"))
}

/// Counts the threads of the process `pid` that wait for the file system.
fn waiting_threads(pid: u32) -> usize {
    of_each_thread(pid, "wchan").filter(|place| place == "request_wait_answer" || place.starts_with("fuse_")).count()
}

/// Reads one file of `/proc` for each thread of the process `pid`.
fn of_each_thread(pid: u32, file: &str) -> impl Iterator<Item = String> {
    let threads = fs::read_dir(format!("/proc/{pid}/task")).unwrap().flatten();
    threads.filter_map(move |thread| fs::read_to_string(thread.path().join(file)).ok())
}

fn assert_the_rest_goes_on(world: &World) {
    world.grinta(["run", "-C", "other", "--name", "beside", "echo worked >file"]).ok();
    world.grinta(["diff", "beside"]).ok().stdout_has("+worked");
    world.grinta(["rewind", "beside", "start", "--yes"]).ok();
    world.grinta(["exec", "-C", "other", "true"]).ok();
    world.grinta(["ls"]).ok().stdout_has("beside");
    world.grinta(["ps"]).ok();
    world.grinta(["health"]).run().stdout_has("persistence");
    world.grinta(["rm", "beside"]).ok();
}

#[test]
fn turns_and_requests_that_hang_on_it_delay_no_other_and_go_on_once_it_answers() {
    let world = world!();
    let _model = world.obedient_model();
    let mount = Mount::in_world(&world);
    let daemon = world.serve();
    let resting = world.start(["-C", "mount/resting", "echo first >file"]);
    resting.wait().exits(0);
    let (busy, command) = busy_session(&world);

    mount.freeze();
    command.kill();
    let requests = [resting.grinta("diff").spawn(), resting.grinta("send").args(["echo second >>file"]).spawn()];
    wait_until("the daemon to hang on the mount", || waiting_threads(daemon.pid) >= 2);
    assert_the_rest_goes_on(&world);
    for session in [&busy, &resting] {
        session.grinta("show").ok();
        session.grinta("events").ok();
    }
    world.grinta(["doctor"]).dir("other").run().stdout_has("busy, not verified: those of").stdout_has("/mount/");

    mount.thaw();
    for mut request in requests {
        request.wait().exits(0);
    }
    busy.wait().exits(0);
    resting.wait().exits(0);
    assert_eq!(world.read("backing/resting/file"), "first\nsecond\n");
}

#[test]
fn a_daemon_recovers_beside_it_and_stops_with_the_processes_that_work_in_it() {
    let world = world!();
    let _model = world.obedient_model();
    let mount = Mount::in_world(&world);
    let daemon = world.serve();
    let (busy, command) = busy_session(&world);

    mount.freeze();
    daemon.kill();
    let mut daemon = world.serve();
    assert_the_rest_goes_on(&world);
    assert_eq!(busy.show()["warnings"][0], "workspace_unresponsive");

    world.grinta(["daemon", "stop"]).ok();
    daemon.wait().exits(0);
    assert!(!command.is_alive());

    mount.thaw();
    busy.wait().exits(0);
}

#[test]
fn a_session_in_it_can_be_stopped() {
    for is_recovered in [false, true] {
        let world = world!();
        let _model = world.obedient_model();
        let mount = Mount::in_world(&world);
        let mut daemon = world.serve();
        let (busy, command) = busy_session(&world);

        mount.freeze();
        if is_recovered {
            daemon.kill();
            daemon = world.serve();
        } else {
            // A message that hangs, and that the user gives up on, must not stand in the way.
            let send = busy.grinta("send").args(["true"]).spawn();
            wait_until("the message to hang", || waiting_threads(daemon.pid) > 0);
            send.kill();
        }
        let mut stop = busy.grinta("stop").spawn();
        command.wait_gone();
        mount.thaw();
        stop.wait().exits(0);
        assert_eq!(busy.events_of("turn_ended")[0]["outcome"], "stopped");
        assert!(busy.events_of("resumed").is_empty() && daemon.is_alive());
    }
}
