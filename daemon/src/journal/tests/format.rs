use std::sync::Arc;

use grinta_engine::{Event, Spec};
use proptest::prelude::*;

use super::disk::{Fault, FragileDisk};
use crate::journal::read::Reader;
use crate::journal::replay::replay;
use crate::journal::{Health, Journal, Record, ReplayError, Tail};

fn message(text: &str) -> Event {
    Event::MessageQueued { text: text.into(), expansion: None, pictures: Vec::new(), key: None }
}

/// A session's first event, and then these messages.
fn journal_of(texts: &[String]) -> Vec<u8> {
    let events = std::iter::once(Event::SessionCreated(Arc::new(Spec::default())));
    let mut bytes = Vec::new();
    for (event, seq) in events.chain(texts.iter().map(|text| message(text))).zip(1..) {
        Record { seq, time: 0, event }.encode(&mut bytes);
    }
    bytes
}

fn sample() -> Vec<u8> {
    journal_of(&["first".into(), "語\n\"😀".into(), "last".into()])
}

fn last_line_start(bytes: &[u8]) -> usize {
    bytes[..bytes.len() - 1].iter().rposition(|byte| *byte == b'\n').unwrap() + 1
}

#[test]
fn a_last_record_cut_at_any_byte_is_set_aside_and_the_next_append_is_whole() {
    let whole = sample();
    let start = last_line_start(&whole);
    for cut in start + 1..whole.len() {
        let replayed = replay(&whole[..cut], u64::MAX).unwrap();
        assert_eq!((replayed.session.seq(), replayed.tail), (3, Tail::Torn));
        let disk = FragileDisk::holding(&whole[..cut]);
        let mut journal = Journal::resume(disk.clone(), &replayed);
        journal.append(message(""), 0);
        journal.flush().unwrap();
        let platter = disk.0.borrow();
        assert_eq!(platter.set_aside, [&whole[start..cut]]);
        let again = replay(platter.durable.as_slice(), u64::MAX).unwrap();
        assert_eq!((again.session.seq(), again.tail), (4, Tail::None));
    }
}

#[test]
fn a_changed_bit_anywhere_is_never_read_as_an_event() {
    let whole = sample();
    for position in 0..whole.len() {
        let mut bytes = whole.clone();
        bytes[position] ^= 1;
        let lines_before = whole[..position].iter().filter(|byte| **byte == b'\n').count() as u64;
        match replay(bytes.as_slice(), u64::MAX) {
            Ok(replayed) => {
                assert_eq!(replayed.session.seq(), lines_before);
                assert_eq!(replayed.tail, if position + 1 == whole.len() { Tail::Torn } else { Tail::Damaged });
            }
            Err(error) => assert!(lines_before == 0 && matches!(error, ReplayError::Damaged), "{position}: {error}"),
        }
    }
}

#[test]
fn a_missing_record_is_damage() {
    let whole = sample();
    let mut lines: Vec<_> = whole.split_inclusive(|byte| *byte == b'\n').collect();
    lines.remove(2);
    let replayed = replay(lines.concat().as_slice(), u64::MAX).unwrap();
    assert_eq!((replayed.session.seq(), replayed.tail), (2, Tail::Damaged));
}

#[test]
fn a_later_version_or_an_unknown_event_is_refused_and_not_taken_for_damage() {
    let unknown = r#"{"v":1,"seq":5,"time_ms":0,"event":{"type":"teleported"}"#;
    let unknown = format!("{unknown},\"crc\":\"{:08x}\"}}\n", crc32fast::hash(unknown.as_bytes()));
    for line in ["{\"v\":2,\"seq\":5,\"digest\":\"?\"}\n", &unknown] {
        let bytes = [sample().as_slice(), line.as_bytes()].concat();
        assert!(matches!(replay(bytes.as_slice(), u64::MAX), Err(ReplayError::Newer)));
    }
}

