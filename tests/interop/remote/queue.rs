//! Tasks that are queued from the near machine wait, work and are merged on the far one.

use grinta_harness::model::Reply;

use super::Machines;

#[test]
fn a_chain_of_tasks_is_queued_from_afar_and_goes_on_without_the_link() {
    let machines = Machines::new();
    let Machines { near, far, network, .. } = &machines;
    far.write(far.home.join(".gitconfig"), "[user]\nname = Dev\nemail = dev@localhost\n");
    far.sh("git init -q -b main && git commit -q --allow-empty -m first").ok();
    let _model = far.script([
        Reply::shell("echo $SIDE >one"),
        Reply::text("wrote one"),
        Reply::shell("echo $SIDE >two"),
        Reply::text("wrote two"),
    ]);
    near.config("[queue]\nmax_running = 17\n");

    machines.grinta(["queue", "pause"]).ok();
    let task = |name| machines.at_work("run", ["--queue", "--worktree", "--name", name, "write"]);
    task("first").args(["--detach", "--check", "test -s one"]).ok();
    let mut second = task("second").args(["--after", "first"]).spawn();
    second.wait_for_stderr("queued: it waits for");
    let queue = machines.grinta(["queue"]).json();
    assert_eq!((&queue["max_running"], &queue["tasks"][1]["name"]), (&4.into(), &"second".into()), "{queue}");
    assert_eq!(queue["tasks"][0]["workspace"], far.workspace.to_str().unwrap());
    machines.grinta(["wait", "first", "--timeout", "0"]).run().exits(124).stderr_has("the end of the pause");

    network.cut();
    second.wait_for_stderr("the link to devbox is lost");
    far.grinta(["queue", "resume"]).ok();
    far.grinta(["wait", "first", "second"]).ok();
    network.mend();

    second.wait().exits(0).stdout_has("wrote two").stderr_has("`grinta --host devbox merge");
    machines.grinta(["merge", "first"]).ok().stdout_has("where `test -s one` passed");
    machines.grinta(["merge", "second"]).ok();
    assert_eq!([far.read("one"), far.read("two")], ["far\n", "far\n"]);
    machines.assert_no_near_daemon();
}
