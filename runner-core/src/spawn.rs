//! What to start, and how starting and running can end.

use std::ffi::OsString;
use std::path::PathBuf;
use std::{fmt, io};

use serde::{Deserialize, Serialize};

/// A program to start under a keeper. Only `owner` and `label` reach the disk.
#[derive(Clone, Serialize, Deserialize)]
pub struct Spawn {
    /// Whose lineage this is. Lineages are collected, reaped and listed by owner.
    pub owner: String,
    /// How a later daemon will recognise it. Keep it short, and free of secrets.
    pub label: String,
    /// The first element is looked up on the `PATH` in `env`.
    pub argv: Vec<OsString>,
    /// The whole environment: nothing is inherited from the daemon.
    pub env: Vec<(OsString, OsString)>,
    #[serde(with = "any_path")]
    pub cwd: PathBuf,
    pub umask: u32,
    pub io: Io,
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
    /// A controlling terminal. The payload never waits for its reader.
    Pty { rows: u16, cols: u16 },
}

#[derive(Debug, thiserror::Error)]
pub enum SpawnError {
    #[error("`{program}` was not found; install it, or put it on PATH")]
    NotFound { program: String },
    #[error("cannot work in {}: {source}", path.display())]
    Directory { path: PathBuf, source: io::Error },
    #[error("cannot run `{program}`: {source}")]
    Exec { program: String, source: io::Error },
    /// Most often a full disk. Nothing was started.
    #[error("cannot record the command, so it was not started: {0}")]
    Unrecorded(io::Error),
    /// The payload may have run. Reaping its owner proves it gone.
    #[error("the command's keeper died as it started")]
    KeeperLost,
    #[error("cannot start a keeper: {0}")]
    Keeper(io::Error),
    #[error("the daemon is shutting down")]
    Closed,
}

/// How a lineage's root ended.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Exit {
    Code(i32),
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
