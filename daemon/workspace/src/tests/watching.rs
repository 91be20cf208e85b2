//! A checkpoint that follows a watch is the one that a walk gives, and walks only when it must.

use std::fs::{self, File};
use std::io::Write;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::{Duration, Instant, SystemTime};

use fastrand::Rng;

use super::damage::corrupt;
use super::random_trees::{NAMES, change, place};
use super::scratch::Scratch;
use super::stored::{OWNER, Stored, claim, noise};
use crate::{CheckpointId, Limits, Scan, Store, StoreError};

const SEEDS: u64 = 6;
const ROUNDS: usize = 60;

/// A workspace large enough to be watched, and a second store that always walks it.
struct Watched {
    stored: Stored,
    walker: Store,
    limits: Limits,
}

impl Watched {
    fn with(files: &[(&str, &str)]) -> Self {
        let stored = Stored::with(files);
        for n in 0..120 {
            stored.put(format!("filler/{n}"), "");
        }
        let state = stored.state.with_file_name("walker");
        fs::create_dir(&state).unwrap();
        let mut watched =
            Self { walker: Store::open(&state, &stored.root).unwrap(), stored, limits: Limits::default() };
        watched.settle();
        watched
    }

    fn scan(&self) -> Scan<'static> {
        Scan { limits: self.limits, ..Scan::default() }
    }

    /// Takes a watched checkpoint and asserts that a walk gives the same. Returns its id, and whether it walked.
    #[track_caller]
    fn take(&mut self, what: &str) -> (CheckpointId, bool) {
        let scan = self.scan();
        let walks = self.stored.store.walks();
        let id = self.stored.store.take_watched(claim(), scan).unwrap().id;
        assert_eq!(id, self.walker.take(claim(), scan).unwrap().id, "{what}");
        (id, self.stored.store.walks() > walks)
    }

    /// Takes checkpoints until one does not walk. A stamp of the present clock tick causes a walk, and so does a mount
    /// anywhere on the machine.
    fn settle(&mut self) {
        let deadline = Instant::now() + Duration::from_secs(60);
        while self.take("at rest").1 {
            assert!(Instant::now() < deadline, "an unchanged workspace is still walked");
        }
    }

    /// Asserts that the checkpoint after `change` differs from the one before.
    #[track_caller]
    fn sees(&mut self, what: &str, change: impl FnOnce(&Stored)) {
        self.settle();
        let (before, _) = self.take(what);
        change(&self.stored);
        assert_ne!(self.take(what).0, before, "{what}");
    }
}

/// Makes one random change of a kind that is hard for a watch to follow.
fn disturb(stored: &Scratch, rng: &mut Rng) {
    let here = place(stored, rng);
    let there = place(stored, rng);
    let outside = stored.root.with_file_name(format!("outside-{}", rng.u8(..2)));
    // Many of these are impossible for the paths that were drawn.
    let _ = match rng.u8(..40) {
        0..6 => fs::rename(here, there),
        6..8 => fs::rename(here, outside),
        8..10 => fs::rename(outside, here),
        10..12 => {
            rustix::fs::renameat_with(rustix::fs::CWD, here, rustix::fs::CWD, there, rustix::fs::RenameFlags::EXCHANGE)
                .map_err(Into::into)
        }
        12 => fs::write(here.with_file_name(".gitignore"), NAMES[rng.usize(..2)]),
        13 => fs::create_dir(here.with_file_name(".git")),
        14..18 => fs::write(stored.root.join(format!("filler/{}", rng.u8(..))), noise(rng.u64(..), 9)),
        _ => return change(stored, rng),
    };
}

#[test]
fn random_changes_give_the_checkpoint_of_a_walk() {
    let mut walks = 0;
    for seed in 0..SEEDS {
        let mut rng = Rng::with_seed(seed);
        let mut watched = Watched::with(&[]);
        for round in 0..ROUNDS {
            for _ in 0..rng.usize(..6) {
                disturb(&watched.stored, &mut rng);
            }
            // It comes last, since a link that is written and gone before a checkpoint leaves no trace.
            if rng.u8(..10) == 0 {
                let _ = fs::hard_link(place(&watched.stored, &mut rng), place(&watched.stored, &mut rng));
            }
            walks += usize::from(watched.take(&format!("seed {seed}, round {round}")).1);
        }
        assert!(watched.stored.store.verify().unwrap().corrupt.is_empty());
    }
    assert!(walks < SEEDS as usize * ROUNDS / 2, "{walks} of the checkpoints walked");
}

