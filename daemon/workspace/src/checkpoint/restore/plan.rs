//! Works out what a restore would do, and what it could not.
//!
//! Invariant: each path that may differ from the target is either among the plan's changes, or at or beneath a path that
//! the plan names as left. The exceptions are Grinta's state directory, and git's objects.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::time::SystemTime;

use super::access::{self, OpenedUp};
use super::probe::Probe;
use super::withhold::{Sorted, Withholder};
use super::{Left, LeftReason};
use crate::checkpoint::changes::Comparison;
use crate::checkpoint::error::Result;
use crate::checkpoint::manifest::{Manifest, Node, SkipReason, is_skipped};
use crate::checkpoint::pack::RESERVED_DISK_BYTES;
use crate::checkpoint::scan::Exceptions;
use crate::checkpoint::take::{Order, Saving, Scanned};
use crate::checkpoint::{Change, Checkpoint, CheckpointId, Claim, Rank, Scan, Store};
use crate::directory::Directory;
use crate::git::{self, GIT, GitOperation, repository_of};
use crate::scope::split;

/// One plan looks at no more entries inside skipped directories. The directories that remain are reported as unknown.
const MAX_PROBED_ENTRIES: usize = 250_000;

/// The checkpoint that a restore leads to, and what its session knows of it.
#[derive(Clone, Copy)]
pub struct Target<'a> {
    /// The session that claims the checkpoint.
    pub owner: &'a str,
    /// The checkpoint's id.
    pub id: CheckpointId,
    /// When it was taken. What it skipped is reported if it has changed since.
    pub time: SystemTime,
    /// The checkpoints that the owner took after it, oldest first, the dropped ones included. An ignored file that a
    /// file tool has changed since goes back to the first version that they saved.
    pub later: &'a [CheckpointId],
    /// If it was taken before a rewind, that rewind's quarantine, which holds the files that there was no room to save.
    pub quarantine: Option<&'a Path>,
}

/// What a restore would do.
#[derive(Debug)]
pub struct Plan {
    /// The workspace as it is now.
    pub present: Checkpoint,
    /// The checkpoint that the restore leads to.
    pub target: Checkpoint,
    /// The changes that it makes, from the present to the target, sorted by path.
    pub changes: Vec<Change>,
    /// The known differences that it does not make. `left` says why.
    pub withheld: Vec<Change>,
    /// The paths that it leaves as they are, although they may differ from the target, sorted by path.
    pub left: Vec<Left>,
    /// The git commands that have stopped half way. A restore does not end them.
    pub git_operations: Vec<GitOperation>,
    /// The repositories in which something may have been staged since the target, each as in [`GitOperation`].
    pub staged: Vec<PathBuf>,
    pub(super) closed: Vec<Change>,
    pub(super) source: Option<PathBuf>,
}

/// A target, and what a scan must hold in order to be compared with it.
struct Goal<'a> {
    target: Target<'a>,
    /// The target's manifest, with the originals of the ignored files that were edited later.
    manifest: Manifest,
    /// The ignored files that either side holds.
    carried: Vec<PathBuf>,
    exceptions: Exceptions,
}

impl Goal<'_> {
    fn order<'a>(&'a self, claim: Option<Claim<'a>>, scan: Scan<'a>, saving: Saving) -> Order<'a> {
        Order { claim, scan, carried: &self.carried, exceptions: &self.exceptions, saving }
    }
}

impl Store {
    /// Compares the workspace with `target`. It writes nothing, so it works on a full disk. The present's id can be
    /// compared with others until the next plan.
    pub fn plan(&mut self, target: Target, scan: Scan) -> Result<Plan> {
        let mut goal = self.goal(target)?;
        let (present, comparison) = self.scan_towards(&mut goal, scan, Saving::Nothing, None)?;
        Ok(self.assemble(&self.open_root()?, &goal, present, comparison))
    }

