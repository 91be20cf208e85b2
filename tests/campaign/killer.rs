//! Makes the storm: SIGKILLs and a full disk, at random moments.

use std::collections::HashSet;
use std::sync::atomic::Ordering::SeqCst;
use std::time::{Duration, Instant};

use grinta_harness::Signal;

use crate::night::repository::Repository;
use crate::site::Site;
use crate::table::Role::{
    Agent, Call, Client, Daemon, ForegroundClient, ForegroundDaemon, ForegroundParent, Gateway, Keeper, Link,
    McpServer, Nursery, Reaper, RestartParent,
};
use crate::table::{Process, Role, Signalled};
use crate::tally::Fault;
use crate::{foreground, holds_within, pause};

/// A night's lulls are longer by up to this, since a merge begins again whenever it is cut short.
const LONGEST_NIGHT_LULL_MS: u64 = 3000;
/// A merge that is moving the base is killed within this time.
const LONGEST_LANDING_MS: u64 = 100;
const LONGEST_FULL_DISK_MS: u64 = 1200;
/// A strike that finds no victim is followed by another after this long, with no lull.
const MISS_PAUSE_MS: u64 = 20;
/// Most strikes first wait up to this long for a call to be running, so that a busy machine does not thin those out.
const CALL_PATIENCE: Duration = Duration::from_secs(2);
const REAPER_GRACE: &str = "--grace-ms=40";

#[derive(Clone, Copy)]
enum Strike {
    /// Kills one process for each of these roles, all at once.
    Kill(&'static [Role]),
    /// Kills one of each kind of victim that the round has not yet hit, so that a rare kind is not missed.
    Spared,
    DuringRecovery,
    DuringHandover,
    Reapers,
    FullDisk,
}

/// Each kind of strike, with its weight in the random choice.
const STRIKES: &[(u32, Strike)] = &[
    (6, Strike::Kill(&[Client])),
    (8, Strike::Kill(&[Agent])),
    (10, Strike::Kill(&[Keeper])),
    (2, Strike::Kill(&[Daemon])),
    (1, Strike::Kill(&[RestartParent])),
    (1, Strike::Kill(&[RestartParent, Daemon])),
    (2, Strike::Kill(&[Client, Agent, Keeper])),
    (2, Strike::Kill(&[Daemon, Keeper, Keeper])),
    (1, Strike::Kill(&[Client, Client, Agent, Agent, Keeper, Keeper, Keeper, Keeper, Daemon, RestartParent, Gateway])),
    (1, Strike::Kill(&[Nursery])),
    (1, Strike::Kill(&[Nursery, Keeper, Keeper])),
    (4, Strike::Kill(&[Gateway])),
    (1, Strike::Kill(&[Gateway, Daemon, McpServer, Link])),
    (6, Strike::Kill(&[McpServer])),
    (3, Strike::Kill(&[Link])),
    (1, Strike::Kill(&[ForegroundClient])),
    (1, Strike::Kill(&[ForegroundParent])),
    (1, Strike::Kill(&[ForegroundDaemon, Keeper])),
    (1, Strike::Kill(&[ForegroundClient, ForegroundDaemon])),
    (1, Strike::Kill(&[ForegroundClient, ForegroundParent, ForegroundDaemon, Keeper])),
    (8, Strike::Spared),
    (2, Strike::DuringRecovery),
    (1, Strike::DuringHandover),
    (2, Strike::Reapers),
    (2, Strike::FullDisk),
];

/// The source of the faults at one site.
pub struct Killer<'a> {
    site: &'a Site,
    rng: fastrand::Rng,
    longest_lull_ms: u64,
    free_disk_at: Instant,
}

impl<'a> Killer<'a> {
    pub fn new(site: &'a Site, rng: fastrand::Rng, longest_lull_ms: u64) -> Self {
        Self { site, rng, longest_lull_ms, free_disk_at: Instant::now() }
    }

    /// Waits a while, and causes random faults until one has killed something.
    pub fn strike(&mut self) {
        pause(self.rng.u64(..=self.longest_lull_ms));
        let site = self.site;
        let kills = site.tally.kills();
        let aims_at_call = self.rng.u8(..5) > 0;
        loop {
            // No call starts on a full disk, and that must not keep kills away from one.
            if aims_at_call && !site.disk.is_filled() {
                holds_within(CALL_PATIENCE, || !site.ledger.calls().iter().all(foreground::holds));
            }
            self.strike_once();
            if self.site.tally.kills() > kills {
                return;
            }
            pause(MISS_PAUSE_MS);
        }
    }

    fn strike_once(&mut self) {
        if Instant::now() < self.free_disk_at {
            self.site.disk.fill()
        } else {
            self.site.disk.free()
        }
        match STRIKES[crate::weighted_choice(STRIKES, &mut self.rng)].1 {
            Strike::Kill(roles) => self.kill(roles),
            Strike::Spared => self.kill(&self.site.tally.spared()),
            Strike::DuringRecovery => self.kill_during_recovery(),
            Strike::DuringHandover => self.kill_during_handover(),
            Strike::Reapers => self.kill_reapers(),
            Strike::FullDisk => self.fill_disk(),
        }
    }

