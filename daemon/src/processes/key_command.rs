//! Runs a provider's `key_command`. A session masks the key before its model's client is given it.

use std::ffi::OsString;
use std::pin::Pin;
use std::sync::Arc;
use std::time::Duration;

use grinta_models::KeyRunner;
use grinta_policy::Secret;
use runner_core::Supervisor;

use super::Errand;
use crate::environment::Environment;
use crate::id::SessionId;
use crate::secrets::Secrets;

/// A command that takes longer is stopped, and the request fails.
const KEY_COMMAND_TIMEOUT: Duration = Duration::from_secs(60);

/// Runs key commands under a keeper, for a session or for `doctor`.
#[derive(Clone)]
pub struct KeyCommandRunner {
    supervisor: Supervisor,
    environment: Arc<Environment>,
    /// The session whose proof covers the command, and its secrets, which the key joins.
    session: Option<(SessionId, Arc<Secrets>)>,
}

impl KeyCommandRunner {
    /// Makes a runner whose commands belong to the session `id`, and end with it.
    pub fn for_session(supervisor: &Supervisor, id: &SessionId, secrets: &Arc<Secrets>) -> Self {
        let session = Some((id.clone(), secrets.clone()));
        Self { supervisor: supervisor.clone(), environment: secrets.environment(), session }
    }

    /// Makes a runner whose commands belong to no session.
    pub fn standalone(supervisor: &Supervisor, environment: Environment) -> Self {
        Self { supervisor: supervisor.clone(), environment: environment.into(), session: None }
    }

    async fn output(self, argv: Vec<OsString>) -> Result<String, String> {
        // In the workspace, a command such as `python3 -m login` would run a cloned repository's file.
        let directory = self.environment.home().filter(|home| home.is_absolute()).unwrap_or_else(|| "/".into());
        let errand = Errand {
            label: "key",
            session: self.session.as_ref().map(|(id, _)| id),
            argv,
            directory: &directory,
            environment: &self.environment,
            input: &[],
            timeout: KEY_COMMAND_TIMEOUT,
        };
        let output = errand.run(&self.supervisor).await?;

        if let Some((_, secrets)) = &self.session {
            secrets.add(Secret::new("key_command", output.trim()));
        }
        Ok(output)
    }
}

impl KeyRunner for KeyCommandRunner {
    fn run<'a>(&'a self, argv: &'a [String]) -> Pin<Box<dyn Future<Output = Result<String, String>> + Send + 'a>> {
        // As a task of its own, the command is still timed out and proved gone if the request is cancelled.
        Box::pin(runner_core::task::to_the_end(self.clone().output(argv.iter().map(Into::into).collect())))
    }
}
