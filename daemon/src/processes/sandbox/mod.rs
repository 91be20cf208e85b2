//! The sandbox of a `contained` or `sandboxed_local` session. It is probed before the session exists, and again by a
//! later daemon.
//!
//! Invariant: a program for which any part of the sandbox cannot be made does not start.

mod confinement;
mod files;
mod git;
mod history;
mod homes;
mod network;
mod packages;
mod registries;
mod variables;

use std::collections::BTreeSet;
use std::io;
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex};

use grinta_agents::Footprint;
use grinta_engine::Input;
use grinta_policy::Profile;
use runner_core::crash::{self, Confining};
use runner_core::{Io, Lineage, Sandbox, SpawnError, Supervisor};
use tokio::sync::OnceCell;
use tokio_util::sync::CancellationToken;

use self::history::{History, Phase};
pub use self::network::NETWORK_LABEL;
use self::network::SessionNetwork;
pub use self::registries::listed_hosts;
use super::{Launcher, Program};
use crate::config::Config;
use crate::error::{self, Error};
use crate::gateway::{self, Plan, Ready};
use crate::id::SessionId;
use crate::layout::Layout;
use crate::reporter::Reporter;
use crate::secrets::Secrets;
use crate::{blocking, lock};

/// The topic of the sandbox's notices.
pub const TOPIC: &str = "sandbox";
/// The name of the directory, in the sandbox's own, with the records of guarded repositories.
const RECORDS: &str = "repositories";
/// How often a start is repeated when bubblewrap gives up on its mounts.
const REMOUNTS: usize = 5;

/// What a session's sandbox is made from.
pub struct SandboxParts {
    pub profile: Profile,
    pub workspace: PathBuf,
    pub config: Arc<Config>,
    pub layout: Layout,
    pub secrets: Arc<Secrets>,
    pub reporter: Reporter,
    pub supervisor: Supervisor,
    /// What the session's third-party agent needs. It is empty if there is none.
    pub footprint: Footprint,
}

/// Confines a session's programs, once a probe has shown that this machine can.
pub struct SessionSandbox {
    parts: SandboxParts,
    pub shared: Arc<SharedSandbox>,
    probed: OnceCell<Sandbox>,
    phase: Mutex<Phase>,
    history: tokio::sync::Mutex<History>,
}

/// What a session has only one of, though it has a sandbox for each checkout that it runs programs in.
#[derive(Default)]
pub struct SharedSandbox {
    pub network: SessionNetwork,
    /// This is held while the session's own directories or its repositories are written.
    writing: Mutex<()>,
    /// This is cancelled and replaced when the session is reaped, which a start in progress must not outlast.
    unreaped: Mutex<CancellationToken>,
    /// The notices that have been given, and are not repeated in each turn.
    told: Mutex<BTreeSet<String>>,
}

impl SessionSandbox {
    pub fn new(parts: SandboxParts, shared: Arc<SharedSandbox>) -> Self {
        Self { parts, shared, probed: OnceCell::new(), phase: Mutex::default(), history: tokio::sync::Mutex::default() }
    }

    /// Returns the sandbox, after running an empty command in it if that has not been done yet.
    pub(super) async fn probed(self: &Arc<Self>) -> error::Result<&Sandbox> {
        let probe = async || {
            let this = self.clone();
            let confinement = blocking::run(move || this.confinement()).await?;

            let environment = self.parts.secrets.environment();
            let search_path = environment.get("PATH").unwrap_or_default();
            Sandbox::probe(confinement, search_path.as_ref()).await.map_err(|error| {
                let other = if self.parts.profile.is_hardened() { Profile::HardenedLocal } else { Profile::Standard };
                let hint = format!("{}, or use `--profile {other}`, which has no sandbox", error.remedy());
                Error::invalid(format!("{} cannot be enforced: {error}", self.parts.profile), hint)
            })
        };
        self.probed.get_or_try_init(probe).await
    }

    /// Starts `program` confined. If a path changes while it is being mounted, the mounts are worked out again.
    pub(super) async fn start(self: &Arc<Self>, program: Program, launcher: &Launcher) -> Result<Lineage, SpawnError> {
        let unreaped = lock(&self.shared.unreaped).clone();
        let attempt = async |awaits_mounts| {
            let confined = self.confine(program.clone(), launcher, &unreaped, awaits_mounts).await?;
            launcher.start_unconfined(confined).await
        };
        for _ in 0..REMOUNTS {
            match attempt(true).await {
                Err(error) if error.is_stale() => {}
                started => return started,
            }
        }
        // The cause is a lasting one, so bubblewrap's complaint becomes the program's output.
        attempt(false).await
    }

    /// Turns `program` into one that runs confined. `launcher` starts the gateway, if there is none yet.
    async fn confine(
        self: &Arc<Self>,
        mut program: Program,
        launcher: &Launcher,
        unreaped: &CancellationToken,
        awaits_mounts: bool,
    ) -> Result<Program, SpawnError> {
        let unwanted = program.unwanted.clone();
        let require_wanted = || match unreaped.is_cancelled() || unwanted.is_cancelled() {
            true => Err(unmade("it is no longer wanted")),
            false => Ok(()),
        };
        require_wanted()?;
        let sandbox = self.probed().await.map_err(unmade)?.clone();

        let mut options = self.repository_mounts().await;
        options.awaits_mounts = awaits_mounts;
        require_wanted()?;
        if !self.shares_network() {
            let ready = self.open_network(&sandbox, launcher).await?;
            options.network = Some(ready.network);
            program.variables.extend(variables::for_proxy(ready.proxy_port));
        }

        let this = self.clone();
        let environment = launcher.redirection().apply(&self.parts.secrets.environment());
        // The mounts depend on which paths exist.
        let program = blocking::run(move || {
            this.mend_now(false);
            require_installed(&program, environment.get("PATH").unwrap_or_default())?;
            this.add_private_directories(&mut options).map_err(unmade)?;

            program.variables.extend(packages::variables(&environment));
            program.variables.extend_from_slice(&this.parts.footprint.variables);
            variables::configure_git(&mut program, &environment);
            options.variables = variables::withhold_from_loader(&mut program, &environment);
            options.on_terminal = matches!(program.io, Io::Pty { .. });
            program.argv = sandbox.wrap_with(program.argv, &program.directory, &options);
            Ok::<_, SpawnError>(program)
        })
        .await?;
        require_wanted().map(|()| program)
    }

