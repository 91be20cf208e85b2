//! The steps of one merge, from the commit of the work to its landing on the base.
//!
//! Invariant: each step that changes the user's files or the agent's is in the journal before it begins.

use std::sync::Arc;

use grinta_engine::branch::{BranchEvent, Landing, Merged, OpenMerge};
use grinta_engine::{Input, Outcome, Session, Spec};
use runner_core::crash::{self, Merge};
use tokio::sync::mpsc;
use tokio_util::sync::CancellationToken;

use super::{MergeOptions, MergeOutcome, MergeReport, MergeUpdate};
use crate::error::{Error, Kind, Result};
use crate::merge::{Base, CommitOptions, Git, Halt, Repository, Style};
use crate::session::{Actor, Context};

/// A merge fails once its base has moved under it this many times.
const ROUNDS: usize = 5;

/// One merge at work, as a task of the session's actor.
pub(super) struct Run {
    pub context: Arc<Context>,
    pub spec: Arc<Spec>,
    pub cancel: CancellationToken,
    pub notices: Vec<String>,
    title: String,
    earlier: Option<Merged>,
    /// The check's own files that the agent has changed, as of its last run.
    changed_scripts: Vec<String>,
    /// How far the journal may say that the merge has come.
    pub stage: OpenMerge,
    /// It is `None` for a merge that an earlier daemon began.
    pub updates: Option<mpsc::UnboundedSender<MergeUpdate>>,
}

impl Run {
    pub fn new(
        context: Arc<Context>,
        session: &Session,
        cancel: CancellationToken,
        updates: Option<mpsc::UnboundedSender<MergeUpdate>>,
    ) -> Self {
        let summary = session.summary();
        Self {
            context,
            spec: session.spec().clone(),
            cancel,
            notices: Vec::new(),
            title: summary.title,
            changed_scripts: summary
                .check
                .and_then(|check| check.last)
                .map_or(vec![], |last| last.files.changed_scripts),
            earlier: summary.branch.merged.map(|merged| *merged),
            stage: summary.branch.open_merge.unwrap_or(OpenMerge::Preparing),
            updates,
        }
    }

    /// Carries out a merge that has just begun.
    pub async fn merge(mut self, options: MergeOptions) {
        let ended = match self.open().await {
            Ok(mut repository) => {
                crash::merge(Merge::Begun);
                let ended = self.attempt(&mut repository, &options).await;
                self.wind_up(&repository, ended).await
            }
            Err(error) => Err(error),
        };
        self.end(ended);
    }

    /// Waits until the merge is on disk and the session's earlier processes are proved gone.
    pub async fn open(&self) -> Result<Repository> {
        let handle = &self.context.handle;
        self.context.commit(|_| {}).await?;
        // Only a merge that has made nothing yet can give up at a quarantine.
        let is_new = self.updates.is_some();
        let proved = handle.wait_until(|view| !view.summary.proving && (is_new || view.summary.quarantine.is_none()));
        if handle.shared.shutdown.until_begun(proved).await??.summary.outcome == Outcome::Quarantined {
            let id = handle.id();
            return Err(Error::new(Kind::WrongState, format!("session {id} may still have processes"))
                .hint(format!("see them with `grinta show {id}`")));
        }
        let git = Git::new(&self.context.launcher, &self.context.secrets, self.cancel.clone());
        self.context.repository(git, self.spec.worktree.clone(), self.earlier.clone()).await
    }

    async fn attempt(&mut self, repository: &mut Repository, options: &MergeOptions) -> Result<MergeReport> {
        repository.require_worktree()?;
        *repository = repository.guarded().await?;
        let base = repository.base(options.into.as_deref()).await?;
        repository.find_identity(&mut self.notices).await?;
        let outcome = match self.commit_and_land(repository, &base, options).await {
            Ok(outcome) => outcome,
            Err(Halt::Failed(error)) => return Err(error),
            Err(Halt::Blocked(blocked)) => {
                if options.resolves && blocked.needs_base {
                    self.hand_over(repository, &base).await?;
                }
                MergeOutcome::Blocked(blocked)
            }
        };
        if matches!(outcome, MergeOutcome::Merged(_)) && !self.changed_scripts.is_empty() {
            self.notices.push(format!("the work changed the check's own files: {}", self.changed_scripts.join(", ")));
        }
        Ok(MergeReport { base: base.name, outcome, notices: Vec::new() })
    }

    async fn commit_and_land(
        &mut self,
        repository: &Repository,
        base: &Base,
        options: &MergeOptions,
    ) -> std::result::Result<MergeOutcome, Halt> {
        let untitled = || format!("Work of session {}", self.spec.id);
        let title = Some(self.title.clone()).filter(|title| !title.is_empty()).unwrap_or_else(untitled);
        let message = options.message.as_ref().unwrap_or(&title);
        let keeps_history = options.style == Style::Merge;
        let commit = CommitOptions { message, runs_hooks: options.runs_hooks, keeps_history };
        let tip = repository.commit_work(&repository.head_of(base).await?, commit, &mut self.notices).await?;
        crash::merge(Merge::WorkCommitted);
        if let Some(lines) = repository.measure().await.ok().filter(|lines| lines.files > 0) {
            self.record(BranchEvent::Measured { lines }).await?;
        }

        let turn = self.context.handle.shared.merge_turns.of(repository.identity(), &base.name);
        if turn.try_lock().is_err() {
            self.step(format!("waiting for another merge into {}", base.name));
        }
        let _turn = self.cancel.run_until_cancelled(turn.lock()).await.ok_or_else(cancelled)?;

        let message = match (&options.message, options.style) {
            (None, Style::Merge) => format!("Merge {}\n\n{title}", repository.branch()),
            _ => message.clone(),
        };
        for _ in 0..ROUNDS {
            if let Some(outcome) = self.round(repository, base, &tip, options.style, &message).await? {
                return Ok(outcome);
            }
            self.step(format!("{} has moved meanwhile, so the merge starts again", base.name));
        }
        let message = format!("{} has moved {ROUNDS} times during the merge", base.name);
        Err(Error::new(Kind::WrongState, message).hint("merge again when nothing else commits to it").into())
    }

