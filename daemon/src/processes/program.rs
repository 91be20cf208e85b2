//! A program to run under a keeper.

use std::ffi::OsString;
use std::path::PathBuf;

use runner_core::{Io, Lineage, Spawn, SpawnError, Supervisor};

use crate::environment::Environment;

/// What to run, where, and with what kind of input and output.
pub struct Program {
    /// A later daemon recognises the lineage by this. It is stored, so it must be short and hold no secret.
    pub label: String,
    pub argv: Vec<OsString>,
    /// These variables are added to the environment, and win over its own.
    pub variables: Vec<(String, String)>,
    pub directory: PathBuf,
    pub io: Io,
}

impl Program {
    /// Describes a program that needs no variables of its own.
    pub fn new(
        label: impl Into<String>,
        argv: impl IntoIterator<Item = impl Into<OsString>>,
        directory: impl Into<PathBuf>,
        io: Io,
    ) -> Self {
        let argv = argv.into_iter().map(Into::into).collect();
        Self { label: label.into(), argv, variables: Vec::new(), directory: directory.into(), io }
    }

    /// Adds variables to the program's environment.
    #[must_use]
    pub fn with_variables(mut self, added: impl IntoIterator<Item = (impl Into<String>, impl Into<String>)>) -> Self {
        self.variables.extend(added.into_iter().map(|(name, value)| (name.into(), value.into())));
        self
    }

    /// Starts the program as one of `owner`'s lineages.
    pub(super) async fn start(
        self,
        supervisor: &Supervisor,
        owner: String,
        environment: &Environment,
    ) -> Result<Lineage, SpawnError> {
        let variables: Vec<_> = self.variables.iter().map(|(name, value)| (name.as_str(), value.as_str())).collect();
        let spawn = Spawn {
            owner,
            label: self.label,
            argv: self.argv,
            env: environment.for_tools(&variables),
            cwd: self.directory,
            umask: environment.umask(),
            io: self.io,
        };
        supervisor.spawn(spawn).await
    }
}
