//! Seeded random histories of turns, hand edits, ignore rules, large files, retention, full disks, files that
//! refuse to change, and rewinds.
//!
//! After any rewind, each path is restored exactly, or is untouched and named. Undoing the rewind gives back
//! everything. `GRINTA_UNDO_SEEDS=FIRST..END` runs other histories.

use std::collections::BTreeSet;
use std::fs;
use std::ops::Range;
use std::path::{Path, PathBuf};
use std::time::{Duration, SystemTime};

use fastrand::Rng;
use grinta_workspace::{Change, CheckpointId, Claim, Plan, Rank, Retention, Scan, Store, StoreError, Target};

use super::files::{self, DATABASE, Immutable, LIMITS, Picture, VENDORED, picture};
use super::reference::Outcome;
use crate::disk::{Disk, PLENTY};

const SEEDS: Range<u64> = 0..40;
/// In this history a full disk has no room to record that a checkpoint was freed.
const ONCE_FAILED: [u64; 1] = [88];
const MOVES: usize = 25;
const OWNER: &str = "session";
/// A disk has plenty of room, is under the reserve, has room for small files only, or is full.
const FREE_BYTES: [u64; 6] = [PLENTY, PLENTY, PLENTY, 8 << 20, 200 << 10, 0];

/// A checkpoint, as a session's journal would have it, and what the workspace really held.
#[derive(Clone)]
struct Taken {
    id: CheckpointId,
    rank: Rank,
    time: SystemTime,
    picture: Picture,
}

/// One session in one workspace.
struct History<'a> {
    rng: Rng,
    store: Store,
    state: PathBuf,
    root: PathBuf,
    /// The disks that hold the state and the workspace. They may be one.
    disks: &'a [Disk],
    retention: Retention,
    taken: Vec<Taken>,
    turn_start: Option<CheckpointId>,
    /// The rare cases that have come up, so that the test can show that it reaches them.
    met: &'a mut BTreeSet<&'static str>,
}

#[test]
fn any_rewind_is_exact_or_says_so_and_can_be_undone() {
    let seeds = std::env::var("GRINTA_UNDO_SEEDS").map_or(SEEDS, |range| {
        let (first, end) = range.split_once("..").expect("GRINTA_UNDO_SEEDS is FIRST..END");
        first.parse().unwrap()..end.parse().unwrap()
    });
    let mut met = BTreeSet::new();
    for seed in seeds.clone().chain(ONCE_FAILED) {
        println!("seed {seed}");
        run(seed, &mut met);
    }
    let rare = [
        "dropped",
        "family taken back",
        "freed on a full disk",
        "left",
        "quarantine too small",
        "taken back",
        "undone",
        "unsaved",
    ];
    // Other seeds, such as the one that is being debugged, need not reach every case.
    if seeds == SEEDS {
        assert_eq!(Vec::from_iter(met), rare);
    }
}

fn run(seed: u64, met: &mut BTreeSet<&'static str>) {
    let mut rng = Rng::with_seed(seed);
    let scratch = tempfile::tempdir().unwrap();
    let top = scratch.path().canonicalize().unwrap();
    let disks: Vec<_> = (0..rng.usize(1..=2)).map(|number| Disk::mount(top.join(number.to_string()))).collect();
    let state = disks[0].path.join("state");
    let root = disks[disks.len() - 1].path.join("workspace");
    fs::create_dir(&state).unwrap();
    files::furnish(&root, &mut rng);

    let count = rng.choice([1, 4, 200]).unwrap();
    let retention = Retention { count, store_bytes: rng.choice([2 << 20, u64::MAX]).unwrap() };
    let store = Store::open(&state, &root).unwrap();
    let mut history =
        History { rng, store, state, root, disks: &disks, retention, taken: Vec::new(), turn_start: None, met };
    history.turn();
    for _ in 0..MOVES {
        match history.rng.u8(..10) {
            0..3 => history.turn(),
            3..5 => files::change(&history.root, &mut history.rng),
            5 => history = history.reopen(),
            _ => history.rewind_somewhere(),
        }
    }
    assert_eq!(history.store.verify().unwrap().corrupt, BTreeSet::new());
}

