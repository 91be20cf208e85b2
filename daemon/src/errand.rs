//! A short program that the daemon runs for its own purposes, such as git or the notify command.
//!
//! It runs under a keeper like everything else, but with an owner of its own, so that it neither holds
//! a session's lease nor dies with its turn.

use std::ffi::OsString;
use std::path::Path;
use std::time::Duration;

use grinta_policy::Masker;
use runner_core::{Event, Exit, Io, Lineage, Spawn};
use tokio::io::{AsyncReadExt, AsyncWriteExt};

use crate::daemon::Daemon;
use crate::session::STOP_GRACE;
use crate::setup::Environment;

/// What it prints after this much is read and dropped.
const OUTPUT_BYTES: u64 = 64 << 10;

pub struct Errand<'a> {
    pub label: &'a str,
    pub argv: Vec<OsString>,
    pub directory: &'a Path,
    pub environment: &'a Environment,
    pub input: &'a [u8],
    pub timeout: Duration,
}

impl Errand<'_> {
    /// Gives its stdout if it succeeds, and otherwise one line on why not. Whatever it leaves running
    /// is stopped.
    pub async fn run(self, daemon: &Daemon) -> Result<String, String> {
        let spawn = Spawn {
            owner: format!("{}-{:016x}", self.label, fastrand::u64(..)),
            label: self.label.to_owned(),
            argv: self.argv,
            env: self.environment.for_tools(&[]),
            cwd: self.directory.to_owned(),
            umask: self.environment.umask(),
            io: Io::Protocol,
        };
        let mut tree = daemon.supervisor.spawn(spawn).await.map_err(|error| error.to_string())?;
        let ended = tokio::time::timeout(self.timeout, converse(&mut tree, self.input)).await;
        if let Err(refusal) = tree.stop(STOP_GRACE).await {
            tracing::warn!(errand = self.label, %refusal, "PROOF_REFUSED");
        }
        let complaint = String::from_utf8_lossy(&tree.stderr_tail()).into_owned();
        let complaint =
            Masker::new(self.environment.secrets()).mask(&complaint).split_whitespace().collect::<Vec<_>>().join(" ");
        match ended {
            Ok((Some(Exit::Code(0)), output)) => Ok(String::from_utf8_lossy(&output).into_owned()),
            Ok((Some(exit), _)) => Err(format!("{complaint} ({exit})").trim_start().to_owned()),
            Ok((None, _)) => Err("its keeper died".to_owned()),
            Err(_) => Err(format!("it took more than {} s", self.timeout.as_secs())),
        }
    }
}

async fn converse(tree: &mut Lineage, input: &[u8]) -> (Option<Exit>, Vec<u8>) {
    let (mut stdin, mut stdout, mut output) = (tree.stdin(), tree.stdout(), Vec::new());
    // It need not read its input, and how it exits says more than an error on a pipe would.
    let _ = tokio::join!(async { stdin.write_all(input).await.and(stdin.shutdown().await) }, async {
        (&mut stdout).take(OUTPUT_BYTES).read_to_end(&mut output).await?;
        tokio::io::copy(&mut stdout, &mut tokio::io::sink()).await
    });
    while let Some(event) = tree.next().await {
        if let Event::Exited(exit) = event {
            return (Some(exit), output);
        }
    }
    (None, output)
}
