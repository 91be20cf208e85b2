//! `List` and `WatchList`.

use std::cmp::Reverse;
use std::sync::Arc;
use std::time::Duration;

use futures::StreamExt;
use grinta_proto::v1;

use crate::daemon::Daemon;
use crate::registry::Status;
use crate::rpc::{Replies, wire};

const DEFAULT_SESSIONS: usize = 1_000;
const MOST_SESSIONS: usize = 5_000;
/// Changes that come closer together than this are sent as one.
const WATCH_INTERVAL: Duration = Duration::from_millis(100);

pub async fn list(daemon: &Daemon, request: &v1::ListRequest) -> v1::ListResponse {
    let entries = match &request.holding {
        None => daemon.registry.all().await,
        Some(workspace) => {
            let holder = std::fs::canonicalize(workspace).ok().and_then(|path| daemon.leases.holder_of(&path));
            let holder = holder.and_then(|id| daemon.registry.get(&id));
            if let Some(holder) = &holder {
                holder.loaded().await;
            }
            holder.into_iter().collect()
        }
    };
    let mut statuses: Vec<_> = entries.iter().map(|entry| (entry.id(), entry.status())).collect();
    statuses.retain(|(_, status)| matches!(status, Status::Open(_) | Status::Unreadable(_)));
    statuses.sort_by_key(|(_, status)| match status {
        Status::Open(view) => Reverse(view.summary.updated),
        Status::Loading | Status::Unreadable(_) | Status::Removed => Reverse(0),
    });
    let total = statuses.len() as u64;
    let limit = if request.limit == 0 { DEFAULT_SESSIONS } else { MOST_SESSIONS.min(request.limit as usize) };
    let sessions = statuses.into_iter().take(limit).filter_map(|(id, status)| match status {
        Status::Open(view) => Some(brief(wire::session(&view))),
        Status::Unreadable(error) => Some(wire::unreadable_session(id, error)),
        Status::Loading | Status::Removed => None,
    });
    v1::ListResponse { sessions: sessions.collect(), total }
}

fn brief(mut session: v1::Session) -> v1::Session {
    session.last_turn.iter_mut().for_each(|end| end.answer = String::new());
    session.approval.iter_mut().for_each(|approval| approval.preview = None);
    session
}

pub fn watch(daemon: Arc<Daemon>, request: v1::ListRequest) -> Replies<v1::ListResponse> {
    let mut changes = daemon.registry.changes();
    changes.mark_changed();
    let lists = futures::stream::try_unfold((changes, true), move |(mut changes, first)| {
        let (daemon, request) = (daemon.clone(), request.clone());
        async move {
            if !first {
                tokio::time::sleep(WATCH_INTERVAL).await;
            }
            let _ = daemon.until_closed(changes.changed()).await?;
            Ok(Some((list(&daemon, &request).await, (changes, false))))
        }
    });
    lists.boxed()
}
