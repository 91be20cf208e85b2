//! A session has one network, which outlives a handover and is reaped with the session.

use grinta_harness::{Process, Puppet, Signal, World, wait_until};
use serde_json::json;

use super::server::Server;
use super::{ELSEWHERE, check, configure, isolated, run, scripted};

const DEV_SERVER: &str = "python3 -m http.server --bind 127.0.0.1 8000";
const FETCH: &str = "curl -fsS --retry 100 --retry-connrefused --retry-delay 1 localhost:8000/page";

pub fn gateways(world: &World) -> Vec<Process> {
    world.processes().into_iter().filter(|process| process.command.ends_with(" gateway")).collect()
}

fn serve_page(world: &World) -> Puppet<'_> {
    world.write("page", "the dev server's page");
    let puppet = Puppet::start(world, []);
    puppet.ok("shell", json!({"command": DEV_SERVER, "background": true}));
    run(world, &puppet, FETCH).is("ok").has("the dev server's page");
    puppet
}

#[test]
fn the_next_command_reaches_a_dev_server_even_after_a_handover() {
    isolated(|world| {
        let outside = Server::start(&world, &format!("{ELSEWHERE}:80"));
        configure(&world, "[sandbox]\nallow_hosts = ['listed.test']");
        let puppet = serve_page(&world);
        assert!(std::net::TcpStream::connect("127.0.0.1:8000").is_err(), "the server is on the machine's loopback");

        // A download is under way through the proxy while the daemon is replaced.
        puppet.begin("shell", json!({"command": scripted(&world, "curl -fsS http://listed.test/file.later")}));
        wait_until("the request", || !outside.heads().is_empty());
        world.grinta(["daemon", "restart"]).ok();
        world.write(world.root().join("served/file.later"), "sent after the handover");
        puppet.finish().is("ok").has("sent after the handover");

        run(&world, &puppet, FETCH).is("ok").has("the dev server's page");
        assert_eq!(gateways(&world).len(), 1);
        assert!(puppet.session.events_of("runner_lost").is_empty());
        puppet.session.grinta("ps").ok().stdout_has("sandbox network");
        puppet.session.grinta("stop").ok();
        assert!(gateways(&world).is_empty());
    });
}

#[test]
fn sandboxed_local_has_one_network_too_and_reaches_only_what_is_listed() {
    isolated(|world| {
        let _outside = Server::start(&world, &format!("{ELSEWHERE}:80"));
        world.config(
            "[policy]\nprofile = 'sandboxed_local'\n[hardened]\nallow_background = true\nallow_network = false\n\
             [sandbox]\nallow_hosts = ['listed.test']",
        );
        let puppet = serve_page(&world);
        run(&world, &puppet, "curl -fsS http://listed.test/hello").is("ok");
        run(&world, &puppet, "curl -sS http://pypi.org/hello").has("may not reach pypi.org:80");
        puppet.session.wait_for_event_where("notice", |notice| notice["text"].to_string().contains("pypi.org:80"));
        assert!(puppet.session.events_of("approval_requested").is_empty());
    });
}

#[test]
fn if_the_gateway_dies_its_network_is_reaped_and_another_is_made() {
    isolated(|world| {
        let puppet = serve_page(&world);
        let server = world.wait_for_process(DEV_SERVER);
        gateways(&world)[0].signal(Signal::KILL);
        puppet.session.wait_for_event("runner_lost");
        wait_until("the dev server's end", || !server.is_alive());
        run(&world, &puppet, "test \"$(grep -c : /proc/net/dev)\" = 1").is("ok");
    });
}

#[test]
fn an_agent_that_is_killed_before_it_is_ready_is_started_again() {
    isolated(|world| {
        let parts = include_str!("../../fixtures/agent.sh");
        let script = format!("HOME=$PWD\n{parts}\n[ $start = 1 ] && kill -9 $$\nhandshake; finish Done.; hear");
        configure(&world, &format!("[agents.fake]\ncommand = ['sh', {:?}]", world.write("agent.sh", script)));
        world.grinta(["run", "--agent", "fake", "a task"]).ok().stdout_has("Done.");
    });
}

#[test]
fn a_network_that_cannot_be_made_runs_nothing() {
    isolated(|world| {
        let refusing = "#!/bin/sh\ncase $* in *--unshare-net*) echo 'no namespaces left' >&2; exit 1;; esac\n\
            exec /mnt/bubblewrap/bin/bwrap \"$@\"\n";
        world.write_program(world.home.join("bin/bwrap"), refusing);
        world.set_env("PATH", format!("{}/bin:/usr/bin:/bin", world.home.display()));
        let puppet = Puppet::start(&world, []);
        run(&world, &puppet, "touch ran").is("failed").has("did not run").has("no namespaces left");
        assert!(!world.path("ran").exists());
    });
}

#[test]
fn only_a_forwarded_port_of_the_machine_is_reached() {
    isolated(|world| {
        let forwarded = Server::start(&world, "127.0.0.1:81");
        let private = Server::start(&world, "127.0.0.1:0");
        let outside = Server::start(&world, &format!("{ELSEWHERE}:80"));
        configure(&world, "[sandbox]\nallow_hosts = ['localhost:81', 'listed.test']");
        let private_url = format!("http://localhost:{}/hello", private.port);
        let attempts = [
            ("curl -fsS http://localhost:81/hello", true),
            ("curl -fsS --noproxy '' http://localhost:81/hello", true),
            (&format!("curl -fsS {private_url}"), false),
            (&format!("curl -fsS --noproxy '' {private_url}"), false),
            ("curl -fsS --noproxy '*' http://listed.test/hello", false),
        ];
        check(&world, &[], &attempts);
        assert_eq!([forwarded, private, outside].map(|server| server.heads().len()), [2, 0, 0]);
    });
}
