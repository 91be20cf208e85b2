//! Gives an instrument the session's environment, secrets and keepers.

use std::sync::Arc;

use grinta_engine::CallId;
use grinta_instruments::{Error, Host, Kind, Launch, Launched, Surroundings};
use grinta_policy::Masker;
use runner_core::{Io, Spawn};
use tracing::Instrument;

use super::helper;
use crate::registry::Live;
use crate::session::Context;
use crate::tools::Call;

/// A longer label is cut.
const LABEL_BYTES: usize = 120;

#[derive(Clone)]
pub struct SessionHost {
    pub context: Arc<Context>,
    /// The call on whose behalf it acts. A terminal or debug session becomes the job of that number.
    pub action: Option<CallId>,
}

impl SessionHost {
    pub fn of(call: &Call) -> Self {
        Self { context: call.context.clone(), action: Some(call.action) }
    }

    async fn start(self, launch: Launch) -> Result<Launched, Error> {
        let (context, environment) = (&self.context, self.context.environment());
        let _launching = context.instruments.launching.read().await;
        let (io, job) = match launch.kind {
            Kind::Terminal(size) => (Io::Pty { rows: size.rows, cols: size.columns }, self.action),
            Kind::Debugger => (Io::Protocol, self.action),
            Kind::Mcp | Kind::Lsp => (Io::Protocol, None),
        };
        let mut label = context.mask(&launch.label);
        label.truncate(label.floor_char_boundary(LABEL_BYTES));
        let extra: Vec<_> = launch.variables.iter().map(|(name, value)| (name.as_str(), value.as_str())).collect();
        let argv = launch.command.iter().map(Into::into).collect();
        let argv = match launch.kind {
            Kind::Debugger | Kind::Lsp => {
                context.confine(argv, &launch.directory).await.map_err(|error| Error::Failed(error.to_string()))?
            }
            // The user is asked about the one, and has configured the other.
            Kind::Terminal(_) | Kind::Mcp => argv,
        };
        let spawn = Spawn {
            owner: context.id().to_owned(),
            label,
            argv,
            env: environment.for_tools(&extra),
            cwd: launch.directory,
            umask: environment.umask(),
            io,
        };
        let tree = context.daemon.supervisor.spawn(spawn).await.map_err(|error| Error::Failed(error.to_string()))?;
        Ok(helper::adopt(context, tree, job))
    }
}

#[async_trait::async_trait]
impl Host for SessionHost {
    fn surroundings(&self) -> Surroundings {
        super::surroundings(&self.context.workspace, &self.context.environment())
    }

    fn masker(&self) -> Masker {
        self.context.masker()
    }

    fn progress(&self, line: &str) {
        self.context.live(Live::Progress(self.action), line);
    }

    fn http_client(&self, url: &str) -> Result<reqwest::Client, Error> {
        let environment = self.context.environment();
        let client = grinta_models::http_client(url, &|name| environment.get(name).map(str::to_owned));
        client.map_err(|error| Error::Failed(format!("{error}; {}", error.hint)))
    }

    /// In a task of its own: if the call is dropped half-way, the process still gets a handle, whose drop stops it.
    async fn launch(&self, launch: Launch) -> Result<Launched, Error> {
        let started = tokio::spawn(self.clone().start(launch).in_current_span()).await;
        started.map_err(|error| Error::Failed(error.to_string()))?
    }
}
