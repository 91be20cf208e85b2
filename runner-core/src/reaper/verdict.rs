//! The two answers to "is it gone?".

use std::fmt;

use serde::{Deserialize, Serialize};

use crate::process::Stat;

/// A process, as a proof or a refusal names it. Arguments are left out: they may hold secrets.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Named {
    pub pid: u32,
    pub start_ticks: u64,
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
    RunnerAlive,
    JournalUnavailable,
    JournalUnreadable,
    ProcessTableUnreadable,
    ProcessesRemain,
    UnattributedOrphan,
}

impl Reason {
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

/// No proof. The records stay, so asking again later may give one.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("{}: {detail}", reason.as_str())]
pub struct Refusal {
    pub reason: Reason,
    /// The cause, in a sentence for the user.
    pub detail: String,
    pub signalled: Vec<Named>,
    pub remaining: Vec<Named>,
}

impl Refusal {
    pub(crate) fn new(reason: Reason, detail: impl Into<String>) -> Self {
        Self { reason, detail: detail.into(), signalled: Vec::new(), remaining: Vec::new() }
    }

    pub(crate) fn naming(reason: Reason, detail: &str, remaining: Vec<Named>) -> Self {
        let mut names: Vec<String> = remaining.iter().take(5).map(Named::to_string).collect();
        names.extend((remaining.len() > 5).then(|| format!("{} more", remaining.len() - 5)));
        let detail = match names.is_empty() {
            true => detail.to_owned(),
            false => format!("{detail}: {}", names.join(", ")),
        };
        Self { remaining, ..Self::new(reason, detail) }
    }

    pub(crate) fn blind(error: std::io::Error) -> Self {
        Self::new(Reason::ProcessTableUnreadable, format!("cannot read the process table: {error}"))
    }
}

pub type Verdict = Result<Proof, Refusal>;

/// A proof if every verdict is one; otherwise the gravest refusal, naming all the processes.
pub(crate) fn combine(verdicts: impl IntoIterator<Item = Verdict>) -> Verdict {
    let (mut signalled, mut remaining, mut refusals) = (Vec::new(), Vec::new(), Vec::new());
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
