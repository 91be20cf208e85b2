//! The instruments' share of a health report.

use std::sync::Arc;
use std::time::Duration;

use grinta_proto::v1;

use crate::daemon::Daemon;
use crate::registry::Entry;
use crate::session;

/// A session that is busy for longer is reported without its parts.
const ANSWER_WAIT: Duration = Duration::from_secs(2);

/// A session with no actor has no instrument running, and is not woken.
pub(super) async fn of_session(daemon: &Arc<Daemon>, entry: &Arc<Entry>) -> Vec<v1::Part> {
    if !session::is_awake(entry) {
        return Vec::new();
    }
    let asked = session::ask(daemon, entry, |actor| Ok(actor.context.tools.clone()));
    let Ok(Ok(context)) = tokio::time::timeout(ANSWER_WAIT, asked).await else { return Vec::new() };
    let findings = context.instrument_findings().into_iter();
    findings.map(|finding| v1::Part { name: finding.name, ok: finding.fix.is_none(), detail: finding.detail }).collect()
}

pub(super) fn warnings(daemon: &Daemon) -> impl Iterator<Item = v1::Warning> {
    daemon.server_troubles.all().into_iter().map(|(session, finding)| v1::Warning {
        code: "mcp_server_unavailable".to_owned(),
        session: Some(session),
        message: format!("{}: {}", finding.name, finding.detail),
        hint: finding.fix,
    })
}
