//! The `Daemon` service: status, shutdown and health.

use grinta_engine::Outcome;
use grinta_proto::v1::{self, daemon_server};
use tonic::{Request, Response};

use super::wire::{self, Wire};
use super::{Api, Reply, parts};
use crate::daemon::{Closing, Daemon};
use crate::journal::Health;
use crate::registry::{Status, View};

#[tonic::async_trait]
impl daemon_server::Daemon for Api {
    async fn status(&self, _: Request<v1::StatusRequest>) -> Reply<v1::DaemonStatus> {
        // A client that took this daemon for a live one would wait in vain for a successor.
        if self.0.closing.is_cancelled() {
            return Err(crate::error::Error::shutting_down().into());
        }
        Ok(Response::new(status(&self.0)))
    }

    async fn shutdown(&self, request: Request<v1::ShutdownRequest>) -> Reply<v1::DaemonStatus> {
        self.0.shut_down(if request.get_ref().handover { Closing::HandOver } else { Closing::Stop });
        Ok(Response::new(status(&self.0)))
    }

    async fn health(&self, _: Request<v1::HealthRequest>) -> Reply<v1::HealthReport> {
        let (mut warnings, mut sessions, mut worst) = (Vec::new(), Vec::new(), Health::Ok);
        for entry in self.0.registry.all().await {
            let warning = |code: &str, message, hint| v1::Warning {
                code: code.to_owned(),
                session: Some(entry.id().to_owned()),
                message,
                hint,
            };
            match entry.status() {
                Status::Unreadable(error) => warnings.push(warning("journal_unreadable", error.message, error.hint)),
                Status::Open(view) => {
                    worst = worst.max(view.health);
                    let troubles = troubles(&self.0, &view);
                    if !view.summary.at_rest || !troubles.is_empty() || self.0.supervisor.has_lineages(entry.id()) {
                        let parts = [vec![breaker(&view)], parts::of_session(&self.0, &entry).await].concat();
                        sessions.push(v1::SessionHealth { session: Some(wire::session(&view)), parts });
                    }
                    warnings.extend(troubles.into_iter().map(|(code, text, hint)| warning(code, text, Some(hint))));
                }
                Status::Loading | Status::Removed => {}
            }
        }
        warnings.extend(parts::warnings(&self.0));
        Ok(Response::new(v1::HealthReport {
            ok: warnings.is_empty(),
            daemon: Some(status(&self.0)),
            memory_bytes: runner_core::own_memory_bytes(),
            persistence_health: worst.wire(),
            warnings,
            sessions,
        }))
    }
}

fn breaker(view: &View) -> v1::Part {
    let blocked = view.summary.blocked_calls;
    let detail = if blocked == 0 { "closed".to_owned() } else { format!("open for {blocked} of the model's calls") };
    v1::Part { name: "circuit breaker".to_owned(), ok: blocked == 0, detail }
}

/// Each is a code, a message and a hint.
fn troubles(daemon: &Daemon, view: &View) -> Vec<(&'static str, String, String)> {
    let persistence = view.health.warning().map(|code| {
        let message = "its journal cannot be written, so whatever would change the workspace waits";
        (code, message.to_owned(), format!("free some space in {}", daemon.layout.root().display()))
    });
    let quarantine = view.summary.quarantine.as_ref().filter(|_| view.summary.outcome == Outcome::Quarantined);
    let quarantine = quarantine.map(|refusal| {
        let hint = format!("see the processes with `grinta show {}`", view.summary.id);
        ("session_cleanup_quarantined", refusal.detail.clone(), hint)
    });
    persistence.into_iter().chain(quarantine).collect()
}

fn status(daemon: &Daemon) -> v1::DaemonStatus {
    v1::DaemonStatus {
        pid: std::process::id(),
        socket: daemon.endpoint.socket().display().to_string(),
        version: grinta_proto::VERSION.to_owned(),
        state_dir: daemon.layout.root().display().to_string(),
        started_ms: daemon.started,
        // Linux appends " (deleted)" to the path of a program that is no longer there.
        binary_replaced: !std::env::current_exe().is_ok_and(|program| program.exists()),
    }
}
