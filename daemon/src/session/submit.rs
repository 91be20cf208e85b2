//! What a user can ask of a session's engine.
//!
//! Invariant: [`Actor::plan`] is the one place that says what each submission needs, and nothing is decided before
//! that holds. A refused submission has changed nothing.

use std::sync::Arc;

use grinta_engine::conversation::ToolCall;
use grinta_engine::{Answer, CallId, Input, Rejection, Settings, Spec};
use grinta_policy::{Autonomy, Mode};

use super::{Actor, Attached, Handle};
use crate::blocking;
use crate::environment::Environment;
use crate::error::{Error, Kind, Result};
use crate::setup::{self, Outdated};

#[derive(Clone)]
pub enum Submission {
    /// Queue a message. With `preempt`, the present step is cut short so that the model reads it at once.
    Send {
        text: Arc<str>,
        /// What the model reads in its place, masked, if it is a slash command.
        expansion: Option<Arc<str>>,
        attached: Attached,
        key: Option<String>,
        preempt: bool,
    },
    /// Take back the queued message with this id.
    Withdraw(u64),
    /// Run a command of the user's own. Both its line and its call are masked.
    RunCommand {
        command: String,
        call: ToolCall,
        key: Option<String>,
    },
    /// Begin a new conversation, which is told what is out of date in the system prompt.
    Clear(Outdated),
    /// Answer the approval request for `call`, or else whichever is open.
    Answer {
        call: Option<CallId>,
        answer: Answer,
        message: String,
    },
    Interrupt,
    Stop,
    /// Cancel this call, or else the one that started last.
    Cancel(Option<CallId>),
    Compact,
    Retry {
        force: bool,
    },
    Configure(Changes),
    /// Take the keys and connection variables of this caller.
    Refresh(Arc<Environment>),
    /// Like `Refresh`. A turn that failed for want of a key also goes on, if the caller has that key.
    SupplyKey(Arc<Environment>),
}

/// The settings to change. The others stay as they are.
#[derive(Clone, Default, PartialEq)]
pub struct Changes {
    pub model: Option<String>,
    pub base_url: Option<String>,
    pub mode: Option<Mode>,
    pub autonomy: Option<Autonomy>,
}

/// How a session took a submission.
pub struct Accepted {
    /// The `seq` of its first event. For a duplicate, it is that of the message that came first.
    pub seq: u64,
    /// Whether it was a message with a key that the session had seen.
    pub is_duplicate: bool,
    /// How many turns had begun before it, counting one that waits in the queue.
    pub turns: u32,
}

/// What must hold before an input is decided. Each includes those before it.
enum Needs {
    /// A full disk does not keep a user from ending work.
    Nothing,
    /// The journal can be written.
    Disk,
    /// No rewind is under way, and the session has the lease if it may write under these settings.
    Lease(Settings),
    /// The workspace exists, so that the model is not paid to work in nothing.
    Workspace,
    /// The session has the lease whatever its mode, because the user has let something run that may write.
    LeaseInAnyMode,
}

/// What a submission comes to.
struct Plan {
    needs: Needs,
    /// The caller whose keys the session takes first.
    caller: Option<Arc<Environment>>,
    input: Option<Input>,
}

impl Handle {
    /// Finds what has changed in the project since the session's system prompt was written.
    pub async fn find_outdated(&self) -> Result<Outdated> {
        let (context, spec) = self.ask(|actor| Ok((actor.context.clone(), Spec::clone(actor.session.spec())))).await?;
        let workspace = context.workspace.clone();
        blocking::run_in(workspace, move || Ok(Outdated::find(&spec, &context.setup, &context.secrets.environment())))
            .await
    }

