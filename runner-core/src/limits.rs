//! The niceness, CPUs and resource limits that a program is started with.
//!
//! Invariant: a limit that cannot be granted never fails a start. The program gets the nearest that can, and
//! [`Limits::shortfalls`] says beforehand where that will differ.

use std::collections::BTreeMap;
use std::fmt;
use std::sync::Mutex;

use rustix::process::{Resource, Rlimit, getpriority_process, getrlimit, setpriority_process, setrlimit};
use rustix::thread::{CpuSet, sched_getaffinity, sched_setaffinity};
use serde::{Deserialize, Serialize};

use crate::locked;

/// The resources that can be limited, by their names in prlimit(1). `locks` is left out, because it holds the mark.
const RESOURCES: [(&str, Resource); 15] = [
    ("as", Resource::As),
    ("core", Resource::Core),
    ("cpu", Resource::Cpu),
    ("data", Resource::Data),
    ("fsize", Resource::Fsize),
    ("memlock", Resource::Memlock),
    ("msgqueue", Resource::Msgqueue),
    ("nice", Resource::Nice),
    ("nofile", Resource::Nofile),
    ("nproc", Resource::Nproc),
    ("rss", Resource::Rss),
    ("rtprio", Resource::Rtprio),
    ("rttime", Resource::Rttime),
    ("sigpending", Resource::Sigpending),
    ("stack", Resource::Stack),
];

/// What `nice`, `taskset` and `ulimit` set. Whatever is left out is as the supervisor's process had it.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
pub struct Limits {
    /// The niceness, from -20 to 19.
    pub niceness: Option<i32>,
    /// The numbers of the CPUs to run on.
    pub cpus: Vec<u32>,
    /// The resource limits, by their names in prlimit(1), such as `nofile`. Unknown names and `locks` are ignored.
    pub resources: BTreeMap<String, ResourceLimit>,
}

/// One resource's limits, in the kernel's unit for it. `None` means unlimited.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct ResourceLimit {
    /// The limit that is enforced.
    pub soft: Option<u64>,
    /// The most to which the program may raise the soft limit.
    pub hard: Option<u64>,
}

/// A setting in which programs will get less than was asked for.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Shortfall {
    /// What falls short, such as "niceness" or "nofile limit".
    pub setting: String,
    /// The value that was asked for.
    pub wanted: String,
    /// The value that programs get.
    pub granted: String,
}

impl fmt::Display for Shortfall {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} {} instead of {}", self.setting, self.granted, self.wanted)
    }
}

impl Limits {
    /// Whether [`Self::resources`] can hold a limit of this name.
    pub fn is_resource(name: &str) -> bool {
        RESOURCES.iter().any(|(known, _)| *known == name)
    }

    /// Lists what programs that this process starts cannot be given, as it has less itself and may not raise it.
    ///
    /// Privileges, cgroups and security modules all have a say, so each setting is tried, and then put back.
    pub fn shortfalls(&self) -> Vec<Shortfall> {
        // Another trial must not take a value that is being tried for this process's own.
        static TRIAL: Mutex<()> = Mutex::new(());
        let _trial = locked(&TRIAL);

        let prepared = self.prepare();
        let mut shortfalls = Vec::new();
        shortfalls.extend(prepared.niceness.and_then(niceness_shortfall));
        shortfalls.extend(prepared.cpus.as_ref().and_then(cpu_shortfall));
        shortfalls.extend(self.known_resources().filter_map(resource_shortfall));
        shortfalls
    }

    /// Reads this process's resource limits.
    pub(crate) fn own_resources() -> Self {
        let read = |(name, resource): (&str, Resource)| {
            let limit = getrlimit(resource);
            (name.to_owned(), ResourceLimit { soft: limit.current, hard: limit.maximum })
        };
        Self { resources: RESOURCES.map(read).into(), ..Self::default() }
    }

    /// Takes from `defaults` the resource limits that these leave out.
    pub(crate) fn or_resources_of(mut self, defaults: &Self) -> Self {
        for (name, limit) in &defaults.resources {
            if !self.resources.contains_key(name) {
                self.resources.insert(name.clone(), *limit);
            }
        }
        self
    }

    pub(crate) fn prepare(&self) -> PreparedLimits {
        let mut cpus = CpuSet::new();
        for cpu in self.cpus.iter().map(|&cpu| cpu as usize).filter(|&cpu| cpu < CpuSet::MAX_CPU) {
            cpus.set(cpu);
        }
        PreparedLimits {
            niceness: self.niceness,
            cpus: (cpus.count() > 0).then_some(cpus),
            resources: self.known_resources().map(|(_, resource, limit)| (resource, limit)).collect(),
        }
    }

