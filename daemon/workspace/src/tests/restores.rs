//! A restore rewrites only what differs, and loses nothing.

use std::fs::{self, File};
use std::os::unix::fs::MetadataExt;
use std::path::PathBuf;

use super::stored::{OWNER, Stored, claim, noise, picture, target};
use crate::{Plan, Scan, Store, StoreError, Target};

fn left(plan: &Plan) -> Vec<String> {
    plan.left.iter().map(ToString::to_string).collect()
}

#[test]
fn only_what_differs_is_rewritten_and_extra_files_go_to_the_quarantine() {
    let mut stored = Stored::with(&[("same", "s"), ("edited", "1"), (".gitignore", ".env"), (".env", "KEY=1")]);
    stored.put("large", noise(1, (2 << 20) + 1));
    stored.put("one chunk", noise(2, 1 << 20));
    stored.chmod(".env", 0o600);
    let start = stored.take();
    let before = stored.picture();
    let inode = stored.root.join("same").metadata().unwrap().ino();
    stored.put("edited", "2");
    stored.put("new/file", "mine");
    for path in [".env", "large", "one chunk"] {
        stored.remove(path);
    }
    let after = stored.picture();

    let (restored, undo) = stored.restore(start);
    assert!(stored.picture() == before);
    assert_eq!(stored.root.join("same").metadata().unwrap().ino(), inode);
    assert_eq!(fs::read(restored.quarantine.unwrap().join("new/file")).unwrap(), b"mine");
    stored.restore(undo);
    assert_eq!(stored.picture(), after);
}

#[test]
fn nested_repositories_are_held_and_their_git_state_is_not_touched() {
    let mut stored = Stored::with(&[
        (".git/HEAD", "1"),
        (".gitattributes", "* text eol=lf filter=lfs"),
        (".gitignore", "lib/"),
        ("clone/.git/HEAD", "1"),
        ("clone/lib/f", "crlf\r\n"),
        ("submodule/.git", "gitdir: ../.git/modules/submodule"),
        ("submodule/f", "1"),
    ]);
    let before = stored.picture();
    let start = stored.take();
    assert_eq!(stored.picture(), before);
    for path in [".git/HEAD", "clone/.git/HEAD", "clone/lib/f", "submodule/f"] {
        stored.put(path, "2");
    }
    stored.restore(start);
    let now = [".git/HEAD", "clone/.git/HEAD", "clone/lib/f", "submodule/f"].map(|path| stored.get(path));
    assert_eq!(now, ["2", "2", "crlf\r\n", "1"]);
}

#[test]
fn a_new_ignore_rule_neither_loses_a_file_nor_hides_one() {
    let mut stored = Stored::with(&[("src/gen/f", "1")]);
    let start = stored.take();
    stored.put(".gitignore", "data/\nsrc/\ngen/");
    stored.put("data/precious", "p");
    stored.put("src/gen/f", "2");
    let after = stored.picture();
    let (_, undo) = stored.restore(start);
    assert_eq!([stored.get("data/precious"), stored.get("src/gen/f")], ["p", "1"]);
    stored.restore(undo);
    assert_eq!(stored.picture(), after);
}

#[test]
fn an_ignored_file_that_a_tool_changed_goes_back_even_to_an_earlier_checkpoint() {
    let mut stored = Stored::with(&[(".gitignore", "vendor/"), ("vendor/lib", "1"), ("vendor/other", "1")]);
    let start = stored.take();
    let mut later = Vec::new();
    for path in ["vendor/lib", "vendor/new", "vendor/lib"] {
        let scan = Scan { also: &[PathBuf::from(path)], ..Scan::default() };
        later.push(stored.store.take(claim(), scan).unwrap().id);
        stored.put(path, format!("edit {}", later.len()));
    }
    stored.put("vendor/other", "2");
    let after = stored.picture();

    let plan = {
        let target = Target { later: &later, ..target(start) };
        stored.store.prepare_restore(target, claim(), &stored.state, Scan::default()).unwrap()
    };
    stored.begin(&plan);
    stored.finish();
    assert_eq!([stored.get("vendor/lib"), stored.get("vendor/other")], ["1", "2"]);
    assert!(!stored.root.join("vendor/new").exists());
    stored.restore(plan.present.id);
    assert_eq!(stored.picture(), after);
}

#[test]
fn a_restore_never_writes_through_a_link() {
    let mut stored = Stored::with(&[("dir/f", "1"), ("file", "1"), ("hard", "1"), ("../outside/f", "theirs")]);
    let start = stored.take();
    let before = stored.picture();
    for path in ["dir", "file", "hard"] {
        stored.remove(path);
    }
    stored.link("dir", "../outside");
    stored.link("file", "../outside/f");
    fs::hard_link(stored.root.join("../outside/f"), stored.root.join("hard")).unwrap();
    stored.restore(start);
    assert_eq!((stored.picture(), stored.get("../outside/f")), (before, "theirs".into()));
}

