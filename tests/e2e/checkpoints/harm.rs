//! A rewind loses nothing of the user's, and touches nothing of another session's.

use std::path::Path;

use grinta_harness::model::{Hold, Reply};
use grinta_harness::{Running, World, world};

use super::{after, obedient, picture};

/// Starts a daemon that file permissions bind, even if the tests run as root.
fn serve_as_ordinary_user(world: &World) -> Running {
    let daemon = world.grintad(["serve"]);
    if nix::unistd::geteuid().is_root() {
        daemon.under(["setpriv", "--bounding-set=-dac_override,-dac_read_search,-fowner"]).serving()
    } else {
        daemon.serving()
    }
}

#[test]
fn what_the_user_edited_during_a_turn_outlives_the_rewind_and_the_session() {
    let world = world!();
    let hold = Hold::new();
    world.write("src/mine", "old");
    let _model = world.script([Reply::shell("touch agents").held(&hold), Reply::text("done")]);
    let session = world.start(["work"]);
    session.wait_for_event("checkpoint_taken");
    world.write("src/mine", "an hour of my work");
    hold.release();
    session.wait().exits(0);

    let done = session.grinta("rewind").args(["start", "--yes"]).json();
    session.grinta("rm").ok();
    assert_eq!(world.read("src/mine"), "old");
    assert_eq!(world.read(Path::new(done["quarantine"].as_str().unwrap()).join("src/mine")), "an hour of my work");
}

#[test]
fn a_database_whose_server_takes_no_posix_lock_is_left_while_that_runs() {
    for (file, server) in [
        ("bolt.db", "exec 3<bolt.db; flock 3"),
        ("data/base/table", "printf '%s\\n/the/data/directory\\n' $$ >data/postmaster.pid"),
    ] {
        let world = world!();
        world.write("data/PG_VERSION", "16");
        world.write(file, "old");
        let _model = obedient(&world);
        let session = after(&world, &format!("$ echo new >{file}"));
        let script = format!("{server}; touch ../open; until [ -e ../done ]; do sleep 0.05; done");
        let mut server = world.program("sh").args(["-c", &script]).spawn();
        world.wait_for_file("../open");

        session.grinta("rewind").args(["start", "--yes"]).run().exits(1).stderr_has("has open");
        assert_eq!(world.read(file), "new\n");
        world.write("../done", "");
        server.wait().exits(0);
        session.grinta("rewind").args(["start", "--yes"]).ok();
        assert_eq!(world.read(file), "old");
    }
}

#[test]
fn an_ordinary_user_can_undo_permissions_that_lock_them_out() {
    for damage in [
        "chmod -R 644 src; true",
        "echo 2 >src/deep/f; touch src/new; find src -depth -exec chmod 644 {} +",
        "echo 2 >src/run; find src -depth -exec chmod 000 {} +",
        "echo 2 >src/deep/f; chmod -R a-w .",
        "chmod u+w sealed; echo 2 >sealed/f; chmod u-w sealed",
    ] {
        let world = world!();
        world.sh("mkdir -p src/deep sealed; echo 1 | tee src/deep/f src/run sealed/f; chmod +x src/run; chmod 555 sealed").ok();
        let before = picture(&world, ".");
        let _model = obedient(&world);
        let _daemon = serve_as_ordinary_user(&world);
        let session = after(&world, &format!("$ {damage}"));

        let mode = || world.sh("stat -c %a src").ok().stdout;
        let damaged = mode();
        let preview = session.grinta("rewind").args(["start", "--dry-run"]).ok();
        assert!(!preview.stderr.contains("will not be restored"), "{damage}: {}", preview.stderr);
        assert_eq!(mode(), damaged, "{damage}");

        let done = session.grinta("rewind").args(["start", "--yes"]).json();
        assert_eq!(picture(&world, "."), before, "{damage}");
        session.grinta("rewind").args([&done["undo"].to_string(), "--yes"]).ok();
        assert_eq!(mode(), damaged, "{damage}");
        session.grinta("rewind").args(["start", "--yes"]).ok();
        assert_eq!(picture(&world, "."), before, "{damage}");
        world.sh("chmod -R u+rwx .").ok();
    }
}
