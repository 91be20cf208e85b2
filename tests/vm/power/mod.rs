//! Cuts the power under three daemons, one on each file system, and judges what they make of it.
//!
//! A boot is the dear part, so the boot that judges one cut also starts the work for the next.

mod audit;
mod control;
mod ended_turns;
mod step;
mod tally;
mod task;

use std::thread;
use std::time::{Duration, Instant};

use self::tally::Tally;
use self::task::{Task, grinta};
use crate::machine::{FILE_SYSTEMS, Hardware, Init, Machine};

/// One cut in this many strikes while the daemons recover from the cut before.
const SECOND_CUT_ODDS: u8 = 6;
/// One cut in this many strikes as soon as a turn has been reported finished.
const FINISHED_CUT_ODDS: u8 = 5;
/// The user edits one workspace in this many.
const USER_EDIT_ODDS: u8 = 3;
/// If no cut has torn a file, the round has shown nothing, and goes on for up to this many more.
const EXTRA_CUTS: u64 = 10;

struct Round<'a> {
    hardware: &'a Hardware,
    dice: fastrand::Rng,
    tally: Tally,
    cuts: u64,
}

/// Cuts the power at least `cuts` times, prints the counts, and says whether every promise held.
pub fn play(hardware: &Hardware, seed: u64, cuts: u64) -> bool {
    let began = Instant::now();
    let mut round = Round { hardware, dice: fastrand::Rng::with_seed(seed), tally: Tally::default(), cuts: 0 };

    let mut machine = round.boot();
    control::stop_writeback(&mut machine);
    ended_turns::run(&mut machine);
    control::write_and_cut(machine);

    let mut machine = round.boot();
    control::check(&mut machine);
    println!("ok: the control: synced writes survive a cut, and unsynced ones do not");
    ended_turns::check(&mut machine);
    println!("ok: the files of a turn that has ended are on disk");
    for daemon in 0..FILE_SYSTEMS.len() {
        task::start_daemon(&mut machine, &grinta(daemon));
    }

    while round.cuts < cuts || round.tally.count(audit::TORN) == 0 && round.cuts < cuts + EXTRA_CUTS {
        let tasks = round.work_and_cut(machine);
        machine = round.recover(tasks);
        println!("{} cuts and {} faults after {} s", round.cuts, round.tally.faults(), began.elapsed().as_secs());
    }

    println!("\nseed {seed}, {} cuts, {} s\n\n{}", round.cuts, began.elapsed().as_secs(), round.tally);
    if round.tally.count(audit::TORN) == 0 {
        println!("no cut tore a file, so this run proves too little");
        return false;
    }
    round.tally.faults() == 0
}

impl<'a> Round<'a> {
    fn boot(&self) -> Machine<'a> {
        let mut machine = Machine::boot(self.hardware, Init::Minimal);
        machine.mount_data_disks();
        task::furnish(&mut machine);
        machine
    }

    fn cut(&mut self, mut machine: Machine, tasks: &mut [Task]) {
        machine.cut_power();
        self.cuts += 1;
        for task in tasks {
            task.take_testimony(&machine);
        }
    }

    fn work_and_cut(&mut self, mut machine: Machine) -> Vec<Task> {
        let mut tasks = Task::one_for_each_daemon(self.cuts + 1, &mut self.dice);
        for task in &tasks {
            task.prepare(&mut machine);
        }
        machine.run("sync");
        machine.forget_witnessed();

        let boot = machine.boot_id();
        let starts: Vec<_> = tasks.iter().map(|task| task.start(&boot)).collect();
        machine.run(&starts.join("\n"));

        self.wait_for_a_moment(&machine, &tasks);
        self.cut(machine, &mut tasks);
        tasks
    }

    /// Goes by the sessions' progress, so that the cuts are spread over the work on a host of any speed.
    fn wait_for_a_moment(&mut self, machine: &Machine, tasks: &[Task]) {
        let seen = |machine: &Machine, task: &Task, kind: &str| {
            let member = format!(r#""type":"{kind}""#);
            machine.witnessed(task.daemon).iter().filter(|line| line.contains(&member)).count()
        };
        let total = |machine: &Machine, kind: &str| tasks.iter().map(|task| seen(machine, task, kind)).sum::<usize>();

        machine.wait_until("the sessions to begin", |machine| {
            tasks.iter().all(|task| seen(machine, task, "turn_started") > 0)
        });
        if self.dice.u8(..FINISHED_CUT_ODDS) == 0 {
            return machine.wait_until("a turn to end", |machine| total(machine, "turn_ended") > 0);
        }

        let began = Instant::now();
        let calls = self.dice.usize(1..=tasks.iter().map(|task| task.steps.len()).sum());
        machine.wait_until("the calls to start", |machine| {
            total(machine, "call_started") >= calls || total(machine, "turn_ended") == tasks.len()
        });
        let step_time = began.elapsed().mul_f64(tasks.len() as f64 / calls as f64);
        thread::sleep(step_time.mul_f64(self.dice.f64()));
    }

    /// Boots, lets the user and then the daemons at the workspaces, and judges the result.
    fn recover(&mut self, mut tasks: Vec<Task>) -> Machine<'a> {
        let mut machine = self.boot();
        for task in &mut tasks {
            task.after_cut = machine.files(&task.workspace());
            if self.dice.u8(..USER_EDIT_ODDS) == 0 {
                task.edit_as_user(&mut machine, &mut self.dice);
            }
        }

        if self.dice.u8(..SECOND_CUT_ODDS) == 0 {
            self.cut_during_recovery(machine, &mut tasks);
            machine = self.boot();
        }
        for task in &mut tasks {
            task::start_daemon(&mut machine, &grinta(task.daemon));
            audit::audit(&mut machine, task, &mut self.tally);
        }
        machine
    }

    /// A daemon is at its repairs when it first answers, or has just made them.
    fn cut_during_recovery(&mut self, mut machine: Machine, tasks: &mut [Task]) {
        let starts: Vec<_> = tasks.iter().map(|task| format!("{} daemon start &", grinta(task.daemon))).collect();
        let delay = Duration::from_millis(self.dice.u64(..300));
        // A client that loses patience on a busy host only makes the cut come earlier in the recovery.
        machine.run(&format!("exec >/dev/null 2>&1\n{}\nwait $! || true", starts.join("\n")));
        machine.run(&format!("sleep {}", delay.as_secs_f64()));

        self.tally.add("cuts during a recovery", 1);
        self.cut(machine, tasks);
    }
}