    /// Has the session decide a submission. Unless that ends work, it is on disk when this returns.
    pub async fn submit(&self, submission: Submission) -> Result<Accepted> {
        match &submission {
            Submission::Stop => {
                self.cancel_merge().await?;
                self.stop_if_stalled().await?;
            }
            Submission::Interrupt => self.cancel_merge().await?,
            Submission::Send { .. } | Submission::RunCommand { .. } | Submission::Retry { .. } => {
                self.require_files_if_unchecked().await?;
            }
            _ => {}
        }

        let submitted = submission.clone();
        let submit = move |actor: &mut Actor| actor.submit(submitted.clone());
        match submission {
            Submission::Stop | Submission::Interrupt | Submission::Cancel(_) | Submission::Refresh(_) => {
                self.ask(submit).await
            }
            // An answer may let something write that the mode alone would not.
            Submission::Answer { .. } if self.view().await?.summary.settings.mode != Mode::Agent => {
                self.ask_with_lease(submit).await
            }
            Submission::Answer { .. } | Submission::Compact | Submission::Withdraw(_) | Submission::Clear(_) => {
                self.ask_durably(submit).await
            }
            Submission::Send { .. }
            | Submission::RunCommand { .. }
            | Submission::Retry { .. }
            | Submission::Configure(_)
            | Submission::SupplyKey(_) => self.ask_with_lease(submit).await,
        }
    }
}

impl Actor {
    fn submit(&mut self, submission: Submission) -> Result<Accepted> {
        self.require_journal()?;
        let awaits_turn = self.session.wants_place() && !self.session.in_turn();
        let turns = self.session.summary().turns + u32::from(awaits_turn);
        if let Submission::Send { key: Some(key), .. } | Submission::RunCommand { key: Some(key), .. } = &submission
            && let Some(seq) = self.session.message_with_key(key)
        {
            return Ok(Accepted { seq, is_duplicate: true, turns });
        }

        if matches!(submission, Submission::Stop | Submission::Interrupt) {
            self.give_up_rewind();
        }

        let remarks = match &submission {
            Submission::Send { attached, .. } => attached.remarks.clone(),
            _ => Vec::new(),
        };
        let outdated = match &submission {
            Submission::Clear(outdated) => outdated.clone(),
            _ => Outdated::default(),
        };
        let Plan { needs, caller, input } = self.plan(submission)?;
        self.require(needs)?;
        if let Some(caller) = caller {
            self.context.secrets.refresh(&caller);
            self.report_missing_keys();
        }
        if matches!(input, Some(Input::Retry { force: true })) {
            self.do_without_missing_keys();
        }
        let seq = self.session.seq() + 1;
        if let Some(input) = input {
            self.decide(input)?;
        }
        self.remark_on_pictures(remarks);
        for input in outdated.inputs() {
            self.tell(input);
        }
        Ok(Accepted { seq, is_duplicate: false, turns })
    }

