//! Real git under the `shell` tool, configured to open a pager and an editor that would never close.

use grinta_harness::model::Reply;
use grinta_harness::world;

#[test]
fn git_neither_pages_nor_waits_for_a_commit_message() {
    let world = world!();
    let config = "[user]\nname = Test\nemail = test@example.com\n[core]\neditor = \"sleep 300 #\"\npager = sleep 300\n";
    world.write(world.home.join(".gitconfig"), config);
    world.sh("git init -q && git commit -q --allow-empty -m 'the first' && touch new && git add new").ok();
    let model = world.script([Reply::shell("git commit"), Reply::shell("git --paginate log"), Reply::text("done")]);

    world.grinta(["run", "task"]).ok();

    assert!(model.request(1).last_result().text.contains("empty commit message"));
    assert!(model.request(2).last_result().text.contains("the first"));
}
