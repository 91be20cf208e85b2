//! After a reboot, puts back the files that a power cut tore.
//!
//! A checkpoint is synced and the files that it was read from are not, so the newest checkpoint may be the only whole
//! copy. Invariant: a path is changed only if its times rule out a change since the boot and its content shows a tear.
//! What was there goes to the quarantine, and every other difference is reported.

mod age;
mod list;
mod tear;
#[cfg(test)]
mod tests;

use std::ops::Range;
use std::path::{Path, PathBuf};
use std::time::SystemTime;

use self::age::{Age, Ages};
use self::list::RepairList;
pub use self::tear::Tear;
use self::tear::{History, Symptom};
use super::companions::Databases;
use super::error::{Result, StoreError};
use super::manifest::Manifest;
use super::tree::Tree;
use super::{Plan, Scan, Store, Target, companions};
use crate::scope::split;

/// What a repair must know of the session and of the machine.
pub struct Reboot<'a> {
    /// The session whose newest checkpoint the workspace is compared with.
    pub owner: &'a str,
    /// Says whether a time on a file may come from the present boot.
    pub is_since_boot: &'a dyn Fn(SystemTime) -> bool,
    /// When the session may have made writes that the cut caught, if it wrote after its newest checkpoint.
    pub last_writes: Option<Range<SystemTime>>,
    /// A file that keeps the list of repairs across a crash. The caller removes it once it has recorded the result.
    pub list: &'a Path,
    /// The directory for the torn copies.
    pub quarantine: &'a Path,
}

/// How the workspace differed from its newest checkpoint, and what was done about it.
#[derive(Debug, Default)]
pub struct Repair {
    /// The files and symlinks that differed, sorted by path.
    pub findings: Vec<Finding>,
    /// Where git's HEAD was at the checkpoint and where it is now, if it has moved.
    pub git_heads: Option<[String; 2]>,
}

/// One path that differed from the checkpoint.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Finding {
    /// The path, relative to the workspace.
    pub path: PathBuf,
    /// What it looked like, if that is something that a power cut does.
    pub tear: Option<Tear>,
    /// What was done with it.
    pub fate: Fate,
}

/// What a repair did with a path, and why.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Fate {
    /// It is again as the checkpoint has it.
    Repaired,
    /// It was left alone, since it may have been changed since the boot.
    ChangedSinceBoot,
    /// It was left alone, since it was changed after the checkpoint, perhaps on purpose and perhaps only in part.
    ChangedAfterCheckpoint,
    /// It is probably torn, but could not be put back, or not safely.
    NotRepaired,
}

impl Store {
    /// Returns when the newest checkpoint of `owner` was begun. It holds every write that had ended by then.
    pub fn newest_checkpoint_time(&self, owner: &str) -> Option<SystemTime> {
        self.ledger.of(owner).last().map(|held| held.time)
    }

    /// Fails if the newest checkpoint of `owner` has something, and the workspace has not one of its top-level names.
    /// That is likelier to be a bare mount point than a loss, and nothing must be written into one. `list` is as in
    /// [`Reboot`]: a repair that has begun may itself have emptied the workspace.
    pub fn require_occupied(&self, owner: &str, list: &Path) -> Result<()> {
        let Some(newest) = self.ledger.of(owner).last() else { return Ok(()) };
        let root = self.open_root()?;
        let top = Path::new("");
        let entries =
            Tree::load(&self.pack, Manifest::load(&self.pack, newest.id.0)?.tree, top)?.entries(&self.pack, top)?;
        let is_vacant = !entries.is_empty() && entries.iter().all(|(name, _)| matches!(root.stamp(name), Ok(None)));
        if is_vacant && RepairList::read(list, newest.id).is_none() {
            return Err(StoreError::Vacant(self.root.clone()));
        }
        Ok(())
    }

