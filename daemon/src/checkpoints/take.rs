//! Takes the checkpoints that a session's engine asks for.

use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Mutex, MutexGuard};
use std::time::{Duration, Instant};

use grinta_engine::Input;
use grinta_engine::event::Occasion;
use grinta_workspace::{Checkpoint, Claim, Scan, Store};

use super::blast::Radius;
use super::{Marks, Meter, Settings, SharedStore, Stores, upkeep};
use crate::reporter::Reporter;
use crate::secrets::Secrets;

/// A notice of skipped paths names this many.
const NAMED_SKIPS: usize = 3;
/// Once the user has told the turn to end, a checkpoint that has taken this long is abandoned.
const PATIENCE: Duration = Duration::from_secs(3);

/// A session's way to its workspace's store, and what it has been told.
pub struct Recorder {
    pub store: SharedStore,
    stores: Stores,
    pub(super) settings: Settings,
    secrets: Arc<Secrets>,
    pub(super) reporter: Reporter,
    told: Mutex<Told>,
    /// Whether the present turn has used the store.
    is_used: AtomicBool,
    is_hurried: AtomicBool,
}

#[derive(Default)]
pub(super) struct Told {
    pub radius: Radius,
    skips: Option<String>,
}

/// A checkpoint that the engine has asked for.
pub struct Wanted {
    pub occasion: Occasion,
    pub marks: Marks,
    /// These files are saved even if they are ignored.
    pub also: Vec<PathBuf>,
    /// Whether to walk the workspace, which finds the few changes that a watch cannot.
    pub is_thorough: bool,
}

impl Recorder {
    pub fn new(
        stores: &Stores,
        workspace: &Path,
        settings: Settings,
        secrets: Arc<Secrets>,
        reporter: Reporter,
    ) -> Self {
        Self {
            store: stores.of(workspace),
            stores: stores.clone(),
            settings,
            secrets,
            reporter,
            told: Mutex::default(),
            is_used: false.into(),
            is_hurried: false.into(),
        }
    }

    /// Keeps a long checkpoint from holding up the end of the present turn.
    pub fn hurry(&self) {
        self.is_hurried.store(true, Ordering::Relaxed);
    }

    pub(super) fn told(&self) -> MutexGuard<'_, Told> {
        crate::lock(&self.told)
    }

    /// Takes a checkpoint, and returns the input that tells the engine of it.
    pub async fn take(self: Arc<Self>, Wanted { occasion, marks, also, is_thorough }: Wanted) -> Input {
        let recorder = self.clone();
        let taken = self.store.with(move |store| {
            // Its own session completes a restore, unless that session can no longer be opened.
            if occasion == Occasion::TurnStart && store.pending_restore()?.is_some() {
                store.apply_restore(&|_, _| {})?;
                store.end_restore()?;
            }
            if is_thorough {
                store.unwatch();
                recorder.told().radius.measured = None;
            }
            let take = if occasion == Occasion::TurnEnd { Store::take } else { Store::take_watched };
            let checkpoint = recorder.save(marks, also.as_slice(), |claim, scan| take(store, claim, scan))?;
            recorder.tell_of_skips(&checkpoint);
            if let Some(warning) = recorder.measure_turn(store, marks, checkpoint.id)
                && occasion != Occasion::TurnEnd
            {
                recorder.reporter.post(Input::Notice { topic: "blast_radius", text: warning, to_model: true });
            }
            Ok(marks.snapshot(store, checkpoint.id))
        });
        Input::Checkpointed(taken.await.map_err(|error| self.secrets.mask(&error.to_string())))
    }

    /// However the turn ended, and even if it took no last checkpoint.
    pub fn rest(&self) {
        let Recorder { store, is_used, is_hurried, .. } = self;
        is_hurried.store(false, Ordering::Relaxed);
        if is_used.swap(false, Ordering::Relaxed) {
            tokio::spawn(upkeep::after_turn(self.stores.clone(), store.clone(), self.settings.retention()));
        }
    }

    pub(super) fn save<T>(&self, marks: Marks, also: &[PathBuf], take: impl FnOnce(Claim, Scan) -> T) -> T {
        self.is_used.store(true, Ordering::Relaxed);
        let settings = &self.settings;
        let (meter, began) = (Meter::new(&self.reporter, "taking a checkpoint"), Instant::now());
        let scan = Scan {
            limits: settings.limits(),
            also,
            progress: &|done, total| meter.report(done, total),
            is_abandoned: &|| self.is_hurried.load(Ordering::Relaxed) && began.elapsed() > PATIENCE,
        };
        take(settings.claim(self.reporter.session(), marks.latest.is_none()), scan)
    }

    fn tell_of_skips(&self, checkpoint: &Checkpoint) {
        let mut skips = checkpoint.skipped.iter().filter(|skipped| skipped.reason.is_surprising());
        let named: Vec<_> = skips.by_ref().take(NAMED_SKIPS).map(ToString::to_string).collect();
        let more = if skips.next().is_some() { " and more" } else { "" };
        let text = format!("Checkpoints do not hold {}{more}, so a rewind cannot bring that back.", named.join(", "));
        if !named.is_empty() && self.told().skips.replace(text.clone()).as_ref() != Some(&text) {
            self.reporter.post(Input::Notice { topic: "checkpoints", text: self.secrets.mask(&text), to_model: false });
        }
    }
}
