//! An agent's long command is approved whole, or not at all.

use super::{members, start, with_agent};

/// Returns an agent that asks to run a command with this many bytes of padding before its dangerous end.
fn asking_with_padding(bytes: usize) -> String {
    format!(
        r#"handshake
        padding=$(head -c {bytes} /dev/zero | tr '\0' x)
        if ask "echo $padding >copy.txt; rm notes.txt"; then finish Allowed.; else finish Refused.; fi
        while hear; do finish Refused.; done"#
    )
}

#[test]
fn a_long_command_is_shown_whole_in_its_approval() {
    let world = with_agent(&asking_with_padding(200_000));
    let session = start(&world, &["--autonomy", "conservative"]);
    let command = format!("echo {} >copy.txt; rm notes.txt", "x".repeat(200_000));

    assert!(session.wait().exits(3).stderr.contains(&command), "the command is cut");
    assert!(session.grinta("approve").ok().stdout.contains(&command), "the command is cut");
    session.wait().exits(0).stdout_has("Allowed.");
}

#[test]
fn a_command_that_is_too_long_to_show_is_refused_and_never_asked_about() {
    let world = with_agent(&asking_with_padding(1 << 20));
    let session = start(&world, &["--autonomy", "conservative"]);

    session.wait().exits(0).stdout_has("Refused.");
    assert_eq!(members(&session, "call_finished", "status"), ["refused"]);
    assert!(members(&session, "call_finished", "output")[0].as_str().unwrap().contains("longer than 1 MiB"));
    assert!(session.events_of("approval_requested").is_empty());
}
