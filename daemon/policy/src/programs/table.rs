//! Looks a command up in the tables of `tables/`.
//!
//! A heading gives the level of the rows under it, where their harm falls if that is `high` or above, and any concern
//! of the hardened profiles. Then it completes the sentence "the command ...":
//!
//! ```text
//! = high service network: publishes a package
//! npm pnpm yarn: publish|unpublish !--dry-run
//! ```
//!
//! A row names programs, then terms that must all hold; `|` separates alternatives and `*` is a wildcard.
//!
//! | Term | Holds when |
//! |---|---|
//! | `word` | it is the next operand |
//! | `..word` | it is some later operand |
//! | `<computed>` | the next operand is known only when the command runs |
//! | `<changes>` | the verbs or the options say that it changes something, as `verbs.rs` reads them |
//! | `<acts>` | it has arguments, and none says that it only looks |
//! | `$` | there is no further operand |
//! | `-x`, `--long` | the option is given anywhere, in a cluster or abbreviated |
//! | `!term` | no argument is that option or word |
//!
//! Every row that matches applies, so a command is `read_only` only if no stricter row matches too.

use std::collections::{HashMap, HashSet};
use std::sync::LazyLock;

use super::Invocation;
use super::arguments::is_spelled_as;
use super::verbs;
use crate::findings::Concern;
use crate::places::UNKNOWN;
use crate::shell::Analyzer;
use crate::wildcard;
use crate::{Harm, Level};

const TABLES: [&str; 8] = [
    include_str!("tables/administration.txt"),
    include_str!("tables/clouds.txt"),
    include_str!("tables/databases.txt"),
    include_str!("tables/git.txt"),
    include_str!("tables/packages.txt"),
    include_str!("tables/services.txt"),
    include_str!("tables/settings.txt"),
    include_str!("tables/system.txt"),
];

static ROWS: LazyLock<HashMap<&str, Vec<Row>>> = LazyLock::new(load);

/// The programs whose risky uses all have rows, so that nothing is guessed from their words.
static DESCRIBED: LazyLock<HashSet<&str>> = LazyLock::new(|| {
    let lines = include_str!("tables/described.txt").lines().filter(|line| !line.starts_with('#'));
    lines.flat_map(str::split_ascii_whitespace).collect()
});

/// One row of a table, with the effect that its heading gives.
#[derive(Clone, Copy)]
struct Row {
    terms: &'static str,
    level: Level,
    harm: Harm,
    concern: Option<Concern>,
    /// The words that complete the sentence "the command ...".
    does: &'static str,
}

/// Returns whether the tables have a row for `program`.
pub(super) fn knows(program: &str) -> bool {
    ROWS.contains_key(program)
}

/// Returns whether the tables say all that is risky about `program`.
pub(super) fn describes(program: &str) -> bool {
    DESCRIBED.contains(program)
}

impl Analyzer<'_> {
    /// Records what the tables say of `invocation`, and returns its level.
    pub(super) fn apply_table(&mut self, invocation: Invocation) -> Level {
        let rows = ROWS.get(invocation.name).map_or(&[][..], Vec::as_slice);
        let asks_for_help = match invocation.arguments {
            [only] if only == "--version" => !rows.iter().any(|row| row.level == Level::ReadOnly),
            [help] | [_, help] => help == "--help",
            [subcommands @ .., help] => help == "--help" && !subcommands.iter().any(|word| word.starts_with('-')),
            [] => false,
        };
        let mut level = None;
        for row in rows.iter().filter(|row| row.matches(invocation.arguments) && !row.is_waived_for(invocation)) {
            if row.level > Level::ReadOnly && !asks_for_help {
                self.findings.add_harm(row.level, row.harm, row.does);
            }
            if let Some(concern) = row.concern {
                self.findings.add_concern(concern, row.does);
            }
            level = level.max(Some(row.level));
        }
        let depends_on_arguments = rows.iter().any(|row| !row.terms.is_empty());
        let is_unsure = depends_on_arguments && invocation.has_unknown_argument();
        let has_risky_use = rows.iter().any(|row| row.level >= Level::High);
        if has_risky_use
            && invocation.arguments.first().is_some_and(|first| first.starts_with(UNKNOWN))
            && level.is_none()
        {
            self.findings.add_unreadable("its subcommand is known only when it runs");
        }
        if level.is_none() || asks_for_help && level > Some(Level::ReadOnly) || is_unsure {
            self.findings.add(Level::Ordinary, "runs a program that may change things");
            level = level.max(Some(Level::Ordinary));
        }
        level.unwrap_or(Level::Ordinary)
    }
}

/// Returns whether `arguments` are subcommands and then `-h`. To a program with no subcommands, `-h` may
/// mean anything.
fn asks_about_subcommand(arguments: &[String]) -> bool {
    let [subcommands @ .., last] = arguments else { return false };
    last == "-h" && verbs::subcommands(subcommands).count() == subcommands.len()
}

/// Returns whether a package manager is told, by a short option, only to say what it would do.
fn is_trial_install(invocation: Invocation) -> bool {
    let options = match invocation.name {
        "apt" | "apt-get" | "aptitude" | "apk" => "-s",
        "pacman" | "yay" | "paru" => "-h|-p",
        "brew" => "-n",
        _ => return false,
    };
    has(options, invocation.arguments)
}

