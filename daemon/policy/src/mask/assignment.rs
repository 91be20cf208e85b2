//! Reads `name = value` in the ways that settings, headers and command lines write it.
//!
//! Output reaches the masker in pieces, numbered, or with a file's name before each line. So no format is parsed from
//! its top: the name is read backwards from where a value may start.

use super::names::{Secrecy, has, secrecy};
use super::run_length;

/// The most bytes before a value that are read for its name. A stream remembers as many.
pub(super) const LOOKBEHIND_BYTES: usize = 256;
/// The longest value that is read. A longer one is masked up to this length.
pub(super) const MAX_VALUE_BYTES: usize = 8192;

/// What stands between a name and its value.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Link {
    /// `NAME=value`, with no space.
    Equals,
    /// `name = value`, `name: value` or `name => value`.
    Spaced,
    /// `name:value`, which is also how `grep` names a file, or `"name", "value"`, which may be any list.
    Doubtful,
    /// `--name value`, `Bearer value`, or netrc's `password value`.
    Word,
    /// `<name>value`.
    Tag,
}

/// The text that leads up to a value with a secret's name.
#[derive(Clone, Copy, Debug)]
pub(super) struct Lead<'a> {
    pub name: &'a str,
    pub secrecy: Secrecy,
    pub link: Link,
    /// The quote that opens the value.
    pub quote: Option<u8>,
    /// The text before the name.
    pub ahead: &'a [u8],
}

/// Returns whether the byte before `at` is one that a value can follow.
pub(super) fn may_start(text: &[u8], at: usize) -> bool {
    let follows_sign = match text[..at] {
        [.., b':', b'-'] | [.., b':', b'/', b'/'] => true,
        [.., last] => matches!(last, b':' | b'=' | b'"' | b'\'' | b' ' | b'\t' | b'>'),
        [] => false,
    };
    follows_sign && text[at] > b' '
}

impl<'a> Lead<'a> {
    /// Reads the end of `before`, and returns `None` unless a secret's name leads up to the byte `first`.
    pub fn ending(before: &'a [u8], first: u8) -> Option<Self> {
        let before = &before[before.len().saturating_sub(LOOKBEHIND_BYTES)..];
        let (unquoted, quote) = without_quote(before);
        if quote.is_none() && matches!(first, b'"' | b'\'' | b'=' | b'>' | b'-' | b'\\') {
            return None;
        }
        let linked = without_blanks(unquoted);
        let is_spaced = linked.len() < unquoted.len();
        let (named, link) = match linked {
            [.., b'=' | b'!' | b'<' | b'>' | b'+', b'='] | [.., b':', b':'] => return None,
            [named @ .., b'=', b'>'] | [named @ .., b':' | b'?', b'='] => (named, Link::Spaced),
            [named @ .., b':', b'-'] if !is_spaced => (named, Link::Equals),
            [named @ .., b'='] if is_spaced || named.ends_with(b" ") => (named, Link::Spaced),
            [named @ .., b'='] => (named, Link::Equals),
            [named @ .., b':'] if is_spaced || quote.is_some() => (named, Link::Spaced),
            [named @ .., b':'] => (named, Link::Doubtful),
            [named @ .., b'>'] if !is_spaced => (named, Link::Tag),
            _ if quote.is_some() && linked.trim_ascii_end().ends_with(b",") => {
                let named = linked.trim_ascii_end();
                (&named[..named.len() - 1], Link::Doubtful)
            }
            _ if is_spaced => return Self::after_word(linked, quote),
            _ => return None,
        };

        let named = without_blanks(named);
        let (ahead, name) = split_name(without_quote(named.strip_suffix(b"]").unwrap_or(named)).0);
        let flag = without_blanks(without_quote(ahead).0);
        if link == Link::Doubtful && (flag.ends_with(b" -u") || flag.ends_with(b" --user")) {
            // This is curl's `-u name:password`.
            return Some(Self { name: "password", secrecy: Secrecy::Likely, link: Link::Word, quote, ahead });
        }
        // The parts of an ARN are names, though one of them may be `secret`.
        let word = ahead.rsplit(|byte| b" \t\n\"'=".contains(byte)).next().unwrap_or_default();
        if word.starts_with(b"arn:") && link == Link::Doubtful {
            return None;
        }
        // This is PHP's `define('NAME', 'value')`, and no list.
        let link = if link == Link::Doubtful && flag.ends_with(b"define(") { Link::Spaced } else { link };
        // Test runners print `PASS: name`.
        if (link == Link::Tag && !ahead.ends_with(b"<")) || (name == "PASS" && link != Link::Equals) {
            return None;
        }
        if matches!(name, "value" | "Value" | "default" | "ParameterValue") {
            let (ahead, name) = name_of_entry(ahead);
            return Some(Self { name, secrecy: secrecy(name)?, link, quote, ahead });
        }
        let link = if link == Link::Doubtful && name.starts_with("--") { Link::Word } else { link };
        Some(Self { name: name.trim_start_matches('-'), secrecy: secrecy(name)?, link, quote, ahead })
    }

