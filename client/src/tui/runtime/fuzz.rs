//! What terminals send, changed in any way and cut into any reads.

use grinta_fuzz::{Target, chunks};

use super::decoder::Decoder;
use crate::tui::key::Key;
use crate::tui::message::Input;

const SAMPLES: [&str; 4] = [
    "hé漢😀\r\t\x7f\x03\x1b\r\x1bb",
    "\x1b[A\x1bOP\x1b[1;5C\x1b[3~\x1b[5;2~\x1b[Z\x1b[13;2u\x1b[97:65;6:1u\x1b[[A",
    "\x1b[<64;10;5M\x1b[<0;1;1m\x1b[M`!!\x1b[96;3;4M\x1b[I\x1b[O\x1b[24;80R\x1b[?1u\x1b[?62;4c",
    "\x1b[200~y\r\n漢\x1b[A\ry\x1b[201~",
];
const WORDS: &str = "\x1b \x1b[ \x1bO \x1b[< \x1b[M \x1b[200~ \x1b[201~ ; : ~ u M 0 1 65536";

/// Decodes some reads and then a dot. Bursts become plain keys, since which keys make a burst rightly depends on the
/// reads.
fn decode(reads: &[&[u8]]) -> Vec<Input> {
    let mut decoder = Decoder::default();
    let inputs = reads.iter().copied().chain([&b"."[..]]).flat_map(|read| decoder.feed(read));
    inputs.map(|input| if let Input::Burst(key) = input { Input::Key(key) } else { input }).collect()
}

#[test]
fn input_is_the_same_however_it_arrives_and_the_keyboard_never_stays_dead() {
    // Each byte may become an `Input`, and the checks hold two lists of them.
    Target::new("terminal input", SAMPLES).words(WORDS).inputs(1500).may_allocate(8 << 20).run(|input, random| {
        let whole = decode(&[input]);
        let dot = Input::Key(Key::Char('.'));
        assert_eq!(decode(&chunks(input, random)), whole);
        assert!(!whole.iter().any(|input| matches!(input, Input::Paste(text) if text.contains('\r'))));
        assert_eq!(decode(&[input, b"\x1b[201~"]).last(), Some(&dot));
        whole.last() == Some(&dot)
    });
}

#[test]
fn a_wheel_that_turns_at_row_zero_still_scrolls() {
    assert_eq!(decode(&[b"\x1b[<64;1;0M"])[0], Input::Key(Key::WheelUp));
}
