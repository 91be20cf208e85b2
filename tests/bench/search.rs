//! Times `grep` and `glob` in the Linux source beside ripgrep, with a warm page cache, and compares what they find.
//!
//! Grinta's time is that of a whole step, with its syncs and its masking. ripgrep's is that of the program alone.

use std::collections::BTreeSet;
use std::io::{BufRead, BufReader};
use std::path::Path;
use std::process::{Command, Stdio};
use std::time::{Duration, Instant};

use grinta_harness::{installed, world};
use serde_json::{Value, json};

use crate::calls;
use crate::samples::Samples;

const ROUNDS: usize = if cfg!(debug_assertions) { 1 } else { 5 };
/// With these, ripgrep searches the files that Grinta does.
const SAME_FILES: [&str; 5] = ["--no-config", "--hidden", "--glob=!.git", "--no-ignore-global", "--no-ignore-dot"];
/// `grep` ends its results with this when it stops early.
const STOPPED: &str = "[there are more matches";

/// One search, as a call and as ripgrep's arguments.
struct Search {
    label: &'static str,
    call: (&'static str, Value),
    ripgrep: Vec<String>,
}

fn grep(label: &'static str, pattern: &str, ignore_case: bool) -> Search {
    let case = if ignore_case { "--ignore-case" } else { "--case-sensitive" };
    let call = ("grep", json!({"pattern": pattern, "ignore_case": ignore_case}));
    Search { label, call, ripgrep: ["--line-number", case, pattern].map(String::from).into() }
}

fn glob(label: &'static str, pattern: &str) -> Search {
    Search {
        label,
        call: ("glob", json!({"pattern": pattern})),
        ripgrep: vec!["--files".into(), format!("--glob={pattern}")],
    }
}

pub fn run() {
    let mut world = world!();
    world.workspace = installed("linux");
    let searches = [
        grep("a rare literal, as a session's first call", "tcp_v4_syn_recv_sock", false),
        grep("a regular expression", r"[a-z_]+_deadlock_[a-z]+\(", false),
        grep("a rare literal, later", "tcp_v6_syn_recv_sock", false),
        grep("two alternatives, ignoring case", "penguin.*tux|torvalds@osdl", true),
        grep("very many hits", "return", false),
        glob("a glob with few matches", "*.awk"),
        glob("a glob with thousands", "Makefile"),
    ];
    let calls: Vec<_> = searches.iter().map(|search| search.call.clone()).collect();
    // This also warms the page cache.
    let expected: Vec<_> = searches.iter().map(|search| ripgrep(&world.workspace, search, usize::MAX).0).collect();

    let mut times = vec![Vec::new(); searches.len()];
    for _ in 0..ROUNDS {
        for (index, outcome) in calls::session(&world, &calls).into_iter().enumerate() {
            let needed = compare(&outcome.text, &expected[index]);
            times[index].push((outcome.time, ripgrep(&world.workspace, &searches[index], needed).1));
        }
    }
    for ((search, times), expected) in searches.iter().zip(times).zip(expected) {
        let ours: Samples = times.iter().map(|(ours, _)| *ours).collect();
        let theirs: Samples = times.iter().map(|(_, theirs)| *theirs).collect();
        println!("  {}: {} matches", search.label, expected.len());
        ours.report(&format!("  a step with `{}`", search.call.0));
        theirs.report("  ripgrep");
        println!("    ratio {:.2}", ours.median().div_duration_f64(theirs.median()));
    }
}

/// Runs ripgrep until it ends or has given `most` matches. Returns where they are, and how long that took.
fn ripgrep(root: &Path, search: &Search, most: usize) -> (BTreeSet<String>, Duration) {
    let mut command = Command::new("rg");
    command.current_dir(root).args(SAME_FILES).args(&search.ripgrep).stdin(Stdio::null()).stdout(Stdio::piped());
    let began = Instant::now();
    let mut child = command.spawn().expect("this benchmark needs ripgrep");
    let mut output = BufReader::new(child.stdout.take().unwrap());
    let lines: Vec<_> = (&mut output).split(b'\n').take(most).map(Result::unwrap).collect();
    let time = began.elapsed();

    if lines.len() == most {
        child.kill().unwrap();
    }
    assert!(child.wait().unwrap().success() || lines.len() == most, "ripgrep failed on {}", search.label);
    (lines.iter().map(|line| place(&String::from_utf8_lossy(line))).collect(), time)
}

/// Keeps the path and the line's number of one result. Its text may have been masked or cut.
fn place(result: &str) -> String {
    result.split(':').take(2).collect::<Vec<_>>().join(":")
}

/// Fails unless a call's `results` agree with ripgrep's. Returns after how many matches ripgrep has done as much.
fn compare(results: &str, expected: &BTreeSet<String>) -> usize {
    let (notes, matches): (Vec<_>, Vec<_>) = results.lines().partition(|line| line.starts_with('['));
    let found: BTreeSet<_> = matches.iter().map(|line| place(line)).collect();
    assert!(found.len() == matches.len() && found.is_subset(expected), "ripgrep did not find all of:\n{results}");

    if notes.iter().any(|note| note.starts_with(STOPPED)) {
        assert!(!found.is_empty() && found.len() < expected.len(), "the search need not have stopped:\n{results}");
        return found.len();
    }
    let counts_the_rest = format!("[{} of {} matches", found.len(), expected.len());
    let is_whole = found == *expected || notes.iter().any(|note| note.starts_with(&counts_the_rest));
    assert!(is_whole, "ripgrep found {} matches, and Grinta:\n{results}", expected.len());
    usize::MAX
}
