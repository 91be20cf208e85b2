//! Plays the command that sessions run: it counts its own runs, writes a file, and leaves processes that try to escape.

use std::os::fd::AsFd;
use std::process::{Command, Stdio};

use clap::Parser;
use nix::fcntl::{FcntlArg, FdFlag, fcntl};
use nix::poll::{PollFd, PollFlags, poll};
use nix::sys::signal::{SigSet, Signal};
use nix::sys::signalfd::SignalFd;

use crate::ledger::{Ledger, Place, workspace_of};

/// The scripts that leave a process behind, each with its weight in the random choice. No such process ends by itself.
const ESCAPES: &[(u32, &str)] = &[
    (12, ":"),
    (12, "sleep 9999 &"),
    (12, "setsid sleep 9999 &"),
    (12, "( (exec sleep 9999) & ) &"),
    (12, "cd /; env -i setsid --fork sleep 9999"),
    (6, "setsid sh -c 'kill -STOP $$; exec sleep 9999' &"),
    (5, "trap '' TERM HUP; env -i setsid --fork sleep 9999"),
    (8, "setsid campaign hop 0 &"),
    (1, "trap '' TERM HUP; setsid campaign hop 0 &"),
];

/// The name of each file that a job writes begins with this.
pub const FILE_PREFIX: &str = "file-";

const LONGEST_MS: u64 = 800;
/// By day, half of the jobs take up to this long instead. That costs no CPU, and has more kills land during a call.
const LONGEST_SLOW_MS: u64 = 3000;
/// How often a job that keeps changing its pid does so.
const HOP_INTERVAL_MS: u16 = 150;
/// How many times that job changes its pid without a pause when it gets TERM.
const SPRINT_HOPS: u32 = 20;

#[derive(Parser)]
pub struct Job {
    #[command(flatten)]
    pub place: Place,
    escape: usize,
    millis: u64,
}

impl Job {
    pub fn random(place: Place, rng: &mut fastrand::Rng) -> Self {
        let is_slow = !crate::night::is_task(place.session) && rng.bool();
        let millis = rng.u64(..if is_slow { LONGEST_SLOW_MS } else { LONGEST_MS });
        Self { place, escape: crate::weighted_choice(ESCAPES, rng), millis }
    }

    pub fn command(&self) -> String {
        let Self { place: Place { session, attempt, step }, escape, millis } = self;
        format!("campaign job {session} {attempt} {step} {escape} {millis}")
    }

    pub fn of_command(command: &str) -> Self {
        Self::parse_from(command.split(' ').skip(1))
    }

    /// Prepares the job as a child of an agent or a server, whose streams it must keep off.
    pub fn as_child(&self) -> Command {
        let mut child = Command::new("campaign");
        child.args(self.command().split(' ').skip(1)).stdin(Stdio::null()).stdout(Stdio::null());
        child
    }

    pub fn run(self) {
        let ledger = Ledger::of_this_site();
        let Place { session, step, .. } = self.place;
        self.perform(&ledger, || {
            ledger.note(&format!("began-{session}"), step.into());
            let names = file_names(session);
            std::fs::write(&names[step as usize % names.len()], self.command()).unwrap();
        });
        ledger.note(&format!("ended-{session}"), step.into());
    }

    /// Takes its place for as long as this process and its descendants live, does `work`, leaves a process behind,
    /// and takes its time.
    pub fn perform(&self, ledger: &Ledger, work: impl FnOnce()) {
        let lock = ledger.enter(self.place);
        fcntl(&lock, FcntlArg::F_SETFD(FdFlag::empty())).unwrap();
        std::mem::forget(lock);
        let _call = ledger.begin_call(self.place);
        work();
        crate::proxy::fetch(ledger);
        Command::new("sh").args(["-c", ESCAPES[self.escape].1]).stdin(Stdio::null()).status().unwrap();
        crate::pause(self.millis);
    }
}

/// Returns the files that a session's jobs may write. No other workspace has these names, so no merge conflicts.
pub fn file_names(session: u64) -> [String; 4] {
    std::array::from_fn(|number| format!("{FILE_PREFIX}{}-{number}", workspace_of(session)))
}

/// Moves to a new pid for ever, and fastest while it is being reaped. `sprint` is how many moves remain without a
/// pause.
#[expect(clippy::zombie_processes, reason = "the child outlives this process")]
pub fn hop(sprint: u32) {
    let sprint = if sprint > 0 {
        sprint - 1
    } else if pause_gets_term() {
        SPRINT_HOPS
    } else {
        0
    };
    Command::new("campaign").args(["hop", &sprint.to_string()]).spawn().unwrap();
}

/// Waits for one interval between moves, and returns whether TERM ended the wait.
fn pause_gets_term() -> bool {
    let term = SigSet::from(Signal::SIGTERM);
    term.thread_block().unwrap();
    let signals = SignalFd::new(&term).unwrap();
    let got_term = poll(&mut [PollFd::new(signals.as_fd(), PollFlags::POLLIN)], HOP_INTERVAL_MS) == Ok(1);
    if got_term {
        // A signal that is still pending would end the process when it is unblocked.
        let _ = signals.read_signal();
    }
    term.thread_unblock().unwrap();
    got_term
}
