//! Gives an instrument the session's environment, secrets and keepers.

use std::sync::Arc;

use grinta_engine::{CallId, Input};
use grinta_instruments::mcp::{Keyring, Logins};
use grinta_instruments::{Error, Host, Kind, Launch, Launched, Surroundings};
use grinta_policy::Masker;
use grinta_policy::text::prefix;
use runner_core::Io;
use tracing::Instrument;

use super::helper;
use crate::processes::Program;
use crate::registry::Live;
use crate::tools::Call;
use crate::tools::ToolContext;

/// A longer label is cut.
const LABEL_BYTES: usize = 120;

/// A session as its instruments see it.
#[derive(Clone)]
pub struct SessionHost {
    pub context: Arc<ToolContext>,
    /// The call on whose behalf it acts. A terminal or debug session becomes the job of that number.
    pub call: Option<CallId>,
}

impl SessionHost {
    pub fn of(call: &Call) -> Self {
        Self { context: call.context.clone(), call: Some(call.id) }
    }

    async fn start(self, launch: Launch) -> Result<Launched, Error> {
        let context = &self.context;
        let _launching = context.instruments.launching.read().await;
        let (io, job) = match launch.kind {
            Kind::Terminal(size) => (Io::Pty { rows: size.rows, cols: size.columns }, self.call),
            Kind::Debugger => (Io::Protocol, self.call),
            Kind::Mcp | Kind::Lsp => (Io::Protocol, None),
        };
        let label = context.secrets.mask(&launch.label);
        let label = prefix(&label, LABEL_BYTES);

        // A server is the user's own program, and must not get the project's Python in the place of its own.
        let activation = if matches!(io, Io::Pty { .. }) { context.activation(false) } else { Vec::new() };
        let program = Program::new(label, launch.command, launch.directory, io).with_variables(activation);
        let started = context.launcher.start(program.with_variables(launch.variables)).await;
        let tree = started.map_err(|error| Error::Failed(error.to_string()))?;
        Ok(helper::adopt(context, tree, job))
    }
}

#[async_trait::async_trait]
impl Host for SessionHost {
    fn surroundings(&self) -> Surroundings {
        self.context.instrument_surroundings()
    }

    fn trusts_workspace(&self) -> bool {
        self.context.instruments.trusts_workspace
    }

    fn masker(&self) -> Masker {
        self.context.secrets.masker()
    }

    fn progress(&self, line: &str) {
        self.context.reporter.live(Live::Progress(self.call), line);
    }

    fn warn(&self, text: &str) {
        if crate::lock(&self.context.instruments.warnings).insert(text.to_owned()) {
            self.context.reporter.post(Input::Notice { topic: "mcp", text: text.to_owned(), to_model: false });
        }
    }

    async fn http_client(&self, url: &str) -> Result<reqwest::Client, Error> {
        let secrets = self.context.secrets.clone();
        let url = url.to_owned();
        // It reads the certificates' files.
        crate::blocking::run(move || secrets.http_client(&url)).await
    }

    fn logins(&self) -> Option<Logins> {
        self.context.secrets.logins()
    }

    /// Starts the process from a task of its own. So even if the call is dropped half-way, the process gets a handle,
    /// whose drop stops it.
    async fn launch(&self, launch: Launch) -> Result<Launched, Error> {
        runner_core::task::to_the_end(self.clone().start(launch).in_current_span()).await
    }
}
