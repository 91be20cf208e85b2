//! Puts into words what a diff cannot show and what a rewind will not restore. Every text is masked.

use std::fmt::Display;
use std::path::Path;

use grinta_workspace::{Change, ChangeKind, GitOperation, Left, LeftReason, Plan};

use super::{Catalogue, Listed, Preview, Recorder};

/// One warning names this many paths, and counts the rest.
const NAMED_PER_WARNING: usize = 10;
/// This many paths are listed one by one, and the rest are counted.
const LISTED_PATHS: usize = 500;
/// This many paths that a rewind fails to restore get a line each.
const LISTED_FAILURES: usize = 100;

/// What must be said beside the changes of a diff or a rewind, for the whole to be true.
#[derive(Default)]
pub struct Caveats {
    /// The sentences for a person. They cover every path in `paths`, or count it.
    pub warnings: Vec<String>,
    /// The first of the paths that are not shown or not restored.
    pub paths: Vec<OmittedPath>,
    /// How many such paths there are, listed or not.
    pub total: u64,
}

/// A path that may differ from the checkpoint, and that a diff does not show or a rewind does not restore.
pub struct OmittedPath {
    pub path: String,
    /// The kind of reason, as a word for programs.
    pub reason: &'static str,
    /// The reason, for a person.
    pub detail: String,
}

impl Recorder {
    /// Says what a diff from `target` cannot show.
    pub fn diff_caveats(&self, catalogue: &Catalogue, target: &Listed, plan: &Plan) -> Caveats {
        let unseen: Vec<_> = plan.left.iter().filter(|left| left.reason.is_unseen()).collect();
        let mut warnings = Vec::from_iter(late_start(catalogue, target));
        warnings.extend(grouped(&unseen, "not shown"));

        let directories = notable_changes(&plan.changes).filter(|change| change.is_directory());
        let directories: Vec<_> = directories.map(|change| format!("{}/", change.path.display())).collect();
        if !directories.is_empty() {
            warnings.push(format!("an empty directory or a directory's mode differs: {}", name_some(&directories)));
        }
        self.caveats(warnings, &unseen)
    }

    /// Says what a rewind of the files to `target` leaves as it is. Its failures are not among the warnings.
    pub fn rewind_caveats(&self, catalogue: &Catalogue, target: &Listed, preview: &Preview) -> Caveats {
        let Preview { plan, refusal, .. } = preview;
        let left: Vec<_> = plan.left.iter().collect();
        let (closed, others): (Vec<_>, Vec<_>) = left.iter().partition(|left| left.reason == LeftReason::Closed);
        let expected: Vec<_> = others.into_iter().filter(|left: &&Left| !left.reason.is_failure()).collect();

        let mut warnings = Vec::from_iter(late_start(catalogue, target));
        warnings.extend(refusal.as_ref().map(|refusal| format!("the rewind will be refused: {refusal}")));
        warnings.extend(grouped(&expected, "left as it is"));
        warnings
            .extend(grouped(&closed, "not listed, though the rewind restores its permissions and all that differs"));
        warnings.extend(plan.git_operations.iter().map(unfinished));
        warnings.extend(plan.staged.iter().map(|repository| still_staged(repository)));
        if let (Some(then), Some(now)) = (&plan.target.git_head, &plan.present.git_head)
            && then != now
        {
            warnings.push(format!("git's HEAD has moved from {then} to {now}, and a rewind does not move it back"));
        }
        self.caveats(warnings, &left)
    }

    /// Names each path that the target holds and that a rewind cannot put back, with the next step.
    pub fn failures(&self, plan: &Plan) -> Vec<String> {
        let failures = plan.left.iter().filter(|left| left.reason.is_failure());
        let mut lines: Vec<_> = failures.clone().take(LISTED_FAILURES).map(failure).collect();
        let unlisted = failures.count() - lines.len();
        if unlisted > 0 {
            lines[LISTED_FAILURES - 1] = format!("{} more paths", unlisted + 1);
        }
        lines.iter().map(|line| self.secrets.mask(line)).collect()
    }