/// Replays the sample, followed by a line with a good checksum that holds `event`.
fn replay_with(event: &str) -> ReplayError {
    let body = format!(r#"{{"v":1,"seq":5,"time_ms":0,"event":{event}"#);
    let line = format!("{body},\"crc\":\"{:08x}\"}}\n", crc32fast::hash(body.as_bytes()));
    let bytes = [sample().as_slice(), line.as_bytes()].concat();
    replay(bytes.as_slice(), u64::MAX).err().expect("the line is no record")
}

#[test]
fn only_an_unknown_name_is_blamed_on_a_newer_version() {
    let later_state = replay_with(r#"{"type":"state_changed","state":"hibernating","reason":null}"#);
    assert!(matches!(later_state, ReplayError::Newer), "{later_state}");

    let cases = [
        (r#"{"type":"turn_started"}"#, "missing field `turn`"),
        (r#"{"type":"turn_started","turn":"one"}"#, "invalid type"),
        (r#"{"turn":1}"#, "missing field `type`"),
        ("{oops}", "key must be a string"),
    ];
    for (event, cause) in cases {
        let error = replay_with(event).to_string();
        assert!(error.starts_with("its line 5 is not a valid event") && error.contains(cause), "{error}");
    }
}

#[test]
fn a_flipped_bit_in_the_version_is_damage() {
    let mut bytes = sample();
    let version = last_line_start(&bytes) + r#"{"v":"#.len();
    bytes[version] ^= 2;
    assert_eq!(replay(bytes.as_slice(), u64::MAX).unwrap().tail, Tail::Damaged);
}

#[test]
fn health_follows_the_failures_in_a_row_and_the_backlog_is_written_in_order() {
    for fault in [Fault::Full, Fault::FailedSync] {
        let disk = FragileDisk::holding(&journal_of(&[]));
        let replayed = replay(disk.0.borrow().cache.as_slice(), u64::MAX).unwrap();
        let mut journal = Journal::resume(disk.clone(), &replayed);
        disk.0.borrow_mut().fault = fault;
        let texts = ["a", "b", "c"].map(String::from);
        for (text, health) in texts.iter().zip([Health::Degraded, Health::Degraded, Health::Failed]) {
            journal.append(message(text), 0);
            assert!(journal.flush().is_err());
            assert_eq!((journal.health(), journal.seq()), (health, 1));
        }
        disk.0.borrow_mut().fault = Fault::None;
        assert_eq!(journal.flush().unwrap().len(), 3);
        assert_eq!((journal.health(), &disk.0.borrow().durable), (Health::Ok, &journal_of(&texts)));
    }
}

#[test]
fn the_backlog_has_a_bound() {
    let disk = FragileDisk::default();
    disk.0.borrow_mut().fault = Fault::Full;
    let mut journal = Journal::empty(disk);
    let megabyte = "x".repeat(1 << 20);
    let appended = (1..100).find(|_| {
        journal.append(message(&megabyte), 0);
        journal.flush().is_err() && journal.is_backlog_full()
    });
    assert_eq!(appended, Some(8));
}

proptest! {
    #![proptest_config(ProptestConfig {
        cases: 64,
        rng_seed: proptest::test_runner::RngSeed::Fixed(1),
        failure_persistence: None,
        ..ProptestConfig::default()
    })]

    #[test]
    fn a_reader_starts_at_any_event_and_stops_at_the_durable_length(lengths in prop::collection::vec(0..3000usize, 1..12)) {
        let bytes = journal_of(&lengths.iter().map(|length| "x".repeat(*length)).collect::<Vec<_>>());
        let file = tempfile::NamedTempFile::new().unwrap();
        std::fs::write(&file, &bytes).unwrap();
        let len = last_line_start(&bytes) as u64;
let last = lengths.len() as u64;
        for from in 1..last + 3 {
            let records = Reader::open(file.path(), from, len).unwrap().read(len, u64::MAX).unwrap();
            prop_assert_eq!(records.iter().map(|record| record.seq).collect::<Vec<_>>(), (from..=last).collect::<Vec<_>>());
        }
    }

    #[test]
    fn any_bytes_after_a_journal_cost_none_of_its_events(noise in prop::collection::vec(any::<u8>(), 1..200)) {
        let replayed = replay([sample(), noise].concat().as_slice(), u64::MAX).unwrap();
        prop_assert_eq!((replayed.session.seq(), replayed.len), (4, sample().len() as u64));
    }
}
