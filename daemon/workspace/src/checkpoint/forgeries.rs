//! Objects whose hashes are sound and whose content is anything, which no damage to a file can reach.

use std::collections::BTreeMap;
use std::time::SystemTime;

use proptest::collection::vec;
use proptest::prelude::*;

use super::ledger::Entry;
use super::manifest::Manifest;
use super::pack::Kind;
use super::{CheckpointId, StoreError};
use crate::tests::stored::{OWNER, Stored};

proptest! {
    #![proptest_config(ProptestConfig { cases: 48, failure_persistence: None, ..ProptestConfig::default() })]

    // Small bytes make lengths and tags that decode, and so get further.
    #[test]
    fn any_object_is_read_or_called_corrupt(objects in vec(vec(prop_oneof![0..4u8, any::<u8>()], 0..120), 1..20)) {
        let mut stored = Stored::with(&[("f", "1")]);
        let sound = stored.take();
        let forged = stored.store.pack.append(0, |batch| {
            let mut ids = Vec::new();
            for bytes in &objects {
                // Bytes that are a restatement would rightly end the sound claim.
                if !matches!(postcard::from_bytes(bytes), Ok(Entry::Restated(_))) {
                    batch.put(Kind::LedgerEntry, bytes)?;
                }
                ids.push(batch.put(Kind::Manifest, bytes)?);
                for kind in [Kind::Tree, Kind::Buckets] {
                    let tree = batch.put(kind, bytes)?;
                    let extras = BTreeMap::new();
                    let manifest = Manifest { tree, extras, skipped: Vec::new(), skipped_count: 0, git_head: None };
                    ids.push(batch.encode(Kind::Manifest, &manifest)?);
                }
            }
            Ok(ids)
        });
        let forged: Vec<_> = forged.unwrap().into_iter().map(CheckpointId).collect();
        let id = forged[objects[0].len() % forged.len()];
        stored.store.record(Entry::Unranked { owner: OWNER.into(), id, time: SystemTime::now(), lifetime: None }).unwrap();

        let mut stored = stored.reopen(|_| {});
        for id in forged {
            prop_assert!(matches!(stored.store.changes(sound, id), Ok(_) | Err(StoreError::Corrupt(_))));
        }
        stored.store.verify().unwrap();
        stored.store.prune(SystemTime::now()).unwrap();
        prop_assert!(stored.store.holds(OWNER, sound));
        prop_assert_eq!(stored.take(), sound);
    }
}
