//! The sandbox of a `sandboxed_local` session. It is probed before the session exists, and again by a later daemon.

use std::ffi::OsString;
use std::path::{Path, PathBuf};
use std::time::Duration;

use grinta_policy::{HOME_CREDENTIALS, Profile};
use runner_core::{Confinement, Control, Sandbox, SpawnError};

use super::Context;
use crate::config::{self, PROJECT_FILE};
use crate::error::{Error, Result};

/// Readable by root, who may well be the user in a container.
const SYSTEM_CREDENTIALS: [&str; 3] = ["/etc/shadow", "/etc/gshadow", "/etc/ssl/private"];
/// What still runs this long after a sandboxed command has exited is a job.
const CLOSING_TIME: Duration = Duration::from_secs(1);

impl Context {
    /// The command line that runs `argv` as the profile demands.
    pub async fn confine(&self, argv: Vec<OsString>, cwd: &Path) -> std::result::Result<Vec<OsString>, SpawnError> {
        match self.sandbox().await {
            Ok(Some(sandbox)) => Ok(sandbox.wrap(argv, cwd)),
            Ok(None) => Ok(argv),
            Err(error) => Err(SpawnError::Exec { program: "bwrap".to_owned(), source: std::io::Error::other(error) }),
        }
    }

    /// Bubblewrap exits a moment before its own first process does, which must not be taken for a background job.
    pub async fn let_sandbox_close(&self, tree: &Control) {
        if self.profile == Profile::SandboxedLocal {
            let _ = tokio::time::timeout(CLOSING_TIME, tree.emptied()).await;
        }
    }

    /// `None` only for a profile that has no sandbox.
    pub(super) async fn sandbox(&self) -> Result<Option<&Sandbox>> {
        if self.profile != Profile::SandboxedLocal {
            return Ok(None);
        }
        let probe = async || {
            let environment = self.environment();
            let search_path = environment.get("PATH").unwrap_or_default();
            Sandbox::probe(self.confinement()?, search_path.as_ref()).await.map_err(|error| {
                let hint = format!("{}, or use `--profile hardened_local`, which has no sandbox", error.remedy());
                Error::invalid(format!("sandboxed_local cannot be enforced: {error}"), hint)
            })
        };
        self.sandbox.get_or_try_init(probe).await.map(Some)
    }

    fn confinement(&self) -> Result<Confinement> {
        let (environment, config) = (self.environment(), &self.setup.config);
        let resolved = |paths: &[PathBuf]| paths.iter().map(|path| self.workspace.join(path)).collect::<Vec<_>>();
        let mut hidden = resolved(&config.sandbox.hidden);
        hidden.extend(config::places(&self.workspace, &environment, &self.daemon.layout).private);
        hidden.extend([config::directory(&environment)?, config::user_path(&environment)?]);
        hidden
            .extend(["XDG_RUNTIME_DIR", "SSH_AUTH_SOCK"].iter().filter_map(|name| Some(environment.get(name)?.into())));
        if !config.hardened.allow_sensitive_paths {
            hidden
                .extend(environment.home().iter().flat_map(|home| HOME_CREDENTIALS.iter().map(|path| home.join(path))));
            hidden.extend(SYSTEM_CREDENTIALS.map(PathBuf::from));
        }
        let scratch = self.vault().scratch().map_err(|error| {
            Error::invalid(format!("the sandbox has no temporary directory: {error}"), "set TMPDIR to a writable one")
        })?;
        Ok(Confinement {
            workspace: self.workspace.clone(),
            temp: scratch,
            writable: resolved(&config.sandbox.writable),
            read_only: environment.home().into_iter().chain([self.workspace.join(PROJECT_FILE)]).collect(),
            hidden,
            network: config.hardened.allow_network,
        })
    }
}
