//! Recovery from a power cut, with no virtual machine: the daemon is killed, files are torn by hand, and the next daemon
//! is told of another boot. `tests/vm` does the same with real cuts.

use std::fs;
use std::time::{Duration, SystemTime};

use grinta_harness::model::{ModelServer, Reply};
use grinta_harness::{Running, Session, World, wait_for, world};

/// The workspace. Its parent stands for a disk, and can be swapped for one that lost writes.
const WORK: &str = "disk/work";

const WRITES: &str = "echo new >emptied; echo new >nuls; echo new >old; echo new >created; echo new >users";

/// Gives what the disk really held when the power went, after [`WRITES`]. Nothing can set a ctime, so these files must
/// be made before the checkpoint that they are older than.
fn prepare_disks(world: &World) {
    for name in ["emptied", "nuls", "old", "users"] {
        world.write(format!("{WORK}/{name}"), "old\n");
    }
    for (name, content) in [("emptied", ""), ("nuls", "\0\0\0\0"), ("old", "old\n"), ("users", "")] {
        world.write(format!("after-cut/work/{name}"), content);
    }
}

fn lose_writes(world: &World) {
    fs::rename(world.path("disk"), world.path("before-cut")).unwrap();
    fs::rename(world.path("after-cut"), world.path("disk")).unwrap();
}

fn kill(mut daemon: Running) {
    daemon.kill();
    daemon.wait();
}

fn start(world: &World) -> Session<'_> {
    world.start(["--autonomy", "full", "-C", WORK, "the task"])
}

/// Kills the daemon after [`WRITES`] has been journalled as done, while the model thinks.
fn cut_after_writes(world: &World) -> (Session<'_>, ModelServer) {
    prepare_disks(world);
    let model = world.script([Reply::shell(WRITES), Reply::silent(), Reply::text("done")]);
    let daemon = world.serve();
    let session = start(world);
    model.wait_for_requests(2);

    kill(daemon);
    lose_writes(world);
    (session, model)
}

fn read(world: &World, name: &str) -> String {
    world.read(format!("{WORK}/{name}"))
}

fn reports(session: &Session) -> Vec<String> {
    let notices = session.events_of("notice").into_iter().filter(|notice| notice["topic"] == "reboot");
    notices.map(|notice| notice["text"].as_str().unwrap().to_owned()).collect()
}

#[track_caller]
fn only_report(session: &Session, parts: &[&str]) -> String {
    let [report] = reports(session).try_into().expect("one report");
    for part in parts {
        assert!(report.contains(part), "{part:?} is not in:\n{report}");
    }
    report
}

#[track_caller]
fn assert_repaired(world: &World) {
    for name in ["emptied", "nuls", "old", "created"] {
        assert_eq!(read(world, name), "new\n", "{name}");
    }
}

const REPAIRED: &str = "Torn, and repaired from the last checkpoint:
  created (missing)
  emptied (empty)
  nuls (NUL-filled)
  old (back at earlier content)
";

#[test]
fn torn_files_are_put_back_before_the_model_goes_on_and_a_later_edit_is_not() {
    let world = world!();
    let (session, model) = cut_after_writes(&world);
    world.pretend_reboot();
    world.write(format!("{WORK}/users"), "old\n");

    let daemon = world.serve();
    session.wait().exits(0);
    assert_repaired(&world);
    assert_eq!(read(&world, "users"), "old\n");

    let report = only_report(&session, &[REPAIRED, "left as they are:\n  users", "call 1 (shell: echo new"]);
    assert!(model.request(2).last_user_message().contains(&report));
    let quarantine = report.rsplit_once("The torn copies are in ").unwrap().1.trim_end_matches('.');
    assert_eq!(world.read(format!("{quarantine}/nuls")), "\0\0\0\0");

    assert!(!session.directory().join("reboot").exists());
    kill(daemon);
}

