//! Persistence health, with the state directory on a real tmpfs that fills up.

use std::fs;
use std::io::Write;

use grinta_harness::model::{Hold, Reply};
use grinta_harness::{Process, World, assert_gapless, wait_until, world};
use serde_json::json;

use crate::disk::Disk;

struct SmallDisk(Disk);

impl SmallDisk {
    fn under(world: &mut World) -> Self {
        let disk = Disk::mount_with(world.root().join("disk"), "size=8m,nr_inodes=500");
        world.state_dir = disk.path.join("state");
        Self(disk)
    }

    fn fill(&self) {
        let mut filler = fs::File::options().create(true).append(true).open(self.0.path.join("filler")).unwrap();
        while filler.write_all(&[0; 4096]).is_ok() {}
    }

    /// Leaves no room for a new file, such as a command's record, while the journal can still grow.
    fn fill_with_files(&self) {
        let mut count = 0;
        while fs::File::create(self.0.path.join(format!("filler{count}"))).is_ok() {
            count += 1;
        }
    }

    fn free(&self) {
        for entry in fs::read_dir(&self.0.path).unwrap().map(Result::unwrap) {
            if entry.file_name().to_string_lossy().starts_with("filler") {
                fs::remove_file(entry.path()).unwrap();
            }
        }
    }
}

/// Longer than what is left of the journal's last page.
fn long_text() -> String {
    "word ".repeat(2000)
}

