//! Works out what a session's sandbox shows and lets through, from its config and the user's files. All of it blocks.

use std::io;
use std::path::{Path, PathBuf};

use grinta_instruments::SERVERS_DIRECTORY;
use grinta_policy::{HOME_CREDENTIALS, Profile};
use nix::unistd::{AccessFlags, access, geteuid};
use runner_core::{Confinement, WrapOptions};

use super::{SessionSandbox, homes, packages, registries};
use crate::config::{self, PROJECT_FILE};
use crate::error::{Error, Result};
use crate::gateway::{HostRule, Plan};

/// These are readable by root, who may well be the user in a container.
const SYSTEM_CREDENTIALS: [&str; 10] = [
    "/etc/shadow",
    "/etc/shadow-",
    "/etc/gshadow",
    "/etc/gshadow-",
    "/etc/ssl/private",
    "/etc/ssh/ssh_host_rsa_key",
    "/etc/ssh/ssh_host_ecdsa_key",
    "/etc/ssh/ssh_host_ed25519_key",
    "/etc/letsencrypt/archive",
    "/etc/letsencrypt/live",
];
/// These variables name sockets through which a command could act outside the sandbox, each with what precedes the path.
/// A socket that a container was given is in no list of the container's own.
const SOCKET_VARIABLES: [(&str, &str); 5] = [
    ("XDG_RUNTIME_DIR", ""),
    ("SSH_AUTH_SOCK", ""),
    ("DOCKER_HOST", "unix://"),
    ("CONTAINER_HOST", "unix://"),
    ("DBUS_SESSION_BUS_ADDRESS", "unix:path="),
];

impl SessionSandbox {
    pub(super) fn confinement(&self) -> Result<Confinement> {
        let scratch = self.parts.secrets.vault().scratch().map_err(|error| {
            Error::invalid(format!("the sandbox has no temporary directory: {error}"), "set TMPDIR to a writable one")
        })?;
        let environment = self.parts.secrets.environment();
        // MCP servers start here, and the cache may be in a directory that the sandbox replaces, such as `/tmp`.
        let servers = environment.get("XDG_CACHE_HOME").map(|cache| Path::new(cache).join(SERVERS_DIRECTORY));
        let shown = environment.home().into_iter().chain(servers.filter(|servers| servers.is_absolute()));
        Ok(Confinement {
            workspace: self.parts.workspace.clone(),
            temp: scratch,
            writable: self.in_workspace(&self.parts.config.sandbox.writable),
            read_only: shown.chain([self.parts.workspace.join(PROJECT_FILE)]).collect(),
            hidden: self.hidden_paths()?,
            network: self.shares_network(),
        })
    }

    /// Whether programs are on the machine's own network, and so need no gateway.
    pub(super) fn shares_network(&self) -> bool {
        self.parts.profile == Profile::SandboxedLocal && self.parts.config.hardened.allow_network
    }

    fn hidden_paths(&self) -> Result<Vec<PathBuf>> {
        let environment = self.parts.secrets.environment();
        let mut hidden = self.in_workspace(&self.parts.config.sandbox.hidden);
        hidden.extend(config::places(&self.parts.workspace, &environment, &self.parts.layout).private);
        hidden.extend([environment.config_directory()?, config::user_path(&environment)?]);
        let socket = |(name, prefix): &(&str, &str)| environment.get(name)?.strip_prefix(prefix)?.split(',').next();
        hidden.extend(SOCKET_VARIABLES.iter().filter_map(socket).map(PathBuf::from));

        if !self.parts.config.hardened.allow_sensitive_paths {
            if let Some(home) = environment.home() {
                hidden.extend(HOME_CREDENTIALS.iter().map(|path| home.join(path)));
            }
            hidden.extend(credentials_of_others());
            // Each mount slows every command, and most users can open none of these.
            hidden.extend(SYSTEM_CREDENTIALS.into_iter().filter(|path| may_open(path)).map(PathBuf::from));
        }
        Ok(hidden)
    }

    /// Resolves paths from the config, which are absolute or relative to the workspace.
    fn in_workspace(&self, paths: &[PathBuf]) -> Vec<PathBuf> {
        paths.iter().map(|path| self.parts.workspace.join(path)).collect()
    }

    /// Returns the hosts that the gateway lets through. `sandboxed_local` reaches only those that the user lists.
    pub(super) fn plan(&self, bubblewrap: PathBuf) -> Plan {
        let mut plan = Plan { bubblewrap, allowed: self.parts.config.sandbox.allow_hosts.clone(), ..Plan::default() };
        if self.parts.profile == Profile::Contained {
            plan.asks = true;
            plan.allowed.extend(registries::rules(&self.parts.secrets.environment()));
            plan.allowed.extend(HostRule::for_web(self.parts.footprint.hosts.iter().copied()));
            plan.allowed.extend(self.parts.footprint.urls.iter().filter_map(|url| HostRule::for_url(url)));
            plan.ignored.extend(HostRule::for_web(self.parts.footprint.chatter.iter().copied()));
        }
        plan
    }

    /// Adds the session's own directories, in place of those of the package managers and the agent.
    pub(super) fn add_private_directories(&self, options: &mut WrapOptions) -> io::Result<()> {
        let _alone = crate::lock(&self.shared.writing);
        let environment = self.parts.secrets.environment();
        let directory = self.directory();
        std::fs::create_dir_all(&directory)?;
        let shows_credentials = self.parts.config.hardened.allow_sensitive_paths;

        let opened = self.in_workspace(&self.parts.config.sandbox.writable);
        let is_opened = |real: &Path| {
            real == self.parts.workspace
                || opened.iter().any(|path| path.canonicalize().is_ok_and(|path| real.starts_with(path)))
        };
        let cargo = packages::cargo_home(&environment).and_then(|home| home.canonicalize().ok());
        if let Some(real) = cargo.filter(|real| real.is_dir() && !is_opened(real)) {
            options.substitutes.extend(packages::for_cargo(
                &directory,
                &real,
                &self.parts.workspace,
                shows_credentials,
            )?);
        }
        if let Some(home) = environment.home().filter(|_| !shows_credentials) {
            options.substitutes.extend(packages::for_npm(&directory, &home)?);
        }

        options.substitutes.extend(homes::for_agent(&directory, &self.parts.footprint.homes)?);
        let session = self.parts.layout.session(self.parts.reporter.session());
        options.read_only.extend(self.parts.footprint.session_files.iter().map(|name| session.join(name)));
        Ok(())
    }
}

/// Whether this user may read the file `path`, or list or enter that directory.
fn may_open(path: &str) -> bool {
    [AccessFlags::R_OK, AccessFlags::X_OK].into_iter().any(|right| access(path, right).is_ok())
}

/// Returns the credentials in every user's home if the daemon is root's, since root may be able to read them.
fn credentials_of_others() -> Vec<PathBuf> {
    if !geteuid().is_root() {
        return Vec::new();
    }
    let homes = std::fs::read_dir("/home").into_iter().flatten().flatten().map(|home| home.path());
    let credentials = |home: PathBuf| HOME_CREDENTIALS.iter().map(move |path| home.join(path));
    homes.chain(["/root".into()]).flat_map(credentials).filter(|path| path.exists()).collect()
}
