//! Within a turn, a large workspace is watched rather than walked.

use std::fs::{self, File};
use std::os::unix::fs::MetadataExt;
use std::time::{Duration, SystemTime};

use grinta_harness::{World, wait_until, world};

use super::{after, listed, obedient, picture};

fn fill(world: &World) {
    (0..200).for_each(|n| drop(world.write(format!("src/{}/{n}", n % 10), n.to_string())));
}

/// How many directories the daemon watches with each inotify instance that is on the workspace.
fn watches(world: &World) -> Vec<usize> {
    let descriptors = fs::read_dir(format!("/proc/{}/fdinfo", world.daemon().pid)).unwrap();
    let texts = descriptors.filter_map(|descriptor| fs::read_to_string(descriptor.ok()?.path()).ok());
    let root = format!(" ino:{:x} ", world.workspace.metadata().unwrap().ino());
    texts.filter(|text| text.contains(&root)).map(|text| text.matches("inotify wd:").count()).collect()
}

#[test]
fn every_step_of_a_turn_can_be_rewound_to_exactly() {
    let steps = [
        "echo more >>src/1/1; chmod +x src/2/2; ln -s 3 src/3/link",
        "mv src/4 src/5/four; echo moved >src/5/four/4",
        "mkdir -p new/deep; echo 1 >new/deep/f; rm src/6/*; rmdir src/6; echo file >src/6",
        "sed -i s/1/2/ new/deep/f; ln src/7/7 seven; echo linked >>seven",
        "echo again >>seven; mv src old; mv new src",
    ];
    let world = world!();
    fill(&world);
    world.sh("cp -a . ../rehearsal").ok();
    let mut pictures = vec![picture(&world, ".")];
    for step in steps {
        world.sh(step).dir("../rehearsal").ok();
        pictures.push(picture(&world, "../rehearsal"));
    }
    let _model = obedient(&world);
    let session = after(&world, &steps.map(|step| format!("$ {step} ")).concat());

    // After the turn's start comes one before each step, and the turn's end.
    let checkpoints = listed(&session);
    assert_eq!(checkpoints.len(), 1 + pictures.len());
    for ((number, label), expected) in checkpoints[1..].iter().zip(pictures) {
        session.grinta("rewind").args([&number.to_string(), "--files", "--yes"]).ok();
        assert_eq!(picture(&world, "."), expected, "{label}");
    }
}

#[test]
fn the_watch_lasts_as_long_as_the_turn_and_a_small_workspace_has_none() {
    let world = world!();
    let _model = obedient(&world);
    let session = world.start(["--keep-alive", "$ touch a; sleep 300"]);
    world.wait_for_process("sleep 300");
    assert_eq!(watches(&world), [0; 0]);
    session.grinta("interrupt").ok();
    session.wait_for_state("awaiting_input");

    fill(&world);
    session.send("$ touch b; sleep 301");
    world.wait_for_process("sleep 301");
    assert_eq!(watches(&world), [12]);
    session.grinta("interrupt").ok();
    wait_until("the watch to end", || watches(&world).is_empty());
}

#[test]
fn a_write_that_has_no_event_is_in_the_turns_last_checkpoint() {
    let world = world!();
    fill(&world);
    world.write("unseen.sh", "ln src/1/1 ../alias; echo unseen >../alias");
    let _model = obedient(&world);
    let session = after(&world, "$ sh unseen.sh");
    world.write("src/1/1", "later");
    session.grinta("rewind").args(["3", "--yes"]).ok();
    assert_eq!(world.read("src/1/1"), "unseen\n");
}

#[test]
fn a_long_checkpoint_shows_progress_and_delays_neither_the_model_nor_a_stop() {
    let world = world!();
    world.config("[checkpoints]\nmax_total_mib = 10000000");
    // Reading these would take far longer than the test waits.
    (0..10_000).for_each(|n| File::create(world.path(n.to_string())).unwrap().set_len(100 << 20).unwrap());
    let model = obedient(&world);
    let mut run = world.grinta(["run", "--autonomy", "full", "$ touch new"]).terminal(24, 120);
    run.wait_for(" of 10000 files");
    model.request(0);

    let session = world.latest_session();
    session.grinta("stop").ok();
    assert!(session.wait_for_event("checkpoint_failed").to_string().contains("told to end"));
    assert!(!world.path("new").exists());
    run.wait();
}

#[test]
fn the_end_of_a_turn_sweeps_the_other_stores_once_a_day() {
    let world = world!();
    world.sh("mkdir here there").ok();
    let _model = obedient(&world);
    let stores = || fs::read_dir(world.state_dir.join("checkpoints")).unwrap().count();
    let forgotten = world.start(["-C", "there", "$ touch a"]);
    forgotten.wait().exits(0);
    let marker = world.state_dir.join("checkpoints.swept");
    world.wait_for_file(&marker);
    world.grinta(["daemon", "stop"]).ok();
    fs::remove_dir_all(forgotten.directory()).unwrap();

    let session = world.start(["-C", "here", "$ touch a"]);
    session.wait().exits(0);
    assert_eq!((listed(&session).len(), stores()), (3, 2));
    File::open(marker).unwrap().set_modified(SystemTime::now() - Duration::from_secs(25 * 60 * 60)).unwrap();
    session.send("$ touch b");
    wait_until("the forgotten store to go", || stores() == 1);
}
