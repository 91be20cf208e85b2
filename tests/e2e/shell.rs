//! The `shell` and `job` tools, against commands that misbehave.

use grinta_harness::model::{Hold, Reply};
use grinta_harness::{World, wait_until, world};
use serde_json::{Value, json};

/// Well above what the tools keep of any output.
const RESULT_BYTES: usize = 100 << 10;

/// Makes each call in one turn, and returns what the model read.
fn results<const N: usize>(world: &World, calls: [Value; N]) -> [String; N] {
    let calls = calls.map(|arguments| Reply::call("shell", arguments));
    let model = world.script(calls.into_iter().chain([Reply::text("done")]));
    world.grinta(["run", "--autonomy", "full", "task"]).ok();
    assert_eq!(model.rejections(), [""; 0]);
    let request = model.request(N);
    std::array::from_fn(|index| request.results()[index].text.clone())
}

fn outputs<const N: usize>(world: &World, commands: [&str; N]) -> [String; N] {
    results(world, commands.map(|command| json!({ "command": command })))
}

fn state_bytes(world: &World) -> u64 {
    world.sh("du -sk \"$GRINTA_STATE_DIR\" | cut -f1").ok().stdout.trim().parse::<u64>().unwrap() << 10
}

#[test]
fn a_call_returns_while_its_child_lives_and_the_child_is_tracked_to_the_end() {
    let world = world!();
    let hold = Hold::new();
    let model = world.script([
        Reply::shell("sleep 300 & echo $! >pid; echo ok"),
        Reply::call("job", json!({"action": "list"})),
        Reply::text("done").held(&hold),
    ]);
    let session = world.start(["task"]);
    hold.wait_until_reached();

    let child = world.wait_for_pid("pid");
    assert!(model.request(1).last_result().text.contains("ok"));
    assert!(model.request(2).last_result().text.contains("sleep 300"));
    session.grinta("show").ok().stdout_has("sleep 300");
    hold.release();
    session.wait().exits(0);
    assert!(!child.is_alive());
}

#[test]
fn a_child_that_writes_for_ever_never_blocks_and_gets_no_sigpipe() {
    let world = world!();
    let hold = Hold::new();
    // It writes far more than a pipe or the keeper holds, and only once the call has returned.
    let writer = "(until [ -e go ]; do sleep 0.05; done; head -c 20000000 /dev/zero && touch wrote; exec sleep 300) &";
    let _model = world.script([Reply::shell(writer), Reply::text("done").held(&hold)]);
    world.start(["--autonomy", "full", "task"]);
    hold.wait_until_reached();

    world.write("go", "");
    world.wait_for_file("wrote");
}

#[test]
fn a_background_job_can_be_read_and_killed() {
    let world = world!();
    let started = Hold::new();
    let killed = Hold::new();
    let model = world.script([
        Reply::call("shell", json!({"command": "echo listening; echo $$ >pid; exec sleep 300", "background": true})),
        Reply::call("job", json!({"action": "read", "id": 1})).held(&started),
        Reply::call("job", json!({"action": "kill", "id": 1})),
        Reply::text("done").held(&killed),
    ]);
    world.start(["task"]);
    let job = world.wait_for_pid("pid");
    started.release();

    killed.wait_until_reached();
    assert!(!job.is_alive());
    assert!(model.request(3).results()[..2].iter().any(|result| result.text.contains("listening\n")));
}

#[test]
fn commands_that_want_a_person_end_at_once_with_a_usable_result() {
    let world = world!();
    // What a user's profile may well have set. Each would wait for ever.
    ["PAGER", "GIT_PAGER", "EDITOR", "VISUAL", "GIT_EDITOR"].iter().for_each(|name| world.set_env(name, "sleep 300 #"));
    let [pager, editor, tty, cat] = outputs(
        &world,
        [
            "echo paged | sh -c \"$PAGER\" | sh -c \"$GIT_PAGER\"",
            "for editor in \"$GIT_EDITOR\" \"$VISUAL\" \"$EDITOR\"; do sh -c \"$editor message\"; done; echo edited",
            "read answer </dev/tty",
            "cat; echo \"cat said $?\"",
        ],
    );
    assert!(pager.contains("paged") && editor.contains("edited"), "{pager}\n{editor}");
    assert!(tty.contains("/dev/tty") && cat.contains("cat said 0"), "{tty}\n{cat}");
}

