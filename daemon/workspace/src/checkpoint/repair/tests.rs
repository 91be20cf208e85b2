//! Repairs on real directories. Nothing can set a ctime, so the tests move the checkpoint and the boot instead.

use std::fs;
use std::ops::Range;
use std::os::unix::fs::MetadataExt;
use std::time::{Duration, SystemTime};

use super::{Fate, Reboot, Tear};
use crate::tests::stored::{OWNER, Stored, claim, noise};
use crate::{Claim, Scan};

const HOUR: Duration = Duration::from_secs(60 * 60);

type Found = (String, Option<Tear>, Fate);

fn found(path: &str, tear: impl Into<Option<Tear>>, fate: Fate) -> Found {
    (path.to_owned(), tear.into(), fate)
}

/// Takes a checkpoint that counts as later than whatever the test does next, which thus stands for lost writes.
fn take_before_the_cut(stored: &mut Stored) {
    stored.store.take(Claim { time: SystemTime::now() + HOUR, ..claim() }, Scan::default()).unwrap();
}

/// Returns a time that is later than the ctime of every change so far, and no later than that of any to come.
fn next_tick() -> SystemTime {
    let stamp = || tempfile::tempfile().unwrap().metadata().unwrap().modified().unwrap();
    let began = SystemTime::now();
    std::iter::repeat_with(stamp).find(|time| *time > began).unwrap()
}

fn repair(stored: &mut Stored, boot: SystemTime, last_writes: Option<Range<SystemTime>>) -> Vec<Found> {
    let reboot = Reboot {
        owner: OWNER,
        is_since_boot: &|time| time >= boot,
        last_writes,
        list: &stored.state.join("list"),
        quarantine: &stored.state.join("quarantine"),
    };
    let findings = stored.store.repair(&reboot, Scan::default()).unwrap().findings;
    findings.into_iter().map(|finding| (finding.path.display().to_string(), finding.tear, finding.fate)).collect()
}

#[test]
fn every_kind_of_lost_write_is_put_back_and_the_torn_copy_is_kept() {
    let mut stored = Stored::with(&[("old", "first"), ("removed/file", "gone"), ("mode", "#!")]);
    stored.link("link", "first");
    stored.chmod("mode", 0o644);
    stored.take();

    let large = noise(1, 3 << 20);
    stored.put("large", &large);
    for name in ["empty", "nuls", "old", "short", "new/deep/file"] {
        stored.put(name, "second version");
    }
    stored.remove("removed");
    stored.remove("link");
    stored.link("link", "second");
    stored.chmod("mode", 0o755);
    take_before_the_cut(&mut stored);
    let whole = stored.picture();

    stored.put("large", [&large[..2 << 20], &[0; 4096], &large[(2 << 20) + 4096..]].concat());
    stored.put("empty", "");
    stored.put("nuls", [0; 14]);
    stored.put("old", "first");
    stored.put("short", "second");
    stored.remove("new");
    stored.put("removed/file", "gone");
    stored.remove("link");
    stored.link("link", "first");
    stored.chmod("mode", 0o644);

    let tears = [
        ("empty", Tear::Emptied),
        ("large", Tear::NulFilled),
        ("link", Tear::GoneBack),
        ("mode", Tear::GoneBack),
        ("new/deep/file", Tear::Missing),
        ("nuls", Tear::NulFilled),
        ("old", Tear::GoneBack),
        ("removed/file", Tear::Undeleted),
        ("short", Tear::CutShort),
    ];
    assert_eq!(repair(&mut stored, next_tick(), None), tears.map(|(path, tear)| found(path, tear, Fate::Repaired)));
    assert!(stored.picture() == whole);
    assert_eq!(fs::read(stored.state.join("quarantine/short")).unwrap(), b"second");
    assert_eq!(fs::read(stored.state.join("quarantine/removed/file")).unwrap(), b"gone");
}

#[test]
fn content_that_no_cut_explains_is_only_reported() {
    let mut stored = Stored::with(&[("file", "saved")]);
    take_before_the_cut(&mut stored);
    stored.put("file", "edited under a wrong clock");
    stored.put("new", "so was this");
    let before = stored.picture();

    let expected = [found("file", None, Fate::NotRepaired), found("new", None, Fate::NotRepaired)];
    assert_eq!(repair(&mut stored, next_tick(), None), expected);
    assert_eq!(stored.picture(), before);
}

