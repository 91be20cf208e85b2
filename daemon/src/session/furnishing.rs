//! Makes a fresh checkout fit to work in: the copied files, the submodules and the set-up command.
//!
//! Invariant: every step can be repeated, so a crash or a retry simply begins again.

use std::path::Path;
use std::sync::Arc;
use std::time::Duration;

use grinta_engine::task::Verdict;
use grinta_engine::{Input, Spec, Worktree};
use runner_core::crash::{self, TaskPoint};
use tokio_util::sync::CancellationToken;

use super::Context;
use crate::error::{Error, Kind, Result};
use crate::task::{UserCommand, check_command_line};
use crate::worktree::{Git, place_in, require_own_packages};
use crate::{blocking, linux};

/// The topic of the notices about a worktree's furnishing.
const TOPIC: &str = "worktree";
/// The user is shown this much of the end of a failed set-up's output.
const SHOWN_OUTPUT_BYTES: usize = 4 << 10;

impl Context {
    /// Furnishes the checkout at `top`, and returns the session's parts as they are for working there.
    ///
    /// `top` is the worktree in `spec`, or another checkout of its repository. The future must not be dropped: use
    /// `cancel`. The result is `None` if that was cancelled, or the set-up was cut short.
    pub async fn furnish(
        self: &Arc<Self>,
        spec: &Spec,
        top: &Path,
        cancel: &CancellationToken,
    ) -> Result<Option<Self>> {
        let worktree = spec.worktree.as_ref().expect("only a session with a worktree has a checkout to furnish");
        let main = Path::new(&worktree.repository);
        let this = self.clone();
        let config =
            blocking::run(move || this.setup.present_worktree_config(&this.secrets.environment(), &this.workspace));
        let Some(config) = cancel.run_until_cancelled(config).await else { return Ok(None) };
        let config = config.unwrap_or_else(|error| {
            self.tell_of_worktree(&format!("[worktree] as it is written now is not used, since {error}"));
            self.setup.config.worktree.clone()
        });

        let environment = self.secrets.environment();
        let git = self.git(&environment, cancel);
        // A checkout aside has the session's `.gitmodules`, and git is outside the sandbox.
        let may_fetch = self.launcher.sandbox().is_none() || top == Path::new(&worktree.path);
        let brought = async {
            Ok::<_, Error>([
                git.check_out_submodules(main, top, may_fetch).await?,
                git.copy_ignored(main, top, &config.copy).await?,
            ])
        };
        let brought = brought.await;
        if cancel.is_cancelled() {
            return Ok(None);
        }
        for notice in brought?.concat() {
            self.tell_of_worktree(&notice);
        }
        crash::task(TaskPoint::FilesCopied);

        if let Some(line) = config.setup.as_deref().filter(|line| !line.trim().is_empty()) {
            check_command_line("`worktree.setup`", line)?;
            // The copied files may hold secrets, which the set-up may print.
            let inside = self.for_checkout(spec, top).await?;
            let timeout = Duration::from_secs(config.setup_timeout_seconds.get().into());
            if !inside.run_setup(line, timeout, cancel).await? {
                return Ok(None);
            }
            crash::task(TaskPoint::SetupRan);
        }

        let (from, to) = (main.to_owned(), top.to_owned());
        let has_written = config.setup.is_some() || !config.copy.is_empty();
        let settled = blocking::run(move || {
            require_own_packages(&from, &to)?;
            // After a power cut the session would take emptied files for a whole set-up.
            if has_written || from.join(crate::worktree::INCLUDE_FILE).exists() {
                linux::sync_file_system(&to).map_err(|error| Error::cannot_write(&to, &error))?;
            }
            Ok::<_, Error>(())
        });
        let Some(settled) = cancel.run_until_cancelled(settled).await else { return Ok(None) };
        settled?;
        // The set-up may have made a virtual environment, or more files with secrets.
        self.for_checkout(spec, top).await.map(Some)
    }

    /// Returns the session's parts with the workspace, sandbox and variables for the checkout at `top`.
    pub async fn for_checkout(self: &Arc<Self>, spec: &Spec, top: &Path) -> Result<Self> {
        let worktree = spec.worktree.clone().expect("only a session with a worktree has other checkouts");
        let inside = Path::new(&spec.workspace).strip_prefix(&worktree.path).ok().map(|inside| top.join(inside));
        let this = self.clone();
        let mut spec = spec.clone();
        let top = top.to_owned();
        blocking::run(move || {
            if Path::new(&worktree.path) != top {
                let workspace = place_in(&top, inside.as_ref().unwrap_or(&top));
                spec.workspace = workspace.to_string_lossy().into_owned();
                spec.worktree = Some(Worktree { path: top.to_string_lossy().into_owned(), ..worktree });
            }
            this.rebuilt(&spec)
        })
        .await
    }

    /// Runs the set-up in the workspace. Returns false if it was cut short.
    async fn run_setup(&self, line: &str, timeout: Duration, cancel: &CancellationToken) -> Result<bool> {
        self.tell_of_worktree(&format!("setting up: {line}"));
        let command = UserCommand { label: "set-up", line, directory: &self.workspace, timeout };
        let Some(run) = command.run(&self.tools, cancel).await else { return Ok(false) };
        if run.verdict == Verdict::Passed {
            return Ok(true);
        }

        let output = grinta_policy::text::suffix(run.output.trim_end(), SHOWN_OUTPUT_BYTES);
        let last_line = output.lines().next_back().filter(|_| run.verdict == Verdict::Failed);
        let cause =
            last_line.map(|line| format!(": {}", grinta_policy::text::head(line.trim(), 300))).unwrap_or_default();
        if !output.is_empty() {
            self.tell_of_worktree(&format!("the set-up wrote:\n{output}"));
        }
        let message = self.secrets.mask(&format!("the set-up `{line}` {}{cause}", run.in_words()));
        // One that was never started, as on a full disk, is no fault of the checkout's.
        if run.was_never_started() {
            return Err(Error::new(Kind::Exhausted, message).hint("correct the cause"));
        }
        let key = if run.verdict == Verdict::TimedOut { "worktree.setup_timeout_seconds" } else { "worktree.setup" };
        Err(Error::new(Kind::WrongState, message).hint(format!("correct the cause or `{key}`")))
    }

    pub(super) fn tell_of_worktree(&self, text: &str) {
        self.reporter.post(Input::Notice { topic: TOPIC, text: self.secrets.mask(text), to_model: false });
    }

    pub(super) fn git<'a>(
        &'a self,
        environment: &'a crate::environment::Environment,
        cancel: &'a CancellationToken,
    ) -> Git<'a> {
        Git { unwanted: Some(cancel), reporter: Some(&self.reporter), ..self.handle.git(environment) }
    }
}
