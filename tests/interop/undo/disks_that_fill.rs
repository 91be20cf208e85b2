//! Pruning, `diff` and `rewind` on real disks with little or no room.

use std::fs;
use std::path::{Path, PathBuf};
use std::time::SystemTime;

use grinta_harness::model::Reply;
use grinta_harness::{Session, World, wait_until, world};
use grinta_workspace::{Claim, Scan, Store};
use runner_core::crash::{Chore, VARIABLE};

use super::files::{self, picture};
use crate::disk::{Disk, PLENTY};

const MIB: u64 = 1 << 20;
/// What a daemon holds back of the state directory's disk.
const RESERVE: u64 = 4 * MIB;

/// Puts the state directory on a disk of its own.
fn state_disk(world: &mut World) -> Disk {
    let disk = Disk::mount(world.root().join("disk"));
    world.state_dir = disk.path.join("state");
    disk
}

fn random_file(name: &str, mebibytes: u64) -> String {
    format!("head -c {} /dev/urandom >{name}", mebibytes * MIB)
}

/// A new session in `directory`, whose one turn has run `commands`.
fn after<'a>(world: &'a World, directory: &Path, commands: &[&str]) -> Session<'a> {
    let calls = commands.iter().fold(Reply::empty(), |reply, command| reply.and_shell(*command));
    let _model = world.script([calls, Reply::text("done")]);
    world.grinta(["run", "--autonomy", "full", "work"]).dir(directory).ok();
    world.latest_session()
}

fn pack(state: &Path) -> PathBuf {
    fs::read_dir(state.join("checkpoints")).unwrap().next().unwrap().unwrap().path().join("objects.pack")
}

#[test]
fn after_the_agent_fills_the_disk_diff_and_rewind_work_and_the_rewind_can_be_undone() {
    let mut world = world!();
    let disk = state_disk(&mut world);
    let workspace = disk.path.join("workspace");
    world.write(workspace.join("f"), "1\n");
    let before = picture(&workspace);
    disk.leave(30 * MIB + RESERVE);
    let session = after(&world, &workspace, &[&format!("echo 2 >f; {}", random_file("large", 28))]);
    let worked = picture(&workspace);

    session.grinta("diff").ok().stdout_has("-1\n+2").stdout_has("b/large");
    let done = session.grinta("rewind").args(["start", "--yes"]).json();
    assert_eq!(picture(&workspace), before);
    assert!(done["warnings"].to_string().contains("no room"), "{done}");
    session.grinta("rewind").args([&done["undo"].to_string(), "--yes"]).ok();
    assert_eq!(picture(&workspace), worked);
    world.wait_for_sound_checkpoints();
}

/// Runs `command` in a new session, and then takes the rest of the disk with `filler`, which ends when the disk is full.
fn after_filling<'a>(world: &'a World, workspace: &Path, command: &str, filler: &str) -> Session<'a> {
    let session = after(world, workspace, &[command]);
    world.sh(filler).dir(workspace).run().stderr_has("No space left");
    session
}

#[test]
fn a_rewind_works_on_a_disk_with_no_byte_or_no_inode_left() {
    for filler in ["cat /dev/urandom >junk", "mkdir junk; seq 1000 | (cd junk; xargs touch)"] {
        let mut world = world!();
        let disk = state_disk(&mut world);
        let workspace = disk.path.join("workspace");
        world.write(workspace.join("f"), "1\n");
        world.sh("head -c 900000 /dev/urandom >keep").dir(&workspace).ok();
        let before = picture(&workspace);
        disk.leave(20 * MIB);
        disk.limit_inodes(600);
        let session = after_filling(&world, &workspace, "rm keep; echo 2 >f", filler);

        let done = session.grinta("rewind").args(["start", "--yes"]).json();
        assert_eq!(picture(&workspace), before);
        assert!(Path::new(done["quarantine"].as_str().unwrap()).join("junk").exists());
    }
}

#[test]
fn a_rewind_that_needs_more_than_the_reserve_names_what_holds_the_room() {
    let mut world = world!();
    let disk = state_disk(&mut world);
    let workspace = disk.path.join("workspace");
    world.write(workspace.join(".gitignore"), "out/");
    world.sh(&random_file("keep", 6)).dir(&workspace).ok();
    let session = after(&world, &workspace, &["rm keep"]);
    disk.leave(20 * MIB);
    world.sh("mkdir out; cat /dev/urandom >out/junk").dir(&workspace).run().stderr_has("No space left");

    let mut rewind = session.grinta("rewind").args(["start", "--yes"]).spawn();
    rewind.wait_for_stderr("workspace/out/junk has taken");
    fs::remove_file(workspace.join("out/junk")).unwrap();
    rewind.wait().exits(0);
    assert_eq!(workspace.join("keep").metadata().unwrap().len(), 6 * MIB);
}

