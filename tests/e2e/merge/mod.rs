//! `grinta merge` and `grinta diff --base`, with real git.

mod bases;
mod checkout;
mod checks;
mod conflicts;
mod crashes;
mod diff;
mod listing;
mod work;

use grinta_harness::model::{ModelServer, Reply};
use grinta_harness::{Invocation, Session, World};

/// How Grinta's request to resolve something begins.
const REQUEST: &str = "Your work cannot be merged";

/// Makes a repository on `main`, and a model that runs its prompt as a command. Asked to resolve something, it runs
/// `~/resolve`.
pub fn repository(world: &World) -> ModelServer {
    world.write(".gitignore", ".env\n*.log\n");
    world.sh("for f in a b c; do echo $f >$f; done").ok();
    world.commit_all();
    world.respond(|request| match request.last_user_message() {
        _ if request.step() % 2 == 1 => Reply::text("done"),
        message if message.starts_with(REQUEST) => Reply::shell("sh ~/resolve"),
        command => Reply::shell(command),
    })
}

/// Runs `command` as a session's whole work, in a worktree.
pub fn task<'a>(world: &'a World, command: &str) -> Session<'a> {
    task_with(world, &[], command)
}

pub fn task_with<'a>(world: &'a World, options: &[&str], command: &str) -> Session<'a> {
    let session = world.start([&["--worktree", "--autonomy", "full"], options, &[command]].concat());
    session.wait().exits(0);
    session
}

fn merge<'a>(session: &Session<'a>) -> Invocation<'a> {
    session.grinta("merge")
}

pub fn sh(world: &World, script: &str) -> String {
    world.sh(script).ok().stdout.trim_end().to_owned()
}

/// Runs a script in a session's worktree.
fn sh_in(world: &World, session: &Session, script: &str) -> String {
    let top = session.show()["worktree"]["path"].as_str().unwrap().to_owned();
    world.sh(script).dir(top).ok().stdout.trim_end().to_owned()
}

/// Describes the base, the index and every file of the user's checkout.
fn checkout_state(world: &World) -> String {
    let files = "find . -name .git -prune -o -type f -exec cksum {} + -o -print | sort";
    sh(world, &format!("git rev-parse main; git ls-files -s; {files}"))
}

/// Checks that no lock, draft or checkout aside is left.
#[track_caller]
fn assert_no_remains(world: &World) {
    let script = r#"find .git -name '*.lock' -o -name 'grinta-merge*' -o -name '*.merging*'
        ls -d ~/.local/share/grinta/worktrees/*/*.merging $GRINTA_STATE_DIR/active/*.second 2>/dev/null; true"#;
    assert_eq!(sh(world, script), "");
}