    /// Checks that `quarantine` has room, takes a checkpoint of the present under `claim`, and plans the restore from
    /// there. If the disk has no room for the present's new files, the quarantine will be what keeps them.
    pub fn prepare_restore(&mut self, target: Target, claim: Claim, quarantine: &Path, scan: Scan) -> Result<Plan> {
        access::open_up_workspace(&self.root);
        let root = self.open_root()?;
        let mut opened = OpenedUp::new(&root);
        let mut goal = self.goal(target)?;

        let (_, foreseen) = self.scan_towards(&mut goal, scan, Saving::Nothing, Some(&mut opened))?;
        let copied_bytes = self.require_room_in_quarantine(&foreseen.changes, quarantine)?;
        self.pack.forget_sketch();

        let saving = Saving::Everything { reserved_bytes: RESERVED_DISK_BYTES + copied_bytes };
        let present = self.walk_as_room_allows(goal.order(Some(claim), scan, saving))?;
        let comparison = Comparison::between(&self.pack, &present.manifest, &goal.manifest)?;
        Ok(self.assemble(&root, &goal, present, comparison))
    }

    fn goal<'a>(&self, target: Target<'a>) -> Result<Goal<'a>> {
        let mut manifest = Manifest::load(&self.pack, target.id.0)?;
        let originals = self.ledger.accounts.get(target.owner).map(|account| &account.originals);
        for (path, node) in target.later.iter().filter_map(|id| originals?.get(id)).flatten() {
            if !manifest.extras.contains_key(path) && is_skipped(&manifest.in_tree(&self.pack, path.as_ref())?) {
                manifest.extras.insert(path.clone(), node.clone());
            }
        }

        let mut carried = self.carried_extras(target.owner);
        carried.extend(manifest.extras.keys().map(PathBuf::from));
        Ok(Goal { target, manifest, carried, exceptions: Exceptions::default() })
    }

    /// Scans until the present skips nothing that the target holds and that could be held. An ignore rule, a heavy
    /// directory or a `chmod` that came later must not hide it. Without `opened`, no permission is changed.
    fn scan_towards(
        &mut self,
        goal: &mut Goal,
        scan: Scan,
        saving: Saving,
        mut opened: Option<&mut OpenedUp>,
    ) -> Result<(Scanned, Comparison)> {
        loop {
            let present = self.walk(goal.order(None, scan, saving))?;
            let comparison = Comparison::between(&self.pack, &present.manifest, &goal.manifest)?;

            let mut sees_more = false;
            for Change { path, before, after } in &comparison.gaps {
                let Some(Node::Skipped(reason)) = before else { continue };
                if is_skipped(after) || after.is_none() && !self.may_come_from_rewind(&goal.target, path) {
                    continue;
                }
                if matches!(reason, SkipReason::Ignored | SkipReason::TooManyBytes | SkipReason::TooManyFiles) {
                    sees_more |= goal.exceptions.held.insert(path.clone());
                }
                if !goal.exceptions.permissions.contains_key(path)
                    && let Some(permissions) = opened.as_mut().and_then(|opened| opened.open(path))
                {
                    goal.exceptions.permissions.insert(path.clone(), permissions);
                    sees_more = true;
                }
            }
            if !sees_more {
                return Ok((present, comparison));
            }
        }
    }

    /// Whether `target` undoes a rewind that may have brought back `path`, which is skipped now. Only a checkpoint that
    /// was taken before a rewind holds what its own ignore rules or limits skip.
    fn may_come_from_rewind(&self, target: &Target, path: &Path) -> bool {
        let mut before_rewinds = self.ledger.of(target.owner).iter().filter(|held| held.rank == Rank::BeforeRewind);
        let holds_path = |id: CheckpointId| {
            let node = Manifest::load(&self.pack, id.0).and_then(|manifest| manifest.in_tree(&self.pack, path));
            node.is_ok_and(|node| node.is_some() && !is_skipped(&node))
        };
        before_rewinds.clone().any(|held| held.id == target.id) && before_rewinds.any(|held| holds_path(held.id))
    }

    fn assemble(&self, root: &Directory, goal: &Goal, present: Scanned, comparison: Comparison) -> Plan {
        let mut probe = Probe::new(root, &self.root, goal.target.time, MAX_PROBED_ENTRIES);
        let unseen = unseen(root, &mut probe, &present, &comparison.gaps);
        let withholder =
            Withholder { root, store: self, unseen: &unseen, skips: &present.skips, source: goal.target.quarantine };
        let Sorted { changes, closed, withheld, mut left } = withholder.sort(comparison);
        left.extend(unseen);
        left.extend(self.enclosing_git_state(&mut probe));
        left.sort_by(|a, b| a.path.cmp(&b.path));

        let repositories = present.skips.iter().filter(|(_, reason)| **reason == SkipReason::GitState);
        let nested = repositories.map(|(path, _)| split(path).0).filter(|path| !path.as_os_str().is_empty());
        let repositories: Vec<_> = [Path::new("")].into_iter().chain(nested).collect();
        Plan {
            git_operations: repositories.iter().filter_map(|path| git::operation(&self.root, path)).collect(),
            staged: repositories.into_iter().filter(|path| probe.has_staged(path)).map(Path::to_owned).collect(),
            present: present.into(),
            target: Checkpoint::new(goal.target.id, &goal.manifest),
            changes,
            withheld,
            left,
            closed,
            source: goal.target.quarantine.map(Path::to_owned),
        }
    }

    /// Names the `.git` of a repository that begins above the workspace, unless it is known to be unchanged.
    fn enclosing_git_state(&self, probe: &mut Probe) -> Option<Left> {
        let inside = self.root.strip_prefix(repository_of(&self.root)?).ok()?;
        inside.file_name()?;
        let reason = match probe.has_repository_changed(Path::new("")) {
            Some(false) => return None,
            Some(true) => LeftReason::Changed(SkipReason::GitState),
            None => LeftReason::Unknown(SkipReason::GitState),
        };
        Some(Left { path: inside.iter().map(|_| "..").chain([GIT]).collect(), reason })
    }
}

