//! One session forks up to `ulimit -u`. The others wait and go on, and the restart parent keeps trying.
//!
//! Root is not held to that limit, so all runs as `nobody`. The daemon has a user namespace of its own, in which only
//! its own processes count.

use std::fs;

use grinta_harness::{Process, Puppet, Session, Signal, World, wait_until, world};
use serde_json::json;

const NOBODY: &str = "65534";

/// Takes every free process, with at most 200 forks, and makes `full` whenever there is none. It ends at `release`.
const HOG: &str = r#"
my @children;
until (-e "release") {
    my $pid = @children < 200 ? fork : die "there is no limit";
    if (!defined $pid) { open my $full, ">", "full"; select undef, undef, undef, 0.01; }
    elsif ($pid == 0) { sleep 300; exit; }
    else { push @children, $pid; }
}
kill "KILL", @children;
wait for @children;
"#;

/// Makes a world whose daemon may have 40 processes and threads in all.
fn limited_world() -> World {
    let mut world = world!();
    // The build directory may be out of that user's reach.
    let programs = world.root().join("bin");
    fs::create_dir(&programs).unwrap();
    for program in [&world.grinta, &world.grintad] {
        world.program("cp").args([program, &programs]).ok();
    }
    let as_nobody = |name: &str| {
        let setpriv = format!("setpriv --reuid {NOBODY} --regid {NOBODY} --clear-groups");
        let script = format!("#!/bin/sh\nexec {setpriv} $WRAPPER {}/{name} \"$@\"\n", programs.display());
        world.write_program(world.root().join(name), &script)
    };
    let grinta = as_nobody("grinta");
    let grintad = as_nobody("grintad");
    world.grinta = grinta;
    world.grintad = grintad;

    // Enough files for a checkpoint to want threads.
    for number in 0..3000 {
        world.write(format!("src/{}/{number}", number % 30), number.to_string());
    }
    fs::create_dir(world.root().join("hog")).unwrap();
    world.program("chown").args(["-R", NOBODY]).args([world.root(), world.runtime_dir()]).ok();
    world.grintad(["start"]).env("WRAPPER", "unshare --user --map-current-user prlimit --nproc=40").ok();
    world
}

fn start_hog(world: &World) -> Session<'_> {
    let started = world.grinta(["exec", "--detach", "--", "perl", "-e", HOG]).dir("../hog").ok();
    wait_until_full(world);
    world.session(started.stdout.trim())
}

fn wait_until_full(world: &World) {
    // The first may tell of a fork that failed before now.
    for _ in 0..2 {
        let _ = fs::remove_file(world.path("../hog/full"));
        world.wait_for_file("../hog/full");
    }
}

fn wait_for_shortage(session: &Session) {
    session.wait_for_event_where("notice", |notice| notice["text"].as_str().unwrap().contains("no processes left"));
}

#[test]
fn other_sessions_wait_and_go_on_and_the_culprit_can_be_stopped() {
    let world = limited_world();
    let hog = start_hog(&world);

    let puppet = Puppet::start(&world, []);
    puppet.ok("write_file", json!({"path": "notes", "content": "written\n"}));
    puppet.begin("shell", json!({"command": "cat notes"}));
    wait_for_shortage(&puppet.session);
    world.grinta(["ls"]).ok().stdout_has(&puppet.session.id);

    hog.grinta("stop").ok();
    puppet.finish().is("ok").has("written");
    assert!(!world.daemon_log().contains("panic"), "{}", world.daemon_log());
}

#[test]
fn a_command_that_is_stopped_while_it_waits_never_starts() {
    let world = limited_world();
    let hog = start_hog(&world);
    let started = world.grinta(["exec", "--detach", "--", "touch", "ran"]).ok();
    let waiting = world.session(started.stdout.trim());
    wait_for_shortage(&waiting);
    waiting.grinta("stop").ok();

    let puppet = Puppet::start(&world, []);
    puppet.begin("shell", json!({"command": "touch ran"}));
    wait_for_shortage(&puppet.session);
    puppet.session.grinta("interrupt").ok();
    puppet.session.wait_for_event("call_finished");
    puppet.session.grinta("stop").ok();

    world.write("../hog/release", "");
    hog.wait().exits(0);
    world.grinta(["exec", "--", "sleep", "1"]).ok();
    assert!(!world.path("ran").exists());
}

#[test]
fn the_restart_parent_keeps_trying() {
    let world = limited_world();
    let hog = start_hog(&world);
    let daemon = world.daemon();
    let parent = Process::find(daemon.parent).unwrap();

    // The parent is held back until the hog has taken the dead daemon's threads.
    parent.signal(Signal::STOP);
    daemon.kill();
    wait_until_full(&world);
    parent.signal(Signal::CONT);
    wait_until("the parent to wait", || world.daemon_log().contains("DAEMON_WAITS"));

    world.write("../hog/release", "");
    wait_until("a new daemon", || world.daemon_listens());
    assert_eq!(world.daemon().parent, parent.pid);
    hog.wait().exits(0);
}
