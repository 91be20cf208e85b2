//! A request for a plain command, which needs no model and no tools.

use grinta_engine::{Command, Driver, Limits, Spec};
use grinta_policy::Masker;

use crate::config::Config;
use crate::environment::Environment;
use crate::error::{Error, Result};
use crate::setup::{self, Options, Prepared, Setup};
use crate::terminal::Size;

/// Linux starts no program with more, under the usual stack limit.
const ARGUMENT_BYTES: usize = 2 << 20;

/// What to run in a terminal. It lives in memory only, since the arguments may hold secrets.
#[derive(Clone)]
pub struct PlainCommand {
    pub argv: Vec<String>,
    pub size: Size,
    /// Whether it takes the workspace's lease, and gets checkpoints.
    pub writes: bool,
    /// Whether its output waits for a viewer that must not miss any.
    pub paced: bool,
}

impl PlainCommand {
    pub(super) fn check(&self) -> Result<()> {
        if self.argv.first().is_none_or(String::is_empty) || self.argv.iter().any(|word| word.contains('\0')) {
            return Err(Error::invalid("the command is empty, or holds a NUL", "try `grinta exec -- make test`"));
        }
        let bytes: usize = self.argv.iter().map(String::len).sum();
        if bytes > ARGUMENT_BYTES {
            let message = format!("the command is {bytes} bytes, and the limit is {ARGUMENT_BYTES}");
            return Err(Error::invalid(message, "pass the arguments in a file"));
        }
        Ok(())
    }

    /// The command as it would be typed. Secrets are masked before quoting can disguise them.
    pub(super) fn line(&self, environment: &Environment) -> String {
        let masker = Masker::new(environment.secrets());
        let words: Vec<_> = self.argv.iter().map(|word| masker.mask(word)).collect();
        shlex::try_join(words.iter().map(AsRef::as_ref)).expect("a NUL was refused")
    }

    /// Does for a command what [`setup::prepare`] does for an agent, and blocks as that does.
    pub(super) fn prepare(&self, workspace: &str, mut environment: Environment, options: &Options) -> Result<Prepared> {
        let workspace = setup::canonical_workspace(workspace)?;
        let mut notices = Vec::new();
        let mut config = Config::load(&environment, options.origin.as_ref().unwrap_or(&workspace), &mut notices)?;
        environment.note_provider_keys(&config.providers);
        let masker = setup::masker(&config, &workspace, &environment);

        let max_time_ms = options.max_time_ms(&config);
        config.limits = options.limits.or(config.limits);
        let (config, concealed) = config.concealed(&masker);
        let setup = Setup {
            config,
            concealed,
            origin: options.origin.clone(),
            environment: environment.without_secrets(&masker),
            ..Setup::default()
        };
        let spec = Spec {
            workspace: workspace.to_string_lossy().into_owned(),
            driver: Driver::Command(Command { writes: self.writes }),
            keep_alive: options.keep_alive,
            limits: Limits { max_time_ms, ..Limits::default() },
            checkpoints: self.writes && setup.config.checkpoints.enabled,
            setup: setup.stored(),
            ..Spec::default()
        };
        Ok(Prepared { spec, environment, notices })
    }
}
