//! A new worktree's base, branch, copied files, submodules and set-up, with real git.

use grinta_harness::{World, world};

use super::{run, start, worker, worktree_path};

fn git(world: &World, arguments: &str) -> String {
    world.sh(&format!("git {arguments}")).ok().stdout.trim().to_owned()
}

#[test]
fn a_worktree_starts_from_its_base_on_a_readable_branch() {
    let world = world!();
    world.commit_all();
    world.sh("git tag v1; touch later; git add -A; git commit -qm two; git branch team/taken").ok();
    let _model = worker(&world, &["true"]);
    let made = |options: &[&str]| {
        let session = world.start(["--worktree", "Fix the Login page!"].iter().chain(options).copied());
        session.wait().exits(0);
        (session.show()["worktree"].clone(), worktree_path(&session).join("later").exists(), session.id)
    };

    let (worktree, has_later, id) = made(&[]);
    assert_eq!(worktree["branch"], format!("grinta/fix-the-login-page-{id}"));
    assert!(has_later && worktree["base"] == "main" && worktree["base_branch"] == "main");
    assert_eq!(made(&["--name", "login"]).0["branch"], "grinta/login");
    let (worktree, has_later, _) = made(&["--base", "v1", "--branch", "team/old"]);
    assert!(!has_later && worktree["branch"] == "team/old" && worktree["base_branch"].is_null());
    assert_eq!(worktree["base_commit"], git(&world, "rev-parse v1"));

    let branches = git(&world, "branch");
    for (flag, cause) in [
        ("--base=nowhere", "is no branch, tag or commit"),
        ("--base=--all", "is no branch, tag or commit"),
        ("--branch=team/taken", "exists already"),
        ("--branch=team", "beside the branch team/"),
        ("--branch=main/sub", "beside the branch main"),
        ("--branch=two words", "cannot be the name of a branch"),
        ("--branch=-D", "cannot be the name of a branch"),
    ] {
        run(&world, &["--worktree", flag]).run().exits(2).stderr_has(cause);
        run(&world, &["--worktree", "--queue", flag]).run().exits(2).stderr_has(cause);
    }
    assert_eq!(git(&world, "branch"), branches);
    assert_eq!(world.grinta(["ls"]).json()["total"], 3);
}

#[test]
fn only_ignored_files_inside_the_repository_are_copied() {
    let world = world!();
    world.write(".gitignore", ".env*\nlocal/\n.venv/\nunwanted\n");
    world.write(".worktreeinclude", "\u{feff}# What we need\r\nlocal/ \r\n.venv\r\ndraft\r\ntracked\r\n");
    world.write("tracked", "committed\n");
    world.commit_all();
    world.write(world.home.join("outside/file"), "private\n");
    for name in ["tracked", "draft", "unwanted", ".venv/pyvenv.cfg", ".venv/bin/tool", "local/odd: name\n"] {
        world.write(name, "uncommitted\n");
    }
    world.write(".env", "DB_PASSWORD=fake-7c1d09e4b2a85f36\n");
    world
        .sh("chmod 600 .env; ln -s ~/outside local/out; ln -s ~/outside/file .env.out; ln -s $PWD/tracked local/in")
        .ok();
    world.config("[worktree]\ncopy = ['.env*', 'missing.json']\nsetup = 'cut -d= -f2 .env; test -e ~/go'\n");
    let _model = worker(&world, &["true"]);

    let mut output = run(&world, &["--worktree"]).run().exits(1).stderr_has("[masked:DB_PASSWORD]");
    for left_out in [".venv was not", ".env.out, local/out was not", "draft was not", "missing.json was not"] {
        output = output.stderr_has(left_out);
    }
    let top = worktree_path(&world.latest_session());
    let seen = world.sh("git status --short; ls -A . local; cat local/in; stat -c %a .env").dir(&top).ok().stdout;
    let expected =
        ".:\n.env\n.git\n.gitignore\n.worktreeinclude\nlocal\ntracked\n\nlocal:\nin\nodd: name\n\ncommitted\n600\n";
    assert_eq!(seen, expected);
}

