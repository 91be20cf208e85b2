//! Cuts text to size, always between characters.
//!
//! Mask text before it is cut: the masker does not recognise half a secret.

use std::borrow::Cow;

/// The mark that shows where text was cut.
const ELLIPSIS: &str = "…";

/// Returns the longest start of `text` that has at most `bytes` bytes.
pub fn prefix(text: &str, bytes: usize) -> &str {
    &text[..text.floor_char_boundary(bytes)]
}

/// Returns the longest end of `text` that has at most `bytes` bytes.
pub fn suffix(text: &str, bytes: usize) -> &str {
    &text[text.ceil_char_boundary(text.len().saturating_sub(bytes))..]
}

/// Returns the first `count` characters of `text`, or all of it if it has fewer.
pub fn first_chars(text: &str, count: usize) -> &str {
    text.char_indices().nth(count).map_or(text, |(end, _)| &text[..end])
}

/// Returns `text` if it fits in `bytes`, and otherwise its [`prefix`] followed by an ellipsis.
pub fn head(text: &str, bytes: usize) -> Cow<'_, str> {
    if text.len() <= bytes {
        return text.into();
    }
    [prefix(text, bytes), ELLIPSIS].concat().into()
}

/// Returns `text` if it fits in `bytes`, and otherwise an ellipsis followed by its [`suffix`].
pub fn tail(text: &str, bytes: usize) -> Cow<'_, str> {
    if text.len() <= bytes {
        return text.into();
    }
    [ELLIPSIS, suffix(text, bytes)].concat().into()
}

/// Returns `text` if it fits in `bytes`, and otherwise its start and its end with `gap` between them.
/// The gap counts towards `bytes`.
pub fn both_ends<'a>(text: &'a str, bytes: usize, gap: &str) -> Cow<'a, str> {
    if text.len() <= bytes {
        return text.into();
    }
    let half = bytes.saturating_sub(gap.len()) / 2;
    [prefix(text, half), gap, suffix(text, half)].concat().into()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_cut_never_splits_a_character() {
        let text = "a語b語c";
        assert_eq!([prefix(text, 3), suffix(text, 3), first_chars(text, 2)], ["a", "c", "a語"]);
        assert_eq!([head(text, 4), tail(text, 4), both_ends(text, 8, "..")], ["a語…", "…語c", "a..c"]);
    }

    #[test]
    fn text_that_fits_is_unchanged() {
        assert_eq!([prefix("abc", 9), suffix("abc", 9), first_chars("abc", 3)], ["abc"; 3]);
        assert_eq!([head("abc", 3), tail("abc", 3), both_ends("abc", 3, "..")], ["abc"; 3]);
    }
}