#[test]
fn a_workspace_whose_disk_is_not_mounted_yet_is_left_alone_and_repaired_once_it_is() {
    for has_mount_point in [true, false] {
        let world = world!();
        let (session, model) = cut_after_writes(&world);
        fs::rename(world.path("disk"), world.path("unmounted")).unwrap();
        if has_mount_point {
            fs::create_dir_all(world.path(WORK)).unwrap();
        }
        world.pretend_reboot();

        let _daemon = world.serve();
        session.wait().exits(1);
        assert_eq!(session.show()["reason"], "workspace_missing");
        session.grinta("retry").run().exits(1).stderr_has(if has_mount_point { "mount it" } else { "cannot work in" });
        assert_eq!((fs::read_dir(world.path(WORK)).into_iter().flatten().count(), model.request_count()), (0, 2));

        let _ = fs::remove_dir_all(world.path("disk"));
        fs::rename(world.path("unmounted"), world.path("disk")).unwrap();
        session.grinta("retry").ok();
        session.wait().exits(0);
        assert_repaired(&world);
        only_report(&session, &[REPAIRED]);
    }
}

/// Starts a session whose one call runs until the daemon ends it.
fn start_long_call(world: &World) -> (Session<'_>, ModelServer) {
    world.write(format!("{WORK}/file"), "saved\n");
    let model = world.script([Reply::shell("touch ../started; sleep 300"), Reply::text("done")]);
    let session = start(world);
    world.wait_for_file("disk/started");
    (session, model)
}

#[test]
fn a_file_that_is_emptied_after_the_daemon_has_stopped_the_call_is_only_named() {
    let world = world!();
    let mut daemon = world.serve();
    let (session, _model) = start_long_call(&world);
    world.grinta(["daemon", "stop"]).ok();
    daemon.wait();
    world.write(format!("{WORK}/file"), "");
    world.pretend_reboot();

    let _daemon = world.serve();
    session.wait().exits(0);
    assert_eq!(read(&world, "file"), "");
    only_report(&session, &["check them:\n  file (empty)"]);
}

#[test]
fn a_file_that_is_emptied_long_after_its_call_began_is_put_back() {
    let world = world!();
    let daemon = world.serve();
    let (session, _model) = start_long_call(&world);
    let began = SystemTime::now();
    // The journal's last event vouches for the 15 seconds after it. Only a heartbeat can for a later write.
    for beats in 1..=4 {
        let beat = || session.directory().join("heartbeat").metadata().ok()?.modified().ok();
        wait_for("a heartbeat", || beat().filter(|time| *time > began + Duration::from_secs(4) * beats));
    }
    world.write(format!("{WORK}/file"), "");
    kill(daemon);
    world.pretend_reboot();

    let _daemon = world.serve();
    session.wait().exits(0);
    assert_eq!(read(&world, "file"), "saved\n");
}

#[test]
fn a_crash_of_the_daemon_alone_touches_no_file() {
    let world = world!();
    let (session, _model) = cut_after_writes(&world);

    session.wait().exits(0);
    assert_eq!(read(&world, "emptied"), "");
    assert!(reports(&session).is_empty());
}

#[test]
fn with_no_recorded_boot_the_age_of_the_session_shows_the_reboot() {
    let world = world!();
    let (session, _model) = cut_after_writes(&world);
    world.pretend_reboot();
    fs::remove_file(world.state_dir.join("boot")).unwrap();

    let _daemon = world.serve();
    session.wait().exits(0);
    assert_repaired(&world);
}

#[test]
fn a_repair_that_is_cut_short_is_completed_and_reported_whole() {
    for is_second_reboot in [false, true] {
        let world = world!();
        let (session, _model) = cut_after_writes(&world);
        world.pretend_reboot();
        world.write(format!("{WORK}/users"), "");

        world.grintad(["serve"]).env("GRINTA_CRASH_AT", "restore_moved_aside").run().exits(137);
        if is_second_reboot {
            world.pretend_reboot();
        }
        let _daemon = world.serve();
        session.wait().exits(0);

        assert_repaired(&world);
        assert_eq!(read(&world, "users"), "");
        only_report(&session, &[REPAIRED]);
    }
}

#[test]
fn a_session_that_waits_for_an_approval_is_repaired_and_goes_on_waiting() {
    let world = world!();
    prepare_disks(&world);
    world.config("[policy]\nask = [\"touch *\"]\n");
    let _model = world.script([Reply::shell(WRITES), Reply::shell("touch asked"), Reply::text("done")]);
    let daemon = world.serve();
    let session = start(&world);
    session.wait_for_state("awaiting_approval");

    kill(daemon);
    lose_writes(&world);
    world.pretend_reboot();
    let _daemon = world.serve();
    session.wait().exits(3);
    assert_repaired(&world);
    only_report(&session, &[REPAIRED]);

    session.grinta("approve").ok();
    session.wait().exits(0);
}

