//! Running git on one checkout, under a keeper.
//!
//! Invariant: git is told its directories, and runs no hook and no file system monitor, unless it runs in the session's
//! sandbox. With the precautions of [`super::sandboxed`], nothing that an agent wrote in its worktree is run with more
//! rights than the agent had.

use std::ffi::{OsStr, OsString};
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Duration;

use grinta_policy::text;
use runner_core::{Exit, Io, Lineage, SpawnError};
use tokio_util::sync::CancellationToken;

use crate::error::{Error, Kind, Result};
use crate::git::{self, RawChange, TIMEOUT, UNSET_VARIABLES, as_text, raw_changes};
use crate::processes::{Excess, Exchange, Launcher, Program, STOP_GRACE, Unfinished};
use crate::secrets::Secrets;

/// A command that prints more than this fails.
const OUTPUT_BYTES: u64 = 64 << 20;
/// An error quotes this much of what git said.
const QUOTED_BYTES: usize = 800;
/// These settings keep git from leaving work in the background. The last keeps a replacement ref from showing the diff
/// and the check other files than the base would get.
const QUIET_SETTINGS: [&str; 3] = ["gc.auto=0", "maintenance.auto=false", "core.useReplaceRefs=false"];
const NO_HOOKS: [&str; 2] = ["-c", "core.hooksPath=/dev/null"];

/// A way to run git. It is cheap to clone.
#[derive(Clone)]
pub struct Git {
    launcher: Arc<Launcher>,
    secrets: Arc<Secrets>,
    /// Whether its processes have an owner of their own, and so may run while the session is at rest.
    is_apart: bool,
    timeout: Duration,
    cancel: CancellationToken,
    directory: PathBuf,
    variables: Vec<(&'static str, OsString)>,
    /// More of git's options, for the commands that run outside the sandbox.
    options: Vec<String>,
}

/// What a command that ran to its end gave.
pub(super) struct Output {
    pub exit: Exit,
    pub stdout: Vec<u8>,
    /// The end of its standard error, masked.
    pub stderr: String,
}

impl Git {
    /// Runs git as one of the session's lineages. Cancelling `cancel` stops it.
    pub fn new(launcher: &Arc<Launcher>, secrets: &Arc<Secrets>, cancel: CancellationToken) -> Self {
        Self {
            launcher: launcher.clone(),
            secrets: secrets.clone(),
            is_apart: false,
            timeout: TIMEOUT,
            cancel,
            directory: PathBuf::from("/"),
            variables: Vec::new(),
            options: Vec::new(),
        }
    }

    /// Gives its processes an owner of their own. This is for commands that only read.
    #[must_use]
    pub fn apart(self) -> Self {
        Self { is_apart: true, ..self }
    }

    #[must_use]
    pub fn with_timeout(self, timeout: Duration) -> Self {
        Self { timeout, ..self }
    }

    /// Returns a way to run git that nothing but its time limit stops.
    pub(super) fn uncancelled(&self) -> Self {
        Self { cancel: CancellationToken::new(), ..self.clone() }
    }

    pub(super) fn has_sandbox(&self) -> bool {
        self.launcher.sandbox().is_some()
    }

    pub(super) fn with_options(&self, options: Vec<String>) -> Self {
        Self { options, ..self.clone() }
    }

    pub(super) fn with(&self, name: &'static str, value: impl AsRef<OsStr>) -> Self {
        let mut git = self.clone();
        git.variables.retain(|(known, _)| *known != name);
        git.variables.push((name, value.as_ref().to_owned()));
        git
    }

    /// Aims git at the checkout in `top`, whose own part of the repository is `git_directory`.
    pub(super) fn at(&self, top: &Path, git_directory: &Path) -> Self {
        Self { directory: top.to_owned(), ..self.with("GIT_DIR", git_directory).with("GIT_WORK_TREE", top) }
    }

    /// Aims git at a submodule of the present checkout.
    pub(super) fn in_submodule(&self, path: &Path) -> Self {
        Self { directory: self.directory.join(path), variables: Vec::new(), ..self.clone() }
    }

    /// Returns what a command printed, without the line's end.
    pub(super) async fn text(&self, arguments: &[&str]) -> Result<String> {
        Ok(as_text(&self.bytes(arguments, &[]).await?))
    }

    /// Like [`Self::text`], for a command that exits with 1 to say that there is no answer.
    pub(super) async fn find(&self, arguments: &[&str]) -> Result<Option<String>> {
        let output = self.output(arguments, &[]).await?;
        match output.exit {
            Exit::Code(0) => Ok(Some(as_text(&output.stdout))),
            Exit::Code(1) => Ok(None),
            _ => Err(self.failure(arguments, &output)),
        }
    }

    /// Returns the paths that a command printed with `-z`.
    pub(super) async fn paths(&self, arguments: &[&str]) -> Result<Vec<PathBuf>> {
        Ok(git::paths(&self.bytes(arguments, &[]).await?))
    }

    pub(super) async fn bytes(&self, arguments: &[impl AsRef<OsStr>], input: &[u8]) -> Result<Vec<u8>> {
        let output = self.output(arguments, input).await?;
        if output.exit == Exit::Code(0) { Ok(output.stdout) } else { Err(self.failure(arguments, &output)) }
    }

