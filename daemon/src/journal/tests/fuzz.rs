//! Journals that the daemon recorded and that the simulation made, damaged in any way.

use grinta_engine::{Input, Now};
use grinta_fuzz::{Rng, Target};

use super::simulation;
use crate::journal::replay::replay;
use crate::journal::{Record, ReplayError, Replayed, Tail};

const EDITED: &str = include_str!("../../../../tests/fixtures/journals/edited.jsonl");
const COMMAND: &str = include_str!("../../../../tests/fixtures/journals/command.jsonl");

pub fn samples() -> Vec<Vec<u8>> {
    let of_agent = EDITED.replace(r#"{"kind":"own"}"#, r#"{"kind":"agent"}"#);
    let recorded = [EDITED, COMMAND, &of_agent].map(|journal| reseal(journal.as_bytes(), false));
    recorded.into_iter().chain((0..6).map(simulation::journal)).collect()
}

pub fn lines(journal: &[u8]) -> impl Iterator<Item = &[u8]> {
    journal.split_inclusive(|byte| *byte == b'\n')
}

/// Gives each line the checksum of what it now holds and, to `renumber`, the `seq` of its place.
fn reseal(journal: &[u8], renumber: bool) -> Vec<u8> {
    let seal = |(line, seq): (&[u8], u64)| {
        let line = String::from_utf8_lossy(line);
        let Some((body, _)) = line.rsplit_once(r#","crc":"#) else { return line.into_owned() };
        let body = match body.split_once(r#","time_ms":"#) {
            Some((_, rest)) if renumber => format!(r#"{{"v":1,"seq":{seq},"time_ms":{rest}"#),
            _ => body.to_owned(),
        };
        format!("{body},\"crc\":\"{:08x}\"}}\n", crc32fast::hash(body.as_bytes()))
    };
    lines(journal).zip(1..).map(seal).collect::<String>().into_bytes()
}

#[test]
fn damage_costs_no_event_before_it_and_adds_none() {
    let samples = samples();
    Target::new("event journal", samples.clone()).inputs(150).run(|input, _| {
        let shared = |sample: &Vec<u8>| lines(sample).zip(lines(input)).take_while(|(a, b)| a == b).count() as u64;
        let intact = samples.iter().map(shared).max().unwrap();
        match replay(input, u64::MAX) {
            Ok(Replayed { session, len, tail, .. }) => {
                let kept = &input[..len as usize];
                assert!(session.seq() >= intact, "an intact event was lost");
                assert_eq!(session.seq(), lines(kept).count() as u64);
                assert_eq!(tail == Tail::None, kept == input);
                assert!(tail != Tail::Torn || lines(&input[kept.len()..]).count() == 1, "damage was taken for a cut");
                let is_written = |line| samples.iter().any(|sample| lines(sample).any(|written| written == line));
                assert!(lines(kept).skip(intact as usize).all(is_written), "a changed line was believed");
                tail == Tail::None
            }
            Err(ReplayError::Newer) => false,
            Err(error) => {
                assert_eq!(intact, 0, "{error}");
                false
            }
        }
    });
}

#[test]
fn any_events_with_good_checksums_replay_and_the_session_can_go_on() {
    Target::new("event journal, resealed", samples()).inputs(150).run(|input, random| {
        let journal = reseal(input, random.u8(..8) > 0);
        let Ok(replayed) = replay(journal.as_slice(), u64::MAX) else { return false };
        let kept: Vec<_> = lines(&journal[..replayed.len as usize]).collect();
        kept.into_iter().filter(|_| random.u8(..4) == 0).for_each(check_record);
        let is_whole = replayed.tail == Tail::None;
        recover(replayed, random);
        is_whole
    });
}

fn check_record(line: &[u8]) {
    let record = Record::decode(line).unwrap();
    let mut again = Vec::new();
    record.encode(&mut again);
    assert_eq!(Record::peek_seq(&again), Some(record.seq));
    assert_eq!(crate::rpc::event_json(&record)["seq"], record.seq);
    assert_eq!(Record::decode(&again), Ok(record));
}

fn recover(Replayed { mut session, .. }: Replayed, random: &mut Rng) {
    let now = Now { wall: session.summary().updated.clamp(0, 1 << 42), steady: 0 };
    for input in [
        Input::Restarted { held: Default::default(), has_processes: random.bool() },
        Input::Reaped(Ok(Vec::new())),
        Input::Send { text: "go on".into(), expansion: None, pictures: Vec::new(), key: None, preempt: random.bool() },
        Input::Stop,
    ] {
        // It may refuse an input, as any session may.
        let _ = session.decide(input, now);
        session.next_wake(now);
        session.summary();
    }
}

/// The recorded session up to the start of its first edit, with one piece replaced.
fn edited(old: &str, new: &str) -> Replayed {
    let start: String = EDITED.replace(r#""own""#, r#""agent""#).split_inclusive('\n').take(14).collect();
    assert!(start.contains(old));
    replay(reseal(start.replacen(old, new, 1).as_bytes(), false).as_slice(), u64::MAX).unwrap()
}

#[test]
fn a_count_at_the_end_of_its_range_is_damage() {
    for (old, new, kept) in
        [(r#""turn":1"#, r#""turn":4294967295"#, 2), (r#""action":1"#, r#""action":18446744073709551615"#, 6)]
    {
        let replayed = edited(old, new);
        assert_eq!((replayed.session.seq(), replayed.tail), (kept, Tail::Damaged));
    }
}

#[test]
fn the_start_of_a_call_that_an_agent_never_made_does_not_stop_recovery() {
    let replayed = edited(r#""call_started","action":2"#, r#""call_started","action":9"#);
    assert_eq!(replayed.tail, Tail::None);
    recover(replayed, &mut Rng::with_seed(1));
}
