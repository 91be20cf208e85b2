//! The project's virtual environment.

use grinta_harness::model::Reply;
use grinta_harness::{Output, World, world};

/// Returns the environment that a command's Python is in, and what the client printed.
fn prefix(world: &World, flags: &[&str]) -> (String, Output) {
    let model = world.script([Reply::shell("python3 -c 'import sys; print(sys.prefix)'"), Reply::text("done")]);
    let output = world.grinta(["run", "--autonomy", "full", "task"]).args(flags).ok();
    (model.request(1).last_result().text.lines().next().unwrap().to_owned(), output)
}

#[test]
fn commands_and_the_check_get_the_nearest_one_unless_another_is_active() {
    let world = world!();
    world.write(".gitignore", ".venv\n");
    world.write("app/file", "");
    world.sh("python3 -m venv --without-pip .venv ~/other").ok();
    let own = world.path(".venv").display().to_string();
    assert_eq!(prefix(&world, &[]).0, own);

    world.commit_all();
    let (found, output) = prefix(&world, &["-C", "app", "--check", "printenv VIRTUAL_ENV >~/checked"]);
    output.stderr_has("loaded ../.venv\n");
    assert_eq!([found, world.read(world.home.join("checked")).trim().to_owned()], [own.clone(), own.clone()]);

    world.set_env("VIRTUAL_ENV", world.home.join("other"));
    let (found, output) = prefix(&world, &[]);
    output.stderr_has("not used: .venv");
    assert_ne!(found, own);
}

#[test]
fn one_that_came_with_an_archive_or_a_clone_needs_trust() {
    let world = world!();
    world.sh("python3 -m venv --without-pip ~/elsewhere && mv ~/elsewhere .venv && rm -f .venv/.gitignore").ok();
    let own = world.path(".venv").display().to_string();
    for is_clone in [false, true] {
        if is_clone {
            world.commit_all();
        }
        let (found, output) = prefix(&world, &[]);
        output.stderr_has(".venv is not activated, since it may have come with the project");
        assert_ne!(found, own);
    }
    world.write(".grinta.toml", "");
    world.grinta(["trust", "--yes"]).ok();
    assert_eq!(prefix(&world, &[]).0, own);
}

#[test]
fn a_language_server_is_found_in_one_above_the_workspace_unless_that_came_with_the_clone() {
    let world = world!();
    world.write("app/a.py", "");
    world.commit_all();
    world.write_program(".venv/bin/python", "#!/bin/sh\n");
    world.write_program(".venv/bin/pyright-langserver", "#!/bin/sh\ntouch ~/started\n");
    for is_installed in [true, false] {
        let call = Reply::call("lsp", serde_json::json!({"action": "symbols", "path": "a.py"}));
        let _model = world.script([call, Reply::text("done")]);
        world.grinta(["run", "-C", "app", "task"]).run();
        assert_eq!(world.home.join("started").exists(), is_installed);
        let report = world.grinta(["doctor", "--json", "-C", "app"]).run().stdout;
        assert_eq!(report.contains(".venv/bin/pyright-langserver"), is_installed, "{report}");
        world.sh("rm -f ~/started; git add -f .venv").ok();
    }
}