    fn plan(&self, submission: Submission) -> Result<Plan> {
        let decide = |needs, input| Plan { needs, caller: None, input: Some(input) };
        let secrets = &self.context.secrets;
        Ok(match submission {
            Submission::Interrupt if self.rewinding.is_some() => {
                Plan { needs: Needs::Nothing, caller: None, input: None }
            }
            Submission::Interrupt => decide(Needs::Nothing, Input::Interrupt),
            Submission::Stop => decide(Needs::Nothing, Input::Stop),
            Submission::Cancel(call) => decide(Needs::Nothing, Input::Cancel(call)),
            Submission::Answer { call, answer, message } => {
                let is_beyond_mode =
                    self.session.approval().is_some_and(|open| self.session.needs_leave_for(open.action));
                let is_leave_to_write = answer != Answer::Deny && is_beyond_mode;
                let needs = if is_leave_to_write { Needs::LeaseInAnyMode } else { Needs::Disk };
                decide(needs, Input::Answer { action: call, answer, message: secrets.mask(&message) })
            }
            Submission::Withdraw(id) => decide(Needs::Disk, Input::Withdraw(id)),
            Submission::RunCommand { command, call, key } => {
                // A turn in plan mode must not be left with the lease by a command that is refused.
                if self.session.in_turn() {
                    return Err(Rejection::Busy.into());
                }
                decide(Needs::LeaseInAnyMode, Input::RunCommand { command, call, key })
            }
            Submission::Clear(_) => {
                self.require_no_rewind()?;
                decide(Needs::Disk, Input::Clear)
            }
            Submission::Compact if self.session.settings().model.recording().is_some() => {
                let message = "a recording finds its place by the conversation, so that cannot be compacted";
                return Err(Error::invalid(message, "switch to a real model first, with `grinta set`"));
            }
            Submission::Compact => decide(Needs::Disk, Input::Compact),
            Submission::Send { text, expansion, attached: Attached { pictures, .. }, key, preempt } => decide(
                Needs::Workspace,
                Input::Send { text: secrets.mask(&text).into(), expansion, pictures, key, preempt },
            ),
            // A merge that was cut short holds the lease already, and cannot be cleared up until the quarantine ends.
            Submission::Retry { force } if self.session.is_merging() && self.session.summary().quarantine.is_some() => {
                decide(Needs::Disk, Input::Retry { force })
            }
            // A quarantine must be possible to end wherever the workspace has gone.
            Submission::Retry { force } if self.session.summary().quarantine.is_some() => {
                decide(Needs::Lease(self.session.settings().clone()), Input::Retry { force })
            }
            Submission::Retry { force } => decide(Needs::Workspace, Input::Retry { force }),
            Submission::Configure(changes) => {
                let settings = self.settings_after(changes)?;
                // Not only in a turn: a message may be waiting for a proof, and starts its turn without asking again.
                let needs = if self.session.is_at_rest() { Needs::Disk } else { Needs::Lease(settings.clone()) };
                decide(needs, Input::Configure(settings))
            }
            Submission::SupplyKey(caller) if self.failed_for_want_of(&caller) => {
                Plan { needs: Needs::Workspace, caller: Some(caller), input: Some(Input::Retry { force: false }) }
            }
            Submission::Refresh(caller) | Submission::SupplyKey(caller) => {
                Plan { needs: Needs::Nothing, caller: Some(caller), input: None }
            }
        })
    }

    fn require(&mut self, needs: Needs) -> Result<()> {
        match needs {
            Needs::Nothing => Ok(()),
            Needs::Disk => self.require_disk(),
            Needs::Lease(settings) => self.prepare_to_work(&settings),
            Needs::LeaseInAnyMode => {
                self.require(Needs::Workspace)?;
                self.hold_workspace()
            }
            Needs::Workspace => {
                self.require_workspace()?;
                self.prepare_to_work(&self.session.settings().clone())?;
                self.resume_check();
                Ok(())
            }
        }
    }

    /// Fails if the workspace has been moved or deleted. This blocks.
    pub(super) fn require_workspace(&self) -> Result<()> {
        let workspace = &self.context.workspace;
        let why = match workspace.metadata() {
            Ok(found) if found.is_dir() => return Ok(()),
            Ok(_) => "it is not a directory".to_owned(),
            Err(error) => error.to_string(),
        };
        let id = self.handle.id();
        Err(Error::new(Kind::WrongState, format!("session {id} cannot work in {}: {why}", workspace.display()))
            .hint(format!("if it has been moved, follow it with `grinta set {id} -C DIR`")))
    }

    /// Checks that the session can work under the changed settings, and gives them.
    fn settings_after(&self, Changes { model, base_url, mode, autonomy }: Changes) -> Result<Settings> {
        let old = self.session.settings().clone();
        let mut new = Settings { mode: mode.unwrap_or(old.mode), autonomy: autonomy.unwrap_or(old.autonomy), ..old };
        let names_model = model.is_some() || base_url.is_some();
        if let Some(launch) = &self.context.setup.agent {
            setup::agent::apply(launch, &mut new, model.as_deref(), base_url.as_deref())?;
        } else if names_model {
            new = self.context.model.switch(&self.session.spec().settings, new, model, base_url)?;
            self.context.model.get(&new)?.check_cost_limit(self.session.spec().limits.max_cost_micros)?;
        }
        Ok(new)
    }

    /// Whether the session has no key for its model, and `caller` has one.
    fn failed_for_want_of(&self, caller: &Environment) -> bool {
        let settings = self.session.settings();
        !self.session.in_turn() && self.context.model.get(settings).is_err() && caller.has_key_variable(&settings.model)
    }
}
