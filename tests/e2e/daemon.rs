//! One daemon for a state directory, however it is started, hindered or replaced.

use std::fs;
use std::os::linux::net::SocketAddrExt;
use std::os::unix::fs::PermissionsExt;
use std::os::unix::net::{SocketAddr, UnixDatagram};

use grinta_harness::model::{Hold, Reply};
use grinta_harness::{DEADLINE, Process, Signal, wait_until, world};

#[test]
fn status_and_stop_start_nothing() {
    let world = world!();
    world.grinta(["daemon", "status", "--json"]).run().exits(1).stderr_has("no daemon");
    world.grinta(["daemon", "stop"]).ok();
    assert!(!world.state_dir.exists());
}

#[test]
fn the_state_and_the_socket_are_private_whatever_the_umask() {
    let world = world!();
    let status = world.grinta(["daemon", "start"]).umask(0).json();
    let mode = |path: &str| fs::metadata(path).unwrap().permissions().mode() & 0o777;
    assert_eq!([status["state_dir"].as_str().unwrap(), status["socket"].as_str().unwrap()].map(mode), [0o700, 0o600]);
    assert_eq!(status["version"], grinta_proto::VERSION);
}

#[test]
fn a_session_sees_only_its_own_clients_key_path_and_umask() {
    let world = world!();
    let model = world.script([Reply::shell("env; umask; pwd"), Reply::text("done")]);
    let a = world.grinta(["daemon", "start"]).dir(&world.home).umask(0o077);
    a.env("GRINTA_API_KEY", "key-of-client-a").env("ONLY_A", "1").env("PATH", "/of-a:/usr/bin:/bin").ok();

    let b = world.grinta(["run", "task"]).umask(0o002);
    b.env("GRINTA_API_KEY", "key-of-client-b").env("ONLY_B", "1").env("PATH", "/of-b:/usr/bin:/bin").ok();

    let request = model.request(1);
    assert_eq!(request.key(), Some("key-of-client-b"));
    let seen = &request.last_result().text;
    for own in ["ONLY_B=1", "PATH=/of-b:", &format!("\n0002\n{}", world.workspace.display())] {
        assert!(seen.contains(own), "{own} is not in {seen}");
    }
    assert!(!seen.contains("ONLY_A") && !seen.contains("of-a"), "{seen}");
}

#[test]
fn a_new_ssh_agent_reaches_the_next_command() {
    let world = world!();
    let turn = |_| [Reply::shell("echo \"agent $SSH_AUTH_SOCK\""), Reply::text("all done")];
    let model = world.script((0..3).flat_map(turn));
    world.grinta(["run", "task"]).env("SSH_AUTH_SOCK", "/stale").ok();

    let session = world.latest_session();
    session.grinta("send").args(["again"]).env("SSH_AUTH_SOCK", "/sent").ok();
    session.wait().exits(0);
    let screen = session.grinta("attach").env("SSH_AUTH_SOCK", "/attached").terminal(24, 80);
    screen.wait_for("all done");
    screen.send("once more");
    screen.wait_for("once more");
    screen.send("\r");

    assert!(model.request(1).last_result().text.contains("agent /stale"));
    assert!(model.request(3).last_result().text.contains("agent /sent"));
    assert!(model.request(5).last_result().text.contains("agent /attached"));
}

#[test]
fn twenty_clients_over_a_stale_socket_share_one_daemon() {
    let world = world!();
    world.serve().kill();
    assert!(world.endpoint().socket().exists());

    let clients: Vec<_> = (0..20).map(|_| world.grinta(["daemon", "start", "--json"]).spawn()).collect();

    let pids: Vec<_> = clients.into_iter().map(|mut client| client.wait().exits(0).json()["pid"].clone()).collect();
    assert_eq!(pids, vec![world.daemon().pid; 20]);
    // A loser that lingered would take over now.
    world.grinta(["daemon", "stop"]).ok();
    world.wait_for_no_processes();
}

#[test]
fn a_stopped_daemon_is_reported_and_not_replaced() {
    let world = world!();
    let daemon = world.serve();
    daemon.signal(Signal::STOP);

    world.grinta(["ls"]).run().exits(1).stderr_has("does not answer").stderr_has(&format!("kill -CONT {}", daemon.pid));

    assert_eq!(world.processes().len(), 1);
    daemon.signal(Signal::CONT);
    assert_eq!(world.daemon().pid, daemon.pid);
}

#[test]
fn a_second_bare_daemon_is_refused() {
    let world = world!();
    let daemon = world.serve();
    world.grintad(["serve"]).run().exits(1).stderr_has("hint: ");
    assert_eq!(world.daemon().pid, daemon.pid);
}

#[test]
fn a_client_that_meets_a_leaving_daemon_gets_a_successor_that_keeps_its_socket() {
    let world = world!();
    let stubborn = "trap 'touch termed' TERM; echo $$ >pid; while :; do sleep 0.1; done";
    let _model = world.script([Reply::shell(stubborn), Reply::text("done")]);
    let mut old = world.serve();
    let session = world.start(["task"]);
    world.wait_for_pid("pid");
    old.signal(Signal::TERM);
    world.wait_for_file("termed");

    let successor = world.grinta(["daemon", "start"]).json()["pid"].clone();

    old.wait().exits(0);
    assert_eq!(successor, world.daemon().pid);
    session.wait().exits(0);
}

