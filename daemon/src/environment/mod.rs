//! A session's environment, which comes from the client that created it.
//!
//! Secret values never reach the state directory. They live in memory and in the session's vault.

mod credentials;
mod limits;
mod python;
mod redirection;
mod servers;
mod vault;

use std::collections::{BTreeMap, BTreeSet};
use std::ffi::OsString;
use std::path::PathBuf;

use grinta_engine::ModelName;
use grinta_instruments::mcp::ServerConfig;
use grinta_models::{ProviderConfig, Providers};
use grinta_policy::{Masker, Secret, is_secret_variable, secrets_in_environment};
use nix::unistd::{User, geteuid};
use serde::{Deserialize, Serialize};

pub use self::credentials::Credentials;
pub use self::limits::CallerLimits;
pub use self::redirection::Redirection;
pub use self::servers::{CallerServers, as_variable};
pub use self::vault::{Shelf, Vault};
use crate::error::{Error, Result};
use crate::layout::Layout;

/// Linux would not start a program with more.
const ENVIRONMENT_BYTES: usize = 2 << 20;
const DEFAULT_PATH: &str = "/usr/local/bin:/usr/bin:/bin";
const DEFAULT_UMASK: u32 = 0o022;

/// These hold the path of the terminal that the client was started in.
const TERMINAL_VARIABLES: [&str; 4] = ["GPG_TTY", "SSH_TTY", "SUDO_TTY", "TTY"];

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

/// The variables and umask that a session's processes get, and the keys that its model needs.
#[derive(Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Environment {
    variables: BTreeMap<String, String>,
    /// The names of the secret variables whose values are missing, as after a reboot.
    #[serde(rename = "lacking")]
    lost: Vec<String>,
    /// The variables that hold the model's key, which tools do not get.
    withheld: BTreeSet<String>,
    /// The variables that configured providers take their keys from. They are secret whatever their names.
    provider_keys: BTreeSet<String>,
    /// Models' URLs that hold a password, by the masked form that the journal has.
    urls: BTreeMap<String, String>,
    /// The user's command lines that hold a secret, by the masked form that the journal has.
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    commands: BTreeMap<String, String>,
    /// The keys that `grinta auth` has stored, by provider.
    #[serde(skip)]
    stored: BTreeMap<String, String>,
    umask: u32,
    limits: CallerLimits,
    /// The MCP servers that a client has brought. A caller with `None` leaves a session's as they are.
    #[serde(skip_serializing_if = "Option::is_none")]
    servers: Option<CallerServers>,
}

