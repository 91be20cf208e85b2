//! Runs one command line of the user's to its end.

use std::io::ErrorKind;
use std::path::Path;
use std::sync::Arc;
use std::time::{Duration, Instant};

use grinta_engine::Input;
use grinta_engine::task::{CommandRun, Verdict};
use runner_core::{Event, Exit, Io, Lineage, SpawnError};
use tokio_util::sync::CancellationToken;

use crate::blocking;
use crate::error::{Error, Result};
use crate::processes::Program;
use crate::registry::Live;
use crate::tools::{Capture, ToolContext, find_interpreter, unattended_variables};

/// A longer set-up or check is refused.
const COMMAND_BYTES: usize = 16 << 10;
/// A shell exits with these if it cannot start a program, or cannot find it.
const NOT_RUNNABLE: [i32; 2] = [126, 127];
/// Followers are shown this much of the latest line of output, at most this often.
const PROGRESS_BYTES: usize = 200;
const PROGRESS_INTERVAL: Duration = Duration::from_millis(200);
/// While the disk has no room to record a command, it is tried again this often.
pub const DISK_RETRY: Duration = Duration::from_millis(500);

/// A command line that the user gave, such as a set-up or a check. Policy does not judge it, and a sandbox confines it.
pub struct UserCommand<'a> {
    /// One word that names it in its lineage and in its progress, such as "check".
    pub label: &'a str,
    /// What the shell is given. The placeholders in a line that was stored are replaced by their secrets.
    pub line: &'a str,
    pub directory: &'a Path,
    /// It is stopped after this long.
    pub timeout: Duration,
}

/// Why a command is no longer followed.
enum Ending {
    Exited(Exit),
    TimedOut,
    Cancelled,
    KeeperLost,
}