#[test]
fn a_turn_that_has_expired_is_repaired_without_waiting_for_its_retry() {
    let world = world!();
    world.config("[recovery]\nresume_within_seconds = 0\n");
    let (session, model) = cut_after_writes(&world);
    world.pretend_reboot();

    let _daemon = world.serve();
    session.wait().exits(3);
    assert_eq!(session.show()["reason"], "session_resume_expired");
    assert_repaired(&world);
    assert_eq!(model.request_count(), 2);
}

#[test]
fn an_answer_whose_writes_are_in_doubt_is_withdrawn() {
    let world = world!();
    world.write(format!("{WORK}/file"), "old\n");
    let model = world.script([Reply::shell("echo new >file"), Reply::text("done"), Reply::text("checked")]);
    let daemon = world.serve();
    let session = start(&world);
    session.wait().exits(0);
    kill(daemon);

    // The cut came after the answer, and before the turn's last checkpoint had synced its files.
    let journal = world.read(session.journal());
    let ending = journal.find(r#""type":"ending""#).unwrap();
    world.write(session.journal(), &journal[..=ending + journal[ending..].find('\n').unwrap()]);
    std::os::unix::fs::symlink(world.path(WORK), world.state_dir.join("active").join(&session.id)).unwrap();
    world.write(format!("{WORK}/file"), "half old, half new");
    world.pretend_reboot();

    let _daemon = world.serve();
    session.wait().exits(1).stderr_has("some of its writes may be lost");
    assert_eq!(session.show()["reason"], "writes_lost");
    let report = only_report(&session, &["check them:\n  file"]);

    session.grinta("retry").ok();
    session.wait().exits(0).stdout_has("checked");
    assert!(model.request(2).user_messages().iter().any(|message| message.contains(&report)));
}

#[test]
fn with_no_checkpoints_the_calls_that_may_have_lost_their_writes_are_named() {
    let world = world!();
    world.config("[checkpoints]\nenabled = false\n");
    let (session, _model) = cut_after_writes(&world);
    world.pretend_reboot();

    let _daemon = world.serve();
    session.wait().exits(0);
    only_report(&session, &["any of their writes may be lost:\n  call 1 (shell: echo new >emptied"]);
}

#[test]
fn a_long_list_goes_whole_into_a_file() {
    let world = world!();
    let model = world.script([Reply::silent(), Reply::text("done")]);
    let names: Vec<_> = (10..40).map(|number| format!("{WORK}/file{number}")).collect();
    for name in &names {
        world.write(name, "text");
    }
    let daemon = world.serve();
    let session = start(&world);
    session.wait_for_event("checkpoint_taken");
    model.wait_for_requests(1);

    kill(daemon);
    for name in &names {
        world.write(name, "\0\0\0\0");
    }
    world.pretend_reboot();
    let _daemon = world.serve();
    session.wait().exits(0);

    let report = only_report(&session, &["file29 (NUL-filled)\n  and 10 more"]);
    let list = report.rsplit_once("listed in ").unwrap().1.trim_end_matches('.');
    assert!(world.read(list).contains("file39 (NUL-filled)"));
    assert_eq!(read(&world, "file39"), "text");
}

#[test]
fn a_third_party_agent_hears_of_the_file_that_it_lost() {
    let world = world!();
    world.write(format!("{WORK}/file"), "saved\n");
    let script = "handshake; [ $start = 1 ] && hang && wait; finish Done.; hear";
    world.config(&world.write_fake_agent("fake", script));
    let daemon = world.serve();
    let session = world.start(["--agent", "fake", "-C", WORK, "the task"]);
    session.wait_for_event("checkpoint_taken");
    session.wait_for_event("call_started");

    // The agent was rewriting the file, whose truncation reached the disk.
    world.write(format!("{WORK}/file"), "");
    kill(daemon);
    world.pretend_reboot();
    let _daemon = world.serve();
    session.wait().exits(0);

    assert_eq!(read(&world, "file"), "saved\n");
    assert!(world.read(world.home.join("heard")).contains("file (empty)"));
}
