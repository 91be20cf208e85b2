//! Plays one round: a fresh site, a storm of faults over its users, a calm in which every session must end, and the
//! audit.

use std::os::unix::net::UnixStream;
use std::process::Command;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::SeqCst};
use std::time::Duration;
use std::{fs, thread};

use grinta_harness::Signal;

use crate::killer::Killer;
use crate::model::Model;
use crate::night::repository::Repository;
use crate::sabotage::Sabotage;
use crate::site::Site;
use crate::table::{Role, Signalled};
use crate::tally::{Fault, Tally};
use crate::user::Receipts;
use crate::{audit, bystander, foreground, holds_within, night, pause, proxy, seeded_rng, user};

/// How long a wait lasts before the round fails. Only a failing round waits this long, so it allows for a very busy
/// machine.
pub const PATIENCE: Duration = grinta_harness::DEADLINE;
/// The workspace of each user. Two users share one, and so contend for its lease.
const WORKSPACES: [u64; 5] = [0, 0, 1, 2, 3];
const BYSTANDERS: u64 = 2;

pub struct Round {
    pub seed: u64,
    pub number: u64,
    /// Whether its users queue tasks and merge them, instead of running sessions.
    pub is_night: bool,
    pub kills: u64,
    pub longest_lull_ms: u64,
    pub sabotage: Option<Sabotage>,
}

impl Round {
    /// Plays the round. Returns its tally, and the path at which a copy of the site is kept if anything was wrong.
    pub fn play(&self) -> (Tally, String) {
        let name = format!("grinta-campaign-{}-{}", self.seed, self.number);
        let site = Site::create(&name, seeded_rng(self.seed, self.number).u64(..));
        let model = Model::start(&site);
        site.ledger.note("model", model.server.url().into());
        proxy::publish(&model.server, &site.ledger);
        fs::write(site.config(), self.config(&site, &model)).unwrap();
        if self.is_night {
            Repository(&site).create();
        }
        assert!(site.grinta(&["daemon", "start"]).is_ok(), "the daemon does not start");

        let sessions = self.storm(&site);
        // What is audited comes from the disk, and not from the memory of the daemon that said it.
        kill_all(&site, |role| matches!(role, Role::RestartParent | Role::Daemon));
        audit::check(&site, &model, &sessions);
        if self.is_night {
            night::audit::check(&site, &sessions);
        }
        self.close(&site);
        drop(model);

        let evidence = std::env::temp_dir().join(name);
        if site.tally.faults() > 0 && self.sabotage.is_none() {
            let _ = fs::remove_dir_all(&evidence);
            fs::remove_dir_all(site.root.join("bin")).unwrap();
            Command::new("cp").arg("-a").args([&site.root, &evidence]).status().unwrap();
        }
        site.disk.unmount();
        fs::remove_dir_all(&site.root).unwrap();
        holds_within(PATIENCE, || Arc::strong_count(&site.tally) == 1);
        (Arc::into_inner(site.tally).unwrap(), evidence.display().to_string())
    }

    fn config(&self, site: &Site, model: &Model) -> String {
        let server = model.server.origin().replace("http://", "");
        // A sandbox has a `/dev` of its own, which hides the site.
        let shown = [site.root.join("bin"), site.ledger.directory().to_owned()];
        let running = if self.number % 3 == 2 && self.sabotage.is_none() { "adopt" } else { "reap" };
        let careless = matches!(self.sabotage, Some(Sabotage::CarelessConfig));
        let night = if self.is_night { night::config(careless) } else { String::new() };
        format!(
            "policy.autonomy = 'full'
            recovery = {{ running = '{running}', max_attempts = {}, model_retries = 100, model_retry_ms = 5 }}
            model = {{ first_token_timeout_seconds = 2, stall_timeout_seconds = 2 }}
            guards.drain_ms = 50
            agents.campaign.command = ['campaign', 'agent']
            mcp.campaign = {{ command = ['campaign', 'mcp-server'], level = 'ordinary' }}
            hosts.{}.command = ['env']
            sandbox = {{ writable = {shown:?}, allow_hosts = ['{server}'] }}
            {night}",
            2 + self.number % 2,
            user::HOST,
        )
    }