    /// Reads the whole workspace, and durably puts back what a power cut tore. After a crash or a second cut, the same
    /// call completes the same repairs and reports them all again.
    pub fn repair(&mut self, reboot: &Reboot, scan: Scan) -> Result<Repair> {
        let Some(newest) = self.ledger.of(reboot.owner).last().cloned() else { return Ok(Repair::default()) };
        self.require_occupied(reboot.owner, reboot.list)?;

        // A file that is full of NULs can have the very size and times that it had when it was whole.
        self.stamps.forget();
        let target = Target { owner: reboot.owner, id: newest.id, time: newest.time, later: &[], quarantine: None };
        let plan = self.plan(target, scan)?;

        let root = self.open_root()?;
        let ages = Ages::new(&root, newest.time, reboot);
        let history = History::read(self, &root, reboot.owner, &plan.changes);
        let begun = RepairList::read(reboot.list, newest.id);
        let mut list = begun.clone().unwrap_or_else(|| RepairList::new(newest.id));
        let mut databases = Databases::new(&self.root, &plan.changes);
        let mut findings = Vec::new();
        let mut repairs = Vec::new();

        for change in &plan.changes {
            let age = ages.of(&change.path);
            let symptom = history.examine(change)?;
            let tear = symptom.map(|symptom| symptom.tear);
            let is_torn = match &begun {
                None => symptom.is_some_and(|symptom| is_from_the_cut(symptom, age)),
                Some(begun) => begun.contains(&change.path) && is_still_torn(tear, age),
            };

            if let Some(tear) = tear.filter(|_| is_torn && !has_companions(&change.path, &mut databases)) {
                list.insert(change, tear);
                repairs.push(change.clone());
            } else if !change.is_directory() {
                findings.push(Finding { path: change.path.clone(), tear, fate: fate_if_left(age) });
            }
        }

        // What no restore could put back is only reported.
        let withheld = plan.withheld.iter().filter(|change| !change.is_directory()).map(|change| &change.path);
        let unrestorable = plan.left.iter().filter(|left| left.reason.is_failure()).map(|left| &left.path);
        for path in withheld.chain(unrestorable) {
            findings.push(Finding { path: path.clone(), tear: None, fate: fate_if_left(ages.of(path)) });
        }

        if !repairs.is_empty() {
            list.write(reboot.list)?;
            for (path, _) in self.apply_changes(&repairs, reboot.quarantine, scan.progress)?.failed {
                findings.push(Finding { tear: list.tear(&path), path, fate: Fate::NotRepaired });
            }
        }
        Ok(conclude(findings, &list, plan))
    }
}

/// Says whether a file is valid only together with others, as a database is with its log. Its own program recovers
/// it, and one member from a checkpoint could corrupt the rest.
fn has_companions(path: &Path, databases: &mut Databases) -> bool {
    let (parent, name) = split(path);
    let mut others = companions::family(name).into_iter().filter(|other| other != name);
    others.any(|other| databases.is_on_either_side(&parent.join(other))) || !databases.of(path).is_empty()
}

/// Decides whether nothing but the cut can reasonably have left a file like this.
fn is_from_the_cut(symptom: Symptom, age: Age) -> bool {
    match age {
        // The checkpoint saw something else in it later, and no change since has touched it.
        Age::BeforeCheckpoint => true,
        Age::WhileWriting => symptom.is_stark,
        Age::AfterCheckpoint => symptom.is_stark && symptom.tear == Tear::NulFilled,
        Age::SinceBoot => false,
    }
}

/// Decides for a path that an interrupted repair had chosen. That repair has changed the times of its directory, and may
/// have moved it aside.
fn is_still_torn(tear: Option<Tear>, age: Age) -> bool {
    tear == Some(Tear::Missing) || tear.is_some() && age != Age::SinceBoot
}

fn fate_if_left(age: Age) -> Fate {
    match age {
        Age::BeforeCheckpoint => Fate::NotRepaired,
        Age::WhileWriting | Age::AfterCheckpoint => Fate::ChangedAfterCheckpoint,
        Age::SinceBoot => Fate::ChangedSinceBoot,
    }
}

/// Joins what was left alone with what this repair, or an interrupted one before it, has put back.
fn conclude(mut findings: Vec<Finding>, list: &RepairList, plan: Plan) -> Repair {
    findings.extend(list.files().map(|(path, tear)| Finding { path, tear: Some(tear), fate: Fate::Repaired }));

    // The sort is stable, so a path that was listed and then left alone keeps that finding.
    findings.sort_by(|a, b| a.path.cmp(&b.path));
    findings.dedup_by(|later, earlier| later.path == earlier.path);

    let has_moved = plan.target.git_head.is_some() && plan.target.git_head != plan.present.git_head;
    let heads = [plan.target.git_head, plan.present.git_head];
    Repair { findings, git_heads: has_moved.then(|| heads.map(|head| head.unwrap_or_else(|| "nothing".to_owned()))) }
}
