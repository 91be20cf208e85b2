//! Matches text against a pattern in which `*` is any text and `?` any one byte.

use std::borrow::Cow;

/// Returns whether `pattern` matches the whole of `text`.
pub fn matches(pattern: &str, text: &str) -> bool {
    matches_by(pattern, text, |(wanted, byte)| wanted == b'?' || wanted == byte)
}

/// Does what [`matches()`] does, with `agree` to compare a byte of the pattern with one of the text.
fn matches_by(pattern: &str, text: &str, agree: impl Fn((u8, u8)) -> bool) -> bool {
    let pattern = pattern.as_bytes();
    let text = text.as_bytes();
    let mut in_pattern = 0;
    let mut in_text = 0;
    // After a mismatch, the last star takes one more byte and matching starts again from there.
    let mut last_star = None;
    while in_text < text.len() {
        match (pattern.get(in_pattern), last_star) {
            (Some(b'*'), _) => {
                in_pattern += 1;
                last_star = Some((in_pattern, in_text));
            }
            (Some(&byte), _) if agree((byte, text[in_text])) => {
                in_pattern += 1;
                in_text += 1;
            }
            (_, Some((after_star, tried))) => {
                in_pattern = after_star;
                in_text = tried + 1;
                last_star = Some((in_pattern, in_text));
            }
            (_, None) => return false,
        }
    }
    pattern[in_pattern..].iter().all(|&byte| byte == b'*')
}

/// Returns whether a shell would expand `pattern` to the file name `name`.
pub(crate) fn expands_to(pattern: &str, name: &str) -> bool {
    !hides(pattern, name) && matches(&simplified(pattern, name), name)
}

/// Returns whether a shell may expand `pattern` to a file name that `other` matches too.
pub(crate) fn may_share_a_match(pattern: &str, other: &str) -> bool {
    let ours = simplified(pattern, other);
    let theirs = simplified(other, pattern);
    let agree = |(a, b): (u8, u8)| a == b || a == b'?' || b == b'?';
    if hides(pattern, other) {
        return false;
    }
    match (fixed_ends(&ours), fixed_ends(&theirs)) {
        // With a star in each, some name holds both middles, so only the ends can disagree.
        (Some((start, end)), Some((their_start, their_end))) => {
            let starts_agree = start.bytes().zip(their_start.bytes()).all(agree);
            let ends_agree = end.bytes().rev().zip(their_end.bytes().rev()).all(agree);
            starts_agree && ends_agree
        }
        (Some(_), None) => matches_by(&ours, &theirs, agree),
        (None, _) => matches_by(&theirs, &ours, agree),
    }
}

/// Returns what stands before the first star of `pattern` and after its last, or `None` if it has no star.
fn fixed_ends(pattern: &str) -> Option<(&str, &str)> {
    let (start, _) = pattern.split_once('*')?;
    let (_, end) = pattern.rsplit_once('*')?;
    Some((start, end))
}

/// Returns whether `name` is a hidden file that a shell would not expand `pattern` to.
fn hides(pattern: &str, name: &str) -> bool {
    name.starts_with('.') && !pattern.starts_with('.')
}

/// Rewrites a shell's `pattern` for comparison with `other`, byte by byte. The result matches no less than a shell would.
fn simplified<'a>(pattern: &'a str, other: &str) -> Cow<'a, str> {
    let pattern: Cow<str> = match pattern.find('[').and_then(|open| Some((open, open + pattern[open..].rfind(']')?))) {
        Some((open, close)) => format!("{}?*{}", &pattern[..open], &pattern[close + 1..]).into(),
        None => pattern.into(),
    };
    // Depending on the locale, a `?` is one byte or a character of several.
    if other.is_ascii() { pattern } else { pattern.replace('?', "?*").into() }
}

/// Returns whether `word` matches an entry of `list`. Entries are separated by spaces, and may hold `*`.
pub(crate) fn is_listed(list: &str, word: &str) -> bool {
    let has_stars = list.contains('*');
    // Most words are in no list, and one search tells that sooner than a look at each entry.
    (has_stars || list.contains(word))
        && list.split_ascii_whitespace().any(|entry| entry == word || (has_stars && matches(entry, word)))
}