    fn patience(&self) -> Duration {
        match self.sabotage {
            Some(_) => Duration::from_secs(5),
            // Up to ten tasks are left, which work two at a time and are merged one at a time.
            None if self.is_night => 4 * PATIENCE,
            None => PATIENCE,
        }
    }

    /// Runs the users and the bystanders under faults until enough kills have hit, and returns what the users were
    /// told.
    fn storm(&self, site: &Site) -> Vec<Receipts> {
        let over = AtomicBool::new(false);
        thread::scope(|scope| {
            let work =
                |user, place| if self.is_night { night::user::work(site, user) } else { user::work(site, user, place) };
            let users = (0..).zip(WORKSPACES).map(|(user, place)| scope.spawn(move || work(user, place)));
            let mut users: Vec<_> = users.collect();
            users.extend((!self.is_night).then(|| scope.spawn(|| foreground::work(site))));
            let bystanders = (0..BYSTANDERS)
                .map(|one| scope.spawn(move || bystander::start_repeatedly(site, seeded_rng(site.seed, one))));
            let bystanders: Vec<_> = bystanders.collect();
            scope.spawn(|| keep_a_daemon(site, &over));

            let mut killer = Killer::new(site, fastrand::Rng::with_seed(!site.seed), self.longest_lull_ms);
            while site.tally.kills() < self.kills {
                match self.sabotage {
                    Some(sabotage) => sabotage.strike(site, &mut killer),
                    None if self.is_night => killer.strike_by_night(),
                    None => killer.strike(),
                }
            }
            site.disk.free();
            site.calm();
            holds_within(PATIENCE, || bystanders.iter().all(|bystander| bystander.is_finished()));
            if !holds_within(self.patience(), || users.iter().all(|user| user.is_finished())) {
                let processes: Vec<_> = site.processes().iter().map(ToString::to_string).collect();
                site.ledger.note("abandoned-with", processes.into());
                site.abandon();
            }
            over.store(true, SeqCst);
            while !users.iter().all(|user| user.is_finished()) {
                kill_all(site, |role| matches!(role, Role::Client | Role::ForegroundClient));
                pause(25);
            }
            users.into_iter().flat_map(|user| user.join().unwrap()).collect()
        })
    }

    /// Stops the daemons, and checks that they leave no process behind.
    fn close(&self, site: &Site) {
        for state_dir in site.state_dirs() {
            let stopped = site.grinta_in(&state_dir, &["daemon", "stop"]);
            if !stopped.is_ok() {
                site.tally.fault(Fault::Unfinished, format!("the daemon did not stop: {stopped:?}"));
            }
        }
        for place in site.ledger.alive() {
            site.tally.fault(Fault::Survivor, format!("{place:?} outlived its daemon's stop"));
        }
        holds_within(self.patience(), || site.processes().is_empty());
        for process in site.processes() {
            site.tally.fault(Fault::Survivor, format!("{process} outlived its daemon's stop"));
        }
        kill_all(site, |_| true);
        audit::check_logs(site);
    }
}

/// Starts a daemon whenever there is none. Clients that lose one only wait for the next, and a restart parent gives up
/// after so many crashes.
fn keep_a_daemon(site: &Site, over: &AtomicBool) {
    while !over.load(SeqCst) {
        if UnixStream::connect(site.state_dir().join("grintad.sock")).is_err() {
            site.grinta(&["daemon", "start"]);
        }
        pause(100);
    }
}

/// Kills every process of the `chosen` roles, without counting the kills in the tally.
fn kill_all(site: &Site, chosen: impl Fn(Role) -> bool) {
    let mut victims = site.processes();
    victims.retain(|process| chosen(process.role));
    victims.sort_by_key(|process| process.role != Role::RestartParent);
    victims.iter().filter_map(|process| process.signal(Signal::KILL)).for_each(Signalled::wait_for_death);
}
