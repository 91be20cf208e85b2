//! Finds secrets that have no recognisable format, by what stands before them: `scheme://user:` or `api_key: `.
//!
//! The text may be a program, so a value that reads as a name or an expression is left alone.

use super::assignment::{LOOKBEHIND_BYTES, Lead, Link, MAX_VALUE_BYTES};
use super::names::Secrecy;
use super::values::{could_be_name, is_code, is_qualified_name, is_random, is_stand_in, is_stock, is_words};
use super::{Detection, run_length};

pub(super) const URL_LABEL: &str = "url-password";
pub(super) const ASSIGNMENT_LABEL: &str = "secret-value";

/// The longest user name that is recognised before a password. A stream must remember it, and the `://` before it.
const MAX_NAME_BYTES: usize = LOOKBEHIND_BYTES / 2;
/// The shortest assigned value that is masked. A shorter one is more likely a setting than a key.
const MIN_ASSIGNED_BYTES: usize = 8;
/// The shortest value that is taken for a key where its name or place leaves doubt.
const MIN_KEY_BYTES: usize = 16;
/// A value with one of these words is made up for a test, unless it is random.
const TEST_WORDS: [&str; 8] = ["test", "fake", "dummy", "mock", "example", "sample", "wrong", "invalid"];

/// Detects a secret at the start of `text` by the bytes `before` it, of which `lead` has been read. `complete` says
/// that no more text follows.
pub(super) fn detect(before: &[u8], lead: Option<&Lead>, text: &[u8], complete: bool) -> Detection<'static> {
    match (url_credential(before, text, complete), lead) {
        (Detection::Clear, Some(lead)) => assigned_value(lead, text, complete),
        (detection, _) => detection,
    }
}

/// Returns the label and the value of a URL's password or token, if one starts `text`.
pub(super) fn in_url<'t>(before: &[u8], text: &'t [u8]) -> Option<(&'static str, &'t str)> {
    match url_credential(before, text, true) {
        Detection::Secret { len, label } => Some((label, str::from_utf8(&text[..len]).ok()?)),
        Detection::Clear | Detection::Undecided { .. } => None,
    }
}

fn url_credential(before: &[u8], text: &[u8], complete: bool) -> Detection<'static> {
    match before {
        [.., b':', b'/', b'/'] => url_token(text, complete),
        [user @ .., b':'] => url_password(user, text, complete),
        _ => Detection::Clear,
    }
}

/// Detects a token in the place of a URL's user, as in `https://TOKEN@host` and `https://TOKEN:x-oauth-basic@host`.
fn url_token(text: &[u8], complete: bool) -> Detection<'static> {
    let in_token = |byte: u8| byte.is_ascii_alphanumeric() || b"-_.~%+=".contains(&byte);
    let len = run_length(text, MAX_VALUE_BYTES, in_token);
    if len == text.len() && !complete {
        return Detection::Undecided { harmless: 4 };
    }
    if len < MIN_KEY_BYTES || !str::from_utf8(&text[..len]).is_ok_and(|user| is_random(user) || is_numbered(user)) {
        return Detection::Clear;
    }
    let endings: [&[u8]; 4] = [b"@", b":@", b":x@", b":x-oauth-basic@"];
    if endings.iter().any(|ending| text[len..].starts_with(ending)) {
        Detection::Secret { len, label: URL_LABEL }
    } else if !complete && endings.iter().any(|ending| ending.starts_with(&text[len..])) {
        Detection::Undecided { harmless: 4 }
    } else {
        Detection::Clear
    }
}

fn is_numbered(user: &str) -> bool {
    user.bytes().filter(u8::is_ascii_digit).count() >= 4 && !user.contains(['.', '%'])
}

/// Returns the password of the first URL in `text` that has one.
pub(super) fn password_in(text: &str) -> Option<&str> {
    text.match_indices(':').find_map(|(colon, _)| {
        match url_password(&text.as_bytes()[..colon], &text.as_bytes()[colon + 1..], true) {
            Detection::Secret { len, .. } => text.get(colon + 1..colon + 1 + len),
            Detection::Clear | Detection::Undecided { .. } => None,
        }
    })
}

