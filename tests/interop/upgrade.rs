//! An upgrade from the last release's real binaries: today's daemon takes over whatever they left running.

use std::path::PathBuf;

use grinta_harness::model::Reply;
use grinta_harness::{Session, World, installed, world};
use serde_json::json;

/// Writes its pid, and runs until the test lets it go.
pub const WAITS: &str = "echo before; echo $$ >pid; until [ -e go ]; do sleep 0.02; done; echo after";

/// Today's binaries, which are not installed yet.
pub struct Upgrade([PathBuf; 2]);

impl Upgrade {
    /// Makes `world` run the last release, from a directory that today's binaries can be installed into.
    pub fn prepare(world: &mut World) -> Self {
        let upgrade = Self([world.grinta.clone(), world.grintad.clone()]);
        install(world, &[installed("release/grinta"), installed("release/grintad")]);
        world.grinta = world.root().join("installed/grinta");
        world.grintad = world.root().join("installed/grintad");
        upgrade
    }

    /// Installs today's binaries over the release's, as a package manager would, and restarts the daemon.
    pub fn carry_out(self, world: &World) {
        let status = || world.grinta(["daemon", "status"]).json();
        assert_eq!(status()["version"], "0.1.0");
        install(world, &self.0);
        assert_eq!(status()["binary_replaced"], true);

        world.grinta(["daemon", "restart"]).ok();
        let after = status();
        assert_eq!(after["version"], grinta_proto::VERSION);
        assert_eq!(after["binary_replaced"], false);
    }
}

fn install(world: &World, programs: &[PathBuf]) {
    world.program("install").args(["-D", "-t"]).args([world.root().join("installed")]).args(programs).ok();
}

#[track_caller]
pub fn assert_nothing_was_lost(session: &Session) {
    assert_eq!(session.show()["attempt"], 1);
    assert!(session.events_of("runner_lost").is_empty());
}

#[test]
fn a_command_and_a_job_go_on_and_the_turn_can_be_undone() {
    let mut world = world!();
    let upgrade = Upgrade::prepare(&mut world);
    world.write("notes", "old\n");
    let job = json!({"command": "echo $$ >job; until [ -e end ]; do sleep 0.02; done; exit 3", "background": true});
    let model = world.script([
        Reply::call("shell", job),
        Reply::shell(format!("echo new >notes; {WAITS}")),
        Reply::shell("touch end").and_call("job", json!({"action": "wait", "id": 1})),
        Reply::text("done"),
    ]);
    let mut old_client = world.grinta(["run", "a task"]).spawn();
    let processes = [world.wait_for_pid("job"), world.wait_for_pid("pid")];

    upgrade.carry_out(&world);
    assert!(processes.iter().all(|process| process.is_alive()));
    world.write("go", "");

    old_client.wait().exits(0).stdout_has("done");
    let request = model.request(3);
    assert_eq!(request.results()[1].text, "before\nafter\n[exit code 0]");
    assert!(request.last_result().text.contains("exit code 3"));
    let session = world.latest_session();
    assert_nothing_was_lost(&session);
    world.assert_no_payloads();
    session.grinta("rewind").args(["start", "--yes"]).ok();
    assert_eq!(world.read("notes"), "old\n");
}

#[test]
fn a_terminal_keeps_its_screen_and_takes_keys() {
    let mut world = world!();
    let upgrade = Upgrade::prepare(&mut world);
    let script = "echo ready; read name; echo \"hello $name\"; read _; exit 7";
    let mut old_client = world.grinta(["exec", "--name", "asks", "--", "sh", "-c", script]).terminal(24, 80);
    old_client.wait_for("ready");

    upgrade.carry_out(&world);
    let mut new_client = world.grinta(["attach", "asks"]).terminal(24, 80);
    new_client.wait_for("ready");
    new_client.send("you\r");
    old_client.wait_for("hello you");
    new_client.send("\r");

    assert_eq!([old_client.wait(), new_client.wait()], [7, 7]);
    assert_nothing_was_lost(&world.session("asks"));
    world.assert_no_payloads();
}

#[test]
fn a_worktree_with_no_stored_base_is_merged_into_the_branch_that_its_repository_is_on() {
    let mut world = world!();
    let upgrade = Upgrade::prepare(&mut world);
    world.set_git_identity();
    world.sh("echo a >a; echo b >b; git init -qb trunk && git add -A && git commit -qm one").ok();
    let _model = world.script([Reply::shell("echo A >a"), Reply::text("done")]);
    let session = world.start(["--worktree", "--autonomy", "full", "the task"]);
    session.wait().exits(0);
    world.sh("echo B >b; git commit -qam theirs").ok();
    upgrade.carry_out(&world);

    assert_eq!(session.show()["needs"], "merge");
    let diff = session.grinta("diff").args(["--base"]).ok().stdout;
    assert!(diff.contains("+A") && !diff.contains("-B"), "{diff}");
    session.grinta("merge").ok().stdout_has("merged into trunk");
    assert_eq!(world.sh("git status --short; cat a b").ok().stdout, "A\nB\n");
    session.grinta("rm").ok();
}
