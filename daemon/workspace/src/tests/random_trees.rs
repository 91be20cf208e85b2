//! Takes random trees through random changes, then restores each state exactly.

use std::ffi::OsStr;
use std::fs;
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::{PermissionsExt, symlink};
use std::path::PathBuf;
use std::time::SystemTime;

use fastrand::Rng;

use super::scratch::Scratch;
use super::stored::{Stored, noise, picture};

const SEEDS: u64 = 24;
/// The names of all entries. They are few, so that files, directories and links keep taking each other's places.
pub const NAMES: [&[u8]; 4] = [b"a", b"a.b", b"with space\n", b"\xff\xfe"];

fn name(rng: &mut Rng) -> &'static OsStr {
    OsStr::from_bytes(NAMES[rng.usize(..NAMES.len())])
}

/// Picks a random path, and makes its parents real directories.
pub fn place(scratch: &Scratch, rng: &mut Rng) -> PathBuf {
    let mut path = scratch.root.clone();
    for _ in 0..rng.usize(..3) {
        path.push(name(rng));
        if !path.symlink_metadata().is_ok_and(|found| found.is_dir()) {
            let _ = fs::remove_file(&path);
            fs::create_dir(&path).unwrap();
        }
    }
    path.join(name(rng))
}

/// Makes one random change: it rewrites, chmods, removes or creates an entry.
pub fn change(scratch: &Scratch, rng: &mut Rng) {
    let path = place(scratch, rng);
    let found = path.symlink_metadata().ok();
    let chmod = |mode| fs::set_permissions(&path, fs::Permissions::from_mode(mode)).unwrap();
    match (rng.u8(..3), &found) {
        (0, Some(found)) if found.is_file() => {
            return fs::write(&path, noise(rng.u64(..), found.len() as usize)).unwrap();
        }
        (1, Some(found)) if !found.is_symlink() => return chmod([0o700, 0o755, 0o775][rng.usize(..3)]),
        (_, Some(_)) => scratch.remove(&path),
        (_, None) => {}
    }
    match rng.u8(..8) {
        0 => {}
        1 => fs::create_dir(&path).unwrap(),
        2 => symlink(name(rng), &path).unwrap(),
        3 => symlink(scratch.root.with_file_name("outside"), &path).unwrap(),
        _ => fs::write(&path, noise(rng.u64(..4), rng.usize(..4) * 100)).unwrap(),
    }
}

#[test]
fn every_state_comes_back_exactly() {
    for seed in 0..SEEDS {
        let mut rng = Rng::with_seed(seed);
        let mut stored = Stored::with(&[("../outside/a", "theirs")]);
        let outside: PathBuf = stored.root.with_file_name("outside");
        let untouched = picture(&outside);
        let mut states = Vec::new();
        for _ in 0..4 {
            for _ in 0..rng.usize(1..16) {
                change(&stored, &mut rng);
            }
            states.push((stored.take(), stored.picture()));
        }
        for _ in 0..4 {
            for _ in 0..rng.usize(..4) {
                change(&stored, &mut rng);
            }
            if rng.bool() {
                stored = stored.reopen(|_| {});
                stored.store.prune(SystemTime::now()).unwrap();
            }
            let (target, expected) = states[rng.usize(..states.len())].clone();
            let present = stored.picture();
            let plan = stored.plan(target);
            stored.begin(&plan);
            // A crash makes a restore run twice.
            if rng.bool() {
                stored.store.apply_restore(&|_, _| {}).unwrap();
            }
            let restored = stored.finish();
            assert!(restored.failed.is_empty(), "seed {seed}: {restored:?}");
            assert_eq!(stored.picture(), expected, "seed {seed}");

            let quarantine = restored.quarantine.as_deref().map(picture).unwrap_or_default();
            let is_directory = |mode: u32| mode & 0o170_000 == 0o040_000;
            for (path, was) in present.iter().filter(|(_, was)| !is_directory(was.0)) {
                // A file that only had another mode is changed in place.
                let keeps_content = expected.get(path).is_some_and(|now| now.0 >> 12 == was.0 >> 12 && now.1 == was.1);
                assert_eq!(quarantine.get(path), (!keeps_content).then_some(was), "seed {seed}: {path:?}");
            }
            states.push((plan.present.id, present));
        }
        assert_eq!(picture(&outside), untouched, "seed {seed}");
    }
}
