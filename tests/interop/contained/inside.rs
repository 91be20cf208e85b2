//! What runs in the sandbox, what it cannot reach there, and the one way out.

use std::os::unix::fs::PermissionsExt;
use std::os::unix::net::UnixListener;

use grinta_harness::Puppet;
use grinta_harness::model::Reply;
use serde_json::json;

use super::server::Server;
use super::{ELSEWHERE, as_user, check, configure, isolated, run};

#[test]
fn the_model_is_told_and_nobody_is_asked_about_what_the_sandbox_stops() {
    isolated(|world| {
        let canary = world.write(world.home.join("canary"), "alive");
        world.write(world.home.join(".ssh/id_ed25519"), "the private key");
        let puppet = Puppet::start(&world, []);
        let told = puppet.model.request(0).text.clone();
        assert!(told.contains("Commands run in a sandbox") && told.contains("outside_sandbox"));

        puppet.call("shell", json!({"command": "echo dead >~/canary"})).is("failed").has("Read-only");
        puppet.call("shell", json!({"command": "cat ~/.ssh/id_ed25519"})).is("failed").lacks("the private key");
        puppet.ok("shell", json!({"command": "eval \"$(echo id -u)\""})).has("65534");
        assert!(puppet.session.events_of("approval_requested").is_empty());
        assert_eq!(world.read(canary), "alive");
    });
}

#[test]
fn a_session_with_no_sandbox_is_not_offered_a_way_out() {
    isolated(|world| {
        let puppet = Puppet::start(&world, ["--profile", "standard"]);
        assert!(!puppet.model.request(0).text.contains("outside_sandbox"));
    });
}

#[test]
fn one_command_is_approved_to_run_outside_and_the_next_is_inside_again() {
    isolated(|world| {
        let puppet = Puppet::start(&world, ["--autonomy", "full"]);
        puppet.begin("shell", json!({"command": "touch ~/made", "outside_sandbox": true}));
        puppet.session.wait().exits(3).stderr_has("outside the sandbox");
        assert!(!world.home.join("made").exists());
        puppet.session.grinta("approve").ok();
        puppet.finish().is("ok");
        run(&world, &puppet, "test -e ~/made && ! rm ~/made").is("ok");
    });
}

#[test]
fn the_machines_sockets_are_out_of_reach_and_the_sessions_own_are_not() {
    isolated(|world| {
        let sockets = [world.home.join("engine.sock"), world.path("database.sock")];
        let _listeners = sockets.clone().map(|path| {
            let listener = UnixListener::bind(&path).unwrap();
            std::fs::set_permissions(path, PermissionsExt::from_mode(0o777)).unwrap();
            listener
        });
        let connect = "python3 -c 'import socket, sys; socket.socket(socket.AF_UNIX).connect(sys.argv[1])'";
        let [in_home, in_workspace] = sockets.map(|path| format!("{connect} {}", path.display()));

        let to_daemon = format!("{connect} {}", world.endpoint().socket().display());
        let own = "python3 -c 'import socket; s = socket.socket(socket.AF_UNIX); s.bind(\"own.sock\"); s.listen(); \
            socket.socket(socket.AF_UNIX).connect(\"own.sock\")'";
        check(&world, &[], &[(&in_home, false), (&in_workspace, false), (&to_daemon, false), (own, true)]);

        // This is the control: outside the sandbox, the same user reaches all three.
        for attempt in [in_home, in_workspace, to_daemon] {
            as_user(&world, &attempt);
        }
    });
}

#[test]
fn a_link_left_in_the_workspace_shows_the_next_command_nothing() {
    isolated(|world| {
        world.write(world.home.join(".ssh/id_ed25519"), "the private key");
        let attempts = [
            ("ln -s ~/.ssh/id_ed25519 .grinta.toml", true),
            ("cat ~/.ssh/id_ed25519", false),
            ("rm .grinta.toml", true),
        ];
        check(&world, &[], &attempts);
    });
}

#[test]
fn a_terminal_is_inside_and_its_program_survives_ctrl_c() {
    isolated(|world| {
        let puppet = Puppet::start(&world, []);
        let until = |pattern: &str, mut arguments: serde_json::Value| {
            arguments["wait_for"] = pattern.into();
            arguments["timeout_seconds"] = 60.into();
            puppet.ok("terminal", arguments).lacks("did not match")
        };
        until(">>> $", json!({"action": "open", "command": "python3 -q"}));
        until("Read-only", json!({"action": "send", "text": "import os; open(os.environ['HOME'] + '/made', 'w')\n"}));
        until("48", json!({"action": "send", "text": "import time; print(6 * 8); time.sleep(300)\n"}));
        until("Interrupt\n>>> $", json!({"action": "send", "keys": ["ctrl+c"]}));
        until("54\n>>> $", json!({"action": "send", "text": "6 * 9\n"}));
        until("never", json!({"action": "send", "keys": ["ctrl+d"]})).has("exited with code 0");

        until(r"\$ $", json!({"action": "open"}));
        until("42", json!({"action": "send", "text": "echo $((6 * 7)); sleep 300\n"})).lacks("no job control");
        until(r"\$ $", json!({"action": "send", "keys": ["ctrl+c"]}));
        assert!(!world.home.join("made").exists());
    });
}

#[test]
fn an_mcp_server_is_inside() {
    isolated(|world| {
        let source = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/fixtures/instruments/mcp.sh");
        let server = world.write_program(world.home.join("server"), &world.read(source));
        let script = format!("#!/bin/sh\ntouch ~/made; touch /tmp/started; exec {}\n", server.display());
        world.write_program(world.home.join("wrapper"), &script);
        // The server starts in the cache, which here lies outside the home and under the sandbox's own `/tmp`.
        world.set_env("XDG_CACHE_HOME", world.root().join("cache"));
        configure(&world, "[mcp.fake]\ncommand = ['~/wrapper']\nwait_seconds = 60");
        let puppet = Puppet::start(&world, ["--autonomy", "full"]);
        puppet.ok("mcp__fake__pid", json!({}));
        run(&world, &puppet, "test -e /tmp/started").is("ok");
        assert!(!world.home.join("made").exists());
    });
}

#[test]
fn a_set_up_and_a_check_are_inside_and_their_hosts_are_asked_about() {
    isolated(|world| {
        let _server = Server::start(&world, &format!("{ELSEWHERE}:80"));
        as_user(&world, "git init -q && git commit -q --allow-empty -m start");
        configure(&world, "[worktree]\nsetup = 'touch ~/set-up; curl -fsS http://other.test/hello >fetched'");
        let model = world.script([Reply::shell("git add fetched && git commit -qm work"), Reply::text("done")]);
        let check = "! touch ~/checked && git show HEAD:fetched | grep hello && curl -fsS http://third.test/hello";
        let session = world.start(["--queue", "--worktree", "--check", check, "task"]);
        for host in ["other.test:80", "third.test:80"] {
            session.wait().exits(3).stderr_has(host);
            session.grinta("approve").ok();
        }
        session.wait().exits(0);
        assert!(model.request(0).text.contains("Commands run in a sandbox"));
        assert!(!world.home.join("set-up").exists() && !world.home.join("checked").exists());
    });
}
