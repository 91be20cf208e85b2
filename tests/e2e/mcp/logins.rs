//! Logging in to a server and out of it, and where its tokens may go.

use std::io::{BufRead, BufReader, Write};
use std::os::unix::fs::PermissionsExt;
use std::path::PathBuf;
use std::process::Stdio;

use grinta_harness::browser::{redirect_of, visit};
use grinta_harness::{Puppet, World, world};
use serde_json::json;

use super::tracker::{TOKEN, Tracker};
use super::{WHOAMI, configured, logged_in, login_state, notices};

fn stored_login(world: &World) -> PathBuf {
    world.sh("ls ~/.config/grinta/mcp-logins/*.json").ok().stdout.trim().into()
}

/// Lists the files in the world's home and state directories that hold a token.
fn files_with_a_token(world: &World) -> String {
    world.sh(&format!("grep -rl -D skip {TOKEN} ~ \"$GRINTA_STATE_DIR\"")).run().stdout.trim().to_owned()
}

#[test]
fn a_session_goes_on_without_a_server_until_the_user_has_logged_in() {
    let world = world!();
    let _tracker = configured(&world);
    assert_eq!(login_state(&world), "none");
    let without = Puppet::start(&world, []);
    assert!(notices(&without).contains("it needs a login; run `grinta mcp login tracker`"), "{}", notices(&without));
    assert!(!without.tools().contains(&WHOAMI.to_owned()));
    assert_eq!(login_state(&world), "needed");
    world.grinta(["doctor"]).run().stdout_has("grinta mcp login tracker");
    without.session.grinta("stop").ok();

    world.log_in("tracker").exits(0).stdout_has("logged in at tracker");
    assert_eq!(login_state(&world), "logged_in");
    Puppet::start(&world, []).ok(WHOAMI, json!({})).has("you are");
}