/// Names the paths that one side or both have skipped, unless they are known to be unchanged.
fn unseen(root: &Directory, probe: &mut Probe, present: &Scanned, gaps: &[Change]) -> Vec<Left> {
    let mut left = Vec::new();
    // What the present skips and the comparison does not mention, the target has skipped too.
    let mut skipped_by_target: BTreeMap<&Path, SkipReason> = (present.skips.iter())
        .filter(|(path, _)| !present.manifest.extras.contains_key(path.as_os_str()))
        .map(|(path, reason)| (path.as_path(), *reason))
        .collect();

    for Change { path, before, after } in gaps {
        skipped_by_target.remove(path.as_path());
        let reason = match (before, after) {
            (_, Some(Node::Skipped(reason))) => {
                skipped_by_target.insert(path, *reason);
                continue;
            }
            (Some(Node::Skipped(SkipReason::OwnState)), _) => continue,
            (Some(Node::Skipped(reason)), None) => LeftReason::New(*reason),
            (Some(Node::Skipped(SkipReason::Worktrees)), _) => LeftReason::Unknown(SkipReason::Worktrees),
            (Some(Node::Skipped(SkipReason::Unreadable)), _) if access::is_closed(root, path) => LeftReason::Closed,
            (Some(Node::Skipped(reason)), _) => LeftReason::Unsavable(*reason),
            _ => LeftReason::Obstructed,
        };
        left.push(Left { path: path.clone(), reason });
    }

    let mut outermost: Option<&Path> = None;
    for (path, reason) in skipped_by_target {
        if reason == SkipReason::OwnState || outermost.is_some_and(|outermost| path.starts_with(outermost)) {
            continue;
        }
        outermost = Some(path);
        match probe.has_changed(path) {
            Some(false) => {}
            Some(true) => left.push(Left { path: path.to_owned(), reason: LeftReason::Changed(reason) }),
            None => left.push(Left { path: path.to_owned(), reason: LeftReason::Unknown(reason) }),
        }
    }
    left
}
