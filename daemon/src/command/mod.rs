//! The driver of a plain command: starts it in a terminal, or adopts it, and follows it to its end.

mod request;
mod terminal;

use std::path::PathBuf;
use std::sync::{Arc, Mutex, MutexGuard};
use std::time::Duration;

use grinta_engine::event::Problem;
use grinta_engine::{CallId, CommandNews, Input};
use runner_core::{Event, Exit, Fate, Io, Lineage, Spawn, SpawnError};
use tracing::Instrument;

pub use self::request::Launch;
pub use self::terminal::{Size, Terminal, Viewer};
use crate::daemon::Daemon;
use crate::registry::Entry;
use crate::session::Context;

const LABEL: &str = "command";
/// The job that stands for whatever the command leaves running in a session that is kept alive.
const LEFTOVERS: CallId = 0;
/// Output that might begin a secret is shown once nothing has followed it for this long.
const ECHO_DELAY: Duration = Duration::from_millis(15);
/// As a shell has them.
const NOT_FOUND: i32 = 127;
const NOT_RUNNABLE: i32 = 126;

/// Holds a session's terminal until it is saved.
#[derive(Default)]
pub struct Slot(Mutex<Option<Arc<Terminal>>>);

impl Slot {
    fn get(&self) -> MutexGuard<'_, Option<Arc<Terminal>>> {
        crate::lock(&self.0)
    }

    /// Comes before the session is created.
    pub fn prepare(&self, Launch { argv, size, .. }: Launch) {
        *self.get() = Some(Terminal::new(Some(argv), size).into());
    }
}

/// The session's terminal, live or saved.
pub fn terminal(daemon: &Daemon, entry: &Entry) -> Arc<Terminal> {
    let live = entry.terminal.get().clone();
    live.unwrap_or_else(|| tokio::task::block_in_place(|| Terminal::load(&saved(daemon, entry))).into())
}

fn saved(daemon: &Daemon, entry: &Entry) -> PathBuf {
    daemon.layout.session(entry.id()).join("terminal.out")
}

/// Starts the command if this daemon created the session, and otherwise adopts it.
pub fn drive(context: &Arc<Context>, adopt: bool) {
    let context = context.clone();
    let terminal =
        context.entry.terminal.get().get_or_insert_with(|| Terminal::new(None, Size::DEFAULT).into()).clone();
    // Not a task of the actor's: viewers want the exit that a shutdown causes, after the actor has gone.
    let task = async move {
        let tree = match terminal.take_argv().filter(|_| !adopt) {
            Some(argv) => start(&context, argv, terminal.size()).await,
            None => take_over(&context).await,
        };
        match tree {
            Ok(tree) => follow(&context, &terminal, tree).await,
            Err(news) => {
                terminal.close(None);
                context.entry.terminal.get().take();
                context.post(Input::Command(news));
            }
        }
    };
    tokio::spawn(task.in_current_span());
}

async fn start(context: &Context, argv: Vec<String>, size: Size) -> Result<Lineage, CommandNews> {
    let environment = context.environment();
    let workspace = context.workspace.to_string_lossy();
    let extra = [("TERM", environment.get("TERM").unwrap_or("xterm-256color")), ("PWD", &workspace)];
    let spawn = Spawn {
        owner: context.id().to_owned(),
        label: LABEL.to_owned(),
        argv: argv.into_iter().map(Into::into).collect(),
        env: environment.for_tools(&extra),
        cwd: context.workspace.clone(),
        umask: environment.umask(),
        io: Io::Pty { rows: size.rows.get(), cols: size.columns.get() },
    };
    context.daemon.supervisor.spawn(spawn).await.map_err(|error| {
        let exit_code = match error {
            SpawnError::KeeperLost => return CommandNews::Lost,
            SpawnError::NotFound { .. } => NOT_FOUND,
            _ => NOT_RUNNABLE,
        };
        CommandNews::NotStarted {
            exit_code,
            problem: Problem { message: context.mask(&error.to_string()), hint: None },
        }
    })
}

