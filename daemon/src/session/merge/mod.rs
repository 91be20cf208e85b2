//! A merge as the session's actor knows it: when one may begin, and how it is stopped or taken up again.
//!
//! Invariant: from `MergeBegun` to `MergeEnded` the session holds its lease and starts no other work. The merge runs as
//! one of the actor's tasks, so it goes on when its client hangs up.

mod base_lease;
mod measure;
mod run;
mod verify;
mod wind_up;

use std::collections::HashMap;
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex, Weak};
use std::time::Duration;

use futures::FutureExt;
use grinta_engine::branch::{BranchEvent, Merged};
use grinta_engine::{Driver, Input, Outcome};
use tokio::sync::{mpsc, oneshot};
use tokio_util::sync::CancellationToken;
use tracing::Instrument;

use self::run::Run;
use super::{Actor, Context, Handle};
use crate::error::{Error, Kind, Result};
use crate::merge::{Blocked, Style};

/// A stop waits this long for a merge to wind down. Then it reaps the merge's processes with the rest.
const STOP_PATIENCE: Duration = Duration::from_secs(20);

/// What a user asks of a merge.
#[derive(Clone)]
pub struct MergeOptions {
    /// The branch to merge into, in place of the worktree's base.
    pub into: Option<String>,
    pub style: Style,
    /// The message of the commits that are made, in place of the session's title.
    pub message: Option<String>,
    pub runs_hooks: bool,
    /// Whether the agent is to put right whatever blocks the merge.
    pub resolves: bool,
}

/// What a merge tells the one who asked for it.
pub enum MergeUpdate {
    /// It has come to a step that may take long.
    Step(String),
    /// It is over. This comes last.
    Ended(Result<MergeReport>),
}

/// What came of a merge that did not fail.
pub struct MergeReport {
    pub base: String,
    pub outcome: MergeOutcome,
    /// What else the user should know.
    pub notices: Vec<String>,
}

pub enum MergeOutcome {
    Merged(Merged),
    NothingToMerge(Merged),
    Blocked(Blocked),
}

/// Makes the merges into one branch take turns, so that each is checked on the result of the one before.
#[derive(Default)]
pub(super) struct MergeTurns(Mutex<HashMap<(PathBuf, String), Weak<Turn>>>);

type Turn = tokio::sync::Mutex<()>;

impl MergeTurns {
    fn of(&self, repository: &Path, base: &str) -> Arc<Turn> {
        let mut turns = crate::lock(&self.0);
        turns.retain(|_, turn| turn.strong_count() > 0);
        let known = turns.entry((repository.to_owned(), base.to_owned())).or_default();
        let turn = known.upgrade().unwrap_or_default();
        *known = Arc::downgrade(&turn);
        turn
    }
}

impl Actor {
    pub(super) fn require_no_merge(&self) -> Result<()> {
        if !self.session.is_merging() {
            return Ok(());
        }
        let id = self.handle.id();
        Err(Error::new(Kind::WorkspaceBusy, format!("session {id} is being merged"))
            .hint(format!("wait with `grinta wait {id}`, or cancel the merge with `grinta interrupt {id}`")))
    }

    fn begin_merge(&mut self, options: &MergeOptions, updates: &mpsc::UnboundedSender<MergeUpdate>) -> Result<()> {
        self.require_disk()?;
        self.require_no_rewind()?;
        self.require_mergeable(options)?;
        self.hold_workspace()?;
        // A job that still writes would change the files while they are committed.
        if self.context.launcher.has_processes() {
            self.decide(Input::Sweep)?;
        }
        self.decide(Input::Branch(BranchEvent::MergeBegun))?;
        let run = self.new_run(Some(updates.clone()));
        self.tasks.spawn(run.merge(options.clone()).instrument(self.span.clone()).boxed());
        Ok(())
    }

    fn require_mergeable(&self, options: &MergeOptions) -> Result<()> {
        let id = self.handle.id();
        let spec = self.session.spec();
        let refuse =
            |what: &str, hint: String| Err(Error::new(Kind::WrongState, format!("session {id} {what}")).hint(hint));
        match self.session.outcome() {
            Outcome::Quarantined => refuse("may still have processes", format!("see them with `grinta show {id}`")),
            _ if self.session.has_work() => refuse(
                "has not ended its turn",
                format!("wait with `grinta wait {id}`, or end the turn with `grinta interrupt {id}`"),
            ),
            _ if spec.worktree.is_none() => refuse(
                "has no worktree, so it has no branch to merge",
                format!("see what it changed with `grinta diff {id}`; `--worktree` gives a new session a branch"),
            ),
            _ if options.resolves && matches!(spec.driver, Driver::Command(_)) => {
                refuse("is a plain command, with no agent to resolve anything", "leave out --resolve".to_owned())
            }
            _ => Ok(()),
        }
    }

    /// Finishes or takes back the merge that the last daemon left open, if there is one.
    pub(super) fn resume_merge(&mut self) {
        if self.session.is_merging() {
            let run = self.new_run(None);
            self.tasks.spawn(run.recover().instrument(self.span.clone()).boxed());
        }
    }

    fn new_run(&mut self, updates: Option<mpsc::UnboundedSender<MergeUpdate>>) -> Run {
        let cancel = self.merging.insert(self.handle.shared.shutdown.token()).clone();
        Run::new(self.context.clone(), &self.session, cancel, updates)
    }
}

impl Handle {
    /// Begins a merge, after any that is under way. The receiver ends without a last word only in a shutdown or a panic.
    pub async fn merge(&self, options: MergeOptions) -> Result<mpsc::UnboundedReceiver<MergeUpdate>> {
        loop {
            self.wait_until(|view| !view.is_merging()).await?;
            let (updates, receiver) = mpsc::unbounded_channel();
            let options = options.clone();
            let begin = move |actor: &mut Actor| {
                let is_preceded = actor.session.is_merging() && actor.session.outcome() != Outcome::Quarantined;
                if is_preceded { Ok(false) } else { actor.begin_merge(&options, &updates).map(|()| true) }
            };
            if self.ask_with_lease(begin).await? {
                return Ok(receiver);
            }
        }
    }

    /// Cancels the session's merge, if it has one, and waits while it clears up. A landing is not cut short.
    pub(super) async fn cancel_merge(&self) -> Result<()> {
        if self.entry().status().view().is_some_and(|view| view.is_merging()) {
            self.ask(|actor| Ok(actor.merging.as_ref().map(CancellationToken::cancel))).await?;
            let _ = tokio::time::timeout(STOP_PATIENCE, self.wait_until(|view| !view.is_merging())).await;
        }
        Ok(())
    }
}

impl Context {
    /// Runs `work` in the actor, and returns once its events are on disk. Unlike a request, this works in a shutdown.
    async fn commit(&self, work: impl FnOnce(&mut Actor) + Send + 'static) -> Result<()> {
        let (answer, answered) = oneshot::channel();
        self.call(Box::new(move |actor| {
            work(actor);
            actor.after_commit.push(Box::new(|written| {
                let _ = answer.send(written);
            }));
        }));
        answered.await.unwrap_or_else(|_| Err(Error::shutting_down()))
    }
}
