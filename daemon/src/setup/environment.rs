//! A session's environment, which comes from the client that created it.
//!
//! Secret values never reach the state directory. They live in memory, and in a private directory on
//! tmpfs that outlives a crash of the daemon but not a reboot.

use std::collections::BTreeMap;
use std::ffi::OsString;
use std::fs::{self, DirBuilder};
use std::io;
use std::os::unix::fs::{DirBuilderExt, MetadataExt};
use std::path::PathBuf;

use grinta_policy::{Masker, is_secret_variable, secrets_in_environment};
use nix::unistd::{User, geteuid};
use serde::{Deserialize, Serialize};

use crate::error::{Error, Result};
use crate::layout::{Layout, workspace_folder};

/// Linux would not start a program with more.
const ENVIRONMENT_BYTES: usize = 2 << 20;
const DEFAULT_PATH: &str = "/usr/local/bin:/usr/bin:/bin";
const DEFAULT_UMASK: u32 = 0o022;
const VAULT_VERSION: u32 = 1;

/// These name things that belong to one login, and go stale with it.
const CONNECTION_VARIABLES: [&str; 8] = [
    "SSH_AUTH_SOCK",
    "SSH_AGENT_PID",
    "SSH_CONNECTION",
    "DISPLAY",
    "WAYLAND_DISPLAY",
    "XAUTHORITY",
    "DBUS_SESSION_BUS_ADDRESS",
    "KRB5CCNAME",
];

#[derive(Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Environment {
    variables: BTreeMap<String, String>,
    /// The secrets that it should have and does not.
    lacking: Vec<String>,
    umask: u32,
}

#[derive(Serialize, Deserialize)]
struct Vault {
    version: u32,
    environment: Environment,
}

impl Environment {
    pub fn new(mut variables: BTreeMap<String, String>, umask: Option<u32>) -> Result<Self> {
        let bytes: usize = variables.iter().map(|(name, value)| name.len() + value.len()).sum();
        if bytes > ENVIRONMENT_BYTES {
            let message = format!("the environment is {bytes} bytes, and the limit is {ENVIRONMENT_BYTES}");
            return Err(Error::invalid(message, "unset the large variables"));
        }
        let malformed =
            |(name, value): &(&String, &String)| name.is_empty() || name.contains(['=', '\0']) || value.contains('\0');
        if let Some((name, _)) = variables.iter().find(malformed) {
            return Err(Error::invalid(format!("{name:?} cannot be an environment variable"), "leave it out"));
        }
        variables.entry("PATH".to_owned()).or_insert_with(|| DEFAULT_PATH.to_owned());
        if !variables.contains_key("HOME")
            && let Ok(Some(user)) = User::from_uid(geteuid())
        {
            variables.insert("HOME".to_owned(), user.dir.to_string_lossy().into_owned());
        }
        Ok(Self { variables, lacking: Vec::new(), umask: umask.unwrap_or(DEFAULT_UMASK) & 0o777 })
    }

    /// An empty variable counts as unset.
    pub fn get(&self, name: &str) -> Option<&str> {
        self.variables.get(name).map(String::as_str).filter(|value| !value.is_empty())
    }

    pub fn home(&self) -> Option<PathBuf> {
        self.get("HOME").map(PathBuf::from)
    }

    pub fn umask(&self) -> u32 {
        self.umask
    }

    pub fn masker(&self) -> Masker {
        Masker::new(secrets_in_environment(&self.variables))
    }

    /// What a tool's process gets. `extra` wins.
    pub fn for_tools(&self, extra: &[(&str, &str)]) -> Vec<(OsString, OsString)> {
        let own = self.variables.iter().map(|(name, value)| (name.as_str(), value.as_str()));
        let merged: BTreeMap<_, _> = own.chain(extra.iter().copied()).collect();
        merged.into_iter().map(|(name, value)| (name.into(), value.into())).collect()
    }

    pub fn without_secrets(&self) -> Self {
        let (secret, variables): (BTreeMap<_, _>, _) =
            self.variables.clone().into_iter().partition(|(name, value)| is_secret_variable(name, value));
        Self { variables, lacking: secret.into_keys().collect(), umask: self.umask }
    }

    /// With the caller's connection variables and keys, and any secret that is lacking. `None` if
    /// that changes nothing.
    pub fn refreshed(&self, caller: &Self) -> Option<Self> {
        let keys = grinta_models::providers().filter_map(grinta_models::key_variable);
        let mut new = self.clone();
        let names = CONNECTION_VARIABLES.into_iter().chain(keys).map(str::to_owned).chain(self.lacking.clone());
        for name in names {
            new.variables.extend(caller.get(&name).map(|value| (name, value.to_owned())));
        }
        new.lacking.retain(|name| !new.variables.contains_key(name));
        (new != *self).then_some(new)
    }

    /// Keeps it for the next daemon. Without that, a crash costs what a reboot does, so it is no error.
    pub fn remember(&self, layout: &Layout, id: &str) {
        let vault = serde_json::to_vec(&Vault { version: VAULT_VERSION, environment: self.clone() });
        let written = self.vault(layout, id).and_then(|path| {
            let draft = path.with_extension("new");
            fs::write(&draft, vault?)?;
            fs::rename(draft, path)
        });
        if let Err(error) = written {
            tracing::warn!(session = id, %error, "the session's secrets will not outlive this daemon");
        }
    }

    /// The whole environment, given the part that is in the journal.
    pub fn recall(&self, layout: &Layout, id: &str) -> Self {
        let vault = self.vault(layout, id).and_then(fs::read).ok();
        let vault = vault.and_then(|bytes| serde_json::from_slice::<Vault>(&bytes).ok());
        vault.filter(|vault| vault.version == VAULT_VERSION).map_or_else(|| self.clone(), |vault| vault.environment)
    }

    pub fn forget(&self, layout: &Layout, id: &str) {
        let _ = self.vault(layout, id).and_then(fs::remove_file);
    }

    fn vault(&self, layout: &Layout, id: &str) -> io::Result<PathBuf> {
        let uid = geteuid().as_raw();
        let runtime = self.get("XDG_RUNTIME_DIR").map(PathBuf::from).filter(|path| path.is_absolute() && path.is_dir());
        let directory = runtime.unwrap_or_else(|| "/dev/shm".into()).join(format!("grinta-{uid}"));
        DirBuilder::new().recursive(true).mode(0o700).create(&directory)?;
        // Anyone can make a name in /dev/shm.
        let found = fs::symlink_metadata(&directory)?;
        if !found.is_dir() || found.uid() != uid || found.mode() & 0o077 != 0 {
            return Err(io::Error::other(format!("{} is not private to this user", directory.display())));
        }
        Ok(directory.join(format!("{}-{id}", workspace_folder(&layout.root().to_string_lossy()))))
    }
}

impl std::fmt::Debug for Environment {
    /// Leaves the values out.
    fn fmt(&self, formatter: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        formatter.debug_list().entries(self.variables.keys()).finish()
    }
}