    fn known_resources(&self) -> impl Iterator<Item = (&'static str, Resource, Rlimit)> {
        RESOURCES.into_iter().filter_map(|(name, resource)| {
            let limit = self.resources.get(name)?;
            Some((name, resource, Rlimit { current: limit.soft, maximum: limit.hard }))
        })
    }
}

/// [`Limits`] in the kernel's forms, so that a child that shares its parent's memory can apply them without allocating.
pub(crate) struct PreparedLimits {
    niceness: Option<i32>,
    cpus: Option<CpuSet>,
    resources: Vec<(Resource, Rlimit)>,
}

impl PreparedLimits {
    /// Gives the calling process, which must have one thread, as much of these limits as it can have.
    pub fn apply(&self) {
        // This comes first, since the resource limits may take away the right to it.
        if let Some(niceness) = self.niceness {
            let _ = setpriority_process(None, niceness);
        }
        if let Some(cpus) = &self.cpus {
            let _ = sched_setaffinity(None, cpus);
        }
        for &(resource, limit) in &self.resources {
            set_nearest(resource, limit);
        }
    }

    /// Applies only the limit on processes, to which the calling process's own forks are then held.
    pub fn apply_to_forks(&self) {
        if let Some(&(resource, limit)) = self.resources.iter().find(|(resource, _)| *resource == Resource::Nproc) {
            set_nearest(resource, limit);
        }
    }
}

fn set_nearest(resource: Resource, wanted: Rlimit) {
    if setrlimit(resource, wanted).is_err() {
        let maximum = lower(wanted.maximum, getrlimit(resource).maximum);
        let _ = setrlimit(resource, Rlimit { current: lower(wanted.current, maximum), maximum });
    }
}

/// Returns the lower of two limits, of which `None` is unlimited.
fn lower(a: Option<u64>, b: Option<u64>) -> Option<u64> {
    a.into_iter().chain(b).min()
}

/// Tries `wanted` on the calling thread. Only a lower niceness can be refused, and the way back never is.
fn niceness_shortfall(wanted: i32) -> Option<Shortfall> {
    let own = getpriority_process(None).ok().filter(|own| *own > wanted)?;
    if setpriority_process(None, wanted).is_ok() {
        let _ = setpriority_process(None, own);
        return None;
    }
    Some(Shortfall { setting: "niceness".to_owned(), wanted: wanted.to_string(), granted: own.to_string() })
}

/// Tries `wanted` on the calling thread. The kernel leaves out the CPUs that the cgroup does not allow.
fn cpu_shortfall(wanted: &CpuSet) -> Option<Shortfall> {
    let own = sched_getaffinity(None).ok().filter(|own| own != wanted)?;
    let _ = sched_setaffinity(None, wanted);
    let granted = sched_getaffinity(None);
    let _ = sched_setaffinity(None, &own);

    let granted = granted.ok().filter(|granted| granted != wanted)?;
    let list = |cpus: &CpuSet| {
        let numbers = (0..CpuSet::MAX_CPU).filter(|&cpu| cpus.is_set(cpu));
        numbers.map(|cpu| cpu.to_string()).collect::<Vec<_>>().join(",")
    };
    Some(Shortfall { setting: "CPUs".to_owned(), wanted: list(wanted), granted: list(&granted) })
}

/// Tries the hard limit of `wanted` on this process, if it is above its own. The soft limit in force stays as it is.
fn resource_shortfall((name, resource, wanted): (&str, Resource, Rlimit)) -> Option<Shortfall> {
    let own = getrlimit(resource);
    let is_within_own = |limit| lower(limit, own.maximum) == limit;
    if is_within_own(wanted.maximum) {
        return None;
    }
    if setrlimit(resource, Rlimit { maximum: wanted.maximum, ..own }).is_ok() {
        let _ = setrlimit(resource, own);
        return None;
    }

    let shortfall = |setting: String, wanted: Option<u64>| {
        let show = |limit: Option<u64>| limit.map_or_else(|| "unlimited".to_owned(), |limit| limit.to_string());
        Some(Shortfall { setting, wanted: show(wanted), granted: show(own.maximum) })
    };
    if is_within_own(wanted.current) {
        return shortfall(format!("hard {name} limit"), wanted.maximum);
    }
    shortfall(format!("{name} limit"), wanted.current)
}
