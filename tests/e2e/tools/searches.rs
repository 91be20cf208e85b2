//! The options of `grep` and `glob`, and a search that would take very long.

use grinta_harness::model::Reply;
use grinta_harness::{wait_until, world};
use serde_json::json;

use super::results;

#[test]
fn searches_take_their_options() {
    let world = world!();
    world.write("app/[slug]/page.tsx", "a\nTitle\nb\nc\n");
    world.write("other.tsx", "title\n");
    let found = results(
        &world,
        [
            ("grep", json!({"pattern": "title", "ignore_case": true, "files_only": true})),
            ("grep", json!({"pattern": "Title", "context": 1, "glob": "app/[slug]/*"})),
            ("glob", json!({"pattern": "*.tsx", "path": "app/[slug]"})),
        ],
    );
    assert_eq!(found[0], "other.tsx\napp/[slug]/page.tsx\n");
    assert_eq!(found[1], "app/[slug]/page.tsx-1-a\napp/[slug]/page.tsx:2:Title\napp/[slug]/page.tsx-3-b\n");
    assert_eq!(found[2], "app/[slug]/page.tsx\n");
}

#[test]
fn a_costly_search_of_one_huge_line_takes_little_memory_and_ends_with_its_call() {
    let world = world!();
    // Random letters and digits keep the automaton from settling, and the pattern has no literal to skip to.
    world.sh("head -c 7500000 /dev/urandom | base64 -w0 >bundle").ok();
    let daemon = world.serve();
    let _model = world.script([Reply::call("grep", json!({"pattern": "[a-z].{1000}[^a-zA-Z0-9+/]"}))]);
    let memory = daemon.peak_memory_bytes();
    let session = world.start(["task"]);
    session.wait_for_event("call_started");
    let is_busy = || {
        let threads = std::fs::read_dir(format!("/proc/{}/task", daemon.pid)).unwrap().flatten();
        let mut states = threads.filter_map(|thread| std::fs::read_to_string(thread.path().join("status")).ok());
        states.any(|status| status.contains("State:\tR"))
    };
    wait_until("the file to be loaded", || daemon.peak_memory_bytes() > memory + (9 << 20) && is_busy());

    session.grinta("stop").ok();
    assert_eq!(session.wait_for_event("call_finished")["status"], "interrupted");
    wait_until("the search to end", || !is_busy());
    assert!(daemon.peak_memory_bytes() - memory < 100 << 20);
}
