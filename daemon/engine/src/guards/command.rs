//! What a shell command is for, going by its words.
//!
//! Invariant: a wrong guess costs at most a prompt, so this does not parse the shell. What may run is
//! decided by policy, which does.

/// Words that name tests, linters and compilers, alone or as part of a file's name.
const CHECKS: &[&str] = &[
    "build",
    "check",
    "checks",
    "clang",
    "clippy",
    "ctest",
    "eslint",
    "flake8",
    "gcc",
    "gradle",
    "gradlew",
    "javac",
    "jest",
    "lint",
    "make",
    "mocha",
    "mvn",
    "mypy",
    "nextest",
    "phpunit",
    "pylint",
    "pyright",
    "pytest",
    "rspec",
    "rubocop",
    "ruff",
    "rustc",
    "shellcheck",
    "test",
    "tests",
    "tox",
    "tsc",
    "typecheck",
    "unittest",
    "vet",
    "vitest",
];
/// Words with which package managers, service managers and git change what a checkpoint does not hold.
const SETUPS: &[&str] = &[
    "add",
    "ci",
    "commit",
    "config",
    "fetch",
    "i",
    "init",
    "install",
    "migrate",
    "restart",
    "start",
    "sync",
    "uninstall",
    "up",
    "update",
    "upgrade",
    "venv",
];
/// A word for a set-up counts only this early, as in `python3 -m pip install`.
const SETUP_WORDS: usize = 4;
/// Programs whose failure is an answer, such as "no match" or "they differ".
const QUERIES: &[&str] = &["[", "[[", "cmp", "command", "find", "ls", "pgrep", "stat", "test", "type", "which"];
/// Programs that show what a file holds. Their failure is an answer too.
const READERS: &[&str] = &["awk", "cat", "diff", "egrep", "fgrep", "grep", "head", "nl", "rg", "sed", "show", "tail"];
/// The readers that are used to see a file, and not to search it.
const VIEWERS: &[&str] = &["cat", "head", "nl", "sed", "tail"];

/// Returns the words of each simple command, from its program on.
fn simple_commands(command: &str) -> impl Iterator<Item = Vec<&str>> {
    // The rest is a here-document.
    let command = command.split("<<").next().unwrap_or_default();
    let mut quote = None;
    let parts = command.split(move |each: char| {
        match (quote, each) {
            (None, '\'' | '"') => quote = Some(each),
            (Some(open), _) if open == each => quote = None,
            _ => {}
        }
        quote.is_none() && matches!(each, ';' | '|' | '&' | '\n' | '(' | ')')
    });
    // `2>&1` is split too, and leaves a number.
    let is_prelude =
        |word: &&str| word.contains('=') || matches!(*word, "!" | "do" | "git" | "then" | "xargs" | "1" | "2");
    let words = parts.map(move |part| part.split_whitespace().skip_while(is_prelude).collect::<Vec<_>>());
    words.filter(|words| !words.is_empty())
}

fn program<'a>(words: &[&'a str]) -> &'a str {
    words[0].rsplit('/').next().unwrap_or_default()
}

fn is_query(words: &[&str]) -> bool {
    QUERIES.contains(&program(words)) && !words[0].starts_with("./") || READERS.contains(&program(words))
}

/// Whether the command waits for time to pass.
pub(super) fn sleeps(command: &str) -> bool {
    simple_commands(command).any(|words| program(&words) == "sleep")
}

/// Whether the command installs, starts or commits something.
pub(super) fn sets_up(command: &str) -> bool {
    let mut runs = simple_commands(command).filter(|words| !is_query(words));
    runs.any(|words| words.iter().take(SETUP_WORDS).any(|word| SETUPS.contains(word)))
}

/// Whether the command shows what a file holds.
pub(super) fn reads(command: &str) -> bool {
    simple_commands(command).any(|words| READERS.contains(&program(&words)))
}

/// Whether the command runs tests, a linter or a compiler.
pub(super) fn checks(command: &str) -> bool {
    let names_check = |word: &&str| word.split(|each: char| !each.is_alphanumeric()).any(|part| CHECKS.contains(&part));
    let mut runs = simple_commands(command).filter(|words| !is_query(words) && !matches!(program(words), "cd" | "rm"));
    runs.any(|words| words.iter().any(names_check))
}

