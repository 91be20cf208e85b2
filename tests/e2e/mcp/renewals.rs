//! A token is renewed once, whatever sessions, interrupts, outages and crashes meet at its renewal.

use grinta_harness::{Puppet, wait_until, world};
use runner_core::crash::{Renewal, VARIABLE};
use serde_json::json;

use super::{WHOAMI, configured, logged_in, login_state};

#[test]
fn a_token_near_its_end_is_renewed_before_the_server_refuses_it() {
    let world = world!();
    let tracker = configured(&world);
    tracker.state().life_seconds = 0;
    world.log_in("tracker").exits(0);
    tracker.state().life_seconds = 3600;
    tracker.state().access_tokens.clear();

    Puppet::start(&world, []).ok(WHOAMI, json!({}));
    let state = tracker.state();
    assert_eq!((state.renewals.len(), state.refusals), (1, 0));
    assert_eq!((&state.renewals[0]["resource"], &*state.renewals[0]["client_id"]), (&tracker.url(), "client"));
}

#[test]
fn sessions_of_two_daemons_that_are_refused_together_share_one_renewal() {
    let world = world!();
    let tracker = logged_in(&world);
    let first = Puppet::start(&world, []);
    let directory = world.write(world.root().join("second/file"), "").with_file_name("");
    let second = Puppet::start(&world, ["-C", directory.to_str().unwrap()]);
    let elsewhere = world!();
    elsewhere.config(&tracker.config());
    let logins = ".config/grinta/mcp-logins";
    std::os::unix::fs::symlink(world.home.join(logins), elsewhere.home.join(logins)).unwrap();
    let puppets = [first, second, Puppet::start(&elsewhere, [])];
    for puppet in &puppets {
        puppet.ok(WHOAMI, json!({}));
    }

    tracker.state().access_tokens.clear();
    tracker.state().holds_renewals = true;
    for puppet in &puppets {
        puppet.begin(WHOAMI, json!({}));
    }
    wait_until("all three to be refused", || tracker.state().refusals == 3);
    tracker.state().holds_renewals = false;
    for puppet in &puppets {
        puppet.finish().is("ok");
    }
    let state = tracker.state();
    assert_eq!((state.renewals.len(), state.calls), (1, 6));
}

#[test]
fn a_renewal_is_stored_even_if_its_call_is_interrupted() {
    let world = world!();
    let tracker = logged_in(&world);
    let puppet = Puppet::start(&world, []);
    tracker.state().access_tokens.clear();
    tracker.state().holds_renewals = true;
    puppet.begin(WHOAMI, json!({}));
    wait_until("the renewal", || !tracker.state().renewals.is_empty());
    puppet.session.grinta("stop").ok();
    tracker.state().holds_renewals = false;

    Puppet::start(&world, []).ok(WHOAMI, json!({}));
    let state = tracker.state();
    assert_eq!((state.renewals.len(), state.calls), (1, 1));
}

#[test]
fn an_outage_keeps_the_login_and_a_revocation_ends_it() {
    let world = world!();
    let tracker = logged_in(&world);
    let puppet = Puppet::start(&world, []);
    tracker.state().access_tokens.clear();
    tracker.state().is_down = true;
    puppet.call(WHOAMI, json!({})).is("failed").has("could not be renewed").has("HTTP 503").lacks("mcp login");
    tracker.state().is_down = false;
    puppet.ok(WHOAMI, json!({}));

    tracker.state().access_tokens.clear();
    tracker.state().refresh_tokens.clear();
    puppet.call(WHOAMI, json!({})).is("failed").has("expired or was revoked").has("grinta mcp login tracker");
    assert_eq!(login_state(&world), "needed");
    puppet.call(WHOAMI, json!({})).is("failed");
    assert_eq!(tracker.state().renewals.len(), 2);
}

#[test]
fn a_crash_in_a_renewal_loses_the_login_only_with_an_answer_that_cannot_be_had_again() {
    let cases = Renewal::ALL.iter().map(|point| (*point, false)).chain([(Renewal::Answered, true)]);
    for (point, forgives_reuse) in cases {
        let world = world!();
        // Only this daemon dies there. The one that is started in its place does not get the variable.
        world.grinta(["daemon", "start"]).env(VARIABLE, point.name()).ok();
        let tracker = logged_in(&world);
        let puppet = Puppet::start(&world, []);
        tracker.state().forgives_reuse = forgives_reuse;
        tracker.state().access_tokens.clear();
        puppet.begin(WHOAMI, json!({}));
        wait_until("the crash", || world.daemon_log().contains("DAEMON_CRASHED"));
        puppet.finish().is("interrupted");
        assert_eq!(tracker.state().calls, 0, "after {point:?}");

        let next = puppet.call(WHOAMI, json!({}));
        if point == Renewal::Answered && !forgives_reuse {
            next.is("failed").has("a renewal of its token was cut short").has("grinta mcp login tracker");
        } else {
            next.is("ok");
        }
    }
}

#[test]
fn a_refusal_in_a_servers_own_words_asks_for_a_login_and_keeps_the_tokens() {
    let world = world!();
    let tracker = logged_in(&world);
    let puppet = Puppet::start(&world, []);
    for (status, error) in [(400, "invalid_request"), (200, "bad_refresh_token"), (401, "")] {
        tracker.state().access_tokens.clear();
        tracker.state().refusal = Some((status, error));
        puppet.call(WHOAMI, json!({})).is("failed").has(&format!("HTTP {status}")).has("grinta mcp login tracker");
        assert_eq!(login_state(&world), "needed");

        tracker.state().refusal = None;
        puppet.ok(WHOAMI, json!({}));
        assert_eq!(login_state(&world), "logged_in");
    }
}
