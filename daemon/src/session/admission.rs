//! A queued task's side of its admission, and how it waits with no actor.
//!
//! Invariant: a task has its lease before its admission is journalled, and its marker in `queue/` is on disk before
//! the one in `active/` goes.

use grinta_engine::{Driver, Input, QueueNews, Reason};
use runner_core::crash::{self, Queueing};

use super::{Actor, Handle};
use crate::blocking;
use crate::error::Result;
use crate::journal::first_spec;
use crate::setup::Setup;

/// Third-party agents sign in with these, and with the keys of the providers that Grinta knows.
const AGENT_KEYS: [&str; 4] = ["ANTHROPIC_AUTH_TOKEN", "CLAUDE_CODE_OAUTH_TOKEN", "CODEX_API_KEY", "GOOGLE_API_KEY"];

impl Handle {
    /// Gives a task its place. Success also covers a task that turns out to lack a key or its workspace, since its
    /// journal then says so. After an error the task waits as before.
    pub async fn admit(&self) -> Result<()> {
        self.ask_with_lease(Actor::admit).await
    }

    /// Tells a task that waits in the queue what has become of the sessions that it comes after.
    pub async fn tell_queue_news(&self, news: Vec<QueueNews>) -> Result<()> {
        self.ask_durably(|actor| {
            actor.require_disk()?;
            news.into_iter().try_for_each(|news| actor.decide(Input::Queue(news)))
        })
        .await
    }

    /// Whether the task had secrets that its vault no longer holds. The session is not opened for this.
    pub async fn has_lost_secrets(&self) -> bool {
        let handle = self.clone();
        blocking::run(move || {
            let layout = &handle.shared.layout;
            let setup = first_spec(&layout.journal(handle.id())).ok().and_then(|spec| Setup::of(&spec).ok());
            setup.is_some_and(|setup| !setup.environment.recall(layout, handle.id()).lost().is_empty())
        })
        .await
    }

    /// Has a task that waits in the queue record which keys it lacks.
    pub async fn review_keys(&self) -> Result<()> {
        self.ask(|actor| {
            actor.report_missing_keys();
            Ok(())
        })
        .await
    }
}

impl Actor {
    fn admit(&mut self) -> Result<()> {
        self.require_journal()?;
        self.require_disk()?;
        self.require_no_rewind()?;
        // Either may have changed since the task was picked.
        if !self.session.wants_place() || self.handle.shared.queue.settings().paused {
            return Ok(());
        }
        self.report_missing_keys();
        if !self.missing_keys().is_empty() {
            return Ok(());
        }
        if let Err(missing) = self.require_workspace() {
            return self.decide(Input::Queue(QueueNews::Failed(Reason::WorkspaceMissing, missing.into())));
        }

        if self.session.needs_lease_for_admission() {
            self.hold_workspace()?;
        }
        self.set_active()?;
        crash::queueing(Queueing::AdmissionPrepared);
        self.resume_check();
        // First, so that the model reads it in its first request.
        if !self.session.in_turn() {
            self.tell_of_lacking_secrets();
        }
        self.decide(Input::Queue(QueueNews::Admitted))
    }

    /// Names the lost variables that held a key to the session's model, or that its agent may sign in with.
    pub(super) fn missing_keys(&self) -> Vec<String> {
        let model = &self.session.settings().model;
        let providers = &self.context.setup.config.providers;
        let is_key = |name: &str| match self.session.spec().driver {
            Driver::Own => {
                let mut configured = providers.get(model.provider()).into_iter().flat_map(|it| it.secret_variables());
                grinta_models::key_variables(model).contains(&name) || configured.any(|key| key == name)
            }
            Driver::Agent => grinta_models::providers()
                .flat_map(grinta_models::key_variables)
                .chain(&AGENT_KEYS)
                .any(|key| *key == name),
            Driver::Command(_) => false,
        };
        // A key that `grinta auth` has stored stands in for a variable, but only Grinta's own loop reads it.
        let environment = self.context.secrets.environment();
        let is_stored = |name: &str| self.session.spec().driver == Driver::Own && environment.for_model(name).is_some();
        environment.lost().iter().filter(|name| is_key(name) && !is_stored(name)).cloned().collect()
    }

    /// Journals which keys a task that waits in the queue lacks, if that has changed.
    pub(super) fn report_missing_keys(&mut self) {
        let missing = self.missing_keys();
        if missing.is_empty() {
            self.session.note_missing_secrets(Vec::new());
        }
        if self.session.wants_place() {
            self.tell(Input::Queue(QueueNews::SecretsMissing(missing)));
        }
    }

    /// Lets a queued task start without the keys that it lacks. This blocks.
    pub(super) fn do_without_missing_keys(&mut self) {
        let missing = self.missing_keys();
        if self.session.spec().queue.is_some() && !missing.is_empty() {
            let secrets = &self.context.secrets;
            secrets.replace_environment(secrets.environment().doing_without(&missing));
            self.report_missing_keys();
        }
    }

    /// Makes sure that the next daemon finds a task that waits, and says whether its marker in `active/` may go.
    pub(super) fn leave_to_queue(&mut self) -> bool {
        if !self.session.only_waits_in_queue() {
            return true;
        }
        let shared = &self.handle.shared;
        self.has_queue_marker = true;
        if let Err(error) = blocking::in_place(|| shared.queue.put_marker(self.handle.id())) {
            tracing::warn!(%error, "the task keeps its actor, since its marker in the queue cannot be written");
            shared.leases.release(self.handle.id());
            return false;
        }
        crash::queueing(Queueing::TaskQueued);
        true
    }

    pub(super) fn drop_queue_marker_if_done(&mut self) {
        if self.has_queue_marker && self.session.is_at_rest() && self.journal.is_flushed() {
            blocking::in_place(|| self.handle.shared.queue.remove_marker(self.handle.id()));
            self.has_queue_marker = false;
        }
    }
}
