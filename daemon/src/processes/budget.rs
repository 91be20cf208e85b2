//! The cgroup that holds all the processes of a session with limits, and the news of their running into those.
//!
//! Invariant: such a session starts no program outside that cgroup. It is made for the first program, goes once the
//! session's processes are proved gone, and is found again by the next daemon for as long as it is there.

use std::collections::HashSet;
use std::path::PathBuf;
use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

use grinta_engine::Input;
use grinta_engine::event::{Problem, RESOURCE_LIMIT_TOPIC};
use runner_core::{Breaches, Cgroup, CgroupError, Login, Supervisor};
use serde::{Deserialize, Serialize};
use tokio::sync::{RwLock, RwLockReadGuard};
use tokio_util::task::AbortOnDropHandle;

use super::program::TOOL_OOM_HANDICAP;
use crate::config::LimitsConfig;
use crate::environment::Environment;
use crate::error::{Error, Result};
use crate::layout::Layout;
use crate::reporter::Reporter;
use crate::secrets::Secrets;
use crate::{blocking, lock};

/// The format of a [`Record`].
const VERSION: u32 = 1;
/// While the cgroup holds a process, it is looked at this often.
const WATCH_INTERVAL: Duration = Duration::from_millis(250);
/// A job that keeps running into a limit is told of no more often. The end of a call does not wait for this.
const NOTICE_INTERVAL: Duration = Duration::from_secs(60);

/// Holds one session's processes to its limits.
pub struct SessionBudget {
    limits: LimitsConfig,
    supervisor: Supervisor,
    secrets: Arc<Secrets>,
    reporter: Reporter,
    /// The file that holds the [`Record`].
    record: PathBuf,
    /// Each start holds this for reading, so that the cgroup is not removed before its program is in it.
    starts: RwLock<()>,
    /// This is held across reads of the kernel's files, so only blocking threads take it.
    state: Mutex<State>,
    watcher: Mutex<Option<AbortOnDropHandle<()>>>,
}

#[derive(Default)]
struct State {
    cgroup: Option<Cgroup>,
    /// The kernel's counts as the session last heard of them.
    told: Breaches,
    told_at: Option<Instant>,
    /// The kernel's counts at the last look.
    seen: Breaches,
    last_kill: Option<Instant>,
    last_refusal: Option<Instant>,
    /// The processes whose place with the OOM killer is settled, once a third-party agent has started.
    ranked: Option<HashSet<u32>>,
}

/// What the next daemon needs. It is not synced, since no cgroup outlives a boot.
#[derive(Serialize, Deserialize)]
struct Record {
    version: u32,
    cgroup: PathBuf,
    told: Breaches,
}

/// A limit that the session's processes have run into.
pub enum Breach {
    /// A process was killed.
    Memory(Problem),
    /// A process or thread could not be started.
    Processes(Problem),
}

/// Returns a cgroup in which a session of the client that has this `environment` could be given these `limits`.
pub async fn delegated_cgroup(
    supervisor: &Supervisor,
    limits: &LimitsConfig,
    environment: &Environment,
) -> std::result::Result<PathBuf, CgroupError> {
    let login = Login::new(environment.path_in("XDG_RUNTIME_DIR"), environment.get("PATH").unwrap_or_default());
    supervisor.delegated_cgroup(limits.budget(), login).await
}

/// Fails if there are `limits`, and this daemon cannot enforce them.
pub async fn require_enforceable(
    supervisor: &Supervisor,
    limits: &LimitsConfig,
    environment: &Environment,
) -> Result<()> {
    if !limits.budget().is_unlimited() {
        delegated_cgroup(supervisor, limits, environment).await.map_err(|error| unenforceable(limits, &error))?;
    }
    Ok(())
}

/// Makes the error for limits that were asked for and cannot be had.
pub fn unenforceable(limits: &LimitsConfig, error: &CgroupError) -> Error {
    let hint = format!("{}; or leave out --max-memory, --max-processes, --max-cpus and [limits]", error.remedy());
    Error::invalid(format!("the limits ({limits}) cannot be enforced: {error}"), hint)
}

