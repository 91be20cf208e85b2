//! Rules that name a command.

use crate::programs::spells;
use crate::wildcard::{listed, matches};

/// A longer word after one dash is a name, as in `find -name`.
const CLUSTER_LETTERS: usize = 3;
/// Options that are one and the same to [`PLAIN_PROGRAMS`]. To others `-f` is as often a file.
const SYNONYMS: [&str; 2] = ["-f --force", "-r -R --recursive"];
const PLAIN_PROGRAMS: &str = "rm cp mv chmod chown git";

pub(super) fn covers(pattern: &str, command: &str) -> bool {
    matches(pattern, command) || pattern.strip_suffix(" *").is_some_and(|bare| matches(bare, command))
}

/// The program may be in any directory, its options in any order or cluster, and more arguments may stand between
/// and after the rule's.
pub(super) fn touches(pattern: &str, command: &[String]) -> bool {
    let (mut wanted, mut words) = (pattern.split(' '), command.iter().map(String::as_str));
    let Some((program, path)) = wanted.next().zip(words.next()) else { return false };
    let name = path.rsplit('/').next().unwrap_or(path);
    let arguments = words.clone();
    let is_given = |option: &str| {
        let synonyms = SYNONYMS.into_iter().find(|synonyms| listed(synonyms, option) && listed(PLAIN_PROGRAMS, name));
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

fn gives(word: &str, option: &str) -> bool {
    let in_cluster = || option.len() == 2 && letters(word).is_some_and(|letters| letters.contains(&option[1..]));
    matches(option, word) || spells(option, word.split('=').next().unwrap_or(word)) || in_cluster()
}

/// The short options that a word such as `-rf` or `-i.bak` starts with.
fn letters(word: &str) -> Option<&str> {
    word.strip_prefix('-')?.split(|c: char| !c.is_ascii_alphabetic()).next().filter(|letters| !letters.is_empty())
}
