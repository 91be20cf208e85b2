//! What a session's effects may use: its setup, its environment, its processes and its followers.

use std::collections::HashMap;
use std::ffi::OsString;
use std::path::PathBuf;
use std::sync::{Arc, Mutex, MutexGuard};
use std::time::Duration;

use grinta_engine::{CallId, Input, Settings, Spec};
use grinta_models::Model;
use grinta_policy::{Masker, Policy, Profile};
use runner_core::{Control, Io, Lineage, Spawn, SpawnError};

use super::mailbox::{Mailbox, Request};
use crate::checkpoints::Recorder;
use crate::config;
use crate::daemon::Daemon;
use crate::error::Result;
use crate::registry::{Entry, Live};
use crate::setup::{self, Environment, Setup, Vault};
use crate::tools::{Instruments, Jobs};

/// From TERM to KILL, whenever the daemon stops a process.
pub const STOP_GRACE: Duration = Duration::from_secs(1);

pub struct Context {
    pub daemon: Arc<Daemon>,
    pub entry: Arc<Entry>,
    pub workspace: PathBuf,
    pub setup: Setup,
    pub jobs: Jobs,
    /// The session is passing to the next daemon: a call that has a keeper lets go of it.
    pub handover: tokio_util::sync::CancellationToken,
    pub checkpoints: Recorder,
    pub instruments: Instruments,
    pub(super) profile: Profile,
    pub(super) sandbox: tokio::sync::OnceCell<runner_core::Sandbox>,
    mailbox: Mailbox,
    inner: Mutex<Inner>,
}

struct Inner {
    environment: Arc<Environment>,
    masker: Masker,
    /// By the name and base URL that it was made for.
    model: Option<((String, Option<String>), Model)>,
    /// Keepers that hold a call's result until it is journalled.
    unacknowledged: HashMap<CallId, Control>,
}

impl Context {
    pub(super) fn new(
        daemon: &Arc<Daemon>,
        entry: &Arc<Entry>,
        mailbox: &Mailbox,
        spec: &Spec,
        mut setup: Setup,
        environment: Environment,
    ) -> Self {
        setup.reveal(&environment, spec.workspace.as_ref());
        let masker = setup::masker(&setup.config, spec.workspace.as_ref(), &environment);
        let inner = Inner { environment: environment.into(), masker, model: None, unacknowledged: HashMap::new() };
        Self {
            daemon: daemon.clone(),
            entry: entry.clone(),
            workspace: spec.workspace.clone().into(),
            instruments: Instruments::new(&setup.config, &daemon.layout, entry.id()),
            setup,
            jobs: Jobs::default(),
            handover: Default::default(),
            checkpoints: Recorder::new(daemon.stores.of(spec.workspace.as_ref())),
            profile: spec.settings.profile,
            sandbox: tokio::sync::OnceCell::new(),
            mailbox: mailbox.clone(),
            inner: Mutex::new(inner),
        }
    }