    pub(super) async fn is_ancestor(&self, ancestor: &str, commit: &str) -> Result<bool> {
        Ok(self.find(&["merge-base", "--is-ancestor", ancestor, commit]).await?.is_some())
    }

    pub(super) async fn signs_commits(&self) -> Result<bool> {
        Ok(self.find(&["config", "--type=bool", "commit.gpgSign"]).await?.as_deref() == Some("true"))
    }

    /// Returns the commit that `name` stands for, if there is one.
    pub(super) async fn commit(&self, name: &str) -> Result<Option<String>> {
        self.find(&["rev-parse", "--quiet", "--verify", &format!("{name}^{{commit}}")]).await
    }

    /// Returns the paths that differ between two commits.
    pub(super) async fn changes_between(&self, old: &str, new: &str) -> Result<Vec<RawChange>> {
        let diff = ["diff-tree", "-r", "--raw", "-z", "--no-renames", "--ignore-submodules=none", old, new];
        Ok(raw_changes(&self.bytes(&diff, &[]).await?))
    }

    /// Runs a command, and leaves it to the caller to judge how it exited.
    pub(super) async fn output(&self, arguments: &[impl AsRef<OsStr>], input: &[u8]) -> Result<Output> {
        // The user's own PATH: that of the session's commands may lead into the worktree.
        let environment = self.secrets.environment();
        let own_path = environment.get("PATH").map(|path| ("PATH".to_owned(), path.to_owned()));
        let options: Vec<_> = self.options.iter().map(String::as_str).chain(NO_HOOKS).collect();
        let program = self.program(&options, arguments)?.with_variables(environment.absolute_path().or(own_path));
        let started = if self.is_apart {
            self.launcher.start_apart(program).await
        } else {
            self.launcher.start_unconfined(program).await
        };
        self.attend(started.map_err(|error| self.not_started(arguments, &error))?, arguments, input).await
    }

    /// Like [`Self::output`], with the repository's hooks, and so in the session's sandbox if it has one.
    pub(super) async fn output_with_hooks(&self, arguments: &[&str], input: &[u8]) -> Result<Output> {
        // A hook may run git on other repositories, so it gets none of this one's directories.
        let mut git = self.clone();
        git.variables.retain(|(name, _)| !UNSET_VARIABLES.contains(name));
        let started = self.launcher.start(git.program(&[], arguments)?).await;
        self.attend(started.map_err(|error| self.not_started(arguments, &error))?, arguments, input).await
    }

    fn program(&self, options: &[&str], arguments: &[impl AsRef<OsStr>]) -> Result<Program> {
        if self.cancel.is_cancelled() {
            return Err(self.error(arguments, Unfinished::Cancelled));
        }
        let mut argv = git::command(&self.variables);
        argv.push("--no-optional-locks".into());
        argv.extend(QUIET_SETTINGS.iter().flat_map(|setting| ["-c", setting]).map(OsString::from));
        argv.extend(options.iter().map(OsString::from));
        argv.extend(arguments.iter().map(|argument| argument.as_ref().to_owned()));
        let mut program = Program::new("git", argv, &self.directory, Io::Protocol);
        program.unwanted = self.cancel.clone();
        Ok(program)
    }

    /// Waits for a command, and gives its result only once all that it started is proved gone.
    async fn attend(&self, mut tree: Lineage, arguments: &[impl AsRef<OsStr>], input: &[u8]) -> Result<Output> {
        let exchange = Exchange { input, timeout: self.timeout, output_bytes: OUTPUT_BYTES, excess: Excess::Fails };
        let ended = exchange.carry_out(&mut tree, &self.cancel).await;
        let is_gone = if self.is_apart { tree.stop(STOP_GRACE).await.is_ok() } else { self.launcher.stop(&tree).await };
        if !is_gone {
            return Err(self.error(arguments, "what it started cannot be proved gone"));
        }
        let (exit, stdout) = ended.map_err(|why| self.error(arguments, why))?;
        Ok(Output { exit, stdout, stderr: self.secrets.mask(&String::from_utf8_lossy(&tree.stderr_tail())) })
    }

    /// Makes the error for a git that did not start. Its kind is [`Kind::Exhausted`] if the disk refused its record.
    fn not_started(&self, arguments: &[impl AsRef<OsStr>], cause: &SpawnError) -> Error {
        let error = self.error(arguments, cause);
        if matches!(cause, SpawnError::Unrecorded(_)) { Error { kind: Kind::Exhausted, ..error } } else { error }
    }

    pub(super) fn failure(&self, arguments: &[impl AsRef<OsStr>], output: &Output) -> Error {
        let said = output.stderr.split_whitespace().collect::<Vec<_>>().join(" ");
        self.error(arguments, format!("{} ({})", text::both_ends(&said, QUOTED_BYTES, "…"), output.exit).trim_start())
    }

    fn error(&self, arguments: &[impl AsRef<OsStr>], why: impl std::fmt::Display) -> Error {
        let mut words = arguments.iter().map(|argument| argument.as_ref().to_string_lossy());
        let command = words.find(|word| !word.starts_with('-') && !word.contains('=')).unwrap_or_default();
        Error::new(Kind::WrongState, format!("`git {command}` failed in {}: {why}", self.directory.display()))
            .hint("correct that, and try again")
    }
}
