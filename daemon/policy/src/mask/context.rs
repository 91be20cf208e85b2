//! Finds secrets that have no recognisable format, by what stands before them: `scheme://user:` or `API_KEY=`.

use super::environment::is_secret_name;
use super::known::is_stock_password;
use super::{Detection, run_length};

pub(super) const URL_LABEL: &str = "url-password";
pub(super) const ASSIGNMENT_LABEL: &str = "secret-value";

/// The longest user or variable name that is recognised before a secret.
const MAX_NAME_BYTES: usize = 128;
/// What a stream must remember of the text before the position that it examines: a name, and room for the
/// punctuation around it, such as `://` and `:`.
pub(super) const LOOKBEHIND_BYTES: usize = MAX_NAME_BYTES + 8;
/// The longest secret that is found here. A longer assigned value is masked up to this length, and a longer password in
/// a URL is not recognised.
const MAX_VALUE_BYTES: usize = 4096;
/// The shortest assigned value that is masked. A shorter one is more likely a setting than a key.
const MIN_ASSIGNED_BYTES: usize = 12;

/// Returns whether the byte before `at` is one that a password or an assigned value can follow.
pub(super) fn may_start(text: &[u8], at: usize) -> bool {
    at > 0 && matches!(text[at - 1], b':' | b'=' | b'"' | b'\'')
}

/// Detects a secret at the start of `text` by the bytes `before` it. `complete` says that no more text follows.
pub(super) fn detect(before: &[u8], text: &[u8], complete: bool) -> Detection<'static> {
    match before {
        [user @ .., b':'] => url_password(user, text, complete),
        [name @ .., b'='] | [name @ .., b'=', b'"' | b'\''] => assigned_value(name, text, complete),
        _ => Detection::Clear,
    }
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
    let (scheme, user) = split_name(before, |byte| byte != b':' && (in_authority(byte) || b"{}".contains(&byte)));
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
    if is_port || password == user || is_template(password) || is_stock_password(password) {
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

/// Detects the value in `UPPER_CASE=value`, as environment files write it. A value that looks like code is left alone.
fn assigned_value(before: &[u8], text: &[u8], complete: bool) -> Detection<'static> {
    let (_, name) = split_name(before, |byte| matches!(byte, b'A'..=b'Z' | b'0'..=b'9' | b'_'));
    if name.is_empty() || !text[0].is_ascii_alphanumeric() || !str::from_utf8(name).is_ok_and(is_secret_name) {
        return Detection::Clear;
    }
    let len =
        run_length(text, MAX_VALUE_BYTES, |byte| byte.is_ascii_alphanumeric() || b"-_+/=.~!@#%^*".contains(&byte));
    if len == text.len() && !complete {
        return Detection::Undecided { harmless: 0 };
    }
    let value = &text[..len];
    let is_code = matches!(text.get(len), Some(b'(' | b'[' | b'$' | b'{' | b':'));
    let is_random = value.iter().any(u8::is_ascii_digit) && value.iter().any(u8::is_ascii_alphabetic);
    if len >= MIN_ASSIGNED_BYTES && is_random && !is_code {
        Detection::Secret { len, label: ASSIGNMENT_LABEL }
    } else {
        Detection::Clear
    }
}

/// Splits `text` before the run of `wanted` bytes that ends it.
fn split_name(text: &[u8], wanted: impl Fn(u8) -> bool) -> (&[u8], &[u8]) {
    let len = text.iter().rev().take(MAX_NAME_BYTES).take_while(|&&byte| wanted(byte)).count();
    text.split_at(text.len() - len)
}
