//! A rewind beside real SQLite and real git.

use grinta_harness::model::Reply;
use grinta_harness::{Session, World, world};

const GIT: &str = "git -c user.name=test -c user.email=test@example.com";
/// With this, SQLite's shell leaves its log beside the database, as a program that was killed does.
const SQLITE: &str = "sqlite3 -cmd '.dbconfig no_ckpt_on_close on' app.db";

/// A new session whose one turn has run `command`.
fn after<'a>(world: &'a World, command: &str) -> Session<'a> {
    let _model = world.script([Reply::shell(command), Reply::text("done")]);
    world.grinta(["run", "--autonomy", "full", "work"]).ok();
    world.latest_session()
}

fn add_rows(count: u32) -> String {
    format!("insert into t select randomblob(1000) from generate_series(1, {count});")
}

/// Makes an ignored database with `rows` rows in its main file, and one more in its log.
fn make_database(world: &World, rows: u32) {
    let fill = format!("pragma journal_mode=wal; create table t(x); {}", add_rows(rows));
    world.sh(&format!("echo 'app.db*' >.gitignore; sqlite3 app.db '{fill}' && {SQLITE} '{}'", add_rows(1))).ok();
    assert!(world.path("app.db-wal").metadata().unwrap().len() > 0);
}

fn check_and_count(world: &World) -> String {
    world.sh("sqlite3 app.db 'pragma integrity_check; select count(*) from t'").ok().stdout
}

#[test]
fn a_database_and_its_log_are_restored_together_or_not_at_all() {
    let into_main_file = format!("sqlite3 app.db '{}'", add_rows(100));
    let into_log = format!("{SQLITE} '{}'", add_rows(100));
    let past_the_limit = format!("sqlite3 app.db '{}'", add_rows(3000));
    for (rows, work, rows_after) in [
        (5000, &into_main_file, 5101),
        (5000, &into_log, 5101),
        (10, &into_main_file, 11),
        (10, &into_log, 11),
        (10, &past_the_limit, 11),
    ] {
        let world = world!();
        make_database(&world, rows);
        let session = after(&world, &format!("{work}; touch new"));

        let rewind = session.grinta("rewind").args(["start", "--yes"]).ok();
        assert_eq!(rewind.stderr.contains("app.db-wal (belongs with app.db)"), rows == 5000, "{}", rewind.stderr);
        assert_eq!(check_and_count(&world), format!("ok\n{rows_after}\n"), "{rows} rows, then {work}");
        assert!(!world.path("new").exists());
    }
}

#[test]
fn a_database_that_another_program_has_open_is_left_to_it() {
    let world = world!();
    make_database(&world, 10);
    let session = after(&world, &format!("{SQLITE} '{}'", add_rows(5)));
    let wait = ".shell touch ../open; until [ -e ../done ]; do sleep 0.05; done";
    let mut user = world.program("sqlite3").args(["app.db", "select count(*) from t", wait, &add_rows(1)]).spawn();
    world.wait_for_file("../open");

    session.grinta("rewind").args(["start", "--dry-run"]).ok().stderr_has("will not be restored: app.db-wal");
    session.grinta("rewind").args(["start", "--yes"]).run().exits(1).stderr_has(&format!("process {}", user.pid));
    world.write("../done", "");
    user.wait().exits(0);
    assert_eq!(check_and_count(&world), "ok\n17\n");

    session.grinta("rewind").args(["start", "--yes"]).ok();
    assert_eq!(check_and_count(&world), "ok\n11\n");
}

#[test]
fn an_open_database_of_any_name_keeps_its_rollback_journal() {
    let world = world!();
    world.sh(&format!("sqlite3 map.gpkg 'create table t(x); {}'", add_rows(100))).ok();
    let session = after(&world, &format!("sqlite3 map.gpkg 'create index i on t(x); {}'", add_rows(100)));
    let write = "pragma cache_size=1; begin; update t set x=randomblob(1000);";
    let wait = ".shell touch ../open; until [ -e ../done ]; do sleep 0.05; done";
    let mut user = world.program("sqlite3").args(["map.gpkg", write, wait]).spawn();
    world.wait_for_file("../open");

    session.grinta("rewind").args(["start", "--yes"]).run().exits(1).stderr_has("not restored: map.gpkg (");
    world.write("../done", "");
    user.wait().exits(0);
    assert_eq!(world.sh("sqlite3 map.gpkg 'pragma integrity_check; select count(*) from t'").ok().stdout, "ok\n200\n");
}