#[test]
fn reads_go_on_and_writes_wait_until_the_backlog_is_written_in_order() {
    let mut world = world!();
    let hold = Hold::new();
    let disk = SmallDisk::under(&mut world);
    world.write("notes", "read while degraded");
    let read = Reply::call("read_file", json!({"path": "notes"})).and_text(long_text()).held(&hold);
    let write = Reply::call("write_file", json!({"path": "written", "content": "x"}));
    let model = world.script([read, write, Reply::text("done")]);
    let daemon = world.serve();
    let session = world.start(["a task"]);
    let mut follower = session.grinta("events").args(["--follow", "--json"]).spawn();
    follower.wait_for_stdout("checkpoint_taken");
    hold.wait_until_reached();
    disk.fill();
    hold.release();

    let next = model.request(1);
    assert!(next.last_result().text.contains("read while degraded"));
    assert!(next.last_user_message().contains("Persistence is degraded"));
    let show = session.wait_until("the third failure", |session| session["persistence_health"] == "failed");
    assert_eq!(show["warnings"], json!(["persistence_failed"]));
    assert_eq!(world.grinta(["health", "--json"]).run().json()["warnings"][0]["code"], "persistence_failed");
    follower.wait_for_stdout(r#""tool":"write_file","title""#);
    let provisional: Vec<_> = follower.json_lines().into_iter().filter(|event| event["provisional"] == true).collect();
    assert!(provisional.len() > 3 && provisional.iter().all(|event| event["seq"].is_null()));
    assert!(follower.stdout().contains(r#""health":"degraded""#));
    session.grinta("send").args(["unheard"]).run().exits(1).stderr_has("No space left");
    assert!(!world.path("written").exists());

    disk.free();
    session.wait().exits(0);
    assert_eq!((world.read("written"), session.show()["persistence_health"].clone()), ("x".into(), "ok".into()));
    follower.wait_for_stdout("turn_ended");
    assert_gapless(&follower.json_lines());
    assert_eq!(session.events_of("message_queued").len(), 1);
    let logged = daemon.stderr() + &serde_json::to_string(&session.log()).unwrap();
    assert!(logged.contains("PERSISTENCE_DEGRADED"));

    let events = session.events();
    daemon.kill();
    let _daemon = world.serve();
    assert_eq!(session.events(), events);
}

#[test]
fn on_a_full_disk_a_daemon_starts_lists_reaps_and_stops_a_session() {
    let mut world = world!();
    let disk = SmallDisk::under(&mut world);
    let escape = format!("setsid sleep 300 & echo $! >pid; echo {}; sleep 301", long_text());
    let _model = world.script([Reply::shell(escape), Reply::shell("touch after").and_text(long_text())]);
    let daemon = world.serve();
    let session = world.start(["a task"]);
    let job = world.wait_for_pid("pid");
    world.wait_for_process("sleep 301");
    daemon.kill();
    assert!(!world.state_dir.join("index").exists());
    disk.fill();

    let _daemon = world.serve();
    job.wait_gone();
    // Reaping frees the lineage's record.
    disk.fill();
    assert_eq!(world.grinta(["ls"]).json()["sessions"][0]["id"], session.id);
    world.grinta(["run", "--mode", "chat", "another"]).run().exits(1).stderr_has("No space left");
    assert_eq!(session.grinta("stop").json()["state"], "stopped");
    world.assert_no_payloads();

    disk.free();
    session.wait_until("the backlog", |session| session["persistence_health"] == "ok");
    assert_eq!(session.events_of("turn_ended")[0]["outcome"], "stopped");
    assert!(!world.path("after").exists());
    assert_eq!(world.grinta(["ls"]).json()["sessions"].as_array().unwrap().len(), 1);
}

#[test]
fn a_check_that_finds_the_disk_full_waits_for_room() {
    let mut world = world!();
    let hold = Hold::new();
    let disk = SmallDisk::under(&mut world);
    let _model = world.script([Reply::text("done").held(&hold)]);
    let _daemon = world.serve();
    let mut run = world.grinta(["run", "--json", "--check", "true", "a task"]).spawn();
    hold.wait_until_reached();
    disk.fill_with_files();
    hold.release();
    run.wait_for_stdout("waiting for room");

    disk.free();
    let session = world.latest_session();
    session.wait().exits(0);
    assert_eq!(session.events_of("turn_ended")[0]["outcome"], "finished");
}

#[test]
fn a_git_that_cannot_start_is_not_taken_for_a_lost_repository() {
    let mut world = world!();
    let disk = SmallDisk::under(&mut world);
    world
        .sh("git init -q && git -c user.name=a -c user.email=a@example.com commit -q --allow-empty -m a")
        .run()
        .exits(0);
    let _model = world.script([Reply::text("done")]);
    let _daemon = world.serve();
    let session = world.start(["--worktree", "--branch", "task", "a task"]);
    session.wait().exits(0);
    world.assert_no_payloads();
    disk.fill_with_files();

    session.grinta("rm").run().exits(1).stderr_has("git cannot tell").stderr_has("No space left");
    disk.fill_with_files();
    let forced = session.grinta("rm").args(["--force"]).run();
    forced.exits(0).stderr_has("git could not be run").stderr_has("git branch -D task");
}

/// Starts a command that, once `go` exists, leaves a job whose file-lock limit looks like a stranger's mark. So only
/// the lineage's record can tell that this job is a member.
fn start_unmarked_job(world: &World, job_count: usize) -> Process {
    let unmarked = format!("prlimit --locks={} setsid sh -c 'echo $$ >job; exec sleep 300' &", 0b01011_u64 << 59);
    let others = "sleep 301 & ".repeat(job_count - 1);
    let script = format!("echo $$ >root; until [ -e go ]; do sleep 0.05; done; {others} ({unmarked}); exec sleep 302");
    world.grinta(["exec", "--detach", "--", "sh", "-c", &script]).ok();
    world.wait_for_pid("root")
}

/// Returns the content of each file of the lineage journal whose name begins with `prefix`.
fn lineage_files(world: &World, prefix: &str) -> Vec<String> {
    let entries = fs::read_dir(world.state_dir.join("process-lineage")).unwrap().map(Result::unwrap);
    let named = entries.filter(|entry| entry.file_name().to_string_lossy().starts_with(prefix));
    named.filter_map(|entry| fs::read_to_string(entry.path()).ok()).collect()
}

#[test]
fn a_job_that_began_on_a_full_disk_is_proved_gone_after_its_daemon_and_keeper_have_died() {
    for is_adopted in [false, true] {
        let mut world = world!();
        let disk = SmallDisk::under(&mut world);
        let mut daemon = world.serve();
        let root = start_unmarked_job(&world, 1);
        if is_adopted {
            daemon.kill();
            disk.fill();
            daemon = world.serve();
            let adopter = format!(r#""pid":{},"nonce""#, world.daemon().pid);
            wait_until("the adoption", || lineage_files(&world, "lineage-").concat().contains(&adopter));
        }
        disk.fill();
        world.write("go", "");
        let job = world.wait_for_pid("job");
        let member = format!(r#""pid":{},"#, job.pid);
        wait_until("the job's record", || lineage_files(&world, "lineage-").concat().contains(&member));
        daemon.kill();
        Process::find(root.parent).unwrap().kill();

        // The second answer rests on the receipt, for which there is no room either.
        for _ in 0..2 {
            disk.fill();
            assert_eq!(world.grintad(["reap-lineage"]).ok().json()["verified"], true);
        }
        assert!(!job.is_alive() && !root.is_alive());
    }
}

#[test]
fn a_record_that_outgrows_its_page_on_a_full_disk_gives_no_proof() {
    let mut world = world!();
    let disk = SmallDisk::under(&mut world);
    let daemon = world.serve();
    let root = start_unmarked_job(&world, 150);
    disk.fill();
    world.write("go", "");
    let job = world.wait_for_pid("job");
    // The marker's own page is then free, and is too little for the record.
    wait_until("the marker to go", || lineage_files(&world, "writer-").is_empty());
    daemon.kill();
    Process::find(root.parent).unwrap().kill();

    assert_eq!(world.grintad(["reap-lineage"]).run().exits(1).json()["reason"], "journal_unavailable");
    assert!(job.is_alive());
}
