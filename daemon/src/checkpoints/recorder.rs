//! Takes the checkpoints that a session's engine asks for, and keeps the store within the session's limits meanwhile.

use std::fmt::Display;
use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Mutex, MutexGuard};
use std::time::{Duration, Instant, SystemTime};

use grinta_engine::Input;
use grinta_engine::event::{Occasion, Snapshot};
use grinta_workspace::{Checkpoint, CheckpointId, Claim, Rank, Scan, Store, StoreError, Tally};

use super::blast::BlastRadius;
use super::{Baselines, Meter, SharedStore, Stores, reserve, upkeep};
use crate::config::CheckpointConfig;
use crate::reporter::Reporter;
use crate::secrets::Secrets;
use crate::{blocking, linux};

/// A notice of skipped paths names this many.
const NAMED_SKIPS: usize = 3;
/// Once the user has told the turn to end, a checkpoint that has taken this long is abandoned.
const PATIENCE: Duration = Duration::from_secs(3);

/// One session's access to the checkpoints of its workspace.
pub struct Recorder {
    pub store: SharedStore,
    stores: Stores,
    pub(super) config: CheckpointConfig,
    pub(super) secrets: Arc<Secrets>,
    pub(super) reporter: Reporter,
    warned: Mutex<Warned>,
    /// Whether the present turn has used the store.
    is_used: AtomicBool,
    /// Whether the user has told the present turn to end.
    is_hurried: AtomicBool,
    /// Whether the check after a reboot found a directory with none of the session's files, which is not worth saving.
    pub(super) is_vacant: AtomicBool,
}

/// What the session has been warned of, so that no warning is repeated.
#[derive(Default)]
pub(super) struct Warned {
    pub blast: BlastRadius,
    /// The text of the latest notice of skipped paths.
    skips: Option<String>,
}

/// A checkpoint that the engine has asked for.
pub struct Wanted {
    pub occasion: Occasion,
    pub baselines: Baselines,
    /// The files that a file tool is about to change. They are saved even if they are ignored.
    pub also: Vec<PathBuf>,
    /// Whether to walk the workspace, which finds the few changes that a watch cannot.
    pub is_thorough: bool,
}

impl Recorder {
    pub fn new(
        stores: &Stores,
        workspace: &Path,
        config: CheckpointConfig,
        secrets: Arc<Secrets>,
        reporter: Reporter,
    ) -> Self {
        Self {
            store: stores.of(workspace),
            stores: stores.clone(),
            config,
            secrets,
            reporter,
            warned: Mutex::default(),
            is_used: false.into(),
            is_hurried: false.into(),
            is_vacant: false.into(),
        }
    }

    /// Keeps a long checkpoint from holding up the end of the present turn.
    pub fn hurry(&self) {
        self.is_hurried.store(true, Ordering::Relaxed);
    }

    /// Takes a checkpoint, and returns the input that tells the engine of it.
    pub async fn take(self: Arc<Self>, wanted: Wanted) -> Input {
        let must_sync = wanted.occasion == Occasion::TurnEnd && wanted.baselines.may_write;
        let recorder = self.clone();
        let compared_with = match wanted.occasion {
            Occasion::TurnStart => self.last_rest(wanted.baselines).await,
            Occasion::TurnEnd => wanted.baselines.turn_start,
            Occasion::Before(_) | Occasion::BeforeCheck | Occasion::BeforeRewind => None,
        };
        let taken = self.store.with(move |store| recorder.take_in(store, wanted, compared_with)).await;
        // With no last checkpoint, nothing says which files the turn wrote.
        if must_sync && taken.is_err() {
            let workspace = self.store.workspace.clone();
            if let Err(error) = blocking::run(move || linux::sync_file_system(&workspace)).await {
                self.tell_of_failed_sync(&error);
            }
        }
        Input::Checkpointed(taken.map_err(|error| self.secrets.mask(&error.to_string())))
    }

