//! A command that names the workspace through a symbolic link is judged by what it would reach.

use grinta_harness::model::Reply;
use grinta_harness::world;

#[test]
fn a_path_through_a_link_to_the_workspace_is_judged_as_the_workspace() {
    let world = world!();
    let elsewhere = tempfile::tempdir().unwrap();
    let link = elsewhere.path().join("project");
    std::os::unix::fs::symlink(&world.workspace, &link).unwrap();
    let link = link.display();
    let commands = [
        (format!("rm -r {link}/build"), "ordinary"),
        (format!("rm -r {link}/"), "high"),
        (format!("cd {link} && rm -r *"), "high"),
        (format!("rm -r {link}/.git"), "high"),
        ("rm -r app/[slug] 'app/[...rest]'".to_owned(), "ordinary"),
    ];
    let reply = commands.iter().fold(Reply::empty(), |reply, (command, _)| reply.and_shell(command));
    let model = world.script([reply, Reply::text("done")]);
    // In this mode each command is judged, and none of these is run.
    let session = world.start(["--mode", "plan", "task"]);
    model.wait_for_requests(2);

    let requested = session.events_of("call_requested");
    assert_eq!(requested.len(), commands.len());
    for (requested, (command, level)) in requested.iter().zip(&commands) {
        assert_eq!(requested["level"], *level, "{command}");
    }
}
