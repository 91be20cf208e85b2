//! A session's way to start and stop processes. All that it starts belongs to the session, and is reaped with it.

use std::collections::HashMap;
use std::io;
use std::sync::{Arc, Mutex, Once};
use std::time::{Duration, Instant};

use grinta_engine::{CallId, Input};
use runner_core::{Control, Held, Lineage, LineageId, SpawnError, Supervisor};
use tokio_util::sync::CancellationToken;

use super::{Breach, Program, STOP_GRACE, SessionBudget, SessionSandbox, refusal};
use crate::environment::Redirection;
use crate::error::Result;
use crate::reporter::Reporter;
use crate::secrets::Secrets;
use crate::{blocking, lock};

/// What still runs this long after a sandboxed command has exited is a job.
const SANDBOX_CLOSING_TIME: Duration = Duration::from_secs(1);
const SHORTAGE_NOTICE: &str =
    "waiting to start a command, since this user has no processes left (`ulimit -u`); `grinta ps` shows who has them";

/// Starts one session's processes with its environment, and stops them with a proof.
pub struct Launcher {
    supervisor: Supervisor,
    secrets: Arc<Secrets>,
    reporter: Reporter,
    /// This is `None` under a profile that has no sandbox.
    sandbox: Option<Arc<SessionSandbox>>,
    /// This is `None` for a session with no limits on memory, processes or CPUs.
    pub budget: Option<Arc<SessionBudget>>,
    redirection: Arc<Redirection>,
    /// These keepers hold a call's result until it is journalled.
    unacknowledged: Mutex<HashMap<CallId, Control>>,
    /// The results that these keepers hold are journalled.
    releasable: Mutex<Vec<Control>>,
    /// This is cancelled while no start may wait for a free process, and replaced afterwards.
    starts: Mutex<CancellationToken>,
    limits_checked: Once,
}

impl Launcher {
    pub fn new(
        supervisor: Supervisor,
        secrets: Arc<Secrets>,
        reporter: Reporter,
        sandbox: Option<SessionSandbox>,
        budget: Option<Arc<SessionBudget>>,
    ) -> Self {
        Self {
            supervisor,
            secrets,
            reporter,
            sandbox: sandbox.map(Arc::new),
            budget,
            redirection: Arc::default(),
            unacknowledged: Mutex::default(),
            releasable: Mutex::default(),
            starts: Mutex::default(),
            limits_checked: Once::new(),
        }
    }

    /// Has every process get the variables for a worktree, in place of those that name its main checkout.
    #[must_use]
    pub fn redirected(self, redirection: Redirection) -> Self {
        Self { redirection: redirection.into(), ..self }
    }

    pub fn redirection(&self) -> &Redirection {
        &self.redirection
    }

    /// Names a program by its whole path if the worktree's `PATH` would not find it.
    async fn keep_reachable(&self, program: &mut Program) {
        if let Some(name) = program.argv.first_mut().filter(|_| self.redirection.changes_search_path()) {
            let redirection = self.redirection.clone();
            let environment = self.secrets.environment();
            let given = std::mem::take(name);
            *name = blocking::run(move || redirection.keep_reachable(&environment, given)).await;
        }
    }

    /// Starts a program in the session's sandbox, if it has one.
    pub async fn start(&self, mut program: Program) -> std::result::Result<Lineage, SpawnError> {
        let Some(sandbox) = &self.sandbox else { return self.start_unconfined(program).await };
        self.keep_reachable(&mut program).await;
        sandbox.start(program, self).await
    }

    /// Starts a program outside any sandbox. This is for one that the user chose, configured or was asked about.
    pub async fn start_unconfined(&self, mut program: Program) -> std::result::Result<Lineage, SpawnError> {
        self.keep_reachable(&mut program).await;
        let Some(budget) = &self.budget else { return self.spawn(program).await };
        let (cgroup, _kept) = budget.enter().await.map_err(|error| SpawnError::Exec {
            program: program.argv.first().map(|name| name.to_string_lossy().into_owned()).unwrap_or_default(),
            source: io::Error::other(format!("{}; {}", error.message, error.hint.unwrap_or_default())),
        })?;
        program.cgroup = Some(cgroup);
        let started = self.spawn(program).await;
        budget.watch();
        started
    }

