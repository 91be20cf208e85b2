//! The real engine and journal, under random users, faults and crashes. A seed decides everything,
//! so a failure names the seed that repeats it.

use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::Arc;

use fastrand::Rng;
use grinta_engine::event::Runner;
use grinta_engine::{Answer, CallResult, CallStatus, Effect, Event, Input, Now, Outcome, Remark, Session, Spec};

use super::disk::{Fault, FragileDisk};
use super::world::World;
use crate::journal::replay::replay;
use crate::journal::{Journal, Record, Tail};

const SEEDS: u64 = 500;
const MOVES: usize = 80;

struct Simulation {
    random: Rng,
    now: Now,
    disk: FragileDisk,
    world: World,
    session: Session,
    journal: Journal<FragileDisk>,
    held: Vec<Effect>,
    /// Every event that the daemon has called durable, in order.
    acknowledged: Vec<Record>,
    crashes: usize,
}

impl Simulation {
    fn new(seed: u64) -> Self {
        let mut random = Rng::with_seed(seed);
        let spec = Arc::new(Spec { keep_alive: random.bool(), checkpoints: random.bool(), ..Spec::default() });
        let disk = FragileDisk::default();
        let mut journal = Journal::empty(disk.clone());
        journal.append(Event::SessionCreated(spec.clone()), 0);
        let acknowledged = journal.flush().unwrap();
        let now = Now::default();
        let world = World::default();
        let session = Session::new(spec, 0);
        Self { random, now, disk, world, session, journal, held: Vec::new(), acknowledged, crashes: 0 }
    }

    fn decide(&mut self, input: Input) {
        let before = self.session.seq();
        let Ok(decision) = self.session.decide(input, self.now) else {
            return assert_eq!(self.session.seq(), before, "a rejected input changed the session");
        };
        let invalid = decision.remarks.iter().find(|remark| matches!(remark, Remark::InvalidTransition { .. }));
        assert_eq!(invalid, None);
        decision.events.into_iter().for_each(|event| self.journal.append(event, self.now.wall));
        self.held.extend(decision.effects);
    }

    /// As the actor does: commit, and then run what the disk allows.
    fn step(&mut self, input: Input) {
        self.decide(input);
        let flushed = if self.journal.is_flushed() { Ok(Vec::new()) } else { self.journal.flush() };
        let durable = flushed.map(|records| self.acknowledged.extend(records)).is_ok();
        for effect in std::mem::take(&mut self.held) {
            let waiting = |held: &mut Effect| match (&effect, held) {
                (Effect::CancelCall { action }, Effect::RunCall { action: held, .. }) => action == held,
                _ => false,
            };
            if let Some(Effect::RunCall { action, .. }) = { self.held.extract_if(.., waiting).next() } {
                self.world
                    .pending
                    .push(Input::CallReturned { action, result: CallResult::new(CallStatus::NotStarted, "") });
            } else if !durable && effect.writes() {
                self.held.push(effect);
            } else {
                self.world.run(effect, &self.session, &mut self.random);
            }
        }
    }

    fn crash(&mut self) {
        self.crashes += 1;
        if let Some(input) = self.world.next_answer(&mut self.random).filter(|_| self.random.bool()) {
            self.disk.0.borrow_mut().fault = Fault::Dying;
            self.decide(input);
            assert!(self.journal.flush().is_err());
        }
        let power_cut = self.random.bool();
        if power_cut {
            self.disk.cut_power(&mut self.random);
        }
        let downtime = if self.random.u8(..20) == 0 { 7_200_000 } else { 10 };
        self.pass(downtime);
        self.disk.0.borrow_mut().fault = Fault::None;
        crate::journal::disk::Disk::sync(&mut self.disk).unwrap();

        let bytes = self.disk.0.borrow().cache.clone();
        let replayed = replay(bytes.as_slice(), u64::MAX).unwrap();
        assert_ne!(replayed.tail, Tail::Damaged);
        let mut expected = Vec::new();
        self.acknowledged.iter().for_each(|record| record.encode(&mut expected));
        assert!(bytes[..replayed.len as usize].starts_with(&expected), "an acknowledged event was lost");
        let extra = bytes[expected.len()..replayed.len as usize].split_inclusive(|byte| *byte == b'\n');
        self.acknowledged.extend(extra.map(|line| Record::decode(line).unwrap()));

        self.journal = Journal::resume(self.disk.clone(), &replayed);
        self.held = Vec::new();
        self.session = replayed.session;
        let restarted = self.world.restart(power_cut, &mut self.random);
        self.step(restarted);
    }

    fn pass(&mut self, ms: u64) {
        self.now = Now { wall: self.now.after(ms), steady: self.now.steady + ms };
    }

    /// Says whether there was anything to wait for.
    fn progress(&mut self) -> bool {
        if let Some(answer) = self.world.next_answer(&mut self.random) {
            self.step(answer);
        } else if let Some(approval) = self.session.approval() {
            let answer = if self.random.bool() { Answer::Once } else { Answer::Deny };
            self.world.approved.extend((answer == Answer::Once).then_some(approval.assessment.title));
            self.step(Input::Answer { action: Some(approval.action), answer, message: String::new() });
        } else {
            return self.wake();
        }
        true
    }

