//! The parent of the daemon that `grinta run --foreground` starts.
//!
//! The client holds the only write end of a pipe, which is the stdin of this parent and of its daemon. However the
//! client ends, the pipe closes, and the daemon stops the session's processes and exits.
//!
//! Invariant: the parent exits only after all that is below it, or with [`UNPROVED`].

use std::fs::{DirBuilder, File, TryLockError};
use std::io::{self, Write};
use std::os::fd::AsFd;
use std::os::unix::fs::DirBuilderExt;
use std::path::Path;
use std::process::{Command, ExitCode, Stdio};
use std::time::Duration;

use anyhow::{Context, anyhow};
use nix::poll::{PollFd, PollFlags, poll};
use runner_core::{Exit, Parent};

use crate::batch::Batch;
use crate::linux::OWN_PROGRAM;
use crate::restart::Crashes;

/// The exit code for a key that belongs to another task. The client passes these codes on.
pub const WRONG_TASK: u8 = 2;
/// The exit code when processes of the session may be left.
pub const UNPROVED: u8 = 4;
/// The exit code when another daemon has the state directory.
pub const BUSY: u8 = 5;

/// How often a run that waits for another looks whether that has ended.
const LOCK_RETRY_MS: u16 = 50;
/// How long idle keepers get to notice that their daemon has gone.
const HELPERS_PATIENCE: Duration = Duration::from_secs(10);

/// Runs the daemon until it ends on purpose, and restarts it after a crash.
pub fn supervise(state_dir: &Path, batch: &Batch) -> anyhow::Result<ExitCode> {
    // A CI system kills the client's whole process group, and someone must be left to stop the tools.
    nix::unistd::setsid()?;
    runner_core::close_inherited_descriptors();
    if let Some(session) = runner_core::enclosing_owner(state_dir) {
        let cause = format!("this process belongs to session {session}, whose daemon has the state directory");
        return Ok(fail(BUSY, &format!("{cause}\nhint: give this run a `--state-dir` of its own")));
    }
    let turn = wait_for_turn(state_dir).map_err(|error| {
        anyhow!(
            "cannot lock {}: {error}\nhint: set GRINTA_STATE_DIR to a directory that you can write",
            state_dir.display()
        )
    })?;
    let Some(_turn) = turn else { return Ok(ExitCode::SUCCESS) };

    let parent = Parent::new()?;
    let code = keep_running(&parent, state_dir, batch).context("cannot run grintad")?;
    if code != UNPROVED && !parent.outlive_descendants(HELPERS_PATIENCE)? {
        return Ok(fail(UNPROVED, "a process of the daemon is still running\nhint: `grintad reap-lineage` stops it"));
    }
    Ok(code.into())
}

/// Takes the lock that lets one foreground run at a time use the state directory. Gives `None` if the client has gone
/// meanwhile. The daemon's own lock would not do, since it is free between a crash and the restart.
fn wait_for_turn(state_dir: &Path) -> io::Result<Option<File>> {
    DirBuilder::new().recursive(true).mode(0o700).create(state_dir)?;
    let lock = File::options().append(true).create(true).open(state_dir.join("foreground.lock"))?;
    let mut has_said_so = false;
    loop {
        match lock.try_lock() {
            Ok(()) => return Ok(Some(lock)),
            Err(TryLockError::Error(error)) => return Err(error),
            Err(TryLockError::WouldBlock) => {}
        }
        if !has_said_so {
            let _ = writeln!(io::stderr(), "waiting for another foreground run in {} to end", state_dir.display());
            has_said_so = true;
        }
        if has_client_gone(LOCK_RETRY_MS) {
            return Ok(None);
        }
    }
}

/// Whether the client's pipe closes within this time. Nothing is ever written to it.
pub fn has_client_gone(within_ms: u16) -> bool {
    poll(&mut [PollFd::new(io::stdin().as_fd(), PollFlags::POLLIN)], within_ms) == Ok(1)
}

/// Runs the daemon, again after each crash, and gives the code that the run ends with.
fn keep_running(parent: &Parent, state_dir: &Path, batch: &Batch) -> io::Result<u8> {
    let program = std::env::current_exe().unwrap_or_else(|_| OWN_PROGRAM.into());
    let daemon = |has_crashed: bool| {
        let mut command = Command::new(&program);
        command.args(["serve-batch", &format!("--key={}", batch.key), "--digest", &batch.digest]);
        command.arg("--state-dir").arg(state_dir);
        if has_crashed {
            command.env_remove(runner_core::crash::VARIABLE);
        }
        command
    };

    let mut crashes = Crashes::default();
    while !crashes.is_a_loop() {
        if let Some(code) = deliberate_code(parent.run(daemon(crashes.has_any()))?) {
            return Ok(code);
        }
        crashes.add();
    }

    // A daemon that finds its client gone opens no session, and only stops what is left.
    let mut last = daemon(true);
    last.stdin(Stdio::null()).stdout(Stdio::null());
    let (code, state) = match deliberate_code(parent.run(last)?) {
        Some(0) => (1, "are stopped"),
        Some(_) | None => (UNPROVED, "may be left"),
    };
    let log = crate::layout::Layout::new(state_dir).daemon_log();
    fail(code, &format!("the daemon keeps dying, and the session's processes {state}\nhint: see {}", log.display()));
    Ok(code)
}

/// Gives the code of a daemon that ended on purpose, and `None` for one that crashed.
fn deliberate_code(exit: Exit) -> Option<u8> {
    let Exit::Code(code) = exit else { return None };
    u8::try_from(code).ok().filter(|code| [0, 1, WRONG_TASK, UNPROVED, BUSY].contains(code))
}

/// Prints an error on the client's stderr, and gives `code`.
pub fn fail(code: u8, error: &str) -> ExitCode {
    let _ = writeln!(io::stderr(), "error: {error}");
    code.into()
}
