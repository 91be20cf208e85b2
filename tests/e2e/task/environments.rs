//! Nothing that is active in the main checkout makes a worktree test that checkout's code.

use grinta_harness::{World, world};

use super::{run, worker, worktree_path};

const CHECK: &str = "python3 -B -c 'import app; print(app.__file__); assert app.fixed'";

/// Makes a project, and a real virtual environment at `venv` with the record that an editable install leaves.
fn python_project(world: &World, venv: &str) {
    world.write(".gitignore", ".venv\n");
    world.write("src/app/__init__.py", "fixed = False\n");
    world.commit_all();
    let install = format!(
        "python3 -m venv --without-pip {venv}; top=$PWD; cd {venv}/lib/python*/site-packages; echo $top/src >app.pth"
    );
    world.sh(&install).ok();
}

#[test]
fn an_editable_install_imports_the_worktrees_code() {
    for (venv, setup) in [("~/venv", "true"), (".venv", "true"), (".venv", "ln -s {main}/.venv")] {
        let world = world!();
        python_project(&world, venv);
        let main = world.workspace.to_str().unwrap();
        world.config(&format!("[worktree]\nsetup = '{}'\n", setup.replace("{main}", main)));
        let _model = worker(&world, &["echo fixed = True >src/app/__init__.py"]);

        let activated = format!(". {venv}/bin/activate; exec \"$@\"");
        let options = ["--worktree", "--check", CHECK, "--check-attempts", "1"];
        run(&world, &options).under(["sh", "-c", &activated, "sh"]).ok().stderr_has("PYTHONPATH");
        assert_eq!(world.read("src/app/__init__.py"), "fixed = False\n");
    }
}

#[test]
fn variables_that_name_the_main_checkout_name_the_worktree() {
    let world = world!();
    world.write(".gitignore", "node_modules\nkey.json\n");
    world.commit_all();
    world.write("key.json", "");
    world.write_program("node_modules/.bin/runner", "#!/bin/sh\n");
    let main = world.workspace.display();
    let path = world.variables()["PATH"].to_str().unwrap().to_owned();
    world.set_env("PATH", format!("{main}/node_modules/.bin:{path}"));
    world.set_env("PYTHONPATH", format!("{main}/src:{main}-other"));
    world.set_env("VIRTUAL_ENV", format!("{main}/.venv"));
    world.set_env("CARGO_TARGET_DIR", world.home.join("shared"));
    world.set_env("AGENT_HOME", format!("{main}/.agent"));
    world.set_env("SERVICE_FILE", format!("{main}/key.json"));
    let _model = worker(
        &world,
        &[
            "{ command -v runner; printenv PYTHONPATH VIRTUAL_ENV CARGO_TARGET_DIR SERVICE_FILE AGENT_HOME; } >~/seen; true",
        ],
    );

    run(&world, &["--worktree"]).ok();
    let top = worktree_path(&world.latest_session());
    assert_eq!(
        world.read(world.home.join("seen")),
        format!("{}/src:{main}-other\n{main}/key.json\n{main}/.agent\n", top.display())
    );
}

#[test]
fn a_linked_node_modules_that_leads_to_the_main_sources_fails_the_setup() {
    let world = world!();
    world.write(".gitignore", "node_modules\n");
    world.write("packages/core/index.js", "main\n");
    world.commit_all();
    world.sh("mkdir -p node_modules/@app; ln -s ../../packages/core node_modules/@app/core").ok();
    let _model = worker(&world, &["realpath node_modules/@app/core >~/seen"]);

    world.config(&format!("[worktree]\nsetup = 'ln -s {}'\n", world.path("node_modules").display()));
    run(&world, &["--worktree"]).run().exits(1).stderr_has("would run the main checkout's code");
    world.config("[worktree]\ncopy = ['node_modules']\n");
    run(&world, &["--worktree"]).ok();
    let own = worktree_path(&world.latest_session()).join("packages/core");
    assert_eq!(world.read(world.home.join("seen")).trim(), own.to_str().unwrap());
}