    /// Merges with the base as it is now. Returns `None` if the base has moved before the result could land.
    async fn round(
        &mut self,
        repository: &Repository,
        base: &Base,
        tip: &str,
        style: Style,
        message: &str,
    ) -> std::result::Result<Option<MergeOutcome>, Halt> {
        let from = repository.head_of(base).await?;
        let merged = |commit| Merged { base: base.name.clone(), commit, tip: tip.to_owned(), check: None };
        let Some(to) = repository.merge_aside(base, &from, tip, style, message).await? else {
            return Ok(Some(MergeOutcome::NothingToMerge(merged(from))));
        };
        crash::merge(Merge::MergedAside);

        // The landing looks again. This only spares the user a long check that could lead nowhere.
        if let Some(checkout) = repository.checkout_of(base).await? {
            self.wait_for_base_lease(&checkout.top).await?;
            if repository.head_of(base).await? != from {
                return Ok(None);
            }
            repository.refuse_clashes(base, &checkout, &from, &to).await?;
        }
        let check = self.verify(repository).await?;
        self.sweep().await?;
        crash::merge(Merge::Checked);

        if self.cancel.is_cancelled() {
            return Err(cancelled().into());
        }
        let merged = Merged { check, ..merged(to) };
        let has_landed = self.land(&repository.uncancelled(), base, from, merged.clone()).await?;
        Ok(has_landed.then_some(MergeOutcome::Merged(merged)))
    }

    /// Moves the base from `from`, and says whether it did. It does not if the base has moved by itself.
    async fn land(&mut self, repository: &Repository, base: &Base, from: String, merged: Merged) -> Result<bool> {
        let checkout = repository.checkout_of(base).await?;
        if let Some(checkout) = &checkout {
            self.take_base_lease(&checkout.top).await?;
        }
        let mut has_landed = false;
        let mut failure = None;
        if repository.prepare_landing(base, checkout.as_ref(), &from, &merged.commit).await? {
            let top = checkout.as_ref().map(|checkout| checkout.top.to_string_lossy().into_owned());
            let landing = Landing { from, merged, checkout: top };
            self.record(BranchEvent::Landing(landing.clone())).await?;
            self.stage = OpenMerge::Landing(landing.clone().into());

            failure = repository.land(&landing, checkout.as_ref()).await.err();
            has_landed = repository.settle(&landing, &mut self.notices).await?;
            self.stage = OpenMerge::Preparing;
            if !has_landed {
                self.record(BranchEvent::LandingUndone).await?;
            }
            if has_landed || repository.head_of(base).await? != landing.from {
                failure = None;
            }
        }
        // Before the next merge has its turn.
        let unlocked = repository.unlock().await;
        self.release_base_lease();
        failure.map_or(Ok(()), Err)?;
        // The winding up tries to unlock again, and says so if it cannot.
        if has_landed { Ok(true) } else { unlocked.map(|()| false) }
    }

    /// Merges the base into the worktree, for the agent to resolve what blocks the merge.
    async fn hand_over(&mut self, repository: &Repository, base: &Base) -> Result<()> {
        self.record(BranchEvent::HandingOver).await?;
        self.stage = OpenMerge::HandingOver;
        repository.uncancelled().bring_base_in(base).await?;
        crash::merge(Merge::BaseBroughtIn);
        self.stage = OpenMerge::Preparing;
        Ok(())
    }

    /// Waits until whatever the merge has left running is stopped, such as a sandbox's network or a dead keeper's command.
    pub async fn sweep(&self) -> Result<()> {
        let sweep = |actor: &mut Actor| {
            // A sandbox stops guarding the repository only at a reap.
            if actor.context.launcher.has_processes() || actor.context.launcher.sandbox().is_some() {
                actor.tell(Input::Sweep);
            }
        };
        // A reap does not wait for the disk.
        let _ = self.context.commit(sweep).await;
        self.context.handle.wait_until(|view| !view.summary.proving).await.map(|_view| ())
    }

    async fn record(&self, event: BranchEvent) -> Result<()> {
        self.context.commit(move |actor| actor.tell(Input::Branch(event))).await
    }

    /// Tells the client what the merge is doing.
    pub fn step(&self, text: String) {
        if let Some(updates) = &self.updates {
            let _ = updates.send(MergeUpdate::Step(text));
        }
    }
}

pub(super) fn cancelled() -> Error {
    Error::new(Kind::WrongState, "the merge was cancelled, and the base is as it was")
}
