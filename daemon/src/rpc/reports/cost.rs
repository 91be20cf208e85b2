//! `Cost`: tokens and money, from the sessions' summaries.

use std::cmp::Reverse;

use grinta_engine::conversation::Usage;
use grinta_proto::v1;

use crate::daemon::Daemon;
use crate::error::Result;
use crate::registry::Status;
use crate::rpc::wire;

/// Older sessions are left out of the list, and still count in the totals.
const LISTED_SESSIONS: usize = 5_000;

pub async fn cost(daemon: &Daemon, request: v1::CostRequest) -> Result<v1::CostResponse> {
    let (mut views, mut unknown_sessions) = (Vec::new(), 0);
    match &request.session {
        Some(session) => views.push(daemon.registry.resolve(session).await?.view().await?),
        None => {
            for entry in daemon.registry.all().await {
                match entry.status() {
                    Status::Open(view) if view.summary.usage.total() > 0 || view.summary.cost_micros.is_none() => {
                        views.push(view);
                    }
                    Status::Unreadable(_) => unknown_sessions += 1,
                    Status::Open(_) | Status::Loading | Status::Removed => {}
                }
            }
        }
    }
    views.sort_by_key(|view| Reverse(view.summary.updated));
    let (mut usage, mut known_micros) = (Usage::default(), 0u64);
    for view in &views {
        usage += view.summary.usage;
        match view.summary.cost_micros {
            Some(micros) => known_micros = known_micros.saturating_add(micros),
            None => unknown_sessions += 1,
        }
    }
    let sessions = views.iter().take(LISTED_SESSIONS).map(|view| v1::SessionCost {
        session: view.summary.id.clone(),
        title: view.summary.title.clone(),
        model: view.summary.settings.model.to_string(),
        usage: Some(wire::usage(view.summary.usage)),
        cost: view.summary.cost_micros.map(wire::dollars),
    });
    Ok(v1::CostResponse {
        sessions: sessions.collect(),
        usage: Some(wire::usage(usage)),
        known_cost: wire::dollars(known_micros),
        unknown_sessions,
        prices: format!("{}, or `model.price` in the config", grinta_models::PRICE_SOURCE),
    })
}