    fn wake(&mut self) -> bool {
        let due = self.session.next_wake(self.now);
        self.pass(due.unwrap_or(0));
        self.step(Input::Tick);
        due.is_some()
    }

    fn send(&mut self) {
        let key = self.random.u8(..40).to_string();
        let preempt = self.random.u8(..4) == 0;
        self.step(Input::Send {
            text: key.as_str().into(),
            expansion: None,
            pictures: Vec::new(),
            key: Some(key),
            preempt,
        });
    }

    fn make_move(&mut self) {
        match self.random.u8(..100) {
            0..10 => self.crash(),
            10..15 => self.send(),
            15 => self.step(Input::Interrupt),
            16 => self.step(Input::Stop),
            17..20 => {
                let force = self.random.bool();
                self.step(Input::Retry { force });
            }
            20 => self.step(Input::Lost { runner: Runner::Keeper, detail: String::new() }),
            21 => {
                self.step(Input::Suspend);
                while self.random.u8(..5) > 0 && self.progress() {}
                self.crash();
            }
            22..24 => self.disk.0.borrow_mut().fault = if self.random.bool() { Fault::Full } else { Fault::FailedSync },
            24..30 => self.disk.0.borrow_mut().fault = Fault::None,
            30..32 => drop(self.wake()),
            _ if self.progress() => {}
            _ => self.send(),
        }
    }

    /// With the faults over, the session must come to rest by itself, or ask for a retry.
    fn finish(&mut self) {
        self.world.calm = true;
        self.disk.0.borrow_mut().fault = Fault::None;
        let key = Some("last".to_owned());
        self.step(Input::Tick);
        for input in [
            Input::Tick,
            Input::Send { text: "last".into(), expansion: None, pictures: Vec::new(), key, preempt: false },
            Input::Stop,
        ] {
            self.step(input);
            assert!((0..200).any(|_| !self.progress() && self.world.pending.is_empty()), "it never settles");
            let summary = self.session.summary();
            assert!(!matches!(summary.outcome, Outcome::Working | Outcome::Quarantined), "it is stuck: {summary:?}");
        }
        assert!(self.session.is_at_rest() && self.world.processes.is_empty(), "a process was left behind");
        let replayed = replay(self.disk.0.borrow().durable.as_slice(), u64::MAX).unwrap().session;
        assert_eq!((replayed.summary(), replayed.prompt()), (self.session.summary(), self.session.prompt()));
        self.check_history();
    }

    fn check_history(&self) {
        let mut keys = Vec::new();
        let mut open = Vec::new();
        let mut losses = 0;
        for Record { seq, event, .. } in &self.acknowledged {
            match event {
                Event::MessageQueued { key, .. } => {
                    assert!(!keys.contains(&key), "a key was accepted twice");
                    keys.push(key);
                    let delivery = Event::MessageDelivered { id: *seq };
                    let deliveries = self.acknowledged.iter().filter(|record| record.event == delivery).count();
                    assert_eq!(deliveries + usize::from(deliveries == 0 && self.session.summary().queued > 0), 1);
                }
                Event::CallRequested { action, .. } => open.push(*action),
                Event::CallFinished { action, .. } => assert_eq!(open.extract_if(.., |open| open == action).count(), 1),
                Event::TurnEnded(_) => assert!(open.is_empty(), "a call outlived its turn"),
                Event::TurnStarted { .. } | Event::ResumeExpired => losses = 0,
                Event::RunnerLost { attempt: Some(_), .. } => losses += 1,
                Event::Resumed { attempt: 1, .. } => losses = 0,
                Event::Resumed { .. } => assert!(losses < 3, "a fourth attempt"),
                _ => {}
            }
        }
    }
}

/// The journal of a short life, for a sample.
pub fn journal(seed: u64) -> Vec<u8> {
    let mut simulation = Simulation::new(seed);
    let mut bytes = Vec::new();
    (0..MOVES / 3).for_each(|_| simulation.make_move());
    simulation.acknowledged.iter().for_each(|record| record.encode(&mut bytes));
    bytes
}

#[test]
fn the_promises_hold_through_thousands_of_crashes() {
    let mut crashes = 0;
    let mut writes = 0;
    for seed in 0..SEEDS {
        let mut simulation = Simulation::new(seed);
        let run = catch_unwind(AssertUnwindSafe(|| {
            (0..MOVES).for_each(|_| simulation.make_move());
            simulation.finish();
        }));
        let history = simulation.acknowledged.iter().chain(simulation.journal.backlog());
        let story: Vec<_> = history
            .rev()
            .take(30)
            .filter(|_| run.is_err())
            .map(|record| format!("{:.160}", format!("{:?}", record.event)))
            .collect();
        assert!(run.is_ok(), "seed {seed} failed. Its last events, newest first:\n{}", story.join("\n"));
        crashes += simulation.crashes;
        writes += simulation.world.writes;
    }
    assert!(crashes > 4_000 && writes > 1_000, "only {crashes} crashes and {writes} writes were tried");
}
