//! `grinta exec` into a file or a pipe: a reader that keeps reading gets every byte, and a loss is never silent.

use std::io::Read;
use std::process::{Child, Stdio};

use grinta_harness::{World, world};

/// Its output is longer than all that the keeper, the daemon and the connection hold together.
const LINES: usize = 1_200_000;

fn numbers() -> String {
    (1..=LINES).map(|number| format!("{number}\n")).collect()
}

/// Starts a flood whose output goes to a pipe that only the test reads.
fn flood(world: &World) -> Child {
    let script = format!("seq {LINES}; : >finished");
    let mut command = world.grinta(["exec", "--", "sh", "-c", &script]).command();
    command.stdin(Stdio::null()).stdout(Stdio::piped()).stderr(Stdio::piped()).spawn().unwrap()
}

fn read_some(client: &mut Child) -> Vec<u8> {
    let mut some = vec![0; 1 << 20];
    client.stdout.as_mut().unwrap().read_exact(&mut some).unwrap();
    some
}

#[test]
fn a_file_gets_every_byte_and_no_secret() {
    let world = world!();
    let script = format!("seq {LINES}; yes $API_TOKEN | head -n 50000");
    let output = world.grinta(["exec", "--", "sh", "-c", &script]).env("API_TOKEN", "c0rrect-horse-battery").ok();
    assert!(output.stdout == numbers() + &"[masked:API_TOKEN]\n".repeat(50_000), "{} bytes came", output.stdout.len());
    assert_eq!(output.stderr, "");
}

#[test]
fn a_reader_that_is_behind_gets_every_byte_across_a_restart_and_a_crash_of_the_daemon() {
    let world = world!();
    let mut client = flood(&world);
    let mut received = read_some(&mut client);
    world.grinta(["daemon", "restart"]).ok();
    for _ in 0..4 {
        received.extend(read_some(&mut client));
    }
    world.daemon().kill();

    let rest = client.wait_with_output().unwrap();
    received.extend(rest.stdout);
    assert!(rest.status.success(), "{}", String::from_utf8_lossy(&rest.stderr));
    assert!(received == numbers().as_bytes(), "{} bytes came", received.len());
}

#[test]
fn a_reader_that_stops_does_not_hold_the_command_for_ever_and_is_told_what_it_lost() {
    let world = world!();
    let client = flood(&world);
    world.wait_for_file("finished");

    let output = client.wait_with_output().unwrap();
    let stderr = String::from_utf8_lossy(&output.stderr);
    assert!(output.status.code() == Some(1) && stderr.contains("the output is incomplete"), "{stderr}");
    assert!(output.stdout.ends_with(format!("{LINES}\n").as_bytes()));
    assert_eq!(world.latest_session().show()["last_turn"]["exit_code"], 0);
}

#[test]
fn a_command_goes_on_once_its_reader_has_gone() {
    let world = world!();
    let mut client = flood(&world);
    read_some(&mut client);
    client.kill().unwrap();
    client.wait().unwrap();
    world.latest_session().wait().exits(0);
    assert!(world.path("finished").exists());
}
