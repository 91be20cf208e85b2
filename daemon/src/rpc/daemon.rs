//! The `Daemon` and `Closing` services: status, shutdown and health.

use grinta_proto::v1::{self, closing_server, daemon_server};
use tonic::{Request, Response};

use super::wire::{self, Wire};
use super::{Api, Reply};
use crate::service::{Part, Warning};
use crate::shutdown::Closing;

#[tonic::async_trait]
impl closing_server::Closing for Api {
    async fn stop(&self, _: Request<v1::StopDaemonRequest>) -> Reply<v1::StopDaemonResponse> {
        let unproved = self.service.stop_daemon().await?.map(wire::refusal);
        Ok(Response::new(v1::StopDaemonResponse { unproved }))
    }
}

#[tonic::async_trait]
impl daemon_server::Daemon for Api {
    async fn status(&self, _: Request<v1::StatusRequest>) -> Reply<v1::DaemonStatus> {
        // A client that took this daemon for a live one would wait in vain for a successor.
        self.service.shutdown().require_serving()?;
        Ok(Response::new(self.describe()))
    }

    async fn shutdown(&self, request: Request<v1::ShutdownRequest>) -> Reply<v1::DaemonStatus> {
        let status = self.describe();
        self.service.shut_down(if request.get_ref().handover { Closing::HandOver } else { Closing::Stop }).await?;
        Ok(Response::new(status))
    }

    async fn health(&self, _: Request<v1::HealthRequest>) -> Reply<v1::HealthReport> {
        let report = self.service.health().await;
        let sessions = report.sessions.into_iter().map(|session| v1::SessionHealth {
            session: Some(wire::session(&session.view)),
            parts: session.parts.into_iter().map(part).collect(),
        });
        Ok(Response::new(v1::HealthReport {
            ok: report.warnings.is_empty(),
            daemon: Some(self.describe()),
            memory_bytes: runner_core::own_memory_bytes(),
            persistence_health: report.persistence.wire(),
            warnings: report.warnings.into_iter().map(warning).collect(),
            sessions: sessions.collect(),
        }))
    }
}

impl Api {
    fn describe(&self) -> v1::DaemonStatus {
        v1::DaemonStatus {
            pid: std::process::id(),
            socket: self.socket.display().to_string(),
            version: grinta_proto::VERSION.to_owned(),
            state_dir: self.service.layout().root().display().to_string(),
            started_ms: self.service.started(),
            binary_replaced: crate::linux::is_own_program_replaced(),
            restarts_itself: self.service.restarts_itself(),
        }
    }
}

fn part(Part { name, ok, detail }: Part) -> v1::Part {
    v1::Part { name, ok, detail }
}

fn warning(Warning { code, session, message, hint }: Warning) -> v1::Warning {
    v1::Warning { code: code.to_owned(), session: Some(session.to_string()), message, hint }
}
