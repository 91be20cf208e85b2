//! The bytes that xterm sends for a named key.

use crate::Error;

pub(super) const ESCAPE: &str = "\x1b";

/// Returns what the key `name` sends. In `application_cursor` mode, programs expect other codes for the arrows.
pub(super) fn encode(name: &str, application_cursor: bool) -> Result<String, Error> {
    let unknown = || {
        Error::failed(format!(
            "there is no key `{name}`; use enter, tab, escape, backspace, delete, space, up, down, left, right, home, \
             end, page_up, page_down, f1 to f12, one character, or ctrl+ or alt+ before a letter"
        ))
    };
    if name.chars().count() == 1 {
        return Ok(name.to_owned());
    }
    let lower = name.to_ascii_lowercase();
    if let Some((modifier, _)) = lower.split_once(['+', '-']) {
        match (modifier, &name[modifier.len() + 1..]) {
            ("ctrl" | "control" | "c", key) => {
                return match key.to_ascii_uppercase().as_bytes() {
                    [byte @ b'@'..=b'_'] => Ok(char::from(byte & 0x1f).to_string()),
                    _ => Err(unknown()),
                };
            }
            ("alt" | "meta" | "m", key) if !key.contains(['+', '-']) => {
                return Ok(format!("{ESCAPE}{}", encode(key, application_cursor)?));
            }
            _ => {}
        }
    }
    let cursor = |letter| format!("{ESCAPE}{}{letter}", if application_cursor { 'O' } else { '[' });
    let numbered = |number: u8| format!("{ESCAPE}[{number}~");
    Ok(match lower.replace(['_', '-', '+'], "").as_str() {
        "enter" | "return" => "\r".to_owned(),
        "tab" => "\t".to_owned(),
        "shifttab" => format!("{ESCAPE}[Z"),
        "escape" | "esc" => ESCAPE.to_owned(),
        "backspace" => "\x7f".to_owned(),
        "space" => " ".to_owned(),
        "up" => cursor('A'),
        "down" => cursor('B'),
        "right" => cursor('C'),
        "left" => cursor('D'),
        "home" => cursor('H'),
        "end" => cursor('F'),
        "insert" => numbered(2),
        "delete" => numbered(3),
        "pageup" => numbered(5),
        "pagedown" => numbered(6),
        other => match other.strip_prefix('f').and_then(|number| number.parse::<u8>().ok()) {
            Some(number @ 1..=4) => format!("{ESCAPE}O{}", char::from(b'O' + number)),
            Some(number @ 5..=12) => numbered([15, 17, 18, 19, 20, 21, 23, 24][usize::from(number - 5)]),
            _ => return Err(unknown()),
        },
    })
}
