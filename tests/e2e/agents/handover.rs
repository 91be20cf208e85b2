//! `grinta daemon restart` under an agent.

use grinta_harness::World;

use super::{members, prompts, start, starts, with_agent};

fn restart(world: &World) {
    world.grinta(["daemon", "restart"]).ok();
}

#[test]
fn the_same_process_goes_on_through_an_open_request_a_running_call_and_a_rest() {
    let world = with_agent(
        r#"handshake; ask 'touch a'; show in_progress "$FAKE_API_KEY "; say 'Half of '
        printf '{"jsonrpc":"2.0",'; touch ~/waiting; until [ -e ~/go ]; do sleep 0.05; done
        echo '"method":"rest/of/the/line"}'; say 'it.'; show completed ''; reply '{"stopReason":"end_turn"}'
        hear; finish Again.; hear"#,
    );
    world.set_env("FAKE_API_KEY", "fake-7c1d09e4b2a85f36");
    let session = start(&world, &["--autonomy", "conservative", "--keep-alive"]);
    session.wait().exits(3);
    restart(&world);
    session.grinta("approve").ok();
    world.wait_for_file(world.home.join("waiting"));
    restart(&world);
    world.write(world.home.join("go"), "");
    session.wait().exits(0).stdout_has("Half of it.");
    restart(&world);
    session.send("a later task");
    session.wait().exits(0).stdout_has("Again.");

    assert_eq!(prompts(&world), ["the task", "a later task"]);
    assert_eq!(starts(&world), 1);
    assert_eq!(members(&session, "call_finished", "status"), ["ok"]);
    assert!(!world.read(session.journal()).contains("7c1d09"));
    session.grinta("stop").ok();
    world.assert_no_payloads();
}

#[test]
fn an_agent_with_a_terminal_open_is_started_again_at_no_attempt() {
    let world = with_agent(
        r#"handshake; [ $start = 1 ] && request terminal/create '"command":"sleep","args":["300"]' && hear && exit
        finish Done.; hear"#,
    );
    let session = start(&world, &[]);
    let command = world.wait_for_process("sleep 300");
    restart(&world);
    session.wait().exits(0).stdout_has("Done.");
    assert!(!command.is_alive() && prompts(&world)[1].contains("`sleep 300` was cut short"));
    assert_eq!(session.show()["attempt"], 1);
}
