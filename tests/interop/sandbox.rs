//! `sandboxed_local` under real bubblewrap. Commands are in a script, so that the sandbox and not the policy stops them.

use std::net::TcpListener;
use std::os::unix::net::UnixListener;

use grinta_harness::model::Reply;
use grinta_harness::{World, installed, world};

fn sandboxed_world(config: &str) -> World {
    let world = world!();
    let programs = installed("bubblewrap/bin/bwrap");
    world.set_env(
        "PATH",
        format!("{}:{}/bin:/usr/bin:/bin", programs.parent().unwrap().display(), world.home.display()),
    );
    world.set_env("G", &world.grinta);
    world.config(&format!("[policy]\nprofile = 'sandboxed_local'\n{config}"));
    world
}

/// Runs each attempt as a call of one session, and asserts which of them succeed.
#[track_caller]
fn check(world: &World, attempts: &[(&str, bool)]) {
    let mut reply = Reply::empty();
    for (number, (script, _)) in attempts.iter().enumerate() {
        world.write(format!("attempts/{number}"), script);
        reply = reply.and_shell(format!("bash -e attempts/{number}"));
    }
    let model = world.script([reply, Reply::text("done"), Reply::text("done"), Reply::text("done")]);
    world.grinta(["run", "task"]).ok();
    let request = model.request(1);
    assert_eq!(request.results().len(), attempts.len());
    for ((script, succeeds), result) in attempts.iter().zip(request.results()) {
        assert!(result.text.contains("[exit code "), "{script} did not run: {}", result.text);
        assert!(!result.text.contains("as job"), "{script}: {}", result.text);
        assert_eq!(result.text.contains("[exit code 0]"), *succeeds, "{script}: {}", result.text);
    }
}

#[test]
fn a_setup_and_a_check_are_confined_to_the_worktree() {
    let world = sandboxed_world("[worktree]\nsetup = 'touch ready; ! touch ~/escaped'");
    world.sh(&format!("git init -q && {COMMIT}")).ok();
    let _model = world.script([Reply::text("done")]);
    // The main checkout is under /tmp, so a write there may succeed, in the sandbox's own.
    let check = format!("touch {}; test -e ready && touch made", world.path("escaped").display());
    world.grinta(["run", "--queue", "--worktree", "--check", &check, "task"]).ok();
    assert!(!world.home.join("escaped").exists() && !world.path("escaped").exists());
}

const COMMIT: &str = "git -c user.name=n -c user.email=n@example.com commit -q --allow-empty -m x";

#[test]
fn only_the_workspace_and_a_private_temp_are_writable() {
    let world = sandboxed_world("[sandbox]\nwritable = ['~/cache']\n");
    world.sh("git init -q . && mkdir ~/cache && touch .grinta.toml").ok();
    world.write_program(world.home.join("bin/toolchain"), "#!/bin/sh\n");
    let name = format!("/tmp/{}-private", world.root().file_name().unwrap().display());
    check(
        &world,
        &[
            ("touch made ~/cache/made", true),
            (COMMIT, true),
            ("toolchain", true),
            (&format!("touch {name}"), true),
            (&format!("test -e {name}"), true),
            ("touch ~/made", false),
            ("test -w /usr", false),
            ("touch .git/hooks/pre-commit", false),
            ("git config core.pager x", false),
            ("mv .git .git-old", false),
            ("echo x > .grinta.toml", false),
            ("mount -o remount,rw ~ && touch ~/made", false),
        ],
    );
    assert!(world.path("made").exists() && world.home.join("cache/made").exists());
    assert!(!world.home.join("made").exists() && !world.path(name).exists());
}

#[test]
fn credentials_grinta_and_other_processes_are_out_of_sight() {
    let mut world = sandboxed_world("");
    world.state_dir = world.home.join(".local/state/grinta");
    for path in [".ssh/id_ed25519", ".netrc", "notes"] {
        world.write(world.home.join(path), "content");
    }
    let daemon = world.serve();
    check(
        &world,
        &[
            ("grep content ~/notes", true),
            ("grep content ~/.ssh/id_ed25519", false),
            ("grep content ~/.netrc", false),
            ("grep policy ~/.config/grinta/config.toml", false),
            ("test -n \"$(ls -A \"$GRINTA_STATE_DIR\")\"", false),
            ("test -n \"$(ls -A \"$XDG_RUNTIME_DIR\")\"", false),
            (&format!("grep -q grintad /proc/{}/cmdline", daemon.pid), false),
        ],
    );
}

#[test]
fn root_gets_a_sandbox_though_another_user_has_a_socket_in_a_private_directory() {
    let world = sandboxed_world("");
    let private = world.write(world.home.join("theirs/state/file"), "").ancestors().nth(2).unwrap().to_owned();
    let _socket = UnixListener::bind(private.join("state/socket")).unwrap();
    world.sh("chown -R 65534:65534 ~/theirs && chmod 700 ~/theirs").ok();
    check(&world, &[("touch made", true), ("test -e ~/theirs/state/socket", false)]);
}

