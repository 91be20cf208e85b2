//! Diagnostics, as JSON lines. A line from inside a session's span goes to that session's
//! `session.jsonl`, and any other to `grintad.log`.
//!
//! A line that the disk refuses goes to stderr: logging must never be why something fails.

use std::fmt::Debug;
use std::fs::{self, File};
use std::io::{self, Write};
use std::path::{Path, PathBuf};

use serde_json::{Map, Value};
use tracing::field::{Field, Visit};
use tracing::span::{Attributes, Id};
use tracing::{Level, Metadata, Span, Subscriber};
use tracing_subscriber::layer::{Context, Layer, SubscriberExt};
use tracing_subscriber::registry::LookupSpan;

use crate::blocking;
use crate::id::SessionId;
use crate::layout::Layout;

/// A longer log is renamed with `.1` after it, in place of the one before.
const ROTATE_BYTES: u64 = 8 << 20;

/// Starts logging. With `echo`, the daemon's own lines and every warning go to stderr too.
pub fn install(layout: &Layout, echo: bool) {
    let subscriber = tracing_subscriber::registry().with(Files { layout: layout.clone(), echo });
    tracing::subscriber::set_global_default(subscriber).expect("logging is installed once");
    std::panic::set_hook(Box::new(|panic| {
        // With no parent, so that it lands in the daemon's log whichever session it came from.
        tracing::error!(parent: None, %panic, "PANIC");
    }));
}

/// Gives the span inside which lines go to the log of this session.
pub fn session_span(layout: &Layout, workspace: &str, id: &SessionId) -> Span {
    let log = layout.session_logs(workspace, id).join("session.jsonl");
    tracing::info_span!(parent: None, "session", session = id.as_str(), log = %log.display())
}

/// The layer that writes each line to its file.
struct Files {
    layout: Layout,
    echo: bool,
}

/// Kept with a session's span: where its lines go.
#[derive(Clone)]
struct SessionLog {
    id: Value,
    path: PathBuf,
}

impl<S: Subscriber + for<'a> LookupSpan<'a>> Layer<S> for Files {
    fn enabled(&self, metadata: &Metadata<'_>, _: Context<'_, S>) -> bool {
        // Libraries may log what passes through them, secrets included.
        let ours = ["grinta", "runner_core"].iter().any(|name| metadata.target().starts_with(name));
        ours && *metadata.level() <= Level::INFO
    }

    fn on_new_span(&self, attributes: &Attributes<'_>, id: &Id, context: Context<'_, S>) {
        let mut fields = Fields::default();
        attributes.record(&mut fields);
        if let Some(session) = fields.0.remove("session")
            && let Some(Value::String(path)) = fields.0.remove("log")
            && let Some(span) = context.span(id)
        {
            span.extensions_mut().insert(SessionLog { id: session, path: path.into() });
        }
    }

    fn on_event(&self, event: &tracing::Event<'_>, context: Context<'_, S>) {
        let level = *event.metadata().level();
        let mut fields = Fields::default();
        fields.0.insert("time".into(), format!("{:.3}", jiff::Timestamp::now()).into());
        fields.0.insert("level".into(), level.as_str().into());
        let mut spans = context.event_scope(event).into_iter().flatten();
        let session_log = spans.find_map(|span| span.extensions().get::<SessionLog>().cloned());
        if let Some(log) = &session_log {
            fields.0.insert("session".into(), log.id.clone());
        }
        event.record(&mut fields);

        let line = format!("{}\n", Value::Object(fields.0));
        let is_echoed = self.echo && (session_log.is_none() || level <= Level::WARN);
        let path = session_log.map_or_else(|| self.layout.daemon_log(), |log| log.path);
        blocking::in_place(|| {
            if append(&self.layout, &path, &line).is_err() || is_echoed {
                let _ = io::stderr().write_all(line.as_bytes());
            }
        });
    }
}

fn append(layout: &Layout, path: &Path, line: &str) -> io::Result<()> {
    let mut file = open(layout, path)?;
    file.write_all(line.as_bytes())?;
    if file.metadata()?.len() > ROTATE_BYTES {
        fs::rename(path, path.with_added_extension("1"))?;
    }
    Ok(())
}

/// Opens a log for appending. Its directory is made if it is missing, unless the state directory has been deleted.
pub fn open(layout: &Layout, path: &Path) -> io::Result<File> {
    let open = || File::options().append(true).create(true).open(path);
    let opened = open();
    if opened.is_err()
        && layout.root().exists()
        && let Some(directory) = path.parent()
    {
        fs::create_dir_all(directory)?;
        return open();
    }
    opened
}

/// An event's or a span's fields, as JSON.
#[derive(Default)]
struct Fields(Map<String, Value>);

impl Visit for Fields {
    fn record_debug(&mut self, field: &Field, value: &dyn Debug) {
        self.record_str(field, &format!("{value:?}"));
    }

    fn record_str(&mut self, field: &Field, value: &str) {
        self.0.insert(field.name().into(), value.into());
    }

    fn record_u64(&mut self, field: &Field, value: u64) {
        self.0.insert(field.name().into(), value.into());
    }

    fn record_i64(&mut self, field: &Field, value: i64) {
        self.0.insert(field.name().into(), value.into());
    }

    fn record_bool(&mut self, field: &Field, value: bool) {
        self.0.insert(field.name().into(), value.into());
    }
}