#[test]
fn a_failed_setup_costs_no_request_and_a_retry_runs_the_corrected_one() {
    let world = world!();
    world.commit_all();
    let model = worker(&world, &["cp ready ~/seen"]);
    world.config("[worktree]\nsetup = 'echo no such package; exit 3'\n");
    run(&world, &["--worktree"]).run().exits(1).stderr_has("failed with exit code 3: no such package");
    let session = world.latest_session();
    assert_eq!(session.show()["reason"], "setup_failed");

    world.config("[worktree]\nsetup = 'sleep 300'\nsetup_timeout_seconds = 1\n");
    session.grinta("retry").ok();
    session.wait().exits(1).stderr_has("timed out");
    world.assert_no_payloads();
    assert_eq!(model.request_count(), 0);

    world.config("[worktree]\nsetup = 'echo once >>ready'\n");
    session.grinta("retry").ok();
    session.wait().exits(0);
    assert_eq!(model.request(0).user_messages(), ["the task"]);
    session.send("more");
    session.wait().exits(0);
    assert_eq!(world.read(world.home.join("seen")), "once\n");
}

#[test]
fn a_retry_says_so_when_the_corrected_setup_is_not_trusted() {
    let world = world!();
    world.commit_all();
    let _model = worker(&world, &["true"]);
    world.config("[worktree]\nsetup = 'exit 3'\n");
    run(&world, &["--worktree"]).run().exits(1);
    let session = world.latest_session();

    world.write(".grinta.toml", "[worktree]\nsetup = 'true'\n");
    session.grinta("retry").ok();
    session.wait().exits(1).stderr_has("failed with exit code 3");
    let notices = format!("{:?}", session.events_of("notice"));
    assert!(notices.contains(".grinta.toml is not trusted"), "{notices}");

    // A part that is ignored for another reason does not keep the correction out.
    world.write(".grinta.toml", "[queue]\nmax_running = 1\n");
    world.config("[worktree]\nsetup = 'true'\n");
    session.grinta("retry").ok();
    session.wait().exits(0);
}

#[test]
fn submodules_come_from_the_main_checkout_when_their_origins_are_gone() {
    let world = world!();
    world.commit_all();
    let script = "set -e; add='git -c protocol.file.allow=always submodule -q'; top=$PWD
        for name in inner outer unused; do
            git init -q ~/$name; cd ~/$name; echo $name >file; [ $name != outer ] || $add add ~/inner 'in ner'
            git add -A; git commit -qm one
        done
        cd $top; $add add ~/outer lib/outer; $add add ~/unused unused; $add update --init --recursive
        git -C lib/outer checkout -q --detach; git -C lib/outer commit -q --allow-empty -m pinned
        git commit -qam modules; git submodule -q deinit unused; rm -rf ~/inner ~/outer ~/unused";
    world.sh(script).ok();
    let _model = worker(&world, &["cat lib/outer/file 'lib/outer/in ner/file' >~/seen; git status --short >>~/seen"]);

    run(&world, &["--worktree"]).ok().stderr_has("the submodule unused is empty");
    assert_eq!(world.read(world.home.join("seen")), "outer\ninner\n");
    let session = world.latest_session();
    let origin = world.sh("git remote get-url origin").dir(worktree_path(&session).join("lib/outer")).ok().stdout;
    assert_eq!(origin.trim(), world.home.join("outer").to_str().unwrap());
    session.grinta("rm").ok();
    assert_eq!(git(&world, "status --short"), "");
    assert_eq!(git(&world, "config --get-regexp ^submodule.unused || true"), "");
}

#[test]
fn rm_keeps_a_worktree_with_a_directory_that_it_cannot_read() {
    let world = world!();
    world.write(".gitignore", "cache\n");
    world.commit_all();
    // Root reads everything unless it gives that up.
    let is_root = grinta_harness::rustix::process::geteuid().is_root();
    let wrapper = if is_root { &["setpriv", "--bounding-set=-dac_override,-dac_read_search"][..] } else { &["env"] };
    let _daemon = world.grintad(["serve"]).under(wrapper.iter().copied()).serving();
    let _model = worker(&world, &["mkdir -p cache/closed; chmod 0 cache/closed"]);
    let session = start(&world, &["--worktree"]);
    session.wait().exits(0);
    session.grinta("rm").run().exits(1).stderr_has("cache/closed cannot be read");
    session.grinta("rm").args(["--force"]).ok();
}
