//! A short program that the daemon runs for its own purposes, such as git or the notify command.
//!
//! It runs under a keeper like everything else, and is proved gone before its result is given.

use std::ffi::OsString;
use std::path::Path;
use std::time::Duration;

use grinta_policy::Masker;
use runner_core::{Exit, Io, SpawnError, Supervisor};
use tokio_util::sync::CancellationToken;

use super::{Excess, Exchange, Program, STOP_GRACE, Unfinished};
use crate::environment::Environment;
use crate::id::SessionId;
use crate::reporter::Reporter;

/// What an errand prints after this much is read and dropped.
const OUTPUT_BYTES: u64 = 64 << 10;

/// A program to run to its end, for its output.
pub struct Errand<'a> {
    /// One word that names the errand in its owner, its lineage and the log.
    pub label: &'a str,
    /// The session whose lineage it is, so that the session's proof covers it. With `None` it has an owner of its own.
    pub session: Option<&'a SessionId>,
    pub argv: Vec<OsString>,
    pub directory: &'a Path,
    pub environment: &'a Environment,
    /// These bytes are written to its standard input, which is then closed.
    pub input: &'a [u8],
    pub timeout: Duration,
}

/// Why an errand gave no output, in one line.
pub enum ErrandError {
    /// The program ran, and exited with a code other than 0.
    Declined(String),
    /// It could not be started or did not reach its end, so the failure says nothing about what it was asked.
    Broken(String),
}

impl From<ErrandError> for String {
    fn from(error: ErrandError) -> Self {
        let (ErrandError::Declined(why) | ErrandError::Broken(why)) = error;
        why
    }
}

impl Errand<'_> {
    /// Returns its stdout if it succeeds, and otherwise one line on why not. Whatever it leaves running is stopped.
    pub async fn run(self, supervisor: &Supervisor) -> Result<String, String> {
        let output =
            self.run_within(supervisor, OUTPUT_BYTES, Excess::Dropped, &CancellationToken::new(), None).await?;
        Ok(String::from_utf8_lossy(&output).into_owned())
    }

    /// Like [`Self::run`], but it keeps up to `output_bytes` of the output as it is, and fails once it is `unwanted`.
    /// If its keeper dies, `reporter` is told before it fails.
    pub async fn run_within(
        self,
        supervisor: &Supervisor,
        output_bytes: u64,
        excess: Excess,
        unwanted: &CancellationToken,
        reporter: Option<&Reporter>,
    ) -> Result<Vec<u8>, ErrandError> {
        use ErrandError::{Broken, Declined};

        let unfinished = |why: Unfinished| {
            if let (Unfinished::KeeperLost, Some(reporter)) = (&why, reporter) {
                reporter.keeper_died(self.label);
            }
            Broken(why.to_string())
        };
        if unwanted.is_cancelled() {
            return Err(unfinished(Unfinished::Cancelled));
        }
        let owner = match self.session {
            Some(session) => session.to_string(),
            None => format!("{}-{:016x}", self.label, fastrand::u64(..)),
        };
        let mut program = Program::new(self.label, self.argv, self.directory, Io::Protocol)
            .with_variables(self.environment.absolute_path());
        program.unwanted = unwanted.clone();
        let started = program.start(supervisor, owner, self.environment, || tokio::time::sleep(self.timeout)).await;
        let mut tree = match started {
            Ok(tree) => tree,
            Err(SpawnError::KeeperLost) => return Err(unfinished(Unfinished::KeeperLost)),
            Err(error) => return Err(Broken(error.to_string())),
        };

        let exchange = Exchange { input: self.input, timeout: self.timeout, output_bytes, excess };
        let ended = exchange.carry_out(&mut tree, unwanted).await;
        if let Err(refusal) = tree.stop(STOP_GRACE).await {
            tracing::warn!(errand = self.label, %refusal, "PROOF_REFUSED");
            return Err(Broken(format!("what it started cannot be proved gone: {refusal}")));
        }

        let (exit, output) = ended.map_err(unfinished)?;
        if exit == Exit::Code(0) {
            return Ok(output);
        }
        let stderr = masked_line(&tree.stderr_tail(), self.environment);
        let why = format!("{stderr} ({exit})").trim_start().to_owned();
        Err(if matches!(exit, Exit::Code(_)) { Declined(why) } else { Broken(why) })
    }
}

/// Turns what a program wrote into one line that holds no secret.
fn masked_line(bytes: &[u8], environment: &Environment) -> String {
    let text = String::from_utf8_lossy(bytes);
    let masked = Masker::new(environment.secrets()).mask(&text);
    masked.split_whitespace().collect::<Vec<_>>().join(" ")
}
