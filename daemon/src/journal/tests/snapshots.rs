//! A snapshot and the records after it give what all the records give, and one that does not fit is passed over.

use std::fs::{self, File};
use std::io::Write;
use std::path::PathBuf;
use std::process::Command;
use std::sync::Arc;

use grinta_engine::{Event, Session};

use super::fuzz::{lines, samples};
use super::simulation;
use crate::checkpoints::{Catalogue, Writes};
use crate::id::SessionId;
use crate::journal::replay::replay;
use crate::journal::{Digest, LONG_JOURNAL_BYTES, Record, Replayed, Tail, is_unchanged, load, read_up_to};

/// The journals that each release stored.
fn released() -> Vec<Vec<u8>> {
    let mut journals = Vec::new();
    for release in fs::read_dir(concat!(env!("CARGO_MANIFEST_DIR"), "/../tests/fixtures/releases")).unwrap() {
        let archive = release.unwrap().path().join("state.tar.gz");
        if archive.exists() {
            let all = Command::new("tar").arg("-xOf").arg(archive).args(["--wildcards", "*/events.jsonl"]).output();
            for line in lines(&all.unwrap().stdout) {
                if Record::peek_seq(line) == Some(1) {
                    journals.push(Vec::new());
                }
                journals.last_mut().unwrap().extend_from_slice(line);
            }
        }
    }
    assert!(journals.len() >= 4, "only {} journals were found", journals.len());
    journals
}

/// Saves and restores a digest after each record of `journal`, and goes on from there to the end.
fn check_every_prefix<D: Digest>(journal: &[u8], empty: fn() -> D, is_same: fn(&mut D, &mut D) -> bool) {
    let records: Vec<_> = lines(journal).map(|line| Record::decode(line).unwrap()).collect();
    let mut whole = empty();
    records.iter().for_each(|record| whole.apply(record.clone()));

    let mut prefix = empty();
    for (index, record) in records.iter().enumerate() {
        prefix.apply(record.clone());
        let mut restored = empty();
        restored.restore(&prefix.save().unwrap()).unwrap();
        assert!(is_same(&mut restored, &mut prefix), "{} differs at {record:?}", whole.name());
        records[index + 1..].iter().for_each(|record| restored.apply(record.clone()));
        assert!(is_same(&mut restored, &mut whole), "{} differs after {record:?}", whole.name());
    }
}

#[test]
fn at_every_prefix_a_snapshot_and_the_tail_equal_a_full_replay() {
    fn saves_the_same<D: Digest>(one: &mut D, other: &mut D) -> bool {
        one.save().unwrap() == other.save().unwrap()
    }
    for journal in released().into_iter().chain(samples()).chain((6..40).map(simulation::journal)) {
        check_every_prefix(&journal, || None::<Session>, |one, other| one == other);
        check_every_prefix(&journal, || Catalogue::empty(&SessionId::stored("id")), saves_the_same);
        check_every_prefix(&journal, Writes::default, saves_the_same);
    }
}

/// A journal on disk, which grows by renaming its session.
struct Growing {
    directory: tempfile::TempDir,
    seq: u64,
}

impl Growing {
    fn new() -> Self {
        let mut journal = Self { directory: tempfile::tempdir().unwrap(), seq: 0 };
        journal.append(Event::SessionCreated(Arc::default()));
        journal
    }

    /// Makes a journal that is just long enough, and its snapshot.
    fn with_snapshot() -> Self {
        let mut journal = Self::new();
        journal.grow(LONG_JOURNAL_BYTES);
        assert_eq!(journal.load().skipped, None);
        assert_eq!(journal.load().skipped.unwrap().seq, journal.seq);
        journal
    }

    fn path(&self) -> PathBuf {
        self.directory.path().join("events.jsonl")
    }

    fn snapshot(&self) -> PathBuf {
        self.directory.path().join("snapshots/session.0")
    }

    fn append(&mut self, event: Event) {
        self.seq += 1;
        let mut line = Vec::new();
        Record { seq: self.seq, time: 0, event }.encode(&mut line);
        File::options().create(true).append(true).open(self.path()).unwrap().write_all(&line).unwrap();
    }

    fn grow(&mut self, bytes: u64) {
        for _ in 0..bytes.div_ceil(64 << 10) {
            self.append(Event::Notice { topic: "filler".into(), text: "x".repeat(64 << 10), to_model: false });
            self.append(Event::Renamed { name: Some(self.seq.to_string()) });
        }
    }

    fn load(&self) -> Replayed {
        load(&File::open(self.path()).unwrap(), &self.path()).unwrap()
    }

    /// Loads the session, checks it against a full replay, and says whether a snapshot was used.
    fn opens_from_snapshot(&self) -> bool {
        let loaded = self.load();
        let replayed = replay(fs::read(self.path()).unwrap().as_slice(), u64::MAX).unwrap();
        assert_eq!((&loaded.session, loaded.len, loaded.tail), (&replayed.session, replayed.len, replayed.tail));
        loaded.skipped.is_some()
    }
}

/// Changes a file's bytes, and keeps its inode.
fn edit(path: PathBuf, change: impl FnOnce(&mut Vec<u8>)) {
    let mut bytes = fs::read(&path).unwrap();
    change(&mut bytes);
    fs::write(path, bytes).unwrap();
}