    /// Reads a name that only a space sets apart from its value.
    fn after_word(before: &'a [u8], quote: Option<u8>) -> Option<Self> {
        let (ahead, name) = split_name(without_quote(before).0);
        let earlier = without_blanks(ahead);
        let follows_header = matches!(earlier.last(), Some(b':' | b'=' | b'"' | b'\''));
        let header = || Self::ending(ahead, b'B').filter(|header| header.link != Link::Word);
        let (name, secrecy) = if follows_header && has("Bearer Basic Token ApiKey Bot", name) {
            header().map_or((name, Secrecy::Possible), |header| (header.name, Secrecy::Likely))
        } else if name == "Bearer" {
            (name, Secrecy::Possible)
        } else if name == "password" && follows_login(ahead) {
            (name, Secrecy::Certain)
        } else if name.starts_with("--") || earlier.ends_with(b"ENV") {
            (name.trim_start_matches('-'), secrecy(name)?)
        } else if matches!(earlier.last(), None | Some(b'\n' | b':' | b'0'..=b'9')) || name == "PASSWORD" {
            // The first word of a line, as in `requirepass value`. It may as well start a sentence.
            (name, secrecy(name).filter(|secrecy| *secrecy == Secrecy::Certain && name != "PASS")?.min(Secrecy::Likely))
        } else {
            return None;
        };
        Some(Self { name, secrecy, link: Link::Word, quote, ahead })
    }

    /// Returns the value that starts `text`, or `None` if it may go on in text that is yet to come.
    pub fn value<'t>(&self, text: &'t [u8], complete: bool) -> Option<&'t [u8]> {
        let len = match self.quote {
            Some(quote) => quoted_length(text, quote),
            None => run_length(text, MAX_VALUE_BYTES, |byte| byte > b' ' && !self.ends_bare_value(byte)),
        };
        if len >= text.len() && !complete {
            return None;
        }
        let mut value = &text[..len.min(text.len())];
        match self.quote {
            // The quote closed something else, as in `input("Password: ")`.
            Some(quote) if len < MAX_VALUE_BYTES && text.get(len).is_some_and(|end| ![quote, b'\\'].contains(end)) => {
                value = &[];
            }
            Some(_) => {}
            None => {
                while let [rest @ .., b',' | b';' | b')' | b'}' | b']'] = value {
                    value = rest;
                }
            }
        }
        Some(value)
    }

    fn ends_bare_value(&self, byte: u8) -> bool {
        match byte {
            b'"' | b'\'' | b'`' | b'\\' => true,
            b'<' => self.link == Link::Tag,
            b'&' => self.link == Link::Equals && matches!(self.ahead.last(), Some(b'?' | b'&')),
            b';' => self.link == Link::Equals && self.ahead.trim_ascii_end().ends_with(b";"),
            _ => false,
        }
    }
}

/// Returns the length of a quoted value up to its closing quote, which may itself be escaped, or the end of its line.
fn quoted_length(text: &[u8], quote: u8) -> usize {
    let mut at = 0;
    while at < text.len().min(MAX_VALUE_BYTES) && text[at] != quote && text[at] >= b' ' {
        if text[at] == b'\\' && quote == b'"' {
            match text.get(at + 1..at + 3) {
                None => return text.len(),
                Some([b'"', b',' | b'}' | b'\\' | b'"']) => break,
                Some(_) => at += 1,
            }
        }
        at += 1;
    }
    at
}

/// Finds the name that a field called `value` belongs to, as in `name: DB_PASSWORD` on the line before, or in
/// Terraform's `"db_password": {`.
fn name_of_entry(mut before: &[u8]) -> (&[u8], &str) {
    // `grep` and `cat -n` put a file's name or a number before each line.
    if let Some(end) = before.iter().rposition(|&byte| byte == b'\n')
        && !before[end..].iter().any(|byte| b"={,".contains(byte))
    {
        before = &before[..end];
    }
    let gap = before.iter().rev().take_while(|byte| b" \t\r\n\"',:{\\".contains(byte)).count();
    split_name(&before[..before.len() - gap])
}

/// Returns whether `before` ends in netrc's `login NAME`.
fn follows_login(before: &[u8]) -> bool {
    let mut words = before.rsplit(u8::is_ascii_whitespace).filter(|word| !word.is_empty());
    words.nth(1).and_then(|word| str::from_utf8(word).ok()).is_some_and(|word| has("login machine", word))
}

/// Splits `text` before the name that ends it.
fn split_name(text: &[u8]) -> (&[u8], &str) {
    let len = text.iter().rev().take_while(|&&byte| byte.is_ascii_alphanumeric() || matches!(byte, b'_' | b'-' | b'.'));
    let (ahead, name) = text.split_at(text.len() - len.count());
    (ahead, str::from_utf8(name).unwrap_or_default())
}

fn without_quote(text: &[u8]) -> (&[u8], Option<u8>) {
    match text {
        [rest @ .., b'\\', quote @ b'"'] | [rest @ .., quote @ (b'"' | b'\'')] => (rest, Some(*quote)),
        _ => (text, None),
    }
}

fn without_blanks(mut text: &[u8]) -> &[u8] {
    while let [rest @ .., b' ' | b'\t'] = text {
        text = rest;
    }
    text
}
