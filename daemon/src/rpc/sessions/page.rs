//! `ListEvents`.

use std::collections::VecDeque;

use grinta_proto::v1;
use prost::Message;
use tokio::sync::Semaphore;

use crate::daemon::Daemon;
use crate::error::Result;
use crate::rpc::history::History;
use crate::rpc::wire;

const DEFAULT_PAGE_EVENTS: u64 = 200;
const MOST_PAGE_EVENTS: u64 = 1_000;
/// Keeps a page under gRPC's usual limit of 4 MiB. Its oldest events are left for the next page.
const PAGE_BYTES: usize = 3 << 20;

/// Further pages wait their turn, so that many callers do not each hold part of one.
static PAGES: Semaphore = Semaphore::const_new(4);

pub async fn page(daemon: &Daemon, request: v1::ListEventsRequest) -> Result<v1::ListEventsResponse> {
    let entry = daemon.registry.resolve(&request.session).await?;
    let view = entry.view().await?;
    let limit = if request.limit == 0 { DEFAULT_PAGE_EVENTS } else { MOST_PAGE_EVENTS.min(request.limit.into()) };
    let before = Some(request.before_seq).filter(|seq| (1..=view.seq).contains(seq)).unwrap_or(view.seq + 1);
    let wanted = before.saturating_sub(limit).max(1)..before;
    let mut history = History::new(daemon.layout.journal(entry.id()), wanted, view.len);
    let (mut events, mut bytes) = (VecDeque::<v1::Event>::new(), 0);
    let _turn = PAGES.acquire().await;
    while let records @ [_, ..] = &history.read().await?[..] {
        for event in records.iter().map(wire::durable_event) {
            bytes += event.encoded_len();
            while bytes > PAGE_BYTES
                && let Some(oldest) = events.pop_front()
            {
                bytes -= oldest.encoded_len();
            }
            events.push_back(event);
        }
    }
    Ok(v1::ListEventsResponse { events: events.into() })
}
