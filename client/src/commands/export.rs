//! `grinta export` prints a session's history in a format that the daemon writes.

use grinta_proto::Endpoint;
use grinta_proto::v1::{ExportFormat, ExportRequest};

use crate::connection::Connection;
use crate::error::{Exit, Result};
use crate::{options, output, text};

const FORMATS: &[(&str, ExportFormat)] = &[
    ("markdown", ExportFormat::Markdown),
    ("jsonl", ExportFormat::Jsonl),
    ("replay", ExportFormat::Replay),
    ("atif", ExportFormat::Atif),
];

/// Print a session's history as Markdown, as JSON lines, as replies for replay/FILE, or as an ATIF trajectory
#[derive(clap::Args)]
#[command(after_help = "Examples:
  grinta export 7k2f > session.md
  grinta export 7k2f --format replay > replies.jsonl
  grinta export 7k2f --format atif > trajectory.json")]
pub struct Export {
    /// An id, a unique prefix of one, or a name
    session: String,
    /// The form of the history
    #[arg(long, default_value = "markdown", value_parser = options::one_of(FORMATS))]
    format: ExportFormat,
    /// The same as --format jsonl
    #[arg(long, conflicts_with = "format")]
    json: bool,
}

impl Export {
    pub async fn run(self, endpoint: &Endpoint) -> Result<Exit> {
        let format = if self.json { ExportFormat::Jsonl } else { self.format };
        let request = ExportRequest { session: self.session, format: format.into() };
        let mut chunks = Connection::open(endpoint).await?.reports().export(request).await?.into_inner();
        let escape = if format == ExportFormat::Markdown { text::safe } else { text::safe_json };
        while let Some(chunk) = chunks.message().await? {
            output::raw(escape(&chunk.text).as_bytes())?;
            output::end_if_unread()?;
        }
        Ok(Exit::OK)
    }
}
