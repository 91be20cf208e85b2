//! Lists lineages' processes, with their use of the machine. For display: it proves nothing.

use std::collections::HashMap;
use std::time::Duration;

use sysinfo::{Pid, ProcessRefreshKind, ProcessesToUpdate, System, UpdateKind};

use super::Supervisor;
use crate::blocking;
use crate::journal::{LineageId, Record};
use crate::process::Stat;
use crate::reaper::{self, Named};
use crate::tree;

/// One process of a lineage.
#[derive(Clone, Debug, PartialEq)]
pub struct Member {
    /// Whose lineage it is in.
    pub owner: String,
    /// The lineage that it is in.
    pub lineage: LineageId,
    /// The label that the lineage was started with.
    pub label: String,
    /// Its pid, which may have gone to another process since.
    pub pid: u32,
    /// Its parent's pid.
    pub parent: u32,
    /// How many of its ancestors are members.
    pub depth: usize,
    /// It has lost its parent or left that parent's session, or is below one that has.
    pub escaped: bool,
    /// Its name as the kernel has it, with no control characters.
    pub name: String,
    /// Its command line as it shows it, secrets included.
    pub argv: Vec<String>,
    /// The percentage of one core that it used over a fifth of a second.
    pub cpu_percent: f32,
    /// Its resident memory.
    pub resident_bytes: u64,
    /// How long it has run, in whole seconds.
    pub age: Duration,
}

impl Supervisor {
    /// The processes of one owner or of all, oldest lineage first and each parent before its
    /// children. If there are any, measuring their CPU takes a fifth of a second.
    pub async fn members(&self, owner: Option<&str>) -> Vec<Member> {
        let mut records = self.0.records(owner);
        records.retain(|record| self.0.host.shares_pids_with(&record.host));
        records.sort_by_key(|record| (record.keeper.start_ticks, record.keeper.pid));
        let attached = self.0.attachments(owner);
        let roots: HashMap<_, _> = attached.iter().map(|one| (one.origin.id, one.root_pid())).collect();
        blocking(move || {
            let arranged = records.iter().flat_map(|record| {
                let root = roots.get(&record.id).copied().flatten();
                arrange(record, root.or(record.root.map(|root| root.pid)), &find(record))
            });
            measure(arranged.collect())
        })
        .await
    }
}

fn find(record: &Record) -> Vec<Stat> {
    tree::descendants(record.keeper).ok().flatten().unwrap_or_else(|| reaper::survey(record))
}

/// Puts a lineage's processes in the order of a tree, without their figures.
fn arrange(record: &Record, root: Option<u32>, found: &[Stat]) -> Vec<Member> {
    let by_pid: HashMap<u32, &Stat> = found.iter().map(|stat| (stat.identity.pid, stat)).collect();
    let mut children = HashMap::<Option<u32>, Vec<&Stat>>::new();
    for stat in found {
        children.entry(by_pid.contains_key(&stat.parent).then_some(stat.parent)).or_default().push(stat);
    }
    let mut newest_first = |parent| {
        let mut siblings = children.remove(&parent).unwrap_or_default();
        siblings.sort_by_key(|stat| std::cmp::Reverse((stat.identity.start_ticks, stat.identity.pid)));
        siblings.into_iter()
    };
    let mut pending: Vec<_> = newest_first(None).map(|stat| (stat, 0, Some(stat.identity.pid) != root)).collect();
    let mut members = Vec::new();
    while let Some((stat, depth, escaped)) = pending.pop() {
        let below = newest_first(Some(stat.identity.pid));
        pending.extend(below.map(|child| (child, depth + 1, escaped || child.session != stat.session)));
        members.push(Member {
            owner: record.owner.clone(),
            lineage: record.id,
            label: record.label.clone(),
            pid: stat.identity.pid,
            parent: stat.parent,
            depth,
            escaped,
            name: Named::of(stat).name,
            argv: Vec::new(),
            cpu_percent: 0.0,
            resident_bytes: 0,
            age: Duration::ZERO,
        });
    }
    members
}

/// Fills in the members' command lines and their use of the machine.
fn measure(mut members: Vec<Member>) -> Vec<Member> {
    if members.is_empty() {
        return members;
    }
    let Ok(mut system) = System::new() else { return members };
    let pids: Vec<Pid> = members.iter().map(|member| Pid::from_u32(member.pid)).collect();
    let figures = ProcessRefreshKind::nothing().without_tasks().with_cpu().with_memory().with_cmd(UpdateKind::Always);
    system.refresh_processes_specifics(ProcessesToUpdate::Some(&pids), true, figures);
    std::thread::sleep(sysinfo::MINIMUM_CPU_UPDATE_INTERVAL);
    system.refresh_processes_specifics(ProcessesToUpdate::Some(&pids), true, figures);
    for member in &mut members {
        let Some(process) = system.process(Pid::from_u32(member.pid)) else { continue };
        member.argv = process.cmd().iter().map(|word| word.to_string_lossy().into_owned()).collect();
        member.cpu_percent = process.cpu_usage();
        member.resident_bytes = process.memory();
        member.age = Duration::from_secs(process.run_time());
    }
    members
}
