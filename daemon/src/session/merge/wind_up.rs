//! The end of a merge: settling what is half done, clearing the rest away, and journalling how it went.
//!
//! Invariant: whatever stops a merge, [`Run::wind_up`] goes by what the journal holds. So a failure, a cancellation and
//! a crash are all cleared up by the same code.

use grinta_engine::Input;
use grinta_engine::branch::{BranchEvent, Landing, MergeEnd, Merged, OpenMerge};
use runner_core::crash::{self, Merge};

use super::run::{Run, cancelled};
use super::{MergeOutcome, MergeReport, MergeUpdate};
use crate::error::{Error, Kind, Result};
use crate::merge::Repository;
use crate::task::DISK_RETRY;

/// A half-done landing is settled with this many tries, since one can be lost to a killed keeper.
const SETTLING_TRIES: usize = 3;

impl Run {
    /// Finishes or takes back a merge that an earlier daemon began.
    pub async fn recover(mut self) {
        let mut opened = self.open().await;
        while matches!(&opened, Err(error) if self.must_wait_for_disk(error)) {
            tokio::time::sleep(DISK_RETRY).await;
            opened = self.open().await;
        }
        let ended = match opened {
            Ok(repository) => {
                repository.remove_own_stale_locks().await;
                let cut_short = Error::new(Kind::WrongState, "it was cut short, and the base is as it was");
                self.wind_up(&repository, Err(cut_short)).await
            }
            Err(error) => Err(error),
        };
        self.end(ended);
    }

    /// Settles whatever is half done and clears the rest away. A landing that turns out to have happened replaces
    /// `ended`.
    pub async fn wind_up(&mut self, repository: &Repository, mut ended: Result<MergeReport>) -> Result<MergeReport> {
        let repository = repository.uncancelled();
        self.sweep().await?;
        if ended.is_err() && self.cancel.is_cancelled() && self.updates.is_some() {
            ended = Err(cancelled());
        }
        match self.stage.clone() {
            OpenMerge::Preparing => {}
            OpenMerge::Landing(landing) => match self.settle(&repository, &landing).await {
                Ok(true) => {
                    let base = landing.merged.base.clone();
                    ended = Ok(MergeReport { base, outcome: MergeOutcome::Merged(landing.merged), notices: vec![] });
                }
                Ok(false) => {}
                // It may be the shutdown that stopped git. The lock stays, and guards the checkout until the next daemon.
                Err(_) if self.is_shutting_down() => return Err(Error::shutting_down()),
                Err(error) => ended = Err(unsettled(&landing, &error)),
            },
            OpenMerge::HandingOver => {
                let undone = async { repository.guarded().await?.undo_half_handover(&mut self.notices).await }.await;
                if let Err(error) = undone {
                    self.notices.push(format!("the base may be merged into the worktree in part: {}", error.message));
                }
            }
        }
        self.stage = OpenMerge::Preparing;
        if let Err(error) = repository.clear_up().await {
            self.notices.push(error.to_string().replace("\nhint: ", "; "));
        }
        crash::merge(Merge::ClearedUp);
        ended
    }

    /// Finishes or takes back a landing. Giving up would leave the user's checkout half updated, so this outwaits a disk
    /// that refuses writes, with the index still locked.
    async fn settle(&mut self, repository: &Repository, landing: &Landing) -> Result<bool> {
        let mut tries = 1;
        let mut has_waited = false;
        loop {
            match repository.settle(landing, &mut self.notices).await {
                Err(error) if self.must_wait_for_disk(&error) => {
                    if !has_waited {
                        self.step(format!(
                            "waiting until this is mended: {}",
                            self.context.secrets.mask(&error.message)
                        ));
                    }
                    has_waited = true;
                    tokio::time::sleep(DISK_RETRY).await;
                }
                Err(_) if tries < SETTLING_TRIES && !self.is_shutting_down() => tries += 1,
                settled => return settled,
            }
            self.sweep().await?;
        }
    }

    fn must_wait_for_disk(&self, error: &Error) -> bool {
        let is_wanted = !self.cancel.is_cancelled() && !self.is_shutting_down();
        error.kind == Kind::Exhausted && matches!(self.stage, OpenMerge::Landing(_)) && is_wanted
    }

    /// Journals how the merge ended, and then tells whoever asked for it.
    pub fn end(self, mut ended: Result<MergeReport>) {
        let mask = |text: &str| self.context.secrets.mask(text);
        let end = match &mut ended {
            Ok(report) => match &mut report.outcome {
                MergeOutcome::Merged(merged) => Some(MergeEnd::Merged(merged.clone())),
                MergeOutcome::NothingToMerge(merged) => Some(MergeEnd::NothingToMerge(merged.clone())),
                MergeOutcome::Blocked(blocked) => {
                    blocked.message = mask(&blocked.message);
                    Some(MergeEnd::Blocked { obstacle: blocked.obstacle, message: blocked.message.clone() })
                }
            },
            // The merge stays open, for the next daemon to clear up.
            Err(error) if error.kind == Kind::ShuttingDown => None,
            Err(error) => {
                error.message = mask(&error.message);
                Some(MergeEnd::Failed { message: error.message.clone() })
            }
        };
        let notices: Vec<_> = self.notices.iter().map(|notice| mask(notice)).collect();
        if end.is_some() {
            self.release_base_lease();
        }

        let ended = match ended {
            Ok(report) => Ok(MergeReport { notices: notices.clone(), ..report }),
            // The client asks the next daemon again.
            Err(_) if self.is_shutting_down() => Err(Error::shutting_down()),
            Err(error) => {
                notices.iter().for_each(|notice| self.step(notice.clone()));
                Err(error)
            }
        };

        // The actor answers, since it may leave with this task as soon as the session is at rest.
        let updates = self.updates;
        self.context.call(Box::new(move |actor| {
            for text in notices {
                actor.tell(Input::Notice { topic: "merge", text, to_model: false });
            }
            if let Some(end) = end {
                actor.tell(Input::Branch(BranchEvent::MergeEnded(end)));
            }
            actor.merging = None;
            // If the disk refuses the end, it is written later, or the next daemon finds out the same.
            actor.after_commit.push(Box::new(move |_written| {
                if let Some(updates) = updates {
                    let _ = updates.send(MergeUpdate::Ended(ended));
                }
            }));
        }));
    }

    fn is_shutting_down(&self) -> bool {
        self.context.handle.shared.shutdown.has_begun()
    }
}

fn unsettled(landing: &Landing, error: &Error) -> Error {
    let Merged { base, commit, .. } = &landing.merged;
    let message = format!("moving {base} to {commit} could be neither finished nor taken back: {}", error.message);
    let place = landing.checkout.as_deref().unwrap_or("the repository");
    Error::new(Kind::WrongState, message).hint(format!("see how it stands with `git status` and `git log` in {place}"))
}
