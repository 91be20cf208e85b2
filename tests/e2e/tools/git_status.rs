//! The system prompt gives the git branch and state, and finding them out runs nothing of the repository's.

use grinta_harness::model::Reply;
use grinta_harness::{World, world};

use super::assert_says;

const COMMIT: &str = "git -c user.name=a -c user.email=a@example.com commit -qam x";

fn system_prompt(world: &World) -> String {
    let model = world.script([Reply::text("done")]);
    world.grinta(["run", "task"]).ok();
    model.request(0).system().to_owned()
}

#[test]
fn the_prompt_gives_the_branch_the_changes_and_an_unfinished_merge() {
    let world = world!();
    assert!(!system_prompt(&world).contains("Git status"));

    world.sh(&format!("git init -qb main; echo a >f; git add f; {COMMIT}; git branch feature")).ok();
    assert_says(&system_prompt(&world), "On branch main\n    nothing to commit");

    world.sh(&format!("echo b >f; {COMMIT}; git checkout -q feature; echo c >f; {COMMIT}")).ok();
    world.sh("git -c user.name=a -c user.email=a@example.com merge main; touch $(seq 100)").ok();
    let prompt = system_prompt(&world);
    for part in ["On branch feature", "You have unmerged paths", "both modified:   f", "more lines]"] {
        assert_says(&prompt, part);
    }
}

#[test]
fn no_program_that_the_repository_names_is_run() {
    let world = world!();
    world.sh(&format!("git init -qb main; echo a >f; echo a >g; git add f g; {COMMIT}; echo b >f; echo b >g")).ok();
    world.write(".git/info/attributes", "f filter=plain\ng filter=a=b\n");
    let configure = "git config core.fsmonitor 'echo monitor >>../ran; false'
        git config filter.plain.clean 'echo plain >>../ran; cat'; git config filter.plain.required true
        git config filter.a=b.clean 'echo odd >>../ran; cat'";
    world.sh(configure).ok();

    assert_says(&system_prompt(&world), "modified:   f");
    assert!(!world.path("../ran").exists());

    // Git left to itself does run all three.
    world.sh("git status; sort -u ../ran").ok().stdout_has("monitor\nodd\nplain\n");
}