fn url_password(before: &[u8], text: &[u8], complete: bool) -> Detection<'static> {
    let in_authority = |byte: u8| byte > b' ' && !b"/\"'`<>[]{}\\".contains(&byte);
    let (scheme, user) = split_run(before, |byte| byte != b':' && (in_authority(byte) || b"{}".contains(&byte)));
    if !scheme.ends_with(b"://") {
        return Detection::Clear;
    }
    let len = run_length(text, MAX_VALUE_BYTES, in_authority);
    let port = run_length(text, 5, |byte| byte.is_ascii_digit());
    if len == text.len() && !complete {
        return Detection::Undecided { harmless: port };
    }
    let Some(end) = text[..len].iter().rposition(|&byte| byte == b'@') else { return Detection::Clear };
    let password = &text[..end];
    // In `https://host:8080?to=a@b`, what follows the colon is a port and a query, not a password.
    let is_port = port > 0 && matches!(text[port], b'?' | b'#' | b',');
    if is_port || password == user || is_template(password) || is_stock(password) {
        return Detection::Clear;
    }
    Detection::Secret { len: end, label: URL_LABEL }
}

/// Returns whether `password` only stands for one, as `%s`, `$NAME` and `***` do.
fn is_template(password: &[u8]) -> bool {
    match password {
        [b'%', b's' | b'v'] | [b'%' | b'$', b'(', ..] => true,
        [b'$', name @ ..] => name.iter().all(|&byte| byte.is_ascii_alphanumeric() || byte == b'_'),
        _ => password.iter().all(|byte| b"*.".contains(byte)),
    }
}

fn assigned_value(lead: &Lead, text: &[u8], complete: bool) -> Detection<'static> {
    let Some(value) = lead.value(text, complete) else { return Detection::Undecided { harmless: 0 } };
    let ends_line = matches!(text.get(value.len()), None | Some(b'\r' | b'\n'));
    let is_secret = |value: &str| is_secret_anywhere(lead, value) || (ends_line && is_variable(lead, value));
    if str::from_utf8(value).is_ok_and(is_secret) {
        Detection::Secret { len: value.len(), label: ASSIGNMENT_LABEL }
    } else {
        Detection::Clear
    }
}

/// Returns whether `value` is a secret after `lead`, even if the text is a program or prose.
pub(super) fn is_secret_anywhere(lead: &Lead, value: &str) -> bool {
    let is_bare = lead.quote.is_none();
    if value.len() < MIN_ASSIGNED_BYTES || value.contains([' ', '\\']) || is_words(value) || is_stand_in(value) {
        return false;
    }
    if !value.contains(|letter: char| letter.is_ascii_alphabetic()) || (is_bare && is_code(value)) {
        return false;
    }
    if is_qualified_name(lead.name, value) {
        return false;
    }
    let is_constant = lead.name == lead.name.to_ascii_uppercase();
    if lead.secrecy == Secrecy::Possible || lead.link == Link::Doubtful {
        let is_uuid = value.len() == 36 && value.matches('-').count() == 4 && lead.name.eq_ignore_ascii_case("key");
        let is_key = value.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"-_+/=.~".contains(&byte));
        // In a list, a secret's name is followed by some other name, or by its value.
        let is_sure = is_constant && (!is_bare || lead.link == Link::Equals);
        return is_random(value) && (is_sure || (is_key && !is_uuid && value.len() >= MIN_KEY_BYTES));
    }
    let lower = value.to_ascii_lowercase();
    let is_numbered_word = value.contains(['-', '_']) && value.bytes().filter(u8::is_ascii_digit).count() < 2;
    let is_doubtful = !is_constant && (lead.secrecy == Secrecy::Likely || is_numbered_word);
    let is_name = could_be_name(value) && (value.contains('/') || is_doubtful);
    let is_pattern =
        value.starts_with('^') || !value.contains(|letter: char| letter.is_ascii_digit() || "@!#".contains(letter));
    is_random(value) || !(is_name || is_pattern || TEST_WORDS.iter().any(|word| lower.contains(word)))
}

/// Returns whether a line reads `SOME_PASSWORD=value`, as no program but a shell script writes it.
fn is_variable(lead: &Lead, value: &str) -> bool {
    let is_constant = lead.name == lead.name.to_ascii_uppercase();
    let is_plain = value.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"-_".contains(&byte));
    lead.link == Link::Equals
        && lead.secrecy == Secrecy::Certain
        && is_constant
        && is_plain
        && value.len() >= MIN_ASSIGNED_BYTES
        && value != value.to_ascii_uppercase()
        && !is_stand_in(value)
}

/// Splits `text` before the run of `wanted` bytes that ends it.
fn split_run(text: &[u8], wanted: impl Fn(u8) -> bool) -> (&[u8], &[u8]) {
    let len = text.iter().rev().take(MAX_NAME_BYTES).take_while(|&&byte| wanted(byte)).count();
    text.split_at(text.len() - len)
}