    async fn spawn(&self, program: Program) -> std::result::Result<Lineage, SpawnError> {
        let owner = self.reporter.session().to_string();
        let environment = self.redirection.apply(&self.secrets.environment());
        self.limits_checked.call_once(|| {
            if let Some(text) = environment.limits().later_notice() {
                self.reporter.post(Input::Notice { topic: "limits", text, to_model: false });
            }
        });

        let given_up = lock(&self.starts).clone();
        let mut has_waited = false;
        let on_shortage = || {
            has_waited = true;
            self.reporter.post(Input::Notice { topic: "limits", text: SHORTAGE_NOTICE.to_owned(), to_model: false });
            given_up.cancelled()
        };
        let tree = program.start(&self.supervisor, owner, &environment, on_shortage).await?;
        // The last try may have got through just behind the reap.
        if has_waited && given_up.is_cancelled() {
            self.stop(&tree).await;
        }
        Ok(tree)
    }

    /// Starts a program that only reads, with an owner of its own. So it may run while the session is at rest.
    pub async fn start_apart(&self, program: Program) -> std::result::Result<Lineage, SpawnError> {
        let owner = format!("{}-{:016x}", program.label, fastrand::u64(..));
        program.start(&self.supervisor, owner, &self.secrets.environment(), || async {}).await
    }

    /// Says whether a start may wait for a free process. If it may not, those that wait fail. A stop or a handover
    /// waits for the starts in progress, and no start may follow a proof.
    pub fn let_starts_wait(&self, may_wait: bool) {
        let mut starts = lock(&self.starts);
        if !may_wait {
            starts.cancel();
        } else if starts.is_cancelled() {
            *starts = CancellationToken::new();
        }
    }

    /// Tells the session of each limit that its processes have run into since it was last told.
    pub async fn report_breaches(&self) {
        if let Some(budget) = &self.budget {
            budget.report().await;
        }
    }

    /// Returns the session's sandbox, if its profile has one.
    pub fn sandbox(&self) -> Option<&Arc<SessionSandbox>> {
        self.sandbox.as_ref()
    }

    /// Does what [`Self::report_breaches`] does, and says whether a process was killed for the limit on memory `since`.
    pub async fn has_run_out_of_memory(&self, since: Instant) -> bool {
        let Some(budget) = &self.budget else { return false };
        matches!(budget.breach_within(since.elapsed()).await, Some(Breach::Memory(_)))
    }

    /// Fails if the session's profile has a sandbox that this machine cannot enforce.
    pub async fn check_sandbox(&self) -> Result<()> {
        if let Some(sandbox) = &self.sandbox {
            sandbox.probed().await?;
        }
        Ok(())
    }

    /// Waits for bubblewrap's own first process, which exits a moment after the command and is no background job.
    pub async fn let_sandbox_close(&self, tree: &Control) {
        if self.sandbox.is_some() {
            let _ = tokio::time::timeout(SANDBOX_CLOSING_TIME, tree.emptied()).await;
        }
    }

    /// Stops one tree, and says whether it is proved gone. If it is not, the session is quarantined.
    pub async fn stop(&self, tree: &Control) -> bool {
        match tree.stop(STOP_GRACE).await {
            Ok(_) => true,
            Err(refused) => {
                self.reporter.post(Input::Unproved(refusal(refused)));
                false
            }
        }
    }

    pub fn has_processes(&self) -> bool {
        self.supervisor.has_lineages(self.reporter.session())
    }

    /// Returns what the keepers of an earlier daemon hold for the session.
    pub async fn collect(&self) -> Vec<Held> {
        self.supervisor.collect(self.reporter.session()).await
    }

    /// Takes over a lineage that an earlier daemon started, unless its keeper is gone.
    pub async fn adopt(&self, lineage: LineageId) -> Option<Lineage> {
        self.supervisor.adopt(lineage).await.ok()
    }

    /// Has a keeper hold its output and exit status until the result of `call` is journalled.
    pub fn acknowledge_when_journalled(&self, call: CallId, tree: Control) {
        lock(&self.unacknowledged).insert(call, tree);
    }

    /// Takes note that the result of `call` is in the journal, so that its keeper, if it has one, can be released.
    pub fn note_journalled(&self, call: CallId) {
        let tree = lock(&self.unacknowledged).remove(&call);
        lock(&self.releasable).extend(tree);
    }

    /// Lets go of the keepers whose results are journalled. This deletes their files.
    pub fn release_keepers(&self) {
        let trees = std::mem::take(&mut *lock(&self.releasable));
        for tree in trees {
            tree.acknowledge();
        }
    }
}
