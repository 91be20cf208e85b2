//! Bounded text. Mask it before it comes here, since a cut can hide a secret from the masker.

use std::time::Duration;

use grinta_policy::Masker;
use similar::TextDiff;

/// A longer diff is cut.
pub(crate) const DIFF_BYTES: usize = 64 << 10;
/// Past this, a diff is still right but no longer the shortest.
const MINIMAL_DIFF_TIME: Duration = Duration::from_millis(200);

pub(crate) fn head(text: &str, bytes: usize) -> String {
    match text.len() <= bytes {
        true => text.to_owned(),
        false => format!("{}…", &text[..text.floor_char_boundary(bytes)]),
    }
}

pub(crate) fn tail(text: &str, bytes: usize) -> String {
    match text.len() <= bytes {
        true => text.to_owned(),
        false => format!("…{}", &text[text.ceil_char_boundary(text.len() - bytes)..]),
    }
}

/// Drops the start of `text` so that at most `bytes` are left, and says whether anything was dropped.
pub(crate) fn keep_tail(text: &mut String, bytes: usize) -> bool {
    let cut = text.ceil_char_boundary(text.len().saturating_sub(bytes));
    text.drain(..cut);
    cut > 0
}

/// A unified diff. `None` stands for a file that does not exist.
pub(crate) fn diff(path: &str, before: Option<&str>, after: Option<&str>, masker: &Masker) -> String {
    let [old, new] = [before, after].map(|text| masker.mask(text.unwrap_or_default()));
    let [old_name, new_name] = [before, after].map(|text| if text.is_some() { path } else { "/dev/null" });
    let diff = TextDiff::configure().timeout(MINIMAL_DIFF_TIME).diff_lines(old.as_ref(), new.as_ref());
    diff.unified_diff().missing_newline_hint(false).header(old_name, new_name).to_string()
}

pub(crate) fn command_line(words: &[String]) -> String {
    shlex::Quoter::new().allow_nul(true).join(words.iter().map(String::as_str)).expect("only NUL cannot be quoted")
}
