//! The repository's `.grinta.toml`, from a subdirectory and from a worktree.

use grinta_harness::model::Reply;
use grinta_harness::world;

use super::{decision, system_prompt};

#[test]
fn every_file_on_the_way_applies_and_its_paths_start_at_its_own_directory() {
    let world = world!();
    world.write(
        ".grinta.toml",
        "[policy]\ndeny = ['make', 'write:app/db/schema.sql', 'write:vendor/', 'read:docs/*.pdf']\n",
    );
    world.write("app/.grinta.toml", "[policy]\nask = ['npm']\n");
    world.write("vendor/lib/file", "");
    world.commit_all();
    for (directory, command, wanted) in [
        ("app", "make", "refuse"),
        ("app", "npm test", "ask"),
        (".", "npm test", "run"),
        ("app", "touch db/schema.sql", "refuse"),
        ("app", "rm -r db", "refuse"),
        ("app", "touch app/db/schema.sql", "run"),
        ("app", "cat ../docs/a.pdf", "refuse"),
        ("app", "cat docs/a.pdf", "run"),
        ("vendor/lib", "touch file", "refuse"),
    ] {
        assert_eq!(decision(&world, directory, command), wanted, "{command} in {directory}");
    }
}

#[test]
fn trust_is_given_once_for_the_repository_and_its_check_runs_where_it_was_written() {
    let world = world!();
    world.write(".grinta.toml", "[task]\ncheck = './check'\n[policy]\ndeny = ['write:app/kept']\n");
    world.write_program("check", "#!/bin/sh\npwd >>~/checked\n");
    world.write("app/file", "");
    world.commit_all();
    world.write("new/file", "");
    system_prompt(&world, &["-C", "app"]).1.stderr_has("../.grinta.toml is not trusted");
    world.grinta(["trust", "--yes", "-C", "app"]).ok().stdout_has("work/.grinta.toml is trusted");
    world.grinta(["trust", "--show"]).ok().stdout_has("is trusted");

    for flags in [&["-C", "app"][..], &["-C", "app", "--worktree"], &["-C", "new", "--worktree"]] {
        let model = world.script([Reply::shell("touch ../app/kept"), Reply::shell("touch made"), Reply::text("done")]);
        world.grinta(["run", "task"]).args(flags).ok().stderr_has("loaded ../.grinta.toml");
        assert!(model.request(1).last_result().text.contains("denied by the rule"), "{flags:?}");
        let session = world.latest_session().show();
        let top = session["worktree"]["path"].as_str().unwrap_or(world.workspace.to_str().unwrap());
        assert_eq!(world.read(world.home.join("checked")).lines().last(), Some(top));
    }
}

#[test]
fn all_of_a_check_runs_there_even_if_a_part_is_in_the_background() {
    let world = world!();
    world.write(".grinta.toml", "[task]\ncheck = 'true & pwd >~/checked'\n");
    world.write("app/file", "");
    world.commit_all();
    world.grinta(["trust", "--yes"]).ok();
    let _model = world.script([Reply::shell("touch made"), Reply::text("done")]);
    world.grinta(["run", "-C", "app", "task"]).ok();
    assert_eq!(world.read(world.home.join("checked")).trim(), world.workspace.to_str().unwrap());
}

#[test]
fn a_worktree_has_the_ignored_instructions_and_names_what_it_lacks() {
    let world = world!();
    world.write(".gitignore", "CLAUDE.local.md\n.venv\nbuild\n");
    world.write("CLAUDE.md", "Everyone's habits.");
    world.commit_all();
    world.write("CLAUDE.md", "Not committed.");
    world.write("CLAUDE.local.md", "My habits.");
    world.write_program(".venv/bin/python", "#!/bin/sh\n");
    world.write("build/file", "");
    for flags in [&["--worktree"][..], &["--worktree", "--queue"], &["--worktree", "-C", "build"]] {
        let (prompt, output) = system_prompt(&world, flags);
        let counts = ["Everyone's habits.", "My habits.", "Not committed."].map(|text| prompt.matches(text).count());
        assert_eq!(counts, [1, 1, 0], "{flags:?}: {prompt}");
        assert_eq!(output.stderr.contains("works in an empty directory"), flags.contains(&"build"), "{flags:?}");
        output.stderr_has(".venv is not in the worktree");
    }
}

#[test]
fn a_linked_worktree_has_the_trust_of_its_main_checkout_for_the_same_content() {
    let world = world!();
    world.write(".grinta.toml", "[policy]\nautonomy = 'full'\n");
    world.commit_all();
    world.grinta(["trust", "--yes"]).ok();
    world.sh("git worktree add -q ../linked; cp -r ../linked ../copy").ok();
    let is_trusted = |directory| world.grinta(["trust", "--show", "-C", directory]).json()["trusted"] == true;
    assert!(is_trusted("../linked") && !is_trusted("../copy"));
    world.write("../linked/.grinta.toml", "[policy]\nautonomy = 'full'\nallow = ['*']\n");
    assert!(!is_trusted("../linked") && is_trusted("."));
}