#[test]
fn whatever_may_have_changed_since_the_boot_stays_however_torn_it_looks() {
    let names = ["backdated", "emptied", "moved/file", "removed/file", "torn"];
    let mut stored = Stored::with(&names.map(|name| (name, "saved")));
    take_before_the_cut(&mut stored);
    stored.put("torn", "");
    stored.remove("moved");
    stored.put("spare/file", "");

    let boot = next_tick();
    stored.put("emptied", "");
    fs::File::create(stored.root.join("backdated")).unwrap().set_modified(boot - HOUR).unwrap();
    stored.remove("removed/file");
    fs::rename(stored.root.join("spare"), stored.root.join("moved")).unwrap();

    let expected = [
        found("backdated", Tear::Emptied, Fate::ChangedSinceBoot),
        found("emptied", Tear::Emptied, Fate::ChangedSinceBoot),
        found("moved/file", Tear::Emptied, Fate::ChangedSinceBoot),
        found("removed/file", Tear::Missing, Fate::ChangedSinceBoot),
        found("torn", Tear::Emptied, Fate::Repaired),
    ];
    assert_eq!(repair(&mut stored, boot, None), expected);
    assert_eq!(["backdated", "emptied", "moved/file", "torn"].map(|name| stored.get(name)), ["", "", "", "saved"]);
}

/// Changes six files after the newest checkpoint, and returns the names of those that a repair puts back.
fn repaired_of_later_writes(was_writing: bool) -> Vec<String> {
    let mut stored = Stored::with(&[("reverted", "first"), ("appended", "second")]);
    stored.take();
    for name in ["appended", "emptied", "nuls", "removed", "reverted", "trimmed"] {
        stored.put(name, "second version");
    }
    stored.take();

    let began = next_tick();
    stored.put("appended", "second");
    stored.put("emptied", "");
    stored.put("nuls", [b"third".repeat(1024), vec![0; 900]].concat());
    stored.remove("removed");
    stored.put("reverted", "first");
    stored.put("trimmed", "sec");

    let boot = next_tick();
    let findings = repair(&mut stored, boot, was_writing.then_some(began..boot));
    let (repaired, left): (Vec<_>, Vec<_>) = findings.into_iter().partition(|found| found.2 == Fate::Repaired);
    assert_eq!(repaired.len() + left.len(), 6);
    assert!(left.iter().all(|found| found.2 == Fate::ChangedAfterCheckpoint), "{left:?}");
    repaired.into_iter().map(|found| found.0).collect()
}

#[test]
fn a_change_after_the_checkpoint_is_undone_only_if_it_cannot_be_meant() {
    assert_eq!(repaired_of_later_writes(true), ["appended", "emptied", "nuls"]);
    assert_eq!(repaired_of_later_writes(false), ["nuls"]);
}

#[test]
fn a_second_cut_completes_the_same_repairs_and_spares_the_edits_in_between() {
    let mut stored = Stored::with(&["done", "moved aside", "torn again", "users"].map(|name| (name, "saved")));
    take_before_the_cut(&mut stored);
    for name in ["done", "moved aside", "torn again"] {
        stored.put(name, [0; 5]);
    }
    let boot = next_tick();
    stored.put("users", "");
    repair(&mut stored, boot, None);

    stored.remove("moved aside");
    stored.put("torn again", "");
    let inode = stored.root.join("done").metadata().unwrap().ino();
    let findings = repair(&mut stored, next_tick(), None);

    let repaired = ["done", "moved aside", "torn again"].map(|path| found(path, Tear::NulFilled, Fate::Repaired));
    assert_eq!(findings[..3], repaired);
    assert_eq!(["moved aside", "torn again", "users"].map(|name| stored.get(name)), ["saved", "saved", ""]);
    assert_eq!(stored.root.join("done").metadata().unwrap().ino(), inode);
}

#[test]
fn a_database_and_its_log_are_left_to_their_own_program() {
    let mut stored = Stored::with(&[("app.db", "pages"), ("app.db-wal", "frames and more frames")]);
    take_before_the_cut(&mut stored);
    stored.put("app.db-wal", "frames");

    assert_eq!(repair(&mut stored, next_tick(), None), [found("app.db-wal", Tear::CutShort, Fate::NotRepaired)]);
    assert_eq!(stored.get("app.db-wal"), "frames");
}

#[test]
fn source_beside_an_embedded_database_is_repaired() {
    let mut stored = Stored::with(&[("chroma.sqlite3", "pages"), ("src/main.py", "saved")]);
    take_before_the_cut(&mut stored);
    stored.put("chroma.sqlite3", "");
    stored.put("src/main.py", "");

    let expected = [
        found("chroma.sqlite3", Tear::Emptied, Fate::NotRepaired),
        found("src/main.py", Tear::Emptied, Fate::Repaired),
    ];
    assert_eq!(repair(&mut stored, next_tick(), None), expected);
}
