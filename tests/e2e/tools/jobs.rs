//! What the model learns of a command in the background, and what does not count as one.

use grinta_harness::model::{Hold, Reply};
use grinta_harness::world;
use serde_json::json;

use super::{assert_says, results};

#[test]
fn a_quick_failure_in_the_background_is_a_failure() {
    let world = world!();
    let [failed, read] = results(
        &world,
        [
            ("shell", json!({"command": "echo port in use >&2; exit 3", "background": true})),
            ("job", json!({"action": "read", "id": 1})),
        ],
    );
    assert_eq!(failed, "port in use\n[exit code 3]");
    assert_says(&read, "Job 1 has ended (exit code 3)");
    assert_eq!(world.latest_session().wait_for_event("call_finished")["status"], "failed");
}

#[test]
fn a_job_gives_its_first_output_and_can_be_waited_for_by_a_pattern() {
    let world = world!();
    // The awaited line is coloured, and is followed by far more than a result holds.
    let server = r"echo starting; until [ -e go ]; do sleep 0.02; done
        printf 'on \033[1mport\033[m 80\n'; seq 20000; until [ -e end ]; do sleep 0.02; done; exit 4";
    let wait = |pattern| ("job", json!({"action": "wait", "id": 1, "wait_for": pattern}));
    let [started, early, _, listening, _, ended] = results(
        &world,
        [
            ("shell", json!({"command": server, "background": true})),
            wait("^start"),
            ("shell", json!({"command": "touch go"})),
            wait(r"^on port \d+$"),
            ("shell", json!({"command": "touch end"})),
            wait("starting"),
        ],
    );
    assert_eq!(started, "It is running in the background as job 1. Its first output:\nstarting\n");
    assert_eq!(early, "Job 1 is running. Its output has matched wait_for. No new output.");
    assert_says(&listening, "Job 1 is running. Its output has matched wait_for. New output:\non port 80\n");
    assert_says(&ended, "Job 1 has ended (exit code 4). Its output has not matched wait_for.");
}

#[test]
fn a_commit_leaves_no_job_and_keeps_the_users_own_git_settings() {
    let world = world!();
    world.set_env("GIT_CONFIG_COUNT", "1");
    world.set_env("GIT_CONFIG_KEY_0", "user.name");
    world.set_env("GIT_CONFIG_VALUE_0", "Ada");
    // Two packs are over this limit, so the next commit starts git's housekeeping.
    let commit = "git -c user.email=a@example.com commit -q --allow-empty -m x";
    world.sh(&format!("git init -q; for _ in 1 2; do {commit}; git repack -q; done")).ok();
    world.sh("git config gc.autoPackLimit 1").ok();

    let command = format!("{commit} 2>/dev/null; git log -1 --format=%an; ls .git/objects/pack/*.pack | wc -l");
    let [result] = results(&world, [("shell", json!({ "command": command }))]);
    assert_eq!(result, "Ada\n1\n[exit code 0]");
    assert!(world.latest_session().events_of("job_started").is_empty());
}

#[test]
fn no_process_is_told_where_the_users_terminal_is() {
    let world = world!();
    world.set_env("GPG_TTY", "/dev/pts/4321");
    world.set_env("SSH_TTY", "/dev/pts/4321");
    let show = "echo \"<$GPG_TTY$SSH_TTY>\"";
    let hold = Hold::new();
    let open = json!({"action": "open", "command": show, "wait_for": ">"});
    let model = world.script([Reply::shell(show).and_call("terminal", open), Reply::text("done").held(&hold)]);
    world.start(["--autonomy", "full", "task"]);
    hold.wait_until_reached();

    let request = model.request(1);
    assert_says(&request.results()[0].text, "</dev/null>");
    assert_says(&request.results()[1].text, "<>");
    world.grinta(["exec", "--no-lease", "--", "sh", "-c", show]).ok().stdout_has("<>");
}

#[test]
fn before_its_answer_stands_the_model_hears_once_of_a_failed_job_and_a_running_one() {
    let world = world!();
    let job = |command| Reply::call("shell", json!({"command": command, "background": true}));
    let hold = Hold::new();
    let model = world.script([
        job("until [ -e fail ]; do sleep 0.02; done; exit 5"),
        job("sleep 300"),
        Reply::text("All is well.").held(&hold),
        Reply::text("One job failed."),
    ]);
    let session = world.start(["task"]);
    hold.wait_until_reached();
    world.write("fail", "");
    session.wait_for_event("job_ended");
    hold.release();

    session.wait().exits(0).stdout_has("One job failed.");
    let request = model.request(3);
    assert_says(request.last_user_message(), "failed with exit code 5");
    assert_says(request.last_user_message(), "Job 2 (sleep 300) is still running");
    assert_eq!(model.request_count(), 4);
}