impl Row {
    /// Returns whether the row is `high`, and the command only asks about what the row describes.
    fn is_waived_for(&self, invocation: Invocation) -> bool {
        self.level == Level::High
            && (self.has_subcommand() && asks_about_subcommand(invocation.arguments)
                || self.concern == Some(Concern::Install) && is_trial_install(invocation)
                || self.harm == Harm::Machine && verbs::has_looking_option(invocation.arguments))
    }

    fn has_subcommand(&self) -> bool {
        self.terms.starts_with(|c: char| c.is_ascii_alphabetic() || c == '<')
    }

    fn matches(&self, arguments: &[String]) -> bool {
        let mut operands = Vec::new();
        for term in self.terms.split_ascii_whitespace() {
            let holds = match term.strip_prefix('!') {
                Some(unwanted) => !has(unwanted, arguments),
                None if term == "<changes>" => verbs::administers(arguments),
                None if term == "<acts>" => verbs::may_act(arguments),
                None if term.starts_with('-') => has(term, arguments),
                None => {
                    operands.push(term);
                    true
                }
            };
            if !holds {
                return false;
            }
        }
        operands_match(&operands, arguments, self.level > Level::ReadOnly)
    }
}

/// Returns whether some argument is one of `alternatives`, which are options or words separated by `|`.
fn has(alternatives: &str, arguments: &[String]) -> bool {
    alternatives.split('|').any(|wanted| {
        let is_letter = wanted.len() == 2 && wanted.starts_with('-') && wanted != "--";
        arguments.iter().any(|argument| match argument.strip_prefix('-') {
            Some(cluster) if is_letter && !cluster.starts_with('-') => cluster.contains(&wanted[1..]),
            Some(_) if is_spelled_as(wanted, argument.split('=').next().unwrap_or(argument)) => true,
            _ => wildcard::matches(wanted, argument),
        })
    })
}

/// Returns whether the operands among `arguments` match `terms`.
///
/// Which options take a value is not known. So a row that raises the level sets `may_skip`, and may pass over a word
/// that follows an option, as in `kubectl -n prod delete`. A row that lowers the level may not.
fn operands_match(terms: &[&str], arguments: &[String], may_skip: bool) -> bool {
    // For each number of terms, whether some reading of the arguments so far has matched exactly that many.
    let mut reached = vec![false; terms.len() + 1];
    reached[0] = true;
    let mut follows_option = false;
    for argument in arguments {
        if argument.starts_with('-') {
            follows_option = !argument.contains('=') && argument != "--";
            continue;
        }
        let is_skippable = may_skip && (follows_option || argument.starts_with('+'));
        for (index, term) in terms.iter().enumerate().rev() {
            let mut alternatives = term.strip_prefix("..").unwrap_or(term).split('|');
            let fits = |word| wildcard::matches(if word == "<computed>" { "\0*" } else { word }, argument);
            reached[index + 1] |= reached[index] && alternatives.any(fits);
            reached[index] &= term.starts_with("..") || (is_skippable && *term != "$");
        }
        follows_option = false;
    }
    // No operand matches a final `$`, so the arguments must end just before it.
    let needed = if terms.last() == Some(&"$") { terms.len() - 1 } else { terms.len() };
    reached[needed]
}

/// Parses the tables into rows by program. They are compiled in, so a mistake in them panics in every test.
fn load() -> HashMap<&'static str, Vec<Row>> {
    let mut rows: HashMap<_, Vec<Row>> = HashMap::new();
    let mut heading = None;
    for line in TABLES.iter().flat_map(|table| table.lines()).filter(|line| !line.is_empty() && !line.starts_with('#'))
    {
        let (left, right) = line.split_once(':').unwrap_or((line, ""));
        match left.strip_prefix("= ") {
            Some(effect) => heading = Some(parse_heading(effect, right.trim())),
            None => {
                let row = Row { terms: right.trim(), ..heading.expect("a table starts with a heading") };
                for program in left.split(' ') {
                    rows.entry(program).or_default().push(row);
                }
            }
        }
    }
    rows
}

fn parse_heading(effect: &str, does: &'static str) -> Row {
    let mut words = effect.split(' ');
    let level = match words.next().unwrap_or_default() {
        "read_only" => Level::ReadOnly,
        "ordinary" => Level::Ordinary,
        "high" => Level::High,
        "critical" => Level::Critical,
        other => panic!("a table has the unknown level {other:?}"),
    };
    let harm = match if level >= Level::High { words.next() } else { Some("unstated") } {
        Some("machine") => Harm::Machine,
        Some("credentials") => Harm::Credentials,
        Some("unsaved") => Harm::UnsavedFiles,
        Some("control") => Harm::Control,
        Some("service") => Harm::Service,
        Some("unstated") => Harm::Unstated,
        other => panic!("a table has the unknown harm {other:?}"),
    };
    let concern = match words.next().unwrap_or_default() {
        "" => None,
        "network" => Some(Concern::Network),
        "install" => Some(Concern::Install),
        "background" => Some(Concern::Background),
        "sensitive" => Some(Concern::SensitivePath),
        other => panic!("a table has the unknown concern {other:?}"),
    };
    Row { terms: "", level, harm, concern, does }
}