#[test]
fn changes_during_checkpoints_are_in_the_next_one() {
    for seed in 0..SEEDS {
        let Watched { mut stored, mut walker, .. } = Watched::with(&[]);
        let racer = &mut stored.store;
        let scratch = &stored.scratch;
        let is_done = AtomicBool::new(false);
        std::thread::scope(|scope| {
            scope.spawn(|| {
                while !is_done.load(Ordering::Relaxed) {
                    racer.take_watched(claim(), Scan::default()).unwrap();
                }
            });
            let mut rng = Rng::with_seed(seed);
            for _ in 0..500 {
                change(scratch, &mut rng);
                let _ = fs::rename(place(scratch, &mut rng), place(scratch, &mut rng));
            }
            is_done.store(true, Ordering::Relaxed);
        });
        let watched = racer.take_watched(claim(), Scan::default()).unwrap().id;
        assert_eq!(watched, walker.take(claim(), Scan::default()).unwrap().id, "seed {seed}");
    }
}

#[test]
fn a_large_directory_stores_little_for_one_change_and_may_shrink_and_grow() {
    let mut watched = Watched::with(&[]);
    let fill = |stored: &Stored, range: std::ops::Range<u32>| {
        for n in range {
            stored.put(format!("flat/{n}"), n.to_string());
        }
    };
    watched.sees("many files", |stored| fill(stored, 0..2000));
    let (many, _) = watched.take("many files");
    let picture = watched.stored.picture();
    let bytes = watched.stored.store.bytes();
    watched.sees("one change", |stored| stored.put("flat/7", "other"));
    assert!(watched.stored.store.bytes() - bytes < 8 << 10);
    let (one, _) = watched.take("one change");
    assert_eq!(watched.stored.store.changes(many, one).unwrap().len(), 1);

    watched.sees("few above the line", |stored| {
        for n in 513..2000 {
            stored.remove(format!("flat/{n}"));
        }
    });
    watched.sees("on the line", |stored| stored.remove("flat/512"));
    watched.sees("above the line", |stored| fill(stored, 512..513));
    watched.stored.store.prune(SystemTime::now()).unwrap();
    watched.stored.restore(many);
    assert!(watched.stored.picture() == picture);
}

#[test]
fn lost_events_are_made_up_for() {
    let queue: usize = fs::read_to_string("/proc/sys/fs/inotify/max_queued_events").unwrap().trim().parse().unwrap();
    Watched::with(&[("late", "1")]).sees("a change after the queue is full", |stored| {
        // Equal events in a row count as one.
        let mut files = ["a", "b"].map(|name| File::create(stored.root.join(name)).unwrap());
        for n in 0..=queue {
            files[n % 2].write_all(b".").unwrap();
        }
        stored.put("late", "2");
    });
}

#[test]
fn ignore_rules_and_head_are_followed_wherever_they_lie() {
    let files = ["a/f", "b/f", "c/f", "d/f", "clone/.git/HEAD", "clone/e/f", "g/a/f"].map(|path| (path, ""));
    let mut watched = Watched::with(&files);
    watched.stored.put("../.gitignore", "a");
    watched.stored.put("clone/.git/worktrees/linked/commondir", "../..");
    for (path, content) in [
        ("../.git/HEAD", "ref: refs/heads/main"),
        ("../.git/HEAD", "ref: refs/heads/topic"),
        ("../.gitignore", "a\nb"),
        ("../.git/info/exclude", "c"),
        (".gitignore", "d"),
        (".gitignore", ""),
        ("d/g", "in a directory that is no longer ignored"),
        ("clone/.git/info/exclude", "e"),
        ("linked/h/f", "in a directory that is about to be a worktree of the clone"),
        ("linked/.git", "gitdir: ../clone/.git/worktrees/linked"),
        ("clone/.git/info/exclude", "h"),
        ("g/.git/HEAD", "now a repository, with rules of its own"),
    ] {
        watched.sees(path, |stored| stored.put(path, content));
    }
}

