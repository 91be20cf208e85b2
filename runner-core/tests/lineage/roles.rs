//! The other parts that the test binary plays: daemons, reapers and hostile payloads.

use std::os::unix::process::CommandExt;
use std::path::Path;
use std::process::Command;
use std::time::Duration;

use nix::sys::signal::{SigSet, Signal};
use nix::unistd::{ForkResult, fork, setsid};
use runner_core::{Io, ReapOptions, RunnerLock, Supervisor, enclosing_owner, reap_lineage};

use crate::scene::{Scene, runtime};

pub fn command(role: &[&str]) -> Command {
    let mut command = Command::new("/proc/self/exe");
    command.arg0("role").args(role);
    command
}

pub fn play(role: &[&str]) {
    match *role {
        ["daemon", root, ref lineages @ ..] => runtime().block_on(daemon(Scene::at(root.into()), lineages)),
        ["reaper", root] => {
            let options =
                ReapOptions { grace: Duration::from_secs(600), ..ReapOptions::new(Path::new(root).join("state")) };
            let options = ReapOptions { deadline: options.grace * 2, ..options };
            println!("{}", serde_json::to_string(&reap_lineage(&options)).unwrap());
        }
        ["enclosing", root] => println!("{:?}", enclosing_owner(&Path::new(root).join("state"))),
        ["hopper"] => hop(),
        ["headless"] => outlive_first_thread(),
        _ => panic!("unknown role {role:?}"),
    }
}

/// Starts each `OWNER=SCRIPT`, says so, and waits to be killed.
async fn daemon(scene: Scene, lineages: &[&str]) {
    let lock = RunnerLock::acquire(&scene.state()).unwrap();
    let supervisor = Supervisor::open(&lock).unwrap();
    for (owner, script) in lineages.iter().map(|lineage| lineage.split_once('=').unwrap()) {
        supervisor.spawn(scene.shell(owner, script, Io::Output)).await.unwrap();
    }
    println!("started");
    std::future::pending().await
}

/// Moves to a new pid and a new session as fast as it can.
#[allow(unsafe_code)]
fn hop() {
    SigSet::from(Signal::SIGTERM).thread_block().unwrap();
    for hops in 0.. {
        // SAFETY: this process has one thread.
        if let Ok(ForkResult::Parent { .. }) = unsafe { fork() } {
            // SAFETY: `_exit` has no precondition.
            unsafe { libc::_exit(0) }
        }
        let _ = setsid();
        if hops == 3 {
            std::fs::write("ready", "").unwrap();
        }
    }
}

/// Becomes a zombie that still has a running thread.
#[allow(unsafe_code)]
fn outlive_first_thread() {
    std::thread::spawn(|| {
        while !std::fs::read_to_string("/proc/self/stat").unwrap().contains(") Z ") {
            std::thread::sleep(Duration::from_millis(1));
        }
        std::fs::write("ready", "").unwrap();
        std::thread::sleep(Duration::from_secs(600));
    });
    // SAFETY: this ends the calling thread only, and the other borrows nothing from it.
    unsafe { libc::syscall(libc::SYS_exit, 0) };
}
