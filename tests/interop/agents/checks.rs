//! Every agent works in a queued task's furnished worktree, and mends what the check finds.

use grinta_harness::Agent;
use grinta_harness::model::Reply;

use super::{members, prepare};

fn mends_what_the_check_finds(program: Agent) {
    let replies = vec![
        Reply::text("All tests pass."),
        program.shell("cp ready fixed; printenv PYTHONPATH >>fixed"),
        Reply::text("Fixed."),
    ];
    let (world, model) = prepare(program, replies);
    world.write(".gitignore", "ready\nlocal.txt\n");
    world.write(".grinta.toml", "[worktree]\ncopy = ['local.txt']\nsetup = 'cp local.txt ready'\n");
    world.commit_all();
    world.write("local.txt", "copied\n");
    world.grinta(["trust", "--yes"]).ok();
    world.set_env("PYTHONPATH", world.path("src"));

    let check = "test -e fixed || { echo expected $((1 + 1)), got 3; false; }";
    let session = world.start([
        "--agent",
        program.name(),
        "--autonomy",
        "full",
        "--queue",
        "--worktree",
        "--check",
        check,
        "the task",
    ]);
    session.wait().exits(0).stdout_has("Fixed.");
    world.assert_no_payloads();

    assert_eq!(members(&session, "check_finished", "verdict"), ["failed", "passed"]);
    assert!(model.requests().iter().any(|request| request.text.contains("expected 2, got 3")));
    let shown = session.show();
    let top = shown["worktree"]["path"].as_str().unwrap();
    assert_eq!(world.read(format!("{top}/fixed")), format!("copied\n{top}/src\n"));
    assert_eq!(shown["check"]["state"], "passed");
}
on_every_agent!(mends_what_the_check_finds);
