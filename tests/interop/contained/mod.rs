//! The `contained` profile under real bubblewrap, as an ordinary user.
//!
//! Each test runs again in a network and a file system of its own. There the only interface is loopback, and a few
//! names lead to an address on it that stands for another machine.

mod crashes;
mod history;
mod hosts;
mod inside;
mod merges;
mod network;
mod projects;
mod server;
mod web;

use std::path::Path;
use std::process::Command;

use grinta_harness::model::Reply;
use grinta_harness::{Called, Puppet, World, installed, world};
use serde_json::json;

use crate::rerun;

const INSIDE: &str = "GRINTA_TEST_CONTAINED";
const NOBODY: &str = "65534";
/// The address of the test's servers, where they stand for other machines.
const ELSEWHERE: &str = "198.51.100.7";
const NAMES: &str = "listed.test a.wild.test other.test third.test mirror.test pypi.org";

/// Sets the namespaces up, and shows at `/mnt` the programs whose own paths only root may enter.
const ISOLATE: &str = r#"
PATH=$PATH:/usr/sbin:/sbin
ip link set lo up
ip route add local "$ELSEWHERE" dev lo
mount -t tmpfs -o mode=755 none /mnt
printf '127.0.0.1 localhost\n%s %s\n' "$ELSEWHERE" "$NAMES" >/mnt/hosts
chmod 644 /mnt/hosts
mount --bind /mnt/hosts /etc/hosts
show() { mkdir -m 755 "/mnt/$1" && mount --bind -o ro "$2" "/mnt/$1"; }
show grinta "$PROGRAMS"
show bubblewrap "$BUBBLEWRAP"
show uv "$UV"
show rust "$(rustc --print sysroot)"
exec "$@"
"#;

/// Runs `test` again in namespaces of its own, on a world whose profile is `contained`. A test does nothing else.
fn isolated(test: fn(World)) {
    if std::env::var_os(INSIDE).is_some() {
        return test(ordinary_world());
    }
    let mut again = Command::new("unshare");
    again.args(["--net", "--mount", "sh", "-ec", ISOLATE, "sh"]).arg(std::env::current_exe().unwrap());
    again.envs([(INSIDE, "1"), ("ELSEWHERE", ELSEWHERE), ("NAMES", NAMES)]);
    again.env("PROGRAMS", Path::new(env!("CARGO_BIN_EXE_grinta")).parent().unwrap());
    rerun::assert_passes(again.env("BUBBLEWRAP", installed("bubblewrap")).env("UV", installed("uv")));
}

/// Makes a world whose client and daemon run as `nobody`, who is given whatever the test has written before each.
fn ordinary_world() -> World {
    let mut world = world!();
    let as_nobody = |name: &str, program: &str| {
        let own = format!("{} {}", world.root().display(), world.runtime_dir().display());
        let script = format!(
            "#!/bin/sh\nfind {own} -user root -exec chown -h {NOBODY}:{NOBODY} {{}} + 2>/dev/null\n\
             exec setpriv --reuid {NOBODY} --regid {NOBODY} --clear-groups {program} \"$@\"\n"
        );
        world.write_program(world.root().join(name), &script)
    };
    let grinta = as_nobody("grinta", "/mnt/grinta/grinta");
    let grintad = as_nobody("grintad", "/mnt/grinta/grintad");
    as_nobody("user", "sh -ec");
    world.grinta = grinta;
    world.grintad = grintad;

    world.set_env("PATH", "/mnt/bubblewrap/bin:/mnt/uv/bin:/mnt/rust/bin:/usr/local/bin:/usr/bin:/bin");
    world.write(
        world.home.join(".gitconfig"),
        "[user]\nname = n\nemail = n@example.com\n[init]\ndefaultBranch = main\n",
    );
    configure(&world, "");
    world
}

fn configure(world: &World, rest: &str) {
    world.config(&format!("[policy]\nprofile = 'contained'\n{rest}"));
}

/// Runs `script` as the user would, outside any sandbox, and returns what it prints.
#[track_caller]
fn as_user(world: &World, script: &str) -> String {
    world.program(world.root().join("user")).args([script]).ok().stdout.trim().to_owned()
}

/// Writes `script` to a file and returns the command that runs it, so that the sandbox and not the policy stops it.
fn scripted(world: &World, script: &str) -> String {
    let number = std::fs::read_dir(world.home.join("scripts")).map_or(0, Iterator::count);
    format!("bash -e {}", world.write(world.home.join(format!("scripts/{number}")), script).display())
}

/// Has the session run `script`, and waits for its result.
#[track_caller]
fn run(world: &World, puppet: &Puppet, script: &str) -> Called {
    puppet.call("shell", json!({"command": scripted(world, script)}))
}

/// Returns a reply that runs each script in turn, and enough answers to end the turn whatever comes of them.
fn one_turn(world: &World, scripts: &[&str]) -> Vec<Reply> {
    let calls = scripts.iter().fold(Reply::empty(), |reply, script| reply.and_shell(scripted(world, script)));
    [calls].into_iter().chain(std::iter::repeat_with(|| Reply::text("done")).take(4)).collect()
}

/// Runs each attempt as a call of one turn, with these options of `grinta run`, and asserts which of them succeed.
#[track_caller]
fn check(world: &World, options: &[&str], attempts: &[(&str, bool)]) {
    let scripts: Vec<_> = attempts.iter().map(|(script, _)| *script).collect();
    let model = world.script(one_turn(world, &scripts));
    world.grinta(["run"]).args(options).args(["task"]).ok();
    let request = model.request(1);
    assert_eq!(request.results().len(), attempts.len());
    for ((script, succeeds), result) in attempts.iter().zip(request.results()) {
        assert!(result.text.contains("[exit code "), "{script} did not run: {}", result.text);
        assert_eq!(result.text.contains("[exit code 0]"), *succeeds, "{script}: {}", result.text);
    }
}
