//! What to start, and how starting and running can end.

use std::ffi::OsString;
use std::path::PathBuf;
use std::{fmt, io};

use serde::{Deserialize, Serialize};

use crate::{Cgroup, Limits};

/// A program to start under a keeper. Only `owner` and `label` reach the disk.
#[derive(Clone, Serialize, Deserialize)]
pub struct Spawn {
    /// Whose lineage this is. Lineages are collected, reaped and listed by owner.
    pub owner: String,
    /// The name by which a later daemon will recognise the lineage. Keep it short, and free of secrets.
    pub label: String,
    /// The program and its arguments. The program is looked up on the `PATH` in `env`.
    pub argv: Vec<OsString>,
    /// The whole environment: nothing is inherited from the daemon.
    pub env: Vec<(OsString, OsString)>,
    /// The directory to start in.
    #[serde(with = "any_path")]
    pub cwd: PathBuf,
    /// The permission bits that the program's new files do not get.
    pub umask: u32,
    /// What the program's standard streams are.
    pub io: Io,
}

/// What [`Supervisor::spawn_with`](crate::Supervisor::spawn_with) takes beside the [`Spawn`]. Begin with the default.
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct SpawnOptions {
    /// The limits that the program gets, as far as they can be granted.
    pub limits: Limits,
    /// The output is paced from its first byte, for a reader that is yet to come and call
    /// [`Control::allow_output`](crate::Control::allow_output). If none does within ten seconds, it runs free.
    pub paced: bool,
    /// The cgroup that the program starts in. Its keeper stays outside. If it cannot be entered, nothing is started.
    pub cgroup: Option<Cgroup>,
    /// How much likelier than the daemon and the keepers the program is to be killed when memory runs out: the kernel
    /// takes it to hold this many thousandths of all memory more than it does.
    pub oom_handicap: u16,
}

/// Serde's own form of a path refuses one that is not UTF-8.
mod any_path {
    use std::ffi::OsString;
    use std::path::{Path, PathBuf};

    use serde::{Deserialize, Deserializer, Serialize, Serializer};

    pub fn serialize<S: Serializer>(path: &Path, serializer: S) -> Result<S::Ok, S::Error> {
        path.as_os_str().serialize(serializer)
    }

    pub fn deserialize<'de, D: Deserializer<'de>>(deserializer: D) -> Result<PathBuf, D::Error> {
        OsString::deserialize(deserializer).map(PathBuf::from)
    }
}

/// What the payload's standard streams are.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Io {
    /// Null stdin, with stdout and stderr merged. The payload never waits for its reader.
    Output,
    /// Lossless stdin and stdout with back-pressure, and the tail of stderr.
    Protocol,
    /// A controlling terminal. The payload waits for its reader only if that asks to pace it.
    Pty {
        /// The terminal's height.
        rows: u16,
        /// The terminal's width.
        cols: u16,
    },
}

/// Why a program was not started.
#[derive(Debug, thiserror::Error)]
pub enum SpawnError {
    /// There is no such program.
    #[error("`{program}` was not found; install it, or put it on PATH")]
    NotFound {
        /// The name that was looked for.
        program: String,
    },
    /// The working directory cannot be entered.
    #[error("cannot work in {}: {source}", path.display())]
    Directory {
        /// The directory that was asked for.
        path: PathBuf,
        /// What the system said.
        source: io::Error,
    },
    /// The program cannot be run, or no process could be forked for it.
    #[error("cannot run `{program}`: {source}")]
    Exec {
        /// The program that was asked for.
        program: String,
        /// What the system said.
        source: io::Error,
    },
    /// The lineage record could not be written, most often on a full disk. Nothing was started.
    #[error("cannot record the command, so it was not started: {0}")]
    Unrecorded(io::Error),
    /// The keeper died before it answered. The payload may have run, and reaping its owner proves it gone.
    #[error("the command's keeper died as it started")]
    KeeperLost,
    /// No keeper could be started or set up. Nothing was started.
    #[error("cannot start a keeper: {0}")]
    Keeper(io::Error),
    /// The supervisor has been closed or detached.
    #[error("the daemon is shutting down")]
    Closed,
}

impl SpawnError {
    /// Whether the user or the cgroup has run out of processes. Nothing was started, and a later try may work.
    pub fn is_shortage(&self) -> bool {
        matches!(self, Self::Keeper(source) | Self::Exec { source, .. } if source.raw_os_error() == Some(libc::EAGAIN))
    }

    /// Whether files that the start needed may have changed under it, as when a sandbox could not mount them. The program
    /// has not run, and a try with a fresh command line may work.
    pub fn is_stale(&self) -> bool {
        matches!(self, Self::Exec { source, .. } if source.raw_os_error() == Some(libc::ESTALE))
    }
}

/// How a lineage's root ended.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Exit {
    /// It exited with this code.
    Code(i32),
    /// The signal of this number killed it.
    Signal(i32),
}

impl Exit {
    /// The status as a shell reports it: a signal is 128 plus its number.
    pub fn shell_code(self) -> i32 {
        match self {
            Self::Code(code) => code,
            Self::Signal(signal) => 128 + signal,
        }
    }
}

impl fmt::Display for Exit {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match *self {
            Self::Code(code) => write!(f, "exit code {code}"),
            Self::Signal(number) => match nix::sys::signal::Signal::try_from(number) {
                Ok(signal) => write!(f, "killed by {signal}"),
                Err(_) => write!(f, "killed by signal {number}"),
            },
        }
    }
}
