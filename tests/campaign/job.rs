//! What sessions run: a command that counts its own runs, writes, and leaves processes that try to escape.

use std::os::fd::AsFd;
use std::process::{Command, Stdio};

use clap::Parser;
use nix::fcntl::{FcntlArg, FdFlag, fcntl};
use nix::poll::{PollFd, PollFlags, poll};
use nix::sys::signal::{SigSet, Signal};
use nix::sys::signalfd::SignalFd;

use crate::ledger::{Ledger, Place};

/// Each with how often it is chosen. None ends by itself.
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

const LONGEST_MS: u64 = 800;
/// A job that changes its pid does so this often, and this many times without a pause when it gets TERM.
const HOP_INTERVAL_MS: u16 = 150;
const SPRINT_HOPS: u32 = 20;

#[derive(Parser)]
pub struct Job {
    #[command(flatten)]
    pub place: Place,
    escape: usize,
    millis: u64,
}

impl Job {
    pub fn random(place: Place, dice: &mut fastrand::Rng) -> Self {
        let tickets = ESCAPES.iter().enumerate().flat_map(|(escape, (weight, _))| (0..*weight).map(move |_| escape));
        Self { place, escape: dice.choice(tickets.collect::<Vec<_>>()).unwrap(), millis: dice.u64(..LONGEST_MS) }
    }

    pub fn command(&self) -> String {
        let Self { place: Place { session, attempt, step }, escape, millis } = self;
        format!("campaign job {session} {attempt} {step} {escape} {millis}")
    }

    pub fn of_command(command: &str) -> Self {
        Self::parse_from(command.split(' ').skip(1))
    }

    pub fn run(self) {
        let (ledger, Place { session, step, .. }) = (Ledger::of_this_site(), self.place);
        let lock = ledger.enter(self.place);
        fcntl(&lock, FcntlArg::F_SETFD(FdFlag::empty())).unwrap();
        ledger.note(&format!("began-{session}"), step.into());
        std::fs::write(format!("file-{}", step % 4), self.command()).unwrap();
        Command::new("sh").args(["-c", ESCAPES[self.escape].1]).stdin(Stdio::null()).status().unwrap();
        crate::pause(self.millis);
        ledger.note(&format!("ended-{session}"), step.into());
    }
}

/// Moves to a new pid for ever, and fastest while it is being reaped.
#[expect(clippy::zombie_processes, reason = "the child outlives this process")]
pub fn hop(sprint: u32) {
    let sprint = sprint.checked_sub(1).unwrap_or_else(|| {
        let term = SigSet::from(Signal::SIGTERM);
        term.thread_block().unwrap();
        let warnings = SignalFd::new(&term).unwrap();
        let warned = poll(&mut [PollFd::new(warnings.as_fd(), PollFlags::POLLIN)], HOP_INTERVAL_MS) == Ok(1);
        warned.then(|| warnings.read_signal());
        term.thread_unblock().unwrap();
        if warned { SPRINT_HOPS } else { 0 }
    });
    Command::new("campaign").args(["hop", &sprint.to_string()]).spawn().unwrap();
}
