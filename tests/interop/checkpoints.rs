//! Checkpoints beside real git, and a restore on a real disk that is full.

use grinta_harness::model::Reply;
use grinta_harness::world;

use crate::disk::Disk;

const COMMIT: &str = "git add -A && git -c user.name=test -c user.email=test@example.com commit -qm All";

#[test]
fn a_raw_diff_applies_with_git_and_a_rewind_leaves_git_clean() {
    let world = world!();
    let files = "echo 1 >'a b'; echo x >run; ln -s run link; echo t >file; : >empty; printf 'caf\\351\\r\\n' >é";
    world.sh(&format!("git init -q && {files}; {COMMIT} && git clone -q . ../copy")).ok();
    let work = "echo 2 >>'a b'; chmod +x run; rm link file empty; echo f >link; ln -s run file; \
        printf 'th\\351' >é; mkdir new; echo n >new/f";
    let _model = world.script([Reply::shell(work), Reply::text("done")]);
    world.grinta(["run", "--autonomy", "full", "work"]).ok();
    let session = world.latest_session();

    let patch = session.grinta("diff").args(["--raw"]).command().output().unwrap().stdout;
    world.sh("git apply && test -x run").dir("../copy").stdin(patch).ok();
    world.sh("diff -r --no-dereference -x .git . ../copy").ok();
    session.grinta("rewind").args(["start", "--yes"]).ok();
    assert_eq!(world.sh("git status --porcelain").ok().stdout, "");
}

#[test]
fn a_restore_outlasts_a_full_disk() {
    let world = world!();
    let _disk = Disk::mount_with(world.workspace.clone(), "size=1m");
    let content = "line\n".repeat(140_000);
    world.write("large", &content);
    let _model = world.script([Reply::shell("rm large"), Reply::text("done")]);
    world.grinta(["run", "work"]).ok();
    let session = world.latest_session();

    // A rewind leaves git's state alone, so it cannot make room by moving this aside.
    let filler = world.write(".git/filler", &content);
    let mut rewind = session.grinta("rewind").args(["start", "--yes"]).spawn();
    session.wait_for_event_where("notice", |notice| notice.to_string().contains("No space left"));
    std::fs::remove_file(filler).unwrap();
    rewind.wait().exits(0);
    assert!(world.read("large") == content);
}
