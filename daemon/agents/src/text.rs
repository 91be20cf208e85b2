//! Diffs and command lines as text. Mask text before it is cut, since a cut can hide a secret from the masker.

use std::time::Duration;

use grinta_policy::Masker;
use similar::TextDiff;

/// How long a diff may take. Past this it is still right, but no longer the shortest.
const MINIMAL_DIFF_TIME: Duration = Duration::from_millis(200);

/// Returns a masked, unified diff. `None` stands for a file that does not exist.
pub(crate) fn diff(path: &str, before: Option<&str>, after: Option<&str>, masker: &Masker) -> String {
    let [old, new] = [before, after].map(|text| masker.mask(text.unwrap_or_default()));
    let [old_name, new_name] = [before, after].map(|text| if text.is_some() { path } else { "/dev/null" });
    let diff = TextDiff::configure().timeout(MINIMAL_DIFF_TIME).diff_lines(old.as_ref(), new.as_ref());
    diff.unified_diff().missing_newline_hint(false).header(old_name, new_name).to_string()
}

/// Quotes words so that a shell would read them back as they are.
pub(crate) fn command_line(words: &[String]) -> String {
    shlex::Quoter::new().allow_nul(true).join(words.iter().map(String::as_str)).expect("only NUL cannot be quoted")
}

/// Returns `name` with an underscore for each character that a model's API does not take in the name of a tool.
pub(crate) fn identifier(name: &str) -> String {
    name.replace(|character: char| !character.is_ascii_alphanumeric() && character != '-', "_")
}