#[test]
fn removing_a_session_frees_its_space_with_no_room_for_a_second_pack() {
    for crashes in [false, true] {
        let mut world = world!();
        let disk = state_disk(&mut world);
        world.sh(&random_file("kept", 6)).ok();
        let many_small = "mkdir many; for n in $(seq 2000); do head -c 3000 /dev/urandom >many/$n; done";
        let removed = after(&world, &world.workspace, &[&random_file("large", 6), many_small, "rm -r large many"]);
        let kept = after(&world, &world.workspace, &["rm kept"]);
        world.grinta(["daemon", "stop"]).ok();

        let point = if crashes { format!("{}:1", Chore::HolesPrepared.name()) } else { String::new() };
        let mut daemon = world.grintad(["serve"]).env(VARIABLE, point).serving();
        disk.leave(MIB);
        assert_eq!(removed.grinta("rm").run().code == 0, !crashes);
        if crashes {
            daemon.wait();
            after(&world, &world.workspace, &["true"]);
        }
        wait_until("the space to be free", || disk.used_bytes() < 8 * MIB + RESERVE);

        disk.leave(PLENTY);
        world.wait_for_sound_checkpoints();
        kept.grinta("rewind").args(["start", "--yes"]).ok();
        assert_eq!(world.path("kept").metadata().unwrap().len(), 6 * MIB);
    }
}

#[test]
fn a_pack_with_holes_opens_whole_without_its_index_and_saves_the_freed_files_again() {
    let scratch = tempfile::tempdir().unwrap();
    let disk = Disk::mount(scratch.path().join("disk"));
    let root = scratch.path().canonicalize().unwrap().join("workspace");
    fs::create_dir_all(root.join("many")).unwrap();
    let mut store = Store::open(&disk.path, &root).unwrap();
    let mut rng = fastrand::Rng::with_seed(1);
    for number in 0..500 {
        files::write(&root.join(format!("many/{number}")), 3000, &mut rng);
    }
    let freed = store.take(Claim::pinned("gone"), Scan::default()).unwrap().id;
    fs::rename(root.join("many"), root.with_file_name("many")).unwrap();
    files::write(&root.join("large"), 2 << 20, &mut rng);
    let kept = store.take(Claim::pinned("kept"), Scan::default()).unwrap().id;

    disk.leave(0);
    assert!(store.release("gone").unwrap().bytes > 1_400_000);
    assert!(disk.used_bytes() < 2 * MIB + MIB / 4 && pack(&disk.path).metadata().unwrap().len() > 3 * MIB);
    drop(store);
    fs::remove_file(pack(&disk.path).with_file_name("objects.index")).unwrap();

    disk.leave(PLENTY);
    let mut store = Store::open(&disk.path, &root).unwrap();
    assert!(store.holds("kept", kept) && !store.holds("gone", freed));
    fs::rename(root.with_file_name("many"), root.join("many")).unwrap();
    store.take(Claim::pinned("kept"), Scan::default()).unwrap();
    store.prune(SystemTime::now()).unwrap();
    assert!(store.verify().unwrap().corrupt.is_empty());
}

#[test]
fn a_quarantine_on_a_smaller_disk_is_measured_before_anything_changes() {
    let mut world = world!();
    let disk = state_disk(&mut world);
    world.write("f", "1\n");
    disk.leave(8 * MIB);
    let session = after(&world, &world.workspace, &["echo 2 >f; for n in 1 2 3; do truncate -s 4M $n; done"]);
    let worked = picture(&world.workspace);

    session.grinta("rewind").args(["start", "--dry-run"]).ok().stderr_has("will be refused");
    session
        .grinta("rewind")
        .args(["start", "--yes"])
        .run()
        .exits(1)
        .stderr_has("need 14 MiB")
        .stderr_has("nothing was changed");
    assert_eq!(picture(&world.workspace), worked);

    disk.leave(15 * MIB);
    session.grinta("rewind").args(["start", "--yes"]).ok();
    assert_eq!(picture(&world.workspace).len(), 1);
}

#[test]
fn a_rewind_that_waits_for_room_says_so_and_can_be_ended() {
    for command in ["stop", "interrupt"] {
        let world = world!();
        let disk = Disk::mount(world.workspace.clone());
        world.sh(&format!("echo 1 >a; {}", random_file("z", 1))).ok();
        // A file of the same size passes the estimate of the room, so the rewind is held up half way.
        let session = after(&world, &world.workspace, &["echo 2 >a; rm z; truncate -s 1M z; echo new >new"]);
        let worked = picture(&world.workspace);
        disk.leave(64 << 10);

        let mut rewind = session.grinta("rewind").args(["start", "--yes"]).spawn();
        let waiting = session.wait_until("the wait", |session| session["reason"] == "rewind_waiting");
        assert_eq!(waiting["outcome"], "needs_person");
        assert_eq!(world.read("a"), "1\n");
        let shown = session.grinta("show").ok().stderr_has("grinta stop");
        assert_eq!(shown.stdout.matches("No space left").count(), 1, "{}", shown.stdout);
        rewind.wait_for_stderr("No space left");

        session.grinta(command).ok();
        rewind.wait().exits(1).stderr_has("as they were before it");
        assert_eq!(picture(&world.workspace), worked);
        assert!(session.show()["reason"] != "rewind_waiting" && session.events_of("rewound").is_empty());
        after(&world, &world.workspace, &["true"]);
    }
}
