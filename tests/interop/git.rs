//! Real git under the `shell` tool, configured to open a pager and an editor that would never close.

use grinta_harness::model::Reply;
use grinta_harness::world;

#[test]
fn git_neither_pages_nor_waits_for_a_commit_message() {
    let world = world!();
    let config = "[user]\nname = Test\nemail = test@example.com\n[core]\neditor = \"sleep 300 #\"\npager = sleep 300\n";
    world.write(world.home.join(".gitconfig"), config);
    world.sh("git init -q && git commit -q --allow-empty -m 'the first' && touch new && git add new").ok();
    let model = world.script([Reply::shell("git commit"), Reply::shell("git --paginate log"), Reply::text("done")]);

    world.grinta(["run", "task"]).ok();

    assert!(model.request(1).last_result().text.contains("empty commit message"));
    assert!(model.request(2).last_result().text.contains("the first"));
}

#[test]
fn a_signed_commit_fails_and_never_asks_for_its_passphrase_on_the_users_terminal() {
    const PROMPT: &str = "Passphrase:";
    let world = world!();
    world.set_git_identity();
    world.write(world.home.join(".gnupg/gpg-agent.conf"), "pinentry-program /usr/bin/pinentry-curses\n");
    let make_key = "gpg --batch --pinentry-mode loopback --passphrase words --quick-generate-key";
    world
        .sh(&format!("git init -q && {make_key} 'Test <test@example.invalid>' ed25519 && gpgconf --reload gpg-agent"))
        .ok();
    // The agent is told of the terminal too, as many users' start-up files do.
    let on_terminal = |command: &str| {
        let script = format!("export GPG_TTY=$(tty); gpg-connect-agent updatestartuptty /bye && {command}");
        world.sh(&script).terminal(24, 100)
    };
    let commit = "git commit -S --allow-empty -m signed";

    let model = world.script([Reply::shell(commit), Reply::text("done")]);
    let mut terminal = on_terminal(&format!("'{}' run task", env!("CARGO_BIN_EXE_grinta")));
    assert_eq!(terminal.wait(), 0);
    assert!(model.request(1).last_result().text.contains("failed to sign"));
    assert!(!String::from_utf8_lossy(&terminal.raw()).contains(PROMPT));

    // This is the control: without Grinta, the same command takes the terminal.
    on_terminal(commit).wait_for(PROMPT);
}