impl SessionBudget {
    /// Returns `None` for a session with no limits.
    pub fn new(
        limits: LimitsConfig,
        supervisor: &Supervisor,
        layout: &Layout,
        secrets: &Arc<Secrets>,
        reporter: &Reporter,
    ) -> Option<Arc<Self>> {
        (!limits.budget().is_unlimited()).then(|| {
            Arc::new(Self {
                limits,
                supervisor: supervisor.clone(),
                secrets: secrets.clone(),
                reporter: reporter.clone(),
                record: layout.cgroup(reporter.session()),
                starts: RwLock::default(),
                state: Mutex::default(),
                watcher: Mutex::default(),
            })
        })
    }

    /// Returns the cgroup for a program, which stays for as long as the guard does. Call [`Self::watch`] afterwards.
    pub(super) async fn enter(self: &Arc<Self>) -> Result<(Cgroup, RwLockReadGuard<'_, ()>)> {
        let starting = self.starts.read().await;
        let refuse = |error| unenforceable(&self.limits, &error);
        let delegated = delegated_cgroup(&self.supervisor, &self.limits, &self.secrets.environment()).await;
        let delegated = delegated.map_err(refuse)?;

        let made = self.with_state(move |this, state| {
            let budget = this.limits.budget();
            this.recall(state);
            if let Some(cgroup) = &state.cgroup {
                return cgroup.enforce(&budget).map(|()| cgroup.clone());
            }
            let cgroup = Cgroup::create(&delegated, this.reporter.session(), &budget)?;
            *state = State { cgroup: Some(cgroup.clone()), ..State::default() };
            this.remember(state);
            Ok(cgroup)
        });
        Ok((made.await.map_err(refuse)?, starting))
    }

    /// Takes up the cgroup that an earlier daemon left, and tells what happened in it meanwhile.
    pub async fn resume(self: &Arc<Self>) {
        let has_processes = self.with_state(|this, state| {
            this.recall(state);
            this.look(state);
            this.tell(state);
            state.cgroup.as_ref().is_some_and(|cgroup| !cgroup.members().is_empty())
        });
        if !has_processes.await {
            return;
        }
        match self.enter().await {
            Ok(_) => self.watch(),
            Err(error) => {
                let text = format!("What is still running may have lost its limits, since {error}");
                self.reporter.post(Input::Notice { topic: RESOURCE_LIMIT_TOPIC, text, to_model: false });
            }
        }
    }

    /// Watches the cgroup until it is empty, so that the session hears of a breach that ends no call.
    pub(super) fn watch(self: &Arc<Self>) {
        let budget = Arc::downgrade(self);
        let watcher = runner_core::task::spawn(async move {
            loop {
                tokio::time::sleep(WATCH_INTERVAL).await;
                let Some(budget) = budget.upgrade() else { return };
                if !budget.with_state(Self::watch_once).await {
                    return;
                }
            }
        });
        *lock(&self.watcher) = Some(AbortOnDropHandle::new(watcher));
    }

    /// Looks at the cgroup once, and returns whether it still holds a process.
    fn watch_once(&self, state: &mut State) -> bool {
        let members: HashSet<u32> = state.cgroup.iter().flat_map(Cgroup::members).collect();
        let is_populated = !members.is_empty();
        self.look(state);
        if !is_populated || state.told_at.is_none_or(|at| at.elapsed() > NOTICE_INTERVAL) {
            self.tell(state);
        }
        if let Some(ranked) = &mut state.ranked {
            for pid in members.difference(ranked) {
                runner_core::raise_oom_handicap(*pid, TOOL_OOM_HANDICAP);
            }
            *ranked = members;
        }
        is_populated
    }

    /// Takes the present processes for a third-party agent's own, and makes each later one a likelier victim. An
    /// agent starts its commands itself, so they would otherwise be no likelier than it is.
    pub async fn spare_agent(self: &Arc<Self>) {
        self.with_state(|_, state| state.ranked = Some(state.cgroup.iter().flat_map(Cgroup::members).collect())).await;
    }

    /// Tells the session of any breach that it has not heard of.
    pub async fn report(self: &Arc<Self>) {
        self.with_state(|this, state| {
            this.look(state);
            this.tell(state);
        })
        .await;
    }

