//! The niceness, CPUs and resource limits that a payload is started with.

use std::fs;

use runner_core::{Io, Limits, ResourceLimit, SpawnOptions, Supervisor};
use rustix::process::{Resource, Rlimit, getrlimit, setpriority_process, setrlimit};

use crate::scene::*;

fn resource(name: &str, soft: u64, hard: u64) -> Limits {
    let limit = ResourceLimit { soft: Some(soft), hard: Some(hard) };
    Limits { resources: [(name.to_owned(), limit)].into(), ..Limits::default() }
}

fn options(limits: &Limits) -> SpawnOptions {
    let mut options = SpawnOptions::default();
    options.limits = limits.clone();
    options
}

async fn output(scene: &Scene, supervisor: &Supervisor, script: &str, limits: &Limits) -> String {
    let mut lineage = supervisor.spawn_with(scene.shell("a", script, Io::Output), options(limits)).await.unwrap();
    until_exit(&mut lineage).await.0
}

crate::tests! {
    async fn a_payload_gets_its_limits_and_its_keeper_does_not(scene) {
        let (_lock, supervisor) = scene.open();
        let cpu = rustix::thread::sched_getcpu() as u32;
        let limits = Limits { niceness: Some(19), cpus: vec![cpu], ..resource("cpu", 100, 200) };
        let script = "nice; ulimit -St; ulimit -Ht; grep Cpus_allowed_list /proc/self/status";
        assert_eq!(output(&scene, &supervisor, script, &limits).await, format!("19\n100\n200\nCpus_allowed_list:\t{cpu}\n"));
        assert_eq!(limits.shortfalls(), []);

        let cpu_limit = |pid: u32| fs::read_to_string(format!("/proc/{pid}/limits")).unwrap().lines().nth(1).map(str::to_owned);
        assert_eq!(cpu_limit(scene.keeper("a")), cpu_limit(std::process::id()));
    }

    async fn a_payload_with_no_limits_gets_those_from_before_the_daemon_raised_its_own(scene) {
        let before = Rlimit { current: Some(1 << 20), ..getrlimit(Resource::Fsize) };
        setrlimit(Resource::Fsize, before).unwrap();
        let (_lock, supervisor) = scene.open();
        let raised = runner_core::raise_own_limits();
        assert_eq!(getrlimit(Resource::Fsize).current, before.maximum);
        assert_eq!(output(&scene, &supervisor, "ulimit -f", &Limits::default()).await, "1024\n");
        drop(raised);
        assert_eq!(getrlimit(Resource::Fsize), before);
    }

    async fn what_cannot_be_raised_is_foretold_and_the_nearest_is_given(scene) {
        setrlimit(Resource::Nofile, Rlimit { current: Some(200), maximum: Some(300) }).unwrap();
        setpriority_process(None, 19).unwrap();
        let (_lock, supervisor) = scene.open();
        let limits = Limits { niceness: Some(18), ..resource("nofile", 400, 500) };

        // Which of the two can be raised depends on the privileges that the test runs with.
        let shortfalls: Vec<String> = limits.shortfalls().iter().map(ToString::to_string).collect();
        let foretold = |shortfall: &str| shortfalls.iter().any(|one| one == shortfall);
        let niceness = if foretold("niceness 19 instead of 18") { 19 } else { 18 };
        let files = if foretold("nofile limit 300 instead of 400") { 300 } else { 400 };
        assert_eq!(output(&scene, &supervisor, "nice; ulimit -n", &limits).await, format!("{niceness}\n{files}\n"));
        assert_eq!(getrlimit(Resource::Nofile).maximum, Some(300), "the trial was not undone");
    }

    async fn the_mark_cannot_be_replaced(scene) {
        let (_lock, supervisor) = scene.open();
        let shown = output(&scene, &supervisor, "ulimit -Hx", &resource("locks", 5, 5)).await;
        assert_eq!(shown.trim(), scene.record("a").1["mark"]["limit"].to_string());
    }

    async fn with_no_room_for_a_process_nothing_starts_and_the_error_says_so(scene) {
        let (_lock, supervisor) = scene.open();
        let spawned = supervisor.spawn_with(scene.shell("a", "", Io::Output), options(&resource("nproc", 1, 1))).await;
        // The kernel does not hold root to this limit.
        assert_eq!(spawned.is_err_and(|error| error.is_shortage()), !nix::unistd::getuid().is_root());
        assert_eq!(output(&scene, &supervisor, "echo ok", &Limits::default()).await, "ok\n");
    }
}
