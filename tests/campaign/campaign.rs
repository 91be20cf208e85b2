//! Plays rounds side by side until enough kills have hit, and reports on them.

use std::path::PathBuf;
use std::sync::Mutex;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::time::Instant;

use crate::round::{PATIENCE, Round};
use crate::table::{self, Role};
use crate::tally::{Fault, Tally};
use crate::{Options, holds_within, mcp_server, picture, proxy};

/// How many kills a round has at most. After them its site is left in peace, audited and replaced.
const ROUND_KILLS: u64 = 300;
/// How many kills a night has at most. Its lulls are far longer.
const NIGHT_KILLS: u64 = 100;
/// One round in this many is a night of queued tasks.
const ROUNDS_PER_NIGHT: u64 = 4;
/// How many more rounds a short campaign may play if it has by chance missed some kind of victim or of work.
const EXTRA_ROUNDS: usize = 10;
/// This many kills nearly always meet every kind.
const EXTRA_ROUND_KILLS: u64 = 100;
/// The work that must have been done, beside that which a kind of victim shows.
const REQUIRED_WORK: [&str; 3] = [proxy::PAGES, picture::SHOWN, mcp_server::CALLS];

struct Campaign<'a> {
    options: &'a Options,
    began: Instant,
    total: Tally,
    rounds_begun: AtomicU64,
    /// How many kills the rounds that have begun are to make.
    kills_planned: AtomicU64,
    /// The file that holds the report on the rounds so far, for a run that is stopped early.
    report_file: Mutex<PathBuf>,
}

/// Plays the rounds and prints the report. Returns whether there was no fault, and nothing was missed.
pub fn run(options: &Options) -> bool {
    let report_file = std::env::temp_dir().join(format!("grinta-campaign-{}.txt", options.seed));
    eprintln!("after each round, the report so far is in {}", report_file.display());
    let campaign = Campaign {
        options,
        began: Instant::now(),
        total: Tally::default(),
        rounds_begun: AtomicU64::new(0),
        kills_planned: AtomicU64::new(0),
        report_file: report_file.into(),
    };
    std::thread::scope(|scope| {
        for _ in 0..options.sites {
            scope.spawn(|| campaign.keep_one_site_busy());
        }
    });
    for _ in (0..EXTRA_ROUNDS).take_while(|_| !campaign.missed().is_empty()) {
        campaign.play(campaign.next_round(EXTRA_ROUND_KILLS));
    }

    // Whatever a round's own checks could not see is still in this namespace.
    holds_within(PATIENCE, || table::others().is_empty());
    for process in table::others() {
        campaign.total.fault(Fault::Survivor, format!("{process} outlived the campaign"));
    }

    print!("{}", campaign.save_report());
    campaign.total.faults() == 0 && campaign.missed().is_empty() && campaign.total.kills() >= options.kills
}

impl Campaign<'_> {
    fn keep_one_site_busy(&self) {
        let &Options { kills, sites, minutes, .. } = self.options;
        while minutes.is_none_or(|minutes| self.began.elapsed().as_secs() / 60 < minutes) {
            let round = self.next_round(kills.div_ceil(sites));
            if self.kills_planned.fetch_add(round.kills, Relaxed) >= kills {
                return;
            }
            self.play(round);
        }
    }

    fn next_round(&self, most_kills: u64) -> Round {
        let &Options { seed, nights, lull_ms, .. } = self.options;
        let number = self.rounds_begun.fetch_add(1, Relaxed);
        let is_night = nights || number % ROUNDS_PER_NIGHT == 1;
        let kills = most_kills.min(if is_night { NIGHT_KILLS } else { ROUND_KILLS });
        Round { seed, number, is_night, kills, longest_lull_ms: lull_ms, sabotage: None }
    }

    fn play(&self, round: Round) {
        let began = Instant::now();
        let (tally, evidence) = round.play();
        for finding in tally.all_findings() {
            eprintln!("{evidence}: {finding}");
        }
        let kind = if round.is_night { "night" } else { "round" };
        self.total.add(&format!("kills in {kind}s"), tally.kills() as usize);
        self.total.absorb(tally, &evidence);

        self.save_report();
        let Self { total, options, .. } = self;
        let rate = total.kills() as f64 / self.began.elapsed().as_secs_f64();
        eprintln!(
            "{kind} {} took {} s; so far {} of {} kills, {rate:.1} a second, and {} faults",
            round.number,
            began.elapsed().as_secs(),
            total.kills(),
            options.kills,
            total.faults(),
        );
    }

    /// Lists the kinds of victim that no kill has hit, and the kinds of work that were never done.
    fn missed(&self) -> Vec<String> {
        let is_due = |victim: &Role| !self.options.nights || !Role::OF_FOREGROUND.contains(victim);
        let spared = self.total.spared().into_iter().filter(is_due);
        let undone = REQUIRED_WORK.into_iter().filter(|work| self.total.times(work) == 0);
        spared.map(|victim| format!("kills of {victim:?}")).chain(undone.map(str::to_owned)).collect()
    }

    /// Writes the report on the rounds that have been audited to its file, and returns it.
    fn save_report(&self) -> String {
        let file = self.report_file.lock().unwrap();
        let Self { total, options, .. } = self;
        let mut report = format!("seed {}, {} s\n\n{total}\n", options.seed, self.began.elapsed().as_secs());
        for missed in self.missed() {
            report += &format!("there were no {missed}, so this run proves too little\n");
        }
        if total.kills() < options.kills {
            report += &format!("only {} of {} kills were made\n", total.kills(), options.kills);
        }

        let draft = file.with_extension("new");
        std::fs::write(&draft, &report).and_then(|()| std::fs::rename(draft, &*file)).unwrap();
        report
    }
}