async fn take_over(context: &Context) -> Result<Lineage, CommandNews> {
    let supervisor = &context.daemon.supervisor;
    let Some(held) = supervisor.collect(context.id()).await.pop() else { return Err(CommandNews::Lost) };
    match held.fate {
        // `reap-lineage` has taken the keeper, and left the status in its receipt.
        Fate::Exited(exit) => supervisor.adopt(held.id).await.map_err(|_| exited(exit)),
        Fate::Running => supervisor.adopt(held.id).await.map_err(|_| CommandNews::Lost),
        Fate::Unknown => Err(CommandNews::Lost),
        Fate::NeverStarted => {
            let message = "the daemon died before the command started".to_owned();
            let problem = Problem { message, hint: Some("run it again".to_owned()) };
            Err(CommandNews::NotStarted { exit_code: NOT_RUNNABLE, problem })
        }
    }
}

fn exited(exit: Exit) -> CommandNews {
    CommandNews::Exited { exit_code: exit.shell_code(), how: exit.to_string() }
}

async fn follow(context: &Context, terminal: &Terminal, mut tree: Lineage) {
    let size = if let Io::Pty { rows, cols } = tree.io() { Size::new(rows.into(), cols.into()).ok() } else { None };
    terminal.connect(tree.control(), size.unwrap_or(Size::DEFAULT));
    context.post(Input::Command(CommandNews::Running));
    let exit = relay(context, terminal, &mut tree).await;

    // Saved before the end is journalled, after which the keeper's copy goes.
    let stored = tokio::task::block_in_place(|| terminal.save(&saved(&context.daemon, &context.entry)));
    terminal.close(exit.map(Exit::shell_code));
    match stored {
        Ok(()) => drop(context.entry.terminal.get().take()),
        Err(error) => tracing::warn!(%error, "the command's output will not outlive this daemon"),
    }
    let Some(exit) = exit else { return context.post(Input::Command(CommandNews::Lost)) };
    let keep_alive = context.entry.view().await.is_ok_and(|view| view.summary.keep_alive);
    if keep_alive {
        keep_leftovers(context, tree, exit).await;
    } else {
        context.post(Input::Command(exited(exit)));
    }
}

/// Shows the output until the root exits. `None` means that its keeper was lost first.
async fn relay(context: &Context, terminal: &Terminal, tree: &mut Lineage) -> Option<Exit> {
    let (mut mask, mut withheld, mut after_gap) = (context.masker().stream(), false, false);
    loop {
        let event = tokio::select! {
            event = tree.next() => event,
            () = tokio::time::sleep(ECHO_DELAY), if withheld => {
                terminal.show(&mask.release());
                withheld = false;
                continue;
            }
        };
        match event {
            Some(Event::Output(bytes)) => {
                let (cut, bytes) = if std::mem::take(&mut after_gap) { mask.bridge(&bytes) } else { (0, &bytes[..]) };
                if cut > 0 {
                    terminal.skip(cut as u64);
                }
                tokio::task::block_in_place(|| terminal.show(&mask.push(bytes)));
                withheld = mask.is_holding();
            }
            Some(Event::Dropped(bytes)) => {
                terminal.skip(bytes);
                (withheld, after_gap) = (false, true);
            }
            end => {
                terminal.show(&mask.finish());
                return if let Some(Event::Exited(exit)) = end { Some(exit) } else { None };
            }
        }
    }
}

async fn keep_leftovers(context: &Context, mut tree: Lineage, exit: Exit) {
    context.post(Input::JobStarted { job: LEFTOVERS, command: "what the command left running".to_owned() });
    context.post(Input::Command(exited(exit)));
    let journalled = context.entry.wait_until(|view| view.summary.last_turn.is_some() && view.seq == view.summary.seq);
    if journalled.await.is_ok() {
        tree.acknowledge();
    }
    while let Some(event) = tree.next().await {
        if event == Event::KeeperLost && !context.stop(&tree).await {
            return;
        }
    }
    context.post(Input::JobEnded { job: LEFTOVERS, exit_code: None });
}