impl Environment {
    /// Checks a client's variables, and adds `PATH`, `HOME` and the stored keys. This blocks on the disk.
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
        Ok(Self { variables, umask: umask.unwrap_or(DEFAULT_UMASK) & 0o777, ..Self::default() }.with_stored_keys())
    }

    /// Reads the stored keys again. A damaged file gives none here: it is reported when a session is created, and
    /// must not keep an old session from running.
    fn with_stored_keys(self) -> Self {
        Self { stored: Credentials::load(&self).map(|stored| stored.keys).unwrap_or_default(), ..self }
    }

    /// Returns what the model's client sees under `name`: a variable, or else the stored key that stands in for it.
    pub fn for_model(&self, name: &str) -> Option<String> {
        let stands_in =
            |provider: &str| grinta_models::key_variable(provider) == Some(name) && !self.has_key_variable(provider);
        let stored = || self.stored.iter().find(|(provider, _)| stands_in(provider)).map(|(_, key)| key.as_str());
        self.get(name).or_else(stored).map(str::to_owned)
    }

    /// Whether a variable holds a key for `provider`, which may also be given as `PROVIDER/MODEL`.
    pub fn has_key_variable(&self, provider: &str) -> bool {
        grinta_models::key_variables(provider).iter().any(|name| self.get(name).is_some())
    }

    /// Keeps the key of `model`'s provider from tools.
    pub fn withhold_key(&mut self, model: &ModelName, providers: &Providers) {
        self.withheld.extend(grinta_models::key_variables(model).iter().map(|&name| name.to_owned()));
        if let Some(provider) = providers.get(model.provider()) {
            self.withheld.extend(provider.secret_variables().map(str::to_owned));
        }
    }

    /// Treats the variables that `providers` take their keys from as secrets.
    pub fn note_provider_keys(&mut self, providers: &Providers) {
        self.provider_keys.extend(providers.values().flat_map(ProviderConfig::secret_variables).map(str::to_owned));
    }

    /// Returns `url` with its password masked, fit for the journal, and remembers the real one.
    pub fn conceal_url(&mut self, url: &str) -> String {
        let masked = Masker::default().mask(url).into_owned();
        if masked != url {
            self.urls.insert(masked.clone(), url.to_owned());
        }
        masked
    }

    /// Undoes [`Self::conceal_url`]. After a reboot only the `configured` URL can still tell the password.
    pub fn reveal_url<'a>(&'a self, url: &'a str, configured: Option<&'a str>) -> Result<&'a str> {
        let masker = Masker::default();
        let real = self.urls.get(url).map(String::as_str).or(configured.filter(|real| masker.mask(real) == url));
        real.or((!masker.holds_placeholder(url)).then_some(url)).ok_or_else(|| {
            Error::invalid(
                "the password in the model's URL did not outlive a reboot",
                "give the URL again with `grinta set`",
            )
        })
    }

    /// Returns a command line with its secrets masked, fit for the journal, and remembers the real one.
    pub fn conceal_command(&mut self, line: &str, masker: &Masker) -> String {
        let masked = masker.mask(line).into_owned();
        if grinta_policy::may_hold_placeholder(&masked) {
            self.commands.insert(masked.clone(), line.to_owned());
        }
        masked
    }

    /// Undoes [`Self::conceal_command`]. A line with no placeholder is returned as it is.
    pub fn reveal_command<'a>(&'a self, line: &'a str) -> Result<&'a str> {
        let real = self.commands.get(line).map(String::as_str);
        real.or((!grinta_policy::may_hold_placeholder(line)).then_some(line)).ok_or_else(|| {
            Error::invalid("the secret in its command line did not outlive a reboot", "pass secrets in variables")
        })
    }

    /// Returns the names of the secret variables that a reboot took, and that tools will miss.
    pub fn lost_to_tools(&self) -> Vec<&str> {
        self.lost.iter().filter(|name| !self.withheld.contains(*name)).map(String::as_str).collect()
    }

    /// Returns the names of all the secret variables that a reboot took, the model's key among them.
    pub fn lost(&self) -> &[String] {
        &self.lost
    }

    /// Returns a copy that no longer counts the variables with these `names` as lost.
    #[must_use]
    pub fn doing_without(&self, names: &[String]) -> Self {
        Self { lost: self.lost.iter().filter(|name| !names.contains(name)).cloned().collect(), ..self.clone() }
    }

    /// Returns a variable's value. An empty variable counts as unset.
    pub fn get(&self, name: &str) -> Option<&str> {
        self.variables.get(name).map(String::as_str).filter(|value| !value.is_empty())
    }

    /// Returns the path that a variable holds, unless it is relative. That would lead into a workspace.
    pub fn path_in(&self, name: &str) -> Option<PathBuf> {
        self.get(name).map(PathBuf::from).filter(|path| path.is_absolute())
    }

    /// Returns `PATH` without its relative entries, if it has any. They would find a workspace's files.
    pub fn absolute_path(&self) -> Option<(String, String)> {
        grinta_instruments::absolute_path(self.variables.get("PATH")?)
    }

    pub fn home(&self) -> Option<PathBuf> {
        self.get("HOME").map(PathBuf::from)
    }

    /// Returns the directory that holds the user's config, stored keys and trusted workspaces.
    pub fn config_directory(&self) -> Result<PathBuf> {
        let base = self.path_in("XDG_CONFIG_HOME").or_else(|| Some(self.home()?.join(".config")));
        let base = base.ok_or_else(|| Error::invalid("there is no home directory", "set HOME"))?;
        Ok(base.join("grinta"))
    }

    /// Returns the directory that holds the user's tokens for MCP servers.
    pub fn mcp_logins(&self) -> Result<PathBuf> {
        Ok(self.config_directory()?.join("mcp-logins"))
    }

    #[must_use]
    pub fn with_limits(self, limits: CallerLimits) -> Self {
        Self { limits, ..self }
    }

    #[must_use]
    pub fn with_servers(self, servers: Option<CallerServers>) -> Self {
        Self { servers, ..self }
    }

    /// Lists the MCP servers that a client has brought, each with its name.
    pub fn servers(&self) -> impl Iterator<Item = (&String, ServerConfig)> {
        self.servers.iter().flat_map(CallerServers::iter)
    }

    pub fn limits(&self) -> &CallerLimits {
        &self.limits
    }

    pub fn umask(&self) -> u32 {
        self.umask
    }

    /// Returns the values to mask: those of secret-looking variables, the providers' keys and the servers' credentials.
    pub fn secrets(&self) -> Vec<Secret> {
        let stored = self.stored.iter().map(|(provider, key)| Secret::new(format!("{provider}-key"), key));
        let provider_keys =
            self.provider_keys.iter().filter_map(|name| Some(Secret::new(name, self.get(name)?.trim())));
        let of_servers = self.servers.iter().flat_map(CallerServers::secrets);
        secrets_in_environment(&self.variables)
            .into_iter()
            .chain(stored)
            .chain(provider_keys)
            .chain(of_servers)
            .collect()
    }

    /// Returns the variables for a tool's process.
    ///
    /// None of them names the user's terminal, which a program such as pinentry would take over.
    pub fn tool_variables(&self) -> BTreeMap<String, String> {
        let mut variables = self.variables.clone();
        variables.retain(|name, _| !self.withheld.contains(name) && !TERMINAL_VARIABLES.contains(&name.as_str()));
        variables
    }

    /// Returns [`Self::tool_variables`] as a process is given them. Those in `extra` replace any of the same name.
    pub fn for_tools(&self, extra: &[(&str, &str)]) -> Vec<(OsString, OsString)> {
        let mut variables = self.tool_variables();
        variables.extend(extra.iter().map(|&(name, value)| (name.to_owned(), value.to_owned())));
        variables.into_iter().map(|(name, value)| (name.into(), value.into())).collect()
    }

    /// Returns a copy that is fit for the journal. It lacks every variable that has a secret-looking name, or in
    /// which `masker` finds a secret.
    pub fn without_secrets(&self, masker: &Masker) -> Self {
        let is_secret = |(name, value): &(String, String)| {
            !CONNECTION_VARIABLES.contains(&name.as_str())
                && (is_secret_variable(name, value)
                    || self.provider_keys.contains(name)
                    || masker.mask(value) != *value)
        };
        let (secret, variables): (BTreeMap<_, _>, _) = self.variables.clone().into_iter().partition(is_secret);
        Self {
            variables,
            lost: secret.into_keys().collect(),
            urls: BTreeMap::new(),
            commands: BTreeMap::new(),
            stored: BTreeMap::new(),
            servers: self.servers.as_ref().map(CallerServers::names_only),
            ..self.clone()
        }
    }

    /// Returns a copy that has taken the `caller`'s connection variables, keys and MCP servers, and any secret that
    /// was lost, or `None` if that changes nothing. This blocks on the disk.
    pub fn refreshed(&self, caller: &Self) -> Option<Self> {
        let keys = grinta_models::providers().flat_map(grinta_models::key_variables).copied();
        let mut new = self.clone().with_stored_keys();
        let names = CONNECTION_VARIABLES.into_iter().chain(keys).map(str::to_owned).chain(self.lost.clone());
        for name in names.chain(self.provider_keys.clone()) {
            new.variables.extend(caller.get(&name).map(|value| (name, value.to_owned())));
        }
        new.lost.retain(|name| !new.variables.contains_key(name));
        new.servers = caller.servers.clone().or(new.servers);
        (new != *self).then_some(new)
    }

    /// Like [`Self::refreshed`], and the variables with these `names` take the `source`'s values too.
    #[must_use]
    pub fn renewed(&self, names: &[String], source: &Self) -> Self {
        let stale = Self { lost: names.to_vec(), ..self.clone() };
        stale.refreshed(source).unwrap_or_else(|| self.clone())
    }

    /// Stores the whole environment in the vault of session `id`, for the next daemon.
    pub fn remember(&self, layout: &Layout, id: &str) {
        self.vault(layout, id).put(Shelf::Environment, self);
    }

    /// Returns the whole environment from the vault. `self` is the part that the journal has, and is all that
    /// is left after a reboot.
    pub fn recall(&self, layout: &Layout, id: &str) -> Self {
        self.vault(layout, id).get(Shelf::Environment).unwrap_or_else(|| self.clone()).with_stored_keys()
    }

    /// Deletes all that the vault holds for session `id`.
    pub fn forget(&self, layout: &Layout, id: &str) {
        self.vault(layout, id).clear();
    }
}

impl std::fmt::Debug for Environment {
    /// Shows the variables' names, and leaves their values out.
    fn fmt(&self, formatter: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        formatter.debug_list().entries(self.variables.keys()).finish()
    }
}
