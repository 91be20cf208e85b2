//! What a checkpoint holds and skips, and what differs between two.

use std::fs::{self, File};
use std::sync::atomic::{AtomicU64, Ordering};
use std::time::{Duration, Instant};

use bstr::ByteSlice;

use super::scratch::{SECRET, assert_says, mask};
use super::stored::{Stored, claim, picture};
use crate::{Limits, Scan, Store, Tally};

fn skipped(store: &mut Store, limits: Limits) -> Vec<String> {
    let checkpoint = store.take(claim(), Scan { limits, ..Scan::default() }).unwrap();
    checkpoint.skipped.iter().map(ToString::to_string).collect()
}

fn files_read(stored: &mut Stored) -> u64 {
    let read = AtomicU64::new(0);
    let progress = |_, total| read.store(total, Ordering::Relaxed);
    stored.store.take(claim(), Scan { progress: &progress, ..Scan::default() }).unwrap();
    read.into_inner()
}

#[test]
fn an_unchanged_tree_reads_no_content_and_adds_no_data() {
    let mut stored = Stored::with(&[]);
    for n in 0..600 {
        stored.put(format!("{}/{n}", n % 30), n.to_string());
    }
    assert_eq!(files_read(&mut stored), 600);
    let first = stored.take();
    let pack = picture(&stored.store_directory());
    // Files of the present clock tick are read again until it ends.
    let deadline = Instant::now() + Duration::from_secs(60);
    while files_read(&mut stored) > 0 {
        assert!(Instant::now() < deadline, "unchanged files are still read");
    }
    assert_eq!((stored.take(), picture(&stored.store_directory())), (first, pack));

    let mut stored = stored.reopen(|_| {});
    assert_eq!(files_read(&mut stored), 0);
    stored.put("0/0", "x");
    assert_eq!(files_read(&mut stored), 1);
}

#[test]
fn a_write_that_keeps_size_and_mtime_is_seen() {
    let mut stored = Stored::with(&[("f", "00")]);
    let path = stored.root.join("f");
    let modified = path.metadata().unwrap().modified().unwrap();
    let mut last = stored.take();
    for round in 1..30 {
        stored.put("f", format!("{round:02}"));
        File::open(&path).unwrap().set_modified(modified).unwrap();
        let next = stored.take();
        assert_ne!(next, last);
        last = next;
    }
}

#[test]
fn limits_hold_and_skipped_paths_are_named() {
    let mut stored = Stored::with(&[(".gitignore", "out/\n*.log"), ("out/o", ""), (".git/HEAD", ""), ("a/b/c", "1")]);
    File::create(stored.root.join("sparse")).unwrap().set_len(10 << 30).unwrap();
    File::create(stored.root.join("big.log")).unwrap().set_len(2 << 20).unwrap();
    stored.fifo("fifo");
    assert_eq!(
        skipped(&mut stored.store, Limits::default()),
        [
            "sparse (larger than the limit on one file)",
            "fifo (a FIFO, socket or device)",
            "big.log (ignored)",
            "out (ignored)",
            ".git (git's own state)"
        ]
    );
    assert!(stored.store.bytes() < 4096);
    let files = Limits { files: 8, ..Limits::default() };
    assert_eq!(skipped(&mut stored.store, files)[0], "a/b (past the limit on a checkpoint's files)");
    let bytes = Limits { total_bytes: 10, ..Limits::default() };
    assert_eq!(skipped(&mut stored.store, bytes)[0], ".gitignore (past the limit on a checkpoint's size)");
    let scan = Scan { limits: Limits { files: 3, ..Limits::default() }, ..Scan::default() };
    assert_says(stored.store.take(claim(), scan).unwrap_err(), "more than 3 entries");
}

#[test]
fn the_heaviest_directory_is_cut_first_wherever_it_lies() {
    let sources = ["src/a/b/c/deep.rs", "src/lib.rs", "top.rs", "app/src/main.rs"];
    for heavy in ["data", "zz", "app/data", "app/src/fixtures"] {
        for spread in [1, 10] {
            let mut stored = Stored::with(&sources.map(|path| (path, "a source file, larger than a data file")));
            for n in 0..95 {
                stored.put(format!("{heavy}/{}/{n}", n % spread), "0123456789");
            }
            let limits = Limits::default();
            for limits in [Limits { files: 100, ..limits }, Limits { total_bytes: 500, ..limits }] {
                let cut = skipped(&mut stored.store, limits);
                assert!(!cut.is_empty() && cut.iter().all(|path| path.starts_with(heavy)), "{heavy}: {cut:?}");
            }
        }
    }
}

