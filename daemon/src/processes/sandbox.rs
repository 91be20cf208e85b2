//! The sandbox of a `sandboxed_local` session. It is probed before the session exists, and again by a later daemon.

use std::ffi::OsString;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use grinta_policy::HOME_CREDENTIALS;
use runner_core::{Confinement, Sandbox};
use tokio::sync::OnceCell;

use crate::blocking;
use crate::config::{self, Config, PROJECT_FILE};
use crate::error::{Error, Result};
use crate::layout::Layout;
use crate::secrets::Secrets;

/// These are readable by root, who may well be the user in a container.
const SYSTEM_CREDENTIALS: [&str; 3] = ["/etc/shadow", "/etc/gshadow", "/etc/ssl/private"];
/// These variables name the login's sockets, through which a command could act outside the sandbox.
const SOCKET_VARIABLES: [&str; 2] = ["XDG_RUNTIME_DIR", "SSH_AUTH_SOCK"];

/// Confines a session's commands, once a probe has shown that this machine can.
pub struct SessionSandbox {
    workspace: PathBuf,
    config: Arc<Config>,
    layout: Layout,
    secrets: Arc<Secrets>,
    probed: OnceCell<Sandbox>,
}

impl SessionSandbox {
    pub fn new(workspace: &Path, config: Arc<Config>, layout: &Layout, secrets: Arc<Secrets>) -> Self {
        Self { workspace: workspace.to_owned(), config, layout: layout.clone(), secrets, probed: OnceCell::new() }
    }

    /// Returns the command line that runs `argv` confined, in `directory`.
    pub(super) async fn wrap(self: &Arc<Self>, argv: Vec<OsString>, directory: &Path) -> Result<Vec<OsString>> {
        let sandbox = self.probed().await?.clone();
        let directory = directory.to_owned();
        // The mounts depend on which paths exist.
        Ok(blocking::run(move || sandbox.wrap(argv, &directory)).await)
    }

    /// Returns the sandbox, after running an empty command in it if that has not been done yet.
    pub(super) async fn probed(self: &Arc<Self>) -> Result<&Sandbox> {
        let probe = async || {
            let this = self.clone();
            let confinement = blocking::run(move || this.confinement()).await?;

            let environment = self.secrets.environment();
            let search_path = environment.get("PATH").unwrap_or_default();
            Sandbox::probe(confinement, search_path.as_ref()).await.map_err(|error| {
                let hint = format!("{}, or use `--profile hardened_local`, which has no sandbox", error.remedy());
                Error::invalid(format!("sandboxed_local cannot be enforced: {error}"), hint)
            })
        };
        self.probed.get_or_try_init(probe).await
    }

    fn confinement(&self) -> Result<Confinement> {
        let scratch = self.secrets.vault().scratch().map_err(|error| {
            Error::invalid(format!("the sandbox has no temporary directory: {error}"), "set TMPDIR to a writable one")
        })?;
        let home = self.secrets.environment().home();
        Ok(Confinement {
            workspace: self.workspace.clone(),
            temp: scratch,
            writable: self.in_workspace(&self.config.sandbox.writable),
            read_only: home.into_iter().chain([self.workspace.join(PROJECT_FILE)]).collect(),
            hidden: self.hidden_paths()?,
            network: self.config.hardened.allow_network,
        })
    }

    fn hidden_paths(&self) -> Result<Vec<PathBuf>> {
        let environment = self.secrets.environment();
        let mut hidden = self.in_workspace(&self.config.sandbox.hidden);
        hidden.extend(config::places(&self.workspace, &environment, &self.layout).private);
        hidden.extend([environment.config_directory()?, config::user_path(&environment)?]);
        hidden.extend(SOCKET_VARIABLES.iter().filter_map(|name| environment.get(name)).map(PathBuf::from));

        if !self.config.hardened.allow_sensitive_paths {
            if let Some(home) = environment.home() {
                hidden.extend(HOME_CREDENTIALS.iter().map(|path| home.join(path)));
            }
            hidden.extend(SYSTEM_CREDENTIALS.map(PathBuf::from));
        }
        Ok(hidden)
    }

    /// Resolves paths from the config, which are absolute or relative to the workspace.
    fn in_workspace(&self, paths: &[PathBuf]) -> Vec<PathBuf> {
        paths.iter().map(|path| self.workspace.join(path)).collect()
    }
}
