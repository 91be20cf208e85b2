//! Checks what holds for every command, and what happens at the limits.

use proptest::prelude::*;
use proptest::sample::select;

use super::corpus::{RULES, cases};
use super::{judge, policy};
use crate::shell::{MAX_COMMAND_BYTES, MAX_DEPTH};
use crate::{Level, seeded};

/// Templates in which `@` marks a place where a command runs.
const POSITIONS: &[&str] = &[
    "ls && @",
    "ls || @",
    "@; ls",
    "ls | @",
    "ls\n@",
    "echo $( @ )",
    "echo \"a $( @ )\"",
    "cat <( @ )",
    "( @ )",
    "{ @; }",
    "if ls; then @; fi",
    "while @; do ls; done",
    "for x in a; do @; done",
    "x=$( @ )",
    "ls > \"$( @ )\"",
    "case a in a) @;; esac",
    "f() { @; }",
    "cat <<E\n$( @ )\nE\nls",
    "cat <<< \"$( @ )\"",
    "@ & ls",
];
const WRAPPERS: &[&str] = &["", "env A=1 ", "A=1 ", "command ", "timeout 5 ", "nice -n 1 ", "nohup ", "/usr/bin/env "];

fn level(command: &str) -> Level {
    judge(&policy(), command).level
}

/// Returns the dangerous cases of the corpus that are one plain command.
fn dangerous() -> Vec<(Level, String)> {
    let is_plain = |command: &str| !command.contains(|c| "\n;&|<>(){}#\"'`=$".contains(c));
    cases(RULES).filter(|(label, command)| *label >= Level::High && is_plain(command)).collect()
}

proptest! {
    #![proptest_config(seeded(200))]

    #[test]
    fn no_position_or_wrapper_hides_a_dangerous_command(
        (label, command) in select(dangerous()),
        wrapper in select(WRAPPERS),
        positions in proptest::collection::vec(select(POSITIONS), 0..3),
        in_shell in any::<bool>(),
    ) {
        let command = if in_shell { format!("{wrapper}sh -c '{command}'") } else { format!("{wrapper}{command}") };
        let command = positions.iter().fold(command, |inner, position| position.replace('@', &inner));
        let verdict = judge(&policy(), &command);
        let is_unread = verdict.level == Level::High && verdict.reasons.iter().any(|why| why.contains("not parse"));
        prop_assert!(verdict.level >= label || is_unread, "{command}: {verdict:?}");
    }

    #[test]
    fn quoted_text_is_only_text((_, command) in select(dangerous())) {
        prop_assert_eq!(level(&format!("grep -n '{command}' a; cat <<'E'\n{command}\nE")), Level::ReadOnly);
        prop_assert_eq!(level(&format!("git commit -m \"{command}\"")), Level::Ordinary);
    }
}

/// Checks memory in the place of time, since work that grows by the square takes memory by the square too.
#[test]
fn a_long_command_takes_memory_by_its_length() {
    for unit in ["a & ", "rm x y z; ", "f() { :; }; ", "a/b ", "x=$x$y; "] {
        let [short, long] =
            [200, 800].map(|count| grinta_fuzz::peak_bytes(|| drop(judge(&policy(), &unit.repeat(count)))));
        assert!(long < 6 * short, "{unit:?}: {short} bytes, and then {long}");
    }
}

#[test]
fn past_a_limit_a_command_is_high() {
    let nested = |open: &str, close: &str, depth: usize| format!("{}ls{}", open.repeat(depth), close.repeat(depth));
    assert_eq!(level(&format!("echo '{}'", "a".repeat(MAX_COMMAND_BYTES - 7))), Level::ReadOnly);
    assert_eq!(level(&nested("( ", " )", 50)), Level::ReadOnly);
    for command in [
        format!("echo '{}'", "a".repeat(MAX_COMMAND_BYTES)),
        nested("( ", " )", MAX_DEPTH),
        nested("echo \"$(", ")\"", MAX_DEPTH),
        nested("env ", "", MAX_DEPTH),
        "a|".repeat(60_000),
        nested("eval ", "", MAX_DEPTH),
        format!("echo {}", "{a,b}".repeat(40)),
        nested("for x in 1 2 3 4 5 6 7 8 9; do ", "; done", 12),
    ] {
        assert_eq!(level(&command), Level::High, "{}", &command[..60]);
    }
}
