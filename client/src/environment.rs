//! What the caller passes on to a session: its variables, its umask and its directory.

use std::collections::BTreeMap;
use std::path::Path;

use grinta_proto::v1::Environment;

use crate::error::{Error, Result};
use crate::platform;

/// Returns the environment of this process. A variable that is not UTF-8 cannot cross the API, and is left out.
pub fn current() -> Environment {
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

/// Returns the canonical path of `directory`, or of the working directory if none is given.
pub fn workspace(directory: Option<&Path>) -> Result<String> {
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