#[test]
fn a_home_directory_does_not_save_the_store_that_is_in_it() {
    let stored = Stored::with(&[(".local/state/grinta/x", ""), ("notes", "")]);
    let mut store = Store::open(&stored.root.join(".local/state/grinta"), &stored.root).unwrap();
    assert_eq!(skipped(&mut store, Limits::default()), [".local/state/grinta (Grinta's own state)"]);
}

#[test]
fn a_repository_that_ignores_the_whole_workspace_does_not_hide_it() {
    let mut stored = Stored::with(&[("../.git/HEAD", ""), ("../.gitignore", "*"), ("src/f", "")]);
    assert_eq!(skipped(&mut stored.store, Limits::default()), [""; 0]);
}

#[test]
fn git_head_is_read_from_loose_and_packed_refs_and_from_a_linked_worktree() {
    let mut stored = Stored::with(&[("../.git/HEAD", "ref: refs/heads/main\n")]);
    let mut check = |path, content, head| {
        stored.put(path, content);
        assert_eq!(stored.store.take(claim(), Scan::default()).unwrap().git_head.unwrap(), head);
    };
    check("f", "", "main");
    check("../.git/packed-refs", "# pack-refs\n1111 refs/heads/a\n2222 refs/heads/main\n", "main at 2222");
    check("../.git/refs/heads/main", "3333\n", "main at 3333");
    check("../.git/worktrees/w/HEAD", "ref: refs/heads/a\n", "main at 3333");
    check("../.git/worktrees/w/commondir", "../..\n", "main at 3333");
    check(".git", "gitdir: ../.git/worktrees/w\n", "a at 1111");
}

#[test]
fn changes_are_counted_and_shown_as_patches() {
    let mut stored = Stored::with(&[("dir/gone", "1\n"), ("run", "x"), ("key", "a\n")]);
    stored.chmod("run", 0o644);
    stored.chmod("dir/gone", 0o644);
    stored.put("caf\u{e9} \n", b"caf\xe9\n");
    stored.put("image", b"\0a");
    let before = stored.take();
    stored.remove("dir");
    stored.chmod("run", 0o755);
    stored.put("key", format!("{SECRET}\n"));
    stored.put("caf\u{e9} \n", b"th\xe9");
    stored.put("image", b"\0b");
    stored.link("link", "run");
    fs::create_dir(stored.root.join("empty")).unwrap();
    let after = stored.take();

    let changes = stored.store.changes(before, after).unwrap();
    assert_eq!(Tally::of(&changes), Tally { changed: 6, deleted: 1 });
    let patch =
        |filter| -> Vec<u8> { changes.iter().flat_map(|c| stored.store.diff(c, filter).unwrap().patch).collect() };
    let raw = b"diff --git \"a/caf\\303\\251 \\012\" \"b/caf\\303\\251 \\012\"\n\
        --- \"a/caf\\303\\251 \\012\"\t\n+++ \"b/caf\\303\\251 \\012\"\t\n\
        @@ -1 +1 @@\n-caf\xe9\n+th\xe9\n\\ No newline at end of file\n\
        diff --git a/dir/gone b/dir/gone\ndeleted file mode 100644\n--- a/dir/gone\n+++ /dev/null\n@@ -1 +0,0 @@\n-1\n\
        diff --git a/image b/image\nBinary files a/image and b/image differ\n\
        diff --git a/key b/key\n--- a/key\n+++ b/key\n@@ -1 +1 @@\n-a\n+hunter2-hunter2\n\
        diff --git a/link b/link\nnew file mode 120000\n--- /dev/null\n+++ b/link\n\
        @@ -0,0 +1 @@\n+run\n\\ No newline at end of file\n\
        diff --git a/run b/run\nold mode 100644\nnew mode 100755\n";
    assert_eq!(patch(None).as_bstr(), raw.as_bstr());
    assert_says(patch(Some(&mask)).as_bstr(), "-a\n+[masked]\n");

    stored.put(SECRET, "named after it");
    let named = stored.take();
    let change = &stored.store.changes(after, named).unwrap()[0];
    let patch = stored.store.diff(change, Some(&mask)).unwrap().patch;
    assert!(patch.contains_str("+++ b/[masked]") && !patch.contains_str(SECRET));
}
