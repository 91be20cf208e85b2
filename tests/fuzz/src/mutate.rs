//! Mutates samples. Changes to bytes test a parser's surface. Changes to whole lines and JSON values keep the input
//! well formed, and so reach the code behind it.

use std::ops::Range;

use fastrand::Rng;
use serde::de::IgnoredAny;

const NUMBERS: &str = "0 1 2 -1 255 65536 33554432 2147483647 2147483648 4294967295 4294967296 9223372036854775807 \
    -9223372036854775808 18446744073709551615 18446744073709551616 0.5 1e308";
const VALUES: &str = r#"null true false 0 "" "x" "é漢😀" "\u0000" "\ud800" [] [null] [[]] {} {"":{}}"#;
const BYTES: [&[u8]; 10] =
    [b"\0", b"\n", b"\r", b"\r\n", b" ", b"\x7f", b"\xff", b"\xff\xff\xff\xff", b"\xef\xbb\xbf", b"\xe6\xbc"];
const MOST_MUTATIONS: usize = 8;

/// Returns one of `samples`, changed at least once.
pub fn mutant(samples: &[Vec<u8>], words: &[&str], random: &mut Rng) -> Vec<u8> {
    let mut input = samples[random.usize(..samples.len())].clone();
    let keeps_form = random.bool();
    let most = random.usize(1..=MOST_MUTATIONS);
    for _ in 0..random.usize(1..=most) {
        let donor = &samples[random.usize(..samples.len())];
        let whole = keeps_form.then(|| change_of_part(&input, donor, random)).flatten();
        let (range, new) = whole.unwrap_or_else(|| change_of_bytes(&input, donor, words, random));
        input.splice(range, new);
    }
    input
}

/// A range of the input to replace, and the bytes to put there.
type Change = (Range<usize>, Vec<u8>);

/// Picks a change to a few bytes. `donor` is another sample to copy from.
fn change_of_bytes(input: &[u8], donor: &[u8], words: &[&str], random: &mut Rng) -> Change {
    let span = span(input, random);
    let at = span.start..span.start;
    match random.u8(..10) {
        0 if !span.is_empty() => (span.start..span.start + 1, vec![input[span.start] ^ 1 << random.u8(..8)]),
        1 if !span.is_empty() => (span.start..span.start + 1, vec![random.u8(..)]),
        2 => (span, Vec::new()),
        3 => (span.start..input.len(), Vec::new()),
        4 => {
            let times = 1 << random.u8(..9);
            (at, input[span].repeat(times))
        }
        5 => (at, donor[self::span(donor, random)].to_vec()),
        6.. if !words.is_empty() && random.u8(..4) > 0 => (at, words[random.usize(..words.len())].into()),
        _ => (if random.bool() { span } else { at }, BYTES[random.usize(..BYTES.len())].into()),
    }
}

/// Picks a change to a whole line, number or JSON value. Returns `None` if the chosen line has no such part.
fn change_of_part(input: &[u8], donor: &[u8], random: &mut Rng) -> Option<Change> {
    let line = line(input, random);
    let at = line.start..line.start;
    Some(match random.u8(..9) {
        0 => (line, Vec::new()),
        1 => (at, input[self::line(input, random)].to_vec()),
        2 => (at, donor[self::line(donor, random)].to_vec()),
        3..6 => (number(input, line, random)?, pick(NUMBERS, random)),
        6 | 7 => (value(input, line, random)?, pick(VALUES, random)),
        _ => (value(input, line, random)?, donor[value(donor, self::line(donor, random), random)?].to_vec()),
    })
}

fn pick(list: &str, random: &mut Rng) -> Vec<u8> {
    let all: Vec<&str> = list.split(' ').collect();
    all[random.usize(..all.len())].into()
}

/// Picks a line of `text`, with its newline. A long line is no likelier than a short one.
fn line(text: &[u8], random: &mut Rng) -> Range<usize> {
    let mut end = 0;
    let lines = text.split_inclusive(|byte| *byte == b'\n').map(|line| {
        end += line.len();
        end - line.len()..end
    });
    random.choice(lines.collect::<Vec<_>>()).unwrap_or(0..0)
}

/// Picks a short range of `text`.
fn span(text: &[u8], random: &mut Rng) -> Range<usize> {
    let line = line(text, random);
    let start = random.usize(line.start..=line.end);
    let longest = 1 << random.u8(..6);
    start..text.len().min(start + random.usize(1..=longest))
}

/// Picks a number that follows a colon in `line`.
fn number(text: &[u8], line: Range<usize>, random: &mut Rng) -> Option<Range<usize>> {
    let follows_colon = |at: &usize| text[*at].is_ascii_digit() && text[..*at].trim_ascii_end().ends_with(b":");
    let start = random.choice(line.filter(follows_colon).collect::<Vec<_>>())?;
    Some(start..start + text[start..].iter().take_while(|byte| byte.is_ascii_digit()).count())
}

/// Picks the value of a member of a JSON object that starts in `line`.
fn value(text: &[u8], line: Range<usize>, random: &mut Rng) -> Option<Range<usize>> {
    let start = random.choice(line.filter(|at| text[..*at].ends_with(b"\":")).collect::<Vec<_>>())?;
    let mut values = serde_json::Deserializer::from_slice(&text[start..]).into_iter::<IgnoredAny>();
    values.next()?.ok()?;
    Some(start..start + values.byte_offset())
}