impl UserCommand<'_> {
    /// Runs the command, and stops whatever it leaves running. The future must not be dropped: use `cancel`.
    ///
    /// Returns `None` if it was cancelled, lost its keeper or its sandbox, or cannot be proved gone. The engine is told
    /// of all but the first.
    pub async fn run(&self, context: &Arc<ToolContext>, cancel: &CancellationToken) -> Option<CommandRun> {
        let environment = context.secrets.environment();
        let line = match environment.reveal_command(self.line) {
            Ok(line) => line,
            Err(error) => return Some(not_runnable(&error.message)),
        };
        let tools = context.clone();
        let interpreter = cancel.run_until_cancelled(blocking::run(move || find_interpreter(&tools))).await?;
        let argv = [interpreter.into_os_string(), "-c".into(), line.into()];
        let variables = unattended_variables(&environment, false);
        let program = || {
            let mut program = Program::new(self.label, argv.clone(), self.directory, Io::Output)
                .with_variables(context.activation(false));
            program.unwanted = cancel.clone();
            program.with_variables(variables.clone())
        };
        let sandbox_loss = context.launcher.sandbox().map(|sandbox| sandbox.watch_for_loss());
        let is_cut_short = || cancel.is_cancelled() || sandbox_loss.as_ref().is_some_and(|is_lost| is_lost());
        let mut tree = match self.start(context, program, cancel).await {
            Ok(tree) => tree,
            Err(_) if is_cut_short() => return None,
            Err(SpawnError::KeeperLost) => return self.keeper_lost(context),
            Err(error) => return Some(not_runnable(&context.secrets.mask(&error.to_string()))),
        };
        let began = Instant::now();
        let mut capture = Capture::of_command(&context.secrets.masker());
        let ending = match self.follow(context, &mut tree, &mut capture, cancel).await {
            // The exit may be its answer to Grinta's own TERM.
            Ending::Exited(_) if is_cut_short() => Ending::Cancelled,
            ending => ending,
        };
        let duration_ms = began.elapsed().as_millis() as u64;

        let (verdict, exit_code) = match ending {
            Ending::KeeperLost => return self.keeper_lost(context),
            _ if !stop(context, &mut tree, &mut capture).await => return None,
            Ending::Cancelled => return None,
            Ending::TimedOut => (Verdict::TimedOut, None),
            Ending::Exited(Exit::Code(0)) => (Verdict::Passed, Some(0)),
            Ending::Exited(Exit::Code(code)) if NOT_RUNNABLE.contains(&code) => (Verdict::NotRunnable, Some(code)),
            Ending::Exited(exit) => (Verdict::Failed, Some(exit.shell_code())),
        };
        let out_of_memory = context.launcher.has_run_out_of_memory(began).await && verdict == Verdict::Failed;
        Some(CommandRun { verdict, exit_code, out_of_memory, output: capture.take().text_alone().into(), duration_ms })
    }

    /// Starts the program. While the state directory has no room for its record, this waits, as long as the command
    /// might have run: a disk that is full for a moment must not fail a night's task.
    async fn start(
        &self,
        context: &ToolContext,
        program: impl Fn() -> Program,
        cancel: &CancellationToken,
    ) -> std::result::Result<Lineage, SpawnError> {
        let began = Instant::now();
        let mut has_told = false;
        loop {
            let started = context.launcher.start(program()).await;
            if !started.as_ref().is_err_and(lacks_room) || began.elapsed() >= self.timeout {
                return started;
            }
            if !std::mem::replace(&mut has_told, true) {
                let text = format!("The {} is waiting for room on the disk of Grinta's state directory.", self.label);
                context.reporter.post(Input::Notice { topic: "limits", text, to_model: false });
            }
            if cancel.run_until_cancelled(tokio::time::sleep(DISK_RETRY)).await.is_none() {
                return started;
            }
        }
    }

    async fn follow(
        &self,
        context: &ToolContext,
        tree: &mut Lineage,
        capture: &mut Capture,
        cancel: &CancellationToken,
    ) -> Ending {
        let mut timeout = std::pin::pin!(tokio::time::sleep(self.timeout));
        let mut shown_at = None::<Instant>;
        loop {
            let event = tokio::select! {
                biased;
                () = cancel.cancelled() => return Ending::Cancelled,
                () = &mut timeout => return Ending::TimedOut,
                event = tree.next() => event,
            };
            match event {
                Some(Event::Output(bytes)) => {
                    let text = capture.push(&bytes);
                    let latest = text.lines().map(str::trim).rfind(|line| !line.is_empty());
                    if let Some(line) = latest.filter(|_| shown_at.is_none_or(|at| at.elapsed() > PROGRESS_INTERVAL)) {
                        shown_at = Some(Instant::now());
                        let line = grinta_policy::text::head(line, PROGRESS_BYTES);
                        context.reporter.live(Live::Progress(None), &format!("{}: {line}", self.label));
                    }
                }
                Some(Event::Dropped(bytes)) => capture.skip(bytes),
                Some(Event::Exited(exit)) => return Ending::Exited(exit),
                Some(Event::Empty(_) | Event::KeeperLost) | None => return Ending::KeeperLost,
            }
        }
    }

    fn keeper_lost(&self, context: &ToolContext) -> Option<CommandRun> {
        context.reporter.keeper_died(&format!("the {}", self.label));
        None
    }
}

/// Stops the tree, reads what it wrote as it died, and says whether it is proved gone.
async fn stop(context: &ToolContext, tree: &mut Lineage, capture: &mut Capture) -> bool {
    // No later daemon has a use for its result, since it would run the command again.
    tree.acknowledge();
    let is_gone = context.launcher.stop(tree).await;
    if is_gone {
        capture.read_to_end(tree).await;
    }
    is_gone
}

fn lacks_room(error: &SpawnError) -> bool {
    let is_full = |kind| matches!(kind, ErrorKind::StorageFull | ErrorKind::QuotaExceeded);
    matches!(error, SpawnError::Unrecorded(cause) if is_full(cause.kind()))
}

fn not_runnable(why: &str) -> CommandRun {
    CommandRun {
        verdict: Verdict::NotRunnable,
        exit_code: None,
        out_of_memory: false,
        output: why.into(),
        duration_ms: 0,
    }
}

/// Fails unless a shell can be given `line`. `what` names it, such as "the check".
pub fn check_command_line(what: &str, line: &str) -> Result<()> {
    if line.len() > COMMAND_BYTES || line.contains('\0') {
        let message = format!("{what} must have at most {COMMAND_BYTES} bytes, and no NUL");
        return Err(Error::invalid(message, "put it in a script, and name the script"));
    }
    Ok(())
}
