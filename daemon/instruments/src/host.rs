//! What the instruments need from whoever runs them.

use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

use async_trait::async_trait;
use grinta_policy::Masker;
use tokio::io::{AsyncRead, AsyncWrite};

use crate::{Error, Surroundings, text};

/// How long a program whose output has ended is given to exit, so that an error can say how it did.
const EXIT_WAIT: Duration = Duration::from_secs(1);
/// An error quotes no more than this from the end of a program's standard error.
const QUOTED_STDERR_BYTES: usize = 2000;

#[async_trait]
pub trait Host: Send + Sync {
    fn surroundings(&self) -> Surroundings;
    fn masker(&self) -> Masker;
    /// Tells a person what a slow call is doing.
    fn progress(&self, line: &str);
    fn http_client(&self, url: &str) -> Result<reqwest::Client, Error>;
    async fn launch(&self, launch: Launch) -> Result<Launched, Error>;
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Kind {
    /// The only kind that gets a PTY. The others speak a protocol over pipes.
    Terminal(Size),
    Debugger,
    Mcp,
    Lsp,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Size {
    pub rows: u16,
    pub columns: u16,
}

#[derive(Clone, Debug)]
pub struct Launch {
    pub kind: Kind,
    /// What to call it in a list of processes.
    pub label: String,
    pub command: Vec<String>,
    pub directory: PathBuf,
    /// Set on top of the host's environment.
    pub variables: Vec<(String, String)>,
}

pub struct Launched {
    pub input: Box<dyn AsyncWrite + Send + Unpin>,
    /// Ends once the program has exited and what it wrote has been read, whatever its descendants hold open.
    pub output: Box<dyn AsyncRead + Send + Unpin>,
    pub process: Arc<dyn Process>,
}

/// The program that a terminal's input goes to.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Foreground {
    pub name: String,
    pub directory: Option<PathBuf>,
}

/// A running program and its descendants. Dropping it tears them down.
#[async_trait]
pub trait Process: Send + Sync {
    /// Waits for the program's end, and completes "it …" with how it came.
    async fn ended(&self) -> String;
    /// The end of its standard error, masked.
    fn stderr(&self) -> String;
    fn foreground(&self) -> Option<Foreground>;
    async fn resize(&self, size: Size);
    /// # Errors
    /// Unless all of it is proved gone.
    async fn stop(&self) -> Result<(), Error>;
}

/// Tears down a program that is of no more use, and adds to `error` whatever it said about why.
pub(crate) async fn abandon(process: &dyn Process, error: Error) -> Error {
    let wait = if matches!(error, Error::TimedOut(_)) { Duration::ZERO } else { EXIT_WAIT };
    let ending = tokio::time::timeout(wait, process.ended()).await;
    let stopped = process.stop().await;
    error.reworded(|mut message| {
        if let Ok(ending) = ending {
            message += &format!("\nIt {ending}.");
        }
        let stderr = process.stderr();
        if !stderr.trim().is_empty() {
            message += &format!("\nIts standard error ends:\n{}", text::tail(stderr.trim(), QUOTED_STDERR_BYTES));
        }
        if let Err(unproved) = stopped {
            message += &format!("\n{unproved}");
        }
        message
    })
}
