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

use crate::layout::Layout;

/// A longer log is renamed with `.1` after it, in place of the one before.
const ROTATE_BYTES: u64 = 8 << 20;

/// With `echo`, the daemon's own lines and every warning go to stderr too.
pub fn install(layout: &Layout, echo: bool) {
    let subscriber = tracing_subscriber::registry().with(Files { daemon_log: layout.daemon_log(), echo });
    tracing::subscriber::set_global_default(subscriber).expect("logging is installed once");
    std::panic::set_hook(Box::new(|panic| {
        // With no parent, so that it lands in the daemon's log whichever session it came from.
        tracing::error!(parent: None, %panic, "PANIC");
    }));
}

pub fn session_span(layout: &Layout, workspace: &str, id: &str) -> Span {
    let log = layout.session_logs(workspace, id).join("session.jsonl");
    tracing::info_span!(parent: None, "session", session = id, log = %log.display())
}

struct Files {
    daemon_log: PathBuf,
    echo: bool,
}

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
        if let (Some(session), Some(Value::String(path)), Some(span)) =
            (fields.0.remove("session"), fields.0.remove("log"), context.span(id))
        {
            span.extensions_mut().insert(SessionLog { id: session, path: path.into() });
        }
    }

    fn on_event(&self, event: &tracing::Event<'_>, context: Context<'_, S>) {
        let level = *event.metadata().level();
        let mut fields = Fields::default();
        fields.0.insert("time".into(), format!("{:.3}", jiff::Timestamp::now()).into());
        fields.0.insert("level".into(), level.as_str().into());
        let session_log = context.event_scope(event).into_iter().flatten().find_map(|span| {
            let extensions = span.extensions();
            let log = extensions.get::<SessionLog>()?;
            fields.0.insert("session".into(), log.id.clone());
            Some(log.path.clone())
        });
        event.record(&mut fields);
        let line = format!("{}\n", Value::Object(fields.0));
        let written = append(session_log.as_deref().unwrap_or(&self.daemon_log), &line);
        if written.is_err() || self.echo && (session_log.is_none() || level <= Level::WARN) {
            let _ = io::stderr().write_all(line.as_bytes());
        }
    }
}

fn append(path: &Path, line: &str) -> io::Result<()> {
    let mut file = open(path)?;
    file.write_all(line.as_bytes())?;
    if file.metadata()?.len() > ROTATE_BYTES {
        fs::rename(path, path.with_added_extension("1"))?;
    }
    Ok(())
}

/// Opens a log for appending, and makes its directory if that is missing.
pub fn open(path: &Path) -> io::Result<File> {
    let open = || File::options().append(true).create(true).open(path);
    open().or_else(|_| {
        path.parent().map(fs::create_dir_all).transpose()?;
        open()
    })
}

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

/// The name that a unit variant has in the journal, for a log line or the wire.
pub fn name_of(variant: &impl serde::Serialize) -> String {
    serde_json::to_value(variant).ok().and_then(|name| Some(name.as_str()?.to_owned())).unwrap_or_default()
}
