//! `Export`: the journal in another form, read and sent a piece at a time.

use futures::{StreamExt, TryStreamExt, stream};
use grinta_engine::Event;
use grinta_models::replay;
use grinta_proto::v1::{self, ExportFormat};

use super::{Replies, wire};
use crate::error::{Error, Result};
use crate::journal::Record;
use crate::service::{Markdown, Service};

/// Longer text goes in several chunks, each well under gRPC's usual limit of 4 MiB.
const CHUNK_BYTES: usize = 1 << 20;

/// Turns each record into its share of the export, which may be empty.
type Writer = Box<dyn FnMut(&Record) -> String + Send>;

pub async fn export(service: &Service, request: v1::ExportRequest) -> Result<Replies<v1::ExportChunk>> {
    let format = ExportFormat::try_from(request.format)
        .map_err(|_| Error::invalid("the format is unknown", "give MARKDOWN, JSONL or REPLAY"))?;
    let mut write: Writer = match format {
        ExportFormat::Unspecified | ExportFormat::Markdown => {
            let mut markdown = Markdown::default();
            Box::new(move |record| markdown.write(record))
        }
        ExportFormat::Jsonl => Box::new(json_line),
        ExportFormat::Replay => Box::new(replay_line),
    };

    let history = service.history(&request.session, None, u64::MAX).await?;
    let batches = stream::try_unfold(history, |mut history| async move {
        let records = history.read().await?;
        Ok::<_, tonic::Status>((!records.is_empty()).then_some((records, history)))
    });
    let chunks = batches.map_ok(move |records| {
        let text: String = records.iter().map(&mut write).collect();
        stream::iter(chunks(&text).into_iter().map(Ok))
    });
    Ok(chunks.try_flatten().boxed())
}

fn chunks(mut text: &str) -> Vec<v1::ExportChunk> {
    let mut chunks = Vec::new();
    while !text.is_empty() {
        let (chunk, rest) = text.split_at(grinta_policy::text::prefix(text, CHUNK_BYTES).len());
        chunks.push(v1::ExportChunk { text: chunk.to_owned() });
        text = rest;
    }
    chunks
}

/// Gives the event as `grinta events --json` prints it, so without the environment or signed reasoning.
fn json_line(record: &Record) -> String {
    serde_json::to_string(&wire::durable_event(record)).expect("an event is plain data") + "\n"
}

fn replay_line(record: &Record) -> String {
    match &record.event {
        Event::SessionCreated(_) => format!("{}\n", replay::HEADER),
        Event::ModelReplied(reply) => replay::line(reply) + "\n",
        _ => String::new(),
    }
}
