//! What an agent writes during one prompt, changed in any way.

use grinta_fuzz::{Rng, Target};
use grinta_policy::{Masker, Secret};

use crate::acp::Acp;
use crate::any_dialect::AnyDialect;
use crate::codex::Codex;
use crate::prompt::Prompt;
use crate::rpc::Message;
use crate::transcript::{Phase, Step, Transcript};

const SECRET: &str = "c0rrect-horse-battery-staple";

/// Feeds `input` to a dialect line by line, and returns whether its prompt was answered.
fn converse(mut dialect: AnyDialect, input: &[u8], masker: &Masker, random: &mut Rng) -> bool {
    let mut transcript = Transcript::new(masker.clone(), 1);
    let mut prompted = false;
    dialect.get().open(&mut transcript);
    for line in input.split_inclusive(|byte| *byte == b'\n') {
        if dialect.get().on_line(line, &mut transcript).is_err() {
            return false;
        }
        if transcript.phase == Phase::Idle && !prompted {
            prompted = true;
            transcript.phase = Phase::Prompted;
            dialect.get().prompt(Prompt { text: "a task".to_owned(), pictures: Vec::new() }, &mut transcript).ok();
        }
        for step in transcript.steps.drain(..) {
            check_step(step);
        }
        // A new daemon may take over after any line.
        if random.u8(..8) == 0 {
            dialect = serde_json::from_str(&serde_json::to_string(&dialect).unwrap()).unwrap();
            transcript = serde_json::from_str(&serde_json::to_string(&transcript).unwrap()).unwrap();
            transcript.masker = masker.clone();
        }
    }
    prompted && transcript.phase == Phase::Idle
}

fn check_step(step: Step) {
    use grinta_engine::agent::Report::{Planned, Said};
    match step {
        Step::Write(message) => {
            let line = message.into_line();
            assert!(line.lines().count() == 1 && Message::parse(line.as_bytes()).is_some(), "{line}");
        }
        Step::Tell(crate::Heard::Text(text) | crate::Heard::Reasoning(text)) => assert!(!text.contains(SECRET)),
        Step::Tell(crate::Heard::Report(report @ (Said(_) | Planned(_)))) => {
            assert!(!format!("{report:?}").contains(SECRET))
        }
        Step::Tell(_) | Step::Hold | Step::Serve { .. } => {}
    }
}

fn fuzz(name: &str, sample: &str, dialect: impl Fn() -> AnyDialect) {
    let masker = Masker::new([Secret::new("KEY", SECRET)]);
    Target::new(name, [sample]).inputs(200).run(|input, random| converse(dialect(), input, &masker, random));
}

#[test]
fn acp() {
    let sample = include_str!("../../../tests/fixtures/agents/acp.jsonl");
    fuzz("ACP lines", sample, || AnyDialect::Acp(Acp::default()));
}

#[test]
fn codex() {
    let sample = include_str!("../../../tests/fixtures/agents/codex.jsonl");
    fuzz("Codex lines", sample, || AnyDialect::Codex(Codex::default()));
}
