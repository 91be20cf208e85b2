//! OpenCode's request for permission can overtake the arguments of its call, and is not judged without them.

use grinta_harness::{World, world};

/// Makes a world where a fake stands in for OpenCode. It asks about a call, and only then runs `script`.
fn asking_first(script: &str) -> World {
    let world = world!();
    let script = format!(
        r#"handshake
        call=1
        about='"toolCallId":"c1","title":"bash","kind":"execute"'
        options='{{"optionId":"yes","name":"","kind":"allow_once"}}'
        request="\"sessionId\":\"$session\",\"toolCall\":{{$about,\"rawInput\":{{}}}},\"options\":[$options]"
        send "\"id\":\"r\",\"method\":\"session/request_permission\",\"params\":{{$request}}"
        {script}
        hear; show completed ''; finish Done.; hear"#
    );
    world.config(&world.write_fake_agent("opencode", &script));
    // With this, the agent is not asked for its config.
    world.set_env("OPENCODE_PERMISSION", "{}");
    world
}

#[test]
fn the_request_waits_for_the_arguments() {
    let world = asking_first(
        r#"update '"sessionUpdate":"tool_call",'"$about"',"status":"in_progress","rawInput":{"command":"touch late"}'"#,
    );
    let session = world.start(["--agent", "opencode", "--autonomy", "conservative", "the task"]);
    session.wait().exits(3).stderr_has("touch late");
    session.grinta("approve").ok();
    session.wait().exits(0);
}

#[test]
fn a_request_whose_arguments_never_come_is_put_to_the_user_as_it_is() {
    let world = asking_first("");
    let session = world.start(["--agent", "opencode", "the task"]);
    session.wait().exits(3).stderr_has("high risk");
    session.grinta("approve").ok();
    session.wait().exits(0);
}
