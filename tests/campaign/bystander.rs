//! Runs processes that belong to no session under attack, and look as much like members as they can. Each blocks every
//! signal and reports what it was sent, so one with no report was killed.

use std::path::PathBuf;
use std::process::Command;

use nix::sys::signal::SigSet;
use nix::sys::signalfd::{SfdFlags, SignalFd};

use crate::site::{self, Site};
use crate::tally::Fault;

const UNTOUCHED: &str = "untouched";
const LONGEST_LIFE_MS: u64 = 1500;

/// Lives as a bystander for `life_ms`, and then prints whether any signal was sent to it.
pub fn run(life_ms: u64) {
    SigSet::all().thread_block().unwrap();
    crate::pause(life_ms);
    match SignalFd::with_flags(&SigSet::all(), SfdFlags::SFD_NONBLOCK).unwrap().read_signal().unwrap() {
        Some(signal) => println!("signal {} from pid {}", signal.ssi_signo, signal.ssi_pid),
        None => println!("{UNTOUCHED}"),
    }
}

/// Starts one bystander after another, in a session's workspace and with its environment, until the storm is over.
pub fn start_repeatedly(site: &Site, mut rng: fastrand::Rng) {
    let neighbour = Neighbour(site.root.join(format!("neighbour-{}", rng.u32(..))));
    let ways: [&[&str]; 6] = [
        &[],
        &["setsid", "--fork"],
        &["sh", "-c", r#"( "$@" & ) &"#, "sh"],
        &["setsid", "--fork", "env", "-i"],
        &["prlimit", "--locks=1024"],
        &[&neighbour.program(), "exec", "--state-dir", neighbour.0.to_str().unwrap(), "--no-lease", "--"],
    ];
    while site.is_stormy() {
        let way = rng.choice(ways).unwrap();
        let program = site.program("campaign");
        let mut command = site.command("env");
        command.args(way).arg(program).arg("bystander").arg(rng.u64(..LONGEST_LIFE_MS).to_string());
        let output = command.current_dir(site.workspace(0)).output().unwrap();
        site.tally.count("bystanders");
        if !String::from_utf8_lossy(&output.stdout).contains(UNTOUCHED) {
            site.tally.fault(Fault::BystanderSignalled, format!("a bystander under {way:?}: {output:?}"));
        }
    }
}

/// The state directory of a daemon that nobody attacks, whose trees carry marks of their own.
struct Neighbour(PathBuf);

impl Neighbour {
    fn program(&self) -> String {
        site::installed("grinta").to_str().unwrap().to_owned()
    }
}

impl Drop for Neighbour {
    fn drop(&mut self) {
        let _ = Command::new(self.program()).args(["daemon", "stop", "--state-dir"]).arg(&self.0).env_clear().output();
    }
}
