//! `apply_patch` changes all its files or none, and each gets what any edit gets.

use std::os::unix::fs::PermissionsExt;

use grinta_harness::model::Reply;
use grinta_harness::world;
use serde_json::{Value, json};

use super::{assert_says, results};

fn patch(body: &str) -> Value {
    json!({"patch": format!("*** Begin Patch\n{body}\n*** End Patch\n")})
}

#[test]
fn a_patch_adds_changes_moves_and_deletes_and_a_rewind_undoes_it_even_in_ignored_files() {
    let world = world!();
    world.write(".gitignore", "local/\n");
    world.write("local/settings", "debug = 0\n");
    world.write("local/stale", "old\n");
    world.write_program("run", "#!/bin/sh\necho a\n");
    let [result] = results(
        &world,
        [(
            "apply_patch",
            patch(
                "*** Add File: docs/new\n+hello\n*** Update File: local/settings\n@@\n-debug = 0\n+debug = 1\n\
                 *** Update File: run\n*** Move to: bin/run\n@@\n-echo a\n+echo b\n*** Delete File: local/stale",
            ),
        )],
    );

    assert_says(&result, "Updated local/settings.\nCreated bin/run from run.\nDeleted run.\nDeleted local/stale.");
    let changed = ["docs/new", "local/settings", "bin/run"].map(|path| world.read(path));
    assert_eq!(changed, ["hello\n", "debug = 1\n", "#!/bin/sh\necho b\n"]);
    assert!(world.path("bin/run").metadata().unwrap().permissions().mode() & 0o100 != 0);
    assert!(!world.path("run").exists() && !world.path("local/stale").exists());

    let session = world.latest_session();
    assert_says(session.wait_for_event("call_finished")["diff"].as_str().unwrap(), "-debug = 0\n+debug = 1\n");
    let checkpoints = session.events_of("checkpoint_taken");
    let before_patch = checkpoints[checkpoints.len() - 2]["number"].to_string();
    world.grinta(["rewind", &session.id, &before_patch, "--files", "--yes"]).ok();
    assert_eq!(["local/settings", "local/stale"].map(|path| world.read(path)), ["debug = 0\n", "old\n"]);
}

#[test]
fn a_patch_that_cannot_change_one_file_changes_none() {
    let world = world!();
    world.sh("echo a >first; echo a >second; echo a >locked; chmod 444 locked; ln -s second link").ok();
    let after_first =
        |rest: &str| patch(&format!("*** Add File: new/file\n+x\n*** Update File: first\n-a\n+b\n{rest}"));
    let cases = [
        ("*** Update File: second\n-zebra\n+b", "hunk 1 does not fit second"),
        ("*** Update File: locked\n-a\n+b", "locked is read-only"),
        ("*** Delete File: missing", "missing does not exist"),
        ("*** Delete File: link", "link is a symbolic link"),
        ("*** Update File: second\n*** Move to: locked", "locked exists already"),
        ("*** Update File: ./first\n-a\n+c", "names first more than once"),
        ("*** Add File: ../outside\n+x", "outside the workspace"),
    ];
    let reply = cases.iter().fold(Reply::empty(), |reply, (rest, _)| reply.and_call("apply_patch", after_first(rest)));
    let model = world.script([reply, Reply::text("done")]);
    world.start(["task"]);

    let requests = model.wait_for_requests(2);
    assert_eq!(requests[1].results().len(), cases.len());
    for (result, (_, cause)) in requests[1].results().iter().zip(cases) {
        assert_says(&result.text, cause);
    }
    assert_eq!(world.sh("ls -A; cat first second").ok().stdout, "first\nlink\nlocked\nsecond\na\na\n");
}

#[test]
fn every_path_of_a_patch_is_judged_and_a_yes_covers_only_those_paths() {
    let world = world!();
    world.write("script", "echo hi\n");
    let hook = |name: &str| format!("*** Add File: .git/hooks/{name}\n+x");
    let moved = "*** Update File: script\n*** Move to: .git/hooks/pre-commit";
    let _model = world.script([
        Reply::call("apply_patch", patch(&format!("*** Add File: harmless\n+x\n{moved}"))),
        Reply::call("apply_patch", patch(&format!("{}\n{}", hook("pre-commit"), hook("pre-push")))),
    ]);
    let session = world.start(["task"]);
    let asked = session.wait_for_event("approval_requested");
    assert_eq!(asked["title"], "harmless, script, .git/hooks/pre-commit");
    assert_says(&asked.to_string(), "+echo hi");
    assert!(!world.path("harmless").exists());

    session.grinta("approve").args(["--for-session"]).ok();
    session.wait_for_event_where("approval_requested", |asked| asked["action"] == 2);
    assert!(!world.path(".git/hooks/pre-push").exists());
}

#[test]
fn a_patch_keeps_the_secrets_that_the_model_saw_masked() {
    const TOKEN: &str = "fake-token-5c1f09d2a7";
    let world = world!();
    world.set_env("SERVICE_TOKEN", TOKEN);
    world.write("conf", format!("port = 1\r\nauth = {TOKEN}\r\n"));
    let hunk = "-port = 1\n-auth = [masked:SERVICE_TOKEN]\n+auth = [masked:SERVICE_TOKEN] # moved\n+port = 2";
    results(&world, [("apply_patch", patch(&format!("*** Update File: conf\n{hunk}")))]);

    assert_eq!(world.read("conf"), format!("auth = {TOKEN} # moved\r\nport = 2\r\n"));
    assert!(!world.read(world.latest_session().journal()).contains(TOKEN));
}
