//! Entering the sessions that no actor has opened. Nothing is read until someone asks for one of them,
//! so that neither a start nor a new session pays for history.

use std::collections::HashMap;
use std::fs::{self, File};
use std::io::{self, BufReader};
use std::path::Path;
use std::sync::Arc;

use super::index::Row;
use super::{Status, View};
use crate::daemon::Daemon;
use crate::descriptors::when_free;
use crate::error::{Error, Kind};
use crate::journal::{Health, ReplayError, Tail, replay};
use crate::{blocking, session};

pub async fn scan(daemon: Arc<Daemon>) {
    daemon.registry.wanted.notified().await;
    let sessions = daemon.layout.sessions();
    let mut ids = blocking::run(move || folder_names(&sessions)).await;
    ids.retain(|id| daemon.registry.get(id).is_none());
    let rows = if ids.is_empty() { HashMap::new() } else { daemon.index.read().await };
    blocking::run(move || enter_all(&daemon, ids, rows)).await;
}

fn folder_names(directory: &Path) -> Vec<String> {
    let folders = when_free(|| fs::read_dir(directory)).into_iter().flatten().flatten();
    folders.filter_map(|folder| folder.file_name().into_string().ok()).collect()
}

fn enter_all(daemon: &Arc<Daemon>, ids: Vec<String>, mut rows: HashMap<String, Row>) {
    for id in ids {
        let row = rows.remove(&id);
        if daemon.registry.get(&id).is_some() {
            continue;
        }
        let status = match read(daemon, &id, row) {
            Ok(Some(view)) => Status::Open(view.into()),
            Ok(None) => Status::Loading,
            Err(ReplayError::Unborn) => continue,
            Err(ReplayError::Io(error)) if error.kind() == io::ErrorKind::NotFound => continue,
            Err(error) => Status::Unreadable(unreadable(daemon, &id, &error)),
        };
        let needs_actor = matches!(status, Status::Loading);
        if let Ok(entry) = daemon.registry.enter(&id, status)
            && needs_actor
        {
            session::wake(daemon, &entry);
        }
    }
    daemon.registry.scanned.send_replace(true);
    rows.keys().filter(|id| daemon.registry.get(id).is_none()).for_each(|id| daemon.index.remove(id));
}

/// Gives `None` for a session that needs an actor: it has work left, or its journal needs repair.
fn read(daemon: &Daemon, id: &str, row: Option<Row>) -> Result<Option<View>, ReplayError> {
    let path = daemon.layout.journal(id);
    let metadata = fs::metadata(&path)?;
    let (summary, len) = match row.filter(|row| row.describes(&metadata)) {
        Some(row) => (row.summary, row.len),
        None => {
            let replayed = replay(BufReader::new(when_free(|| File::open(&path))?), u64::MAX)?;
            if replayed.tail != Tail::None || !replayed.session.is_at_rest() {
                return Ok(None);
            }
            let summary = replayed.session.summary();
            daemon.index.put(&summary, replayed.len, &metadata);
            (summary, replayed.len)
        }
    };
    Ok(Some(View { seq: summary.seq, summary, len, health: Health::Ok }))
}

pub fn unreadable(daemon: &Daemon, id: &str, error: &ReplayError) -> Error {
    let path = daemon.layout.journal(id);
    let hint = match error {
        ReplayError::Newer => "upgrade Grinta; the file has not been touched".to_owned(),
        ReplayError::Unborn | ReplayError::Damaged | ReplayError::Io(_) => {
            format!("restore the file from a backup and restart the daemon, or drop the session with `grinta rm {id}`")
        }
    };
    Error::new(Kind::Unreadable, format!("cannot read {}: {error}", path.display())).hint(hint)
}
