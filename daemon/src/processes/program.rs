//! A program to run under a keeper.

use std::ffi::OsString;
use std::path::PathBuf;
use std::time::{Duration, Instant};

use runner_core::{Cgroup, Io, Lineage, Spawn, SpawnError, SpawnOptions, Supervisor};
use tokio_util::sync::CancellationToken;

use crate::environment::Environment;

/// While the user has no processes left, a start is tried again this often.
const SHORTAGE_RETRY: Duration = Duration::from_millis(500);
/// A start fails once it has waited this long for a process.
const SHORTAGE_PATIENCE: Duration = Duration::from_secs(3600);
/// When memory runs out, a tool counts as holding this many thousandths of it more than it does.
pub(super) const TOOL_OOM_HANDICAP: u16 = 400;
/// A third-party agent goes before the daemon and after its tools. With a wider gap, a small tool would be killed in
/// place of a hog that the agent has only just started.
pub const AGENT_OOM_HANDICAP: u16 = 200;

/// What to run, where, and with what kind of input and output.
#[derive(Clone)]
pub struct Program {
    /// A later daemon recognises the lineage by this. It is stored, so it must be short and hold no secret.
    pub label: String,
    pub argv: Vec<OsString>,
    /// These variables are added to the environment, and win over its own.
    pub variables: Vec<(String, String)>,
    pub directory: PathBuf,
    pub io: Io,
    /// Its output waits for a reader that is yet to come.
    pub paced: bool,
    /// Cancelling this ends a wait for a free process, and the start then fails.
    pub unwanted: CancellationToken,
    /// How much likelier than the daemon it is to be killed when memory runs out.
    pub oom_handicap: u16,
    /// The cgroup of a session that has limits, which its launcher fills in.
    pub(super) cgroup: Option<Cgroup>,
}

impl Program {
    /// Describes a program that needs no variables of its own.
    pub fn new(
        label: impl Into<String>,
        argv: impl IntoIterator<Item = impl Into<OsString>>,
        directory: impl Into<PathBuf>,
        io: Io,
    ) -> Self {
        let argv = argv.into_iter().map(Into::into).collect();
        Self {
            label: label.into(),
            argv,
            variables: Vec::new(),
            directory: directory.into(),
            io,
            paced: false,
            unwanted: CancellationToken::new(),
            oom_handicap: TOOL_OOM_HANDICAP,
            cgroup: None,
        }
    }

    /// Adds variables to the program's environment.
    #[must_use]
    pub fn with_variables(mut self, added: impl IntoIterator<Item = (impl Into<String>, impl Into<String>)>) -> Self {
        self.variables.extend(added.into_iter().map(|(name, value)| (name.into(), value.into())));
        self
    }

    /// Starts the program as one of `owner`'s lineages, with the limits of `environment`.
    ///
    /// If no process is to be had, it runs `on_shortage` once and keeps trying until the future that this gives ends.
    pub(super) async fn start<F: Future>(
        self,
        supervisor: &Supervisor,
        owner: String,
        environment: &Environment,
        on_shortage: impl FnOnce() -> F,
    ) -> Result<Lineage, SpawnError> {
        let variables: Vec<_> = self.variables.iter().map(|(name, value)| (name.as_str(), value.as_str())).collect();
        let spawn = Spawn {
            owner,
            label: self.label,
            argv: self.argv,
            env: environment.for_tools(&variables),
            cwd: self.directory,
            umask: environment.umask(),
            io: self.io,
        };
        let mut options = SpawnOptions::default();
        options.limits = environment.limits().wanted().clone();
        options.paced = self.paced;
        options.oom_handicap = self.oom_handicap;
        options.cgroup = self.cgroup;

        let mut started = supervisor.spawn_with(spawn.clone(), options.clone()).await;
        if !started.as_ref().is_err_and(SpawnError::is_shortage) {
            return started;
        }

        let mut given_up = std::pin::pin!(on_shortage());
        let began = Instant::now();
        while started.as_ref().is_err_and(SpawnError::is_shortage) && began.elapsed() < SHORTAGE_PATIENCE {
            tokio::select! {
                biased;
                _ = &mut given_up => break,
                () = self.unwanted.cancelled() => break,
                () = tokio::time::sleep(SHORTAGE_RETRY) => {}
            }
            started = supervisor.spawn_with(spawn.clone(), options.clone()).await;
        }
        started
    }
}
