//! Matches text against a pattern in which `*` is any text and `?` any one byte.

use std::borrow::Cow;

pub(crate) fn matches(pattern: &str, text: &str) -> bool {
    matches_by(pattern, text, |(wanted, byte)| wanted == b'?' || wanted == byte)
}

fn matches_by(pattern: &str, text: &str, agree: impl Fn((u8, u8)) -> bool) -> bool {
    let (pattern, text) = (pattern.as_bytes(), text.as_bytes());
    let (mut p, mut t, mut last_star) = (0, 0, None);
    while t < text.len() {
        match (pattern.get(p), last_star) {
            (Some(b'*'), _) => {
                p += 1;
                last_star = Some((p, t));
            }
            (Some(&byte), _) if agree((byte, text[t])) => (p, t) = (p + 1, t + 1),
            (_, Some((after_star, tried))) => {
                (p, t) = (after_star, tried + 1);
                last_star = Some((p, t));
            }
            (_, None) => return false,
        }
    }
    pattern[p..].iter().all(|&byte| byte == b'*')
}

/// Whether a shell would expand `pattern` to the file name `name`.
pub(crate) fn expands_to(pattern: &str, name: &str) -> bool {
    !hides(pattern, name) && matches(&without_brackets(pattern), name)
}

/// Whether a shell may expand `pattern` to a file name that `other` matches too.
pub(crate) fn may_meet(pattern: &str, other: &str) -> bool {
    let (ours, theirs) = (without_brackets(pattern), without_brackets(other));
    let agree = |(a, b): (u8, u8)| a == b || a == b'?' || b == b'?';
    match (ours.split_once('*').zip(ours.rsplit_once('*')), theirs.split_once('*').zip(theirs.rsplit_once('*'))) {
        _ if hides(pattern, other) => false,
        // With a star in each, some name holds both middles, so only the ends can disagree.
        (Some(((start, _), (_, end))), Some(((their_start, _), (_, their_end)))) => {
            start.bytes().zip(their_start.bytes()).chain(end.bytes().rev().zip(their_end.bytes().rev())).all(agree)
        }
        (Some(_), None) => matches_by(&ours, &theirs, agree),
        (None, _) => matches_by(&theirs, &ours, agree),
    }
}

/// A shell's wildcards pass over hidden files.
fn hides(pattern: &str, name: &str) -> bool {
    name.starts_with('.') && !pattern.starts_with('.')
}

/// A bracket is taken to match anything.
fn without_brackets(pattern: &str) -> Cow<'_, str> {
    match pattern.find('[').and_then(|open| Some((open, open + pattern[open..].rfind(']')?))) {
        Some((open, close)) => format!("{}?*{}", &pattern[..open], &pattern[close + 1..]).into(),
        None => pattern.into(),
    }
}

/// Whether `word` is in a list separated by spaces.
pub(crate) fn listed(list: &str, word: &str) -> bool {
    let has_stars = list.contains('*');
    // Most words are in no list, and one search tells that sooner than a look at each entry.
    (has_stars || list.contains(word))
        && list.split_ascii_whitespace().any(|entry| entry == word || (has_stars && matches(entry, word)))
}
