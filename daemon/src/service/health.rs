//! What is wrong with the daemon and its sessions. No session is woken for it, and none is waited for long.

use std::sync::Arc;
use std::time::Duration;

use futures::future::join_all;
use grinta_engine::{Driver, Outcome};

use super::Service;
use crate::blocking;
use crate::id::SessionId;
use crate::journal::Health;
use crate::registry::{Entry, Status, View};
use crate::session::Handle;

/// A session that is busy for longer is reported without its instruments.
const ANSWER_WAIT: Duration = Duration::from_secs(2);

pub struct HealthReport {
    /// The health of the worst journal.
    pub persistence: Health,
    pub warnings: Vec<Warning>,
    /// The sessions that are at work, have processes or have a warning.
    pub sessions: Vec<SessionHealth>,
}

pub struct Warning {
    /// A word that scripts can rely on.
    pub code: &'static str,
    pub session: SessionId,
    pub message: String,
    pub hint: Option<String>,
}

pub struct SessionHealth {
    pub view: Arc<View>,
    pub parts: Vec<Part>,
}

/// One thing that a session depends on, such as a language server.
pub struct Part {
    pub name: String,
    pub ok: bool,
    pub detail: String,
}

impl Service {
    pub async fn health(&self) -> HealthReport {
        let mut persistence = Health::Ok;
        let mut warnings = Vec::new();
        let mut sessions = Vec::new();
        for entry in self.shared.registry.all().await {
            let status = entry.status();
            let own_warnings = self.warnings(entry.id(), &status);
            if let Status::Open(view) = status {
                persistence = persistence.max(view.health);
                let is_active = !view.summary.at_rest || self.shared.supervisor.has_lineages(entry.id());
                if is_active || !own_warnings.is_empty() {
                    sessions.push(self.session_health(entry, view));
                }
            }
            warnings.extend(own_warnings);
        }

        warnings.extend(self.shared.server_troubles.all().into_iter().map(|(session, finding)| Warning {
            code: "mcp_server_unavailable",
            session: SessionId::stored(&session),
            message: format!("{}: {}", finding.name, finding.detail),
            hint: finding.fix,
        }));
        HealthReport { persistence, warnings, sessions: join_all(sessions).await }
    }

    fn warnings(&self, id: &SessionId, status: &Status) -> Vec<Warning> {
        let warning = |code, message: &str, hint| Warning { code, session: id.clone(), message: message.into(), hint };
        let view = match status {
            Status::Open(view) => view,
            Status::Unreadable(error) => {
                return vec![warning("journal_unreadable", &error.message, error.hint.clone())];
            }
            Status::Stalled(view) => {
                let hint = format!("look for a hung mount or a locked file in {}", view.summary.workspace);
                return vec![warning(Status::STALLED, "it waits for its workspace's files to open", Some(hint))];
            }
            Status::Pending | Status::Loading | Status::Removed => return Vec::new(),
        };

        let mut warnings = Vec::new();
        if let Some(code) = view.health.warning() {
            let message = "its journal cannot be written, so whatever would change the workspace waits";
            warnings.push(warning(
                code,
                message,
                Some(format!("free some space in {}", self.layout().root().display())),
            ));
        }
        if view.summary.outcome == Outcome::Quarantined
            && let Some(refusal) = &view.summary.quarantine
        {
            let hint = format!("see the processes with `grinta show {id}`");
            warnings.push(warning("session_cleanup_quarantined", &refusal.detail, Some(hint)));
        }
        warnings
    }

    async fn session_health(&self, entry: Arc<Entry>, view: Arc<View>) -> SessionHealth {
        let mut parts = vec![breaker(&view)];
        if !matches!(view.summary.driver, Driver::Command(_)) {
            let instruments = tokio::time::timeout(ANSWER_WAIT, instruments(Handle::new(&self.shared, entry))).await;
            parts.extend(instruments.unwrap_or_default());
        }
        SessionHealth { view, parts }
    }
}

fn breaker(view: &View) -> Part {
    let blocked = view.summary.blocked_calls;
    let detail = if blocked == 0 { "closed".to_owned() } else { format!("open for {blocked} of the model's calls") };
    Part { name: "circuit breaker".to_owned(), ok: blocked == 0, detail }
}

/// A session with no actor has no instrument running, and gives no parts.
async fn instruments(handle: Handle) -> Vec<Part> {
    if !handle.is_awake() {
        return Vec::new();
    }
    let Ok(context) = handle.context().await else { return Vec::new() };
    let findings = blocking::run_in(context.workspace.clone(), move || context.tools.instrument_findings()).await;
    let parts = findings.into_iter();
    parts.map(|finding| Part { name: finding.name, ok: finding.fix.is_none(), detail: finding.detail }).collect()
}
