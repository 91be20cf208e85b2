//! Measures the daemon's resident memory: during and after work in the Linux source, and on two kinds of large input.

use std::fs;
use std::time::Duration;

use grinta_harness::{World, installed, world};
use serde_json::json;

use crate::calls::{daemon_megabytes, session};

/// The upkeep that follows a turn is taken to be over once the daemon has used no processor for this long.
const QUIET: Duration = Duration::from_secs(3);
const SCALE: usize = if cfg!(debug_assertions) { 20 } else { 1 };
/// The sessions make this file, and remove it again.
const NOTES: &str = "benchmark-notes.txt";

/// Runs two sessions in the Linux source, one after the other. Each searches, edits, and so takes checkpoints.
pub fn linux() {
    let mut world = world!();
    world.workspace = installed("linux");
    let _ = fs::remove_file(world.path(NOTES));
    let _daemon = world.serve();
    let idle = report(&world, "a daemon that has had no session");

    for number in 1..=2 {
        let calls = [
            ("grep", json!({"pattern": "tcp_v4_syn_recv_sock"})),
            ("glob", json!({"pattern": "*.c"})),
            ("write_file", json!({"path": NOTES, "content": "draft\n"})),
            ("edit_file", json!({"path": NOTES, "old_text": "draft", "new_text": format!("session {number}")})),
            ("shell", json!({"command": format!("cat {NOTES}; rm {NOTES}")})),
        ];
        let wanted = ["net/ipv4/tcp_ipv4.c:", "matches; narrow", "Created", "Edited", &format!("session {number}")];
        for (outcome, wanted) in session(&world, &calls).iter().zip(wanted) {
            assert!(outcome.text.contains(wanted), "{wanted:?} is not in:\n{}", outcome.text);
        }
        world.latest_session().grinta("checkpoints").ok().stdout_has(NOTES);
    }
    let after = report(&world, "after two sessions have ended");
    println!("  ratio {:.2}", after / idle);
    println!("  the peak was {:.1} MB", daemon_megabytes(&world, "VmHWM"));
}

/// Waits until the daemon is quiet, then prints its memory and returns it.
fn report(world: &World, label: &str) -> f64 {
    let processor_time = || {
        let stat = fs::read_to_string(format!("/proc/{}/stat", world.daemon().pid)).unwrap();
        stat.rsplit_once(')').unwrap().1.split_whitespace().skip(11).take(2).collect::<String>()
    };
    let mut before = String::new();
    while before != processor_time() {
        before = processor_time();
        std::thread::sleep(QUIET);
    }
    let [all, own] = ["VmRSS", "RssAnon"].map(|field| daemon_megabytes(world, field));
    println!("  {label:<44} {all:>6.1} MB, of which {own:.1} MB is not the program's file");
    all
}

/// Measures the peak with each kind of large input at two sizes, above that with a tiny one.
pub fn inputs() {
    in_proportion("lines, each changed by `replace_all`", 1_000_000 / SCALE, replace_all);
    in_proportion("ignore rules", 20_000 / SCALE, ignore_rules);
}

/// `work` runs a session on an input of this many items, and returns the input's size in bytes.
fn in_proportion(items: &str, most: usize, work: fn(&World, usize) -> usize) {
    let peak = |count| {
        let world = world!();
        let megabytes = work(&world, count) as f64 / 1e6;
        (megabytes, daemon_megabytes(&world, "VmHWM"))
    };
    let (_, floor) = peak(10);
    println!("  10 {items}: a peak of {floor:.1} MB");
    for count in [most / 2, most] {
        let (input, peak) = peak(count);
        let growth = (peak - floor) / input;
        println!("  {count} of them, {input:.2} MB: a peak of {peak:.1} MB, or {growth:.1} more for each MB of input");
    }
}

fn replace_all(world: &World, lines: usize) -> usize {
    let numbered = |word: &str| (0..lines).map(|line| format!("{word} {line}\n")).collect::<String>();
    world.write("long", numbered("old"));
    let edit = json!({"path": "long", "old_text": "old", "new_text": "new", "replace_all": true});
    let outcomes = session(world, &[("read_file", json!({"path": "long", "limit": 5})), ("edit_file", edit)]);
    let after = world.read("long");
    assert!(after == numbered("new"), "{}", outcomes[1].text);
    after.len()
}

fn ignore_rules(world: &World, count: usize) -> usize {
    let rule = |number: usize| match number % 4 {
        0 => format!("*.ending{number}\n"),
        1 => format!("/generated/part{number}/\n"),
        2 => format!("**/cache{number}/**/*.[oa]\n"),
        _ => format!("name{number}-*\n"),
    };
    let rules: String = (0..count).map(rule).collect();
    world.write(".gitignore", &rules);
    world.write("kept", "needle\n");
    world.write(format!("ignored.ending{}", (count - 1) / 4 * 4), "needle\n");
    let write = json!({"path": "new", "content": "This takes a checkpoint.\n"});
    let outcomes = session(world, &[("grep", json!({"pattern": "needle"})), ("write_file", write)]);
    assert_eq!(outcomes[0].text, "kept:1:needle\n");
    rules.len()
}
