//! The user's notify command, run when a session needs a person or its turn ends.

use std::time::Duration;

use grinta_engine::Event;
use tracing::Instrument;

use super::Actor;
use crate::journal::Record;
use crate::processes::Errand;
use crate::rpc;

/// After this it is stopped.
const TIMEOUT: Duration = Duration::from_secs(30);

impl Actor {
    /// The record is durable. Nothing waits for the command, and its failure changes nothing.
    pub(super) fn notify(&self, record: &Record) {
        let argv: Vec<_> = self.context.setup.config.notify.command.iter().map(Into::into).collect();
        let notable = matches!(
            record.event,
            Event::ApprovalRequested(_)
                | Event::QuestionAsked { .. }
                | Event::ProofRefused(_)
                | Event::ResumeExpired
                | Event::TurnEnded(_)
        );
        if !notable || argv.is_empty() {
            return;
        }
        let (spec, context) = (self.session.spec(), self.context.clone());
        let mut json = rpc::event_json(record);
        json["session"] = spec.id.as_str().into();
        json["name"] = spec.name.as_deref().into();
        json["workspace"] = spec.workspace.as_str().into();
        let run = async move {
            let (line, environment) = (format!("{json}\n"), context.secrets.environment());
            let (directory, input) = (&context.workspace, line.as_bytes());
            let errand =
                Errand { label: "notify", argv, directory, environment: &environment, input, timeout: TIMEOUT };
            if let Err(error) = errand.run(&context.daemon.supervisor).await {
                tracing::warn!(error, "NOTIFY_FAILED");
            }
        };
        tokio::spawn(run.instrument(self.span.clone()));
    }
}