#[test]
fn a_short_journal_has_no_snapshot() {
    let mut journal = Growing::new();
    journal.grow(LONG_JOURNAL_BYTES / 2);
    journal.load();
    assert_eq!(fs::read_dir(journal.directory.path()).unwrap().count(), 1);
}

#[test]
fn whatever_becomes_of_the_journal_or_its_snapshot_the_session_is_that_of_a_full_replay() {
    type Change = fn(&mut Growing);
    let changes: [(&str, bool, Change); 10] = [
        ("more events", true, |journal| journal.grow(1)),
        ("a torn tail", true, |journal| edit(journal.path(), |bytes| bytes.extend(b"{\"v\":1"))),
        ("damage in the tail", true, |journal| edit(journal.path(), |bytes| bytes.extend(b"noise\nnoise\n"))),
        ("a cut", false, |journal| edit(journal.path(), |bytes| bytes.truncate(bytes.len() - 1))),
        ("a cut, and other events", false, |journal| {
            edit(journal.path(), |bytes| bytes.truncate(bytes.len() - lines(bytes).last().unwrap().len()));
            journal.seq -= 1;
            journal.grow(1);
        }),
        ("an edited copy in its place", false, |journal| {
            let copy = journal.path().with_extension("copy");
            fs::copy(journal.path(), &copy).unwrap();
            edit(copy.clone(), |bytes| bytes[500_000] ^= 1);
            fs::rename(copy, journal.path()).unwrap();
        }),
        ("no snapshot", false, |journal| fs::remove_file(journal.snapshot()).unwrap()),
        ("a torn snapshot", false, |journal| edit(journal.snapshot(), |bytes| bytes.truncate(bytes.len() - 1))),
        ("another's snapshot", false, |journal| {
            fs::copy(Growing::with_snapshot().snapshot(), journal.snapshot()).unwrap();
        }),
        ("a file where the snapshots belong", false, |journal| {
            let snapshots = journal.directory.path().join("snapshots");
            fs::remove_dir_all(&snapshots).unwrap();
            fs::write(snapshots, "").unwrap();
        }),
    ];
    for (what, is_used, change) in changes {
        let mut journal = Growing::with_snapshot();
        change(&mut journal);
        assert_eq!(journal.opens_from_snapshot(), is_used, "after {what}");
    }
}

#[tokio::test]
async fn an_audit_finds_damage_that_the_opening_skipped() {
    let mut journal = Growing::new();
    journal.grow(5 << 20);
    journal.load();
    let skipped = journal.load().skipped.unwrap();
    journal.grow(1);
    assert!(is_unchanged(&journal.path(), skipped).await.unwrap());

    edit(journal.path(), |bytes| bytes[500_000] ^= 1);
    assert_eq!(journal.load().tail, Tail::None);
    assert!(!is_unchanged(&journal.path(), skipped).await.unwrap());
}

#[test]
fn a_reader_that_meets_damage_fails_and_has_the_next_opening_meet_it() {
    let journal = Growing::with_snapshot();
    edit(journal.path(), |bytes| bytes[500_000] ^= 1);
    let error = read_up_to(&journal.path(), journal.seq - 1, &mut None::<Session>).err().unwrap();
    assert_eq!(error.to_string(), "it is damaged after event 15");
    assert_eq!(journal.load().tail, Tail::Damaged);
}

#[test]
fn an_earlier_session_is_read_from_an_earlier_snapshot() {
    let mut journal = Growing::with_snapshot();
    let early = journal.seq;
    journal.grow(16 << 20);
    journal.load();

    let mut past = None::<Session>;
    let reading = read_up_to(&journal.path(), early + 2, &mut past).unwrap();
    assert_eq!(reading.skipped.unwrap().seq, early);
    assert_eq!(past.unwrap().spec().name, Some((early + 1).to_string()));
    assert_eq!(journal.load().skipped.unwrap().seq, journal.seq);
}

#[test]
fn the_snapshots_of_a_state_that_only_grows_take_no_more_than_twice_the_journal_to_write() {
    let mut journal = Growing::new();
    let mut sizes = Vec::new();
    for _ in 0..20 {
        let text = "x".repeat(256 << 10).into();
        journal.append(Event::MessageQueued { text, expansion: None, pictures: Vec::new(), key: None });
        let len = fs::metadata(journal.path()).unwrap().len();
        crate::journal::refresh_snapshot(&journal.path(), journal.seq, len, &mut None::<Session>).unwrap();
        sizes.extend(fs::metadata(journal.snapshot()).map(|snapshot| snapshot.len()));
    }
    sizes.dedup();
    assert!(
        sizes.len() > 1 && sizes.iter().sum::<u64>() < 2 * fs::metadata(journal.path()).unwrap().len(),
        "{sizes:?}"
    );
}

mod fuzz {
    use grinta_fuzz::Target;

    use super::*;

    #[test]
    fn a_changed_snapshot_is_never_believed() {
        let journal = Growing::with_snapshot();
        let genuine = fs::read(journal.snapshot()).unwrap();
        let file = File::open(journal.path()).unwrap();
        let snapshots = crate::journal::snapshot::Snapshots { journal: &file, journal_path: &journal.path() };
        Target::new("journal snapshot", [genuine.clone()]).run(|input, _| {
            fs::write(journal.snapshot(), input).unwrap();
            let is_believed = snapshots.open("session.0").and_then(|snapshot| snapshot.body()).is_some();
            assert_eq!(is_believed, input.starts_with(&genuine));
            is_believed
        });
    }
}
