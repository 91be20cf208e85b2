//! Which checkpoints retention keeps, and the space that it gives back.

use std::time::{Duration, SystemTime};

use super::stored::{OWNER, Stored, noise};
use crate::{CheckpointId, Claim, Rank, Retention, Scan, Store};

const DAY: Duration = Duration::from_secs(24 * 60 * 60);
const FILE_BYTES: u64 = 10_000;

/// One checkpoint a day for six days, each with other content. The first is pinned.
fn history(lifetime: Duration, retention: Retention) -> (Stored, Vec<CheckpointId>) {
    let mut stored = Stored::with(&[]);
    let take = |day: u32| {
        stored.put("f", noise(day.into(), FILE_BYTES as usize));
        let time = SystemTime::UNIX_EPOCH + DAY * day;
        let claim = Claim { time, lifetime: (day > 0).then_some(lifetime), retention, ..Claim::pinned(OWNER) };
        stored.store.take(claim, Scan::default()).unwrap().id
    };
    let ids = (0..6).map(take).collect();
    (stored, ids)
}

#[track_caller]
fn check(retention: Retention, days: u32, kept: &[usize]) {
    let (mut stored, ids) = history(DAY * days, retention);
    let pruned = stored.store.prune(SystemTime::UNIX_EPOCH + DAY * 5).unwrap();
    assert_eq!(pruned.checkpoints, ids.len() - kept.len());
    assert!(pruned.bytes >= pruned.checkpoints as u64 * FILE_BYTES);

    let mut stored = stored.reopen(|_| {});
    assert_eq!((0..ids.len()).filter(|&day| stored.store.holds(OWNER, ids[day])).collect::<Vec<_>>(), kept);
    for &day in kept {
        stored.restore(ids[day]);
        assert!(std::fs::read(stored.root.join("f")).unwrap() == noise(day as u64, FILE_BYTES as usize));
    }
}

#[test]
fn retention_goes_by_count_age_and_size_and_keeps_the_start() {
    let all = Retention::UNLIMITED;
    check(all, 9, &[0, 1, 2, 3, 4, 5]);
    check(Retention { count: 2, ..all }, 9, &[0, 4, 5]);
    check(all, 2, &[0, 3, 4, 5]);
    check(Retention { store_bytes: 5 * FILE_BYTES, ..all }, 9, &[0, 4, 5]);
    check(Retention { store_bytes: 0, ..all }, 9, &[0, 5]);
}

/// Takes a checkpoint with new content for each letter of `story`, and prunes. Returns the story with a dot for each
/// checkpoint that was dropped. `S` is a turn's start, `c` lies between calls, `E` is its end and `R` precedes a rewind.
fn survivors(stored: &mut Stored, owner: &str, retention: Retention, story: &str) -> String {
    let mut ids = Vec::new();
    for letter in story.chars() {
        stored.put("f", noise(fastrand::u64(..), FILE_BYTES as usize));
        let ranks = [Rank::TurnStart, Rank::BetweenCalls, Rank::TurnEnd, Rank::BeforeRewind];
        let rank = ranks["ScER".find(letter).unwrap()];
        let claim = Claim { lifetime: (!ids.is_empty()).then_some(DAY), rank, retention, ..Claim::pinned(owner) };
        ids.push(stored.store.take(claim, Scan::default()).unwrap().id);
    }
    stored.store.prune(SystemTime::now()).unwrap();
    story.chars().zip(ids).map(|(letter, id)| if stored.store.holds(owner, id) { letter } else { '.' }).collect()
}

#[test]
fn what_a_person_would_return_to_goes_last() {
    let check = |retention, story, kept| assert_eq!(survivors(&mut Stored::with(&[]), OWNER, retention, story), kept);
    let count = |count| Retention { count, ..Retention::UNLIMITED };
    check(count(1), "ScERScEScccE", "S..R...S...E");
    check(count(3), "ScEScEScccE", "S..S..S...E");
    check(count(6), "ScEScEScccE", "S.ES.ES..cE");
    check(count(8), "SSSSSSSSSSScccc", "S...SSSSSSS..cc");
    let files = |files| Retention { store_bytes: files * FILE_BYTES, ..Retention::UNLIMITED };
    check(files(0), "ScERScEScccE", "S..R...S...E");
    check(files(6), "ScEScEScccE", "S..S..S...E");
}

#[test]
fn one_sessions_limits_leave_the_others_checkpoints_alone() {
    let mut stored = Stored::with(&[]);
    assert_eq!(survivors(&mut stored, "patient", Retention::UNLIMITED, "ScccE"), "ScccE");
    assert_eq!(survivors(&mut stored, "strict", Retention { count: 1, store_bytes: 0 }, "ScccE"), "S...E");
    assert_eq!(stored.store.verify().unwrap().checkpoints, 7);
}

#[test]
fn a_sessions_checkpoints_follow_it_to_another_workspace() {
    let (old, ids) = history(DAY, Retention::UNLIMITED);
    let mut new = Stored::with(&[]);
    for _ in 0..2 {
        new.store.copy_checkpoints(&old.store, OWNER).unwrap();
    }
    let mut new = new.reopen(|_| {});
    assert_eq!(new.store.verify().unwrap().checkpoints, ids.len());
    new.restore(ids[2]);
    assert!(std::fs::read(new.root.join("f")).unwrap() == noise(2, FILE_BYTES as usize));
}

#[test]
fn sessions_share_a_store_which_goes_with_the_last_of_them() {
    let (mut stored, ids) = history(DAY, Retention::UNLIMITED);
    let other = Claim::pinned("other");
    assert_eq!(stored.store.take(other, Scan::default()).unwrap().id, ids[5]);
    stored.store.release(OWNER).unwrap();
    assert!(stored.store.bytes() < 2 * FILE_BYTES && stored.store.verify().unwrap().corrupt.is_empty());
    assert!(stored.store.holds("other", ids[5]) && !stored.store.holds(OWNER, ids[5]));

    let state = stored.state.clone();
    let root = stored.root.clone();
    stored.reopen(|_| {
        Store::open(&state, &root).unwrap().remove_if_unused().unwrap();
        assert_eq!(Store::workspaces(&state).pop().unwrap().unwrap(), root);
        let mut store = Store::open(&state, &root).unwrap();
        store.release("other").unwrap();
        store.remove_if_unused().unwrap();
        assert!(Store::workspaces(&state).is_empty());
    });
}
