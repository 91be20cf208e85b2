//! Clients that ask and never read.

use grinta_harness::{Signal, assert_gapless, wait_until, world};

use super::{Scene, watch};

#[test]
fn the_connection_with_the_most_unread_is_closed_and_a_reader_that_only_paused_misses_nothing() {
    let world = world!();
    let scene = Scene::new(&world, 1024);
    let mut paused = scene.session.grinta("events").args(["--follow", "--json"]).spawn();
    paused.wait_for_stdout("call_started");
    paused.signal(Signal::STOP);

    let text = "lorem ipsum ".repeat(80_000);
    for _ in 0..3 {
        scene.session.grinta("send").args(["-"]).stdin(text.as_str()).ok();
    }
    let channel = scene.connect();
    let before = scene.daemon.peak_memory_bytes();
    // Were all of them served, they would hold 600 MB.
    let mut unread = Vec::new();
    while unread.len() < 300 && !world.daemon_log().contains("CLIENT_DROPPED") {
        unread.push(scene.runtime.block_on(watch(channel.clone(), &scene.session.id)));
    }
    wait_until("the daemon to drop the client", || world.daemon_log().contains("CLIENT_DROPPED"));
    let mut first = unread.swap_remove(0).unwrap();
    while scene.runtime.block_on(first.message()).is_ok() {}
    let grown = scene.daemon.peak_memory_bytes() - before;
    assert!(grown < 256 << 20, "the daemon grew by {grown} bytes");
    drop(unread);

    scene.session.grinta("stop").ok();
    paused.signal(Signal::CONT);
    paused.wait_for_stdout("turn_ended");
    assert_gapless(&paused.json_lines());
    assert_eq!(paused.json_lines().iter().filter(|event| event["text"] == text).count(), 3);
    assert!(scene.daemon.is_alive());
}