#[test]
fn a_state_path_of_200_bytes_works() {
    let mut world = world!();
    world.state_dir = world.root().join("s".repeat(200));
    let _model = world.script([Reply::shell("echo $$ >pid; exec sleep 300"), Reply::text("done")]);
    let session = world.start(["task"]);
    let call = world.wait_for_pid("pid");

    world.daemon().kill();

    session.wait().exits(0);
    assert!(!call.is_alive());
}

#[test]
fn a_deleted_socket_comes_back_with_the_same_daemon() {
    let world = world!();
    let daemon = world.serve();
    fs::remove_file(world.endpoint().socket()).unwrap();

    assert_eq!(world.grinta(["daemon", "start"]).json()["pid"], daemon.pid);
    wait_until("one daemon alone", || world.processes().len() == 1);
}

#[test]
fn a_daemon_whose_binary_is_replaced_says_so_and_still_works() {
    let mut world = world!();
    let built = world.grintad.clone();
    let installed = world.root().join("grintad");
    world.sh(r#"ln "$0" "$1" || cp "$0" "$1""#).args([&built, &installed]).ok();
    world.grintad = installed.clone();
    let wait = "touch started; until [ -e go ]; do sleep 0.05; done";
    let model = world.script([Reply::shell(wait), Reply::shell("echo after"), Reply::text("done")]);
    let mut daemon = world.serve();
    let session = world.start(["task"]);
    world.wait_for_file("started");

    fs::remove_file(&installed).unwrap();
    world.write_program(&installed, "#!/bin/sh\nexit 9\n");
    world.write("go", "");

    session.wait().exits(0).stderr_has("grintad was replaced").stderr_has("grinta daemon restart");
    assert!(model.request(2).last_result().text.contains("after"));
    world.grinta(["daemon", "status"]).ok().stderr_has("grintad was replaced");
    world.grinta(["daemon", "stop"]).ok();
    daemon.wait().exits(0);
}

#[test]
fn a_message_sent_twice_with_one_key_across_a_crash_is_delivered_once() {
    let world = world!();
    let hold = Hold::new();
    let model = world.respond({
        let hold = hold.clone();
        move |_| Reply::text("done").held(&hold)
    });
    let daemon = world.serve();
    let session = world.start(["task"]);
    hold.wait_until_reached();
    let send = || session.grinta("send").args(["once", "--key", "k"]).json();

    let first = send();
    daemon.kill();
    world.serve();
    let second = send();
    hold.release();

    assert_eq!((&first["duplicate"], &second["duplicate"]), (&false.into(), &true.into()));
    assert_eq!(first["seq"], second["seq"]);
    session.wait().exits(0);
    let said = model.requests().last().unwrap().user_messages().concat();
    assert_eq!(said.matches("once").count(), 1, "{said}");
}

#[test]
#[cfg(debug_assertions)]
fn a_panic_costs_one_session_its_turn_and_spares_the_others() {
    let world = world!();
    let _model = world.respond(|request| match request.last_user_message() {
        "spared" if request.step() == 0 => Reply::shell("echo $$ >pid; until [ -e go ]; do sleep 0.05; done"),
        "spared" | "again" => Reply::text("done"),
        _ if request.step() == 0 => Reply::shell("sleep 300 & echo $! >job.pid"),
        place => Reply::shell(format!("echo provoke {place}")),
    });
    let daemon = world.grintad(["serve"]).env("GRINTA_PANIC_ON", "provoke").serving();
    let spared = world.start(["-C", world.home.to_str().unwrap(), "spared"]);
    let call = world.wait_for_pid(world.home.join("pid"));

    for place in ["actor", "tool"] {
        world.grinta(["run", "--name", place, place]).run().exits(1).stderr_has("hint: ");
        assert!(world.daemon_log().contains(&format!("provoked in the {place}")));
        assert!(Process::find(world.read("job.pid").trim().parse().unwrap()).is_none());
        world.session(place).send("again");
        world.session(place).wait().exits(0);
    }

    assert!(daemon.is_alive() && call.is_alive());
    world.write(world.home.join("go"), "");
    spared.wait().exits(0);
    assert_eq!(spared.show()["attempt"], 1);
}

#[test]
fn a_service_manager_is_told_once_the_daemon_listens() {
    let world = world!();
    let path = world.root().join("notify");
    let name = world.root().to_str().unwrap();
    let by_path = (UnixDatagram::bind(&path), path.display().to_string());
    let by_name = (UnixDatagram::bind_addr(&SocketAddr::from_abstract_name(name).unwrap()), format!("@{name}"));
    for (manager, address) in [by_path, by_name] {
        let manager = manager.unwrap();
        let mut message = [0; 64];
        manager.set_read_timeout(Some(DEADLINE)).unwrap();
        let daemon = world.grintad(["serve"]).env("NOTIFY_SOCKET", address).spawn();

        let length = manager.recv(&mut message).unwrap();

        assert!(&message[..length] == b"READY=1" && world.daemon_listens());
        daemon.kill();
    }
}