#[test]
fn what_was_skipped_is_left_alone_and_reported() {
    let mut stored = Stored::with(&[(".gitignore", "out/"), ("grew", "1"), ("swapped", "1")]);
    let start = stored.take();
    File::create(stored.root.join("grew")).unwrap().set_len(1 << 30).unwrap();
    stored.remove("swapped");
    stored.put("swapped/out/f", "kept");
    let plan = stored.plan(start);
    let named = [
        "grew (larger than the limit on one file)",
        "swapped (something that checkpoints do not hold is in its way)",
        "swapped/out (ignored)",
    ];
    assert_eq!(left(&plan), named);
    stored.begin(&plan);
    assert!(stored.finish().failed.is_empty());
    assert_eq!(stored.root.join("grew").metadata().unwrap().len(), 1 << 30);
    assert_eq!(stored.get("swapped/out/f"), "kept");
}

#[test]
fn a_cut_restore_is_found_and_completed_without_losing_what_changed_meanwhile() {
    let mut stored = Stored::with(&[("a", "1"), ("b", "1")]);
    let start = stored.take();
    let before = stored.picture();
    for path in ["a", "b", "extra"] {
        stored.put(path, "2");
    }
    let plan = stored.plan(start);
    stored.begin(&plan);
    stored.store.apply_restore(&|_, _| {}).unwrap();
    stored.store.release(OWNER).unwrap();

    let mut stored = stored.reopen(|_| {});
    assert!(Store::has_pending_restore(&stored.state, &stored.root));
    assert_eq!(stored.store.pending_restore().unwrap().unwrap(), "note");
    assert!(matches!(stored.store.begin_restore(&plan, &stored.state, ""), Err(StoreError::RestorePending)));
    for path in ["a", "extra"] {
        stored.put(path, "3");
    }
    let quarantine = picture(&stored.finish().quarantine.unwrap());
    let moved = ["a", "again-2/a", "extra", "again-2/extra"].map(|path| quarantine[&PathBuf::from(path)].1.to_string());
    assert_eq!(moved, ["2", "3", "2", "3"]);
    assert_eq!(stored.picture(), before);
    assert!(!Store::has_pending_restore(&stored.state, &stored.root));
}

#[test]
fn files_that_are_only_valid_together_stay_if_one_of_them_is_not_held() {
    let large = noise(1, 2 << 20);
    for (unheld, held) in [
        ("app.db", "app.db-wal"),
        ("app.db-wal", "app.db"),
        ("state", "state-journal"),
        ("a.duckdb", "a.duckdb.wal"),
        ("roads.shp", "roads.dbf"),
        ("R.SHP", "R.SHX"),
        ("x.bam", "x.bai"),
        ("x.fa", "x.fa.amb"),
        ("appendonly.aof.1.base.rdb", "appendonly.aof.manifest"),
        ("chroma.sqlite3", "0b9c2f6e-1d3a-4c5b-8e7f-a1b2c3d4e5f6/header.bin"),
        ("pg/base/1/1259", "pg/global/pg_control"),
    ] {
        let mut stored = Stored::with(&[(".gitignore", unheld), (held, "1"), ("pg/PG_VERSION", ""), ("app.rs", "1")]);
        stored.put(unheld, &large);
        let start = stored.take();
        stored.put(held, "2");
        stored.put("app.rs", "2");

        let plan = stored.plan(start);
        assert!(left(&plan).iter().any(|left| left.ends_with(&format!("(belongs with {unheld})"))), "{plan:?}");
        stored.begin(&plan);
        stored.finish();
        assert_eq!([stored.get(held), stored.get("app.rs")], ["2", "1"], "{held}");
    }
}

#[test]
fn a_shared_stem_ties_binary_files_and_nothing_ties_source_to_the_data_beside_it() {
    let texts = ["tiles.py", "main.go", "notes.txt", "api/main.py", "kv/main.py", "version/Dockerfile"];
    let mut stored = Stored::with(&[(".gitignore", "*.pack\n/main\n*.bak\n*.sqlite3\n*.mdb\ncache/")]);
    for path in texts.iter().chain(&["api/cache/f", "kv/cache/f", "version/cache/f", "version/PG_VERSION"]) {
        stored.put(path, "1");
    }
    for path in ["tiles.pack", "main", "api/chroma.sqlite3", "kv/data.mdb"] {
        stored.put(path, noise(1, 2 << 20));
    }
    stored.put("Tiles.toc", "\x001");
    let start = stored.take();
    for path in texts {
        stored.put(path, "2");
    }
    stored.put("Tiles.toc", "\x002");
    stored.put("notes.txt.bak", noise(2, 2 << 20));

    stored.restore(start);
    assert_eq!(texts.map(|path| stored.get(path)), ["1"; 6]);
    assert_eq!(stored.get("Tiles.toc"), "\x002");
}

