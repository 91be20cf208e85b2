//! Checks a request for a plain command, which needs no model and no tools.

use grinta_engine::{Command, Driver, Spec};
use grinta_policy::Masker;
use grinta_proto::v1;

use super::Size;
use crate::config::Config;
use crate::error::{Error, Result};
use crate::setup::{self, Environment, Prepared, Setup};

/// Linux starts no program with more, under the usual stack limit.
const ARGUMENT_BYTES: usize = 2 << 20;

/// What to run. It lives in memory only.
pub struct Launch {
    pub argv: Vec<String>,
    pub size: Size,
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

    pub fn prepare(&self, workspace: &str, environment: Environment, keep_alive: bool) -> Result<Prepared> {
        let (workspace, mut notices) = (setup::canonical_workspace(workspace)?, Vec::new());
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
