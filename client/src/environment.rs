//! What the caller passes on to a session: its variables, its umask, its limits and its directory.
//!
//! With a [host](crate::remote), the caller is the login there, and nothing here is read from this machine.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use grinta_proto::v1::{Environment, Limits};

use crate::error::{Error, Result};
use crate::{platform, remote};

/// Returns the caller's environment. A variable that is not UTF-8 cannot cross the API, and is left out.
pub fn current() -> Environment {
    if let Some(host) = remote::host() {
        return host.greeting().environment.clone().unwrap_or_default();
    }
    let mut variables: BTreeMap<String, String> = std::env::vars_os()
        .filter_map(|(name, value)| Some((name.into_string().ok()?, value.into_string().ok()?)))
        .collect();

    // The daemon reads the config, and does not know this directory.
    if let Some(config) = variables.get_mut("GRINTA_CONFIG").filter(|path| !path.starts_with('~'))
        && let Ok(path) = std::path::absolute(&config)
    {
        *config = path.to_string_lossy().into_owned();
    }
    Environment { variables: variables.into_iter().collect(), umask: Some(platform::umask()) }
}

/// Returns what `nice`, `taskset` and `ulimit` have set for the caller.
pub fn limits() -> Option<Limits> {
    remote::host().map_or_else(platform::limits, |host| host.greeting().limits.clone())
}

/// Returns the caller's home directory.
pub fn home() -> Option<PathBuf> {
    remote::host().map_or_else(std::env::home_dir, remote::Host::home)
}

/// Returns the canonical path of `directory`, or of the working directory if none is given.
pub fn workspace(directory: Option<&Path>) -> Result<String> {
    if let Some(host) = remote::host() {
        return host.workspace(directory);
    }
    let directory = directory.unwrap_or(Path::new("."));
    let refuse = |cause: &dyn std::fmt::Display| {
        Error::usage(format!("cannot work in {}: {cause}", directory.display()))
            .hint("name an existing directory with `-C DIR`")
    };

    let path = directory.canonicalize().map_err(|error| refuse(&error))?;
    if !path.is_dir() {
        return Err(refuse(&"it is not a directory"));
    }
    path.into_os_string().into_string().map_err(|_| refuse(&"its path is not UTF-8").hint("rename it"))
}

/// Puts `home` in the place of a leading `~` that no shell has expanded.
pub fn expand_tilde(path: &Path, home: Option<PathBuf>) -> PathBuf {
    path.strip_prefix("~").ok().zip(home).map_or_else(|| path.to_owned(), |(rest, home)| home.join(rest))
}
