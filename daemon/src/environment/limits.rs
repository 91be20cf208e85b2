//! The niceness, CPUs and resource limits of the client that created a session, which its commands get.
//!
//! Invariant: where the daemon cannot grant them, the user is told, and is told again if a later daemon grants less.

use std::ops::RangeInclusive;

use runner_core::Limits;
use serde::{Deserialize, Serialize};

use crate::error::{Error, Result};

const NICENESS: RangeInclusive<i32> = -20..=19;
/// A longer list of CPUs is refused. The C library's CPU sets hold no more.
const MOST_CPUS: usize = 1024;

/// What a session's caller had. For a caller that did not say, it is empty, and commands get the daemon's.
#[derive(Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct CallerLimits {
    wanted: Limits,
    /// What the daemon that created the session could not grant, in the words that the user was given.
    #[serde(skip_serializing_if = "Option::is_none")]
    shortfall: Option<String>,
}

impl CallerLimits {
    /// Checks a client's limits. Resources that only a newer client knows are left out.
    pub fn new(mut wanted: Limits) -> Result<Self> {
        wanted.resources.retain(|name, _| Limits::is_resource(name));
        let refuse = |problem: String| Err(Error::invalid(problem, "send the caller's own limits, or none"));
        if let Some(niceness) = wanted.niceness.filter(|niceness| !NICENESS.contains(niceness)) {
            return refuse(format!("the niceness is {niceness}, and must be from -20 to 19"));
        }
        if wanted.cpus.len() > MOST_CPUS || wanted.cpus.iter().any(|&cpu| cpu as usize >= MOST_CPUS) {
            return refuse(format!("there can be at most {MOST_CPUS} CPUs, numbered from 0"));
        }
        for (name, limit) in &wanted.resources {
            if limit.soft.unwrap_or(u64::MAX) > limit.hard.unwrap_or(u64::MAX) {
                return refuse(format!("the soft {name} limit is above the hard one"));
            }
        }
        Ok(Self { shortfall: shortfall(&wanted), wanted })
    }

    pub fn wanted(&self) -> &Limits {
        &self.wanted
    }

    /// Returns what to tell the user as the session is created, if its commands will get less than its caller had.
    pub fn first_notice(&self) -> Option<String> {
        self.shortfall.as_deref().map(notice)
    }

    /// Returns what to tell the user if this daemon falls short in another way than the one that created the session.
    pub fn later_notice(&self) -> Option<String> {
        shortfall(&self.wanted).filter(|now| self.shortfall.as_ref() != Some(now)).as_deref().map(notice)
    }
}

fn shortfall(wanted: &Limits) -> Option<String> {
    let shortfalls: Vec<String> = wanted.shortfalls().iter().map(ToString::to_string).collect();
    (!shortfalls.is_empty()).then(|| shortfalls.join(", "))
}

fn notice(shortfall: &str) -> String {
    format!(
        "this session's commands get {shortfall}, since the daemon was started with less and may not raise it; \
         start the daemon from a shell like yours, as `grinta daemon restart` does unless a service runs it"
    )
}