/// Whether the command's exit status comes from a program for which failing is an answer.
pub(super) fn ends_in_query(command: &str) -> bool {
    simple_commands(command).last().is_some_and(|words| is_query(&words))
}

/// Whether the command evidently edits a file.
pub(super) fn edits(command: &str) -> bool {
    simple_commands(command).any(|words| edit_target(&words).is_some())
}

/// Returns the files that the command evidently edits. An empty name stands for files that it does not name.
pub(super) fn edited_files(command: &str) -> impl Iterator<Item = String> {
    let path =
        |directory: &str, target: &str| if target.is_empty() { String::new() } else { path_in(directory, target) };
    with_directories(command).filter_map(move |(directory, words)| Some(path(&directory, edit_target(&words)?)))
}

/// Returns the words of a shell command that may name a file that it shows, as paths from where it starts.
pub fn shown_files(command: &str) -> impl Iterator<Item = String> {
    let shows = |words: &[&str]| VIEWERS.contains(&program(words)) && edit_target(words).is_none();
    with_directories(command).filter(move |(_, words)| shows(words)).flat_map(|(directory, words)| {
        let operands = words.into_iter().skip(1).take_while(|word| !word.starts_with('>'));
        operands.map(move |word| path_in(&directory, word))
    })
}

/// Returns each simple command with the directory that `cd` has led to. An absolute one is taken for the workspace.
fn with_directories(command: &str) -> impl Iterator<Item = (String, Vec<&str>)> {
    let mut directory = String::new();
    simple_commands(command).map(move |words| {
        if program(&words) == "cd" {
            let entered = path_in(&directory, &words[1..].join(" "));
            directory = if entered.starts_with('/') { String::new() } else { entered };
        }
        (directory.clone(), words)
    })
}

fn edit_target<'a>(words: &[&'a str]) -> Option<&'a str> {
    let is_in_place = |word: &&str| ["-i", "-pi", "--in-place"].iter().any(|flag| word.starts_with(flag));
    match program(words) {
        "apply" | "patch" => Some(""),
        "sed" | "perl" if words.iter().any(is_in_place) => words.last().copied(),
        "cat" | "echo" | "printf" => {
            let redirect = words.iter().position(|word| word.starts_with('>'))?;
            let target =
                words[redirect..].iter().map(|word| word.trim_start_matches('>')).find(|word| !word.is_empty());
            target.filter(|target| !target.contains("/dev/"))
        }
        _ => None,
    }
}

/// Returns the path that `word` names from `directory`, without quotes, `.` or `..`, as the workspace's paths are.
fn path_in(directory: &str, word: &str) -> String {
    let word = word.trim_matches(['\'', '"']);
    if word.starts_with('/') {
        return word.to_owned();
    }
    let mut parts = Vec::new();
    for part in directory.split('/').chain(word.split('/')) {
        match part {
            "" | "." => {}
            ".." if parts.last().is_some_and(|last| *last != "..") => {
                parts.pop();
            }
            _ => parts.push(part),
        }
    }
    parts.join("/")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[track_caller]
    fn check(holds: fn(&str) -> bool, yes: &[&str], no: &[&str]) {
        for command in yes {
            assert!(holds(command), "{command}");
        }
        for command in no {
            assert!(!holds(command), "{command}");
        }
    }

    #[test]
    fn commands_are_told_apart_by_their_words() {
        check(
            checks,
            &["cargo test", "cd a && CI=1 npm run lint 2>&1", "./run_tests.sh", "python3 -m unittest", "./test"],
            &["grep test src", "test -f a", "cd tests", "cat Makefile", "python3 latest.py"],
        );
        check(
            ends_in_query,
            &["grep -q x a", "cargo test 2>&1 | grep 'a|b'", "git diff --exit-code", "rg x 2>&1", "[ -f a ]"],
            &["grep x a && make", "pytest"],
        );
        check(
            edits,
            &["sed -i s/a/b/ x", "cat > x <<EOF\nmake\nEOF", "echo a >>x", "git apply p"],
            &["sed -n 1p x", "make > log", "echo a >&2", "cat x > /dev/null"],
        );
        check(sleeps, &["sleep 5; curl localhost", "until false; do sleep 1; done"], &["grep sleep x"]);
    }
}
