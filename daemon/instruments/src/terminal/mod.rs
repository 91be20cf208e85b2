//! Interactive programs in PTYs, read through a terminal emulator.

mod emulator;
mod gaps;
mod keys;
mod line;
mod pane;
mod program;
mod request;

use std::collections::BTreeMap;
use std::path::PathBuf;
use std::sync::{Arc, Mutex};
use std::time::Duration;

pub use gaps::Gaps;
use pane::{Pane, Waited};
pub use request::{Action, Mode, Request};
use request::{DEFAULT_SIZE, Until};

use crate::{Error, Host, Kind, Launch, lock};

/// Opening one more is refused.
const MAX_TERMINALS: usize = 8;
/// How long `open` waits for a program's first output, when it has no pattern to wait for.
const FIRST_OUTPUT_WAIT: Duration = Duration::from_secs(3);

/// One session's terminals.
#[derive(Default)]
pub struct Terminals {
    open: Mutex<BTreeMap<String, Arc<Pane>>>,
}

/// What a `send` would type, for the risk policy.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Typing {
    /// The text from the start of the line, including what earlier calls typed on it.
    pub text: String,
    /// Whether a shell gets the text.
    pub shell: bool,
    /// Whether a shell will run a line that was recalled, completed or edited, and so is not `text`.
    pub blind: bool,
    /// The working directory of the program that gets the text, if that is known.
    pub directory: Option<PathBuf>,
}

impl Terminals {
    /// Says what a `send` would type, without typing it.
    pub fn preview(&self, request: &Request) -> Result<Typing, Error> {
        self.find(request)?.1.preview(request)
    }

    /// Carries out a request, whose `cwd` the host has checked. If it opens a terminal, that gets the id `new_id`.
    pub async fn run(&self, host: &dyn Host, request: &Request, new_id: &str) -> Result<String, Error> {
        let until = request.until()?;
        let (id, pane) = match request.action {
            Action::Open => (new_id.to_owned(), self.open(host, request, new_id).await?),
            Action::Send | Action::Read | Action::Resize | Action::Close => self.find(request)?,
        };
        let mut typed = "";
        match request.action {
            Action::Open if until.pattern.is_none() => {
                let _ = tokio::time::timeout(FIRST_OUTPUT_WAIT.min(until.limit), pane.first_output()).await;
            }
            Action::Send if !pane.has_ended() => {
                pane.send(request)?;
                typed = request.text.as_deref().unwrap_or_default();
            }
            Action::Resize => pane.resize(request.size(pane.size())?).await,
            Action::Open | Action::Send | Action::Read | Action::Close => {}
        }
        let waited = match request.action {
            Action::Close if !pane.has_ended() => None,
            _ => Some(pane.wait(&until, typed).await),
        };
        let (text, screen) = pane.read(request.mode, &host.masker());
        let state = match waited {
            None => "closed".to_owned(),
            Some(Waited::Ended) => format!("closed, because its program {}", pane.process.ended().await),
            Some(Waited::Settled) => "open".to_owned(),
            Some(Waited::TimedOut) => timed_out(&until),
        };
        if matches!(waited, None | Some(Waited::Ended)) {
            lock(&self.open).remove(&id);
            pane.process.stop().await?;
        }
        let screen = screen.map(|screen| format!("; {screen}")).unwrap_or_default();
        let text = if text.trim().is_empty() { "(no new output)" } else { &text };
        Ok(format!("[terminal {id}: {state}{screen}]\n{text}"))
    }

    async fn open(&self, host: &dyn Host, request: &Request, id: &str) -> Result<Arc<Pane>, Error> {
        let size = request.size(DEFAULT_SIZE)?;
        let mode = request.mode.unwrap_or_default();
        self.make_room()?;
        let surroundings = host.surroundings();
        let command = request.command.as_deref().filter(|command| !command.trim().is_empty());
        let wanted = command.map(str::to_owned);
        let launch = Launch {
            kind: Kind::Terminal(size),
            label: format!("terminal {id} ({})", command.unwrap_or("shell")),
            command: surroundings.look(move |surroundings| program::command(surroundings, wanted.as_deref())).await,
            directory: surroundings.workspace.join(request.cwd.clone().unwrap_or_default()),
            variables: program::variables(mode),
        };

        let runs_shell = command.is_none_or(program::is_shell_command);
        let pane = Arc::new(Pane::new(host.launch(launch).await?, size, mode, runs_shell));
        lock(&self.open).insert(id.to_owned(), pane.clone());
        Ok(pane)
    }

    /// Makes room for another terminal. One whose program has ended is kept for its last output until now.
    fn make_room(&self) -> Result<(), Error> {
        let mut open = lock(&self.open);
        if open.len() >= MAX_TERMINALS {
            open.retain(|_, pane| !pane.has_ended());
        }
        if open.len() >= MAX_TERMINALS {
            return Err(Error::failed(format!("{MAX_TERMINALS} terminals are open; `close` one of {}", ids(&open))));
        }
        Ok(())
    }

    /// Finds the terminal that the request names, or the only one that it could mean.
    fn find(&self, request: &Request) -> Result<(String, Arc<Pane>), Error> {
        let open = lock(&self.open);
        let id = request.id.as_ref().filter(|id| !id.is_empty());
        let mut running = open.iter().filter(|(_, pane)| open.len() == 1 || !pane.has_ended());
        let found = match id {
            Some(id) => open.get_key_value(id),
            None => running.next().filter(|_| running.next().is_none()),
        };
        found.map(|(id, pane)| (id.clone(), pane.clone())).ok_or_else(|| {
            Error::Failed(match (id, open.is_empty()) {
                (Some(id), true) => format!("terminal {id} is gone, and no other is open; `open` a new one"),
                (None, true) => "no terminal is open; `open` one".to_owned(),
                (Some(id), false) => format!("terminal {id} is not open; these are: {}", ids(&open)),
                (None, false) => format!("give the `id` of a terminal: {}", ids(&open)),
            })
        })
    }
}

fn ids(open: &BTreeMap<String, Arc<Pane>>) -> String {
    open.keys().map(String::as_str).collect::<Vec<_>>().join(", ")
}

fn timed_out(until: &Until) -> String {
    let seconds = until.limit.as_secs();
    match until.pattern {
        Some(_) => format!("open, and `wait_for` did not match in {seconds} s"),
        None => format!("open, and not yet quiet after {seconds} s"),
    }
}
