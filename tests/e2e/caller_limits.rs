//! A session's commands get the niceness, CPUs and resource limits of their own caller, not the daemon's.

use grinta_harness::model::Reply;
use grinta_harness::{Invocation, Signal, World, wait_until, world};

/// Prints all of a process's settings but the limit on locks, which holds the mark.
const REPORT: &str = "nice; grep Cpus_allowed_list /proc/self/status; grep -v locks /proc/self/limits";

/// Runs `invocation` on one CPU, nicer, and with lower soft limits, all of which anybody may undo but the niceness.
fn restricted<'a>(invocation: Invocation<'a>, niceness: &str) -> Invocation<'a> {
    let cpu = grinta_harness::rustix::thread::sched_getaffinity(None).unwrap();
    let first_cpu = (0..).find(|&number| cpu.is_set(number)).unwrap().to_string();
    let limits = ["prlimit", "--nofile=333:", "--cpu=4000:", "--fsize=300000000:"];
    invocation.under(limits).under(["taskset", "--cpu-list", &first_cpu]).under(["nice", "-n", niceness])
}

/// Takes away root's right to raise limits, so that a test means the same for every user.
fn unprivileged(invocation: Invocation<'_>) -> Invocation<'_> {
    let invocation = invocation.under(["prlimit", "--nice=0:0"]);
    if !nix::unistd::geteuid().is_root() {
        return invocation;
    }
    invocation.under(["setpriv", "--bounding-set", "-sys_nice,-sys_resource", "--inh-caps", "-all"])
}

fn exec<'a>(world: &'a World, script: &str) -> Invocation<'a> {
    world.grinta(["exec", "--", "sh", "-c", script])
}

#[test]
fn a_free_caller_is_not_held_to_the_settings_that_the_daemon_was_started_under() {
    let world = world!();
    restricted(world.grinta(["daemon", "start"]), "0").ok();
    let output = exec(&world, REPORT).ok();
    assert_eq!(output.stdout, world.sh(REPORT).ok().stdout);
    assert_eq!(output.stderr, "");
}

#[test]
fn a_restricted_callers_settings_hold_for_its_session_alone_and_outlive_a_restart() {
    let world = world!();
    let report = |file| Reply::shell(format!("({REPORT}) >{file}"));
    let _model = world.script([report("first"), Reply::text("done"), report("second"), Reply::text("done")]);
    world.grinta(["daemon", "start"]).ok();
    let expected = restricted(world.sh(REPORT), "5").ok().stdout;

    restricted(world.grinta(["run", "--autonomy", "full", "report"]), "5").ok();
    let session = world.latest_session();
    assert_eq!(world.read("first"), expected);
    assert_eq!(exec(&world, REPORT).ok().stdout, world.sh(REPORT).ok().stdout);

    world.grinta(["daemon", "restart"]).ok();
    session.send("again");
    session.wait().exits(0);
    assert_eq!(world.read("second"), expected);
}

#[test]
fn what_the_daemon_cannot_raise_is_named_at_creation_and_after_a_restart() {
    let world = world!();
    let replies = [Reply::text("done"), Reply::shell("true"), Reply::text("done")];
    let _model = world.script(replies);
    world.grinta(["run", "nothing"]).ok();
    let earlier = world.latest_session();
    world.grinta(["daemon", "stop"]).ok();

    let start = world.grinta(["daemon", "start"]).under(["prlimit", "--nofile=500:500"]).under(["nice", "-n", "19"]);
    unprivileged(start).ok();
    let output = exec(&world, "nice; ulimit -n").under(["prlimit", "--nofile=600:600"]).ok();
    assert_eq!(output.stdout, "19\n500\n");
    output
        .stderr_has("niceness 19 instead of")
        .stderr_has("nofile limit 500 instead of 600")
        .stderr_has("daemon restart");

    earlier.send("again");
    earlier.wait().exits(0);
    let notices = earlier.events_of("notice");
    assert!(notices.iter().any(|notice| notice["text"].as_str().unwrap().contains("niceness 19")), "{notices:?}");
}

#[test]
fn a_soft_limit_on_file_size_does_not_hold_the_daemon() {
    let world = world!();
    world.grinta(["daemon", "start"]).under(["prlimit", "--fsize=2000:"]).ok();
    let daemon = world.daemon();
    exec(&world, "seq 50000 | tee numbers").ok();
    assert_eq!(world.read("numbers").lines().count(), 50_000);
    assert!(daemon.is_alive());
}

#[test]
fn a_hard_limit_on_file_size_is_reported_and_causes_no_crash() {
    let world = world!();
    let _model = world.script([Reply::text("word ".repeat(40_000))]);
    unprivileged(world.grinta(["daemon", "start"]).under(["prlimit", "--fsize=100000:100000"])).ok();
    let daemon = world.daemon();

    let mut run = world.grinta(["run", "talk"]).spawn();
    run.wait_for_stderr("fsize limit 100000 instead of");
    run.wait_for_stderr("File too large");
    run.wait_for_stderr("`ulimit -f`");
    assert!(daemon.is_alive() && !world.daemon_log().contains("DAEMON_CRASHED"));
    exec(&world, "true").dir(&world.home).ok();
}

#[test]
fn a_command_still_dies_of_its_own_callers_limit_on_file_size() {
    let world = world!();
    world.grinta(["daemon", "start"]).ok();
    let killed_by_sigxfsz = 128 + nix::libc::SIGXFSZ;
    exec(&world, "exec seq 50000 >numbers")
        .under(["prlimit", "--fsize=2000", "--core=0"])
        .run()
        .exits(killed_by_sigxfsz);
}

#[test]
fn stopped_keepers_and_nurseries_are_continued() {
    let world = world!();
    let mut running = exec(&world, "echo $$ >pid; until [ -e go ]; do sleep 0.02; done; echo over").spawn();
    world.wait_for_pid("pid");
    let named = |name: &str| world.processes().into_iter().find(|process| process.name == name);
    wait_until("a spare keeper", || named("grinta-spare").is_some());
    for name in ["grinta-keeper", "grinta-spare", "grinta-nursery"] {
        named(name).unwrap().signal(Signal::STOP);
    }

    world.write("go", "");
    assert_eq!(running.wait().exits(0).stdout, "over\n");
    for _ in 0..2 {
        assert_eq!(exec(&world, "echo ok").ok().stdout, "ok\n");
    }
}

#[test]
fn the_drill_needs_no_nohup_and_names_a_program_that_it_does_need() {
    let world = world!();
    let link = |program: &str| world.sh(&format!("mkdir -p bin && ln -s $(command -v {program}) bin/")).ok();
    let drill = || world.grinta(["drill"]).env("PATH", world.path("bin")).env("TMPDIR", world.root());
    link("sh");
    link("sleep");
    drill().run().exits(1).stderr_has("it needs `setsid`").stderr_has("util-linux");
    link("setsid");
    drill().ok().stdout_has("The drill passed.");
}