#[test]
fn a_command_has_no_terminal_even_if_its_daemon_has_one() {
    let world = world!();
    let _daemon = world.grintad(["serve"]).terminal(24, 80);
    wait_until("the daemon", || world.daemon_listens());
    let [tty] = outputs(&world, ["read answer </dev/tty"]);
    assert!(tty.contains("/dev/tty"), "{tty}");
}

#[test]
fn huge_output_comes_back_as_head_tail_and_a_count() {
    let world = world!();
    let daemon = world.serve();
    outputs(&world, ["true"]);
    let memory = daemon.peak_memory_bytes();
    let disk = state_bytes(&world);
    let [lines, line] = outputs(
        &world,
        [
            "echo HEAD; yes | head -c 100000000; echo TAIL",
            "printf HEAD; head -c 5000000 /dev/zero | tr '\\0' x; printf TAIL",
        ],
    );

    for (result, dropped) in [(lines, 99_000_000..=100_000_000), (line, 4_800_000..=5_000_000)] {
        assert!(result.len() < RESULT_BYTES && result.contains("HEAD") && result.contains("TAIL"), "{result:.500}");
        let mut numbers =
            result.split(' ').filter_map(|word| word.replace(|c: char| !c.is_ascii_digit(), "").parse().ok());
        assert!(
            numbers.any(|number: u64| dropped.contains(&number)),
            "no count in {:?}",
            result.replace(['x', 'y', '\n'], "")
        );
    }
    assert!(daemon.peak_memory_bytes() - memory < 50 << 20 && state_bytes(&world) - disk < 50 << 20);
}

#[test]
fn endless_output_ends_at_the_timeout_with_what_there_was() {
    let world = world!();
    let [result] = results(&world, [json!({"command": "echo $$ >pid; exec yes", "timeout_seconds": 1})]);
    assert!(result.len() < RESULT_BYTES && result.contains("y\ny\n") && result.contains("timed out"), "{result:.500}");
    world.assert_no_payloads();
}

#[test]
fn a_job_that_tails_its_own_log_does_not_feed_on_itself() {
    let world = world!();
    let tail = "echo seed; tail -n +1 -F \"$GRINTA_STATE_DIR\"/sessions/*/events.jsonl /proc/self/fd/1";
    let [result] = results(&world, [json!({"command": tail, "timeout_seconds": 1})]);
    assert!(result.contains("timed out"), "{result:.500}");
    assert!(result.len() < RESULT_BYTES && state_bytes(&world) < 50 << 20, "{result:.500}");
}

#[test]
fn any_bytes_reach_the_model_as_text() {
    let world = world!();
    // Three shifts of a three-byte character and four of a four-byte one put one across every cut.
    let wide = |shift: usize| format!("printf %{shift}s; yes 日😀 | tr -d '\\n' | head -c 700000; printf %{shift}s");
    let wide: [String; 7] = std::array::from_fn(wide);
    for result in outputs(&world, wide.each_ref().map(String::as_str)) {
        assert!(result.contains("日😀") && !result.contains('\u{fffd}'), "{result:.500}");
    }
    let [invalid, split] = outputs(&world, [r"printf 'a\377b\000c'", r"printf 'x\346\227'; sleep 0.1; printf '\245y'"]);
    assert!(invalid.contains("a\u{fffd}b") && invalid.contains('c'), "{invalid}");
    assert!(split.contains("x日y"), "{split}");
}

#[test]
fn the_limit_on_jobs_holds_however_they_are_started() {
    let world = world!();
    let calls: [Value; 66] = std::array::from_fn(|index| match index {
        ..64 => json!({"command": "sleep 300 &"}),
        64 => json!({"command": "sleep 300 & echo $! >pid"}),
        _ => json!({"command": "test ! -e /proc/$(cat pid)/exe"}),
    });
    let [.., last_job, too_many, check] = results(&world, calls);
    assert!(last_job.contains("as job 64") && too_many.contains("was stopped: 64 jobs"), "{last_job}\n{too_many}");
    assert_eq!(check, "[exit code 0]");
}
