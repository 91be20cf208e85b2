//! Finds private keys in PEM and OpenPGP armour.
//!
//! The lines of a key reach us quoted, escaped, numbered or prefixed by a diff, so a key is taken to be its header
//! followed by long runs of base64 with short gaps between them. A header alone, as a parser's source has it, is not.

use super::{Detection, run_length};

pub(super) const LABEL: &str = "private-key";

pub(super) const BEGIN: &[u8] = b"-----BEGIN ";
const END: &[u8] = b"-----END ";
const DASHES: &[u8] = b"-----";
const MAX_TITLE_BYTES: usize = 40;
/// The shortest run of base64 that counts as a line of a key. A shorter one is part of a gap.
const MIN_LINE_BYTES: usize = 32;
/// The longest gap between two lines of a key. After a longer one the key is over, even without its `END` line.
const MAX_GAP_BYTES: usize = 256;
/// The most bytes of one key that are masked. A 16,384-bit RSA key has 13 kB.
const MAX_KEY_BYTES: usize = 64 * 1024;

/// Whether a text starts with the `BEGIN` or `END` line of a private key.
enum Marker {
    Absent,
    /// The text ends in what may be the start of such a line.
    Cut,
    /// The text starts with such a line, of this length.
    Len(usize),
}

/// Detects a private key at the start of `text`. `complete` says that no more text follows.
pub(super) fn detect(text: &[u8], complete: bool) -> Detection<'static> {
    let header = match marker(text, BEGIN) {
        Marker::Len(len) => len,
        Marker::Cut if !complete => return Detection::Undecided { harmless: text.len() },
        Marker::Cut | Marker::Absent => return Detection::Clear,
    };
    let undecided = Detection::Undecided { harmless: header };
    let mut at = header;
    let mut body_end = header;
    while at - body_end <= MAX_GAP_BYTES && at < MAX_KEY_BYTES {
        let rest = &text[at..];
        let line = run_length(rest, MAX_KEY_BYTES, |byte| byte.is_ascii_alphanumeric() || b"+/=".contains(&byte));
        if line == rest.len() {
            if !complete {
                return undecided;
            }
            let cut_line = line > 0 && body_end > header && text[body_end..at].trim_ascii().is_empty();
            if cut_line || line >= MIN_LINE_BYTES {
                body_end = text.len();
            }
            break;
        }
        match marker(rest, END) {
            Marker::Len(len) if body_end > header => {
                return Detection::Secret { len: at + len, label: LABEL };
            }
            Marker::Len(_) => return Detection::Clear,
            Marker::Cut if !complete => return undecided,
            Marker::Cut | Marker::Absent => {}
        }
        at += line.max(1);
        if line >= MIN_LINE_BYTES {
            body_end = at;
        }
    }
    if body_end > header { Detection::Secret { len: body_end, label: LABEL } } else { Detection::Clear }
}

/// Reads a line such as `-----BEGIN RSA PRIVATE KEY-----`.
fn marker(text: &[u8], opening: &[u8]) -> Marker {
    let Some(rest) = text.strip_prefix(opening) else {
        return if opening.starts_with(text) { Marker::Cut } else { Marker::Absent };
    };
    let len = run_length(rest, MAX_TITLE_BYTES, |byte| matches!(byte, b'A'..=b'Z' | b'0'..=b'9' | b' '));
    let (title, rest) = rest.split_at(len);
    if rest.starts_with(DASHES) && (title.ends_with(b"PRIVATE KEY") || title.ends_with(b"PRIVATE KEY BLOCK")) {
        Marker::Len(opening.len() + len + DASHES.len())
    } else if rest.len() < DASHES.len() && DASHES.starts_with(rest) {
        Marker::Cut
    } else {
        Marker::Absent
    }
}