    async fn open_network(self: &Arc<Self>, sandbox: &Sandbox, launcher: &Launcher) -> Result<Ready, SpawnError> {
        let _alone = self.shared.network.starting.lock().await;
        if !self.shared.network.has_gateway() {
            let this = self.clone();
            let bubblewrap = sandbox.bubblewrap().to_owned();
            let plan = blocking::run(move || this.plan(bubblewrap)).await;

            let mut program = Program::new(NETWORK_LABEL, gateway::command_line(), "/", Io::Protocol);
            // It is small, and its death would cost the session every other process.
            program.oom_handicap = 0;
            variables::withhold_from_loader(&mut program, &self.parts.secrets.environment());
            let tree = launcher.start_unconfined(program).await?;
            crash::confining(Confining::NetworkStarted);
            self.shared.network.attach(tree, plan, self.parts.reporter.clone());
        }
        self.shared.network.ready().await.map_err(unmade)
    }

    /// Goes on with the network that an earlier daemon made.
    pub fn adopt_network(&self, tree: Lineage) {
        // A gateway that was never given its plan fails on this one, and so lets nothing through.
        self.shared.network.attach(tree, Plan::default(), self.parts.reporter.clone());
    }

    /// Takes note of when the session's turn began, if it is in one, and of whether it may change the workspace.
    pub fn note_phase(&self, turn: Option<i64>, may_write: bool) {
        let mut phase = lock(&self.phase);
        *phase = Phase { turn: turn.unwrap_or(phase.turn), only_reads: !may_write };
    }

    /// Returns a test of whether, since this call, the sandbox has lost its network or begun to be reaped. How a program
    /// ends after that says nothing about the program.
    pub fn watch_for_loss(&self) -> impl Fn() -> bool {
        let unreaped = lock(&self.shared.unreaped).clone();
        // A reap cancels the token before it forgets the gateway, so this order misses neither.
        move || self.shared.network.has_died() || unreaped.is_cancelled()
    }

    /// Says that every process of the session is about to be stopped.
    pub fn expect_reap(&self) {
        std::mem::take(&mut *lock(&self.shared.unreaped)).cancel();
        self.shared.network.let_go();
    }

    /// Puts right what the session's programs have left, while more of them may still run.
    pub async fn mend(self: Arc<Self>) {
        blocking::run(move || self.mend_now(false)).await;
    }

    /// Puts right what the session's programs have left, and stops guarding its repository. They are proved gone.
    pub async fn release(self: &Arc<Self>) {
        crash::confining(Confining::BeforeMending);
        let mut history = self.history.lock().await;
        history.expire();
        let this = self.clone();
        blocking::run(move || this.mend_now(true)).await;
    }

    fn mend_now(&self, release: bool) {
        let _alone = lock(&self.shared.writing);
        for text in git::mend_all(&self.records(), self.parts.reporter.session(), release) {
            self.parts.reporter.post(Input::Notice { topic: TOPIC, text, to_model: !release });
        }
        if let Err(error) = homes::return_tokens(&self.directory(), &self.parts.footprint.homes) {
            self.tell_once(format!("The agent has renewed its login, which cannot be stored for you: {error}."));
        }
    }

    fn tell_once(&self, text: String) {
        if lock(&self.shared.told).insert(text.clone()) {
            self.parts.reporter.post(Input::Notice {
                topic: TOPIC,
                text: self.parts.secrets.mask(&text),
                to_model: true,
            });
        }
    }

    /// Returns the directory that holds what the sandbox keeps for the session.
    fn directory(&self) -> PathBuf {
        self.parts.layout.sandbox(self.parts.reporter.session())
    }

    /// Returns the directory that holds a record of each repository that is guarded.
    fn records(&self) -> PathBuf {
        self.directory().join(RECORDS)
    }
}

/// Takes out of a session's repositories whatever still guards them, before the session is deleted. This blocks.
pub fn release_repositories(layout: &Layout, id: &SessionId) {
    git::mend_all(&layout.sandbox(id).join(RECORDS), id, true);
}

fn unmade(why: impl ToString) -> SpawnError {
    SpawnError::Exec { program: "the sandbox".to_owned(), source: io::Error::other(why.to_string()) }
}

/// Fails as a start outside the sandbox would, if there is no such program. Bubblewrap would only exit with 1.
fn require_installed(program: &Program, search_path: &str) -> Result<(), SpawnError> {
    let name = Path::new(program.argv.first().map_or("".as_ref(), |name| name.as_os_str()));
    let own_path = program.variables.iter().rfind(|(name, _)| name == "PATH").map(|(_, path)| path.as_str());
    let mut places = std::env::split_paths(own_path.unwrap_or(search_path));
    // A path may name something that only the sandbox has, in its `/tmp`.
    if name.components().count() > 1 || places.any(|place| program.directory.join(place).join(name).exists()) {
        Ok(())
    } else {
        Err(SpawnError::NotFound { program: name.display().to_string() })
    }
}