    /// Saves the workspace as a call has left it, and returns what `look` finds in that checkpoint. The journal is not
    /// told of it. It holds what the next checkpoint would have, so that one needs no sync.
    pub(super) async fn after_call<T: Send + 'static>(
        self: &Arc<Self>,
        baselines: Baselines,
        look: impl FnOnce(&Self, &Store, CheckpointId) -> Option<T> + Send + 'static,
    ) -> Option<T> {
        let recorder = self.clone();
        let found = self.store.with(move |store| {
            let claim = recorder.claim(baselines, Rank::BetweenCalls);
            let now = recorder.scan_in_turn(&[], |scan| store.take_watched(claim, scan))?;
            Ok(look(&recorder, store, now.id))
        });
        found.await.ok()?
    }

    /// Frees what the turn needed, and applies retention. Call it however the turn ended.
    pub fn rest(&self) {
        self.is_hurried.store(false, Ordering::Relaxed);
        if self.is_used.swap(false, Ordering::Relaxed) {
            runner_core::task::spawn(upkeep::after_turn(self.stores.clone(), self.store.clone()));
        }
    }

    /// Takes the checkpoint, and returns its record, which names the files that differ from `compared_with`.
    fn take_in(
        &self,
        store: &mut Store,
        wanted: Wanted,
        compared_with: Option<CheckpointId>,
    ) -> Result<Snapshot, StoreError> {
        let Wanted { occasion, baselines, also, is_thorough } = wanted;
        if self.is_vacant.load(Ordering::Relaxed) {
            store.require_occupied(self.reporter.session(), &self.store.layout.reboot(self.reporter.session()))?;
            self.is_vacant.store(false, Ordering::Relaxed);
        }
        if occasion == Occasion::TurnStart {
            reserve::fill(&self.store.layout);
        }
        // Its own session completes a restore, unless that session can no longer be opened.
        if occasion == Occasion::TurnStart && store.pending_restore()?.is_some() {
            store.apply_restore(&|_, _| {})?;
            store.end_restore()?;
        }
        if is_thorough {
            store.unwatch();
            self.warned().blast.measured = None;
        }

        let is_turn_end = occasion == Occasion::TurnEnd;
        let claim = self.claim(baselines, rank(occasion));
        let take = if is_turn_end { Store::take } else { Store::take_watched };
        let checkpoint = self.scan_in_turn(&also, |scan| take(store, claim, scan))?;

        if is_turn_end && baselines.may_write {
            self.flush_turn(store, baselines, checkpoint.id);
        }
        self.store.omissions.update(&checkpoint.skipped);
        self.tell_of_skips(&checkpoint);
        let warning = self.measure_turn(store, baselines, checkpoint.id);
        if let Some(text) = warning.filter(|_| !is_turn_end) {
            self.reporter.post(Input::Notice { topic: "blast_radius", text, to_model: true });
        }
        let mut snapshot = baselines.snapshot(store, checkpoint.id);
        snapshot.files = self.changes_between(store, compared_with, checkpoint.id);
        if is_turn_end {
            let changes = baselines.turn_start.and_then(|start| store.changes(start, checkpoint.id).ok());
            snapshot.changed_in_turn = changes.map(|changes| Tally::of(&changes).changed);
        }

        // This is the one moment at which the newest claim, which retention spares, is the next one's baseline.
        if !is_turn_end && !self.is_hurried.load(Ordering::Relaxed) && store.is_due_for_pruning(claim.owner) {
            upkeep::log_pruning(store.prune(SystemTime::now()));
        }
        Ok(snapshot)
    }

    /// Makes the session's claim on a checkpoint that is begun now. The claim on its first never expires.
    pub(super) fn claim(&self, baselines: Baselines, rank: Rank) -> Claim<'_> {
        Claim {
            owner: self.reporter.session(),
            time: SystemTime::now(),
            lifetime: baselines.latest.map(|_| self.config.lifetime()),
            rank,
            turn_start: baselines.turn_start,
            retention: self.config.retention(),
        }
    }

    /// Gives `take` a scan that reports its progress, and that is abandoned if it holds up the end of the turn.
    pub(super) fn scan_in_turn<T>(&self, also: &[PathBuf], take: impl FnOnce(Scan) -> T) -> T {
        self.is_used.store(true, Ordering::Relaxed);
        let meter = Meter::new(&self.reporter, "taking a checkpoint");
        let began = Instant::now();
        take(Scan {
            limits: self.config.limits(),
            also,
            progress: &|done, total| meter.report(done, total),
            is_abandoned: &|| self.is_hurried.load(Ordering::Relaxed) && began.elapsed() > PATIENCE,
        })
    }

    pub(super) fn warned(&self) -> MutexGuard<'_, Warned> {
        crate::lock(&self.warned)
    }

    /// Makes the turn's files durable, or tells the user that they may not be.
    fn flush_turn(&self, store: &Store, baselines: Baselines, end: CheckpointId) {
        let began = baselines.turn_began.unwrap_or(SystemTime::UNIX_EPOCH);
        if let Err(error) = store.flush_workspace(baselines.turn_start, end, began) {
            self.tell_of_failed_sync(&error);
        }
    }

    fn tell_of_failed_sync(&self, error: &dyn Display) {
        let text = format!("This turn's files could not be synced, so a power cut may still lose them: {error}");
        self.reporter.post(Input::Notice { topic: "checkpoints", text: self.secrets.mask(&text), to_model: false });
    }

    /// Tells the user of the skipped paths that they could have thought were saved, unless they were told last time.
    fn tell_of_skips(&self, checkpoint: &Checkpoint) {
        let mut skips = checkpoint.skipped.iter().filter(|skipped| skipped.reason.is_surprising());
        let named: Vec<_> = skips.by_ref().take(NAMED_SKIPS).map(ToString::to_string).collect();
        if named.is_empty() {
            return;
        }

        let more = if skips.next().is_some() { " and more" } else { "" };
        let text = format!("Checkpoints do not hold {}{more}, so a rewind cannot bring that back.", named.join(", "));
        let previous = self.warned().skips.replace(text.clone());
        if previous.as_ref() != Some(&text) {
            self.reporter.post(Input::Notice { topic: "checkpoints", text: self.secrets.mask(&text), to_model: false });
        }
    }
}

fn rank(occasion: Occasion) -> Rank {
    match occasion {
        Occasion::TurnStart => Rank::TurnStart,
        Occasion::Before(_) | Occasion::BeforeCheck => Rank::BetweenCalls,
        Occasion::TurnEnd => Rank::TurnEnd,
        Occasion::BeforeRewind => Rank::BeforeRewind,
    }
}
