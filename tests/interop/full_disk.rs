//! Persistence health, with the state directory on a real tmpfs that fills up.

use std::fs;
use std::io::Write;
use std::path::PathBuf;

use grinta_harness::model::{Hold, Reply};
use grinta_harness::{World, assert_gapless, world};
use nix::mount::{MntFlags, MsFlags, mount, umount2};
use serde_json::json;

struct SmallDisk(PathBuf);

impl SmallDisk {
    fn under(world: &mut World) -> Self {
        let path = world.root().join("disk");
        fs::create_dir(&path).unwrap();
        mount(Some("tmpfs"), &path, Some("tmpfs"), MsFlags::empty(), Some("size=8m")).expect("mounting needs root");
        world.state_dir = path.join("state");
        Self(path)
    }

    fn fill(&self) {
        let mut filler = fs::File::options().create(true).append(true).open(self.0.join("filler")).unwrap();
        while filler.write_all(&[0; 4096]).is_ok() {}
    }

    fn free(&self) {
        fs::remove_file(self.0.join("filler")).unwrap();
    }
}

impl Drop for SmallDisk {
    fn drop(&mut self) {
        let _ = umount2(&self.0, MntFlags::MNT_DETACH);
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
