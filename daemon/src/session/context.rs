//! The parts that a session's effects work with, put together.
//!
//! Only the session knows this bundle. Tools, checkpoints and drivers are each handed the parts that they need.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex};

use grinta_engine::{Input, Spec};

use super::Handle;
use super::handle::{Mailbox, Request};
use super::model::ModelClient;
use crate::checkpoints::Recorder;
use crate::config::Project;
use crate::environment::{Environment, Redirection};
use crate::error::{Error, Result};
use crate::id::SessionId;
use crate::pictures::PictureStore;
use crate::processes::{Launcher, SandboxParts, SessionBudget, SessionSandbox, SharedSandbox};
use crate::project::{Inventory, VirtualEnvironment};
use crate::reporter::Reporter;
use crate::secrets::Secrets;
use crate::setup::{self, Setup};
use crate::tools::{Instruments, Jobs, ToolContext};
use crate::turn_rules::TurnRules;

/// Everything that outlives a single effect of one session, for as long as it has an actor.
pub struct Context {
    pub(super) handle: Handle,
    pub workspace: PathBuf,
    pub setup: Arc<Setup>,
    pub secrets: Arc<Secrets>,
    pub reporter: Reporter,
    pub launcher: Arc<Launcher>,
    pub checkpoints: Arc<Recorder>,
    pub tools: Arc<ToolContext>,
    pub model: ModelClient,
    mailbox: Mailbox,
}

impl Context {
    /// Puts the parts together. This reads the config and the workspace's `.env` files, so it may block.
    pub(super) fn new(handle: &Handle, mailbox: &Mailbox, spec: &Spec, setup: Setup, environment: Environment) -> Self {
        Self::sharing(handle, mailbox, spec, setup, environment, Arc::default(), None)
    }

    /// Like [`Self::new`], with the sandbox's network and the budget, which stay the same when a session is rebuilt.
    fn sharing(
        handle: &Handle,
        mailbox: &Mailbox,
        spec: &Spec,
        mut setup: Setup,
        environment: Environment,
        shared_sandbox: Arc<SharedSandbox>,
        budget: Option<Arc<SessionBudget>>,
    ) -> Self {
        let workspace = PathBuf::from(&spec.workspace);
        let shared = &handle.shared;
        let layout = &shared.layout;
        setup.reveal(&environment, &workspace);
        let setup = Arc::new(setup);
        let config = Arc::new(setup.config.clone());

        let is_trusted = Project::is_accepted(&environment, setup.origin.as_deref().unwrap_or(&workspace));
        let masker = setup::masker(&config, &workspace, &environment);
        let redirection = spec.worktree.as_ref().map(|worktree| {
            Redirection::new(&environment, Path::new(&worktree.repository), Path::new(&worktree.path), &workspace)
        });
        let redirection = redirection.unwrap_or_default();
        let python = VirtualEnvironment::find(
            &redirection.apply(&environment),
            &workspace,
            is_trusted,
            &mut Inventory::default(),
        );
        let secrets = Arc::new(Secrets::new(layout, handle.id(), environment, masker));

        let inputs = mailbox.clone();
        let reporter = Reporter::new(handle.entry().clone(), move |input| {
            let _ = inputs.send(Request::Input(input));
        });

        let sandbox = spec.settings.profile.has_sandbox().then(|| {
            let surroundings = setup::agent::surroundings(&workspace, setup.origin.as_deref(), &secrets.environment());
            let parts = SandboxParts {
                profile: spec.settings.profile,
                workspace: workspace.clone(),
                config: config.clone(),
                layout: layout.clone(),
                secrets: secrets.clone(),
                reporter: reporter.clone(),
                supervisor: shared.supervisor.clone(),
                footprint: setup.agent.as_ref().map(|agent| agent.footprint(&surroundings)).unwrap_or_default(),
            };
            SessionSandbox::new(parts, shared_sandbox)
        });
        let budget =
            budget.or_else(|| SessionBudget::new(config.limits, &shared.supervisor, layout, &secrets, &reporter));
        let launcher = Launcher::new(shared.supervisor.clone(), secrets.clone(), reporter.clone(), sandbox, budget);
        let launcher = Arc::new(launcher.redirected(redirection));

        let checkpoints =
            Recorder::new(&shared.stores, &workspace, config.checkpoints, secrets.clone(), reporter.clone());
        let tools = ToolContext {
            workspace: workspace.clone(),
            origin: setup.origin.clone(),
            profile: spec.settings.profile,
            layout: layout.clone(),
            config: config.clone(),
            rules: turn_rules(setup.clone(), workspace.clone(), secrets.clone(), reporter.clone()),
            offered: setup.tools.iter().map(|tool| tool.name.clone()).collect(),
            secrets: secrets.clone(),
            reporter: reporter.clone(),
            launcher: launcher.clone(),
            pictures: Arc::new(PictureStore::new(layout, secrets.clone(), reporter.clone())),
            handover: Default::default(),
            jobs: Jobs::default(),
            omissions: checkpoints.store.omissions.clone(),
            seen_files: Default::default(),
            interpreter: Default::default(),
            python,
            instruments: Instruments::new(&config, &secrets.environment(), layout, handle.id(), is_trusted),
        };

        Self {
            handle: handle.clone(),
            model: ModelClient::new(config, &workspace, secrets.clone()),
            workspace,
            setup,
            secrets,
            reporter,
            launcher,
            checkpoints: checkpoints.into(),
            tools: tools.into(),
            mailbox: mailbox.clone(),
        }
    }

    /// Puts the parts together again for a changed `spec`, with the variables that the session has now. This blocks.
    pub(super) fn rebuilt(&self, spec: &Spec) -> Result<Self> {
        let environment = Environment::clone(&self.secrets.environment());
        let shared_sandbox = self.launcher.sandbox().map(|sandbox| sandbox.shared.clone()).unwrap_or_default();
        let budget = self.launcher.budget.clone();
        Ok(Self::sharing(&self.handle, &self.mailbox, spec, Setup::of(spec)?, environment, shared_sandbox, budget))
    }

    /// Returns the id of the session.
    pub fn id(&self) -> &SessionId {
        self.handle.id()
    }

    /// Runs `work` in the actor, behind whatever was posted before.
    pub(super) fn call(&self, work: Box<dyn FnOnce(&mut super::Actor) + Send>) {
        let _ = self.mailbox.send(Request::Call(work));
    }
}

fn turn_rules(setup: Arc<Setup>, workspace: PathBuf, secrets: Arc<Secrets>, reporter: Reporter) -> TurnRules {
    let told = Mutex::new(BTreeSet::from_iter(setup.rule_warnings.clone()));
    TurnRules::new(setup.config.rules(), reporter.clone(), move || {
        let present = setup.present_rules(&secrets.environment(), &workspace);
        let (rules, warnings) = present.map_err(|error| Error { message: secrets.mask(&error.message), ..error })?;
        for text in warnings.iter().map(|warning| secrets.mask(warning)) {
            if crate::lock(&told).insert(text.clone()) {
                reporter.post(Input::Notice { topic: "rules", text, to_model: false });
            }
        }
        Ok(rules)
    })
}
