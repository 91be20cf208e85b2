//! Checks a request for a plain command, which needs no model and no tools.

use grinta_engine::{Command, Driver, Spec};
use grinta_policy::Masker;
use grinta_proto::v1;

use crate::config::Config;
use crate::environment::Environment;
use crate::error::{Error, Result};
use crate::setup::{self, Prepared, Setup};
use crate::terminal::{Size, Terminal};

/// A longer command is refused: under the usual stack limit, Linux would not start it.
const ARGUMENT_BYTES: usize = 2 << 20;

/// The plain command that a new session is to run. It lives in memory only.
pub struct Launch {
    argv: Vec<String>,
    size: Size,
    /// Whether the command takes the workspace's lease.
    writes: bool,
}

impl Launch {
    pub fn new(command: v1::Command) -> Result<Self> {
        let v1::Command { argv, rows, columns, no_lease } = command;
        if argv.first().is_none_or(String::is_empty) || argv.iter().any(|word| word.contains('\0')) {
            return Err(Error::invalid("the command is empty, or holds a NUL", "try `grinta exec -- make test`"));
        }
        let bytes: usize = argv.iter().map(String::len).sum();
        if bytes > ARGUMENT_BYTES {
            let message = format!("the command is {bytes} bytes, and the limit is {ARGUMENT_BYTES}");
            return Err(Error::invalid(message, "pass the arguments in a file"));
        }
        Ok(Self { argv, size: Size::new(rows, columns)?, writes: !no_lease })
    }

    /// The command as it would be typed. Secrets are masked before quoting can disguise them.
    pub fn line(&self, environment: &Environment) -> String {
        let masker = Masker::new(environment.secrets());
        let words: Vec<_> = self.argv.iter().map(|word| masker.mask(word)).collect();
        shlex::try_join(words.iter().map(AsRef::as_ref)).expect("a NUL was refused")
    }

    /// Returns the terminal that will start the command. It goes in the session's entry before the session is created.
    pub fn into_terminal(self) -> Terminal {
        Terminal::new(Some(self.argv), self.size)
    }

    /// Checks the workspace and the config, and describes the session. This reads files, so it may block.
    pub fn prepare(&self, workspace: &str, environment: Environment, keep_alive: bool) -> Result<Prepared> {
        let workspace = setup::canonical_workspace(workspace)?;
        let mut notices = Vec::new();
        let config = Config::load(&environment, &workspace, &mut notices)?;
        let masker = setup::masker(&config, &workspace, &environment);
        // The rest of the config is for models and tools.
        let config = Config { checkpoints: config.checkpoints, ..Config::default() };
        let setup = Setup { config, environment: environment.without_secrets(&masker), ..Setup::default() };
        let spec = Spec {
            workspace: workspace.to_string_lossy().into_owned(),
            driver: Driver::Command(Command { writes: self.writes }),
            keep_alive,
            checkpoints: self.writes && setup.config.checkpoints.enabled,
            setup: serde_json::to_value(setup).expect("a setup is plain data"),
            ..Spec::default()
        };
        Ok(Prepared { spec, environment, notices })
    }
}