    fn caveats(&self, warnings: Vec<String>, omitted: &[&Left]) -> Caveats {
        let describe = |left: &&Left| OmittedPath {
            path: self.secrets.mask(&left.path.to_string_lossy()),
            reason: code(&left.reason),
            detail: self.secrets.mask(&left.reason.to_string()),
        };
        Caveats {
            warnings: warnings.iter().map(|warning| self.secrets.mask(warning)).collect(),
            paths: omitted.iter().take(LISTED_PATHS).map(describe).collect(),
            total: omitted.len() as u64,
        }
    }
}

/// Leaves out the directories that come or go with their content, which are not worth a line of their own.
pub fn notable_changes(changes: &[Change]) -> impl Iterator<Item = &Change> {
    let is_implied = |index: usize, change: &Change| {
        let has_content = changes.get(index + 1).is_some_and(|next| next.path.starts_with(&change.path));
        change.is_directory() && change.kind() != ChangeKind::Modified && has_content
    };
    changes.iter().enumerate().filter(move |&(index, change)| !is_implied(index, change)).map(|(_, change)| change)
}

fn late_start(catalogue: &Catalogue, target: &Listed) -> Option<String> {
    catalogue.late_start().filter(|_| target.event.number == 1)
}

/// Writes one warning for each kind of reason among `paths`. `consequence` is what happens to those paths.
fn grouped(paths: &[&Left], consequence: &str) -> Vec<String> {
    let mut groups: Vec<(&str, Vec<&Left>)> = Vec::new();
    for left in paths {
        let cause = cause(&left.reason);
        match groups.iter_mut().find(|(known, _)| *known == cause) {
            Some((_, members)) => members.push(left),
            None => groups.push((cause, vec![left])),
        }
    }
    groups.iter().map(|(cause, members)| format!("{cause}, so {consequence}: {}", name_some(members))).collect()
}

fn name_some(paths: &[impl Display]) -> String {
    let mut named: Vec<_> = paths.iter().take(NAMED_PER_WARNING).map(ToString::to_string).collect();
    if paths.len() > named.len() {
        named.push(format!("and {} more", paths.len() - named.len()));
    }
    named.join(", ")
}

fn cause(reason: &LeftReason) -> &'static str {
    match reason {
        LeftReason::Changed(_) => "changed or gone, and not in the checkpoint",
        LeftReason::Unknown(_) => "perhaps changed, and not in the checkpoint",
        LeftReason::New(_) => "made since, and not held by checkpoints",
        LeftReason::Companion(_) => "only valid together with something that cannot be restored",
        LeftReason::Unsavable(_) => "in the checkpoint, but not held as it is now",
        LeftReason::Closed => "unreadable now",
        LeftReason::Obstructed | LeftReason::ReadOnly | LeftReason::InUse(_) | LeftReason::CopyGone => "not restorable",
    }
}

fn code(reason: &LeftReason) -> &'static str {
    match reason {
        LeftReason::Changed(_) => "changed",
        LeftReason::Unknown(_) => "unknown",
        LeftReason::New(_) => "new",
        LeftReason::Companion(_) => "companion",
        LeftReason::Unsavable(_) => "unsavable",
        LeftReason::Closed => "closed",
        LeftReason::Obstructed => "obstructed",
        LeftReason::ReadOnly => "read_only",
        LeftReason::InUse(_) => "in_use",
        LeftReason::CopyGone => "copy_gone",
    }
}

fn failure(left: &Left) -> String {
    let step = match left.reason {
        LeftReason::InUse(_) => "end that process",
        LeftReason::ReadOnly => "make it writable",
        LeftReason::CopyGone => return left.to_string(),
        _ => "move it away",
    };
    format!("{left}; {step}, then rewind again")
}

fn unfinished(GitOperation { command, repository }: &GitOperation) -> String {
    let place = place(repository);
    let ending = if *command == "bisect" { "reset" } else { "--abort" };
    format!("git is in the middle of a {command}{place}, which a rewind does not end; `git {command} {ending}` does")
}

fn still_staged(repository: &Path) -> String {
    let place = place(repository);
    format!("what git has staged{place} stays staged, and may be the work that is undone; `git reset` unstages it")
}

fn place(repository: &Path) -> String {
    if repository.as_os_str().is_empty() { String::new() } else { format!(" in {}", repository.display()) }
}