#[test]
fn a_lock_on_any_member_keeps_the_whole_family_whatever_its_names() {
    for (locked, changed) in [("cache-lock", "cache"), ("map", "map-journal"), ("alone", "alone"), ("LOCK", "07.ldb")] {
        let mut stored = Stored::with(&[(locked, "1"), (changed, "1"), ("CURRENT", ""), ("cache.rs", "1")]);
        let start = stored.take();
        stored.put(changed, "2");
        stored.put("cache.rs", "2");
        let lock = File::open(stored.root.join(locked)).unwrap();
        lock.lock().unwrap();

        let plan = stored.plan(start);
        assert_eq!(left(&plan), [format!("{changed} (part of what a process has open and locked)")]);
        stored.begin(&plan);
        stored.finish();
        assert_eq!([stored.get(changed), stored.get("cache.rs")], ["2", "1"], "{changed}");
    }
}

#[test]
fn sqlite_is_known_by_its_header_when_it_is_written_while_it_is_read() {
    let mut stored = Stored::with(&[("map.gpkg", "SQLite format 3\0")]);
    let path = stored.root.join("map.gpkg");
    let write = |_, _| fs::write(&path, "SQLite format 3\0 and more").unwrap();
    let torn = stored.store.take(claim(), Scan { progress: &write, ..Scan::default() }).unwrap();
    assert_eq!(torn.skipped[0].to_string(), "map.gpkg (a database that was being written)");
}

#[test]
fn worktrees_are_known_behind_a_link() {
    let worktree = "elsewhere/app-0123456789ab/7k2f";
    let mut stored = Stored::with(&[("build-0123456789ab/sub/f", "1")]);
    let start = stored.take();
    stored.put(format!("{worktree}/.git"), "gitdir: /src/app/.git/worktrees/7k2f\n");
    stored.put(format!("{worktree}/f"), "theirs");
    stored.put("build-0123456789ab/sub/f", "2");
    stored.restore(start);
    assert_eq!([stored.get(&format!("{worktree}/f")), stored.get("build-0123456789ab/sub/f")], ["theirs", "1"]);
}

#[test]
fn a_database_that_is_written_while_it_is_read_is_not_held() {
    let mut stored = Stored::with(&[("app.db", "1"), ("app.db-wal", "1")]);
    let path = stored.root.join("app.db");
    let write = |_, _| fs::write(&path, "written after it was read").unwrap();
    let torn = stored.store.take(claim(), Scan { progress: &write, ..Scan::default() }).unwrap();
    assert_eq!(torn.skipped[0].to_string(), "app.db (a database that was being written)");

    stored.put("app.db-wal", "2");
    stored.restore(torn.id);
    assert_eq!(stored.get("app.db-wal"), "2");
}

#[test]
fn a_restore_that_is_taken_back_leaves_all_as_it_was_and_spares_later_edits() {
    let mut stored = Stored::with(&[("edited", "1"), ("gone/f", "1"), ("mine", "1"), ("swap", "1")]);
    let start = stored.take();
    stored.remove("gone");
    stored.remove("swap");
    for path in ["edited", "mine", "new/f", "swap/f"] {
        stored.put(path, "2");
    }
    let plan = stored.plan(start);
    stored.put("mine", "3");
    let expected = stored.picture();

    stored.begin(&plan);
    stored.store.apply_restore(&|_, _| {}).unwrap();
    stored.put("mine", "3");
    assert!(stored.store.take_back_restore(&|_, _| {}).unwrap().failed.is_empty());
    assert_eq!(stored.picture(), expected);
}

#[test]
fn a_restore_that_release_0_1_0_began_is_completed() {
    let mut stored = Stored::with(&[("f", "1")]);
    let start = stored.take();
    stored.put("f", "2");
    let quarantine = stored.state.join("quarantine").into_os_string();
    let journal = postcard::to_extend(&(stored.take(), start, quarantine, "old"), b"grinta restore 1\n".to_vec());
    let mut stored = stored.reopen(|directory| fs::write(directory.join("restore"), journal.unwrap()).unwrap());

    assert_eq!(stored.store.pending_restore().unwrap().unwrap(), "old");
    stored.finish();
    assert_eq!(stored.get("f"), "1");
}

#[test]
fn the_quarantine_may_be_on_another_file_system() {
    let mut stored = Stored::with(&[]);
    let other = tempfile::tempdir_in("/dev/shm").unwrap();
    let start = stored.take();
    stored.put("run", "x");
    stored.chmod("run", 0o750);
    stored.link("link", "run");
    let extra = stored.picture();
    let plan = stored.plan(start);
    stored.store.begin_restore(&plan, &other.path().join("q"), "").unwrap();
    assert_eq!(picture(&stored.finish().quarantine.unwrap()), extra);
    assert!(stored.picture().is_empty());
}
