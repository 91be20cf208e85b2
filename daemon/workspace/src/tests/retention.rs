//! Which checkpoints retention keeps, and the space that it gives back.

use std::time::{Duration, SystemTime};

use super::stored::{OWNER, Stored, noise};
use crate::{CheckpointId, Claim, Retention, Scan, Store};

const DAY: Duration = Duration::from_secs(24 * 60 * 60);
const FILE_BYTES: u64 = 10_000;

/// One checkpoint a day for six days, each with other content. The first is pinned.
fn history(lifetime: Duration) -> (Stored, Vec<CheckpointId>) {
    let mut stored = Stored::with(&[]);
    let take = |day: u32| {
        stored.put("f", noise(day.into(), FILE_BYTES as usize));
        let claim =
            Claim { owner: OWNER, time: SystemTime::UNIX_EPOCH + DAY * day, lifetime: (day > 0).then_some(lifetime) };
        stored.store.take(claim, Scan::default()).unwrap().id
    };
    let ids = (0..6).map(take).collect();
    (stored, ids)
}

#[track_caller]
fn check(retention: Retention, days: u32, kept: &[usize]) {
    let (mut stored, ids) = history(DAY * days);
    let pruned = stored.store.prune(retention, SystemTime::UNIX_EPOCH + DAY * 5).unwrap();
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

#[test]
fn sessions_share_a_store_which_goes_with_the_last_of_them() {
    let (mut stored, ids) = history(DAY);
    let other = Claim { owner: "other", time: SystemTime::now(), lifetime: None };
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