impl History<'_> {
    fn reopen(self) -> Self {
        drop(self.store);
        Self { store: Store::open(&self.state, &self.root).unwrap(), ..self }
    }

    /// Runs `work` with a random amount of room on each disk. The first checkpoint always has plenty.
    fn with_random_room<T>(&mut self, work: impl FnOnce(&mut Self) -> T) -> T {
        for disk in self.disks.iter().filter(|_| !self.taken.is_empty()) {
            disk.leave(self.rng.choice(FREE_BYTES).unwrap());
        }
        let result = work(self);
        self.make_room();
        result
    }

    fn make_room(&self) {
        for disk in self.disks {
            disk.leave(PLENTY);
        }
    }

    fn claim(&self, rank: Rank) -> Claim<'static> {
        let lifetime = (!self.taken.is_empty()).then_some(Duration::MAX);
        Claim { lifetime, rank, turn_start: self.turn_start, retention: self.retention, ..Claim::pinned(OWNER) }
    }

    fn record(&mut self, id: CheckpointId, rank: Rank) {
        self.taken.push(Taken { id, rank, time: SystemTime::now(), picture: picture(&self.root) });
    }

    fn turn(&mut self) {
        self.checkpoint(Rank::TurnStart, &[]);
        for _ in 0..self.rng.usize(1..6) {
            let edited = PathBuf::from(self.rng.choice(VENDORED).unwrap());
            if self.rng.u8(..4) > 0 {
                self.checkpoint(Rank::BetweenCalls, &[]);
                files::change(&self.root, &mut self.rng);
            } else if self.checkpoint(Rank::BetweenCalls, std::slice::from_ref(&edited)) {
                files::write(&self.root.join(edited), 10, &mut self.rng);
            }
        }
        self.checkpoint(Rank::TurnEnd, &[]);
        self.with_random_room(Self::prune);
        self.turn_start = None;
    }

    /// Says whether there was room for the checkpoint.
    fn checkpoint(&mut self, rank: Rank, also: &[PathBuf]) -> bool {
        let claim = self.claim(rank);
        let taken = self.with_random_room(|this| this.store.take_watched(claim, Scan { also, ..scan() }));
        let id = match taken {
            Err(error) if error.is_lack_of_room() => return false,
            taken => taken.unwrap().id,
        };
        self.record(id, rank);
        self.turn_start.get_or_insert(id);
        if self.store.is_due_for_pruning(OWNER) {
            self.with_random_room(Self::prune);
        }
        true
    }

    fn prune(&mut self) {
        let is_full = nix::sys::statvfs::statvfs(&self.state).unwrap().blocks_available() == 0;
        let used_before = self.disks[0].used_bytes();
        match self.store.prune(SystemTime::now()) {
            // The garbage may be too little to make room even for the record of its removal.
            Err(error) => assert!(is_full && error.is_lack_of_room(), "{error}"),
            Ok(pruned) => self.met.extend((pruned.checkpoints > 0).then_some("dropped")),
        }
        if is_full && self.disks[0].used_bytes() + (1 << 20) < used_before {
            self.met.insert("freed on a full disk");
        }

        let last_rewind = self.taken.iter().rfind(|taken| taken.rank == Rank::BeforeRewind);
        let protected =
            [self.taken.first(), self.taken.last(), last_rewind].into_iter().flatten().map(|taken| taken.id);
        for id in protected.chain(self.turn_start) {
            assert!(self.store.holds(OWNER, id), "retention dropped a checkpoint that a person would return to");
        }
    }

    fn rewind_somewhere(&mut self) {
        let held: Vec<_> =
            (0..self.taken.len()).filter(|&index| self.store.holds(OWNER, self.taken[index].id)).collect();
        let index = self.rng.choice(held).unwrap();
        let before = picture(&self.root);
        if !self.with_random_room(|this| this.rewind(index, true)) || self.rng.bool() {
            return;
        }

        assert!(self.rewind(self.taken.len() - 1, false));
        assert_eq!(picture(&self.root), before, "undoing the rewind did not give back everything");
        self.met.insert("undone");
    }

    /// Rewinds to the checkpoint at `index` and checks the outcome. If there is no room for that, it checks that nothing
    /// has changed, and returns false.
    fn rewind(&mut self, index: usize, may_fail: bool) -> bool {
        let before = picture(&self.root);
        let quarantine = self.quarantine(self.taken.len());
        // No plan foresees that a file is immutable.
        let stuck = self.rng.choice(DATABASE).filter(|_| may_fail && self.rng.bool());
        let immutable = stuck.and_then(|name| Immutable::make(self.root.join(name)));
        let applied = self.begin_rewind(index).and_then(|plan| Ok((self.store.apply_restore(&|_, _| {})?, plan)));
        let (restored, plan) = match applied {
            Ok(applied) => applied,
            Err(error) => {
                self.give_up(&error);
                assert_eq!(picture(&self.root), before, "a rewind that gave up changed the workspace: {error}");
                return false;
            }
        };
        self.store.end_restore().unwrap();

        let failed: Vec<_> = restored.failed.iter().map(|(path, _)| path.as_path()).collect();
        let is_excused = |path: &&Path| immutable.is_some() && DATABASE.map(Path::new).contains(path);
        assert!(failed.iter().all(is_excused), "the plan did not foresee {restored:?}");
        self.met.extend((failed.len() > 1).then_some("family taken back"));
        let target = &self.taken[index].picture;
        let after = &picture(&self.root);
        Outcome {
            target,
            before: &before,
            after,
            quarantine: &picture(&quarantine),
            left: &plan.left,
            failed: &failed,
        }
        .check();
        self.met.extend((!plan.left.is_empty()).then_some("left"));
        true
    }

    fn begin_rewind(&mut self, index: usize) -> Result<Plan, StoreError> {
        let Taken { id, time, .. } = self.taken[index];
        let later: Vec<_> = self.taken[index + 1..].iter().map(|taken| taken.id).collect();
        let source = self.quarantine(index);
        let target = Target { owner: OWNER, id, time, later: &later, quarantine: Some(&source) };
        let quarantine = self.quarantine(self.taken.len());

        // A preview needs no room at all, and foresees the same changes.
        let preview = self.store.plan(target, scan()).unwrap();
        let plan = self.store.prepare_restore(target, self.claim(Rank::BeforeRewind), &quarantine, scan())?;
        let paths = |plan: &Plan| plan.changes.iter().map(|change| change.path.clone()).collect::<Vec<_>>();
        assert_eq!(paths(&preview), paths(&plan));
        self.met.extend(plan.changes.iter().any(Change::displaces_unsaved).then_some("unsaved"));

        self.record(plan.present.id, Rank::BeforeRewind);
        self.store.begin_restore(&plan, &quarantine, "")?;
        Ok(plan)
    }

    /// Ends a rewind that has run out of room, as `grinta stop` does, with the disks as full as they are.
    fn give_up(&mut self, error: &StoreError) {
        assert!(error.is_lack_of_room(), "{error}");
        self.met.extend(matches!(error, StoreError::QuarantineTooSmall { .. }).then_some("quarantine too small"));
        if self.store.pending_restore().unwrap().is_some() {
            let taken_back = self.store.take_back_restore(&|_, _| {}).unwrap();
            assert!(taken_back.failed.is_empty(), "{taken_back:?}");
            self.store.end_restore().unwrap();
            self.met.insert("taken back");
        }
    }

    /// The quarantine of the rewind that follows the checkpoint at `index`.
    fn quarantine(&self, index: usize) -> PathBuf {
        self.state.join(format!("quarantine/{index}"))
    }
}

fn scan() -> Scan<'static> {
    Scan { limits: LIMITS, ..Scan::default() }
}