    fn inner(&self) -> MutexGuard<'_, Inner> {
        crate::lock(&self.inner)
    }

    pub fn id(&self) -> &str {
        self.entry.id()
    }

    /// Tells the engine. It is lost on an actor that has left, which it does only with no process.
    pub fn post(&self, input: Input) {
        let _ = self.mailbox.send(Request::Input(input));
    }

    /// Runs `work` in the actor, behind whatever was posted before.
    pub(super) fn call(&self, work: Box<dyn FnOnce(&mut super::Actor) + Send>) {
        let _ = self.mailbox.send(Request::Call(work));
    }

    /// Shows masked text to followers, and journals nothing.
    pub fn live(&self, live: Live, text: &str) {
        self.entry.feed.live(live, text);
    }

    pub fn environment(&self) -> Arc<Environment> {
        self.inner().environment.clone()
    }

    pub fn masker(&self) -> Masker {
        self.inner().masker.clone()
    }

    pub fn mask(&self, text: &str) -> String {
        self.masker().mask(text).into_owned()
    }

    pub fn policy(&self, settings: &Settings) -> Policy {
        self.setup.config.policy(settings, config::places(&self.workspace, &self.environment(), &self.daemon.layout))
    }

    pub(super) fn vault(&self) -> Vault {
        self.environment().vault(&self.daemon.layout, self.id())
    }

    pub(super) fn refresh(&self, caller: &Environment) {
        if let Some(environment) = self.environment().refreshed(caller) {
            self.replace_environment(environment);
        }
    }

    fn replace_environment(&self, environment: Environment) {
        environment.remember(&self.daemon.layout, self.id());
        let mut inner = self.inner();
        // A key that has been replaced may still be printed.
        let masker = inner.masker.with(environment.secrets());
        (inner.masker, inner.model, inner.environment) = (masker, None, environment.into());
    }

    pub fn model(&self, settings: &Settings) -> Result<Model> {
        let wanted = (settings.model.clone(), settings.base_url.clone());
        if let Some((_, model)) = self.inner().model.as_ref().filter(|(made_for, _)| *made_for == wanted) {
            return Ok(model.clone());
        }
        let model = setup::model(&self.setup.config, settings, &self.workspace, &self.environment())?;
        let mut environment = Environment::clone(&self.environment());
        environment.withhold_key(&settings.model);
        if !self.setup.config.tools.pass_model_key && environment != *self.environment() {
            self.replace_environment(environment);
        }
        self.inner().model = Some((wanted, model.clone()));
        Ok(model)
    }

    /// Checks that another model can be used, and gives the settings for it.
    pub fn switch_model(&self, old: Settings, name: Option<String>, base_url: Option<String>) -> Result<Settings> {
        let model = name.unwrap_or_else(|| old.model.clone());
        // One provider's key must not go to the other's URL.
        let same_provider = model.split('/').next() == old.model.split('/').next();
        let base_url = base_url.map(|url| {
            let mut environment = Environment::clone(&self.environment());
            let masked = environment.conceal_url(&url);
            self.replace_environment(environment);
            masked
        });
        let base_url = base_url.or(old.base_url.clone().filter(|_| same_provider));
        let new = Settings { model, base_url, ..old };
        Ok(Settings { context_tokens: self.model(&new)?.context_tokens(), ..new })
    }

    /// Starts a program under a keeper, in the workspace, with the session's environment and `extra`.
    /// One with no input, which is every shell command, runs in the session's sandbox if it has one.
    pub async fn spawn(
        &self,
        label: String,
        argv: Vec<OsString>,
        extra: &[(&str, &str)],
        io: Io,
    ) -> std::result::Result<Lineage, SpawnError> {
        let argv = if io == Io::Output { self.confine(argv, &self.workspace).await? } else { argv };
        let environment = self.environment();
        let (owner, cwd, umask) = (self.id().to_owned(), self.workspace.clone(), environment.umask());
        self.daemon
            .supervisor
            .spawn(Spawn { owner, label, argv, env: environment.for_tools(extra), cwd, umask, io })
            .await
    }

    /// Stops one tree. If that cannot be proved, the session is quarantined.
    pub async fn stop(&self, tree: &Control) -> bool {
        let verdict = tree.stop(STOP_GRACE).await;
        verdict.map_err(|refused| self.post(Input::Unproved(super::refusal(refused)))).is_ok()
    }

    pub fn has_processes(&self) -> bool {
        self.daemon.supervisor.has_lineages(self.id())
    }

    /// Has the keeper hold what it has until the action's result is in the journal.
    pub fn acknowledge_when_journalled(&self, action: CallId, tree: Control) {
        self.inner().unacknowledged.insert(action, tree);
    }

    pub(super) fn acknowledge(&self, action: CallId) {
        let tree = self.inner().unacknowledged.remove(&action);
        tree.inspect(|tree| tree.acknowledge());
    }
}
