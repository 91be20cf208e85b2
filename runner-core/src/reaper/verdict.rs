//! The two answers to "is it gone?".

use std::fmt;

use serde::{Deserialize, Serialize};

use crate::process::Stat;

/// A process, as a proof or a refusal names it. Arguments are left out: they may hold secrets.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Named {
    /// The pid that it had.
    pub pid: u32,
    /// When it started, in hundredths of a second since the boot.
    pub start_ticks: u64,
    /// Its name as the kernel has it, with no control characters.
    pub name: String,
}

impl Named {
    pub(crate) fn of(stat: &Stat) -> Self {
        let name = stat.name.replace(char::is_control, "?");
        Self { pid: stat.identity.pid, start_ticks: stat.identity.start_ticks, name }
    }
}

impl fmt::Display for Named {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} (pid {})", self.name, self.pid)
    }
}

/// No process of the lineages in question is left. Only this crate can make one.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Proof {
    stopped: Vec<Named>,
}

impl Proof {
    pub(crate) fn new(stopped: Vec<Named>) -> Self {
        Self { stopped }
    }

    /// The processes that had to be signalled.
    pub fn stopped(&self) -> &[Named] {
        &self.stopped
    }
}

/// Why there is no proof. The first three are found before any signal is sent.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Reason {
    /// A daemon still holds the state directory.
    RunnerAlive,
    /// The lineage journal is missing, or may be incomplete.
    JournalUnavailable,
    /// A file of the lineage journal is damaged, or of a newer version.
    JournalUnreadable,
    /// The processes cannot be seen from here.
    ProcessTableUnreadable,
    /// Some members still run.
    ProcessesRemain,
    /// Some processes could be members or strangers, so they were not signalled.
    UnattributedOrphan,
}

impl Reason {
    /// The reason's name, as JSON has it.
    pub fn as_str(self) -> &'static str {
        match self {
            Self::RunnerAlive => "runner_alive",
            Self::JournalUnavailable => "journal_unavailable",
            Self::JournalUnreadable => "journal_unreadable",
            Self::ProcessTableUnreadable => "process_table_unreadable",
            Self::ProcessesRemain => "processes_remain",
            Self::UnattributedOrphan => "unattributed_orphan",
        }
    }
}

/// The answer when there is no proof. The records stay, so asking again later may give one.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("{}: {detail}", reason.as_str())]
pub struct Refusal {
    /// The kind of obstacle.
    pub reason: Reason,
    /// The cause, in a sentence for the user.
    pub detail: String,
    /// The processes that were signalled on the way.
    pub signalled: Vec<Named>,
    /// The processes that stand in the way of a proof.
    pub remaining: Vec<Named>,
}

impl Refusal {
    pub(crate) fn new(reason: Reason, detail: impl Into<String>) -> Self {
        Self { reason, detail: detail.into(), signalled: Vec::new(), remaining: Vec::new() }
    }

    /// Makes a refusal whose detail ends in the first few names of `remaining`.
    pub(crate) fn naming(reason: Reason, detail: &str, remaining: Vec<Named>) -> Self {
        let mut names: Vec<String> = remaining.iter().take(5).map(Named::to_string).collect();
        if remaining.len() > names.len() {
            names.push(format!("{} more", remaining.len() - names.len()));
        }
        let detail = if names.is_empty() { detail.to_owned() } else { format!("{detail}: {}", names.join(", ")) };
        Self { remaining, ..Self::new(reason, detail) }
    }

    /// Makes the refusal for a process table that cannot be read.
    pub(crate) fn blind(error: std::io::Error) -> Self {
        Self::new(Reason::ProcessTableUnreadable, format!("cannot read the process table: {error}"))
    }
}

/// The outcome of stopping one or more lineages.
pub type Verdict = Result<Proof, Refusal>;

/// A proof if every verdict is one; otherwise the gravest refusal, naming all the processes.
pub(crate) fn combine(verdicts: impl IntoIterator<Item = Verdict>) -> Verdict {
    let mut signalled = Vec::new();
    let mut remaining = Vec::new();
    let mut refusals = Vec::new();
    for verdict in verdicts {
        match verdict {
            Ok(proof) => signalled.extend(proof.stopped),
            Err(mut refusal) => {
                signalled.append(&mut refusal.signalled);
                remaining.append(&mut refusal.remaining);
                refusals.push(refusal);
            }
        }
    }
    for processes in [&mut signalled, &mut remaining] {
        processes.sort_by_key(|process| (process.start_ticks, process.pid));
        processes.dedup_by_key(|process| (process.start_ticks, process.pid));
    }
    match refusals.into_iter().min_by_key(|refusal| refusal.reason) {
        None => Ok(Proof::new(signalled)),
        Some(refusal) => Err(Refusal { signalled, remaining, ..refusal }),
    }
}
