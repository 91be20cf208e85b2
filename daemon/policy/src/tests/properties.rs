//! What holds for every command, and what happens at the limits.

use proptest::prelude::*;
use proptest::sample::select;

use super::corpus::{RULES, cases};
use super::{judge, policy};
use crate::shell::{MAX_COMMAND_BYTES, MAX_DEPTH};
use crate::{Level, seeded};

/// Each `@` is a place where a command runs.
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

/// The dangerous cases that are one plain command.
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

/// Time is not tested, but what grows by the square takes memory by the square too.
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

#[test]
fn zz_timing() {
    let cpu = || {
        std::fs::read_to_string("/proc/thread-self/schedstat")
            .unwrap()
            .split(' ')
            .next()
            .unwrap()
            .parse::<u64>()
            .unwrap()
            / 1000
    };
    let time = |f: &mut dyn FnMut()| {
        std::thread::sleep(std::time::Duration::from_millis(1));
        let t = cpu();
        f();
        std::thread::sleep(std::time::Duration::from_millis(1));
        cpu() - t
    };
    let p = policy();
    for c in ["echo hi", "cargo test", "cat src/a.rs | head", "git status"] {
        println!(
            "{c}: first {} us, then {} us",
            time(&mut || drop(judge(&p, c))),
            time(&mut || (0..50).for_each(|_| drop(judge(&p, c)))) / 50
        );
    }
    let m = crate::Masker::new([crate::Secret::new("K", "c0rrect-horse-battery")]);
    println!(
        "masker new {} us; mask {} us",
        time(&mut || drop(crate::Masker::new([crate::Secret::new("K", "c0rrect-horse-battery")]))),
        time(&mut || (0..50).for_each(|_| drop(m.mask("step 17 says: hello, some short output\n")))) / 50
    );
    for (head, unit) in [
        ("foo", " a"),
        ("rm", " a/b"),
        ("", "a & "),
        ("", "a;"),
        ("", "ls x\n"),
        ("echo ", "$x"),
        ("", "( "),
        ("", "${"),
        ("", "[ "),
        ("echo ", "`a`"),
        ("ls", " -l a"),
        ("git", " -a b"),
        ("docker", " -a b"),
        ("cat ", "a/"),
        ("", "x=1;"),
        ("cat <<E\n", "$a "),
        ("cat <<E\n", "some text here\n"),
        ("python -c '", "open(\"a\")"),
        ("echo ", "{a}"),
        ("", "\"'"),
        ("", "f(){ :;};"),
        ("sed ", "s/a/b/\\;"),
        ("", "if a;then "),
        ("", "<<"),
    ] {
        let c = format!(
            "{head}{}{}",
            unit.repeat(120_000 / unit.len()),
            if head.ends_with('\'') {
                "'"
            } else if head.contains("<<") {
                "\nE"
            } else {
                ""
            }
        );
        let mut v = None;
        let t = time(&mut || v = Some(judge(&p, &c)));
        println!("{head:?} {unit:?}: {} ms {:.60}", t / 1000, v.unwrap().reasons[0]);
    }
}
