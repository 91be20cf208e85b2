//! Every agent resolves a conflict that a merge hands to it.

use grinta_harness::Agent;
use grinta_harness::model::Reply;

use super::prepare;

fn resolves_a_conflict(program: Agent) {
    let replies = vec![
        program.shell("echo mine >a"),
        Reply::text("Done."),
        program.shell("grep -q theirs a && echo both >a"),
        Reply::text("Resolved."),
    ];
    let (world, model) = prepare(program, replies);
    world.sh("echo a >a").ok();
    world.commit_all();
    let options = ["--agent", program.name(), "--autonomy", "full", "--worktree", "--check", "test -s a", "the task"];
    let session = world.start(options);
    session.wait().exits(0);
    world.sh("echo theirs >a; git commit -qam theirs").ok();

    session.grinta("merge").args(["--resolve"]).ok().stdout_has("merged into main");
    assert_eq!(world.sh("git status --short; cat a").ok().stdout, "both\n");
    assert!(model.requests().iter().any(|request| request.text.contains("conflicts with main in a")));
    world.assert_no_payloads();
}
on_every_agent!(resolves_a_conflict);
