//! Whatever a release stored opens whole, and the work in it goes on.
//!
//! A scene is a function that leaves files behind, and one that takes them up. The first runs only while
//! `tests/fixtures/releases/record` makes this version's archive of the scene. The second runs on every version's.
//! Both run on a stand-in machine whose files are under `/mnt`, so that an archive names nothing of the real one.

mod at_rest;
mod cut_short;
mod queue;
mod user_files;

use std::fs;
use std::path::Path;
use std::process::Command;

use grinta_harness::{Process, Signal, World, installed, releases};
use serde_json::{Value, json};

use crate::rerun;

const INSIDE: &str = "GRINTA_TEST_STAND_IN";

/// Gives the stand-in machine its programs, a fixed identity, and a boot id that a test can change.
const STAND_IN: &str = r#"
PATH=$PATH:/usr/sbin:/sbin
ip link set lo up
hostname stand-in
mount -t tmpfs -o mode=755 none /mnt
show() { mkdir "/mnt/$1" && mount --bind -o ro "$2" "/mnt/$1"; }
show grinta "$PROGRAMS"
show bubblewrap "$BUBBLEWRAP"
# Bubblewrap may mount a /proc only while there is one that nothing covers in part.
mkdir /mnt/proc && mount -t proc none /mnt/proc
echo stand-in | tee /mnt/machine-id >/mnt/boot-id
mount --bind /mnt/machine-id /etc/machine-id
mount --bind /mnt/boot-id /proc/sys/kernel/random/boot_id
# The shell stays as the first process, and collects orphans.
"$@" && exit
"#;

/// The directories under `/mnt` that an archive holds.
const ARCHIVED: [&str; 4] = ["state", "work", "home", "run"];

/// An archive is opened years after it was made, so nothing in it may expire.
const NO_EXPIRY: &str = "[recovery]\nresume_within_seconds = 3000000000\n[checkpoints]\nkeep_days = 36500\n";

/// Plays the scene of this `name`. `open` also gets the folder of the release. A test does nothing else.
fn scene(name: &str, record: fn(&World), open: fn(&World, &Path)) {
    if std::env::var_os(INSIDE).is_none() {
        return rerun::assert_passes(&mut on_the_stand_in());
    }
    let archive = |release: &Path| release.join(format!("{name}.tar.gz"));

    if releases::is_recording() {
        let world = boot('a');
        world.config(NO_EXPIRY);
        record(&world);
        cut_power();
        pack(&world, &archive(&releases::present()));
    }
    assert!(archive(&releases::present()).exists(), "run tests/fixtures/releases/record");

    // A scene may be younger than a release.
    for release in releases::all().into_iter().filter(|release| archive(release).exists()) {
        eprintln!("opening {}", archive(&release).display());
        let world = boot('b');
        world.program("tar").args(["-C", "/mnt", "-xf"]).args([archive(&release)]).ok();
        open(&world, &release);
        cut_power();
    }
}

fn on_the_stand_in() -> Command {
    let mut again = Command::new("unshare");
    again.args(["--net", "--uts", "--pid", "--fork", "--kill-child", "--mount-proc", "sh", "-ec", STAND_IN, "sh"]);
    again.arg(std::env::current_exe().unwrap()).env(INSIDE, "1").env("BUBBLEWRAP", installed("bubblewrap"));
    again.env("PROGRAMS", Path::new(env!("CARGO_BIN_EXE_grinta")).parent().unwrap());
    again
}

/// Empties the stand-in machine, gives it a boot id that is made of `digit`, and returns a world on it.
fn boot(digit: char) -> World {
    fs::write("/mnt/boot-id", digit.to_string().repeat(32)).unwrap();
    let mut world = World::new("/mnt/grinta/grinta", "/mnt/grinta/grintad");
    let empty = format!("cd /mnt; rm -rf {}; mkdir -m 700 work home run", ARCHIVED.join(" "));
    world.sh(&empty).ok();

    world.state_dir = "/mnt/state".into();
    world.workspace = "/mnt/work".into();
    world.home = "/mnt/home".into();
    world.set_env("XDG_RUNTIME_DIR", "/mnt/run");
    world.set_env("PATH", "/mnt/bubblewrap/bin:/usr/local/bin:/usr/bin:/bin");
    world
}

/// Ends every process that the test has started. In its PID namespace there are no others, but for the first shell.
fn cut_power() {
    assert_eq!(std::os::unix::process::parent_id(), 1, "this is not the stand-in machine");
    grinta_harness::wait_until("every process to end", || {
        let pids = fs::read_dir("/proc").unwrap().filter_map(|entry| entry.ok()?.file_name().to_str()?.parse().ok());
        let left: Vec<_> =
            pids.filter(|pid| ![1, std::process::id()].contains(pid)).filter_map(Process::find).collect();
        // If they were killed one by one, the others would have time to react.
        for signal in [Signal::STOP, Signal::KILL] {
            left.iter().for_each(|process| process.signal(signal));
        }
        left.is_empty()
    });
}

/// Makes a tar file, because git keeps neither modes, empty directories nor other repositories.
fn pack(world: &World, archive: &Path) {
    world.sh("rm -rf /mnt/state/logs /mnt/state/reserve").ok();
    let real_home = std::env::home_dir().unwrap();
    for real in [Path::new(env!("CARGO_MANIFEST_DIR")), world.root(), &real_home.join("")] {
        let search = world.program("grep").args(["-rlF", "-D", "skip"]).args([real]).args(ARCHIVED).dir("/mnt");
        search.run().exits(1);
    }
    world.program("tar").args(["-C", "/mnt", "--format=posix", "-czf"]).args([archive]).args(ARCHIVED).ok();
}

/// Writes a recording of these replies, and returns the option that makes it a session's model.
fn replaying(world: &World, name: &str, replies: &[Value]) -> String {
    let lines: String = [json!({"grinta_replay": 1})].iter().chain(replies).map(|line| format!("{line}\n")).collect();
    format!("--model=replay/{}", world.write(world.home.join(format!("{name}.jsonl")), lines).display())
}

/// Returns a reply of a recording that calls a tool.
fn call(tool: &str, arguments: Value) -> Value {
    json!({"calls": [{"name": tool, "arguments": arguments}]})
}

/// Returns a reply of a recording that runs a command.
fn shell(command: &str) -> Value {
    call("shell", json!({"command": command}))
}

/// Returns a reply of a recording that ends the turn.
fn answer(text: &str) -> Value {
    json!({"text": text})
}

/// Makes the workspace a repository whose one file, `notes`, says `before`.
fn make_repository(world: &World) {
    world.write("notes", "before\n");
    // Git's sample hooks would only fill the archive.
    world.sh("git init -qb main --template=").ok();
    world.commit_all();
}