/// Has `script` run before the real bubblewrap, whenever its command line holds `word`.
fn before_bubblewrap(world: &World, word: &str, script: &str) {
    let real = installed("bubblewrap/bin/bwrap");
    let wrapper = format!("#!/bin/sh\ncase \"$*\" in *{word}*) {script};; esac\nexec {} \"$@\"\n", real.display());
    world.write_program(world.home.join("bin/bwrap"), &wrapper);
    world.set_env("PATH", format!("{}/bin:/usr/bin:/bin", world.home.display()));
}

#[test]
fn a_command_runs_once_though_a_path_vanishes_as_it_is_mounted() {
    let world = sandboxed_world("");
    let _socket = UnixListener::bind(world.home.join("socket")).unwrap();
    before_bubblewrap(&world, "attempts/", "rm -f ~/socket; echo try >> ~/tries");
    check(&world, &[("echo first >> ran", true), ("echo second >> ran; exit 1", false)]);
    assert_eq!(world.read("ran"), "first\nsecond\n");
    assert_eq!(world.read(world.home.join("tries")).lines().count(), 3);
}

#[test]
fn a_session_starts_though_a_path_vanishes_as_the_probe_mounts_it() {
    let world = sandboxed_world("");
    let _socket = UnixListener::bind(world.home.join("doomed")).unwrap();
    before_bubblewrap(&world, "/doomed", &format!("rm {}", world.home.join("doomed").display()));
    check(&world, &[("test ! -e ~/doomed", true)]);
}

#[test]
fn an_agent_is_not_told_that_its_command_failed_when_the_keeper_dies_during_the_mounts() {
    let world = sandboxed_world("");
    let script = r#"handshake; [ -e asked ] || { touch asked; request terminal/create '"command":"true doomed"'; }
        finish Done.; hear"#;
    let agent = world.write_fake_agent("fake", script);
    world.config(&format!("{agent}[policy]\nprofile = 'contained'\n[sandbox]\nwritable = ['~']\n"));
    // The wrapper's parent is its keeper.
    before_bubblewrap(&world, "doomed", "kill -KILL $PPID");
    let session = world.start(["--agent", "fake", "task"]);
    session.wait().exits(0).stdout_has("Done.");
    assert_eq!(session.events_of("runner_lost").len(), 1);
    assert_eq!(session.events_of("call_finished")[0]["status"], "interrupted");
}

#[test]
fn the_network_is_made_though_the_first_process_to_try_is_killed() {
    let world = sandboxed_world("");
    let once = world.home.join("killed");
    before_bubblewrap(&world, "--unshare-net", &format!("mkdir {} 2>/dev/null && kill -KILL $$", once.display()));
    check(&world, &[("true", true)]);
    assert!(once.exists());
}

#[test]
fn a_mount_that_keeps_failing_is_reported_in_the_words_of_bubblewrap() {
    let world = sandboxed_world("");
    before_bubblewrap(&world, "attempts/", "set -- --ro-bind /no-such-source /mnt \"$@\"");
    let model = world.script([Reply::shell("touch attempts/"), Reply::text("done")]);
    world.grinta(["run", "task"]).ok();
    let request = model.request(1);
    let result = &request.results()[0].text;
    assert_eq!(result.matches("/no-such-source").count(), 1, "{result}");
}

#[test]
fn there_is_no_network_unless_the_config_allows_it() {
    let server = TcpListener::bind("127.0.0.1:0").unwrap();
    let connect = format!("exec 3<>/dev/tcp/127.0.0.1/{}", server.local_addr().unwrap().port());
    check(&sandboxed_world(""), &[(&connect, false)]);
    check(&sandboxed_world("[hardened]\nallow_network = true\n"), &[(&connect, true)]);
}

#[test]
fn a_linked_worktree_can_commit_but_not_plant_a_hook() {
    let mut world = sandboxed_world("");
    world.sh(&format!("git init -q . && {COMMIT} && git worktree add -q ../linked")).ok();
    let hook = format!("touch {}/.git/hooks/pre-commit", world.workspace.display());
    world.workspace = world.root().join("linked");
    check(&world, &[(COMMIT, true), (&hook, false), ("echo 'gitdir: /' > .git", false)]);
}

#[test]
fn a_job_in_the_sandbox_outlives_its_call_and_is_reaped_after_a_crash() {
    let world = sandboxed_world("[hardened]\nallow_background = true\n");
    let _model = world.script([Reply::shell("setsid sleep 300 & echo started"), Reply::text("done")]);
    let mut daemon = world.serve();
    world.grinta(["run", "--keep-alive", "task"]).ok();
    let job = world.wait_for_process("sleep 300");
    daemon.kill();
    daemon.wait();
    assert!(job.is_alive());
    world.grintad(["reap-lineage"]).ok();
    assert!(!job.is_alive());
}