    /// Like [`Self::strike`], but it lies in wait for a merge that moves the base, and strikes half of those.
    pub fn strike_by_night(&mut self) {
        let repository = Repository(self.site);
        let lull = Duration::from_millis(self.rng.u64(..LONGEST_NIGHT_LULL_MS));
        let began = Instant::now();
        let mut was_locked = repository.is_locked();
        while began.elapsed() < lull && !self.site.disk.is_filled() {
            let is_locked = repository.is_locked();
            if is_locked && !was_locked && self.rng.bool() {
                pause(self.rng.u64(..LONGEST_LANDING_MS));
                self.site.tally.add("kills while a merge had the checkout locked", repository.is_locked().into());
                let victims: &[Role] =
                    self.rng.choice([&[Daemon][..], &[Keeper; 4], &[Daemon, Keeper, Keeper]]).unwrap();
                return self.kill(victims);
            }
            was_locked = is_locked;
            pause(3);
        }
        self.strike();
    }

    /// Kills one process for each of `roles`, as far as there are any, all at once and in any order.
    pub fn kill(&mut self, roles: &[Role]) {
        let mut processes = self.site.processes();
        self.rng.shuffle(&mut processes);
        let above_calls: HashSet<u32> =
            processes.iter().filter(|one| one.role == Call).flat_map(Process::ancestors).collect();
        let calls = self.site.ledger.calls();
        let is_mid_call = |victim: &Process| match victim.role {
            Keeper | Agent | McpServer => above_calls.contains(&victim.pid),
            role => calls.iter().any(|call| foreground::holds(call) == Role::OF_FOREGROUND.contains(&role)),
        };
        // Most keepers only hold what an earlier call left.
        if self.rng.bool() {
            processes.sort_by_cached_key(|process| !is_mid_call(process));
        }
        let mut wanted = roles.to_vec();
        let mut victims = Vec::new();
        for process in &processes {
            let Some(position) = wanted.iter().position(|role| *role == process.role) else { continue };
            // Other daemons may be waiting for this one's lock, and they are killed with it.
            if process.role != Daemon {
                wanted.remove(position);
            }
            victims.push((process, is_mid_call(process)));
        }

        let mut dying: Vec<Signalled> = Vec::new();
        for (victim, mid_call) in victims {
            // This is counted first, since the run's user may look as soon as the parent is dead.
            self.site.foreground_parents_struck.fetch_add((victim.role == ForegroundParent).into(), SeqCst);
            let Some(signalled) = victim.signal(Signal::KILL) else { continue };
            dying.push(signalled);
            self.site.tally.kill(victim.role, mid_call);
        }
        dying.into_iter().for_each(Signalled::wait_for_death);
    }

    fn kill_during_recovery(&mut self) {
        self.kill(&[Daemon]);
        pause(self.rng.u64(..60));
        let second = self.rng.choice([Daemon, Keeper]).unwrap();
        self.kill(&[second]);
    }

    fn kill_during_handover(&mut self) {
        let mut restart = self.site.client(&["daemon", "restart"]).spawn().unwrap();
        self.site.tally.count("handovers");
        pause(self.rng.u64(..60));
        let victim = self.rng.choice([Daemon, Keeper, Agent]).unwrap();
        self.kill(&[victim]);
        std::thread::spawn(move || restart.wait());
    }

    /// Leaves the site with no daemon, kills a few reapers at work, and checks that the last one's answer is true.
    fn kill_reapers(&mut self) {
        let site = self.site;
        let _outage = site.outage.write();
        let keepers = self.rng.usize(..3);
        self.kill(&[&[RestartParent, Daemon][..], &vec![Keeper; keepers]].concat());
        let reaper = || site.command(site.program("grintad")).args(["reap-lineage", REAPER_GRACE]).spawn().unwrap();
        let mut alive = site.ledger.alive();
        alive.retain(|place| !foreground::holds(place));
        for _ in 0..self.rng.u8(1..=3) {
            let doomed = reaper();
            std::thread::sleep(Duration::from_micros(self.rng.u64(..8_000)));
            self.kill(&[Reaper]);
            site.answer(doomed.wait_with_output().unwrap());
        }

        let answer = site.answer(reaper().wait_with_output().unwrap());
        match answer.json().unwrap_or_default()["reason"].as_str() {
            None if answer.is_ok() => {
                site.tally.count("proofs by reap-lineage");
                for place in site.ledger.alive().into_iter().filter(|place| alive.contains(place)) {
                    site.tally.fault(Fault::Survivor, format!("{place:?} lived on after reap-lineage gave a proof"));
                }
            }
            // A client that was already on its way has started a daemon.
            Some("runner_alive") => {}
            _ => site.tally.fault(Fault::NeedlessQuarantine, format!("reap-lineage gave no proof: {answer:?}")),
        }
    }

    fn fill_disk(&mut self) {
        self.site.disk.fill();
        self.site.tally.count("disks filled");
        self.free_disk_at = Instant::now() + Duration::from_millis(self.rng.u64(..LONGEST_FULL_DISK_MS));
    }
}
