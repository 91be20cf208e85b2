//! A pack of version 1 opens whole, is not changed by being read, and becomes one of version 2 when it is added to.

use std::fs;
use std::time::{Duration, SystemTime};

use super::ledger::Entry;
use super::scan::Exceptions;
use super::take::{Order, Saving};
use crate::tests::stored::{OWNER, Stored, claim, target};
use crate::{CheckpointId, Claim, Retention, Scan, Target};

/// Takes a checkpoint as release 0.1.0 did, with `vendor/lib` among its extras if `holds_lib`.
fn take_unranked(stored: &mut Stored, holds_lib: bool, lifetime: Option<Duration>) -> CheckpointId {
    let carried = &Vec::from_iter(holds_lib.then(|| "vendor/lib".into()));
    let exceptions = &Exceptions::default();
    let order = Order {
        claim: None,
        scan: Scan::default(),
        carried,
        exceptions,
        saving: Saving::Everything { reserved_bytes: 0 },
    };
    let id = stored.store.walk(order).unwrap().id;
    stored.store.record(Entry::Unranked { owner: OWNER.into(), id, time: SystemTime::now(), lifetime }).unwrap();
    id
}

#[test]
fn an_ignored_file_that_release_0_1_0_saved_outlasts_the_checkpoint_that_saved_it() {
    let mut stored = Stored::with(&[(".gitignore", "vendor/"), ("vendor/lib", "original")]);
    let start = take_unranked(&mut stored, false, None);
    let mut later = Vec::new();
    for edit in ["first", "second"] {
        later.push(take_unranked(&mut stored, true, Some(Duration::MAX)));
        stored.put("vendor/lib", edit);
    }
    let pack = stored.store_directory().join("objects.pack");
    let old = [b"grinta pack 1", &fs::read(&pack).unwrap()[13..]].concat();
    let mut stored = stored.reopen(|_| fs::write(&pack, &old).unwrap());

    let start = Target { later: &later, ..target(start) };
    assert_eq!(stored.store.plan(start, Scan::default()).unwrap().changes.len(), 1);
    assert_eq!(stored.store.verify().unwrap().checkpoints, 3);
    assert!(fs::read(&pack).unwrap() == old);

    let retention = Retention { count: 1, store_bytes: 0 };
    stored.store.take(Claim { retention, ..claim() }, Scan::default()).unwrap();
    assert!(fs::read(&pack).unwrap().starts_with(b"grinta pack 2\n"));
    assert_eq!(stored.store.prune(SystemTime::now()).unwrap().checkpoints, 2);

    let mut stored = stored.reopen(|_| {});
    let plan = stored.store.prepare_restore(start, claim(), &stored.state, Scan::default()).unwrap();
    stored.begin(&plan);
    stored.finish();
    assert_eq!(stored.get("vendor/lib"), "original");
}
