//! Rules that are written after a session has begun.

use grinta_harness::model::{Hold, Reply};
use grinta_harness::world;

const DENY: &str = "[policy]\ndeny = ['touch forbidden']";

#[test]
fn a_new_deny_rule_holds_from_the_next_turn() {
    for in_project in [false, true] {
        let world = world!();
        let turn = |_| [Reply::shell("touch forbidden"), Reply::text("done")];
        let _model = world.script((0..2).flat_map(turn));
        let session = world.start(["--keep-alive", "--autonomy", "full", "a task"]);
        session.wait().exits(0);
        std::fs::remove_file(world.path("forbidden")).unwrap();

        if in_project {
            world.write(".grinta.toml", DENY);
        } else {
            world.config(DENY);
        }
        session.send("again");
        session.wait().exits(0);
        assert_eq!(session.events_of("call_finished")[1]["status"], "refused");
        assert!(!world.path("forbidden").exists());
    }
}

#[test]
fn no_turn_begins_under_a_config_that_cannot_be_read_and_one_in_progress_says_so() {
    let world = world!();
    world.config(DENY);
    let hold = Hold::new();
    let model = world.script([Reply::shell("touch forbidden").held(&hold), Reply::text("done")]);
    let session = world.start(["--autonomy", "full", "a task"]);
    hold.wait_until_reached();
    world.config("[policy]\ndeny = ['touch forbidden', 'rm");
    hold.release();

    session.wait().exits(0);
    assert!(!world.path("forbidden").exists());
    assert!(session.events_of("notice").iter().any(|notice| notice["topic"] == "rules"));
    session.grinta("send").args(["again"]).run().exits(2).stderr_has("config.toml");
    assert_eq!(model.request_count(), 2);
}

#[test]
fn a_retry_is_a_new_turn_too() {
    let world = world!();
    let model = world.script([Reply::silent(), Reply::shell("touch forbidden"), Reply::text("done")]);
    let session = world.start(["--autonomy", "full", "a task"]);
    model.request(0);
    session.grinta("interrupt").ok();

    world.write(".grinta.toml", "[policy]\ndeny = ['touch forbidden'");
    session.grinta("retry").run().exits(2).stderr_has(".grinta.toml");
    world.write(".grinta.toml", DENY);
    session.grinta("retry").ok();
    session.wait().exits(0);
    assert_eq!(session.events_of("call_finished")[0]["status"], "refused");
}