#[test]
fn a_write_through_another_name_is_seen() {
    let mut watched = Watched::with(&[("a/first", "1"), ("b/other", ""), ("../outside", "1")]);
    let link = |stored: &Stored, from, to| fs::hard_link(stored.root.join(from), stored.root.join(to)).unwrap();
    watched.sees("a link from outside", |stored| link(stored, "../outside", "inside"));
    watched.sees("a write outside", |stored| stored.put("../outside", "2"));
    watched.sees("a new link, written at once", |stored| {
        link(stored, "a/first", "b/second");
        stored.put("b/second", "2");
    });
    watched.sees("a write and a removal", |stored| {
        stored.put("b/second", "3");
        stored.remove("b/second");
    });
}

#[test]
fn a_write_with_no_event_is_seen_before_a_file_tool_changes_the_file() {
    let mut watched = Watched::with(&[("f", "1")]);
    fs::hard_link(watched.stored.root.join("f"), watched.stored.root.with_file_name("alias")).unwrap();
    watched.stored.put("../alias", "2");
    let id = watched.stored.store.take_watched(claim(), Scan { also: &["f".into()], ..Scan::default() }).unwrap().id;
    assert_eq!(id, watched.stored.take());
}

#[test]
fn a_root_that_is_replaced_is_followed() {
    let outer = Stored::with(&[]);
    let fill = |content| {
        for n in 0..120 {
            outer.put(format!("above/root/{n}"), content);
        }
    };
    fill("1");
    let mut store = Store::open(&outer.state, &outer.root.join("above/root")).unwrap();
    for (moved, content) in [("above/root", "2"), ("above", "3")] {
        store.take_watched(claim(), Scan::default()).unwrap();
        fs::rename(outer.root.join(moved), outer.root.join(content)).unwrap();
        fill(content);
        let watched = store.take_watched(claim(), Scan::default()).unwrap().id;
        assert_eq!(watched, store.take(claim(), Scan::default()).unwrap().id, "{moved}");
    }
}

#[test]
fn limits_fall_where_a_walk_puts_them() {
    let mut watched = Watched::with(&[("deep/er/f", "12345"), ("grows", "")]);
    watched.limits = Limits { file_bytes: 8, files: 130, total_bytes: 10, ..Limits::default() };
    for (path, content) in [("grows", "past the limit"), ("grows", "1234567"), ("grows", "")] {
        watched.stored.put(path, content);
        watched.take(content);
    }
    watched.stored.store.unwatch();
    watched.sees("too many files", |stored| {
        for n in 0..6 {
            stored.put(n.to_string(), "");
        }
    });
    watched.stored.remove("0");
    watched.take("few enough again");

    let mut watched = Watched::with(&[("f", "12345")]);
    watched.limits.file_bytes = 4;
    watched.take("another session's limits");
}

#[test]
fn a_checkpoint_that_fails_loses_no_change() {
    let mut watched = Watched::with(&[]);
    watched.stored.put("f", "1");
    let failed = watched.stored.store.take_watched(claim(), Scan { is_abandoned: &|| true, ..Scan::default() });
    assert!(matches!(failed, Err(StoreError::Abandoned)));
    watched.take("after the failure");
}

#[test]
fn what_the_store_has_dropped_or_found_corrupt_is_saved_again() {
    let mut watched = Watched::with(&[]);
    watched.sees("a file", |stored| stored.put("kept/f", noise(1, 50_000)));
    assert!(watched.stored.store.release(OWNER).unwrap().bytes > 50_000);
    watched.take("after pruning");
    assert!(watched.stored.store.verify().unwrap().corrupt.is_empty());

    corrupt(&watched.stored.store_directory(), &noise(1, 50_000)[..100]);
    assert!(!watched.stored.store.verify().unwrap().corrupt.is_empty());
    watched.take("after damage");
    assert!(watched.stored.store.verify().unwrap().corrupt.is_empty());
}