    /// Does what [`Self::report`] does, and returns the limit that was run into within the last `period`, if any.
    pub async fn breach_within(self: &Arc<Self>, period: Duration) -> Option<Breach> {
        self.report().await;
        let (last_kill, last_refusal) = self.with_state(|_, state| (state.last_kill, state.last_refusal)).await;
        let is_recent = |at: Option<Instant>| at.is_some_and(|at| at.elapsed() <= period);
        let problem = |limit: String, flag: &str| Problem {
            message: format!("the session reached its limit of {limit}"),
            hint: Some(format!("have it do less at once, or start it again with a higher {flag}")),
        };

        if let Some(memory) = self.limits.memory.filter(|_| is_recent(last_kill)) {
            return Some(Breach::Memory(problem(format!("{memory} of memory"), "--max-memory")));
        }
        let processes = self.limits.processes.filter(|_| is_recent(last_refusal))?;
        Some(Breach::Processes(problem(format!("{processes} processes and threads"), "--max-processes")))
    }

    /// Removes the cgroup, unless it holds a process or is about to.
    pub async fn release(self: &Arc<Self>) {
        let Ok(_no_start) = self.starts.try_write() else { return };
        self.with_state(|this, state| {
            this.recall(state);
            this.look(state);
            this.tell(state);
            if state.cgroup.as_ref().is_none_or(Cgroup::remove) {
                *state = State::default();
                let _ = std::fs::remove_file(&this.record);
            }
        })
        .await;
    }

    async fn with_state<T: Send + 'static>(
        self: &Arc<Self>,
        work: impl FnOnce(&Self, &mut State) -> T + Send + 'static,
    ) -> T {
        let this = self.clone();
        blocking::run(move || work(&this, &mut lock(&this.state))).await
    }

    /// Brings `state` up to date on which cgroup the session has: systemd may have removed it, or another daemon made it.
    fn recall(&self, state: &mut State) {
        let find = |path: &std::path::Path| Cgroup::find(path, self.reporter.session());
        if let Some(known) = &state.cgroup {
            state.cgroup = find(known.path());
        } else if let Ok(bytes) = std::fs::read(&self.record)
            && let Ok(Record { version: VERSION, cgroup, told }) = serde_json::from_slice(&bytes)
        {
            *state = State { cgroup: find(&cgroup), told, ..State::default() };
        }
    }

    /// Writes the [`Record`] for the next daemon.
    fn remember(&self, state: &State) {
        let Some(cgroup) = &state.cgroup else { return };
        let record = Record { version: VERSION, cgroup: cgroup.path().to_owned(), told: state.told };
        // Without it the limits still hold. The next daemon would give new programs a cgroup of their own.
        if let Err(error) =
            serde_json::to_vec(&record).map_err(Into::into).and_then(|bytes| std::fs::write(&self.record, bytes))
        {
            tracing::warn!(%error, "CGROUP_NOT_RECORDED");
        }
    }

    /// Reads the kernel's counts of kills and refusals, and notes when each last grew.
    fn look(&self, state: &mut State) {
        let Some(now) = state.cgroup.as_ref().map(Cgroup::breaches) else { return };
        if now.killed > state.seen.killed {
            state.last_kill = Some(Instant::now());
        }
        if now.refused > state.seen.refused {
            state.last_refusal = Some(Instant::now());
        }
        state.seen = now;
    }

    /// Tells the session of the kills and refusals that it has not heard of.
    fn tell(&self, state: &mut State) {
        if state.seen == state.told || state.cgroup.is_none() {
            return;
        }
        // The counts begin again after the limits were lifted for the restart of a service.
        let killed = state.seen.killed.saturating_sub(state.told.killed);
        let has_refused = state.seen.refused > state.told.refused;
        let memory = self.limits.memory.filter(|_| killed > 0).map(|limit| {
            let victims = if killed == 1 { "one process".to_owned() } else { format!("{killed} processes") };
            format!(
                "The session reached its memory limit of {limit}, so the kernel killed {victims} (SIGKILL, exit code \
                 137). All its commands share that limit: use less memory, or run less at once."
            )
        });
        let processes = self.limits.processes.filter(|_| has_refused).map(|limit| {
            format!(
                "The session reached its process limit of {limit}, so a process or thread could not be started \
                 (\"Resource temporarily unavailable\"). All its commands share that limit: run less at once."
            )
        });

        for text in memory.into_iter().chain(processes) {
            self.reporter.post(Input::Notice { topic: RESOURCE_LIMIT_TOPIC, text, to_model: true });
        }
        state.told = state.seen;
        state.told_at = Some(Instant::now());
        self.remember(state);
    }
}
