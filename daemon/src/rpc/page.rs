//! `ListEvents`: as many of a session's events as fit in one reply.

use std::collections::VecDeque;

use grinta_proto::v1;
use prost::Message;
use tokio::sync::Semaphore;

use super::wire::{self, unless_default};
use crate::error::Result;
use crate::service::Service;

/// A page holds this many events unless it is asked for another number.
const DEFAULT_PAGE_EVENTS: u64 = 200;
/// No page holds more events than this.
const MOST_PAGE_EVENTS: u64 = 1_000;
/// This keeps a page under gRPC's usual limit of 4 MiB. Its oldest events are left for the next page.
const PAGE_BYTES: usize = 3 << 20;

/// Further pages wait their turn, so that many callers do not each hold part of one.
static PAGES: Semaphore = Semaphore::const_new(4);

pub async fn page(service: &Service, request: v1::ListEventsRequest) -> Result<v1::ListEventsResponse> {
    let count = unless_default(request.limit).map_or(DEFAULT_PAGE_EVENTS, u64::from).min(MOST_PAGE_EVENTS);
    let mut history = service.history(&request.session, unless_default(request.before_seq), count).await?;

    let _permit = PAGES.acquire().await;
    let mut events = VecDeque::<v1::Event>::new();
    let mut bytes = 0;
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