#[test]
fn tokens_are_private_and_reach_neither_the_model_nor_the_journal() {
    let world = world!();
    let tracker = logged_in(&world);
    let file = stored_login(&world);
    let mode = |path: &std::path::Path| path.metadata().unwrap().permissions().mode() & 0o777;
    assert_eq!((mode(&file), mode(file.parent().unwrap())), (0o600, 0o700));
    assert!(world.read(&file).contains(r#""version":1"#));
    world.grinta(["secrets"]).ok().stdout_has("mcp-refresh-token").stdout_has("MCP login");
    assert_eq!(world.grinta(["risk", &format!("cat {}", file.display())]).json()["level"], "high");

    // A session that has no such server knows the tokens too.
    world.config("");
    world.write("leak", tracker.state().refresh_tokens.first().unwrap());
    let other = Puppet::start(&world, []);
    other.ok("shell", json!({"command": "cat leak; rm leak"})).has("masked:mcp-refresh-token").lacks(TOKEN);
    other.session.grinta("rm").args(["--force"]).ok();

    world.config(&tracker.config());
    let puppet = Puppet::start(&world, []);
    puppet.ok(WHOAMI, json!({})).has("masked:mcp-access-token").lacks(TOKEN);
    tracker.state().access_tokens.clear();
    puppet.ok(WHOAMI, json!({})).has("masked:mcp-access-token").lacks(TOKEN);
    assert_eq!(files_with_a_token(&world), file.to_str().unwrap());
}

#[test]
fn a_browser_on_another_machine_logs_in_by_the_address_that_it_ends_at() {
    let world = world!();
    let _tracker = configured(&world);
    let mut command = world.grinta(["mcp", "login", "tracker", "--no-browser"]).command();
    let mut login = command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped()).spawn().unwrap();
    let mut page = String::new();
    BufReader::new(login.stdout.as_mut().unwrap()).read_line(&mut page).unwrap();
    writeln!(login.stdin.as_mut().unwrap(), "just the code\n{}", redirect_of(page.trim())).unwrap();

    let ended = login.wait_with_output().unwrap();
    let said = String::from_utf8_lossy(&ended.stderr);
    assert!(ended.status.success() && said.contains("That is not the end of this login"), "{said}");
    assert_eq!(login_state(&world), "logged_in");
}

#[test]
fn a_login_through_a_host_ends_at_the_near_browser_and_leaves_its_tokens_far() {
    let near = world!();
    let far = world!();
    let _tracker = configured(&far);
    far.set_env("PATH", format!("{}:/usr/bin:/bin", far.grintad.parent().unwrap().display()));
    let mut command = vec!["env".to_owned(), "-i".to_owned()];
    command.extend(far.variables().iter().map(|(name, value)| format!("{name}={}", value.display())));
    near.config(&format!("[hosts.far]\ncommand = {command:?}\n"));
    near.set_env("GRINTA_HOST", "far");

    near.log_in("tracker").exits(0);
    assert_eq!(files_with_a_token(&near), "");
    Puppet::start(&far, []).ok(WHOAMI, json!({}));
}

#[test]
fn the_users_browser_is_opened_and_a_stray_visit_does_not_end_the_login() {
    let world = world!();
    let _tracker = configured(&world);
    let browser = world.write_program("browser", "#!/bin/sh\nprintf %s \"$1\" >page.new && mv page.new page\n");
    let mut login = world.grinta(["mcp", "login", "tracker"]).env("BROWSER", browser).spawn();
    world.wait_for_file("page");
    let landing = redirect_of(&world.read("page"));

    assert!(visit(&format!("{landing}x")).contains("404"));
    assert!(visit(&landing).contains("Grinta is logged in"));
    login.wait().exits(0);
}

#[test]
fn a_login_that_is_declined_or_cut_short_leaves_the_earlier_one() {
    let world = world!();
    let daemon = world.serve();
    let tracker = logged_in(&world);
    let before = world.read(stored_login(&world));
    tracker.state().is_declined = true;
    world.log_in("tracker").exits(1).stderr_has("the login was refused: access_denied");

    let mut login = world.grinta(["mcp", "login", "tracker"]).spawn();
    login.login_page().unwrap();
    daemon.kill();
    login.wait().exits(1).stderr_has("the login was cut short");
    assert_eq!(world.read(stored_login(&world)), before);
}

#[test]
fn a_logout_revokes_the_tokens_and_holds_at_once_in_a_running_session() {
    let world = world!();
    let tracker = logged_in(&world);
    let puppet = Puppet::start(&world, []);
    world.grinta(["mcp", "logout", "tracker"]).ok().stdout_has("deleted and revoked");
    assert!(tracker.state().access_tokens.is_empty());
    assert!(tracker.state().refresh_tokens.is_empty());
    assert_eq!(files_with_a_token(&world), "");
    puppet.call(WHOAMI, json!({})).is("failed").has("did nothing").has("grinta mcp login tracker");
    assert!(notices(&puppet).contains("grinta mcp login tracker"));
    world.grinta(["mcp", "logout", "tracker"]).ok().stdout_has("there was no login");

    world.log_in("tracker").exits(0);
    puppet.ok(WHOAMI, json!({}));
    tracker.state().is_down = true;
    world.grinta(["mcp", "logout", "tracker"]).ok().stderr_has("not revoked").stderr_has("HTTP 503");
    puppet.call(WHOAMI, json!({})).is("failed");
    puppet.session.grinta("stop").ok();
    assert!(!Puppet::start(&world, []).tools().contains(&WHOAMI.to_owned()));
}

#[test]
fn a_scope_that_a_call_lacked_is_asked_for_at_the_next_login() {
    let world = world!();
    let tracker = logged_in(&world);
    let puppet = Puppet::start(&world, []);
    puppet.call("mcp__tracker__close", json!({})).is("failed").has("a login with the scope \"write\"");
    puppet.ok(WHOAMI, json!({}));
    assert_eq!(login_state(&world), "logged_in");
    world.log_in("tracker").exits(0);
    assert_eq!(tracker.state().scope, "read write");
    puppet.ok("mcp__tracker__close", json!({}));
}

#[test]
fn a_token_goes_to_its_own_url_whatever_the_config_calls_that() {
    let world = world!();
    let tracker = Tracker::start();
    world.log_in(&tracker.url()).exits(0);
    let other = configured(&world);
    let renamed = tracker.config().replace("mcp.tracker", "mcp.renamed");
    world.config(&(other.config() + &renamed));

    let puppet = Puppet::start(&world, []);
    puppet.ok("mcp__renamed__whoami", json!({}));
    assert!(notices(&puppet).contains("grinta mcp login tracker"));
    assert_eq!(other.state().refusals, 0);
}

#[test]
fn a_damaged_login_is_replaced_and_one_of_a_later_version_is_not() {
    let world = world!();
    let _tracker = logged_in(&world);
    let file = stored_login(&world);
    world.write(&file, "{\"version\":1,\"grant\":{\"tok");
    assert!(notices(&Puppet::start(&world, [])).contains("the stored one is damaged"));
    world.log_in("tracker").exits(0);
    assert_eq!(login_state(&world), "logged_in");

    world.write(&file, r#"{"version":2}"#);
    world.log_in("tracker").exits(1).stderr_has("from a newer version");
    world.grinta(["mcp", "logout", "tracker"]).run().exits(1);
    assert_eq!(world.read(&file), r#"{"version":2}"#);
}

#[test]
fn a_server_that_takes_no_login_is_refused_with_the_reason() {
    let world = world!();
    let tracker = Tracker::start();
    let keyed = tracker.config() + "headers = { Authorization = 'Bearer not-a-good-one' }\n";
    world.config(&(keyed + "[mcp.program]\ncommand = ['true']"));
    world.log_in("tracker").exits(2).stderr_has("it has an Authorization under `headers`");
    world.log_in("program").exits(2).stderr_has("it has no `url`");
    world.log_in("trakcer").exits(2).stderr_has("choose from program, tracker");
    assert!(notices(&Puppet::start(&world, [])).contains("it refused the credentials under `headers`"));
}

#[test]
fn a_session_masks_the_tokens_of_a_login_that_came_after_its_start() {
    let world = world!();
    let puppet = Puppet::start(&world, []);
    let tracker = logged_in(&world);
    world.write("leak", tracker.state().refresh_tokens.first().unwrap());
    puppet.ok("shell", json!({"command": "cat leak"})).has("masked:mcp-refresh-token").lacks(TOKEN);
}

#[test]
fn a_server_that_takes_a_call_no_longer_needs_a_login() {
    let world = world!();
    let tracker = configured(&world);
    Puppet::start(&world, []).session.grinta("stop").ok();
    assert_eq!(login_state(&world), "needed");
    tracker.state().is_public = true;
    Puppet::start(&world, []).ok(WHOAMI, json!({}));
    assert_eq!(login_state(&world), "none");
}

#[test]
fn the_browser_is_given_nothing_that_a_shell_would_expand() {
    let world = world!();
    let tracker = configured(&world);
    tracker.state().page_query = "?a=$(b);`c`|";
    let browser = world.write_program("browser", "#!/bin/sh\nprintf %s \"$1\" >page.new && mv page.new page\n");
    let mut login = world.grinta(["mcp", "login", "tracker"]).env("BROWSER", browser).spawn();
    world.wait_for_file("page");
    let page = world.read("page");
    assert!(page.contains("?a=%24%28b%29%3B%60c%60%7C&"), "{page}");
    visit(&redirect_of(&page));
    login.wait().exits(0);
}
