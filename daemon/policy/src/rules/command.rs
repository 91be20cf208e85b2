//! Matches commands against the rules that name one.

use std::borrow::Cow;

use super::EXACTLY;
use crate::places::last_name;
use crate::programs::is_spelled_as;
use crate::wildcard::{is_listed, matches};

/// The most letters after one dash that are read as a cluster of options. A longer word is one name, as in `find
/// -name`.
const CLUSTER_LETTERS: usize = 3;
/// The groups of options that mean the same to [`PLAIN_PROGRAMS`]. To other programs `-f` is as often a file.
const SYNONYMS: [&str; 2] = ["-f --force", "-r -R --recursive"];
/// The programs for which [`SYNONYMS`] hold.
const PLAIN_PROGRAMS: &str = "rm cp mv chmod chown git";

/// Returns whether `pattern` matches the whole of `command`. A final ` *` also matches no arguments.
pub(super) fn covers(pattern: &str, command: &str) -> bool {
    let pattern = pattern.strip_suffix(EXACTLY).unwrap_or(pattern);
    matches(pattern, command) || pattern.strip_suffix(" *").is_some_and(|bare| matches(bare, command))
}

/// Returns whether `pattern` loosely matches `command`. The program may be in any directory, its options in any order
/// or cluster, and more arguments may stand between and after the rule's.
pub(super) fn may_match(pattern: &str, command: &[Cow<str>]) -> bool {
    if let Some(whole) = pattern.strip_suffix(EXACTLY) {
        return whole.split(' ').count() == command.len() && may_match(whole, command);
    }
    let mut wanted = pattern.split(' ');
    let mut words = command.iter().map(|word| &**word);
    let Some((program, path)) = wanted.next().zip(words.next()) else { return false };
    let name = last_name(path);
    let arguments = words.clone();
    let is_given = |option: &str| {
        let synonyms =
            SYNONYMS.into_iter().find(|synonyms| is_listed(synonyms, option) && is_listed(PLAIN_PROGRAMS, name));
        synonyms.unwrap_or(option).split(' ').any(|option| arguments.clone().any(|word| gives(word, option)))
    };
    (matches(program, path) || matches(program, name))
        && wanted.all(|part| {
            match letters(part).filter(|letters| letters.len() <= CLUSTER_LETTERS && letters.len() + 1 == part.len()) {
                Some(letters) => letters.chars().all(|letter| is_given(&format!("-{letter}"))),
                None if part.starts_with('-') => is_given(part),
                None => part == "*" || words.any(|word| matches(part, word)),
            }
        })
}

/// Returns whether `word` gives `option`: in full, abbreviated or in a cluster.
fn gives(word: &str, option: &str) -> bool {
    let in_cluster = || option.len() == 2 && letters(word).is_some_and(|letters| letters.contains(&option[1..]));
    matches(option, word) || is_spelled_as(option, word.split('=').next().unwrap_or(word)) || in_cluster()
}

/// Returns the short options that a word such as `-rf` or `-i.bak` starts with.
fn letters(word: &str) -> Option<&str> {
    word.strip_prefix('-')?.split(|c: char| !c.is_ascii_alphabetic()).next().filter(|letters| !letters.is_empty())
}
