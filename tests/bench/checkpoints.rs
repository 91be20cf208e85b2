//! Times checkpoints beside git, on one generated tree of source-like files with a warm page cache.
//!
//! Git has its default configuration. Each first round starts from an empty store or repository.
//! `GRINTA_BENCH_FILES=N` measures a tree of that size instead of the usual two.

use std::fs::{self, File};
use std::io::Write;
use std::time::{Duration, Instant};

use grinta_workspace::{Claim, Limits, Scan, Store};
use tempfile::TempDir;

use crate::samples::Samples;
use crate::tree::{commit, generate, git, path_of};

const SIZES: &[usize] = if cfg!(debug_assertions) { &[500] } else { &[20_000, 200_000] };
/// The first checkpoint is repeated until this many files have been saved. Git takes minutes over a larger tree.
const FIRST_FILES: usize = 3 * SIZES[0];
const LATER_ROUNDS: usize = 20;
const WATCHED_ROUNDS: usize = 200;
const LARGE_FILE_MIB: &[usize] = if cfg!(debug_assertions) { &[4, 16] } else { &[10, 1000] };

pub fn run() {
    // Memory is measured first, while the allocator holds nothing from the large trees.
    for &mebibytes in LARGE_FILE_MIB {
        memory(mebibytes);
    }
    tiny();
    one_directory();
    match std::env::var("GRINTA_BENCH_FILES") {
        Ok(files) => beside_git(files.parse().expect("GRINTA_BENCH_FILES is a number")),
        Err(_) => {
            for &files in SIZES {
                beside_git(files);
            }
        }
    }
}

fn beside_git(files: usize) {
    let workspace = scratch();
    let root = workspace.path();
    let bytes = generate(root, files);
    println!("  {files} files, {} MB", bytes / 1_000_000);

    let mut adds = Vec::new();
    let mut firsts = Vec::new();
    let mut last = None;
    for _ in 0..FIRST_FILES.div_ceil(files) {
        let _ = fs::remove_dir_all(root.join(".git"));
        git(root, &["init", "--quiet"]);
        adds.push(on_a_quiet_disk(|| git(root, &["add", "-A"])).1);
        let state = scratch();
        let (store, time) = on_a_quiet_disk(|| {
            let mut store = Store::open(state.path(), root).unwrap();
            take(&mut store, Limits::default());
            store
        });
        firsts.push(time);
        last = Some((store, state));
    }
    compare("first checkpoint", firsts.into_iter().collect(), "first `git add -A`", adds.into_iter().collect());

    let (mut store, _state) = last.unwrap();
    commit(root);
    on_a_quiet_disk(|| git(root, &["status"]));
    take(&mut store, Limits::default());
    let unchanged = Samples::take(LATER_ROUNDS, || take(&mut store, Limits::default()));
    let status = Samples::take(LATER_ROUNDS, || git(root, &["status"]));
    compare("later checkpoint, nothing changed", unchanged, "`git status`", status);

    let mut edited = File::options().append(true).open(root.join(path_of(0))).unwrap();
    let changed = Samples::take(LATER_ROUNDS, || {
        edited.write_all(b"// more\n").unwrap();
        take(&mut store, Limits::default());
    });
    let status = Samples::take(LATER_ROUNDS, || git(root, &["status"]));
    compare("later checkpoint, one file changed", changed, "`git status`", status);
    watched(&mut store, &mut edited);
    println!("  the store takes {:.1} MB", store.bytes() as f64 / 1e6);
}

/// Times checkpoints that rely on a watch of the workspace, as those within a turn do.
fn watched(store: &mut Store, edited: &mut File) {
    let take = |store: &mut Store| drop(store.take_watched(claim(), Scan::default()).unwrap());
    let first = Samples::take(LATER_ROUNDS, || {
        store.unwatch();
        take(store);
    });
    first.report("a walk that starts a watch");
    let walks = store.walks();
    Samples::take(WATCHED_ROUNDS, || take(store)).report("watched checkpoint, nothing changed");
    let changed = Samples::take(WATCHED_ROUNDS, || {
        edited.write_all(b"// more\n").unwrap();
        take(store);
    });
    changed.report("watched checkpoint, one file changed");
    println!("  of those, {} fell back to a walk", store.walks() - walks);
}

fn one_directory() {
    let workspace = scratch();
    let state = scratch();
    let file = |number: usize| workspace.path().join(format!("file{number}.rs"));
    for number in 0..SIZES[0] {
        fs::write(file(number), number.to_string()).unwrap();
    }
    println!("  {} files in one directory", SIZES[0]);
    let mut store = Store::open(state.path(), workspace.path()).unwrap();
    on_a_quiet_disk(|| take(&mut store, Limits::default()));
    watched(&mut store, &mut File::options().append(true).open(file(0)).unwrap());
}

fn tiny() {
    let workspace = scratch();
    let state = scratch();
    generate(workspace.path(), 10);
    let mut store = Store::open(state.path(), workspace.path()).unwrap();
    Samples::take(1000, || take(&mut store, Limits::default())).report("10 files, nothing changed");
}

/// Reports the peak memory of a checkpoint that holds one file of this size.
fn memory(mebibytes: usize) {
    let workspace = scratch();
    let state = scratch();
    let mut file = File::create(workspace.path().join("large")).unwrap();
    let mut block = vec![0; 1 << 20];
    for _ in 0..mebibytes {
        fastrand::fill(&mut block);
        file.write_all(&block).unwrap();
    }
    let mut store = Store::open(state.path(), workspace.path()).unwrap();
    // This resets the process's high-water mark.
    fs::write("/proc/self/clear_refs", "5").unwrap();
    take(&mut store, Limits { file_bytes: u64::MAX, ..Limits::default() });
    let status = fs::read_to_string("/proc/self/status").unwrap();
    let peak = status.lines().find_map(|line| line.strip_prefix("VmHWM:")).unwrap().trim();
    println!("  peak memory with one file of {mebibytes} MiB: {peak}");
}

fn scratch() -> TempDir {
    TempDir::new_in(std::env::temp_dir().canonicalize().unwrap()).unwrap()
}

fn claim() -> Claim<'static> {
    Claim::pinned("bench")
}

fn take(store: &mut Store, limits: Limits) {
    let checkpoint = store.take(claim(), Scan { limits, ..Scan::default() }).unwrap();
    assert!(!checkpoint.skipped.iter().any(|skipped| skipped.reason.is_surprising()));
}

/// Times `work` after a sync, so that neither side pays for writing back what the other left.
fn on_a_quiet_disk<T>(work: impl FnOnce() -> T) -> (T, Duration) {
    nix::unistd::sync();
    let began = Instant::now();
    let result = work();
    (result, began.elapsed())
}

fn compare(ours: &str, our_times: Samples, theirs: &str, their_times: Samples) {
    our_times.report(ours);
    their_times.report(theirs);
    println!("  ratio {:.2}", our_times.median().div_duration_f64(their_times.median()));
}
