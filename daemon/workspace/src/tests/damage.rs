//! A damaged store gives an exact restore or an error, never a wrong file.

use std::fs;
use std::path::{Path, PathBuf};

use bstr::ByteSlice;
use proptest::collection::vec;
use proptest::prelude::*;
use proptest::sample::{Index, select};

use super::scratch::assert_says;
use super::stored::{OWNER, Stored, claim, noise, picture, target};
use crate::{Scan, Store, StoreError};

fn rewrite(path: PathBuf, change: impl FnOnce(&mut Vec<u8>)) {
    let mut bytes = fs::read(&path).unwrap();
    change(&mut bytes);
    fs::write(path, bytes).unwrap();
}

/// Flips a bit of the stored copy of `content`, which must not compress.
pub fn corrupt(directory: &Path, content: &[u8]) {
    rewrite(directory.join("objects.pack"), |pack| {
        let at = pack.find(content).unwrap();
        pack[at] ^= 1;
    });
}

#[test]
fn a_corrupt_object_is_reported_before_any_file_changes_and_is_saved_again_when_it_can_be() {
    let mut stored = Stored::with(&[("a", "1")]);
    stored.put("z", noise(1, 500));
    let start = stored.take();
    let before = stored.picture();
    stored.put("a", "2");
    stored.remove("z");
    let mut stored = stored.reopen(|directory| corrupt(directory, &noise(1, 500)));

    assert_eq!(stored.store.verify().unwrap().corrupt, [PathBuf::from("z")].into());
    let plan = stored.plan(start);
    let error = stored.store.begin_restore(&plan, &stored.state, "").unwrap_err();
    assert_says(error, "the saved copy of z is missing or corrupt");
    assert_eq!((stored.get("a"), stored.store.pending_restore().unwrap()), ("2".into(), None));

    stored.put("copy", noise(1, 500));
    stored.take();
    let mut stored = stored.reopen(|_| {});
    assert!(stored.store.verify().unwrap().corrupt.is_empty());
    stored.restore(start);
    assert_eq!(stored.picture(), before);
}

#[test]
fn a_pack_cut_anywhere_in_its_last_checkpoint_keeps_the_earlier_and_takes_it_again() {
    let mut stored = Stored::with(&[("f", "1")]);
    let first = stored.take();
    let durable = stored.store.bytes() as usize;
    let index = fs::read(stored.store_directory().join("objects.index")).unwrap();
    stored.put("f", "2");
    let second = stored.take();
    let pack = fs::read(stored.store_directory().join("objects.pack")).unwrap();

    for cut in (durable..pack.len() - 20).step_by(7) {
        stored = stored.reopen(|directory| {
            // After a power cut, the file may have its full length and zeros for content.
            let mut torn = pack[..cut].to_vec();
            torn.resize(if cut % 2 == 0 { cut } else { pack.len() }, 0);
            fs::write(directory.join("objects.pack"), torn).unwrap();
            fs::write(directory.join("objects.index"), &index).unwrap();
        });
        assert!(stored.store.holds(OWNER, first) && !stored.store.holds(OWNER, second), "cut at {cut}");
        assert_eq!(stored.take(), second);
        assert!(stored.store.verify().unwrap().corrupt.is_empty(), "cut at {cut}");
    }
}

#[test]
fn a_damaged_index_or_cache_loses_nothing_and_temporary_files_are_swept() {
    let mut stored = Stored::with(&[("f", "1")]);
    let start = stored.take();
    let mut stored = stored.reopen(|directory| {
        rewrite(directory.join("objects.index"), |index| index[70] ^= 1);
        rewrite(directory.join("stamps"), |stamps| *stamps.last_mut().unwrap() ^= 1);
        fs::write(directory.join("objects.tmp"), "half a pack").unwrap();
    });
    assert!(!stored.store_directory().join("objects.tmp").exists());
    assert!(stored.store.holds(OWNER, start) && stored.store.verify().unwrap().corrupt.is_empty());
    assert_eq!(stored.take(), start);
}

#[test]
fn a_pack_of_another_version_is_refused_and_kept() {
    let stored = Stored::with(&[]);
    let state = stored.state.clone();
    let root = stored.root.clone();
    let pack = stored.store_directory().join("objects.pack");
    stored.reopen(|_| {
        let original = fs::read(&pack).unwrap();
        fs::write(&pack, "grinta pack 3\n").unwrap();
        assert_says(Store::open(&state, &root).err().unwrap(), "newer version");
        assert_eq!(fs::read(&pack).unwrap(), b"grinta pack 3\n");
        fs::write(&pack, original).unwrap();
    });
}

#[test]
fn an_index_entry_that_points_anywhere_loses_nothing() {
    let mut stored = Stored::with(&[("f", "1")]);
    let start = stored.take();
    for offset in [0, 70, u64::MAX - 1] {
        stored = stored.reopen(|directory| {
            let slot = [&[7; 32][..], &[1, 0, 0, 0, 0], &offset.to_le_bytes()].concat();
            let slot = [&slot[..], &crc32fast::hash(&slot).to_le_bytes()].concat();
            rewrite(directory.join("objects.index"), |index| index.extend(slot));
        });
        assert!(stored.store.holds(OWNER, start) && stored.store.verify().unwrap().corrupt.is_empty(), "{offset}");
    }
}

proptest! {
    #![proptest_config(ProptestConfig { cases: 96, failure_persistence: None, ..ProptestConfig::default() })]

    #[test]
    fn any_bytes_in_the_stores_files_give_an_exact_restore_or_an_error(
        splices in vec((select(&["objects.pack", "objects.index", "stamps"][..]), any::<Index>(), 0..40usize, vec(any::<u8>(), 0..40), any::<bool>()), 1..4),
    ) {
        let mut stored = Stored::with(&[("a", "1"), ("dir/b", "2")]);
        let start = stored.take();
        let before = stored.picture();
        stored.put("a", "3");
        stored.remove("dir");
        stored.take();
        let directory = stored.store_directory();
        drop(stored.store);
        for (file, at, removed, inserted, keeps_length) in splices {
            rewrite(directory.join(file), |bytes| {
                let at = at.index(bytes.len() + 1);
                let end = bytes.len().min(at + if keeps_length { inserted.len() } else { removed });
                bytes.splice(at..end, inserted);
            });
        }

        let root = &stored.scratch.root;
        let damaged = picture(root);
        let restored = Store::open(&stored.state, root).and_then(|mut store| {
            store.verify()?;
            let plan = store.prepare_restore(target(start), claim(), &stored.state, Scan::default())?;
            store.begin_restore(&plan, &stored.state.join("quarantine"), "")?;
            store.apply_restore(&|_, _| {})
        });
        prop_assert!(matches!(restored, Ok(_) | Err(StoreError::Corrupt(_) | StoreError::Format(_))), "{restored:?}");
        prop_assert_eq!(picture(root), if restored.is_ok() { before } else { damaged });
    }
}