#[test]
fn a_log_stays_with_a_database_that_cannot_be_written_after_all() {
    let world = world!();
    make_database(&world, 10);
    // The database passes the limit on a file's size. Its saved copies do not, since they compress.
    let fill = "insert into t select zeroblob(1000) from generate_series(1, 3000);";
    world.sh(&format!("rm .gitignore; sqlite3 app.db '{fill}' && {SQLITE} '{}'", add_rows(1))).ok();
    let work = format!("sqlite3 app.db 'create index i on t(x)' && {SQLITE} '{}'; touch new", add_rows(5));
    let session = after(&world, &work);
    world.grinta(["daemon", "stop"]).ok();
    let _daemon = world.grintad(["serve"]).under(["prlimit", "--fsize=2000000"]).serving();

    let rewind = session.grinta("rewind").args(["start", "--yes"]).run().exits(1);
    assert!(!rewind.stdout.contains("app.db"), "{}", rewind.stdout);
    rewind.stderr_has("app.db (File too large").stderr_has("app.db-wal (belongs with app.db)");
    assert_eq!(check_and_count(&world), "ok\n3017\n");
    assert!(!world.path("new").exists());
}

#[test]
fn a_change_to_gits_state_is_named_wherever_git_keeps_it() {
    for (place, name) in [(&["--worktree"][..], ": .git ("), (&["-C", "sub"], ": ../.git ("), (&[], ": .git (")] {
        for command in ["git branch -D other", "git config a.b c", "git tag x", "git rm --cached :/f", "git status"] {
            let world = world!();
            let commit = format!("git add . && {GIT} commit -qm first && git branch other");
            world.sh(&format!("git init -q && mkdir sub && touch f sub/f && {commit}")).ok();
            // A change in the clock tick of a checkpoint counts as later, so the second turn's start is the target.
            let replies = [Reply::shell("sleep 0.05"), Reply::text("done"), Reply::shell(command), Reply::text("done")];
            let _model = world.script(replies);
            world.grinta(["run", "--autonomy", "full"]).args(place).args(["work"]).ok();
            let session = world.latest_session();
            session.grinta("send").args(["more"]).ok();
            session.wait().exits(0);
            let checkpoints = session.events_of("checkpoint_taken");
            let target = checkpoints.iter().rfind(|checkpoint| checkpoint["label"] == "turn start").unwrap()["number"]
                .to_string();

            let said = if command == "git status" { "Nothing has changed" } else { name };
            session.grinta("diff").args([&target]).ok().stderr_has(said);
            let rewind = session.grinta("rewind").args([&target, "--yes"]).ok();
            assert_eq!(rewind.stderr.contains("stays staged"), command.contains("--cached"), "{}", rewind.stderr);
        }
    }
}

#[test]
fn a_git_command_that_was_left_half_way_is_reported() {
    for (directory, command) in [(".", "merge"), (".", "rebase"), ("nested", "cherry-pick")] {
        let world = world!();
        let commit = |text| format!("echo {text} >f && git add f && {GIT} commit -qm {text}");
        let branches =
            [commit("base"), "git branch side".into(), commit("ours"), "git checkout -q side".into(), commit("theirs")];
        world
            .sh(&format!("mkdir -p {directory} && cd {directory} && git init -qb main && {}", branches.join(" && ")))
            .ok();
        let session = after(&world, &format!("cd {directory}; {GIT} {command} main; true"));

        let place = if directory == "." { "" } else { " in nested" };
        let warning = format!("git is in the middle of a {command}{place},");
        session.grinta("rewind").args(["start", "--dry-run"]).ok().stderr_has(&warning);
        assert!(session.grinta("rewind").args(["start", "--yes"]).json()["warnings"].to_string().contains(&warning));
        assert_eq!(world.read(format!("{directory}/f")), "theirs\n");
    }
}

#[test]
fn a_rewind_of_the_home_directory_leaves_other_sessions_worktrees_alone() {
    let world = world!();
    let home = world.root().join("house");
    world.set_env("XDG_DATA_HOME", home.join(".local/share"));
    world.write(home.join("notes"), "1");
    world.sh(&format!("git init -q && echo 1 >f && git add f && {GIT} commit -qm first")).ok();
    let _model = world.respond(|request| match request.last_user_message() {
        _ if request.entries.iter().any(|entry| matches!(entry, grinta_harness::model::Entry::Result(_))) => {
            Reply::text("done")
        }
        task => Reply::shell(task),
    });
    let run = |args: &[&str]| {
        world.grinta(["run", "--autonomy", "full"]).args(args).ok();
        world.latest_session()
    };

    let earlier = run(&["--worktree", "echo earlier >f"]);
    let at_home = run(&["-C", home.to_str().unwrap(), "echo 2 >notes"]);
    let later = run(&["--worktree", "echo later >f"]);
    let file_of = |session: &Session| format!("{}/f", session.show()["workspace"].as_str().unwrap());
    world.write(file_of(&earlier), "earlier, and edited");

    at_home.grinta("rewind").args(["start", "--yes"]).ok().stderr_has("other sessions' worktrees");
    assert_eq!(world.read(home.join("notes")), "1");
    assert_eq!([&earlier, &later].map(|session| world.read(file_of(session))), ["earlier, and edited", "later\n"]);
}
