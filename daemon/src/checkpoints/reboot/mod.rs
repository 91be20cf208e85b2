//! Checks a session's workspace after a reboot: has the store repair it, and says what was found.
//!
//! Invariant: the check always ends in an input for the engine, which holds the session back until then.

mod report;
mod writes;

use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::sync::atomic::Ordering;

use grinta_engine::Input;
use grinta_engine::event::Problem;
use grinta_workspace::{Reboot, Repair, Scan, Store, StoreError};
use runner_core::boot::ThisBoot;
use runner_core::durable;

use self::report::Report;
pub use self::writes::Writes;
use super::{Meter, Recorder};
use crate::blocking;
use crate::error::{Error, Kind};

/// A report names this many paths or calls of each kind. If there are more, all of them go into a file.
const NAMED: usize = 20;

/// What the check needs of a session that a reboot has caught.
pub struct Caught {
    pub journal: PathBuf,
    /// The journal's last event when the session was opened.
    pub last_seq: u64,
    /// The number of its newest checkpoint, or 0 if it has none.
    pub checkpoint: u64,
    /// Whether a job, a plain command or a third-party agent was running, which writes with no call of Grinta's.
    pub had_free_writer: bool,
    /// The file for the list of repairs.
    pub list: PathBuf,
    /// The directory for the torn copies.
    pub quarantine: PathBuf,
}

impl Recorder {
    /// Repairs what a power cut tore, and returns the input that tells the engine of it.
    pub async fn check_after_reboot(self: Arc<Self>, caught: Caught) -> Input {
        let id = self.reporter.session().clone();
        let checkpoint = caught.checkpoint;
        let problem = |message: &str, hint| Problem { message: self.secrets.mask(message), hint: Some(hint) };

        let checked = self.clone().repair_and_report(caught).await;
        self.is_vacant.store(matches!(checked, Err(StoreError::Vacant(_))), Ordering::Relaxed);
        match checked {
            Err(error @ StoreError::Vacant(_)) => Input::WorkspaceMissing(self.vacancy(&error, checkpoint).into()),
            Ok((text, is_in_doubt)) => {
                let message = "the machine restarted as the turn was ending, and some of its writes may be lost";
                let hint = format!("see which with `grinta events {id}`; `grinta retry {id}` has the model check them");
                let report = text.map(|text| self.secrets.mask(&text));
                Input::WorkspaceChecked { report, doubt: is_in_doubt.then(|| problem(message, hint)), failure: None }
            }
            Err(error) => {
                let message =
                    format!("the machine restarted, and the workspace could not be checked for torn files: {error}");
                let hint =
                    format!("compare it with `grinta diff {id} {checkpoint}`, then go on with `grinta retry {id}`");
                let report =
                    Some(self.secrets.mask(&format!("Files may have lost their latest writes, since {message}.")));
                Input::WorkspaceChecked { report, doubt: None, failure: Some(problem(&message, hint)) }
            }
        }
    }

    /// Fails if the workspace is a directory with none of the files of the checkpoint numbered `newest`.
    pub async fn require_occupied(self: &Arc<Self>, newest: u64) -> crate::error::Result<()> {
        let id = self.reporter.session().clone();
        let list = self.store.layout.reboot(&id);
        match self.store.with(move |store| store.require_occupied(&id, &list)).await {
            Err(error @ StoreError::Vacant(_)) => Err(self.vacancy(&error, newest)),
            // The check itself reports any other trouble.
            Ok(()) | Err(_) => Ok(()),
        }
    }

    fn vacancy(&self, error: &StoreError, newest: u64) -> Error {
        let id = self.reporter.session();
        Error::new(Kind::WrongState, self.secrets.mask(&format!("the machine restarted, and {error}"))).hint(format!(
            "mount it, then `grinta retry {id}`; if the files are really gone, `grinta rewind {id} {newest} --files` \
             brings them back"
        ))
    }

    /// Returns the report, if there is anything to say, and whether the workspace may still lack a write.
    async fn repair_and_report(self: Arc<Self>, caught: Caught) -> Result<(Option<String>, bool), StoreError> {
        let journal = caught.journal.clone();
        let heartbeat = self.store.layout.heartbeat(self.reporter.session());
        let read = blocking::run(move || Writes::read(&journal, caught.last_seq, &heartbeat)).await;
        let mut writes = read.map_err(|source| StoreError::Io { path: caught.journal.clone(), source })?;

        // Opening a store would create one.
        if caught.checkpoint == 0 {
            return Ok(blocking::run(move || describe(&Repair::default(), &writes, &caught.quarantine)).await);
        }
        let recorder = self.clone();
        let checked = self.store.with(move |store| {
            let repair = recorder.repair(store, &caught, &mut writes)?;
            Ok(describe(&repair, &writes, &caught.quarantine))
        });
        checked.await
    }

    fn repair(&self, store: &mut Store, caught: &Caught, writes: &mut Writes) -> Result<Repair, StoreError> {
        let owner = self.reporter.session();
        // The store takes a checkpoint after most calls too, which the journal does not name.
        if let Some(time) = store.newest_checkpoint_time(owner) {
            writes.note_checkpoint(time);
        }

        let boot = ThisBoot::read();
        let reboot = Reboot {
            owner,
            is_since_boot: &|time| boot.covers(time),
            last_writes: writes.last_writes(caught.had_free_writer),
            list: &caught.list,
            quarantine: &caught.quarantine,
        };
        let meter = Meter::new(&self.reporter, "checking the workspace after a reboot");
        let progress = |done, total| meter.report(done, total);
        store.repair(&reboot, Scan { limits: self.config.limits(), progress: &progress, ..Scan::default() })
    }
}

fn describe(repair: &Repair, writes: &Writes, quarantine: &Path) -> (Option<String>, bool) {
    let report = Report::new(repair, writes, quarantine.exists().then_some(quarantine));
    let mut text = report.text(NAMED);

    if let Some(text) = &mut text
        && let Some(whole) = report.text(usize::MAX).filter(|whole| whole != text)
    {
        let file = quarantine.with_added_extension("txt");
        let saved = file
            .parent()
            .map_or(Ok(()), std::fs::create_dir_all)
            .and_then(|()| durable::replace(&file, whole.as_bytes()));
        text.push_str(&match saved {
            Ok(()) => format!("\nAll of them are listed in {}.", file.display()),
            Err(error) => format!("\nThe whole list could not be written to {}: {error}.", file.display()),
        });
    }
    (text, report.is_in_doubt)
}
